"""Mixed points of a tree model."""

from functools import cached_property
from typing import Any

import numpy as np

from xenc_runner.core.mixing import Mixer
from xenc_runner.core.point import Point
from xenc_runner.families.trees.mixing.labels import (
    MOST_LEAVES,
    Labelling,
    add_labels,
    label_leaves,
)
from xenc_runner.families.trees.mixing.slots import BLOCK, SLOTS, Mixing, add_mixed
from xenc_runner.families.trees.scorer import TreeScorer
from xenc_schemas.base import Array, Floats, Ints, Mask

_CACHE_LINE = 64  # bytes
_STRIDE = 128  # the rows that a vectorised loop takes in one turn


def _padded(count: int) -> int:
    return -(-count // _STRIDE) * _STRIDE


def _aligned(lines: int, length: int, dtype: Any) -> Array:
    """Zeros that start on a cache line, which makes a pass half as fast again."""
    size = lines * length * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, dtype=np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return np.reshape(memory[start : start + size].view(dtype), (lines, length))


class TreeMixer(Mixer):
    scorer: TreeScorer

    def __init__(self, scorer: TreeScorer, cells: Ints, numbers: Floats) -> None:
        super().__init__(scorer, cells, numbers)
        self._forest = forest = scorer.forest
        self._narrow = np.uint16 if len(scorer.problem.grid) < 2**16 else np.uint32
        self._columns = _aligned(cells.shape[1], _padded(len(cells)), self._narrow)
        self._columns[:, : len(cells)] = cells.T
        self._mixing = Mixing(
            trees=scorer.trees,
            roots=forest.roots,
            leaves=forest.leaves,
            outputs=forest.outputs,
            columns=self._columns,
            slot_of_row=_aligned(1, BLOCK, self._narrow)[0],
            node_of_slot=np.zeros(SLOTS, np.int64),
            shared_sums=np.zeros((1, scorer.problem.outputs)),
        )
        self._bias = np.array(forest.ensemble.bias, dtype=float)
        self._divisor = forest.ensemble.divisor
        self._rounding = (len(forest) + 2) * 2.0**-52 * forest.magnitude / self._divisor
        self._labels = label_leaves(forest)

    def scores(self, row: Point, kept: Mask, counts: Ints) -> Floats:
        sums = self._bias[None].repeat(counts.sum(), axis=0)
        add_mixed(self._mixing, row.cells, kept, counts, sums)
        return np.ascontiguousarray(sums.T / self._divisor)

    def rounding(self, row: Point) -> float:
        return self._rounding

    def estimates(self, row: Point, kept: Mask, count: int) -> Floats:
        if self._labels is None:
            return super().estimates(row, kept, count)
        together = max(1, BLOCK // _padded(count))
        parts = [
            self._label_sums(row, kept[first : first + together], count)
            for first in range(0, len(kept), together)
        ]
        estimates: Floats = np.concatenate(parts, axis=1) * (self._labels.unit / self._divisor)
        estimates += self._labels.offsets[:, None, None] / self._divisor
        return estimates

    def error(self, row: Point) -> float:
        if self._labels is None:
            return self._rounding
        return self._labels.error / self._divisor + 8 * self._rounding

    def _label_sums(self, row: Point, kept: Mask, count: int) -> Array:
        """Several sets go down the trees as one table, since each pass has a cost of its own."""
        columns, always, length = self._columns, kept[0], _padded(count)
        if len(kept) > 1:
            always = np.logical_and.reduce(kept)
            columns = self._stack[: len(always) * len(kept) * length].reshape(len(always), -1)
            stacked = columns.reshape(len(always), len(kept), length)
            stacked[:] = self._columns[:, None, :length]
            sets, features = np.nonzero(kept ^ always)
            stacked[features, sets] = row.cells[features, None]
        sums = _aligned(len(self._bias), len(kept) * length, np.uint32)
        add_labels(self._labelling, columns, row.cells, always, sums)
        return sums.reshape(len(sums), len(kept), length)[:, :, :count]

    @cached_property
    def _stack(self) -> Array:
        return _aligned(len(self._columns), BLOCK, self._narrow).ravel()

    @cached_property
    def _labelling(self) -> Labelling:
        assert self._labels is not None
        return Labelling(
            trees=self.scorer.trees,
            roots=self._forest.roots,
            outputs=self._forest.outputs,
            label_of_leaf=self._labels.of_leaf,
            label_of_row=_aligned(1, BLOCK, self._narrow)[0],
            queue=np.zeros((MOST_LEAVES, 2), np.int64),
        )
