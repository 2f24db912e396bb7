"""Every model passes through here, so later code can trust its shape."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, pairwise

import msgspec
import numpy as np

from xenc_encoder.families.trees.forest import PreOrder
from xenc_schemas import limits
from xenc_schemas.base import Array
from xenc_schemas.errors import ModelError
from xenc_schemas.model import Decision, Ensemble, Feature, Linear, Model

_LINKS = {
    "binary": ("none", "logistic", "probability"),
    "multiclass": ("none", "softmax", "probability"),
    "regression": ("none", "logistic", "exp", "square"),
}


@contextmanager
def well_formed(kind: str) -> Iterator[None]:
    """Inside, a lookup or conversion that fails means that the file is malformed."""
    try:
        yield
    except KeyError as cause:
        raise ModelError(f"this {kind} lacks the entry {cause}; save it again") from None
    except (ArithmeticError, AttributeError, IndexError, TypeError, ValueError) as cause:
        raise ModelError(f"this {kind} is malformed ({cause}); save it again") from None


def new_model(
    source: str,
    features: list[Feature],
    decision: Decision,
    importance: Array,
    body: Ensemble | Linear,
) -> Model:
    return validated(
        Model(
            format="xenc-model",
            version=1,
            source=source,
            features=features,
            decision=decision,
            importance=np.nan_to_num(np.asarray(importance, dtype=float)).tolist(),
            body=body,
        )
    )


def validated(model: Model) -> Model:
    features, outputs = model.features, len(model.body.bias)
    _require(0 < len(features) <= limits.FEATURES, f"needs 1 to {limits.FEATURES:,} features")
    _require(0 < outputs <= limits.OUTPUTS, f"needs 1 to {limits.OUTPUTS:,} outputs")
    _require(len(model.importance) == len(features), "needs one importance a feature")
    for name, count in Counter(feature.name for feature in features).items():
        _require(isinstance(name, str) and count == 1, f"needs one feature, named {name!r} in text")
    msgspec.json.encode((model.source, features, model.decision, model.domain))  # only real text
    for feature in features:
        _check_feature(feature)
    _check_decision(model.decision, outputs)
    _check_numbers(model.body.bias, "bias")
    if isinstance(model.body, Ensemble):
        _check_ensemble(model.body, features, model.decision)
    else:
        _check_linear(model.body, features)
        _require(not model.decision.compares_probabilities, "is linear, so compares scores")
    return model


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise ModelError(f"the model {fault}; mend the file or save it again")


def _check_numbers(numbers: Sequence[object], what: str) -> None:
    small = np.abs(np.array(numbers, dtype=float)) <= limits.MAGNITUDE
    _require(small.all(), f"has a {what} that is NaN, infinite or beyond {limits.MAGNITUDE:g}")


def _ascending(numbers: Sequence[float]) -> bool:
    return all(first < second for first, second in pairwise(numbers))


def _check_feature(feature: Feature) -> None:
    name, categories = repr(feature.name), feature.categories
    _require(_ascending([-math.inf, *feature.cuts, math.inf]), f"has disordered cuts in {name}")
    if categories is None:
        _require(feature.spans is None and feature.columns is None, f"lacks categories in {name}")
        return
    _require(not feature.cuts and feature.sentinel is None, f"has cuts in categorical {name}")
    _require(len(set(categories)) == len(categories), f"repeats a category of {name}")
    if feature.spans is not None:
        edges = list(chain.from_iterable(feature.spans))
        fitting = len(feature.spans) == len(categories) and edges == sorted(edges)
        _require(fitting, f"has spans that do not fit the categories of {name}")
    if feature.columns is not None:
        _require(categories[: len(feature.columns)] == feature.columns, f"has a bad group {name}")


def _check_decision(decision: Decision, outputs: int) -> None:
    classes = {"binary": 2, "multiclass": max(outputs, 2), "regression": 0}[decision.task]
    _require(
        len(set(decision.classes)) == len(decision.classes) == classes, f"needs {classes} classes"
    )
    _require((outputs > 1) == (decision.task == "multiclass"), "has the wrong number of outputs")
    _require(decision.link in _LINKS[decision.task], f"cannot have the link {decision.link}")
    _require(1e-9 < decision.link_scale < 1e9, "needs a positive link scale")
    _require(0 < decision.link_divisor <= limits.NODES, "needs a positive link divisor")
    _check_numbers([decision.boundary, decision.cutoff, *(decision.reject or ())], "threshold")
    if decision.reject is not None:
        _require(decision.task == "binary", "can reject only if it is binary")
        _require(decision.reject[0] <= decision.reject[1], "needs its reject band as [low, high]")
        _require("reject" not in decision.classes, 'has a reject band and a class named "reject"')


def _check_linear(linear: Linear, features: list[Feature]) -> None:
    outputs = len(linear.bias)
    cells = sum(feature.cell_count for feature in features)
    for table, rows, what in (
        (linear.weights, len(features), "weight"),
        (linear.constants, cells, "constant"),
    ):
        if table is not None:
            shaped = len(table) == rows and all(len(row) == outputs for row in table)
            _require(shaped, f"needs {rows} {what}s for each output, not {len(table)}")
            _check_numbers(table, what)
    first_cell = 0
    for feature, weights in zip(features, linear.weights, strict=True):
        if linear.constants is not None and feature.categories is None:
            _require(
                not any(linear.constants[first_cell]), "has a constant that belongs in its bias"
            )
        first_cell += feature.cell_count
        _require(not feature.cuts, f"is linear, but cuts {feature.name!r}")
        _require(feature.categories is None or not any(weights), f"weighs {feature.name!r}'s codes")


def _check_ensemble(ensemble: Ensemble, features: list[Feature], decision: Decision) -> None:
    trees, splits = len(ensemble.roots), len(ensemble.splits)
    _require(0 < 2 * splits + trees <= limits.NODES, f"needs 1 to {limits.NODES:,} nodes")
    _require(trees and len(ensemble.outputs) == trees, "needs one output a tree")
    _require(len(ensemble.left) == len(ensemble.right) == splits, "needs two children a split")
    _require(0 < ensemble.divisor <= trees and ensemble.width > 0, "has a bad divisor or width")
    last = len(ensemble.bias) - ensemble.width
    _require(0 <= min(ensemble.outputs) <= max(ensemble.outputs) <= last, "names an absent output")
    _require(len(ensemble.leaves) == (splits + trees) * ensemble.width, "has a wrong leaf count")
    _check_numbers(ensemble.leaves, "leaf")
    if ensemble.arithmetic == "float32":
        values = np.array([*ensemble.leaves, *ensemble.bias])
        _require(np.abs(values).max() * (trees + 1) < 1e38, "has leaves that overflow float32")
        _require((values.astype(np.float32) == values).all(), "has leaves that are not float32")
    if ensemble.rival_leaves is not None:
        _check_numbers(ensemble.rival_leaves, "leaf")
        forest = decision == Decision("binary", decision.classes, "probability", 1.0, 1, 0.5, 0.5)
        fitting = len(ensemble.rival_leaves) == len(ensemble.leaves) and ensemble.divisor == trees
        _require(forest and fitting and ensemble.bias == [0], "has rival leaves that do not fit")

    _require(
        not splits or 0 <= min(ensemble.splits) <= max(ensemble.splits) < len(ensemble.tests),
        "names an absent test",
    )
    grouped = all(first.feature <= second.feature for first, second in pairwise(ensemble.tests))
    _require(grouped, "lists its tests out of feature order")
    for test in ensemble.tests:
        _require(0 <= test.feature < len(features), "tests an absent feature")
        edges = [-1, *test.right, features[test.feature].cell_count + 1]
        _require(len(edges) % 2 == 0 and _ascending(edges), "has a test with disordered runs")
    roots = np.array(ensemble.roots, dtype=np.int64)
    children = np.array([ensemble.left, ensemble.right], dtype=np.int64).T
    order = PreOrder(roots, children)
    in_order = (order.roots == roots).all() and (order.children == children).all()
    _require(in_order and order.tree_splits[-1] == splits, "has nodes out of pre-order")
