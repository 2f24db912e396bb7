"""Checks a record's numbers against the true scores: prediction, probability, MCT, confidence."""

import math
from collections.abc import Callable
from fractions import Fraction

from xenc_runner.verify.checker.families.interface import Family
from xenc_runner.verify.checker.semantics import class_atoms, require
from xenc_schemas.claim import DOWN, UP, Atom, Direction
from xenc_schemas.formula import evaluate
from xenc_schemas.model import Decision, ModelRecord
from xenc_schemas.result import Explanation

#: The least score in each measured direction.
LeastByDirection = dict[Direction, Fraction]

_REGRESSION_LINKS: dict[str, Callable[[float], float]] = {
    "none": float,
    "exp": math.exp,
    "logistic": lambda score: 1 / (1 + math.exp(-score)),
    "square": lambda score: score * abs(score),
}
_LINK_ROUNDING = 2.0**-21  # a library may apply its link in float32
_LARGEST_POWER = 700  # `exp` overflows soon after


def _close(stated: object, true: float, relative: float = 1e-12, absolute: float = 1e-300) -> bool:
    if not isinstance(stated, float):
        return False
    return math.isclose(stated, true, rel_tol=relative, abs_tol=absolute)


def measured(decision: Decision, outcome: int) -> list[Direction]:
    """The directions whose least values make up the MCT and the confidence."""
    if decision.task == "regression":
        return [UP, DOWN]
    directions = [atom.direction for atom in class_atoms(decision, outcome)]
    if decision.task == "multiclass" and decision.link in ("probability", "sigmoids"):
        directions.append(Direction(outcome, None))  # its own score gives its probability
    return directions


def probability(decision: Decision, least: LeastByDirection) -> float:
    """The least probability of the class, given its least scores."""
    two_sided = UP in least and DOWN in least
    require(decision.link != "none" and not two_sided, "there is no probability")
    if decision.link == "formula":
        if DOWN in least:
            return 1 - evaluate(decision.formula or (), -_rounded_down(least[DOWN]))
        return evaluate(decision.formula or (), _rounded_down(least[UP]))
    if decision.link == "sigmoids":
        least = {direction: own for direction, own in least.items() if direction.minus is None}
    if decision.link != "probability":
        powers = [min(-decision.slope * lead, _LARGEST_POWER) for lead in least.values()]
        return 1 / (1 + sum(map(math.exp, powers)))
    if DOWN in least:
        return float(1 + least[DOWN])
    (share,) = (score for direction, score in least.items() if direction.minus is None)
    return float(share)


def check_row(
    decision: Decision,
    record: Explanation,
    scores: list[float],
    library: float,
    own: LeastByDirection,
) -> None:
    """`scores` are exact, `library` is the library's first, and `own` is by measured direction."""
    stated = record.score if isinstance(record.score, list) else [record.score]
    same = len(stated) == len(scores) and all(map(_close, stated, scores))
    require(same, "its score is not the row's")
    if decision.task == "regression":
        if decision.link == "formula":
            value = evaluate(decision.formula or (), library)
        else:
            value = _REGRESSION_LINKS[decision.link](library / decision.link_divisor)
        rounding = 0 if decision.link == "none" else _LINK_ROUNDING
        require(_close(record.prediction, value, rounding), "its prediction is not the model's")
    if record.probability is not None:
        if decision.link == "formula":  # it may be steep, so it takes the library's own score
            own = {UP: Fraction(library)} if UP in own else {DOWN: -Fraction(library)}
        rounding = 1e-12 + 4 * decision.slope * math.ulp(max(map(abs, scores)))
        close = _close(record.probability, probability(decision, own), 1e-9, rounding)
        require(close, "its probability is not the row's")


def _rounded_down(number: Fraction) -> float:
    nearest = float(number)
    return nearest if nearest <= number else math.nextafter(nearest, -math.inf)


def worst_score(decision: Decision, least: LeastByDirection) -> float | list[float]:
    """The worst score, rounded to the safe side."""
    if decision.task == "multiclass":
        leads = [lead for direction, lead in least.items() if direction.minus is not None]
        return _rounded_down(min(leads))
    if DOWN not in least:
        return _rounded_down(least[UP])
    highest = -_rounded_down(least[DOWN])
    return [_rounded_down(least[UP]), highest] if UP in least else highest


def check_guarantee(
    model: ModelRecord, family: Family, record: Explanation, least: LeastByDirection
) -> None:
    decision = model.decision
    require(record.mct == worst_score(decision, least), "its MCT is not the one proved")
    if record.confidence is None:
        return
    if decision.link == "formula" and model.body.arithmetic == "float32":
        # A calibrator reads the library's score, which rounding may have made worse.
        rounded = {own: score - _rounding_error(family, own) for own, score in least.items()}
        agreed = record.confidence <= probability(decision, rounded) + 1e-12
    else:
        agreed = _close(record.confidence, probability(decision, least))
    require(agreed, "its confidence is not the one proved")


def _rounding_error(family: Family, direction: Direction) -> Fraction:
    """The highest exact score for which the library's may not be above 0."""
    return family.safe(Atom(direction, Fraction(0), strict=True, library=True)).bound
