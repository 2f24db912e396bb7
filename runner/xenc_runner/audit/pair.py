"""Two models, or two copies of one, over joint features.

A joint point is one number for each joint feature: a category's code, or NaN for missing. It gives
each model an input of its own.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from xenc_encoder.cells import Grid
from xenc_encoder.families.addends import Addends
from xenc_encoder.problem import Problem
from xenc_runner.core.point import Point
from xenc_runner.core.scoring import Scorer, Scores, cells_of
from xenc_runner.families.registry import family_of
from xenc_schemas.base import Floats, Ints, Mask
from xenc_schemas.claim import Box


class Side:
    """One model of a pair.

    Its feature `f` reads joint feature `columns[f]`, whose cell `c` is its own `cell_of[f][c]`.
    Both are counted within the feature.
    """

    def __init__(
        self, problem: Problem, joint: Grid, columns: Sequence[int], cell_of: Sequence[Ints]
    ) -> None:
        self.problem, self.joint = problem, joint
        self.columns, self.cell_of = list(columns), cell_of
        self.addends: Addends = problem.body.addends()
        self._joint_cells = np.concatenate([np.arange(len(joint))[joint.of(j)] for j in columns])
        starts = problem.grid.start[:-1]
        self._own_cells = np.concatenate([*map(np.add, cell_of, starts)])
        self._own_of = np.zeros(len(joint), dtype=np.int64)
        self._own_of[self._joint_cells] = self._own_cells
        #: For each feature, whether its joint cells are its own.
        self.keeps_cells = [(own == np.arange(len(own))).all() for own in cell_of]

    @cached_property
    def scorer(self) -> Scorer:
        return family_of(self.problem).scorer

    @cached_property
    def reads(self) -> Ints:
        """The joint features that can move the model's score."""
        return np.array(self.columns)[self.problem.body.used]

    def inputs(self, cells: Ints, numbers: Floats) -> tuple[Ints, Floats]:
        """The model's own cells and numbers at some joint points."""
        grid, own = self.problem.grid, self._own_of[cells[:, self.columns]]
        coded = grid.categorical | (own == grid.missing)
        return own, np.ascontiguousarray(np.where(coded, grid.low[own], numbers[:, self.columns]))

    def scores(self, cells: Ints, numbers: Floats) -> Scores:
        own_cells, own_numbers = self.inputs(cells, numbers)
        return self.scorer.scores(np.ascontiguousarray(own_cells), own_numbers)

    def point(self, joint: Point) -> Point:
        assert joint.numbers is not None
        cells, numbers = self.inputs(joint.cells[None], joint.numbers[None])
        return Point(cells[0].copy(), numbers[0])

    def box(self, joint: Box) -> Box:
        """The least box of the model's own that holds every input from a joint box."""
        grid, allowed = self.problem.grid, joint.cells[self._joint_cells]
        own = self._own_cells[allowed]
        cells = np.zeros(len(grid), dtype=bool)
        cells[own] = True
        is_number = ~grid.categorical[grid.feature[own]] & ~np.isnan(grid.low[own])
        owner, held = grid.feature[own[is_number]], self._joint_cells[allowed][is_number]
        lows, highs = self.joint.spans(joint)
        low, high = np.full((2, len(self.columns)), np.nan)
        np.fmin.at(low, owner, lows[held])
        np.fmax.at(high, owner, highs[held])
        low = np.where(np.isnan(low), joint.low[self.columns], low)
        high = np.where(np.isnan(high), joint.high[self.columns], high)
        return Box(cells, low, high, joint.whole[self.columns])

    def within(self, joint: Box, own: Box) -> Box:
        """The part of a joint box whose inputs lie in one of the model's own."""
        cells, whole = joint.cells.copy(), joint.whole.copy()
        low, high = joint.low.copy(), joint.high.copy()
        cells[self._joint_cells] &= own.cells[self._own_cells]
        columns = self.columns
        low[columns] = np.maximum(low[columns], own.low)
        high[columns] = np.minimum(high[columns], own.high)
        whole[columns] |= own.whole
        return tidy(self.joint, Box(cells, low, high, whole))

    def moved_to(self, start: Point, own: Point, box: Box) -> Point:
        """A point of a joint box like `start`, but that gives the model this input if it can."""
        cells = start.cells.copy()
        assert start.numbers is not None
        numbers = start.numbers.copy()
        highs = self.joint.spans(box)[1]
        for feature, column in enumerate(self.columns):
            span = self.joint.of(column)
            fitting = box.cells[span] & (self._own_of[span] == own.cells[feature])
            options = span.start + np.flatnonzero(fitting)
            if not len(options) or (own.numbers is None and cells[column] in options):
                continue
            if own.numbers is not None and self.problem.body.continuous[feature]:
                numbers[column] = own.numbers[feature]
            cells[column] = options[np.argmax(highs[options] >= numbers[column])]
        return point_in(self.joint, box, cells, numbers)


@dataclass(frozen=True)
class Pair:
    """`twins` maps each feature in which two copies of a model may differ to its second copy.

    With a `ladder`, there is one twin, and only points count at which it is no lower than the
    original. The ladder lists that feature's cells from low to high.
    """

    grid: Grid
    region: Box
    first: Side
    second: Side
    twins: Mapping[int, int]
    ladder: Sequence[int] | None = None

    @property
    def sides(self) -> tuple[Side, Side]:
        return self.first, self.second

    def locate(self, numbers: Floats) -> Ints:
        """The cell of every value of some joint points."""
        return cells_of(self.grid, numbers)

    def partner_of(self, feature: int) -> int:
        """The second model's feature that stands for one of the first's."""
        return self.second.columns.index(self.twins.get(feature, feature))

    def any_point(self, box: Box) -> Point:
        return point_in(self.grid, box, self.grid.first_cells(box.cells))

    def climbing(self, cells: Ints, numbers: Floats) -> Mask:
        """Which of some joint points count, in that they do not go down the ladder."""
        if self.ladder is None:
            return np.ones(len(cells), dtype=bool)
        ((original, twin),) = self.twins.items()
        rank = np.zeros(self.grid.features[original].cell_count, dtype=np.int64)
        rank[list(self.ladder)] = np.arange(len(self.ladder))
        before, after = (rank[cells[:, own] - self.grid.start[own]] for own in (original, twin))
        is_level = (before == after) & (numbers[:, original] <= numbers[:, twin])
        return np.asarray((before < after) | is_level)

    @cached_property
    def relevant(self) -> Ints:
        """The joint features that either model reads."""
        return np.union1d(self.first.reads, self.second.reads)

    @cached_property
    def continuous(self) -> frozenset[int]:
        """The joint features whose number can move a score within one cell."""
        return frozenset(
            side.columns[feature]
            for side in self.sides
            for feature in np.flatnonzero(side.addends.weights.any(axis=1))
        )


def with_moves(point: Point, features: Ints, cells: Ints, numbers: Floats) -> tuple[Ints, Floats]:
    """Copies of a joint point, in each of which one feature has another cell and number."""
    assert point.numbers is not None
    rows = np.arange(len(features))
    moved_cells = np.tile(point.cells, (len(rows), 1))
    moved_numbers = np.tile(point.numbers, (len(rows), 1))
    moved_cells[rows, features], moved_numbers[rows, features] = cells, numbers
    return moved_cells, moved_numbers


def tidy(grid: Grid, box: Box) -> Box:
    """The box without the cells that hold none of its numbers."""
    low = np.where(box.whole, np.ceil(box.low), box.low)
    high = np.where(box.whole, np.floor(box.high), box.high)
    box = box._replace(low=low, high=high)
    return box._replace(cells=box.cells & (grid.inhabited(box) | np.isnan(grid.low)))


def point_in(grid: Grid, box: Box, cells: Ints, near: Floats | None = None) -> Point:
    """The point of the box in these cells that is nearest to some numbers, or else to 0."""
    lows, highs = grid.spans(box)
    wanted = np.zeros(len(cells)) if near is None else np.nan_to_num(near)
    wanted = np.where(box.whole, np.round(wanted), wanted)
    return Point(cells, np.clip(wanted, lows[cells], highs[cells]))


def cell_masks(grid: Grid, box: Box) -> list[int]:
    """For each feature, a whole number with a bit for each cell that the box allows."""
    whole = int.from_bytes(np.packbits(box.cells, bitorder="little").tobytes(), "little")
    starts = grid.start.tolist()
    return [(whole >> start) & ((1 << (end - start)) - 1) for start, end in pairwise(starts)]
