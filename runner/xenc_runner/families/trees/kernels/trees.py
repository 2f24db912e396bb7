"""Following trees from root to leaf."""

from typing import Any, NamedTuple

import numpy as np

from xenc_encoder.families.trees.forest import Forest
from xenc_runner.families.trees.kernels import entry, f32, i64, kernel, u32
from xenc_schemas.base import Array, Floats, Ints

SPLIT = np.dtype(
    [(name, "u4") for name in ("feature", "low", "width", "first", "end")] + [("child", "i4", 2)]
)


class Trees(NamedTuple):
    """A split sends right its first run of cells, `width` from `low`, and any later ones.

    `flips[first:end]` are the cells at which its side changes, starting from left.
    """

    splits: Array
    flips: Array
    roots: Array
    start: Array


def trees_of(forest: Forest) -> Trees:
    splits = np.zeros(len(forest.test), SPLIT)
    first, end = forest.run_start[forest.test], forest.run_start[forest.test + 1]
    low, high = np.vstack((forest.runs, [0, 0]))[np.where(first < end, first, -1)].T
    splits["feature"], splits["child"] = forest.test_feature[forest.test], forest.children
    splits["low"], splits["width"], splits["first"], splits["end"] = (
        low,
        high - low,
        2 * first,
        2 * end,
    )
    flips, start = forest.runs.ravel().astype(np.uint32), forest.grid.start.astype(np.uint32)
    return Trees(splits, flips, forest.roots.astype(np.int32), start)


@kernel
def side_of(split: Any, flips: Array, cell: int) -> int:
    """1 if the cell goes right, else 0."""
    side = i64(u32(cell - split.low) < split.width)
    for flip in range(split.first + 2, split.end):
        side ^= flips[flip] <= cell
    return side


@entry
def locate(lows: Floats, start: Array, numbers: Floats, cells: Ints) -> None:
    """Find the cell of each number, given the least number of every cell."""
    for row in range(numbers.shape[0]):
        for feature in range(numbers.shape[1]):
            number = numbers[row, feature]
            cell, missing = i64(start[feature]), i64(start[feature + 1]) - 1
            count = missing - cell
            while count > 1:
                half = count >> 1
                cell += half * (lows[cell + half] <= number)
                count -= half
            cells[row, feature] = cell if number == number else missing


@entry
def add_leaves(
    trees: Trees,
    values: Floats,
    outputs: Ints,
    single: bool,
    cells: Ints,
    leaves: Ints,
    sums: Floats,
) -> None:
    """Add each point's leaves to its `sums`, and leave the last point's in `leaves`.

    Along its last axis `sums` has the library's sum, then a double and what that has lost.
    """
    splits, flips = trees.splits, trees.flips
    for row in range(len(cells)):
        point = cells[row]
        for tree in range(len(trees.roots)):
            node = trees.roots[tree]
            while node >= 0:
                split = splits[u32(node)]
                node = split.child[side_of(split, flips, point[split.feature])]
            leaves[tree] = ~node
            for column in range(values.shape[1]):
                value, own = values[~node, column], sums[row, outputs[tree] + column]
                own[0] = f32(own[0] + value) if single else own[0] + value
                total = own[1] + value
                added = total - own[1]
                own[2] += (own[1] - (total - added)) + (value - added)
                own[1] = total
