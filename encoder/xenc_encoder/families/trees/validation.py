"""Checks the shape of an ensemble, so that later code can trust it."""

from itertools import pairwise

import numpy as np

from xenc_encoder.families.requirements import ascending, require, require_numbers
from xenc_encoder.families.trees.forest import PreOrder
from xenc_schemas import limits
from xenc_schemas.model import Decision, Ensemble, Feature


def check_ensemble(ensemble: Ensemble, features: list[Feature], decision: Decision) -> None:
    trees, splits = len(ensemble.roots), len(ensemble.splits)
    require(0 < 2 * splits + trees <= limits.NODES, f"needs 1 to {limits.NODES:,} nodes")
    require(trees and len(ensemble.outputs) == trees, "needs one output a tree")
    require(len(ensemble.left) == len(ensemble.right) == splits, "needs two children a split")
    require(0 < ensemble.divisor <= trees and ensemble.width > 0, "has a bad divisor or width")
    last = len(ensemble.bias) - ensemble.width
    require(0 <= min(ensemble.outputs) <= max(ensemble.outputs) <= last, "names an absent output")
    require(len(ensemble.leaves) == (splits + trees) * ensemble.width, "has a wrong leaf count")
    require_numbers(ensemble.leaves, "leaf")
    require(not any(feature.formula for feature in features), "has trees, which take no formula")
    last_wins = decision.task == "multiclass" and decision.upper_at_tie
    require(not last_wins, "has trees, where the first of equal classes wins")
    if ensemble.arithmetic == "float32":
        values = np.array([*ensemble.leaves, *ensemble.bias])
        require(np.abs(values).max() * (trees + 1) < 1e38, "has leaves that overflow float32")
        require((values.astype(np.float32) == values).all(), "has leaves that are not float32")
    if ensemble.rival_leaves is not None:
        require_numbers(ensemble.rival_leaves, "leaf")
        majority = Decision("binary", decision.classes, "probability", boundary=0.5, cutoff=0.5)
        forest = decision == majority
        fitting = len(ensemble.rival_leaves) == len(ensemble.leaves) and ensemble.divisor == trees
        require(forest and fitting and ensemble.bias == [0], "has rival leaves that do not fit")

    require(
        not splits or 0 <= min(ensemble.splits) <= max(ensemble.splits) < len(ensemble.tests),
        "names an absent test",
    )
    grouped = all(first.feature <= second.feature for first, second in pairwise(ensemble.tests))
    require(grouped, "lists its tests out of feature order")
    for test in ensemble.tests:
        require(0 <= test.feature < len(features), "tests an absent feature")
        edges = [-1, *test.right, features[test.feature].cell_count + 1]
        require(len(edges) % 2 == 0 and ascending(edges), "has a test with disordered runs")
    roots = np.array(ensemble.roots, dtype=np.int64)
    children = np.array([ensemble.left, ensemble.right], dtype=np.int64).T
    order = PreOrder(roots, children)
    in_order = (order.roots == roots).all() and (order.children == children).all()
    require(in_order and order.tree_splits[-1] == splits, "has nodes out of pre-order")
