"""From rows and a request to records."""

import math
import time
from collections import defaultdict
from functools import cache, partial
from typing import Self

import numpy as np

from xenc_encoder.decision import class_claim
from xenc_encoder.domain import outside, widen
from xenc_encoder.problem import Problem
from xenc_runner.core.guide import Group, Guesses, guide_for
from xenc_runner.core.referee import Referee
from xenc_runner.core.scoring import Point
from xenc_runner.explain import claims, inflated, mct
from xenc_runner.explain.abductive import abductive
from xenc_runner.explain.case import Case, Finding
from xenc_runner.explain.contrastive import overturn
from xenc_runner.oracles import open_oracle
from xenc_runner.session import records
from xenc_runner.session.predictor import Predictor, Scored
from xenc_runner.session.request import Request
from xenc_runner.session.rows import Rows
from xenc_schemas.base import Ints, Mask
from xenc_schemas.claim import Claim
from xenc_schemas.errors import SolverError
from xenc_schemas.result import Explanation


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
        simple = request.is_simple and self.referee.oracle.accepts_builtin_proofs
        single: dict[int, Explanation] = {}
        worst: dict[int, records.Worst] = {}
        alone = set(range(len(kept)))
        for outcome, members in self._groups(scored, request).items():
            indices, own_claims = list(members), list(members.values())
            group = Group(scored.cells[indices], rows.numbers[indices], self.domain, own_claims)
            orders = self.orders(group, request)
            guesses = self.guide.guess(group, orders, math.inf, witnesses=request.certify)
            done = guesses.settled & simple
            if request.mct and done.any():
                found = self._worst(group, guesses.kept, done, outcome)
                worst |= {indices[member]: least for member, least in found.items()}
                done &= bool(found)
            for member in np.flatnonzero(~done).tolist():
                index, guessed = indices[member], (orders[member], guesses, member)
                single[index] = self._explain_row(scored, index, request, members[index], guessed)
            kept[indices] = guesses.kept
            alone.difference_update(indices)
        single |= {index: self._explain_row(scored, index, request) for index in sorted(alone)}
        if len(single) == len(kept):
            return [single[index] for index in range(len(kept))]
        made = records.proved(scored, kept, worst)
        return [single.get(index) or record for index, record in enumerate(made)]

    def _worst(
        self, group: Group, kept: Mask, chosen: Mask, outcome: int
    ) -> dict[int, records.Worst]:
        """The worst scores of a group's chosen members, or nothing if they need the referee."""
        directions = claims.measured(self.problem.model.decision, outcome)
        part = group._replace(cells=group.cells[chosen], numbers=group.numbers[chosen])
        columns = self.guide.least(part, kept[chosen], directions)
        rows = (dict(zip(directions, row, strict=True)) for row in zip(*columns, strict=True))
        return dict(zip(np.flatnonzero(chosen).tolist(), rows, strict=False))

    def _groups(self, scored: Scored, request: Request) -> dict[int, dict[int, Claim]]:
        """For each outcome, the claims of the rows that need no clock or domain of their own."""
        if request.kind != "abductive" or request.plain or request.timeout is not None:
            return {}
        apart = set(scored.faults)
        if self.problem.model.domain:
            beyond = outside(self.problem.grid, self.domain, scored.cells, scored.rows.numbers)
            apart.update(np.flatnonzero(beyond.any(axis=1)).tolist())
        groups: dict[int, dict[int, Claim]] = defaultdict(dict)
        for index, outcome in enumerate(scored.outcomes.tolist()):
            if index not in apart:
                try:
                    claim = self.claim(scored, index, outcome, request)
                except claims.Infeasible:
                    continue
                groups[outcome][index] = claim
        return groups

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
        return claims.with_class(self.problem, outcome, extra)

    def orders(self, group: Group, request: Request) -> Ints:
        if request.order == "auto":
            return self.guide.orders(group, rehearse=request.kind != "contrastive")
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
        case = Case(self.referee, self.guide, cells, numbers, outcome, domain, claim)
        case.plain, case.keeps_witnesses = request.plain, request.certify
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
        claim: Claim | None = None,
        guessed: tuple[Ints, Guesses, int] | None = None,
    ) -> Explanation:
        if index in scored.faults:
            return records.failure(scored, index, request, scored.faults[index])
        try:
            case = self.case(scored, index, request, claim)
            finding = abductive(case, *guessed) if guessed else self._find(case, request)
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
            return records.found(scored, index, request, case, finding, worst)
        except (claims.Infeasible, SolverError) as cause:
            return records.failure(scored, index, request, cause)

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
