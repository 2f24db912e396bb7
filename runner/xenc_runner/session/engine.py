"""From rows and a request to records."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import compress
from typing import Self

import numpy as np

from xenc_encoder.domain import outside
from xenc_encoder.problem import Problem
from xenc_runner.core.heuristics import Deletions, RowGroup
from xenc_runner.explain import claims
from xenc_runner.explain.abductive import Guess, abductive
from xenc_runner.explain.explaining import explain
from xenc_runner.explain.orders import orders_for
from xenc_runner.explain.request import Request
from xenc_runner.families.registry import family_of
from xenc_runner.session import shortcut
from xenc_runner.session.predictor import Predictor, ScoredRows
from xenc_runner.session.records import LeastScores, Recorder
from xenc_runner.session.rows import Rows
from xenc_runner.session.workspace import Workspace
from xenc_schemas.base import Ints
from xenc_schemas.claim import Claim, Direction, Question
from xenc_schemas.errors import SolverError
from xenc_schemas.result import Explanation


class Engine(Predictor):
    """One model and one solver. Threads may share it, as each call borrows a workspace of its own.

    `record_type` is the class of the records that it makes.
    """

    def __init__(
        self, problem: Problem, solver: str, record_type: type[Explanation] = Explanation
    ) -> None:
        super().__init__(problem)
        self.solver, self.record_type = solver, record_type
        first = Workspace(family_of(problem), solver)  # `self.family` scores every thread's rows
        # Adding to a list and popping it are atomic, so there is no lock for a fork to inherit.
        self._workspaces, self._idle = [first], [first]

    def __reduce__(self) -> tuple[type["Engine"], tuple[Problem, str, type[Explanation]]]:
        return Engine, (self.problem, self.solver, self.record_type)

    def close(self) -> None:
        """Stop the idle solvers. A later call starts one again."""
        for _ in self._workspaces:
            with suppress(IndexError):
                workspace = self._idle.pop(0)
                workspace.referee.oracle.close()
                self._idle.append(workspace)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def is_busy(self) -> bool:
        """Whether some call is under way."""
        return len(self._idle) < len(self._workspaces)

    @contextmanager
    def workspace(self) -> Iterator[Workspace]:
        try:
            workspace = self._idle.pop()
        except IndexError:
            workspace = Workspace(family_of(self.problem), self.solver)
            self._workspaces.append(workspace)
        try:
            yield workspace
        finally:
            self._idle.append(workspace)

    def recorder(self, rows: Rows) -> Recorder:
        return Recorder(ScoredRows(self, rows), self.record_type)

    def explain(self, rows: Rows, request: Request) -> list[Explanation]:
        with self.workspace() as workspace:
            return _Task(workspace, self.recorder(rows), request).run()

    def quick_rows(self, request: Request) -> int:
        oracle = self._workspaces[0].referee.oracle
        return shortcut.quick_rows(shortcut.prover_for(self.family, oracle, request), request)


class _Task:
    """Explains some rows: together where they share an outcome and the domain, else one by one."""

    def __init__(self, workspace: Workspace, recorder: Recorder, request: Request) -> None:
        self.workspace, self.recorder, self.request = workspace, recorder, request
        self.scored = recorder.scored
        self.prover = shortcut.prover_for(workspace.family, workspace.referee.oracle, request)
        self.records: dict[int, Explanation] = {}

    def run(self) -> list[Explanation]:
        if shortcut.deletes_together(self.request) and not self.workspace.narrows(self.request):
            for outcome, row_claims in self._groups().items():
                self._explain_group(outcome, row_claims)
        indices = range(len(self.scored.cells))
        return [self.records.get(index) or self._explain_row(index) for index in indices]

    def _groups(self) -> dict[int, dict[int, Claim]]:
        """For each outcome, the claims of the rows that need no region of their own."""
        scored, workspace = self.scored, self.workspace
        apart = set(scored.faults)
        if scored.problem.model.domain:
            beyond = outside(
                scored.problem.grid, workspace.domain, scored.cells, scored.rows.numbers
            )
            apart.update(np.flatnonzero(beyond.any(axis=1)).tolist())
        groups: dict[int, dict[int, Claim]] = defaultdict(dict)
        for index, outcome in enumerate(scored.outcomes.tolist()):
            if index not in apart:
                try:
                    claim = workspace.claim(scored, index, self.request, workspace.domain)
                except claims.Infeasible:
                    continue
                groups[outcome][index] = claim
        return groups

    def _explain_group(self, outcome: int, row_claims: dict[int, Claim]) -> None:
        scored, request, family = self.scored, self.request, self.workspace.family
        indices, domain = list(row_claims), self.workspace.domain
        cells, numbers = scored.cells.take(indices, 0), scored.rows.numbers.take(indices, 0)
        group = RowGroup(cells, numbers, domain, list(row_claims.values()))
        orders = orders_for(family, group, request)
        budget = self.workspace.budget(request).before_fallback()
        measured = self.workspace.measured(outcome) if request.mct else []
        if self.prover is None:
            deletions = family.heuristics.guess(group, orders, budget, witnesses=request.certify)
        else:
            deletions = self.prover.delete(
                group, orders, budget, witnesses=request.certify, measured=measured
            )
            if shortcut.needs_nothing_more(request):
                self._record_proved(indices, deletions, len(measured))
        for member, index in enumerate(indices):
            if index not in self.records:
                question = Question(domain, row_claims[index])
                guessed = (orders[member], Guess(deletions, member), measured)
                self.records[index] = self._explain_row(index, question, guessed)

    def _record_proved(self, indices: list[int], deletions: Deletions, measured: int) -> None:
        """Make the records of the members whose set, and MCT if wanted, the prover has given."""
        kept, done = deletions.kept, deletions.proved.tolist()
        worst: list[LeastScores] | None = None
        if measured:
            least = [deletions.least_scores(member) for member in range(len(done))]
            done = [
                proved and len(own) == measured for proved, own in zip(done, least, strict=True)
            ]
            worst = list(compress(least, done))
        if not all(done):
            indices, kept = list(compress(indices, done)), kept[done]
        self.records.update(
            zip(indices, self.recorder.proved(indices, self.request, kept, worst), strict=True)
        )

    def _explain_row(
        self,
        index: int,
        question: Question | None = None,
        guessed: tuple[Ints, Guess, list[Direction]] | None = None,
    ) -> Explanation:
        request = self.request
        if index in self.scored.faults:
            return self.recorder.failure(index, request, self.scored.faults[index])
        try:
            case = self.workspace.case(self.scored, index, request, question)
            first = None if guessed is None else abductive(case, *guessed)
            return self.recorder.found(index, request, case, explain(case, request, first))
        except (claims.Infeasible, SolverError) as cause:
            return self.recorder.failure(index, request, cause)
