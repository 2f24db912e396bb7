"""From what the algorithms found to the records that users get."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import compress
from typing import Any

import numpy as np
from msgspec.structs import replace

from xenc_encoder.decision import class_claim
from xenc_encoder.domain import outside, summarise
from xenc_runner.core.answers import Unknown
from xenc_runner.explain import claims
from xenc_runner.explain.case import Case
from xenc_runner.explain.certificate import certificate
from xenc_runner.explain.finding import Finding
from xenc_runner.explain.kinds import KINDS
from xenc_runner.explain.mct import least_scores
from xenc_runner.explain.orders import avoided_by
from xenc_runner.explain.request import Request
from xenc_runner.explain.rules import range_of
from xenc_runner.session.predictor import ScoredRows
from xenc_runner.session.recourse import recourse_fields
from xenc_schemas.base import Mask, Value
from xenc_schemas.certificate import stated_atom
from xenc_schemas.claim import Direction
from xenc_schemas.ranges import StatedRange
from xenc_schemas.recourse import RecourseTerms
from xenc_schemas.result import Explanation, Status

LeastScores = Mapping[Direction, Fraction]


class Recorder:
    """Makes the records of some scored rows, each of which is given by its index among them."""

    def __init__(self, scored: ScoredRows, record_type: type[Explanation]) -> None:
        self.scored, self.problem, self.record_type = scored, scored.problem, record_type
        self._slack = claims.calibration_slack(self.problem)

    def proved(
        self, indices: list[int], request: Request, kept: Mask, worst: Sequence[LeastScores] | None
    ) -> list[Explanation]:
        """The records of rows that the batch prover has settled."""
        scored, decision = self.scored, self.problem.model.decision
        every_name, every_value = scored.rows.names, scored.values
        avoided = self._avoided(request) if request.avoid else None
        records = []
        for member, (index, held) in enumerate(zip(indices, kept.tolist(), strict=True)):
            names, values = [*compress(every_name, held)], [*compress(every_value[index], held)]
            fields = {} if worst is None else claims.guarantee(decision, worst[member], self._slack)
            if avoided is not None:
                fields["avoid"] = list(avoided)
            records.append(self._record(index, "proved", names, values, fields))
        return records

    def failure(self, index: int, request: Request, cause: Exception | str) -> Explanation:
        """The record of a row that has no explanation."""
        status: Status = "infeasible" if isinstance(cause, claims.Infeasible) else "error"
        record = self._record(index, status, [], [], {"kind": request.kind, "message": str(cause)})
        if index in self.scored.faults:
            return replace(record, prediction=None, score=None, probability=None)
        return record

    def found(self, index: int, request: Request, case: Case, finding: Finding) -> Explanation:
        names, case = self.scored.rows.names, case.with_claim(finding.claim)
        values = list(self.scored.values[index])
        kept = _in_order(finding)
        fields = self._fields(request, case, finding, values)
        if request.certify and finding.is_certifiable:
            evidence = KINDS[request.kind].evidence(case, finding)
            issued = certificate(case, finding, evidence, values, names)
            if isinstance(issued, Unknown):
                finding = finding.after(Unknown(f"{issued.reason} before its certificate was made"))
            else:
                fields["certificate"] = issued
        if finding.status == "proved":  # an unfinished reason may name what it need not
            fields["avoid"] = self._avoided(request)
        fields["message"] = finding.message
        kept_names, kept_values = [names[f] for f in kept], [values[f] for f in kept]
        return self._record(index, finding.status, kept_names, kept_values, fields)

    def _fields(
        self, request: Request, case: Case, finding: Finding, values: list[Value]
    ) -> dict[str, Any]:
        """What a finding says beyond its features and its status."""
        problem, names, decision = self.problem, self.scored.rows.names, self.problem.model.decision
        fields: dict[str, Any] = {
            "kind": request.kind,
            "cost": finding.cost,
            "lower_bound": finding.lower_bound,
            "sufficient": finding.sufficient,
            "minimal": finding.minimal,
            "redundant": self._names(finding.redundant),
            "added": self._names(finding.added),
            "removed": self._names(finding.removed),
        }
        if finding.status == "unfinished":
            fields["undecided"] = self._names(finding.undecided)
        if request.within is not None or finding.claim != class_claim(decision, case.outcome):
            fields["claim"] = [*map(stated_atom, finding.claim)]
        touched = [members for members in case.together if finding.kept[list(members)].any()]
        fields["together"] = [[names[f] for f in members] for members in touched] or None
        if finding.effects is not None:
            fields["effects"] = finding.effects[_in_order(finding)].tolist()
        if finding.precision is not None:  # the reference takes the place of the domain
            return fields | self._measurements(request, finding)
        if finding.worst is not None:
            fields |= claims.guarantee(decision, least_scores(finding.worst), self._slack)
        if finding.rule is not None:
            kept = np.flatnonzero(finding.kept).tolist()
            fields["ranges"] = {names[f]: range_of(case, finding.rule, f).stated() for f in kept}
        if finding.recourse is not None:
            fields |= recourse_fields(self.scored, values, request, finding.recourse)
        if finding.immutable is not None:
            fields["terms"] = RecourseTerms(immutable=self.scored.names[finding.immutable].tolist())
        if finding.witness is not None:
            box = finding.witness_box or case.region
            point = self.scored.display.point(finding.witness, case.row, values, box)
            fields["witness"] = dict(zip(names, point, strict=True))
        if case.region is not problem.domain:
            widened = outside(problem.grid, problem.domain, case.cells, case.numbers)
            fields["widened"] = self._names(widened) or None
        fields["limits"] = self.limits(case)
        if request.radius is not None:
            fields["radius"] = request.radius
            fields["domain"] = summarise(
                problem.model.features, problem.model.domain, request.radius
            )
        return fields

    def _measurements(self, request: Request, finding: Finding) -> dict[str, Any]:
        assert request.reference is not None
        return {
            "domain": None,
            "precision": finding.precision,
            "base": finding.base,
            "reference_rows": len(request.reference.numbers),
            "least_probability": finding.least_probability,
            "avoid": self._avoided(request),
        }

    def limits(self, case: Case) -> dict[str, StatedRange] | None:
        names = self.scored.rows.names
        return {names[feature]: own.stated() for feature, own in case.limits.items()} or None

    def _avoided(self, request: Request) -> list[str] | None:
        return [self.scored.rows.names[feature] for feature in avoided_by(request)] or None

    def _names(self, features: Mask | None) -> list[str] | None:
        return None if features is None else self.scored.names[features].tolist()

    def _record(
        self,
        index: int,
        status: Status,
        features: list[str],
        values: list[Value],
        fields: dict[str, Any],
    ) -> Explanation:
        scored = self.scored
        return self.record_type(
            row=scored.rows.positions[index],
            prediction=scored.predictions[index],
            score=scored.shown_scores[index],
            features=features,
            values=values,
            status=status,
            domain=fields.pop("domain", self.problem.domain_summary),
            version=2,
            model=self.problem.fingerprint,
            id=scored.id_of(index),
            probability=scored.probabilities[index],
            **fields,
        )


def _in_order(finding: Finding) -> list[int]:
    """The features that the record lists."""
    features = np.flatnonzero(finding.kept) if finding.ranking is None else finding.ranking
    return list(features.tolist())
