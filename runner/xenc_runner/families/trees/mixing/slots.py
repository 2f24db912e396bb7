"""Sends a block of rows down a tree together, a split at a time.

Each row sits in a slot, and each slot at a node. A split on a kept feature moves the slot alone,
since all its rows go the same way. Any other moves the rows that go right to a new slot, in one
pass with no branch, which the processor does for dozens of rows at once.
"""

from dataclasses import dataclass
from typing import Any

from xenc_runner.families.trees.kernels.compiling import entry, kernel, u32
from xenc_runner.families.trees.kernels.evaluation import side_of
from xenc_runner.families.trees.kernels.layout import FlatTrees
from xenc_runner.families.trees.kernels.structs import Struct
from xenc_schemas.base import Array, Floats, Ints, Mask

#: The rows of a block, and the slots of a tree. Past the last slot, rows go on one by one.
BLOCK, SLOTS = 4096, 128


@dataclass(frozen=True, eq=False)
class Mixing(Struct):
    """`columns` has the table's cells, a feature a line. The last three are working memory.

    `shared_sums` adds up the trees in which all of a block's rows reach one leaf.
    """

    trees: FlatTrees
    roots: Ints
    leaves: Floats
    outputs: Ints
    columns: Array
    slot_of_row: Array
    node_of_slot: Array
    shared_sums: Floats


@entry
def add_mixed(mixing: Mixing, row: Ints, kept: Mask, counts: Ints, sums: Floats) -> None:
    """Add the leaves of each set's mixed points to their `sums`, which have a point a line."""
    offset, shared = 0, mixing.shared_sums
    for index in range(len(counts)):
        for start in range(0, counts[index], BLOCK):
            end = min(start + BLOCK, counts[index])
            block = sums[offset + start : offset + end]
            for output in range(shared.shape[1]):
                shared[0, output] = 0
            for tree in range(len(mixing.roots)):
                if _distribute(mixing, tree, row, kept[index], start, end) == 1:
                    _add_leaf(mixing, tree, ~mixing.node_of_slot[0], shared, 0)
                else:
                    _add_by_slot(mixing, tree, row, kept[index], start, block)
            for point in range(len(block)):
                for output in range(block.shape[1]):
                    block[point, output] += shared[0, output]
        offset += counts[index]


@kernel
def past_kept(trees: FlatTrees, node: int, row: Ints, kept: Mask) -> int:
    """The first leaf, or split on a free feature, that the row reaches from a node."""
    while node >= 0:
        split = trees.splits[u32(node)]
        if not kept[split.feature]:
            break
        node = split.child[side_of(split, trees.flips, row[split.feature])]
    return node


@kernel
def _distribute(mixing: Mixing, tree: int, row: Ints, kept: Mask, start: int, end: int) -> int:
    """Sort a block's rows into slots, level by level, and return how many slots there are."""
    trees = mixing.trees
    nodes, slot_of_row = mixing.node_of_slot, mixing.slot_of_row[: end - start]
    nodes[0] = past_kept(trees, mixing.roots[tree], row, kept)
    if nodes[0] >= 0:
        for index in range(len(slot_of_row)):
            slot_of_row[index] = 0
    slots, before = 1, 0
    while before < slots:
        before = slots
        for slot in range(before):
            if nodes[slot] < 0 or slots == SLOTS:
                continue
            split = trees.splits[u32(nodes[slot])]
            cells = mixing.columns[split.feature, start:end]
            move_right(slot_of_row, slot, slots, cells, split, trees.flips)
            nodes[slot] = past_kept(trees, split.child[0], row, kept)
            nodes[slots] = past_kept(trees, split.child[1], row, kept)
            slots += 1
    return slots


@kernel
def move_right(marks: Array, old: int, new: int, cells: Array, split: Any, flips: Array) -> None:
    """Give a new mark to the rows that have the old one and go right at a split."""
    narrow: Any = cells.dtype.type  # narrow types put more rows in one register
    before, after = narrow(old), narrow(new)
    for flip in range(split.first_flip, split.end_flip, 2):
        first, width = narrow(flips[flip]), narrow(flips[flip + 1] - flips[flip])
        for index in range(len(marks)):
            mark = marks[index]
            moves = (mark == before) & (narrow(cells[index] - first) < width)
            marks[index] = after if moves else mark


@kernel
def _add_by_slot(
    mixing: Mixing, tree: int, row: Ints, kept: Mask, start: int, sums: Floats
) -> None:
    """A slot is still at a split only in a tree with too many of them. Its rows then walk on."""
    trees = mixing.trees
    for point in range(len(sums)):
        node = mixing.node_of_slot[mixing.slot_of_row[point]]
        while node >= 0:
            split = trees.splits[u32(node)]
            feature = split.feature
            cell = row[feature] if kept[feature] else mixing.columns[feature, start + point]
            node = split.child[side_of(split, trees.flips, cell)]
        _add_leaf(mixing, tree, ~node, sums, point)


@kernel
def _add_leaf(mixing: Mixing, tree: int, leaf: int, sums: Floats, point: int) -> None:
    leaves, first = mixing.leaves, mixing.outputs[tree]
    if leaves.shape[1] == 1:  # the usual case, which a loop would slow down
        sums[u32(point), u32(first)] += leaves[u32(leaf), 0]
        return
    values, own = leaves[leaf], sums[point, first:]
    for column in range(len(values)):
        own[column] += values[column]
