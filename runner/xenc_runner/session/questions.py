"""Questions about a single row, beyond `explain`: check, enumerate, tradeoff and query."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from msgspec import structs

from xenc_encoder.documents import Ask, Query
from xenc_encoder.formats.variables import quoted
from xenc_encoder.recourse_files import RecourseQuery
from xenc_runner.explain import claims
from xenc_runner.explain.case import Case
from xenc_runner.explain.check import checked
from xenc_runner.explain.enumeration import explanations
from xenc_runner.explain.exporting import exact_claim, may_round, narrowing
from xenc_runner.explain.mct import with_mct
from xenc_runner.explain.minimum import frontier
from xenc_runner.explain.orders import order_for
from xenc_runner.explain.recourse.exporting import recourse_query
from xenc_runner.explain.request import Request
from xenc_runner.explain.rules import KeptRanges, kept_by, under_rule
from xenc_runner.session.engine import Engine
from xenc_runner.session.rows import Rows
from xenc_runner.session.workspace import Workspace
from xenc_schemas.base import Mask
from xenc_schemas.claim import DOWN, UP, Direction, Question
from xenc_schemas.errors import SolverError, UsageError
from xenc_schemas.result import Attribution, Explanation


class RowQuestions:
    """One row and one request."""

    def __init__(self, engine: Engine, row: Rows, request: Request) -> None:
        self.engine, self.request, self.recorder = engine, request, engine.recorder(row)
        self.scored, self.problem = self.recorder.scored, engine.problem

    def case(self, workspace: Workspace) -> Case:
        if self.scored.faults:
            raise UsageError(f"row {self.scored.rows.positions[0]}: {self.scored.faults[0]}")
        return workspace.case(self.scored, 0, self.request)

    def check(self, rule: KeptRanges, *, repair: bool) -> Explanation:
        with self.engine.workspace() as workspace:
            try:
                case = under_rule(self.case(workspace), rule)
                given = kept_by(rule, len(case.cells))
                finding = checked(case, given, self.request, repairing=repair)
                return self.recorder.found(0, self.request, case, finding)
            except (claims.Infeasible, SolverError) as cause:
                return self.recorder.failure(0, self.request, cause)

    def enumerate(self, limit: int | None) -> Iterator[Explanation | Attribution]:
        sets: dict[str, list[Mask]] = {"abductive": [], "contrastive": []}
        complete, limits = False, None
        with self.engine.workspace() as workspace:
            try:
                case = self.case(workspace)
                limits = self.recorder.limits(case)
                for count, found in enumerate(explanations(case, order_for(case, self.request))):
                    complete = found is None
                    if found is None or count == limit:
                        break
                    kind, finding = found
                    sets[kind].append(finding.kept)
                    if kind == "abductive" and self.request.mct:
                        finding = with_mct(case, finding)
                    yield self.recorder.found(0, replace(self.request, kind=kind), case, finding)
            except (claims.Infeasible, SolverError) as cause:
                yield self.recorder.failure(0, self.request, cause)
        summary = self._attribution(sets["abductive"], sets["contrastive"], complete=complete)
        yield summary if limits is None else structs.replace(summary, version=2, limits=limits)

    def _attribution(
        self, abductive: list[Mask], contrastive: list[Mask], *, complete: bool
    ) -> Attribution:
        names = self.scored.names
        nothing = np.zeros(len(names), dtype=np.int64)
        shares = sum(abductive, nothing) / max(len(abductive), 1)
        relevant = sum([*abductive, *contrastive], nothing) > 0
        necessary = sum((kept for kept in contrastive if kept.sum() == 1), nothing) > 0
        irrelevant = ~relevant if complete else ~self.problem.body.used
        return Attribution(
            row=self.scored.rows.positions[0],
            status="proved" if complete else "unfinished",
            version=1 if self.scored.rows.ids is None else 2,
            id=self.scored.id_of(0),
            abductive=len(abductive),
            contrastive=len(contrastive),
            necessary=names[necessary].tolist(),
            relevant=names[relevant].tolist(),
            irrelevant=names[irrelevant].tolist(),
            attribution=dict(zip(names.tolist(), shares.tolist(), strict=True)),
        )

    def tradeoff(self) -> Iterator[Explanation]:
        request = replace(self.request, kind="minimum")
        with self.engine.workspace() as workspace:
            try:
                case = self.case(workspace)
                for finding in frontier(case, order_for(case, request)):
                    yield self.recorder.found(0, request, case, finding)
            except (claims.Infeasible, SolverError) as cause:
                yield self.recorder.failure(0, self.request, cause)

    def query(self, rule: KeptRanges, ask: Ask, rival: object, side: str | None) -> Query:
        """The question for a solver file. A `rival` or a `side` picks one of its inequalities."""
        with self.engine.workspace() as workspace:
            try:
                case = under_rule(self.case(workspace), rule)
            except claims.Infeasible as cause:
                raise UsageError(str(cause)) from None
        whole, only = exact_claim(case), self._direction(rival, side)
        claim = tuple(atom for atom in whole if only in (None, atom.direction))
        if not claim:
            raise UsageError("this row's claim has no such side or rival; leave the option out")
        row, label = self.scored.rows.positions[0], quoted(self.scored.predictions[0])
        about = f"Row {row} is predicted {label}; {len(rule)} features are kept."
        query = Query(
            Question(case.box(kept_by(rule, len(case.cells))), claim),
            ask,
            about=about + narrowing(case),
            may_round=may_round(case),
        )
        if claim == whole:
            return query
        return query._replace(conclusion=f"one of the claim's {len(whole)} inequalities holds")

    def recourse_query(self, kept: list[int]) -> RecourseQuery:
        """The question for a solver file, with these features held beside the immutable ones."""
        request = replace(self.request, immutable=(*self.request.immutable, *kept))
        row, label = self.scored.rows.positions[0], quoted(self.scored.predictions[0])
        with self.engine.workspace() as workspace:
            try:
                case = self.case(workspace)
                about = f"Row {row} is predicted {label}.{narrowing(case)}"
                return recourse_query(case, request, about)
            except claims.Infeasible as cause:
                raise UsageError(str(cause)) from None

    def _direction(self, rival: object, side: str | None) -> Direction | None:
        if rival is None:
            return {None: None, "low": UP, "high": DOWN}[side]
        labels = [str(label) for label in self.problem.model.decision.classes]
        if self.problem.outputs == 1 or str(rival) not in labels:
            raise UsageError(f"`rival=` names a class of a multiclass model, not {rival!r}")
        return Direction(int(self.scored.outcomes[0]), labels.index(str(rival)))
