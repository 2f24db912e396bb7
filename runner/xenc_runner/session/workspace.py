"""What one thread needs to prove things: a family's search memory, an oracle and its referee."""

import math
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache, partial

from xenc_encoder.decision import class_claim
from xenc_runner.core.budget import Budget
from xenc_runner.core.family import Family
from xenc_runner.core.heuristics import RowGroup
from xenc_runner.core.oracle import Oracle
from xenc_runner.core.point import Point
from xenc_runner.core.referee import Referee
from xenc_runner.explain import claims
from xenc_runner.explain.case import Case
from xenc_runner.explain.orders import avoided_by
from xenc_runner.explain.reference import Reference
from xenc_runner.explain.regions import Region, Regions
from xenc_runner.explain.request import Request
from xenc_runner.oracles.backends import driver_for
from xenc_runner.session import shortcut
from xenc_runner.session.predictor import ScoredRows
from xenc_schemas.base import Floats
from xenc_schemas.claim import Box, Claim, Question
from xenc_schemas.ranges import Range


class Workspace:
    def __init__(self, family: Family, solver: str) -> None:
        self.family, self.problem = family, family.problem
        self.domain = self.problem.domain
        name = solver.partition("=")[0]
        self.referee = Referee(family.scorer, _open_oracle(family, name, solver), name)
        self._class_claim = cache(partial(class_claim, self.problem.model.decision))
        self.measured = cache(partial(claims.measured, self.problem.model.decision))
        self.regions = Regions(self.problem)
        self._by_rank = lru_cache(maxsize=1)(_by_rank)  # found for all of a task's rows at once

    def narrows(self, request: Request) -> bool:
        """Whether each row has a region of its own, even if it lies within the domain."""
        return request.radius is not None or bool(self.regions.moves)

    def _read_by_model(self, together: Sequence[Sequence[int]]) -> list[list[int]]:
        """A feature that the model never reads is no reason, whatever it goes together with."""
        used = self.problem.body.used
        sets = [sorted(feature for feature in members if used[feature]) for members in together]
        return [members for members in sets if len(members) > 1]

    def region(self, scored: ScoredRows, index: int, request: Request) -> Region:
        ends = None
        if request.radius is not None:
            low, high = self._by_rank(scored, request.reference, request.radius)
            ends = low[index], high[index]
        return self.regions.around(scored.cells[index], scored.rows.numbers[index], ends)

    def claim(self, scored: ScoredRows, index: int, request: Request, region: Box) -> Claim:
        """What the request claims of a row. Raises Infeasible if the row itself misses that."""
        outcome = scored.outcomes.item(index)
        if request.within is None and not request.has_threshold:
            return self._class_claim(outcome)
        row = Point(scored.cells[index], scored.rows.numbers[index])
        exact = cache(partial(self.family.scorer.value, row))
        if request.within is not None:
            return claims.band(
                self.problem, region, request.within, scored.library.item(index, 0), exact
            )
        extra = claims.threshold(self.problem.model.decision, request, outcome, exact)
        return claims.with_class(self.problem, outcome, extra)

    def budget(self, request: Request) -> Budget:
        """A row's budget, from now. The effort does not limit another solver."""
        effort = request.effort if self.referee.oracle.built_in else math.inf
        return Budget.of(timeout=request.timeout, effort=effort)

    def case(
        self, scored: ScoredRows, index: int, request: Request, question: Question | None = None
    ) -> Case:
        """Starts the row's clock. `question` is the row's, if it is known already."""
        cells, numbers = scored.cells[index], scored.rows.numbers[index]
        limits: Mapping[int, Range] = {}
        if question is None:
            region, limits = self.region(scored, index, request)
            question = Question(region, self.claim(scored, index, request, region))
        if request.timeout is not None:
            self.referee.oracle.prepare()
            group = RowGroup(cells[None], numbers[None], question.region, [question.claim])
            self.family.heuristics.prepare(group)
            if request.kind == "recourse":
                self.family.prepare_cheapest()
        return Case(
            question=question,
            limits=limits,
            together=self._read_by_model(request.together),
            avoided=avoided_by(request),
            cells=cells,
            numbers=numbers,
            outcome=scored.outcomes.item(index),
            family=self.family,
            referee=self.referee,
            budget=self.budget(request),
            prover=shortcut.prover_for(self.family, self.referee.oracle, request),
            plain=request.plain,
            number_types=scored.rows.number_types,
            keeps_witnesses=request.certify,
        )


def _by_rank(scored: ScoredRows, reference: Reference, radius: float) -> tuple[Floats, Floats]:
    return reference.within(radius, scored.rows.numbers)


def _open_oracle(family: Family, name: str, solver: str) -> Oracle:
    if solver == "native":
        return family.oracle()
    from xenc_runner.oracles.isolated import Isolated  # needs POSIX, unlike the built-in search

    return Isolated(family.problem, name, driver_for(solver))
