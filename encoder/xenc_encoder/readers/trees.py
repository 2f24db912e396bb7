"""From a library's node arrays to a normalised ensemble."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from xenc_encoder.cells import runs_of
from xenc_encoder.families.trees.forest import PreOrder
from xenc_encoder.floats import float32_cuts
from xenc_schemas import limits
from xenc_schemas.base import Array, Floats, Ints, Mask
from xenc_schemas.errors import ModelError, UnsupportedModelError
from xenc_schemas.model import Arithmetic, Ensemble, Feature, Test


class CategorySet(NamedTuple):
    """The listed category positions go one way, and all other labels the other.

    `unseen_right` is the way of a label that training never saw, where it has one of its own.
    """

    members: frozenset[int]
    go_right: bool
    unseen_right: bool | None = None


class Nodes(NamedTuple):
    """All trees' nodes end to end; `sizes` counts each tree's, and its first is its root.

    Children are numbered within their tree, and a leaf has left child -1. A number goes right if
    it is at least `cut`, so never where that is NaN. A node in `sets` ignores its cut.
    """

    sizes: Ints
    left: Ints
    right: Ints
    column: Ints
    cut: Floats
    missing_left: Mask
    values: Floats
    sets: dict[int, CategorySet]


def assemble(
    nodes: Nodes,
    features: Sequence[Feature],
    *,
    bias: Sequence[float],
    outputs: Sequence[int],
    arithmetic: Arithmetic,
) -> tuple[list[Feature], Ensemble]:
    """Walk from the roots, so that pruned nodes vanish, and turn each split into a set of cells."""
    roots, children = _links(nodes)
    order = PreOrder(roots, children)
    reached = np.concatenate([np.zeros(0, dtype=np.int64), *order.levels])
    splits = reached[np.argsort(order.number[reached])]
    if ((nodes.column[splits] < 0) | (nodes.column[splits] >= len(features))).any():
        raise ModelError("a split names a feature that the model lacks; save the model again")

    old = np.concatenate((roots, children[splits].ravel()))
    new = np.concatenate((order.roots, order.children[splits].ravel()))
    leaves = np.empty((order.tree_leaves[-1], nodes.values.shape[1]))
    leaves[~new[new < 0]] = nodes.values[~old[old < 0]]

    tests: list[Test] = []
    test_of = np.zeros(len(children), dtype=np.int64)
    by_column = splits[np.argsort(nodes.column[splits], kind="stable")]
    ends = np.searchsorted(nodes.column[by_column], np.arange(1, len(features)))
    finished = []
    for index, own in enumerate(np.split(by_column, ends)):
        feature = features[index]
        make = _numeric_tests if feature.categories is None else _category_tests
        feature, runs, which = make(feature, nodes, own)
        test_of[own] = len(tests) + which
        tests.extend(Test(index, right) for right in runs)
        finished.append(feature)
    return finished, Ensemble(
        bias=list(bias),
        arithmetic=arithmetic,
        tests=tests,
        roots=order.roots.tolist(),
        outputs=list(outputs),
        splits=test_of[splits].tolist(),
        left=order.children[splits, 0].tolist(),
        right=order.children[splits, 1].tolist(),
        leaves=leaves.ravel().tolist(),
        width=leaves.shape[1],
    )


def require_few_nodes(count: int) -> None:
    if count > limits.NODES:
        raise ModelError(f"{count:,} nodes are over xenc's limit of {limits.NODES:,}")


def _links(nodes: Nodes) -> tuple[Ints, Ints]:
    """Roots and children by overall position, with leaves complemented."""
    total = int(nodes.sizes.sum())
    require_few_nodes(total)
    if not len(nodes.sizes) or nodes.sizes.min() < 1:
        raise ModelError("the model has no trees, or an empty one; train it first")
    by_node = (nodes.left, nodes.right, nodes.column, nodes.cut, nodes.missing_left, nodes.values)
    if any(len(array) != total for array in by_node):
        raise ModelError("a tree's arrays differ in length; save the model again")
    starts = np.cumsum(nodes.sizes) - nodes.sizes
    leaf = nodes.left == -1
    local = np.where(leaf[:, None], 0, np.stack((nodes.left, nodes.right), axis=1))
    if ((local < 0) | (local >= np.repeat(nodes.sizes, nodes.sizes)[:, None])).any():
        raise ModelError("a child index is out of range; save the model again")
    children = local + np.repeat(starts, nodes.sizes)[:, None]
    return np.where(leaf[starts], ~starts, starts), np.where(leaf[children], ~children, children)


def _numeric_tests(
    feature: Feature, nodes: Nodes, own: Ints
) -> tuple[Feature, list[list[int]], Ints]:
    if nodes.sets and not nodes.sets.keys().isdisjoint(own.tolist()):
        raise ModelError(f"{feature.name!r} is numeric but has a categorical split")
    cut = nodes.cut[own]
    cuts = np.unique(cut[cut > -np.inf])
    if np.isinf(cuts).any():
        raise UnsupportedModelError(f"a split on {feature.name!r} sets infinity apart; retrain")
    missing = len(cuts) + 1
    first = np.where(np.isnan(cut), missing, np.searchsorted(cuts, cut, side="right"))
    # A key is twice the first cell that goes right, plus 1 if "missing" goes right too.
    keys, which = np.unique(2 * first + ~nodes.missing_left[own], return_inverse=True)
    runs = [[key // 2, missing + key % 2] for key in keys.tolist()]
    return replace(feature, cuts=cuts.tolist()), [r if r[0] < r[1] else [] for r in runs], which


def _category_tests(
    feature: Feature, nodes: Nodes, own: Ints
) -> tuple[Feature, list[list[int]], Ints]:
    known: dict[tuple[int, ...], int] = {}
    numbers: dict[tuple[CategorySet | float, bool], int] = {}  # many nodes repeat one split
    which = []
    for node in own.tolist():
        split = (nodes.sets.get(node, nodes.cut[node]), bool(nodes.missing_left[node]))
        if split not in numbers:
            runs = tuple(runs_of(_cells_going_right(feature, *split)))
            numbers[split] = known.setdefault(runs, len(known))
        which.append(numbers[split])
    return feature, [list(runs) for runs in known], np.array(which, dtype=np.int64)


def _cells_going_right(feature: Feature, split: CategorySet | float, missing_left: bool) -> Mask:
    count, unseen_right = feature.cell_count, None
    if isinstance(split, CategorySet):
        right = np.full(count, not split.go_right)
        right[[member for member in split.members if 0 <= member < count - 2]] = split.go_right
        unseen_right = split.unseen_right
    else:  # an ordered category, split on its code
        right = np.arange(count) >= split
    right[-1] = not missing_left
    if unseen_right is not None:
        right[-2] = unseen_right
    elif feature.spans is None:  # a library that stores labels takes an unseen one for missing
        right[-2] = right[-1]
    return right


def coded_feature(
    name: str, codes: set[int], *, through_float32: bool, zero_from: float
) -> Feature:
    """A categorical feature known only by its codes: a number counts as its whole part."""
    if codes and not 0 <= min(codes) <= max(codes) < limits.CATEGORY_CODE:
        raise UnsupportedModelError(
            f"{name!r} has a category code outside 0 to {limits.CATEGORY_CODE:,}; renumber them"
        )
    ordered = sorted(codes)
    edges = np.array([(code, code + 1) for code in ordered], dtype=float).ravel()
    if through_float32:
        edges = float32_cuts(edges, inclusive=True)
    if 0 in codes:
        edges[0] = zero_from
    spans = [(low, high) for low, high in edges.reshape(-1, 2).tolist()]
    return Feature(name, categories=list(ordered), spans=spans, other=True, missing=True)


def by_position(
    sets: dict[int, CategorySet], column: Ints, features: Sequence[Feature]
) -> dict[int, CategorySet]:
    """The same sets, with bare codes turned into positions among their feature's categories."""
    positions = {
        index: {code: position for position, code in enumerate(feature.categories or [])}
        for index, feature in enumerate(features)
        if feature.spans is not None
    }
    placed = dict(sets)
    for node, split in sets.items():
        if column[node] in positions:
            members = frozenset(positions[column[node]][code] for code in split.members)
            placed[node] = split._replace(members=members)
    return placed


def set_bits(words: Array) -> frozenset[int]:
    """The members of a bitset of 32-bit words."""
    bits = np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little")
    return frozenset(np.flatnonzero(bits).tolist())
