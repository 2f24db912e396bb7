"""Checks a record's numbers against the true scores: prediction, probability, MCT, confidence."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from xenc_runner.verify.checker.semantics import class_atoms, require
from xenc_schemas.claim import DOWN, UP, Direction
from xenc_schemas.model import Decision, Model
from xenc_schemas.result import Explanation

Least = dict[Direction, Fraction]
_LINKS: dict[str, Callable[[float], float]] = {
    "none": float,
    "exp": math.exp,
    "logistic": lambda score: 1 / (1 + math.exp(-score)),
    "square": lambda score: score * abs(score),
}


def _close(stated: Any, true: float, relative: float = 1e-12, absolute: float = 1e-300) -> bool:
    return isinstance(stated, float) and math.isclose(
        stated, true, rel_tol=relative, abs_tol=absolute
    )


def measured(model: Model, outcome: int) -> list[Direction]:
    """The directions whose least values make up the MCT and the confidence."""
    directions = [atom.direction for atom in class_atoms(model, outcome)] or [UP, DOWN]
    voted = model.decision.task == "multiclass" and model.decision.link == "probability"
    return directions + [Direction(outcome, None)] * voted


def _chance(rule: Decision, least: Least) -> float:
    two_sided = UP in least and DOWN in least
    require(rule.link != "none" and not two_sided, "there is no probability")
    if rule.link == "probability":
        return float((DOWN in least) + [*least.values()][-1])
    return 1 / (1 + sum(math.exp(min(-rule.slope * lead, 700)) for lead in least.values()))


def check_row(
    rule: Decision, record: Explanation, scores: list[float], library: float, own: Least
) -> None:
    """`scores` are exact, `library` is the library's first, and `own` is by measured direction."""
    stated = record.score if isinstance(record.score, list) else [record.score]
    same = len(stated) == len(scores) and all(map(_close, stated, scores))
    require(same, "its score is not the row's")
    if rule.task == "regression":
        value = _LINKS[rule.link](library / rule.link_divisor)
        rounding = 0 if rule.link == "none" else 2**-21
        require(_close(record.prediction, value, rounding), "its prediction is not the model's")
    if record.probability is not None:
        rounding = 1e-12 + 4 * rule.slope * math.ulp(max(map(abs, scores)))
        close = _close(record.probability, _chance(rule, own), 1e-9, rounding)
        require(close, "its probability is not the row's")


def check_guarantee(rule: Decision, record: Explanation, least: Least) -> None:
    """The MCT is the least value, rounded to the safe side."""
    mct: Any = record.mct
    if rule.task == "multiclass":
        pairs = [
            (mct, min(lead for direction, lead in least.items() if direction.minus is not None))
        ]
    else:
        ends = zip(mct if isinstance(mct, list) else [mct], least.items(), strict=True)
        pairs = [(-end if direction == DOWN else end, true) for end, (direction, true) in ends]
    for stated, true in pairs:
        tight = isinstance(stated, float) and stated <= true < math.nextafter(stated, math.inf)
        require(tight, "its MCT is not the one proved")
    agreed = record.confidence is None or _close(record.confidence, _chance(rule, least))
    require(agreed, "its confidence is not the one proved")
