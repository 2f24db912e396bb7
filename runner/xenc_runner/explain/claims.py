"""The claim that a request makes of a row, and the guarantee that a box gives it."""

import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from itertools import filterfalse
from typing import Any

import numpy as np

from xenc_encoder.decision import (
    REJECTED,
    SCORE_LIMIT,
    class_claim,
    confident_from,
    has_probabilities,
    regression_value,
    score_at,
)
from xenc_encoder.floats import round_down, round_up
from xenc_encoder.problem import Problem
from xenc_runner.core.margins import margins
from xenc_runner.explain.request import Request
from xenc_schemas.claim import DOWN, UP, Atom, Box, Claim, Direction
from xenc_schemas.formula import evaluate
from xenc_schemas.model import Decision

Exact = Callable[[Direction], Fraction]


class Infeasible(Exception):
    """The row itself misses what is asked."""


def edges(decision: Decision, outcome: int) -> dict[Direction, Fraction]:
    """For each direction that matters to an outcome, the score from which distance is measured."""
    if decision.task == "regression":
        return {UP: Fraction(0), DOWN: Fraction(0)}
    if decision.task == "binary" and decision.reject is None:
        boundary = Fraction(decision.boundary)
        return {UP: boundary} if outcome else {DOWN: -boundary}
    return {atom.direction: atom.bound for atom in class_claim(decision, outcome)}


def distance(decision: Decision, outcome: int, exact: Exact) -> Fraction:
    return min(exact(direction) - edge for direction, edge in edges(decision, outcome).items())


def beyond(decision: Decision, outcome: int, gap: Fraction, *, strict: bool = False) -> Claim:
    return tuple(Atom(d, edge + gap, strict) for d, edge in edges(decision, outcome).items())


def with_class(problem: Problem, outcome: int, extra: Claim) -> Claim:
    """The class is always required too, except where a threshold is safely beyond it."""

    def implied(atom: Atom) -> bool:
        sufficient = margins(problem, atom).sufficient
        return any(
            own.direction == atom.direction and sufficient.admits(own.bound) for own in extra
        )

    return (*filterfalse(implied, class_claim(problem.model.decision, outcome)), *extra)


def threshold(decision: Decision, request: Request, outcome: int, exact: Exact) -> Claim:
    """The atoms of a tau, an alpha or a confidence. Raises Infeasible if the row misses them."""
    if request.confidence is not None:
        return _confident(decision, request.confidence, outcome, exact)
    own = distance(decision, outcome, exact)
    gap = own * Fraction(request.alpha or 0)
    if request.tau:  # a typed number may mean its decimal, its double, or the row's rounded score
        gap = _as_typed(request.tau)
        size = max(request.tau, *(abs(float(edge)) for edge in edges(decision, outcome).values()))
        gap = own if 0 < gap - own <= 2 * math.ulp(size) else gap
    if gap > own:
        raise Infeasible(
            f"the row is only {float(own):.6g} beyond the boundary, not {float(gap):.6g}"
        )
    return beyond(decision, outcome, gap)


def aimed_at(decision: Decision, request: Request, outcome: int) -> Claim:
    """The atoms of a tau or a confidence for a target, which the row need not have."""
    if request.confidence is not None:
        return _confidence_atoms(decision, request.confidence, outcome, lambda _: Fraction(0))
    return beyond(decision, outcome, _as_typed(request.tau or 0.0))


def _as_typed(number: float) -> Fraction:
    return min(Fraction(number), Fraction(str(number)))


def _confident(decision: Decision, wanted: float, outcome: int, exact: Exact) -> Claim:
    atoms = _confidence_atoms(decision, wanted, outcome, exact)
    if not all(atom.admits(exact(atom.direction)) for atom in atoms):
        raise Infeasible(f"the row's own probability is below {wanted}")
    return atoms


def _confidence_atoms(decision: Decision, wanted: float, outcome: int, exact: Exact) -> Claim:
    """Under a softmax, the leads over the other classes differ as they do in `exact`."""
    if decision.task == "binary" and outcome == REJECTED:
        raise Infeasible("the row is rejected, so it has no class to be confident of")
    atoms: Claim
    if decision.link == "probability":
        lower = decision.task == "binary" and not outcome
        direction = DOWN if lower else UP
        if decision.task == "multiclass":
            direction = Direction(outcome, None)
        offset = 1 if lower else 0  # the score is the upper class's probability
        atoms = (Atom(direction, _level(wanted, exact(direction) + offset) - offset),)
    elif decision.link == "formula":
        score = confident_from(decision, outcome, wanted)
        if score is None:
            raise Infeasible(f"the calibrated probability of this class never reaches {wanted}")
        if abs(score) == SCORE_LIMIT:  # every score has it
            return ()
        atoms = (Atom(UP, Fraction(score)) if outcome else Atom(DOWN, -Fraction(score)),)
    elif wanted == 1:
        raise Infeasible("no score gives a probability of 1")
    elif decision.link == "sigmoids":
        atoms = (Atom(Direction(outcome, None), score_at(decision, wanted)),)
    elif decision.task == "binary":
        atoms = (Atom(UP if outcome else DOWN, score_at(decision, wanted)),)
    else:  # every lead may shrink by the same amount, until the bound on the probability is met
        leads = {direction: exact(direction) for direction in edges(decision, outcome)}
        odds = np.logaddexp.reduce([-decision.slope * float(lead) for lead in leads.values()])
        spare = Fraction((math.log(1 / wanted - 1) - odds) / decision.slope - 1e-12)
        atoms = tuple(Atom(direction, lead - spare) for direction, lead in leads.items())
    return atoms


def is_softmax(decision: Decision) -> bool:
    """Whether a class's probability depends on every score, so that no atoms say it exactly."""
    if decision.task != "multiclass" or not has_probabilities(decision):
        return False
    return decision.link not in ("probability", "sigmoids", "formula")


def _level(wanted: float, own: Fraction) -> Fraction:
    """A typed probability may mean its decimal, its double, or 1 less the other class's double.

    The least of them is taken for either class, or the row's own if that is a rounding error less.
    """
    decimal = Fraction(str(wanted))
    level = min(Fraction(wanted), decimal, 1 - Fraction(float(1 - decimal)))
    return own if 0 < level - own <= 2.0**-52 else level


def band(problem: Problem, region: Box, within: float, library: float, exact: Exact) -> Claim:
    """The scores whose prediction is within a distance of the row's."""
    decision, arithmetic = problem.model.decision, problem.model.body.arithmetic
    exact_decides = problem.body.reads_numbers
    if exact_decides and decision.link == "none":
        return Atom(UP, exact(UP) - Fraction(within)), Atom(DOWN, exact(DOWN) - Fraction(within))
    own = regression_value(decision, arithmetic, library)
    beyond_all = 2 * problem.body.magnitude(region) + 1

    def close(score: float) -> bool:
        return abs(regression_value(decision, arithmetic, score) - own) <= within

    def furthest(far: float) -> Fraction:
        """The last score toward `far` that is close."""
        near = far if close(far) else library
        while (middle := (near + far) / 2) not in (near, far):
            near, far = (middle, far) if close(middle) else (near, middle)
        return Fraction(near)

    atoms = (
        Atom(UP, furthest(-beyond_all), library=True),
        Atom(DOWN, -furthest(beyond_all), library=True),
    )
    if not exact_decides:
        return atoms
    return tuple(Atom(atom.direction, min(atom.bound, exact(atom.direction))) for atom in atoms)


def measured(decision: Decision, outcome: int) -> list[Direction]:
    """The directions whose least values make up a record's `mct` and `confidence`."""
    directions = list(edges(decision, outcome))
    if decision.task == "multiclass" and decision.link in ("probability", "sigmoids"):
        directions.append(Direction(outcome, None))
    return directions


def calibration_slack(problem: Problem) -> float:
    """How far the score that a calibrator reads may be from the exact one, where that can show."""
    model = problem.model
    if model.decision.link == "formula" and model.body.arithmetic == "float32":
        return problem.body.decision_slack
    return 0.0


def guarantee(
    decision: Decision, least: Mapping[Direction, Fraction], slack: float = 0.0
) -> dict[str, Any]:
    """A record's `mct` and `confidence`. Scores are rounded to the safe side.

    A calibrated confidence holds for a score that is worse by `slack`.
    """
    if decision.task != "multiclass" and len(least) == 2:
        return {"mct": [round_down(least[UP]), round_up(-least[DOWN])]}
    multiclass = decision.task == "multiclass"
    leads = [round_down(own) for d, own in least.items() if not multiclass or d.minus is not None]
    mct = 0.0 - leads[0] if DOWN in least else min(leads)
    if not has_probabilities(decision):
        return {"mct": mct}
    if decision.link == "probability":
        own = 1 + least[DOWN] if DOWN in least else list(least.values())[-1]
        return {"mct": mct, "confidence": float(own)}  # rounded as the library rounds a mean
    if decision.link == "formula":
        upper = evaluate(decision.formula or (), mct + slack if DOWN in least else mct - slack)
        return {"mct": mct, "confidence": 1 - upper if DOWN in least else upper}
    if decision.link == "sigmoids":  # the class's own score gives its probability
        leads = [round_down(own) for direction, own in least.items() if direction.minus is None]
    odds = sum(math.exp(min(-decision.slope * lead, 700)) for lead in leads)
    return {"mct": mct, "confidence": min(1 / (1 + odds), math.nextafter(1, 0))}
