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
    return np.asarray(sums.astype(float) / ensemble.divisor)


def _leaves_reached(forest: Forest, cells: Ints) -> Ints:
    """By tree and row."""
    tests = _Tests(forest)
    nodes = np.repeat(forest.roots, len(cells))
    for start in range(0, len(nodes), _WALKS_AT_ONCE):
        walking = start + np.flatnonzero(nodes[start : start + _WALKS_AT_ONCE] >= 0)
        while walking.size:
            splits = nodes[walking]
            test = forest.test[splits]
            sides = tests.sides(test, cells[walking % len(cells), forest.test_feature[test]])
            nodes[walking] = children = forest.children[splits, sides]
            walking = walking[children >= 0]
    return (~nodes).reshape(len(forest), len(cells))


class _Tests:
    """Most tests send one run of cells right, so only the others need a search."""

    def __init__(self, forest: Forest) -> None:
        counts = np.diff(forest.run_start)
        first_runs = np.concatenate((forest.runs, [[0, 0]]))[forest.run_start[:-1]]
        self.start, self.end = np.where(counts[:, None] > 0, first_runs, 0).T.copy()
        self.has_more, self.stride = counts > 1, len(forest.grid) + 1
        self.edges = (forest.runs + self.stride * forest.run_test[:, None]).ravel()

    def sides(self, tests: Ints, cells: Ints) -> Ints:
        """1 where a test sends its cell right, and 0 where left."""
        sides = ((self.start[tests] <= cells) & (cells < self.end[tests])).astype(np.int64)
        more = np.flatnonzero(self.has_more[tests])
        places = self.stride * tests[more] + cells[more]
        sides[more] = np.searchsorted(self.edges, places, side="right") % 2
        return np.asarray(sides)
