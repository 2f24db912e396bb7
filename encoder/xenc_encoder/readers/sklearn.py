"""Fitted scikit-learn trees, forests, boosting and linear models."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from xenc_encoder.floats import float32_cuts
from xenc_encoder.labels import is_missing, plain
from xenc_encoder.readers.trees import CategorySet, Nodes, assemble, set_bits
from xenc_encoder.readers.validate import new_model
from xenc_schemas.base import Floats, Label
from xenc_schemas.errors import UnsupportedModelError
from xenc_schemas.model import Decision, Feature, Linear, Link, Model


def library_of(estimator: object) -> str:
    return type(estimator).__module__.partition(".")[0]


def kind_of(estimator: object) -> str:
    """The class's name, if scikit-learn defines it. A subclass could predict in any way."""
    return type(estimator).__name__ if library_of(estimator) == "sklearn" else ""


def input_names(estimator: Any) -> list[str]:
    if hasattr(estimator, "feature_names_in_"):
        return [str(name) for name in estimator.feature_names_in_]
    return [f"x{index}" for index in range(estimator.n_features_in_)]


def read(estimator: Any) -> Model:
    reader = _READERS.get(kind_of(estimator))
    name = type(estimator).__name__
    if reader is None:
        raise UnsupportedModelError(
            f"{name} is not supported; xenc reads XGBoost, LightGBM, and scikit-learn's trees, "
            "forests, gradient boosting, linear models and pipelines, as docs/models.md lists"
        )
    if not hasattr(estimator, "n_features_in_"):
        raise UnsupportedModelError(f"this {name} is not fitted; call fit first")
    if getattr(estimator, "n_outputs_", 1) != 1 or getattr(estimator, "multilabel_", False):
        raise UnsupportedModelError(f"this {name} has several targets; train one model a target")
    model = reader(estimator)
    named = hasattr(estimator, "feature_names_in_")
    return replace(model, source=f"scikit-learn {name}", named=named)


def _decision(estimator: Any, binary: Link, multiclass: Link, *, tie: bool = False) -> Decision:
    if not hasattr(estimator, "classes_"):
        return Decision("regression")
    classes = [plain(label) for label in estimator.classes_]
    if len(classes) < 2:
        raise UnsupportedModelError("the model saw only one class; train it on two or more")
    if len(classes) > 2:
        return Decision("multiclass", classes, multiclass)
    middle = 0.5 if binary == "probability" else 0.0
    return Decision("binary", classes, binary, boundary=middle, cutoff=middle, upper_at_tie=tie)


def _nodes(trees: Sequence[Any], values: Floats) -> Nodes:
    left, right, column, threshold, missing_left = (
        np.concatenate([getattr(tree, key) for tree in trees])
        for key in ("children_left", "children_right", "feature", "threshold", "missing_go_to_left")
    )
    sizes = np.array([tree.node_count for tree in trees])
    cut = float32_cuts(threshold, inclusive=False)
    return Nodes(sizes, left, right, column, cut, missing_left != 0, values, {})


def _numeric(estimator: Any) -> list[Feature]:
    missing = bool(estimator.__sklearn_tags__().input_tags.allow_nan)
    return [Feature(name, missing=missing) for name in input_names(estimator)]


def _forest(estimator: Any) -> Model:
    """The score is the mean of the trees' leaves: probabilities, in a classifier."""
    trees = [tree.tree_ for tree in getattr(estimator, "estimators_", [estimator])]
    values = np.concatenate([tree.value[:, 0] for tree in trees])
    features, ensemble = assemble(
        _nodes(trees, values),
        _numeric(estimator),
        bias=[0.0] * values.shape[1],
        outputs=[0] * len(trees),
        arithmetic="float64",
    )
    ensemble = replace(ensemble, divisor=len(trees))
    decision = _decision(estimator, "probability", "probability")
    if decision.task == "binary":
        lower, upper = ensemble.leaves[0::2], ensemble.leaves[1::2]
        ensemble = replace(ensemble, bias=[0.0], width=1, leaves=upper, rival_leaves=lower)
    return new_model("", features, decision, estimator.feature_importances_, ensemble)


def _boosting(estimator: Any) -> Model:
    if estimator.init not in (None, "zero"):
        raise UnsupportedModelError(
            "a custom `init` estimator is not supported; use None or 'zero'"
        )
    trees = [tree.tree_ for tree in estimator.estimators_.ravel()]
    values = estimator.learning_rate * np.concatenate([tree.value[:, 0] for tree in trees])
    bias = estimator._raw_predict_init(np.zeros((1, estimator.n_features_in_), np.float32))[0]
    features, ensemble = assemble(
        _nodes(trees, values),
        _numeric(estimator),
        bias=bias.tolist(),
        outputs=[index % len(bias) for index in range(len(trees))],
        arithmetic="float64",
    )
    decision = _decision(estimator, "logistic", "softmax", tie=True)
    if estimator.loss == "exponential":
        decision = replace(decision, link_scale=2.0)
    return new_model("", features, decision, estimator.feature_importances_, ensemble)


def _histogram_boosting(estimator: Any) -> Model:
    features = _numeric(estimator)
    position = np.arange(len(features))
    if estimator.is_categorical_ is not None:  # the estimator moves those columns to the front
        position = np.argsort(~estimator.is_categorical_, kind="stable")
        encoder = estimator._preprocessor.named_transformers_["encoder"]
        for index, categories in zip(position, encoder.categories_, strict=False):
            labels: list[Label] = [plain(label) for label in categories if not is_missing(label)]
            features[index] = replace(features[index], categories=labels, other=True)

    predictors = [tree for trees in estimator._predictors for tree in trees]
    table = np.concatenate([tree.nodes for tree in predictors])
    sizes = np.array([len(tree.nodes) for tree in predictors])
    tree_of = np.repeat(np.arange(len(sizes)), sizes)
    split = table["is_leaf"] == 0
    sets = {
        node: CategorySet(
            set_bits(predictors[tree_of[node]].raw_left_cat_bitsets[table["bitset_idx"][node]]),
            go_right=False,
        )
        for node in np.flatnonzero(split & (table["is_categorical"] != 0)).tolist()
    }
    threshold = table["num_threshold"]
    nodes = Nodes(
        sizes,
        np.where(split, table["left"].astype(np.int64), -1),
        table["right"].astype(np.int64),
        position[table["feature_idx"]],
        np.where(threshold == np.inf, np.nan, np.nextafter(threshold, np.inf)),
        table["missing_go_to_left"] != 0,
        table["value"][:, None],
        sets,
    )
    bias = estimator._baseline_prediction.ravel().tolist()
    outputs = [index % len(bias) for index in range(len(sizes))]
    features, ensemble = assemble(nodes, features, bias=bias, outputs=outputs, arithmetic="float64")
    decision = _decision(estimator, "logistic", "softmax")
    if not isinstance(estimator.loss, str):
        raise UnsupportedModelError("a custom loss is not supported; name one of the built-in ones")
    if estimator.loss in ("poisson", "gamma"):
        decision = replace(decision, link="exp")
    gain = np.bincount(nodes.column[split], table["gain"][split], len(features))
    return new_model("", features, decision, gain, ensemble)


def _coefficients(estimator: Any) -> tuple[Floats, Floats]:
    if kind_of(estimator) in ("SVC", "NuSVC"):
        if estimator.kernel != "linear":
            raise UnsupportedModelError(
                f"the {estimator.kernel} kernel is not linear; use kernel='linear'"
            )
        if len(estimator.classes_) > 2:
            raise UnsupportedModelError(
                "a multiclass SVC votes in pairs; use LinearSVC or OneVsRestClassifier(SVC(...))"
            )
    stored = estimator.coef_
    weights = np.atleast_2d(stored.toarray() if hasattr(stored, "toarray") else stored)
    return weights.astype(float), np.broadcast_to(estimator.intercept_, len(weights)).astype(float)


def _linear(estimator: Any) -> Model:
    kind = kind_of(estimator)
    parts = estimator.estimators_ if kind == "OneVsRestClassifier" else [estimator]
    if parts[0] is not estimator and any(kind_of(part) not in _LINEAR for part in parts):
        raise UnsupportedModelError(f"OneVsRestClassifier is read only over {', '.join(_LINEAR)}")
    weights, bias = map(np.concatenate, zip(*map(_coefficients, parts), strict=True))
    logistic = kind_of(parts[0]).startswith("LogisticRegression")
    one_vs_rest = len(parts) > 1 or getattr(estimator, "solver", "") == "liblinear"
    decision = _decision(
        estimator,
        "logistic" if logistic or getattr(parts[0], "loss", "") == "log_loss" else "none",
        "softmax" if logistic and not one_vs_rest else "none",
        tie=kind in ("SVC", "NuSVC"),
    )
    if decision.task == "regression" and len(weights) > 1:
        raise UnsupportedModelError(f"this {kind} has several targets; train one model a target")
    features = [Feature(name) for name in input_names(estimator)]
    body = Linear(bias.tolist(), weights.T.tolist())
    return new_model("", features, decision, np.abs(weights).sum(axis=0), body)


_LINEAR = (
    *("LinearSVC", "SVC", "NuSVC", "LogisticRegression", "LogisticRegressionCV"),
    *("SGDClassifier", "RidgeClassifier", "RidgeClassifierCV", "Perceptron"),
)
_FAMILIES = {
    **dict.fromkeys(("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees"), _forest),
    "GradientBoosting": _boosting,
    "HistGradientBoosting": _histogram_boosting,
}
_READERS: dict[str, Callable[[Any], Model]] = {
    **{
        name + task: read
        for name, read in _FAMILIES.items()
        for task in ("Classifier", "Regressor")
    },
    **dict.fromkeys((*_LINEAR, "OneVsRestClassifier"), _linear),
    **{name + cv: _linear for name in ("Ridge", "Lasso", "ElasticNet") for cv in ("", "CV")},
    **dict.fromkeys(("LinearRegression", "HuberRegressor", "LinearSVR", "SGDRegressor"), _linear),
}
