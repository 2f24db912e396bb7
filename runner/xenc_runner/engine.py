"""From rows and a request to records."""

import math
import time
from collections import defaultdict
from functools import cache, partial
from typing import Any, Self

import numpy as np
from msgspec.structs import replace

from xenc_encoder.decision import class_claim
from xenc_encoder.domain import outside, widen
from xenc_encoder.problem import Problem
from xenc_runner import claims
from xenc_runner.explain import inflated, mct
from xenc_runner.explain.abductive import abductive
from xenc_runner.explain.case import Case, Finding
from xenc_runner.explain.contrastive import overturn
from xenc_runner.guide import Group, Guesses, guide_for
from xenc_runner.oracles import open_oracle
from xenc_runner.predictor import Predictor, Scored
from xenc_runner.referee import Least, Referee
from xenc_runner.request import Request
from xenc_runner.rows import Rows
from xenc_runner.scoring import Point
from xenc_schemas.base import Ints, Mask, Value
from xenc_schemas.claim import Claim, Direction
from xenc_schemas.errors import SolverError
from xenc_schemas.result import Explanation

Worst = dict[Direction, Least]
_FEATURE_LISTS = ("redundant", "added", "removed")


class Engine(Predictor):
    """One model and one solver. Not for use from several threads at once."""

    def __init__(self, problem: Problem, solver: str) -> None:
        super().__init__(problem)
        self.solver, self.domain, self.guide = solver, problem.domain, guide_for(self.scorer)
        self.referee = Referee(
            self.scorer, open_oracle(solver, self.scorer), solver.partition("=")[0]
        )
        self._class_claim = cache(partial(class_claim, problem.model.decision))
        self._used = np.flatnonzero(problem.body.used)

    def close(self) -> None:
        self.referee.oracle.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def explain(self, rows: Rows, request: Request) -> list[Explanation]:
        """Rows that share an outcome and the domain are guessed together, in one compiled call."""
        scored = Scored(self, rows)
        kept = np.zeros(scored.cells.shape, dtype=bool)
        alone = [index in scored.faults for index in range(len(kept))]
        if request.kind == "abductive" and not request.plain and request.timeout is None:
            if self.problem.model.domain:
                alone |= outside(self.problem.grid, self.domain, scored.cells, rows.numbers).any(
                    axis=1
                )
        else:
            alone = [True] * len(kept)
        groups: dict[int, list[tuple[int, Claim]]] = defaultdict(list)
        single: dict[int, Explanation] = {}
        for index, outcome in enumerate(scored.outcomes.tolist()):
            try:
                if not alone[index]:
                    claim = self.claim(scored, index, outcome, request)
                    groups[outcome].append((index, claim))
                    continue
            except claims.Infeasible:
                pass
            single[index] = self._explain_row(scored, index, request)

        only_sets = not (
            request.mct
            or request.refine
            or request.certify
            or request.has_threshold
            or request.within is not None
        )
        only_sets &= self.referee.oracle.accepts_builtin_proofs
        for members in groups.values():
            indices, own_claims = map(list, zip(*members, strict=True))
            group = Group(scored.cells[indices], rows.numbers[indices], self.domain, own_claims)
            orders = self.orders(group, request)
            guesses = self.guide.guess(group, orders, math.inf, witnesses=request.certify)
            for member in np.flatnonzero(~(guesses.settled & only_sets)).tolist():
                guessed = (own_claims[member], orders[member], guesses, member)
                single[indices[member]] = self._explain_row(
                    scored, indices[member], request, guessed
                )
            kept[indices] = guesses.kept
        if len(single) == len(kept):
            return [single[index] for index in range(len(kept))]
        return [single.get(i) or record for i, record in enumerate(self._proved(scored, kept))]

    def _proved(self, scored: Scored, kept: Mask) -> list[Explanation]:
        """The records of rows that need nothing but their sets."""
        rows, columns = np.nonzero(kept)
        names, values = scored.names[columns].tolist(), scored.values[rows, columns].tolist()
        ends = kept.sum(axis=1).cumsum().tolist()
        fields = (
            scored.rows.positions,
            scored.predictions,
            scored.shown_scores,
            scored.probabilities,
        )
        summary = self.problem.domain_summary
        return [
            Explanation(row, label, score, names[a:b], values[a:b], "proved", summary, 1, chance)
            for row, label, score, chance, a, b in zip(*fields, [0, *ends], ends, strict=False)
        ]

    def claim(self, scored: Scored, index: int, outcome: int, request: Request) -> Claim:
        if request.within is None and not request.has_threshold:
            return self._class_claim(outcome)
        model = self.problem.model
        exact = cache(
            partial(self.scorer.value, Point(scored.cells[index], scored.rows.numbers[index]))
        )
        if request.within is not None:
            return claims.band(model, request.within, float(scored.library[index, 0]), exact)
        extra = claims.threshold(model.decision, request, outcome, exact)
        return claims.with_class(model, outcome, extra, self.problem.decision_slack)

    def orders(self, group: Group, request: Request) -> Ints:
        if request.order == "auto":
            return self.guide.orders(group)
        order = self._used
        if request.order == "importance":
            order = order[np.argsort(np.take(self.problem.model.importance, order), kind="stable")]
        elif not isinstance(request.order, str):  # the named features, then the rest
            order = np.array([*dict.fromkeys([*request.order, *order.tolist()])], dtype=np.int64)
            order = order[self.problem.body.used[order]]
        return order[None].repeat(len(group.cells), axis=0)

    def case(
        self, scored: Scored, index: int, request: Request, claim: Claim | None = None
    ) -> Case:
        """Starts the row's clock. Raises Infeasible if the row misses the threshold."""
        cells, numbers, domain = scored.cells[index], scored.rows.numbers[index], self.domain
        if claim is None and outside(self.problem.grid, domain, cells, numbers).any():
            domain = widen(self.problem.grid, domain, cells, numbers)
        outcome = int(scored.outcomes[index])
        claim = claim or self.claim(scored, index, outcome, request)
        case = Case(
            self.referee,
            self.guide,
            cells,
            numbers,
            outcome,
            domain,
            claim,
            math.inf,
            request.plain,
            request.certify,
        )
        if request.timeout is not None:
            self.referee.oracle.prepare()
            self.guide.prepare(case.group)
            case.deadline = time.monotonic() + request.timeout
        return case

    def _explain_row(
        self,
        scored: Scored,
        index: int,
        request: Request,
        guessed: tuple[Claim, Ints, Guesses, int] | None = None,
    ) -> Explanation:
        if index in scored.faults:
            return self.failure(scored, index, request, scored.faults[index])
        try:
            case = self.case(scored, index, request, guessed and guessed[0])
            finding = abductive(case, *guessed[1:]) if guessed else self._find(case, request)
            worst = None
            if request.refine:
                worst = mct.worst(case, finding.box or case.box(finding.kept))
                if case.doubt is None and mct.tighten(case, worst):
                    finding, worst = self._find(case, request), None
                elif case.doubt is None:
                    message = "its MCT is the row's own score, so no explanation does better"
                    finding.fields |= {"status": "infeasible", "message": message}
            if worst is None and request.mct and request.kind != "contrastive":
                worst = mct.worst(case, finding.box or case.box(finding.kept))
            return self.record(scored, index, request, case, finding, worst)
        except (claims.Infeasible, SolverError) as cause:
            return self.failure(scored, index, request, cause)

    def _find(self, case: Case, request: Request) -> Finding:
        order = self.orders(case.group, request)[0]
        if request.kind == "contrastive":
            return overturn(case, order, request.immutable)
        if request.kind == "minimum":
            from xenc_runner.explain.minimum import minimum

            costs = np.array(
                [request.costs.get(f, 1.0) for f in range(len(case.cells))], dtype=float
            )
            finding = minimum(case, order, costs if request.costs else None)
            finding.fields["cost"] = math.fsum(costs[finding.kept]) if request.costs else None
            return finding
        finding = abductive(case, order)
        if request.kind == "inflated":
            inflated.inflate(case, finding, order)
        return finding

    def failure(
        self, scored: Scored, index: int, request: Request, cause: Exception | str
    ) -> Explanation:
        """The record of a row that has no explanation."""
        unread = index in scored.faults
        return Explanation(
            scored.rows.positions[index],
            None if unread else scored.predictions[index],
            None if unread else scored.shown_scores[index],
            [],
            [],
            "infeasible" if isinstance(cause, claims.Infeasible) else "error",
            self.problem.domain_summary,
            version=1,
            probability=None if unread else scored.probabilities[index],
            kind=request.kind,
            message=str(cause),
        )

    def record(
        self,
        scored: Scored,
        index: int,
        request: Request,
        case: Case,
        finding: Finding,
        worst: Worst | None,
    ) -> Explanation:
        names, model = scored.rows.names, self.problem.model
        values: list[Value] = scored.values[index].tolist()
        kept = np.flatnonzero(finding.kept).tolist()
        fields: dict[str, Any] = {"status": "proved", "claim": case.claim, "kind": request.kind}
        if case.doubt is not None:
            fields |= {
                "status": "unfinished",
                "message": f"solver {self.referee.name!r}: {case.doubt}",
            }
        fields |= finding.fields
        claim = fields["claim"]
        implied = request.within is None and claim == self._class_claim(case.outcome)
        fields["claim"] = None if implied else [*map(claims.stated, claim)]
        for key in fields.keys() & _FEATURE_LISTS:
            fields[key] = [names[feature] for feature in fields[key]]
        if worst is not None:
            fields |= claims.guarantee(model.decision, case.outcome, mct.values(worst))
        if finding.box is not None:
            ranges = inflated.ranges(case, finding.box, finding.kept)
            fields["ranges"] = {names[feature]: own for feature, own in ranges.items()}
        if finding.witness is not None:
            point = self.display.point(finding.witness, case.row, values, case.domain)
            fields["witness"] = dict(zip(names, point, strict=True))
        if case.domain is not self.domain:
            widened = outside(self.problem.grid, self.domain, case.cells, case.numbers)
            fields["widened"] = scored.names[widened].tolist()
        record = Explanation(
            scored.rows.positions[index],
            scored.predictions[index],
            scored.shown_scores[index],
            [names[feature] for feature in kept],
            [values[feature] for feature in kept],
            domain=self.problem.domain_summary,
            version=1,
            probability=scored.probabilities[index],
            **fields,
        )
        if request.certify and record.status == "proved":
            from xenc_runner.certificates.issue import issue

            return replace(record, **issue(case, finding, worst, values, names))
        return record
