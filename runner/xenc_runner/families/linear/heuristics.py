"""Orders of deletion and nearby witnesses for a linear model."""

import math
from fractions import Fraction

import numpy as np

from xenc_encoder.floats import exact_along, round_down, round_up, shortest_between
from xenc_runner.core.budget import Budget
from xenc_runner.core.heuristics import Deletions, Heuristics, RowGroup
from xenc_runner.core.point import Point, changed
from xenc_runner.families.linear.deletion import deletions, drops, slack_of
from xenc_runner.families.linear.scorer import LinearScorer
from xenc_schemas.base import Ints
from xenc_schemas.claim import UP, Atom, Box, Claim
from xenc_schemas.domain import Limits


class LinearHeuristics(Heuristics):
    def __init__(self, scorer: LinearScorer) -> None:
        super().__init__(scorer.problem)
        self.scorer, self.coefficients = scorer, scorer.coefficients

    def orders(
        self, group: RowGroup, *, try_several: bool = True, deadline: float = math.inf
    ) -> Ints:
        """The cheapest first, which for a claim in one direction leaves the fewest possible."""
        used = np.flatnonzero(self.coefficients.used)
        slack = slack_of(self.scorer, group)
        if len(slack.rooms) == 1:
            return used[np.argsort(slack.losses[0][:, used], axis=1, kind="stable")]
        shares = slack.losses[:, :, used] / np.maximum(slack.rooms, 1e-100)[:, :, None]
        # No order is best for several directions, so try a few weightings of them.
        weightings = [
            shares.max(axis=0),
            *(shares.sum(axis=0) + tilt * own for own in shares for tilt in (0, 2)),
        ]
        orders = used[np.argsort(weightings, axis=2, kind="stable")]
        dropped = [drops(slack, order)[0].sum(axis=1) for order in orders]
        return np.asarray(orders[np.argmax(dropped, axis=0), np.arange(len(group.cells))])

    def guess(self, group: RowGroup, orders: Ints, budget: Budget, *, witnesses: bool) -> Deletions:
        return deletions(self.scorer, group, orders)

    def approach(self, row: Point, witness: Point, region: Box, claim: Claim) -> Point:
        assert row.numbers is not None and witness.numbers is not None
        atom = next(atom for atom in claim if self.scorer.breaks(witness, atom))
        point = Point(witness.cells.copy(), numbers := witness.numbers.copy())
        value = self.scorer.value(point, atom.direction)

        def gain(index: int) -> Fraction:
            before = self.scorer.term(row.cells[index], own[index], atom.direction)
            return before - self.scorer.term(point.cells[index], numbers[index], atom.direction)

        own = row.numbers
        moved = np.flatnonzero(changed(point, row)).tolist()
        gains = sorted((gain(index), index) for index in moved)
        while gains and not atom.admits(value + gains[0][0]):
            undone, index = gains.pop(0)
            value += undone
            point.cells[index], numbers[index] = row.cells[index], own[index]
        for _, index in gains:
            if point.cells[index] == row.cells[index]:
                slope = exact_along(self.coefficients.weights[index], atom.direction)
                far = self.scorer.factor(index, numbers[index])
                if self.scorer.grid.features[index].formula:
                    factor = _last_breaking(atom, value, slope, far, whole=False)
                    nearer = self._number_at(index, factor, numbers[index], own[index], region)
                else:
                    nearer = _last_breaking(atom, value, slope, far, region.whole[index])
                nearer = self._admissible(index, nearer, numbers[index], region)
                value += slope * (Fraction(self.scorer.factor(index, nearer)) - Fraction(far))
                numbers[index] = nearer
        return point

    def _number_at(self, index: int, factor: float, far: float, own: float, region: Box) -> float:
        """A short number near the row's `own`, whose factor is still on the side of `far`'s."""
        sign = 1 if far > own else -1
        reached = Atom(UP, sign * Fraction(factor))
        last = self.scorer.last_number(index, reached, sign, float(far), float(own))
        if region.whole[index]:
            return float(math.ceil(last) if sign > 0 else math.floor(last))
        low, high = sorted((last, float(far)))
        beyond = last + sign * 5e-5 * max(abs(last), abs(last - own))
        return shortest_between(last, min(max(beyond, low), high))

    def _admissible(self, index: int, near: float, far: float, region: Box) -> float:
        """The first number from `near` to `far` that the domain lists and that is no sentinel."""
        model = self.scorer.problem.model
        feature = model.features[index]
        listed = model.domain.get(feature.name, Limits()).categories
        step = math.copysign(1 if region.whole[index] else max(abs(near), 1) * 1e-6, far - near)
        options = [near, near + step] if listed is None else [*map(float, listed)]
        between = [
            x for x in options if min(near, far) <= x <= max(near, far) and x != feature.sentinel
        ]
        return min([*between, far], key=lambda number: abs(number - near))


def _last_breaking(
    atom: Atom, value: Fraction, slope: Fraction, number: float, whole: bool
) -> float:
    """How far a number can move back before the score, now `value`, meets the atom."""
    edge = Fraction(number) + (atom.bound - value) / slope
    inward = -1 if slope > 0 else 1
    if whole:
        last = float(math.floor(edge) if slope > 0 else math.ceil(edge))
        return last + inward if last == edge and not atom.strict else last
    last = round_down(edge) if slope > 0 else round_up(edge)
    # Stop a little short, where a library's rounded score breaks the atom too.
    margin = 1e-6 * min(max(abs(last), abs(last - number)), 1e6 * abs(last - number))
    if margin <= 2 * math.ulp(last):
        return number
    low, high = sorted((last, number))
    near, far = (min(max(last + inward * step, low), high) for step in (margin, 50 * margin))
    return shortest_between(near, far)
