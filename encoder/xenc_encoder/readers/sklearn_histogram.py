"""scikit-learn's histogram gradient boosting."""

from typing import Any

import numpy as np
from msgspec.structs import replace

from xenc_encoder.labels import is_missing, plain
from xenc_encoder.readers.reading import Context, Reading, input_names, kind_of
from xenc_encoder.readers.sklearn_rules import decision_of, named_after, require_one_target
from xenc_encoder.readers.trees import CategorySet, Nodes, assemble, set_bits
from xenc_encoder.readers.validate import new_model
from xenc_schemas.base import Ints
from xenc_schemas.errors import UnsupportedModelError
from xenc_schemas.model import Feature


def recognises(source: object) -> bool:
    return kind_of(source) in ("HistGradientBoostingClassifier", "HistGradientBoostingRegressor")


def read(estimator: Any, context: Context) -> Reading:
    require_one_target(estimator)
    if not isinstance(estimator.loss, str):
        raise UnsupportedModelError("a custom loss is not supported; name one of the built-in ones")
    features = [Feature(name, missing=True) for name in input_names(estimator)]
    position = np.arange(len(features))
    labels: dict[int, list[object]] = {}
    none_codes: dict[int, int] = {}
    if estimator.is_categorical_ is not None:  # the estimator moves those columns to the front
        position = np.argsort(~estimator.is_categorical_, kind="stable")
        encoder = estimator._preprocessor.named_transformers_["encoder"]
        for index, seen in zip(position.tolist(), encoder.categories_, strict=False):
            labels[index] = [label for label in seen if not is_missing(label)]
            categories = [plain(label) for label in labels[index]]
            features[index] = replace(features[index], categories=categories, other=True)
            if any(label is None for label in seen):
                none_codes[index] = len(categories)
                features[index] = replace(features[index], blank="None")

    nodes, gains = _nodes(estimator, position, none_codes)
    bias = estimator._baseline_prediction.ravel().tolist()
    outputs = [index % len(bias) for index in range(len(nodes.sizes))]
    features, ensemble = assemble(nodes, features, bias=bias, outputs=outputs, arithmetic="float64")
    decision = decision_of(estimator, "logistic", "softmax")
    if estimator.loss in ("poisson", "gamma"):
        decision = replace(decision, link="exp")
    split = nodes.left != -1
    importance = np.bincount(nodes.column[split], gains[split], len(features))
    model = new_model("", features, decision, importance, ensemble)
    scores = getattr(estimator, "decision_function", None)
    return named_after(estimator, Reading(model, scores, labels=labels))


def _nodes(estimator: Any, position: Ints, none_codes: dict[int, int]) -> tuple[Nodes, Any]:
    """The nodes, and each one's gain. `none_codes` has the category that None is, by feature."""
    predictors = [tree for trees in estimator._predictors for tree in trees]
    table = np.concatenate([tree.nodes for tree in predictors])
    sizes = np.array([len(tree.nodes) for tree in predictors])
    tree_of = np.repeat(np.arange(len(sizes)), sizes)
    split, column = table["is_leaf"] == 0, position[table["feature_idx"]]
    missing_left = table["missing_go_to_left"] != 0
    sets = {}
    for node in np.flatnonzero(split & (table["is_categorical"] != 0)).tolist():
        members = set_bits(
            predictors[tree_of[node]].raw_left_cat_bitsets[table["bitset_idx"][node]]
        )
        # An unseen label goes where NaN does, even if the feature's own blank is None.
        sets[node] = CategorySet(members, go_right=False, unseen_right=not missing_left[node])
        if column[node] in none_codes:
            missing_left[node] = none_codes[column[node]] in members
    threshold = table["num_threshold"]
    nodes = Nodes(
        sizes,
        np.where(split, table["left"].astype(np.int64), -1),
        table["right"].astype(np.int64),
        column,
        np.where(threshold == np.inf, np.nan, np.nextafter(threshold, np.inf)),
        missing_left,
        table["value"][:, None],
        sets,
    )
    return nodes, table["gain"]
