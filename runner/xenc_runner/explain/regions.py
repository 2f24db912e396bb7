"""A row's region: the domain, widened to hold the row, and then narrowed to what is near it."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from xenc_encoder.domain import outside, widen
from xenc_encoder.moves import moves_of
from xenc_encoder.problem import Problem
from xenc_schemas.base import Floats, Ints, Mask
from xenc_schemas.claim import Box
from xenc_schemas.domain import Limits
from xenc_schemas.ranges import Range


class Region(NamedTuple):
    """`limits` has the range of each feature that `box` holds to less than the domain allows."""

    box: Box
    limits: Mapping[int, Range]


class Regions:
    """Makes the regions of one model's rows. docs/guarantee.md states the rules."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.grid, features = problem, problem.grid, problem.model.features
        self.moves = moves_of(features, problem.model.domain)
        self._sentinels = {
            index: own.sentinel for index, own in enumerate(features) if own.sentinel is not None
        }
        self._listed: dict[int, list[float]] = {}
        for index, feature in enumerate(features):
            listed = problem.model.domain.get(feature.name, Limits()).categories
            if feature.categories is None and listed is not None:
                self._listed[index] = [*map(float, listed)]

    def widened(self, cells: Ints, numbers: Floats) -> Box:
        """The domain, stretched if it must be to hold a row."""
        domain = self.problem.domain
        if outside(self.grid, domain, cells, numbers).any():
            return widen(self.grid, domain, cells, numbers)
        return domain

    def around(
        self, cells: Ints, numbers: Floats, radius: tuple[Floats, Floats] | None = None
    ) -> Region:
        """`radius` has the row's least and greatest values by rank, if it has been given one."""
        domain = self.widened(cells, numbers)
        if radius is None and not self.moves:
            return Region(domain, {})
        low, high = radius or (np.full(len(cells), -np.inf), np.full(len(cells), np.inf))
        low, high, allowed = low.copy(), high.copy(), domain.cells.copy()
        bounded = np.isfinite(low) | np.isfinite(high)
        for index, move in self.moves.items():
            number = numbers.item(index)
            if self.grid.categorical[index] or math.isnan(number):
                self._limit_cells(allowed, index, cells.item(index))
            elif move.frozen or number != self._sentinels.get(index):
                least, greatest = move.ends(number)
                low[index], high[index] = max(low[index], least), min(high[index], greatest)
                bounded[index] = True
        box = self._bounded(domain._replace(cells=allowed), bounded, low, high, numbers)
        return Region(box, self._limits(domain, box))

    def _limit_cells(self, allowed: Mask, index: int, cell: int) -> None:
        """Limit a category, or a value that is missing."""
        move, own = self.moves[index], self.grid.of(index)
        code = cell - own.start
        codes = [code] if move.frozen else move.codes(code)
        if codes is not None:
            reached = np.zeros(own.stop - own.start, dtype=bool)
            reached[codes] = True
            allowed[own] &= reached

    def _bounded(self, box: Box, bounded: Mask, low: Floats, high: Floats, row: Floats) -> Box:
        """The box with the `bounded` features present, and between ends that they can take."""
        grid = self.grid
        low, high = np.maximum(low, box.low), np.minimum(high, box.high)
        low = np.where(box.whole, np.ceil(low), low)
        high = np.where(box.whole, np.floor(high), high)
        for index, listed in self._listed.items():
            if bounded[index]:
                near = [own for own in (*listed, row[index]) if low[index] <= own <= high[index]]
                low[index], high[index] = min(near), max(near)
        may_miss = ~bounded
        if self.problem.body.reads_numbers:  # a sentinel is then a way to be missing, and no end
            for index, sentinel in self._sentinels.items():
                if bounded[index]:
                    may_miss[index] = low[index] <= sentinel <= high[index]
                    whole = bool(box.whole[index])
                    low[index] = _clear_of(sentinel, low.item(index), 1, whole=whole)
                    high[index] = _clear_of(sentinel, high.item(index), -1, whole=whole)
        narrowed = Box(box.cells, low, high, box.whole)
        possible = grid.inhabited(narrowed)
        possible[grid.missing] = may_miss
        return narrowed._replace(cells=box.cells & possible)

    def _limits(self, domain: Box, box: Box) -> dict[int, Range]:
        grid = self.grid
        narrower = np.logical_or.reduceat(domain.cells & ~box.cells, grid.start[:-1])
        narrower |= (box.low > domain.low) | (box.high < domain.high)
        counts = np.add.reduceat(box.cells, grid.start[:-1], dtype=np.int64)
        missing = box.cells[grid.missing]
        has_numbers = (~grid.categorical & (counts > missing)).tolist()
        low, high, may_miss = box.low.tolist(), box.high.tolist(), missing.tolist()
        limits = {}
        for index in np.flatnonzero(narrower).tolist():
            if has_numbers[index]:
                limits[index] = Range(low[index], high[index], missing=may_miss[index])
            else:
                limits[index] = listed_range(self.problem, box, index)
        return limits


def listed_range(problem: Problem, box: Box, feature: int) -> Range:
    """A categorical feature's part of a box, or that of a number which can only be missing."""
    cells, labels = box.cells[problem.grid.of(feature)], problem.grid.features[feature].categories
    listed = tuple(label for label, held in zip(labels or [], cells, strict=False) if held)
    return Range(categories=listed, other=bool(cells[-2]), missing=bool(cells[-1]))


def _clear_of(sentinel: float, end: float, inward: int, *, whole: bool) -> float:
    if end != sentinel:
        return end
    return end + inward if whole else math.nextafter(end, inward * math.inf)
