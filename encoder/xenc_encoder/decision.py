"""From scores to predictions and probabilities, as each library does it."""

import math
from fractions import Fraction

import numpy as np

from xenc_encoder.floats import last_meeting, to_float32
from xenc_schemas.base import Floats, Ints, Value
from xenc_schemas.claim import DOWN, UP, Atom, Claim, Direction
from xenc_schemas.float32 import exp_float32, logistic_float32
from xenc_schemas.formula import Operation, evaluate
from xenc_schemas.model import Arithmetic, Decision, ModelRecord

LOWER, UPPER, REJECTED = 0, 1, 2
#: Cut-offs are sought among scores up to this size.
SCORE_LIMIT = 1e30
_LINK_OPERATIONS = {"logistic": "logistic", "exp": "exp", "square": "signed-square"}
_FLOAT32_LINK_OPERATIONS = {"logistic": "logistic-float32", "exp": "exp-float32"}


def outcomes(model: ModelRecord, scores: Floats) -> Ints:
    """Each row's class by position, or REJECTED, from scores in the library's arithmetic.

    A binary forest's scores have a second column: the sum of its rival leaves.
    """
    decision = model.decision
    if decision.task == "regression":
        return np.zeros(len(scores), dtype=np.int64)
    if decision.task == "multiclass":
        return _best_classes(model, scores)
    score = scores[:, 0]
    if decision.reject is not None:
        low, high = decision.reject
        return np.where(score > high, UPPER, np.where(score < low, LOWER, REJECTED))
    cutoff = scores[:, 1] if scores.shape[1] > 1 else decision.cutoff
    return (score >= cutoff if decision.upper_at_tie else score > cutoff).astype(np.int64)


def _best_classes(model: ModelRecord, scores: Floats) -> Ints:
    decision = model.decision
    if decision.upper_at_tie:
        return np.asarray(scores.shape[1] - 1 - scores[:, ::-1].argmax(axis=1))
    if decision.compares_shares_of:
        scores = scores / decision.compares_shares_of
    best: Ints = scores.argmax(axis=1)
    if decision.compares_probabilities:
        sigmoids = decision.link == "sigmoids"
        gap = 1 if sigmoids else 1e-5  # more than any two scores that can tie are apart
        close = scores.max(axis=1, keepdims=True) - scores < gap / decision.slope
        rounded = _rounded_sigmoids if sigmoids else _rounded_softmax
        for row in np.flatnonzero(close.sum(axis=1) > 1):
            best[row] = rounded(model, scores[row]).argmax()
    return best


def _rounded_sigmoids(model: ModelRecord, scores: Floats) -> Floats:
    arithmetic = model.body.arithmetic
    return np.array([library_logistic(model.decision, arithmetic, own) for own in scores.tolist()])


def _rounded_softmax(model: ModelRecord, scores: Floats) -> Floats:
    single = model.body.arithmetic == "float32"
    rounded = to_float32 if single else np.asarray
    scores = scores / model.decision.link_divisor
    powers = np.array([*map(exp_float32 if single else math.exp, rounded(scores - scores.max()))])
    return rounded(powers / rounded(np.cumsum(powers))[-1])


def labels(decision: Decision) -> list[Value]:
    """What each outcome is called."""
    return [*decision.classes, "reject"] if decision.task == "binary" else [*decision.classes]


def library_logistic(decision: Decision, arithmetic: Arithmetic, score: float) -> float:
    """The logistic link applied to one score, with the library's rounding."""
    power = -decision.link_scale * (score / decision.link_divisor)
    if arithmetic == "float32":
        return logistic_float32(-power)
    return 1 / (1 + math.exp(power)) if power < 709 else 0.0


def regression_value(decision: Decision, arithmetic: Arithmetic, score: float) -> float:
    """The link applied to one score, with the library's rounding."""
    if decision.link == "formula":
        return evaluate(decision.formula or (), score)
    if decision.link == "logistic":
        return library_logistic(decision, arithmetic, score)
    score /= decision.link_divisor
    if decision.link == "square":
        return math.copysign(score * score, score)
    if decision.link != "exp":
        return score
    if arithmetic == "float32":
        return exp_float32(score)
    return math.exp(score) if score < 709 else math.inf


def link_formula(decision: Decision, *, narrow: bool) -> list[Operation]:
    """A regression's or binary model's link, for a wrapper to extend. `narrow` is for float32."""
    formula = []
    if decision.slope != 1:
        formula.append(Operation("scale", [decision.slope, 0.0]))
    if narrow and decision.link in _FLOAT32_LINK_OPERATIONS:
        return [*formula, Operation(_FLOAT32_LINK_OPERATIONS[decision.link])]
    if decision.link in _LINK_OPERATIONS:
        formula.append(Operation(_LINK_OPERATIONS[decision.link]))
    if narrow and formula:
        formula.append(Operation("float32"))
    return formula


def has_probabilities(decision: Decision) -> bool:
    return decision.task != "regression" and decision.link != "none"


def probabilities(decision: Decision, scores: Floats) -> Floats:
    """Each class's probability, one row of scores a row."""
    if decision.link == "formula":
        upper = np.array([evaluate(decision.formula or (), own) for own in scores[:, 0].tolist()])
        return np.column_stack((1 - upper, upper))
    if decision.link == "sigmoids":
        return np.asarray(np.exp(-np.logaddexp(0, -decision.slope * scores)))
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


def confident_from(decision: Decision, outcome: int, probability: float) -> float | None:
    """With a formula, the score nearest the other class at which this one has the probability."""
    formula = decision.formula or ()

    def is_enough(score: float) -> bool:
        upper = evaluate(formula, score)
        return (upper if outcome == UPPER else 1 - upper) >= probability

    surest = SCORE_LIMIT if outcome == UPPER else -SCORE_LIMIT
    return last_meeting(is_enough, surest, -surest) if is_enough(surest) else None


def class_claim(decision: Decision, outcome: int) -> Claim:
    """The atoms that say "this outcome"."""
    if decision.task == "multiclass":
        atoms = []
        for rival in range(len(decision.classes)):
            rival_wins_a_tie = rival > outcome if decision.upper_at_tie else rival < outcome
            if rival != outcome:
                atoms.append(
                    Atom(Direction(outcome, rival), Fraction(0), rival_wins_a_tie, library=True)
                )
        return tuple(atoms)
    if decision.reject is None:
        cutoff, tie = Fraction(decision.cutoff), decision.upper_at_tie
        if outcome == LOWER:
            return (Atom(DOWN, -cutoff, strict=tie, library=True),)
        return (Atom(UP, cutoff, strict=not tie, library=True),)
    low, high = map(Fraction, decision.reject)
    if outcome == REJECTED:
        return Atom(UP, low, library=True), Atom(DOWN, -high, library=True)
    if outcome == UPPER:
        return (Atom(UP, high, strict=True, library=True),)
    return (Atom(DOWN, -low, strict=True, library=True),)
