"""From a property to its record."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from xenc_encoder.domain import summarise
from xenc_encoder.problem import Problem
from xenc_runner.audit import pairing, rows, witnesses
from xenc_runner.audit.branching import Obligation, decide
from xenc_runner.audit.properties import CloseScores, Meaning, Worst, meaning_of
from xenc_runner.audit.tools import Tools
from xenc_runner.audit.validation import same_scale
from xenc_runner.core.answers import Answer, Holds, Unknown, Violated, witness_in
from xenc_runner.core.budget import DEFAULT_EFFORT, Budget
from xenc_runner.core.point import Point
from xenc_runner.session.rows import Rows
from xenc_schemas.audit import AuditCertificate, AuditStep, Property
from xenc_schemas.base import Value
from xenc_schemas.certificate import stated_atom
from xenc_schemas.errors import SolverError, UnsupportedModelError
from xenc_schemas.model import ModelRecord

_MOST_COMPARED = 64  # failing rows, among which the worst is the witness
_OTHER_UNITS = "scores are not in the prediction's units: they come before its link or scaling"


@dataclass(frozen=True)
class Settings:
    """`effort` and `timeout` hold for each property, and again for its certificate."""

    solver: str = "native"
    effort: float = DEFAULT_EFFORT
    timeout: float | None = None
    certify: bool = False

    def budget(self) -> Budget:
        return Budget.of(timeout=self.timeout, effort=self.effort)


class Auditor:
    """One property of one model, or of two. Making one raises if it cannot be asked."""

    def __init__(self, problem: Problem, asked: Property, other: Problem | None = None) -> None:
        self.asked, self.fingerprint = asked, problem.fingerprint
        self.pair = pairing.pair_for(problem, asked, other)

    def fields(self, settings: Settings, table: Rows | None = None) -> dict[str, Any]:
        """Every field of the record but its words."""
        first, second = (side.problem.model for side in self.pair.sides)
        domain = domain_words(first, None if self.asked.against is None else second)
        stated = {"asked": self.asked, "domain": domain, "model": self.fingerprint, "version": 1}
        with Tools(self.pair, settings.solver) as tools:
            meaning = meaning_of(tools, self.asked)
            try:
                return stated | _Run(meaning, settings).fields(table)
            except RecursionError:
                raise UnsupportedModelError(
                    "a tree is too deep to be compared with another; limit its depth to 200"
                ) from None


def domain_words(model: ModelRecord, other: ModelRecord | None) -> str:
    """An audit's domain in a few words."""
    words = summarise(model.features, model.domain)
    if other is None:
        return words
    others = summarise(other.features, other.domain)
    return words if words == others else f"{words}; for the other model, {others}"


class _Run:
    def __init__(self, meaning: Meaning, settings: Settings) -> None:
        self.meaning, self.settings, self.pair = meaning, settings, meaning.pair
        self.notes: list[str] = []
        #: Where the witness is a row, its `Rows.originals` by feature, such as an unseen label.
        self.originals: dict[int, Value] = {}

    def fields(self, table: Rows | None) -> dict[str, Any]:
        meaning = self.meaning
        fields: dict[str, Any] = {}
        if self.settings.timeout is not None:
            meaning.tools.prepare()
        budget, obligations = self.settings.budget(), meaning.obligations(self.pair.region)
        answer = decide(obligations, budget)
        worst = meaning.worst(answer, budget)
        found = [point for point in (*worst.peaks, witness_in(answer)) if point is not None]
        broken = [point for point in found if meaning.breaks(point)]
        cases, failing = None, []
        if table is not None:
            cases = rows.cases_in(self.pair, table)
            failing = self._failures(cases, answer)
            fields |= _row_fields(table, cases, [case for case, _ in failing])
        if (broken or failing) and isinstance(answer, Holds):
            raise SolverError(f"solver {self.settings.solver!r} returned a false proof")
        if isinstance(answer, Violated) and not broken:
            raise SolverError(f"solver {self.settings.solver!r} returned a false witness")

        if failing:
            assert table is not None and cases is not None
            case, point = max(failing[:_MOST_COMPARED], key=lambda own: meaning.severity(own[1]))
            row = cases.indices[case]
            self.originals = {f: own for (r, f), own in table.originals.items() if r == row}
            answer = Violated(self._from_row(point))
        elif broken:
            answer = Violated(self._readable(max(broken, key=meaning.severity), cases))
        if self.settings.certify and not isinstance(answer, Unknown):
            issued = self._certificate(obligations if isinstance(answer, Holds) else [], worst)
            if isinstance(issued, Unknown):
                answer = Unknown(f"{issued.reason} before its certificate was made")
            else:
                fields["certificate"] = issued
        fields |= self._verdict(answer)
        if not same_scale(*(side.problem.model.decision for side in self.pair.sides)):
            self.notes.append("the two models' scores are on different scales")
        decision = self.pair.first.problem.model.decision
        if decision.task == "regression" and (decision.link != "none" or decision.slope != 1):
            self.notes.append(_OTHER_UNITS)
        message = "; ".join(self.notes) or None
        return fields | {"worst": worst.reached, "worst_bound": worst.bound, "message": message}

    def _failures(self, cases: rows.Cases, answer: Answer) -> list[tuple[int, Point]]:
        """Each case at which the property fails, with the joint point that shows it."""
        if (values := rows.twin_values(self.pair)) is not None:
            if isinstance(answer, Holds) and self.pair.twins:
                return []
            found = rows.failures(self.pair, cases, values, self.meaning.breaking)
            return sorted(found, key=lambda failure: failure[0])
        if isinstance(answer, Holds):
            return []
        failing, unsettled = [], 0
        for case in range(len(cases.indices)):
            box = rows.around(self.pair, cases.point(case))
            obligations = self.meaning.obligations(box)
            own = decide(obligations, self.settings.budget())
            if (witness := witness_in(own)) is not None:
                failing.append((case, witness))
            unsettled += isinstance(own, Unknown)
        if unsettled:
            self.notes.append(f"{unsettled} rows were not settled, and are not counted as failing")
        return failing

    def _from_row(self, point: Point) -> Point:
        """A row stays as it is. Its twins get short numbers, and change only where they must."""
        twins = self.pair.twins
        short = witnesses.shortened(self.pair, point, self.meaning.breaks)
        point = witnesses.toward(point, short, list(twins.values()), self.meaning.breaks)
        return witnesses.fewest_changes(self.pair, point, self._as_severe_as(point))

    def _readable(self, point: Point, cases: rows.Cases | None) -> Point:
        point = witnesses.plain(self.pair, point, self._as_severe_as(point))
        shows = self._as_severe_as(point)
        if cases is not None and len(cases.indices):
            point = witnesses.near_a_case(point, cases, self.meaning.breaks)
            shows = self.meaning.breaks
        return witnesses.fewest_changes(self.pair, point, shows)

    def _as_severe_as(self, point: Point) -> witnesses.Shows:
        least = self.meaning.severity(point)
        return lambda own: self.meaning.breaks(own) and self.meaning.severity(own) >= least

    def _verdict(self, answer: Answer) -> dict[str, Any]:
        if isinstance(answer, Unknown):
            self.notes.insert(0, answer.reason)
            return {"status": "unfinished"}
        if (point := witness_in(answer)) is None:
            return {"status": "proved"}
        pair, values = self.pair, witnesses.values_of(self.pair, point)
        for feature, own in self.originals.items():
            twin = pair.twins.get(feature, feature)
            if values[twin] == values[feature]:
                values[twin] = own
            values[feature] = own
        inputs = [
            {
                name: values[column]
                for name, column in zip(pair.first.problem.names, side.columns, strict=True)
            }
            for side in (pair.sides if pair.twins else [pair.first])
        ]
        fields: dict[str, Any] = {"status": "refuted", "witness": inputs[0]}
        fields["prediction"], fields["score"] = witnesses.outcome_of(pair.first, point)
        if pair.twins:
            fields["other"] = inputs[1]
        if self.meaning.asked.then is None:
            outcome = witnesses.outcome_of(pair.second, point)
            fields["other_prediction"], fields["other_score"] = outcome
        if isinstance(self.meaning, CloseScores):
            rounding = sum(side.problem.rounding_bound for side in pair.sides)
            if self.meaning.severity(point) - self.meaning.most <= rounding:
                self.notes.append("the excess is so small that the library's rounding may hide it")
        return fields

    def _certificate(self, holds: list[Obligation], worst: Worst) -> AuditCertificate | Unknown:
        """The proofs come from the built-in search, whatever the solver."""
        pair, budget = self.pair, self.settings.budget()
        proofs = _certified(holds, budget)
        if isinstance(proofs, Unknown):
            return proofs
        limits: list[list[AuditStep]] | Unknown = Unknown()
        if isinstance(decide(worst.obligations, budget), Holds):
            limits = _certified(worst.obligations, budget)
        is_limited = worst.bound is None and not isinstance(limits, Unknown)
        first, second = pair.first.problem, pair.second.problem
        return AuditCertificate(
            version=1,
            model=first.digest,
            domain=first.model.domain,
            cuts=[feature.cuts for feature in pair.grid.features],
            other_model=None if self.meaning.asked.against is None else second.digest,
            other_domain={} if self.meaning.asked.against is None else second.model.domain,
            claim=[*map(stated_atom, self.meaning.claim)],
            holds=proofs,
            peaks=[
                witnesses.values_of(pair, witnesses.shortened(pair, peak, lambda _: False))
                for peak in worst.peaks
            ],
            limit=str(worst.limit) if is_limited and worst.limit is not None else None,
            limits=[] if isinstance(limits, Unknown) else limits,
        )


def _certified(obligations: list[Obligation], budget: Budget) -> list[list[AuditStep]] | Unknown:
    found = []
    for obligation in obligations:
        if isinstance(steps := obligation.certified(budget), Unknown):
            return steps
        found.append(steps)
    return found


def _row_fields(table: Rows, cases: rows.Cases, failing: list[int]) -> dict[str, Any]:
    indices = cases.indices[np.array(failing, dtype=np.int64)].tolist()
    return {
        "rows_checked": len(cases.indices),
        "rows_outside": len(table.positions) - len(cases.indices),
        "rows_failing": len(indices),
        "failing_rows": [table.positions[index] for index in indices],
        "failing_ids": None if table.ids is None else [table.ids[index] for index in indices],
    }
