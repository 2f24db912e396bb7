"""scikit-learn's fitted linear models."""

from copy import copy
from typing import Any

import numpy as np
from msgspec.structs import replace

from xenc_encoder.readers.reading import (
    FLOAT32_NOISE,
    FLOAT64_NOISE,
    Context,
    Reading,
    input_names,
    kind_of,
    quietly,
)
from xenc_encoder.readers.sklearn_rules import decision_of, named_after, require_one_target
from xenc_encoder.readers.validate import new_model
from xenc_schemas.base import Floats
from xenc_schemas.errors import UnsupportedModelError
from xenc_schemas.model import Decision, Feature, Linear

_SUPPORT_VECTORS = ("SVC", "NuSVC")
_CLASSIFIERS = (
    *("LinearSVC", *_SUPPORT_VECTORS, "LogisticRegression", "LogisticRegressionCV"),
    *("SGDClassifier", "RidgeClassifier", "RidgeClassifierCV", "Perceptron"),
)
_REGRESSORS = (
    *("LinearRegression", "Ridge", "RidgeCV", "Lasso", "LassoCV", "ElasticNet", "ElasticNetCV"),
    *("HuberRegressor", "LinearSVR", "SGDRegressor"),
)


def recognises(source: object) -> bool:
    return kind_of(source) in (*_CLASSIFIERS, *_REGRESSORS, "OneVsRestClassifier")


def read(estimator: Any, context: Context) -> Reading:
    require_one_target(estimator)
    parts = [estimator]
    if kind_of(estimator) == "OneVsRestClassifier":
        parts = estimator.estimators_
        if any(kind_of(part) not in _CLASSIFIERS for part in parts):
            raise UnsupportedModelError(
                f"OneVsRestClassifier is read only over {', '.join(_CLASSIFIERS)}"
            )
    weights, bias = map(np.concatenate, zip(*map(_coefficients, parts), strict=True))
    features = [Feature(name) for name in input_names(estimator)]
    body = Linear(bias.tolist(), weights.T.tolist())
    model = new_model("", features, _decision(estimator, parts), np.abs(weights).sum(axis=0), body)
    # An SVC sums over its support vectors, whose terms can be far greater than the score.
    noisy = kind_of(parts[0]) in _SUPPORT_VECTORS or parts[0].coef_.dtype == np.float32
    scores = getattr(estimator, "decision_function", None)
    return named_after(estimator, Reading(model, scores, FLOAT32_NOISE if noisy else FLOAT64_NOISE))


def _coefficients(estimator: Any) -> tuple[Floats, Floats]:
    if kind_of(estimator) in _SUPPORT_VECTORS:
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


def _decision(estimator: Any, parts: list[Any]) -> Decision:
    first = parts[0]
    logistic = kind_of(first).startswith("LogisticRegression")
    scheme = getattr(first, "multi_class", None) if logistic else None  # gone since 1.8
    one_vs_rest = len(parts) > 1 or scheme == "ovr" or getattr(first, "solver", "") == "liblinear"
    decision = decision_of(
        estimator,
        "logistic" if logistic or getattr(first, "loss", "") == "log_loss" else "none",
        "softmax" if logistic and not one_vs_rest else "none",
        upper_at_tie=kind_of(estimator) in _SUPPORT_VECTORS,
    )
    if decision.task == "binary" and scheme == "multinomial":
        return replace(decision, link_scale=2.0)  # a softmax of the score and its negative
    if len(parts) > 1:
        return replace(decision, upper_at_tie=_last_wins_a_tie(estimator))
    return decision


def _last_wins_a_tie(one_vs_rest: Any) -> bool:
    """Versions differ, so ask a copy in which every class has the same score."""
    tied = copy(one_vs_rest)
    tied.estimators_ = [one_vs_rest.estimators_[0]] * len(one_vs_rest.estimators_)
    with quietly():
        winner = tied.predict(np.zeros((1, one_vs_rest.n_features_in_)))[0]
    return bool(winner == one_vs_rest.classes_[-1])
