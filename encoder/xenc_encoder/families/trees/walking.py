"""Scores a few rows as the library does, without compiled code, which a load must not wait for."""

import numpy as np

from xenc_encoder.families.trees.forest import Forest
from xenc_schemas.base import Array, Floats, Ints

_WALKS_AT_ONCE = 2**16


def library_scores(forest: Forest, cells: Ints) -> Floats:
    """A row for each row of cells. A binary forest's second column is that of its rival leaves."""
    ensemble, values, bias = forest.ensemble, forest.leaves, forest.ensemble.bias
    if ensemble.rival_leaves is not None:
        values, bias = np.column_stack((values, ensemble.rival_leaves)), [*bias, *bias]
    values = values.astype(ensemble.arithmetic)
    sums: Array = np.tile(np.array(bias, dtype=ensemble.arithmetic), (len(cells), 1))
    for output, leaves in zip(ensemble.outputs, _leaves_reached(forest, cells), strict=True):
        sums[:, output : output + values.shape[1]] += values[leaves]
    return np.asarray(sums, dtype=float) / ensemble.divisor


def _leaves_reached(forest: Forest, cells: Ints) -> Ints:
    """By tree and row."""
    goes_right = _sides(forest, cells)
    nodes = np.repeat(forest.roots, len(cells))
    for start in range(0, len(nodes), _WALKS_AT_ONCE):
        walking = start + np.flatnonzero(nodes[start : start + _WALKS_AT_ONCE] >= 0)
        while walking.size:
            splits = nodes[walking]
            sides = goes_right[forest.test[splits], walking % len(cells)]
            nodes[walking] = children = forest.children[splits, sides]
            walking = walking[children >= 0]
    return (~nodes).reshape(len(forest), len(cells))


def _sides(forest: Forest, cells: Ints) -> Array:
    """By test and row, 1 if the row goes right."""
    by_feature = np.ascontiguousarray(cells.T, dtype=np.int32)
    sides = np.zeros((len(forest.test_feature), len(cells)), dtype=np.uint8)
    step = max(1, 2**22 // len(cells))
    for start in range(0, len(forest.runs), step):
        tests = forest.run_test[start : start + step]
        runs = forest.runs[start : start + step].astype(np.int32)
        own = by_feature[forest.test_feature[tests]]
        inside = (runs[:, :1] <= own) & (own < runs[:, 1:])
        distinct, firsts = np.unique(tests, return_index=True)
        sides[distinct] |= np.logical_or.reduceat(inside, firsts)
    return sides
