"""Deletion for many rows of a linear model at once, in doubles, wherever doubles can tell."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from xenc_encoder.families.linear.terms import along
from xenc_encoder.floats import round_down, round_up, shortest_between
from xenc_runner.core.guide import Group, Guesses, Guide
from xenc_runner.core.scoring import Point
from xenc_runner.families.linear.scorer import LinearScorer
from xenc_schemas.base import Floats, Ints, Mask
from xenc_schemas.claim import Atom, Box, Claim, Direction
from xenc_schemas.domain import Limits


class LinearGuide(Guide):
    def __init__(self, scorer: LinearScorer) -> None:
        self.scorer, self.terms = scorer, scorer.terms

    def _contributions(self, cells: Ints, numbers: Floats, direction: Direction) -> Floats:
        present = np.where(self.terms.weighted & (numbers == numbers), numbers, 0.0)
        total = np.zeros(cells.shape)
        for k, sign in direction.terms():
            total += sign * (present * self.terms.weights[:, k] + self.terms.constants[cells, k])
        return total

    def _losses(self, group: Group) -> tuple[Floats, Floats]:
        """By direction and row: what freeing each feature can cost, and the room to spare."""
        distinct = {id(claim): claim for claim in group.claims}
        bounds = {
            key: {atom.direction: float(atom.bound) for atom in sorted(claim, key=_bound)}
            for key, claim in distinct.items()
        }
        losses, rooms = [], []
        for direction in bounds[id(group.claims[0])]:
            own = self._contributions(group.cells, group.numbers, direction)
            corner = self.scorer.corner(group.domain, direction)
            assert corner.numbers is not None
            losses.append(own - self._contributions(corner.cells, corner.numbers, direction))
            needed = [bounds[id(claim)][direction] for claim in group.claims]
            rooms.append(own.sum(axis=1) + float(self.terms.bias(direction)) - needed)
        return np.array(losses), np.array(rooms)

    def orders(self, group: Group, *, rehearse: bool = True) -> Ints:
        """The cheapest first, which for a claim in one direction leaves the fewest possible."""
        used = np.flatnonzero(self.terms.used)
        losses, rooms = self._losses(group)
        if len(rooms) == 1:
            return used[np.argsort(losses[0][:, used], axis=1, kind="stable")]
        shares = losses[:, :, used] / np.maximum(rooms, 1e-100)[:, :, None]
        # No order is best for several directions, so try a few weightings of them.
        weightings = [
            shares.max(axis=0),
            *(shares.sum(axis=0) + tilt * own for own in shares for tilt in (0, 2)),
        ]
        orders = used[np.argsort(weightings, axis=2, kind="stable")]
        dropped = [_delete(losses, rooms, order)[0].sum(axis=1) for order in orders]
        return np.asarray(orders[np.argmax(dropped, axis=0), np.arange(len(group.cells))])

    def guess(self, group: Group, orders: Ints, deadline: float, *, witnesses: bool) -> Guesses:
        losses, rooms = self._losses(group)
        dropped, closest = _delete(losses, rooms, orders)
        size = 4 * self.terms.magnitude(group.domain) + np.abs(rooms).max(axis=0)
        guesses = Guesses()
        guesses.kept = np.zeros(group.cells.shape, dtype=bool)
        np.put_along_axis(guesses.kept, orders, ~dropped, axis=1)
        guesses.settled = closest > size * (orders.shape[1] + 8) * 2.0**-50 + 1e-280
        guesses.complete = guesses.settled.copy()
        return guesses

    def least(
        self, group: Group, kept: Mask, directions: Sequence[Direction]
    ) -> list[list[Fraction]]:
        found = []
        for direction in directions:
            corner = self.scorer.corner(group.domain, direction)
            assert corner.numbers is not None
            cells = np.where(kept, group.cells, corner.cells)
            found.append(
                self.scorer.values(cells, np.where(kept, group.numbers, corner.numbers), direction)
            )
        return found

    def approach(self, row: Point, witness: Point, domain: Box, claim: Claim) -> Point:
        assert row.numbers is not None and witness.numbers is not None
        atom = next(atom for atom in claim if self.scorer.breaks(witness, atom))
        point = Point(witness.cells.copy(), numbers := witness.numbers.copy())
        value = self.scorer.value(point, atom.direction)

        def gain(index: int) -> Fraction:
            before = self.scorer.term(row.cells[index], own[index], atom.direction)
            return before - self.scorer.term(point.cells[index], numbers[index], atom.direction)

        own = row.numbers
        changed = np.flatnonzero((point.cells != row.cells) | (numbers < own) | (numbers > own))
        gains = sorted((gain(index), index) for index in changed.tolist())
        while gains and not atom.admits(value + gains[0][0]):
            undone, index = gains.pop(0)
            value += undone
            point.cells[index], numbers[index] = row.cells[index], own[index]
        for _, index in gains:
            if point.cells[index] == row.cells[index]:
                slope = along(self.terms.weights[index], atom.direction)
                nearer = _last_breaking(atom, value, slope, numbers[index], domain.whole[index])
                nearer = self._admissible(index, nearer, numbers[index], domain)
                value += slope * (Fraction(nearer) - Fraction(numbers[index]))
                numbers[index] = nearer
        return point

    def _admissible(self, index: int, near: float, far: float, domain: Box) -> float:
        """The first number from `near` to `far` that the domain lists and that is no sentinel."""
        model = self.scorer.problem.model
        feature = model.features[index]
        listed = model.domain.get(feature.name, Limits()).categories
        step = math.copysign(1 if domain.whole[index] else max(abs(near), 1) * 1e-6, far - near)
        options = [near, near + step] if listed is None else [*map(float, listed)]
        between = [
            x for x in options if min(near, far) <= x <= max(near, far) and x != feature.sentinel
        ]
        return min([*between, far], key=lambda number: abs(number - near))


def _bound(atom: Atom) -> Fraction:
    return atom.bound


def _delete(losses: Floats, rooms: Floats, orders: Ints) -> tuple[Mask, Floats]:
    """Which steps drop their feature, and by how little each row's closest step was decided."""
    steps = np.take_along_axis(losses, orders[None], axis=2).transpose(2, 0, 1)
    after, room = np.empty(steps.shape), rooms
    for step, loss in enumerate(steps):
        left = np.subtract(room, loss, out=after[step])
        room = np.where(left.min(axis=0) > 0 if len(left) > 1 else left > 0, left, room)
    least = after.min(axis=1).T
    return least > 0, np.abs(least).min(axis=1, initial=np.inf)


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
