"""The fields that a record has for recourse."""

from typing import Any

from msgspec.structs import asdict

from xenc_runner.explain.plans import Recourse, RecoursePlan
from xenc_runner.explain.request import Request
from xenc_runner.session.predictor import ScoredRows
from xenc_schemas.base import Value
from xenc_schemas.certificate import stated_atom
from xenc_schemas.recourse import Alternative, RecourseTerms


def recourse_fields(
    scored: ScoredRows, values: list[Value], request: Request, recourse: Recourse
) -> dict[str, Any]:
    """`values` are the row's."""
    names, claims = scored.rows.names, None
    if request.tau or request.confidence:
        claims = [[*map(stated_atom, target.claim)] for target in recourse.targets]
    terms = RecourseTerms(
        targets=[target.label for target in recourse.targets],
        claims=claims,
        immutable=[names[feature] for feature in sorted(set(request.immutable))],
        costs={names[feature]: cost for feature, cost in sorted(request.costs.items())},
        max_changes=request.max_changes,
        slack=request.slack or None,
    )
    if not recourse.plans:
        return {"terms": terms}
    first, *others = (_alternative(scored, values, plan) for plan in recourse.plans)
    fields = asdict(first) | {"terms": terms, "alternatives": others if request.count else None}
    del fields["features"], fields["values"]
    return fields


def _alternative(scored: ScoredRows, values: list[Value], plan: RecoursePlan) -> Alternative:
    names = scored.rows.names
    witness = dict(zip(names, values, strict=True))
    for feature, step in plan.steps.items():
        witness[names[feature]] = scored.display.value(feature, step.number)
    return Alternative(
        features=[names[feature] for feature in plan.steps],
        values=[values[feature] for feature in plan.steps],
        witness=witness,
        target=plan.target.label,
        cost=plan.cost,
        lower_bound=plan.lower_bound,
        ranges={names[feature]: step.works.stated() for feature, step in plan.steps.items()},
    )
