"""The cells of all features, numbered in one sequence."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from xenc_schemas.base import Floats, Ints, Mask
from xenc_schemas.claim import Box
from xenc_schemas.formula import evaluate
from xenc_schemas.model import Feature


def boundaries(feature: Feature) -> Floats:
    """Where each cell after the first begins. A category's number is its position."""
    if feature.categories is None:
        return np.array(feature.cuts, dtype=float)
    return np.arange(1.0, len(feature.categories) + 1)


def lowest_numbers(feature: Feature) -> Floats:
    """The first number or code of each cell, and NaN for the last, which is "missing"."""
    first = -np.inf if feature.categories is None else 0.0
    return np.concatenate(([first], boundaries(feature), [np.nan]))


def transformed_ends(feature: Feature, low: float, high: float) -> tuple[float, float]:
    """The least and greatest value of the feature's formula over a range of numbers."""
    first, second = (evaluate(feature.formula, float(end)) for end in (low, high))
    return min(first, second), max(first, second)


def locate(feature: Feature, numbers: Floats) -> Ints:
    """The cell of each number, counted within the feature."""
    cells = np.searchsorted(boundaries(feature), numbers, side="right")
    return np.where(np.isnan(numbers), feature.cell_count - 1, cells)


def runs_of(cells: Mask) -> list[int]:
    """The start and end of each run of true cells."""
    return np.flatnonzero(np.diff(cells, prepend=False, append=False)).tolist()


class Grid:
    """Feature `i` owns cells `start[i]` to `start[i + 1]`; the last of them is "missing".

    A cell holds the doubles from `low` to `high`, both included. Both are NaN for "missing".
    """

    def __init__(self, features: Sequence[Feature]) -> None:
        self.features = features
        counts = [feature.cell_count for feature in features]
        self.start: Ints = np.concatenate(([0], np.cumsum(counts)))
        self.missing: Ints = self.start[1:] - 1
        self.feature: Ints = np.repeat(np.arange(len(features)), counts)
        self.categorical: Mask = np.array([f.categories is not None for f in features])
        self.low: Floats = np.concatenate([*map(lowest_numbers, features)])
        self.high: Floats = np.nextafter(np.roll(self.low, -1), -np.inf)
        self.high[self.missing - 1] = np.inf
        self.high[self.missing] = np.nan
        coded = self.categorical[self.feature]
        self.high[coded] = self.low[coded]

    def __len__(self) -> int:
        return len(self.feature)

    def of(self, feature: int) -> slice:
        return slice(self.start[feature], self.start[feature + 1])

    @cached_property
    def accepted(self) -> Mask:
        """The cells for which the model gives a prediction."""
        cells = np.ones(len(self), dtype=bool)
        cells[self.missing] = [feature.missing for feature in self.features]
        cells[self.missing - 1] = [f.categories is None or f.other for f in self.features]
        return cells

    @cached_property
    def _accepted_ends(self) -> Floats:
        least = [-np.inf if own.least is None else own.least for own in self.features]
        greatest = [np.inf if own.greatest is None else own.greatest for own in self.features]
        return np.array([least, greatest])

    def out_of_range(self, numbers: Floats) -> Mask:
        """For rows of values, the numbers that the model's library refuses."""
        least, greatest = self._accepted_ends
        return np.asarray((numbers < least) | (numbers > greatest))

    def spans(self, box: Box) -> tuple[Floats, Floats]:
        """The least and greatest number of each cell that the box's bounds allow."""
        low = np.maximum(self.low, box.low[self.feature])
        high = np.minimum(self.high, box.high[self.feature])
        whole = box.whole[self.feature]
        return np.where(whole, np.ceil(low), low), np.where(whole, np.floor(high), high)

    def span(self, cell: int, box: Box) -> tuple[float, float]:
        """`spans` for one cell."""
        feature = self.feature[cell]
        low = float(max(self.low[cell], box.low[feature]))
        high = float(min(self.high[cell], box.high[feature]))
        if box.whole[feature]:
            return float(np.ceil(low)), float(np.floor(high))
        return low, high

    def inhabited(self, box: Box) -> Mask:
        """The cells that hold a number within the box's bounds."""
        low, high = self.spans(box)
        return low <= high

    def first_cells(self, allowed: Mask) -> Ints:
        """Each feature's first allowed cell."""
        cells = np.flatnonzero(allowed)
        return cells[np.searchsorted(cells, self.start[:-1])]

    def outside_of(self, allowed: Mask, inner: Mask) -> list[Mask]:
        """Boxes of cells that together hold each allowed point outside `inner`, once."""
        parts, within = [], allowed.copy()
        for feature in np.unique(self.feature[allowed & ~inner]).tolist():
            own, rest = self.of(feature), within.copy()
            rest[own] &= ~inner[own]
            within[own] &= inner[own]
            parts.append(rest)
        return parts

    def fix(self, domain: Box, cells: Ints, numbers: Floats, kept: Mask) -> Box:
        """The part of the domain that agrees with a row on the kept features."""
        allowed = domain.cells & ~kept[self.feature]
        allowed[cells] = True
        low, high = np.where(kept, numbers, domain.low), np.where(kept, numbers, domain.high)
        return Box(allowed, low, high, domain.whole)

    def narrow(self, box: Box, feature: int, low: float, high: float, *, missing: bool) -> Box:
        """The box with one numeric feature held to a closed range."""
        lows, highs, cells = box.low.copy(), box.high.copy(), box.cells.copy()
        lows[feature], highs[feature] = max(low, lows[feature]), min(high, highs[feature])
        if box.whole[feature]:
            lows[feature], highs[feature] = np.ceil(lows[feature]), np.floor(highs[feature])
        narrowed = Box(cells, lows, highs, box.whole)
        own = self.of(feature)
        cells[own] &= self.inhabited(narrowed)[own] | (missing & np.isnan(self.low[own]))
        return narrowed
