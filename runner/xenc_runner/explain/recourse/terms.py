"""From a request to the changes that a row may make, and the decisions that it may aim at."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from xenc_encoder.changes import Changes, Quota
from xenc_encoder.decision import REJECTED, class_claim, labels
from xenc_encoder.problem import Problem
from xenc_runner.explain import claims
from xenc_runner.explain.case import Case
from xenc_runner.explain.plans import Target
from xenc_runner.explain.request import Request
from xenc_schemas.base import Floats, Value
from xenc_schemas.claim import UP, Claim
from xenc_schemas.errors import DomainError, UsageError
from xenc_schemas.model import Decision
from xenc_schemas.recourse import REGRESSION_TARGETS


def changes_of(case: Case, request: Request) -> Changes:
    """Raises DomainError if a number that may change has no bounds to measure that by."""
    problem, fixed = case.problem, ~case.used
    fixed[list(request.immutable)] = True
    widths, listed = _scales(problem)
    region = case.box(fixed)
    unbounded = np.isinf(widths) & (region.low < region.high)
    if unbounded.any():
        feature = int(unbounded.argmax())
        raise DomainError(
            f"a change costs its share of the feature's range, and {problem.names[feature]!r} has "
            "no bounds; give `data=` or `domain=`"
        )
    weights = np.ones(len(fixed))
    weights[list(request.costs)] = list(request.costs.values())
    quotas: tuple[Quota, ...] = ()
    if request.max_changes is not None:
        quotas = (Quota(np.ones_like(fixed), request.max_changes),)
    return Changes(
        grid=problem.grid,
        region=region,
        cells=case.cells,
        numbers=case.numbers,
        weights=weights,
        widths=widths,
        listed=listed,
        slack=request.slack or 0.0,
        quotas=quotas,
    )


@lru_cache(maxsize=1)
def _scales(problem: Problem) -> tuple[Floats, Mapping[int, Floats]]:
    """Each feature's range in the model's own domain, and the codes of those that list theirs."""
    listed = {}
    for index, feature in enumerate(problem.model.features):
        limits = problem.model.domain.get(feature.name)
        if feature.categories is None and limits is not None and limits.categories is not None:
            listed[index] = np.array(limits.categories, dtype=float)
    with np.errstate(over="ignore", invalid="ignore"):
        widths = problem.domain.high - problem.domain.low
    widths[problem.grid.categorical | (widths <= 0)] = np.nan
    widths[list(listed)] = np.nan
    return widths, listed


def target_labels(decision: Decision) -> list[Value]:
    """What may be aimed at, by outcome."""
    if decision.task == "regression":
        return [*REGRESSION_TARGETS]
    return labels(decision) if decision.reject else [*decision.classes]


def outcome_named(decision: Decision, given: object) -> int:
    """The position of a target, given as itself or as text."""
    known = target_labels(decision)
    for outcome, label in enumerate(known):
        if given == label or str(given) in (str(label), str(label).removesuffix(".0")):
            return outcome
    raise UsageError(f"`target=` is one of {', '.join(map(repr, known))}, not {given!r}")


def targets_of(case: Case, request: Request) -> list[Target]:
    """The one that is named, or else every other decision but a rejection."""
    decision = case.problem.model.decision
    known = target_labels(decision)
    if request.target is not None:
        outcomes = [outcome_named(decision, request.target)]
    elif decision.task == "regression":
        outcomes = [0, 1]
    else:
        outcomes = [own for own in range(len(decision.classes)) if own != case.outcome]
    return [Target(known[outcome], _claim(case, request, outcome)) for outcome in outcomes]


def _claim(case: Case, request: Request, outcome: int) -> Claim:
    decision = case.problem.model.decision
    if decision.task == "regression":
        (edge,) = (atom for atom in case.claim if (atom.direction == UP) == (outcome == 0))
        return (edge.negated(),)
    if not (request.tau or request.confidence):
        return class_claim(decision, outcome)
    if request.confidence and decision.task == "binary" and outcome == REJECTED:
        raise UsageError("a rejection has no class to be confident of; use `tau=`")
    return claims.with_class(case.problem, outcome, claims.aimed_at(decision, request, outcome))
