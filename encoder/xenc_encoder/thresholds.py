"""Changes a model's decision rule: another threshold, or a reject band."""

import math
from collections.abc import Callable

from msgspec.structs import replace

from xenc_encoder.decision import SCORE_LIMIT, has_probabilities, regression_value, score_at
from xenc_encoder.floats import last_meeting, round_down
from xenc_schemas.base import Label
from xenc_schemas.errors import UsageError
from xenc_schemas.formula import evaluate
from xenc_schemas.model import Decision, ModelRecord


def with_threshold(model: ModelRecord, threshold: float) -> ModelRecord:
    """The upper class needs a probability above this. A regression becomes such a classifier."""
    if model.decision.task == "regression":
        return _above_or_not(model, threshold)
    decision = _binary(model, "`threshold=`")
    if not has_probabilities(decision):
        raise UsageError(
            "`threshold=` is a probability, and xenc states none for this model; "
            "to move the cut-off on its score to T, give `reject=` with T at both ends"
        )
    if not 0 < threshold < 1:
        raise UsageError(f"`threshold=` must lie between 0 and 1, not {threshold}")
    if decision.reject is not None:
        raise UsageError("this model has a reject band, which replaces `threshold=`; use `reject=`")
    if decision.link == "formula":
        cutoff = _last_at_most(lambda score: evaluate(decision.formula or (), score), threshold)
    else:
        score = score_at(decision, threshold)
        if float(score) == decision.boundary and not decision.upper_at_tie:
            return model
        cutoff = float(score) if decision.link == "probability" else round_down(score)
    return decided_by(model, replace(decision, boundary=cutoff, cutoff=cutoff, upper_at_tie=False))


def _above_or_not(model: ModelRecord, threshold: float) -> ModelRecord:
    rule, arithmetic = model.decision, model.body.arithmetic
    cutoff = _last_at_most(lambda score: regression_value(rule, arithmetic, score), threshold)
    shown = repr(threshold).removesuffix(".0")
    classes: list[Label] = [f"at most {shown}", f"above {shown}"]
    return decided_by(model, Decision("binary", classes, boundary=cutoff, cutoff=cutoff))


def _last_at_most(value_at: Callable[[float], float], threshold: float) -> float:
    """The greatest score whose value is not above the threshold."""
    least, greatest = value_at(-SCORE_LIMIT), value_at(SCORE_LIMIT)
    if not least <= threshold < greatest:
        raise UsageError(
            f"this model gives values from {least:.6g} to {greatest:.6g}, so `threshold=` must lie "
            f"between them, not at {threshold}"
        )
    return last_meeting(lambda score: value_at(score) <= threshold, -SCORE_LIMIT, SCORE_LIMIT)


def with_reject(model: ModelRecord, low: float, high: float) -> ModelRecord:
    """Scores from `low` to `high`, both included, are rejected."""
    decision = _binary(model, "`reject=`")
    if not -math.inf < low <= high < math.inf:
        raise UsageError(f"`reject=` needs two finite scores, the lower first, not {low}, {high}")
    return decided_by(model, replace(decision, reject=(float(low), float(high))))


def _binary(model: ModelRecord, option: str) -> Decision:
    if model.decision.task != "binary":
        raise UsageError(f"{option} needs a binary classifier; this is {model.decision.task}")
    return model.decision


def decided_by(model: ModelRecord, decision: Decision) -> ModelRecord:
    """The model with another rule, in which the score alone decides."""
    body = model.body
    if getattr(body, "rival_leaves", None) is not None:
        body = replace(body, rival_leaves=None)
    return replace(model, decision=decision, body=body)


def scoring_lower_class(model: ModelRecord) -> ModelRecord:
    """A binary forest sums each class's probability apart; this makes the lower one's the score.

    That class then comes last. Any other model has one score for both, and stays as it is.
    """
    lower_leaves = getattr(model.body, "rival_leaves", None)
    if lower_leaves is None:
        return model
    swapped = replace(model, body=replace(model.body, leaves=lower_leaves))
    return decided_by(swapped, replace(model.decision, classes=model.decision.classes[::-1]))
