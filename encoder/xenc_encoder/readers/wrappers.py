"""Takes a fitted object apart, and folds what its wrappers do into the model's decision rule."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from xenc_encoder import decision, thresholds
from xenc_encoder.floats import first_double
from xenc_encoder.readers.pipelines.tracing import is_pipeline, transformers_in
from xenc_encoder.readers.reading import (
    Reading,
    installed_version,
    kind_of,
    quietly,
    require_fitted,
    require_known_version,
)
from xenc_encoder.readers.validate import validated
from xenc_schemas.base import Array, Floats, Mask
from xenc_schemas.errors import UnsupportedModelError
from xenc_schemas.formula import Formula, Operation
from xenc_schemas.model import Decision, ModelRecord

_CALIBRATOR, _TARGET = "CalibratedClassifierCV", "TransformedTargetRegressor"
_THRESHOLDS = ("FixedThresholdClassifier", "TunedThresholdClassifierCV")
_INVERSES = ("exp", "expm1", "exp2", "sinh")


class Parts(NamedTuple):
    """A row goes through the `transformers` to the `estimator`, then out through the `wrappers`.

    Wrappers act on the output and steps on the input, so it does not matter how they were nested.
    """

    transformers: list[Any]
    estimator: Any
    wrappers: list[Any]


def unwrap(fitted: Any) -> Parts:
    transformers: list[Any] = []
    wrappers: list[Any] = []
    while True:
        kind = kind_of(fitted)
        require_known_version(fitted)
        if is_pipeline(fitted):
            transformers += [own for _, step in fitted.steps[:-1] for own in transformers_in(step)]
            fitted = fitted.steps[-1][1]
        elif kind == "FrozenEstimator":
            fitted = fitted.estimator
        elif kind.endswith("SearchCV"):
            fitted = _fitted_part(fitted, "best_estimator_")
        elif kind in ("RFE", "RFECV"):
            transformers.append(fitted)
            fitted = _fitted_part(fitted, "estimator_")
        elif kind in (_CALIBRATOR, _TARGET, *_THRESHOLDS):
            wrappers.insert(0, fitted)
            fitted = _wrapped(fitted)
        else:
            return Parts(transformers, fitted, wrappers)


def _fitted_part(wrapper: Any, attribute: str) -> Any:
    require_fitted(wrapper, hasattr(wrapper, attribute))
    return getattr(wrapper, attribute)


def _wrapped(wrapper: Any) -> Any:
    kind = kind_of(wrapper)
    if kind == _TARGET:
        return _fitted_part(wrapper, "regressor_")
    if kind == "FixedThresholdClassifier":  # it may stand around a fitted model without a fit
        return getattr(wrapper, "estimator_", wrapper.estimator)
    if kind != _CALIBRATOR:
        return _fitted_part(wrapper, "estimator_")
    calibrated = _fitted_part(wrapper, "calibrated_classifiers_")
    if len(calibrated) > 1:
        raise UnsupportedModelError(
            f"this {kind} takes a mean of {len(calibrated)} calibrated probabilities, which is not "
            "a function of one score; fit it with ensemble=False"
        )
    if len(wrapper.classes_) > 2 or wrapper.method not in ("sigmoid", "isotonic"):
        raise UnsupportedModelError(
            f"{kind} is read for two classes, with the method 'sigmoid' or 'isotonic'; "
            "for any other, load the classifier inside it"
        )
    return calibrated[0].estimator


def behind_steps(reading: Reading, transformers: Sequence[Any]) -> Reading:
    """The reading with its `scores` taking raw rows."""
    inner_scores = reading.scores
    if inner_scores is None:
        return reading

    def scores(table: Any) -> Array:
        for transformer in transformers:
            table = transformer.transform(table)
        return inner_scores(table)

    return reading._replace(scores=scores)


def with_wrappers(reading: Reading, parts: Parts) -> Reading:
    if not parts.wrappers:
        return reading
    model, name = reading.model, kind_of(parts.wrappers[-1])
    on_target = [kind_of(wrapper) == _TARGET for wrapper in parts.wrappers]
    if all(on_target) and model.decision.task == "regression":
        model = _with_targets(model, parts.wrappers)
    elif not any(on_target) and model.decision.task == "binary":
        model = _with_cutoff(reading, parts)
    else:
        raise UnsupportedModelError(
            f"this {name} holds a {model.decision.task} model, which does not suit it; "
            "load that model alone"
        )
    calibrated = any(kind_of(wrapper) == _CALIBRATOR for wrapper in parts.wrappers)
    return reading._replace(
        model=validated(replace(model, source=f"{model.source}, in a {name}")),
        has_probabilities=reading.has_probabilities or calibrated,
    )


def _with_targets(model: ModelRecord, wrappers: Sequence[Any]) -> ModelRecord:
    narrow = model.body.arithmetic == "float32"
    formula = decision.link_formula(model.decision, narrow=narrow)
    for wrapper in wrappers:
        formula += _inverse(wrapper.transformer_)
        if narrow:
            formula.append(Operation("float32"))
    return replace(model, decision=Decision("regression", link="formula", formula=formula))


def _inverse(transformer: Any) -> Formula:
    kind = kind_of(transformer)
    if kind == "StandardScaler":
        spread = float(transformer.scale_[0]) if transformer.with_std else 1.0
        centre = float(transformer.mean_[0]) if transformer.with_mean else 0.0
        return [Operation("scale", [spread, centre])]
    if kind == "FunctionTransformer" and not transformer.inv_kw_args:
        if transformer.inverse_func is None:
            return []
        for name in _INVERSES:
            if transformer.inverse_func is getattr(np, name):
                return [Operation(name)]
    raise UnsupportedModelError(
        f"a {_TARGET} is read with a StandardScaler, or with one of numpy's "
        f"{', '.join(_INVERSES)} as its inverse_func; use one, or load its regressor_"
    )


def _with_cutoff(reading: Reading, parts: Parts) -> ModelRecord:
    """Ask the wrappers, around a stand-in for the model, at which score their class changes."""
    from xenc_encoder.readers.stand_in import rewrapped  # it imports scikit-learn

    model = reading.model
    calibrators = [wrapper for wrapper in parts.wrappers if kind_of(wrapper) == _CALIBRATOR]
    if not calibrators and _positive_label(parts.wrappers[-1]) == model.decision.classes[0]:
        model = thresholds.scoring_lower_class(model)
    wrapper = rewrapped(reading._replace(model=model), parts.estimator, parts.wrappers)
    rule = model.decision

    def is_upper(scores: Floats) -> Mask:
        with quietly():
            return np.asarray(wrapper.predict(scores[:, None]) == rule.classes[1])

    if calibrators:
        formula = _calibrated(reading, parts.estimator, calibrators)
        rule = replace(rule, link="formula", link_scale=1.0, link_divisor=1, formula=formula)
    least, greatest = -decision.SCORE_LIMIT, decision.SCORE_LIMIT
    if model.decision.link == "probability":
        least, greatest = 0.0, 1.0
    cutoff = first_double(lambda scores: is_upper(np.clip(scores, least, greatest)), 1).item()
    reached = not np.isnan(cutoff)
    cutoff = max(cutoff, least) if reached else greatest
    near = np.geomspace(1e-17, 100, 4000)
    scores = np.clip(np.concatenate((cutoff - near, cutoff + near)), least, greatest)
    if (is_upper(scores) != ((scores >= cutoff) & reached)).any():
        raise UnsupportedModelError(
            f"this {kind_of(parts.wrappers[-1])}'s class changes more than once as the score "
            "rises, by rounding where an isotonic calibrator is level at the threshold; move the "
            "threshold a little, or use method='sigmoid'"
        )
    rule = replace(rule, boundary=cutoff, cutoff=cutoff, upper_at_tie=reached)
    return thresholds.decided_by(model, rule)


def _positive_label(threshold: Any) -> object:
    if kind_of(threshold) == "FixedThresholdClassifier":
        return threshold.pos_label
    return threshold._curve_scorer._get_pos_label()


def _calibrated(reading: Reading, estimator: Any, calibrators: Sequence[Any]) -> list[Operation]:
    """From the score to the calibrated probability of the upper class."""
    # Since 1.10, scikit-learn prefers a model's probability, and gives a sigmoid its logit.
    takes_logits = installed_version("sklearn") >= (1, 10)
    if takes_logits:
        is_probability = hasattr(estimator, "predict_proba")
    else:
        is_probability = not hasattr(estimator, "decision_function")
    arithmetic = reading.model.body.arithmetic
    formula = list(reading.decision_function)
    if is_probability:
        formula = decision.link_formula(reading.model.decision, narrow=arithmetic == "float32")
    for wrapper in calibrators:
        (fitted,) = wrapper.calibrated_classifiers_[0].calibrators
        if takes_logits and is_probability and wrapper.method == "sigmoid":
            formula += _logit(arithmetic)
        is_probability, arithmetic = True, "float64"  # for the next calibrator
        if wrapper.method == "isotonic":
            knots = [*fitted.X_thresholds_.tolist(), *fitted.y_thresholds_.tolist()]
            formula.append(Operation("interpolate", knots))
        elif fitted.a_ < 0:
            formula.append(Operation("scale", [-float(fitted.a_), -float(fitted.b_)]))
            formula.append(Operation("logistic"))
        else:
            raise UnsupportedModelError(
                "the calibrated probability does not rise with the score, as the model did no "
                "better than chance on the calibration rows; train it further"
            )
    return formula


def _logit(arithmetic: str) -> list[Operation]:
    margin = float(np.finfo(arithmetic).eps)
    formula = [Operation("clip", [margin, 1 - margin]), Operation("logit")]
    if arithmetic == "float32":
        formula.append(Operation("float32"))
    return formula
