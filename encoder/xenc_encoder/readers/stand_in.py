"""A classifier whose one input is its score, so that wrappers can be asked about any score."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if

from xenc_encoder import decision
from xenc_encoder.readers.reading import Reading, kind_of
from xenc_schemas.base import Array
from xenc_schemas.errors import UnsupportedModelError
from xenc_schemas.formula import evaluate


class _StandIn(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """It has the methods of the real estimator, and answers in the same number type."""

    def __init__(self, reading: Reading, estimator: Any) -> None:
        self.reading, self.estimator = reading, estimator
        self.classes_ = np.asarray(estimator.classes_)

    def fit(self, rows: Array, target: Array) -> "_StandIn":
        return self

    def _scores(self, rows: Array) -> list[float]:
        return rows[:, 0].astype(self.reading.model.body.arithmetic).tolist()  # type: ignore[no-any-return]

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, rows: Array) -> Array:
        formula = self.reading.decision_function
        values = [evaluate(formula, score) for score in self._scores(rows)]
        return np.array(values, dtype=self.reading.model.body.arithmetic)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, rows: Array) -> Array:
        rule, arithmetic = self.reading.model.decision, self.reading.model.body.arithmetic
        if not (decision.has_probabilities(rule) and self.reading.has_probabilities):
            raise UnsupportedModelError(
                f"this {type(self.estimator).__name__}'s predict_proba has no known link; "
                "use a logistic loss, or response_method='decision_function'"
            )
        upper = self._scores(rows)
        if rule.link == "logistic":
            upper = [decision.library_logistic(rule, arithmetic, score) for score in upper]
        chances = np.array(upper, dtype=arithmetic)
        if rule.classes[1] == self.classes_[0]:
            return np.column_stack((chances, 1 - chances))
        return np.column_stack((1 - chances, chances))


def rewrapped(reading: Reading, estimator: Any, wrappers: Sequence[Any]) -> Any:
    """Copies of the wrappers, innermost first, around a stand-in for the estimator."""
    inner = _StandIn(reading, estimator)
    for wrapper in map(copy, wrappers):
        if kind_of(wrapper) == "CalibratedClassifierCV":
            calibrated = copy(wrapper.calibrated_classifiers_[0])
            calibrated.estimator = inner
            wrapper.calibrated_classifiers_ = [calibrated]
        else:
            wrapper.estimator_ = inner
        wrapper.estimator = inner
        inner = wrapper
    return inner
