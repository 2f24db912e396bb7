"""`then`: every case that meets the conditions gets a stated prediction."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from xenc_encoder import decision as rules
from xenc_encoder.floats import first_double
from xenc_encoder.problem import Problem
from xenc_runner.audit import splitting
from xenc_runner.audit.branching import BoxResult, Closed, Obligation
from xenc_runner.audit.tools import Tools
from xenc_runner.core.answers import Holds, Unknown, Violated, first_unknown, witness_in
from xenc_runner.core.budget import Budget
from xenc_runner.core.point import Point
from xenc_runner.core.referee import Minimum
from xenc_runner.core.scoring import along
from xenc_runner.explain import claims
from xenc_runner.explain.request import Request
from xenc_schemas.audit import AuditStep, Property
from xenc_schemas.base import Floats, Ints, Mask
from xenc_schemas.claim import DOWN, UP, Atom, Box, Claim, Direction, Question
from xenc_schemas.errors import UsageError
from xenc_schemas.ranges import Range

_BEYOND_EVERY_SCORE = Fraction(10) ** 200
_CLOSE = 1e-9  # nearer than this to a threshold, a score in doubles does not settle a row


class Policy(NamedTuple):
    """`claim` is what each case must meet, and `measured` the scores whose worst is reported.

    No inequalities add up to a softmax probability, so such a `confidence` stands apart.
    """

    claim: Claim
    measured: list[Direction]
    confidence: float | None = None


def policy_of(problem: Problem, asked: Property) -> Policy:
    decision = problem.model.decision
    if isinstance(asked.then, dict):
        claim = _within(problem, Range.from_stated(asked.then))
        return Policy(claim, [atom.direction for atom in claim])
    outcome = rules.labels(decision).index(asked.then)
    own, confidence = rules.class_claim(decision, outcome), asked.confidence
    measured = claims.measured(decision, outcome)
    if confidence is not None and decision.link == "softmax":
        return Policy(own, measured, confidence)
    if asked.tau is None and confidence is None:
        return Policy(own, measured)
    try:  # a threshold is checked against a row's own scores, and here there is none
        request = Request(tau=asked.tau, confidence=confidence)
        extra = claims.threshold(decision, request, outcome, lambda _: _BEYOND_EVERY_SCORE)
    except claims.Infeasible as cause:
        raise UsageError(f"`confidence=` cannot be met by {asked.then!r}: {cause}") from None
    return Policy((*own, *extra), measured)


def _within(problem: Problem, allowed: Range) -> Claim:
    """The library's scores whose regression value lies in a range."""
    model, beyond = problem.model, 2 * problem.body.magnitude(problem.domain) + 1

    def last(sign: int, end: float) -> Atom:
        def reaches(score: float) -> bool:
            bounded = sign * min(max(score, -beyond), beyond)
            return (
                sign * rules.regression_value(model.decision, model.body.arithmetic, bounded) >= end
            )

        (edge,) = first_double(lambda scores: np.array([reaches(float(scores[0]))]), 1)
        bound = beyond if math.isnan(edge) else max(float(edge), -beyond)
        return Atom(UP if sign > 0 else DOWN, Fraction(bound), library=True)

    ends = ((1, allowed.low), (-1, -allowed.high))
    return tuple(last(sign, end) for sign, end in ends if math.isfinite(end))


def breaking(tools: Tools, policy: Policy, cells: Ints, numbers: Floats) -> Mask:
    """Which of some joint points miss the policy."""
    side = tools.pair.first
    scores, decision = side.scores(cells, numbers), side.problem.model.decision
    broken = np.zeros(len(cells), dtype=bool)
    error = _CLOSE * (1 + np.abs(scores.exact).max(axis=1)) + side.problem.body.decision_slack
    for atom in policy.claim:
        room = along(scores.exact.T, atom.direction) - float(atom.bound)
        broken |= room < -error
        for row in np.flatnonzero(np.abs(room) <= error):
            broken[row] |= side.scorer.breaks(side.point(Point(cells[row], numbers[row])), atom)
    if policy.confidence is not None:
        outcome = policy.claim[0].direction.plus
        broken |= rules.probabilities(decision, scores.exact)[:, outcome] < policy.confidence
    return broken


class Meets(Obligation):
    """That one atom holds, which the model's own referee decides in one question."""

    def __init__(self, tools: Tools, region: Box, atom: Atom) -> None:
        super().__init__(region)
        self.tools, self.side, self.atom = tools, tools.pair.first, atom

    def examine(self, box: Box, budget: Budget) -> BoxResult:
        workspace, own = self.tools.workspace(self.side.problem), self.side.box(box)
        answer = workspace.referee.check(Question(own, (self.atom,)), budget)
        if isinstance(answer, Holds):
            return Closed(AuditStep("first"), (workspace.family, own, self.atom))
        if (witness := witness_in(answer)) is not None:
            return Violated(self.side.moved_to(self.tools.pair.any_point(box), witness, box))
        return answer


class Confident(Obligation):
    """That a softmax probability is high enough. A box's least leads bound it from below."""

    def __init__(self, tools: Tools, region: Box, policy: Policy) -> None:
        super().__init__(region)
        self.tools, self.pair, self.policy = tools, tools.pair, policy

    def examine(self, box: Box, budget: Budget) -> BoxResult:
        lowest = least_scores(self.tools, box, self.policy.measured, budget)
        points = [least.point for least in sorted(lowest.values(), key=lambda own: own.value)]
        cells, numbers = (np.array(part) for part in zip(*points, strict=True))
        for row in np.flatnonzero(breaking(self.tools, self.policy, cells, numbers)):
            return Violated(points[row])
        floors = {direction: least.value for direction, least in lowest.items()}
        reached = claims.guarantee(self.pair.first.problem.model.decision, floors)["confidence"]
        if reached >= self.policy.confidence:
            return Closed(AuditStep("direct"))
        if (unknown := first_unknown(*(least.unknown for least in lowest.values()))) is not None:
            return unknown
        return splitting.anywhere(self.pair, box) or Unknown("a probability is too close to tell")


def obligations_of(tools: Tools, region: Box, policy: Policy) -> list[Obligation]:
    found: list[Obligation] = [Meets(tools, region, atom) for atom in policy.claim]
    if policy.confidence is not None:
        found.append(Confident(tools, region, policy))
    return found


def least_scores(
    tools: Tools, box: Box, directions: list[Direction], budget: Budget
) -> dict[Direction, Minimum]:
    """Each direction's minimum over a joint box, at a joint point."""
    side = tools.pair.first
    referee, own = tools.workspace(side.problem).referee, side.box(box)
    start, found = tools.pair.any_point(box), {}
    for position, direction in enumerate(directions):
        share = budget.part(1 / (len(directions) - position))
        least = referee.minimum(own, direction, side.point(start), share)
        found[direction] = least._replace(point=side.moved_to(start, least.point, box))
    return found
