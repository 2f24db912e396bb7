"""What each feature of a row can do toward a linear model's claim, and at what cost.

A feature's values are put in order by a *key*: the number if the model reads it, or else the cell's
position in the feature. The keys are cut into *pieces*. Along a straight piece, cost and gain are
linear, so its two ends stand for it. Along a curved one they are only monotone.
"""

import math
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from xenc_encoder.changes import Changes
from xenc_encoder.floats import last_meeting
from xenc_runner.core.point import Point
from xenc_runner.families.linear.scorer import LinearScorer
from xenc_schemas.base import Floats, Ints, Mask
from xenc_schemas.certificate import MISSING_KEY
from xenc_schemas.claim import Box, Claim
from xenc_schemas.formula import is_straight


class Pieces(NamedTuple):
    """Each holds a feature's keys from `low` to `high`, both included."""

    feature: Ints
    low: Floats
    high: Floats

    def within(self, low: Floats, high: Floats) -> "Pieces":
        """The parts between each feature's two keys."""
        first = np.maximum(self.low, low[self.feature])
        last = np.minimum(self.high, high[self.feature])
        return Pieces(self.feature[first <= last], first[first <= last], last[first <= last])


class Outcomes(NamedTuple):
    """For some keys: the cost; by atom, the gain after the worst overshoot; by quota, 1 or 0."""

    costs: Floats
    gains: Floats
    counts: Floats


class ChangeOptions:
    """`needs` has, by atom, what the gains must add up to. `own` is the row's keys."""

    def __init__(self, scorer: LinearScorer, changes: Changes, claim: Claim) -> None:
        self.scorer, self.changes, self.grid = scorer, changes, changes.grid
        self.continuous = scorer.problem.body.continuous
        row = Point(changes.cells, changes.numbers)
        self.needs = np.array([float(a.bound - scorer.value(row, a.direction)) for a in claim])
        signs = np.zeros((scorer.problem.outputs, len(claim)))
        for position, atom in enumerate(claim):
            for output, sign in atom.direction.terms():
                signs[output, position] = sign
        self._weights = scorer.coefficients.weights @ signs
        self._constants = self._after_overshoot(scorer.coefficients.constants @ signs)
        self._factor = cache(scorer.factor)
        features = self.grid.features
        self._has_formula = np.array([bool(own.formula) for own in features])
        self.curved: Mask = self.continuous & np.array(
            [not is_straight(own.formula) for own in features]
        )
        self.whole: Mask = changes.region.whole | ~self.continuous
        numbers = np.where(np.isnan(changes.numbers), MISSING_KEY, changes.numbers)
        self.own: Floats = np.where(self.continuous, numbers, changes.cells - self.grid.start[:-1])
        self._own_factors = self._factors(np.arange(len(features)), self.own)

    def _after_overshoot(self, constants: Floats) -> Floats:
        """Each bin's constants, lowered to the least that its overshoot can reach."""
        furthest, worst = self.changes.shift(self.changes.overshoots), constants.copy()
        for cell in np.flatnonzero(furthest != np.arange(len(furthest))).tolist():
            first, last = sorted((cell, int(furthest[cell])))
            passed = slice(first, last + 1)
            worst[cell] = constants[passed][self.changes.region.cells[passed]].min(axis=0)
        return worst

    def _factors(self, features: Ints, keys: Floats) -> Floats:
        is_number = self.continuous[features] & (keys != MISSING_KEY)
        factors = np.where(is_number, keys, 0.0)
        shaped = np.flatnonzero(is_number & self._has_formula[features])
        factors[shaped] = [*map(self._factor, features[shaped].tolist(), keys[shaped].tolist())]
        return factors

    def cells(self, features: Ints, keys: Floats) -> Ints:
        positions = np.where(self.continuous[features], keys == MISSING_KEY, keys)
        return self.grid.start[features] + positions.astype(np.int64)

    def numbers(self, features: Ints, keys: Floats) -> Floats:
        is_number = self.continuous[features] & (keys != MISSING_KEY)
        return np.where(is_number, keys, self.changes.nearest[self.cells(features, keys)])

    def point(self, keys: Floats) -> Point:
        features = np.arange(len(keys))
        return Point(self.cells(features, keys), self.numbers(features, keys))

    def box(self, pieces: Pieces) -> Box:
        """The least box that holds some pieces of every feature."""
        region, cells = self.changes.region, np.zeros(len(self.grid), dtype=bool)
        cells[self.cells(pieces.feature, pieces.low)] = True
        low, high = np.full(len(self.own), np.nan), np.full(len(self.own), np.nan)
        np.fmin.at(low, pieces.feature, self.numbers(pieces.feature, pieces.low))
        np.fmax.at(high, pieces.feature, self.numbers(pieces.feature, pieces.high))
        return Box(cells, low, high, region.whole)

    def outcomes(self, features: Ints, keys: Floats) -> Outcomes:
        changes, weights = self.changes, self._weights[features]
        numbers, changed = self.numbers(features, keys), keys != self.own[features]
        own = self._own_factors[features]
        gains = weights * (self._factors(features, keys) - own)[:, None]
        if changes.slack:
            furthest = np.where(np.isnan(numbers), keys, changes.overshot(features, numbers))
            gains = np.minimum(gains, weights * (self._factors(features, furthest) - own)[:, None])
        gains += self._constants[self.cells(features, keys)]
        gains -= self._constants[changes.cells[features]]
        counts = np.zeros((len(keys), len(changes.quotas)))
        for position, quota in enumerate(changes.quotas):
            counts[:, position] = changed & quota.features[features]
        return Outcomes(np.where(changed, changes.costs_of(features, numbers), 0.0), gains, counts)

    def pieces(self) -> Pieces:
        """Every key that the region allows. The row's own is a piece by itself."""
        found = [
            (feature, *ends) for feature in range(len(self.own)) for ends in self._pieces(feature)
        ]
        features, low, high = np.array(found).T
        return Pieces(features.astype(np.int64), low, high)

    def _pieces(self, feature: int) -> Iterator[tuple[float, float]]:
        region, own = self.changes.region, float(self.own[feature])
        allowed = np.flatnonzero(region.cells[self.grid.of(feature)]).tolist()
        if not self.continuous[feature]:
            yield from ((cell, cell) for cell in allowed)
            return
        low, high = float(region.low[feature]), float(region.high[feature])
        has_numbers, may_miss = 0 in allowed, 1 in allowed  # such a feature has only these cells
        single = {own, MISSING_KEY} if may_miss else {own}
        sentinel = self.grid.features[feature].sentinel
        if has_numbers and feature in self.changes.listed:
            codes = self.changes.listed[feature].tolist()
            single.update(code for code in codes if low <= code <= high and code != sentinel)
        elif has_numbers:
            left_out = sorted({own, own if sentinel is None else sentinel})
            starts = [low, *(self.after(feature, key, 1) for key in left_out)]
            ends = [*(self.after(feature, key, -1) for key in left_out), high]
            for first, last in zip(starts, ends, strict=True):
                yield from self._between_kinks(feature, max(first, low), min(last, high))
        yield from ((key, key) for key in sorted(single))

    def after(self, feature: int, key: float, side: int) -> float:
        """The first key that the feature can have above this one, or below it."""
        if self.whole[feature] and abs(key) < 2**53:
            return math.floor(key) + 1.0 if side > 0 else math.ceil(key) - 1.0
        return math.nextafter(key, side * math.inf)

    def _between_kinks(
        self, feature: int, low: float, high: float
    ) -> Iterator[tuple[float, float]]:
        """A piece ends where a clip sets in, and where an overshoot meets that or an end."""
        if low > high:
            return
        kinks = [low, high]
        if self._has_formula[feature] and not self.curved[feature]:
            for start, limit in ((low, high), (high, low)):
                kinks.append(last_meeting(partial(self._is_level, feature, start), start, limit))
        by = float(self.changes.overshoots[feature])
        by = math.floor(by) if self.whole[feature] else by
        kinks += [kink + side * by for kink in kinks for side in (-1, 1)]
        for kink in sorted({own for own in kinks if low < own < high}):
            start = self.after(feature, kink, 1)
            if low < start <= high:
                yield low, self.after(feature, start, -1)
                low = start
        yield low, high

    def _is_level(self, feature: int, first: float, second: float) -> bool:
        return self._factor(feature, first) == self._factor(feature, second)

    def halved(self, pieces: Pieces, chosen: Mask) -> Pieces:
        """The pieces, with each chosen one cut in two."""
        features, low, high = pieces.feature[chosen], pieces.low[chosen], pieces.high[chosen]
        middle = np.minimum(low / 2 + high / 2, np.nextafter(high, -np.inf))
        whole = self.whole[features]
        last = np.where(whole, np.floor(middle), middle)
        first = np.where(whole, last + 1, np.nextafter(last, np.inf))
        return Pieces(
            np.concatenate((pieces.feature[~chosen], features, features)),
            np.concatenate((pieces.low[~chosen], low, first)),
            np.concatenate((pieces.high[~chosen], last, high)),
        )
