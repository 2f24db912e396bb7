"""From scores to predictions and probabilities, as each library does it."""

import math
from fractions import Fraction

import numpy as np
from msgspec.structs import replace

from xenc_encoder.floats import libm, round_down, to_float32
from xenc_schemas.base import Floats, Ints, Value
from xenc_schemas.claim import DOWN, UP, Atom, Claim, Direction
from xenc_schemas.errors import UsageError
from xenc_schemas.model import Arithmetic, Decision, Ensemble, Model

LOWER, UPPER, REJECTED = 0, 1, 2


def outcomes(model: Model, scores: Floats) -> Ints:
    """Each row's class by position, or REJECTED, from scores in the library's arithmetic.

    A binary forest's scores have a second column: the sum of its rival leaves.
    """
    decision = model.decision
    if decision.task == "regression":
        return np.zeros(len(scores), dtype=np.int64)
    if decision.task == "multiclass":
        best: Ints = scores.argmax(axis=1)
        if decision.compares_probabilities:
            close = scores.max(axis=1, keepdims=True) - scores < 1e-5 / decision.slope
            for row in np.flatnonzero(close.sum(axis=1) > 1):
                best[row] = _rounded_softmax(model, scores[row]).argmax()
        return best
    score = scores[:, 0]
    if decision.reject is not None:
        low, high = decision.reject
        return np.where(score > high, UPPER, np.where(score < low, LOWER, REJECTED))
    cutoff = scores[:, 1] if scores.shape[1] > 1 else decision.cutoff
    return (score >= cutoff if decision.upper_at_tie else score > cutoff).astype(np.int64)


def _rounded_softmax(model: Model, scores: Floats) -> Floats:
    single = model.body.arithmetic == "float32"
    rounded = to_float32 if single else np.asarray
    scores = scores / model.decision.link_divisor
    powers = np.array([*map(libm("expf") if single else math.exp, rounded(scores - scores.max()))])
    return rounded(powers / rounded(np.cumsum(powers))[-1])


def labels(decision: Decision) -> list[Value]:
    """What each outcome is called."""
    return [*decision.classes, "reject"] if decision.task == "binary" else [*decision.classes]


def regression_value(decision: Decision, arithmetic: Arithmetic, score: float) -> float:
    """The link applied to one score, with the library's rounding."""
    single = arithmetic == "float32"
    score /= decision.link_divisor
    if decision.link == "square":
        return math.copysign(score * score, score)
    if decision.link not in ("exp", "logistic"):
        return score
    power = score if decision.link == "exp" else -score
    if not single:
        exponential = math.exp(power) if power < 709 else math.inf
        return exponential if decision.link == "exp" else 1 / (1 + exponential)
    if decision.link == "exp":
        return libm("expf")(power)
    return float(1 / (np.float32(libm("expf")(min(power, 88.7))) + np.float32(1)))


def has_probabilities(decision: Decision) -> bool:
    return decision.task != "regression" and decision.link != "none"


def probabilities(decision: Decision, scores: Floats) -> Floats:
    """Each class's probability, one row of scores a row."""
    if decision.task == "binary":
        other = 1 - scores if decision.link == "probability" else np.zeros_like(scores)
        scores = np.concatenate((other, scores), axis=1)
    if decision.link == "probability":
        return scores
    powers = np.exp(decision.slope * (scores - scores.max(axis=1, keepdims=True)))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


def score_at(decision: Decision, probability: float) -> Fraction:
    """The binary score at which the upper class has this probability, as it was typed."""
    if decision.link == "probability":
        return Fraction(str(probability))
    return Fraction(math.log(probability / (1 - probability)) / decision.slope)


def class_claim(decision: Decision, outcome: int) -> Claim:
    """The atoms that say "this outcome"."""
    if decision.task == "multiclass":
        return tuple(
            Atom(Direction(outcome, rival), Fraction(0), strict=rival < outcome, library=True)
            for rival in range(len(decision.classes))
            if rival != outcome
        )
    if decision.reject is None:
        cutoff, tie = Fraction(decision.cutoff), decision.upper_at_tie
        return (Atom(UP, cutoff, not tie, True) if outcome else Atom(DOWN, -cutoff, tie, True),)
    low, high = map(Fraction, decision.reject)
    if outcome == REJECTED:
        return Atom(UP, low, library=True), Atom(DOWN, -high, library=True)
    return (Atom(UP, high, True, True) if outcome == UPPER else Atom(DOWN, -low, True, True),)


def with_threshold(model: Model, probability: float) -> Model:
    """The upper class needs a probability above this."""
    decision = _binary(model, "--threshold")
    if not has_probabilities(decision):
        raise UsageError(
            "--threshold is a probability, and this model gives none; "
            "to move the cut-off on its score to T, use --reject T,T"
        )
    if not 0 < probability < 1:
        raise UsageError(f"--threshold must lie between 0 and 1, not {probability}")
    if decision.reject is not None:
        raise UsageError("this model has a reject band, which replaces --threshold; use --reject")
    score = score_at(decision, probability)
    if float(score) == decision.boundary and not decision.upper_at_tie:
        return model
    cutoff = float(score) if decision.link == "probability" else round_down(score)
    return _deciding(model, replace(decision, boundary=cutoff, cutoff=cutoff, upper_at_tie=False))


def with_reject(model: Model, low: float, high: float) -> Model:
    """Scores from `low` to `high`, both included, are rejected."""
    decision = _binary(model, "--reject")
    if not -math.inf < low <= high < math.inf:
        raise UsageError(f"--reject needs finite LOW,HIGH with LOW <= HIGH, not {low},{high}")
    return _deciding(model, replace(decision, reject=(float(low), float(high))))


def _binary(model: Model, option: str) -> Decision:
    if model.decision.task != "binary":
        raise UsageError(f"{option} needs a binary classifier; this is {model.decision.task}")
    return model.decision


def _deciding(model: Model, decision: Decision) -> Model:
    body = model.body
    if isinstance(body, Ensemble):
        body = replace(body, rival_leaves=None)  # the score alone decides from here on
    return replace(model, decision=decision, body=body)
