"""Following trees from the root to a leaf."""

from typing import Any

from xenc_runner.families.trees.kernels.compiling import entry, f32, i64, kernel, u32
from xenc_runner.families.trees.kernels.layout import FlatTrees, Objectives
from xenc_schemas.base import Array, Floats, Ints


@kernel
def side_of(split: Any, flips: Array, cell: int) -> int:
    """1 if the cell goes right, else 0."""
    side = i64(u32(cell - split.low) < split.width)
    for flip in range(split.first_flip + 2, split.end_flip):
        side ^= flips[u32(flip)] <= cell
    return side


@kernel
def leaf_of(trees: FlatTrees, node: int, point: Ints) -> int:
    """The leaf that a point reaches from this node."""
    while node >= 0:
        split = trees.splits[u32(node)]
        node = split.child[u32(side_of(split, trees.flips, point[split.feature]))]
    return ~node


@kernel
def remainder_at(objectives: Objectives, objective: int, point: Ints) -> int:
    """What a point's integer score lacks of its exact one, in the units of `remainders`."""
    remainders, total = objectives.remainders, 0
    if len(remainders) == 0:
        return 0
    for index in range(
        objectives.first_summand[objective], objectives.first_summand[objective + 1]
    ):
        summand = objectives.summands[index]
        leaf = leaf_of(objectives.trees, summand.root, point)
        total += remainders[summand.plus + leaf] + remainders[summand.minus + leaf]
    return total


@entry
def locate(lows: Floats, cell_start: Array, numbers: Floats, cells: Ints) -> None:
    """Find the cell of each number, given the least number of every cell."""
    for row in range(numbers.shape[0]):
        for feature in range(numbers.shape[1]):
            number = numbers[row, feature]
            cell, missing = i64(cell_start[feature]), i64(cell_start[feature + 1]) - 1
            count = missing - cell
            while count > 1:
                half = count >> 1
                if lows[cell + half] <= number:
                    cell += half
                count -= half
            cells[row, feature] = cell if number == number else missing


@entry
def add_leaves(
    trees: FlatTrees,
    roots: Ints,
    values: Floats,
    outputs: Ints,
    in_float32: bool,
    cells: Ints,
    leaves: Ints,
    sums: Floats,
) -> None:
    """Add each point's leaves to its `sums`, and put the last point's leaves in `leaves`.

    Along its last axis `sums` has the library's sum, the sum in doubles, and the latter's error.
    """
    for row in range(len(cells)):
        for tree in range(len(roots)):
            leaf = leaf_of(trees, roots[tree], cells[row])
            leaves[tree] = leaf
            for column in range(values.shape[1]):
                value, own = values[leaf, column], sums[row, outputs[tree] + column]
                own[0] = f32(own[0] + value) if in_float32 else own[0] + value
                total = own[1] + value
                added = total - own[1]
                own[2] += (own[1] - (total - added)) + (value - added)
                own[1] = total
