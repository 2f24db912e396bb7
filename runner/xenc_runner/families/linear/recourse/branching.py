"""Depth-first branch and bound. A node holds each feature between two keys.

The relaxation's solution is a true point unless it mixes keys that have nothing between them, such
as two categories or two whole numbers. Such a feature is split. The splits and each leaf's
multipliers are the certificate.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from xenc_encoder.changes import COST_TOLERANCE, Changes
from xenc_runner.core.answers import Unknown
from xenc_runner.core.budget import WORK_OF_AN_EFFORT, Budget
from xenc_runner.core.cheapest import Cheapest
from xenc_runner.core.point import Point
from xenc_runner.families.linear.recourse.options import ChangeOptions, Pieces
from xenc_runner.families.linear.recourse.relaxation import CURVE_TOLERANCE, Mixture, Relaxation
from xenc_runner.families.linear.scorer import LinearScorer
from xenc_schemas.base import Floats
from xenc_schemas.certificate import MISSING_KEY, Refutation, stated_atom
from xenc_schemas.claim import Atom, Claim

#: To clear the library's rounding, a number may go this share of its range past the cheapest.
_LEEWAY = 4e-4
_FLOAT32_ROUNDING = 2.0**-22
_MARGIN_SHARES = (1, 1e-2, 1e-4, 1e-7)  # of the rounding; the first that fits is taken
_COLUMNS_IN_AN_EFFORT = 500
_LOOSE = 1e-6  # a leaf's bound may be short of its own point's cost by this share
_UNSETTLED = Unknown("some changes come within rounding error of the target")


class _Node(NamedTuple):
    low: Floats
    high: Floats
    floor: float  # its parent's bound


class _Incumbent(NamedTuple):
    """The best change so far. `cost` is its infimum, which `point` may exceed to clear rounding."""

    cost: float
    point: Point | None
    target: int
    claim: Claim


def cheapest(
    scorer: LinearScorer, changes: Changes, claims: Sequence[Claim], budget: Budget
) -> Cheapest:
    best, trees = _Incumbent(math.inf, None, 0, claims[0]), []
    for target, claim in enumerate(claims):
        trees.append(tree := _Tree(scorer, changes, claim, target))
        best = tree.grow(best, budget)
    unknown = None
    if any(tree.pending for tree in trees):
        unknown = budget.shortfall()
    elif any(tree.unsettled < tree.enough(best.cost) for tree in trees):
        unknown = _UNSETTLED
    lower_bound = min(best.cost, *(tree.lower_bound() for tree in trees))
    refutations = [tree.refutation for tree in trees]
    return Cheapest(
        best.point, best.target, best.claim, lower_bound, unknown, lambda _: refutations
    )


class _Tree:
    """The search for one claim. `unsettled` is the least bound of a leaf that had to be left."""

    def __init__(self, scorer: LinearScorer, changes: Changes, claim: Claim, target: int) -> None:
        self.scorer, self.changes, self.claim, self.target = scorer, changes, claim, target
        self.options = ChangeOptions(scorer, changes, claim)
        self.relaxation, self.pieces = Relaxation(self.options), self.options.pieces()
        self.features = np.arange(len(changes.cells))
        everything = np.full(len(self.features), np.inf)
        self.pending = [_Node(-everything, everything, 0.0)]
        self.refutation = Refutation([*map(stated_atom, claim)], steps=[], weights=[], splits=[])
        self.least_leaf = self.unsettled = math.inf
        curves = int(self.options.curved.sum())
        self.tolerance = COST_TOLERANCE + 4 * curves * CURVE_TOLERANCE

    def enough(self, cost: float) -> float:
        """The least bound that shows that nothing is cheaper than the cost, within tolerance."""
        return cost * (1 - self.tolerance) - 1e-14 * float(self.changes.weights.min())

    def lower_bound(self) -> float:
        """With curves it gives up a little more, so that a checker needs fewer cuts."""
        least = min([self.least_leaf, *(node.floor for node in self.pending)])
        return least * (1 - 4 * CURVE_TOLERANCE) if self.options.curved.any() else least

    def grow(self, best: _Incumbent, budget: Budget) -> _Incumbent:
        while self.pending and not budget.exhausted:
            before = self.relaxation.columns_solved
            best = self._visit(self.pending.pop(), best)
            columns = self.relaxation.columns_solved - before
            budget.spend(WORK_OF_AN_EFFORT * (1 + columns // _COLUMNS_IN_AN_EFFORT))
        return best

    def _visit(self, node: _Node, best: _Incumbent) -> _Incumbent:
        pieces = self.pieces.within(node.low, node.high)
        bound, mixture = self.relaxation.bound(pieces, self.enough(best.cost))
        if bound >= self.enough(best.cost):
            self._close(bound, mixture.weights())
            return best
        node = node._replace(floor=max(node.floor, bound))
        keys, own = self._mean_keys(mixture), self.options.own
        # The relaxation cannot tell a change of one last digit from none.
        barely = ~self.options.whole & (np.abs(keys - own) <= np.spacing(np.abs(own)))
        keys = np.where(barely & (node.low <= own) & (own <= node.high), own, keys)
        if (split := self._split_of_mixture(mixture, keys)) is not None:
            self._branch(node, *split)
            return best
        around = self._around(pieces, keys)
        found = self._witness(around, keys) if mixture.feasible else None
        if found is not None:
            cost = float(mixture.shares @ mixture.outcomes.costs)
            if cost < best.cost:
                best = _Incumbent(cost, found[0], self.target, found[1])
        if bound < self.enough(best.cost) and (split := self._split_of_curve(pieces)) is not None:
            self._branch(node, *split)
        elif found is not None:
            self._close(bound, mixture.weights())
            if bound < self.enough(best.cost) * (1 - _LOOSE):
                self.unsettled = min(self.unsettled, bound)
        elif (hopeless := self._hopeless_atom(pieces)) is not None:
            weights = [0.0] * len(mixture.weights())
            weights[hopeless] = 1.0
            self._close(math.inf, weights)
        elif (split := self._split_around(pieces, keys)) is not None:
            self._branch(node, *split)
        else:
            self._close(bound, mixture.weights())
            self.unsettled = min(self.unsettled, bound)
        return best

    def _close(self, bound: float, weights: list[float]) -> None:
        self.least_leaf = min(self.least_leaf, bound)
        self.refutation.steps.append(-1)
        self.refutation.weights.append(weights)

    def _branch(self, node: _Node, feature: int, key: float) -> None:
        """Split below a key. The part further from the row is likelier to hold a point."""
        below, above = node._replace(high=node.high.copy()), node._replace(low=node.low.copy())
        below.high[feature], above.low[feature] = self.options.after(feature, key, -1), key
        above_first = bool(self.options.own[feature] < key)
        self.refutation.steps.append(2 * len(self.refutation.splits) + above_first)
        self.refutation.splits.append((feature, key))
        self.pending += [below, above] if above_first else [above, below]

    def _ends(self, features: np.ndarray, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """By feature, the least and the greatest of some keys."""
        least, greatest = np.full(len(self.features), np.inf), np.full(len(self.features), -np.inf)
        np.minimum.at(least, features, low)
        np.maximum.at(greatest, features, high)
        return least, greatest

    def _mean_keys(self, mixture: Mixture) -> Floats:
        least, greatest = self._ends(mixture.features, mixture.keys, mixture.keys)
        beyond = mixture.shares * (mixture.keys - least[mixture.features])
        keys = np.minimum(least + np.bincount(mixture.features, beyond), greatest)
        nearly_whole = self.options.whole & (np.abs(keys - np.round(keys)) < 1e-9)
        return np.where(nearly_whole, np.round(keys), keys)

    def _split_of_mixture(self, mixture: Mixture, keys: Floats) -> tuple[int, float] | None:
        """A feature whose mean key does not do what its mixture does, and where to split it."""
        options = self.options
        least, greatest = self._ends(mixture.features, mixture.keys, mixture.keys)
        for feature in np.flatnonzero(least < greatest).tolist():
            key, own, last = float(keys[feature]), options.own[feature], float(greatest[feature])
            mine = self.pieces.feature == feature
            is_key = (mine & (self.pieces.low <= key) & (key <= self.pieces.high)).any()
            if last == MISSING_KEY or not options.continuous[feature]:
                return feature, last
            if own in (least[feature], last) and any(
                quota.features[feature] and weight > 0
                for quota, weight in zip(self.changes.quotas, mixture.quota_weights, strict=True)
            ):
                return feature, last if own == last else options.after(feature, own, 1)
            if not is_key or (options.whole[feature] and key % 1):
                return feature, min(options.after(feature, key, 1), last)
            if self._falls_short(mixture, feature, key):
                return self._halfway(feature, least[feature], last)
        partly_stays = (least < greatest) & ((least == options.own) | (greatest == options.own))
        for quota in self.changes.quotas:
            changed = quota.features & (keys != options.own)
            if changed.sum() > quota.most:
                for feature in np.flatnonzero(changed & partly_stays).tolist():
                    own = float(options.own[feature])
                    return feature, min(options.after(feature, own, 1), float(greatest[feature]))
        return None

    def _split_of_curve(self, pieces: Pieces) -> tuple[int, float] | None:
        """Halve the numbers of the curved feature that keeps the bound down most, if any does."""
        looseness = self.relaxation.looseness
        feature = int(looseness.argmax())
        if looseness[feature] <= 0:
            return None
        numbers = (pieces.feature == feature) & (pieces.low < pieces.high)
        return self._halfway(feature, pieces.low[numbers].min(), pieces.high[numbers].max())

    def _halfway(self, feature: int, low: float, high: float) -> tuple[int, float]:
        return feature, min(self.options.after(feature, float(low + high) / 2, 1), float(high))

    def _falls_short(self, mixture: Mixture, feature: int, key: float) -> bool:
        mine = mixture.features == feature
        promised = mixture.shares[mine] @ mixture.outcomes.gains[mine]
        true = self.options.outcomes(np.array([feature]), np.array([key])).gains[0]
        leeway = self.tolerance * (np.abs(promised) + np.abs(self.options.needs))
        return bool((true < promised - leeway).any())

    def _around(self, pieces: Pieces, keys: Floats) -> Pieces:
        """The keys, with a little leeway for each number that has changed and need not be whole."""
        options = self.options
        is_free = ~options.whole & (keys != options.own) & (keys != MISSING_KEY)
        leeway = np.where(is_free, _LEEWAY * np.nan_to_num(self.changes.widths), 0.0)
        low, high = keys - leeway, keys + leeway
        low = np.where(keys > options.own, np.maximum(low, np.nextafter(options.own, np.inf)), low)
        high = np.where(
            keys < options.own, np.minimum(high, np.nextafter(options.own, -np.inf)), high
        )
        return pieces.within(low, high)

    def _witness(self, around: Pieces, keys: Floats) -> tuple[Point, Claim] | None:
        """A point near the keys that meets the claim, by as safe a margin as it can."""
        body, region = self.scorer.problem.body, self.changes.region
        rounding = body.rounding_bound(region) + _FLOAT32_ROUNDING * body.magnitude(region)
        if not (around.low < around.high).any():  # no number can move
            return self._if_meeting(keys, rounding)
        for share in _MARGIN_SHARES:
            mixture = self.relaxation.solve(around, self.options.needs + share * rounding)
            if mixture.feasible and (found := self._if_meeting(self._mean_keys(mixture), rounding)):
                return found
        return self._if_meeting(keys, rounding)

    def _if_meeting(self, keys: Floats, rounding: float) -> tuple[Point, Claim] | None:
        """The point, and the claim with as much of the rounding added as the point has room for."""
        changed = keys != self.options.own
        if any((changed & quota.features).sum() > quota.most for quota in self.changes.quotas):
            return None
        point = self.options.point(keys)
        assert point.numbers is not None
        box, stronger = self.changes.overshoot_box(point.cells, point.numbers), []
        for atom in self.claim:
            least = self.scorer.floor(box, atom.direction)
            if not atom.admits(least):
                return None
            bound = min(least, atom.bound + Fraction(rounding))
            stronger.append(Atom(atom.direction, bound) if bound > atom.bound else atom)
        return point, tuple(stronger)

    def _hopeless_atom(self, pieces: Pieces) -> int | None:
        """An atom that no point of the pieces meets, in exact arithmetic."""
        box, is_point = self.options.box(pieces), len(pieces.feature) == len(self.features)
        is_point = is_point and bool((pieces.low == pieces.high).all())
        for position, atom in enumerate(self.claim):
            best = self.scorer.worst_point(box, atom.negated().direction)
            if is_point:
                assert best.numbers is not None
                point = self.options.point(pieces.low[np.argsort(pieces.feature)])
                assert point.numbers is not None
                overshot = self.changes.overshoot_box(point.cells, point.numbers)
                best = self.scorer.worst_point(overshot, atom.direction)
            if self.scorer.breaks(best, atom):
                return position
        return None

    def _split_around(self, pieces: Pieces, keys: Floats) -> tuple[int, float] | None:
        """After a near miss, a split that sets its choices apart from the others."""
        options = self.options
        holds = (pieces.low <= keys[pieces.feature]) & (keys[pieces.feature] <= pieces.high)
        low, high = self._ends(pieces.feature[holds], pieces.low[holds], pieces.high[holds])
        low, high = np.where(options.whole, keys, low), np.where(options.whole, keys, high)
        least, greatest = self._ends(*pieces)
        for feature in np.flatnonzero(np.isfinite(low)).tolist():
            if high[feature] < greatest[feature]:
                return feature, options.after(feature, float(high[feature]), 1)
            if least[feature] < low[feature]:
                return feature, float(low[feature])
        return None
