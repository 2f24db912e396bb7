"""The changes that one row may make, and what each costs."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from xenc_encoder.cells import Grid, locate
from xenc_schemas.base import Floats, Ints, Mask
from xenc_schemas.claim import Box
from xenc_schemas.goal import Caps

#: A change counts as cheaper than another only by more than this share, which covers all rounding.
COST_TOLERANCE = 1e-9
_LEAST_COST = 1e-300  # no change is free, even one whose cost would underflow


class Quota(NamedTuple):
    """At most so many of these features may change."""

    features: Mask
    most: int


@dataclass(frozen=True, kw_only=True)
class Changes:
    """The row (`cells` and `numbers`) may move to any point of the region, within the quotas.

    From one number to another, a feature costs its weight times the distance as a share of its
    `width`, and may overshoot by `slack` of that width. Any other change costs the weight. So does
    one among the `listed` numbers of a feature, which are codes. A category's width is NaN.
    """

    grid: Grid
    region: Box
    cells: Ints
    numbers: Floats
    weights: Floats
    widths: Floats
    listed: Mapping[int, Floats]
    slack: float = 0.0
    quotas: tuple[Quota, ...] = ()

    @cached_property
    def measured(self) -> Mask:
        """The features whose change to a number costs by its size."""
        return np.asarray(np.isfinite(self.widths) & np.isfinite(self.numbers))

    @cached_property
    def overshoots(self) -> Floats:
        return np.where(self.measured, self.slack * self.widths, 0.0)

    @cached_property
    def spans(self) -> tuple[Floats, Floats]:
        return self.grid.spans(self.region)

    @cached_property
    def nearest(self) -> Floats:
        """Each allowed cell's number that is nearest the row's, or its code, or NaN."""
        grid, (low, high) = self.grid, self.spans
        own = np.where(np.isnan(self.numbers), 0.0, self.numbers)
        nearest = np.minimum(np.maximum(own[grid.feature], low), high)
        for feature, codes in self.listed.items():
            codes = codes[
                (self.region.low[feature] <= codes) & (codes <= self.region.high[feature])
            ]
            furthest_first = codes[np.argsort(-np.abs(codes - own[feature]))]
            cells = grid.start[feature] + locate(grid.features[feature], furthest_first)
            nearest[cells] = furthest_first
        nearest[self.cells] = self.numbers
        return np.asarray(nearest)

    def costs_of(self, features: Ints, numbers: Floats) -> Floats:
        """What it costs to change each of these features to a number other than its own."""
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            shares = np.abs(numbers - self.numbers[features]) / self.widths[features]
        shares[~np.isfinite(shares)] = 1.0
        return np.asarray(np.maximum(self.weights[features] * shares, _LEAST_COST))

    def caps(self) -> Caps:
        """The cost of each cell, with no limit yet, and then the quotas."""
        grid = self.grid
        costs = np.empty((1 + len(self.quotas), len(grid)))
        costs[0] = self.costs_of(grid.feature, self.nearest)
        for position, quota in enumerate(self.quotas, 1):
            costs[position] = quota.features[grid.feature]
        costs[:, self.cells] = 0
        return Caps(costs, np.array([np.inf, *(quota.most for quota in self.quotas)]))

    def overshot(self, features: Ints, numbers: Floats) -> Floats:
        """The furthest that the change of each feature to its number may go."""
        region, own, by = self.region, self.numbers[features], self.overshoots[features]
        whole = region.whole[features]
        above = np.minimum(numbers + by, region.high[features])
        below = np.maximum(numbers - by, region.low[features])
        above, below = (
            np.where(whole, np.floor(above), above),
            np.where(whole, np.ceil(below), below),
        )
        return np.where(numbers > own, above, np.where(numbers < own, below, numbers))

    def overshoot_box(self, cells: Ints, numbers: Floats) -> Box:
        """A point, and all that its changes can become by overshooting."""
        grid = self.grid
        furthest = self.overshot(np.arange(len(cells)), numbers) if self.slack else numbers
        low, high = np.minimum(numbers, furthest), np.maximum(numbers, furthest)
        allowed = np.zeros(len(grid), dtype=bool)
        for feature in np.flatnonzero(low < high).tolist():
            own = grid.of(feature)
            touched = (grid.low[own] <= high[feature]) & (grid.high[own] >= low[feature])
            allowed[own] = touched & self.region.cells[own]
        allowed[cells] = True
        return Box(allowed, low, high, self.region.whole)

    def shift(self, distances: Floats) -> Ints:
        """Where each cell lands if its change overshoots by its feature's distance, at most."""
        grid, low, high = self.grid, *self.spans
        shift = np.arange(len(grid))
        for feature in np.flatnonzero(self.measured & (distances > 0)).tolist():
            cells = grid.start[feature] + np.flatnonzero(self.region.cells[grid.of(feature)][:-1])
            above, below = cells[cells > self.cells[feature]], cells[cells < self.cells[feature]]
            by = min(distances[feature], self.overshoots[feature])
            shift[above] = above[np.searchsorted(low[above], low[above] + by, side="right") - 1]
            shift[below] = below[np.searchsorted(high[below], high[below] - by)]
        return shift
