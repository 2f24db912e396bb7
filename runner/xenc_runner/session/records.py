"""From what the algorithms found to the records that users get."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np
from msgspec.structs import replace

from xenc_encoder.decision import class_claim
from xenc_encoder.domain import outside
from xenc_runner.core.referee import Least
from xenc_runner.explain import claims, inflated, mct
from xenc_runner.explain.case import Case, Finding
from xenc_runner.session.predictor import Scored
from xenc_runner.session.request import Request
from xenc_schemas.base import Mask, Value
from xenc_schemas.claim import Direction
from xenc_schemas.result import Explanation

Worst = Mapping[Direction, Fraction]
_FEATURE_LISTS = ("redundant", "added", "removed")


def proved(scored: Scored, kept: Mask, worst: Mapping[int, Worst]) -> list[Explanation]:
    """The records of rows that need nothing but their sets and, if given, their worst scores."""
    rows, columns = np.nonzero(kept)
    names, values = scored.names[columns].tolist(), scored.values[rows, columns].tolist()
    ends = kept.sum(axis=1).cumsum().tolist()
    fields = (scored.rows.positions, scored.predictions, scored.shown_scores, scored.probabilities)
    summary, own = scored.problem.domain_summary, scored.problem.fingerprint
    made = [
        Explanation(row, label, score, names[a:b], values[a:b], "proved", summary, 2, own, chance)
        for row, label, score, chance, a, b in zip(*fields, [0, *ends], ends, strict=False)
    ]
    for index, least in worst.items():
        made[index] = replace(made[index], **claims.guarantee(scored.problem.model.decision, least))
    return made


def _record(scored: Scored, index: int, kept: list[int], **fields: Any) -> Explanation:
    read, values = index not in scored.faults, scored.values[index].tolist()
    return Explanation(
        scored.rows.positions[index],
        scored.predictions[index] if read else None,
        scored.shown_scores[index] if read else None,
        [scored.rows.names[feature] for feature in kept],
        [values[feature] for feature in kept],
        domain=scored.problem.domain_summary,
        version=2,
        model=scored.problem.fingerprint,
        probability=scored.probabilities[index] if read else None,
        **fields,
    )


def failure(scored: Scored, index: int, request: Request, cause: Exception | str) -> Explanation:
    """The record of a row that has no explanation."""
    status = "infeasible" if isinstance(cause, claims.Infeasible) else "error"
    return _record(scored, index, [], status=status, kind=request.kind, message=str(cause))


def found(
    scored: Scored,
    index: int,
    request: Request,
    case: Case,
    finding: Finding,
    worst: dict[Direction, Least] | None,
) -> Explanation:
    problem, names, decision = case.problem, scored.rows.names, case.problem.model.decision
    values: list[Value] = scored.values[index].tolist()
    fields: dict[str, Any] = {"status": "proved", "claim": case.claim, "kind": request.kind}
    if case.doubt is not None:
        fields |= {"status": "unfinished", "message": f"solver {case.referee.name!r}: {case.doubt}"}
    fields |= finding.fields
    implied = request.within is None and fields["claim"] == class_claim(decision, case.outcome)
    fields["claim"] = None if implied else [*map(claims.stated, fields["claim"])]
    for key in fields.keys() & _FEATURE_LISTS:
        fields[key] = [names[feature] for feature in fields[key]]
    if worst is not None:
        fields |= claims.guarantee(decision, mct.values(worst))
    if finding.box is not None:
        ranges = inflated.ranges(case, finding.box, finding.kept)
        fields["ranges"] = {names[feature]: own for feature, own in ranges.items()}
    if finding.witness is not None:
        point = scored.display.point(
            finding.witness, case.row, values, finding.refuted or case.domain
        )
        fields["witness"] = dict(zip(names, point, strict=True))
    if case.domain is not problem.domain:
        widened = outside(problem.grid, problem.domain, case.cells, case.numbers)
        fields["widened"] = scored.names[widened].tolist()
    record = _record(scored, index, np.flatnonzero(finding.kept).tolist(), **fields)
    if request.certify and record.status == "proved":
        from xenc_runner.verify.issue import issue

        return replace(record, **issue(case, finding, worst, values, names))
    return record
