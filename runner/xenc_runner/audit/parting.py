"""Where two models can compute differently at all. Elsewhere even their rounding is the same."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from xenc_runner.audit.additive import Additive, Weighted
from xenc_runner.audit.lockstep import LockStep, same_layout
from xenc_runner.audit.pair import Pair
from xenc_runner.audit.trees import CellTest, Tree, restricted
from xenc_schemas.claim import Direction
from xenc_schemas.model import Decision, Ensemble

EVERYWHERE: list[Tree] = [1]


def parting_trees(steps: LockStep) -> Iterable[Tree]:
    """Trees with leaves of 0 and 1. Where all give 0, both models do the very same additions."""
    first, second = steps.first.ensemble, steps.second.ensemble
    if not (_same_but_for_trees(steps.pair) and same_layout(first, second)):
        return EVERYWHERE
    if len(first.roots) != len(second.roots) or first.arithmetic != second.arithmetic:
        return EVERYWHERE
    if steps.first.tests == steps.second.tests and first == second:
        return []
    keys = _whole_leaves(first), _whole_leaves(second)
    walked = (
        steps.walk(*roots, keys, lambda *nodes: (1, 0))[0]
        for roots in zip(first.roots, second.roots, strict=True)
    )
    return (tree for tree in walked if tree != 0)


def decide_alike(first: Decision, second: Decision) -> bool:
    """Whether equal scores give both models the same prediction."""
    if first.task == second.task == "binary":
        rules = [(own.cutoff, own.upper_at_tie, own.reject) for own in (first, second)]
        return rules[0] == rules[1]
    return replace(first, classes=[]) == replace(second, classes=[])


def _same_but_for_trees(pair: Pair) -> bool:
    first, second = pair.first.addends, pair.second.addends
    if not np.array_equal(first.bias, second.bias):
        return False
    return not any(
        Additive(
            pair,
            [Weighted(pair.first, Direction(k, None)), Weighted(pair.second, Direction(None, k))],
        ).terms
        for k in range(len(first.bias))
    )


def _whole_leaves(ensemble: Ensemble) -> list[Any]:
    """Everything that the library adds for each leaf."""
    columns = [ensemble.leaves[column :: ensemble.width] for column in range(ensemble.width)]
    if ensemble.rival_leaves is not None:
        columns.append(ensemble.rival_leaves)
    return list(zip(*columns, strict=True))


def still_parting(trees: Sequence[Tree], allowed: Sequence[int]) -> list[Tree]:
    """The trees that can still give 1 over some cells."""
    found = []
    for tree in trees:
        part = restricted(tree, allowed)
        if part == 1:
            return EVERYWHERE
        if part != 0:
            found.append(part)
    return found


def way_to_parting(trees: Sequence[Tree]) -> CellTest | None:
    """The cells of one feature that lead to the nearest 1. None if the models part everywhere."""
    level: list[tuple[Tree, CellTest | None]] = [(tree, None) for tree in trees]
    while True:
        below: list[tuple[Tree, CellTest | None]] = []
        for tree, first in level:
            if tree == 1:
                return first
            if isinstance(tree, tuple):
                (feature, cells), left, right = tree
                below += [(left, first or (feature, ~cells)), (right, first or (feature, cells))]
        level = below
