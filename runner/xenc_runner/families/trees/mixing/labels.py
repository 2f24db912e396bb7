"""Rough scores of mixed points, with no look-up of leaves.

Every leaf of a tree has a different 16-bit label, which is also nearly its value. A row starts with
the label of the tree's first leaf, and each split at which it goes right gives it the label of the
first leaf on that side. In the end it has its own leaf's label, so the labels are simply added.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xenc_encoder.families.trees.forest import Forest
from xenc_runner.families.trees.kernels.compiling import entry, kernel, u32
from xenc_runner.families.trees.kernels.layout import FlatTrees
from xenc_runner.families.trees.kernels.structs import Struct
from xenc_runner.families.trees.mixing.slots import BLOCK, move_right, past_kept
from xenc_schemas.base import Array, Floats, Ints, Mask

#: In a larger tree, a pass over every split costs more than following each row.
MOST_LEAVES = 512
_LEVELS = 2**16


class LeafLabels(NamedTuple):
    """An output's sum is within `error` of its offset, plus `unit` times the sum of its labels."""

    of_leaf: Ints
    unit: float
    offsets: Floats
    error: float


def label_leaves(forest: Forest) -> LeafLabels | None:
    """None if the forest does not suit labels."""
    sizes = np.diff(forest.order.tree_leaves)
    if forest.ensemble.width > 1 or not 0 < len(forest) < _LEVELS or sizes.max() > MOST_LEAVES:
        return None
    values, tree = forest.leaves[:, 0], forest.leaf_tree
    least = forest.extremes(values)[0]
    heights = values - least[tree]
    unit = float(heights.max()) / (_LEVELS - 1 - MOST_LEAVES)
    if not 1e-300 < unit < 1e300:
        return None
    # Within each tree, in order of value, a label is at least one more than the one before.
    order = np.lexsort((heights, tree))
    shift = 2 * _LEVELS * tree - np.arange(len(tree))
    labels = np.empty(len(tree), dtype=np.int64)
    labels[order] = np.maximum.accumulate(np.rint(heights[order] / unit) + shift) - shift

    outputs = len(forest.ensemble.bias)
    misses = forest.extremes(np.abs(labels * unit - heights))[1]
    error = np.bincount(forest.outputs, misses, outputs).max()
    offsets = np.bincount(forest.outputs, least, outputs) + forest.ensemble.bias
    return LeafLabels(labels, unit, offsets.astype(float), float(error))


@dataclass(frozen=True, eq=False)
class Labelling(Struct):
    """The last two are working memory. `queue` has splits, each with the label of its rows."""

    trees: FlatTrees
    roots: Ints
    outputs: Ints
    label_of_leaf: Ints
    label_of_row: Array
    queue: Ints


@entry
def add_labels(labelling: Labelling, columns: Array, row: Ints, kept: Mask, sums: Array) -> None:
    """Add the labels of the row mixed with each point of `columns`. `sums` has an output a line."""
    trees, queue = labelling.trees, labelling.queue
    for start in range(0, sums.shape[1], BLOCK):
        end = min(start + BLOCK, sums.shape[1])
        labels = labelling.label_of_row[: end - start]
        for tree in range(len(labelling.roots)):
            first, queued = _first_label(labelling, labelling.roots[tree], row, kept, 0)
            for index in range(len(labels)):
                labels[index] = first
            done = 0
            while done < queued:
                split, old = trees.splits[u32(queue[done, 0])], queue[done, 1]
                new, queued = _first_label(labelling, split.child[1], row, kept, queued)
                move_right(labels, old, new, columns[split.feature, start:end], split, trees.flips)
                done += 1
            own = sums[labelling.outputs[tree], start:end]
            for index in range(len(own)):
                own[index] += labels[index]


@kernel
def _first_label(
    labelling: Labelling, node: int, row: Ints, kept: Mask, queued: int
) -> tuple[int, int]:
    """Go left at every free split, and queue each. Returns the label, and the queue's length."""
    trees, queue, before = labelling.trees, labelling.queue, queued
    node = past_kept(trees, node, row, kept)
    while node >= 0:
        queue[queued, 0] = node
        queued += 1
        node = past_kept(trees, trees.splits[u32(node)].child[0], row, kept)
    label = labelling.label_of_leaf[~node]
    for index in range(before, queued):
        queue[index, 1] = label
    return label, queued
