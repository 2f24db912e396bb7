"""Trees in a MILP: a weight for each leaf, which every split above it must allow."""

import numpy as np

from xenc_encoder.families.trees.forest import Forest
from xenc_encoder.formats.milp import ONE, Builder, Expression, Sum
from xenc_schemas.base import Ints
from xenc_schemas.claim import Direction


def sums(forest: Forest, builder: Builder, only: Direction | None) -> list[Sum]:
    """Each output's sum of leaves. With `only`, just what can move that direction in the box."""
    forest.require_short_paths()
    cells = builder.box.cells
    splits, leaves = np.ones(len(forest.test), bool), np.ones(len(forest.leaves), bool)
    features = np.flatnonzero(forest.used)
    if only is not None:
        counted = forest.counted(only)
        splits, leaves = forest.reachable(cells)
        splits = splits & np.logical_and(*forest.open_sides(cells).T)[forest.test]
        splits &= np.repeat(counted, np.diff(forest.order.tree_splits))
        leaves = leaves & counted[forest.leaf_tree]
        features = builder.variables.open_features(builder.box)
    for index in features.tolist():
        builder.declare(index)
    kept = np.flatnonzero(leaves)
    weight = builder.columns([*map(builder.variables.leaf, kept.tolist())], 0, 1)
    trees, tree_of = np.unique(forest.leaf_tree[kept], return_inverse=True)
    builder.put(builder.rows(len(trees), 1, equality=True)[tree_of], weight, 1)
    _add_splits(forest, builder, np.flatnonzero(splits), kept, weight)

    found = []
    for output, bias in enumerate(forest.ensemble.bias):
        signs = forest.weights(Direction(output, None))[forest.leaf_tree]
        values = (signs * forest.leaves).sum(axis=1)
        found.append(Sum(np.append(weight, ONE), np.append(values[kept], bias)))
    return found


def _add_splits(forest: Forest, builder: Builder, splits: Ints, leaves: Ints, weight: Ints) -> None:
    """The weights under a side sum to at most its literal: "goes right", or 1 less that."""
    order, left_child = forest.order, forest.children[splits, 0]
    first = order.first_leaf[splits]
    middle = first + 1 + np.where(left_child < 0, 0, order.size[np.maximum(left_child, 0)])
    edges = np.searchsorted(leaves, (first, middle, first + order.size[splits] + 1))
    tests, test_of = np.unique(forest.test[splits], return_inverse=True)
    described = map(forest.ensemble.tests.__getitem__, tests.tolist())
    rights = [builder.among(test.feature, test.right) for test in described]
    lefts: list[Expression] = [{**right, ONE: right.get(ONE, 0) - 1} for right in rights]
    for side, (literals, sign) in enumerate(((lefts, 1), (rights, -1))):
        rows, counts = builder.rows(len(splits), 0), edges[side + 1] - edges[side]
        builder.put(np.repeat(rows, counts), weight[_ranges(edges[side], counts)], 1)
        sizes = np.array([len(literal) for literal in literals], dtype=np.int64)
        entries = np.array([entry for literal in literals for entry in literal.items()])
        starts = np.cumsum(sizes) - sizes
        picked = entries.reshape(-1, 2)[_ranges(starts[test_of], sizes[test_of])]
        builder.put(np.repeat(rows, sizes[test_of]), picked[:, 0], sign * picked[:, 1])


def _ranges(starts: Ints, counts: Ints) -> Ints:
    """The ranges with these starts and lengths, end to end."""
    return np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
