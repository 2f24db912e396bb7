"""Stands between algorithms and back ends, so that every solver gives the same answer.

A back end looks for a point that breaks an atom or comes within a slack of it; finding none means
that the atom holds. The referee judges each point that it finds, exactly or in the library's
arithmetic. One that does not break the atom is a near miss, and the rest of the box is asked.
"""

from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from xenc_runner.core.answers import Answer, Holds, Unknown, Violated
from xenc_runner.core.budget import Budget
from xenc_runner.core.margins import margins
from xenc_runner.core.oracle import Oracle
from xenc_runner.core.point import Point
from xenc_runner.core.scoring import Scorer
from xenc_schemas.claim import Atom, Box, Direction, Question
from xenc_schemas.errors import SolverError

#: How many near misses are judged before giving up, where each costs a question.
MOST_NEAR_MISSES = 500
#: The same where one search yields them all, as `Oracle.candidates` does.
MOST_CANDIDATES = 200_000


class Minimum(NamedTuple):
    """The least score and a point that has it. With an `unknown`, `value` is only a lower bound."""

    value: Fraction
    point: Point
    unknown: Unknown | None


class Relaxed(NamedTuple):
    """The atom to put to the oracle, and a `lenient` one that allows for its tolerance.

    A witness that does not even break `lenient` is the solver's fault, and no near miss.
    """

    asked: Atom
    lenient: Atom


class Referee:
    """`name` is the solver's, for messages."""

    def __init__(self, scorer: Scorer, oracle: Oracle, name: str) -> None:
        self.scorer, self.oracle, self.name = scorer, oracle, name
        self.problem = scorer.problem
        self.relaxed = lru_cache(maxsize=256)(self._relax)

    def check(self, question: Question, budget: Budget) -> Answer:
        """Whether every point of the region meets the claim. Violated has a true witness."""
        answer: Answer = Holds()
        for atom in question.claim:
            found = self._check_atom(question.region, atom, budget)
            if isinstance(found, Violated):
                return found
            if isinstance(found, Unknown):
                answer = self.named(found)
        return answer

    def minimum(self, box: Box, direction: Direction, start: Point, budget: Budget) -> Minimum:
        """The exact minimum over a box, given any point of it."""
        scorer = self.scorer
        if (worst := scorer.worst_point(box, direction)) is not None:
            return Minimum(scorer.value(worst, direction), worst, None)
        found: list[tuple[Fraction, Point]] = []
        answer: Answer | None = None
        for answer in islice(self.oracle.minimize(box, direction, start, budget), MOST_CANDIDATES):
            if isinstance(answer, Violated):
                point = self.inside(answer, box)
                found.append((scorer.value(point, direction), point))
        if not found:
            return self._descend(box, direction, start, budget)
        value, point = min(found, key=lambda pair: pair[0])
        if isinstance(answer, Holds):
            return Minimum(value, point, None)
        return self._descend(box, direction, point, budget)

    def named(self, unknown: Unknown) -> Unknown:
        return Unknown(f"solver {self.name!r}: {unknown.reason}")

    def _descend(self, box: Box, direction: Direction, point: Point, budget: Budget) -> Minimum:
        """Ask for ever larger gains on the best point so far, then for any gain at all."""
        scorer = self.scorer
        value, floor = scorer.value(point, direction), scorer.floor(box, direction)
        gain = Fraction(0)
        while floor < value:
            answer = self._check_atom(box, Atom(direction, value - gain), budget)
            if isinstance(answer, Unknown):
                return Minimum(floor, point, self.named(answer))
            if isinstance(answer, Holds):
                floor, gain = max(floor, value - gain), Fraction(0)
            else:
                point = self.inside(answer, box)
                value, before = scorer.value(point, direction), value
                gain = min(2 * (before - value), (value - floor) / 2)
        return Minimum(value, point, None)

    def _relax(self, atom: Atom) -> Relaxed:
        exact = margins(self.problem, atom).sufficient
        tolerance, spacing = self.oracle.tolerance(atom.direction), self.problem.body.spacing
        if not tolerance:
            return Relaxed(exact, exact)
        bound = exact.bound + 2 * tolerance
        if spacing is not None and spacing > 4 * tolerance:
            bound = self.problem.halfway_below(exact)
        return Relaxed(Atom(atom.direction, bound), Atom(atom.direction, bound + 2 * tolerance))

    def _check_atom(self, box: Box, atom: Atom, budget: Budget) -> Answer:
        if budget.exhausted:
            return budget.shortfall()
        if (worst := self.scorer.worst_point(box, atom.direction)) is not None:
            return self._check_worst_point(worst, box, atom, budget)
        candidates = self.oracle.candidates(box, atom, budget)
        if candidates is not None:
            answer = self._judge(islice(candidates, MOST_CANDIDATES), box, atom, whole_score=False)
            if answer is not None:
                return answer
        answers = islice(self._ask_around_misses(box, atom, budget), MOST_NEAR_MISSES)
        answer = self._judge(answers, box, atom, whole_score=True)
        assert answer is not None
        return answer

    def _judge(
        self, answers: Iterator[Answer], box: Box, atom: Atom, *, whole_score: bool
    ) -> Answer | None:
        """The first answer that is no near miss.

        Each near miss stands for a part of the box. With `whole_score`, all of that part has the
        same scores. Without it, only the two outputs that the atom compares are the same, so if
        the other classes' scores could change the verdict, the result is None.
        """
        lenient = self.relaxed(atom).lenient
        for answer in answers:
            if not isinstance(answer, Violated):
                return answer
            point = self.inside(answer, box)
            if self.scorer.breaks(point, atom):
                return answer
            if not self.scorer.breaks(point, lenient):
                raise self._fault("a false witness, which meets the claim")
            if not whole_score and self.scorer.depends_on_other_classes(point, atom):
                return None
        return Unknown("too many points lie within rounding error of the threshold")

    def _check_worst_point(self, worst: Point, box: Box, atom: Atom, budget: Budget) -> Answer:
        """The worst point decides. An external solver is asked as well, and must agree."""
        value = self.scorer.value(worst, atom.direction)
        if not self.oracle.built_in:
            asked, lenient = self.relaxed(atom)
            answer = self.oracle.check(box, asked, budget.deadline)
            if isinstance(answer, Unknown):
                return answer
            if isinstance(answer, Holds) and not atom.admits(value):
                raise self._fault("a false proof: a corner of the box breaks the claim")
            if isinstance(answer, Violated) and lenient.admits(value):
                raise self._fault("a false witness, where every point meets the claim")
        return Holds() if atom.admits(value) else Violated(worst)

    def _ask_around_misses(self, box: Box, atom: Atom, budget: Budget) -> Iterator[Answer]:
        """After each near miss, ask about what lies outside its cells, one feature at a time."""
        grid, asked, pending = self.problem.grid, self.relaxed(atom).asked, [box]
        while pending:
            part = pending.pop()
            answer = self.oracle.check(part, asked, budget.deadline)
            if isinstance(answer, Holds):
                continue
            yield answer
            assert isinstance(answer, Violated)
            same = self.scorer.same_score_cells(self.inside(answer, part), atom)
            pending += [part._replace(cells=rest) for rest in grid.outside_of(part.cells, same)]
        yield Holds()

    def inside(self, answer: Violated, box: Box) -> Point:
        """The answer's witness, once it is shown to be a point of the box."""
        point, start = answer.witness, self.problem.grid.start
        if point is None or np.shape(point.cells) != (len(start) - 1,):
            raise self._fault("no usable witness")
        cells = point.cells
        if not (((start[:-1] <= cells) & (cells < start[1:])).all() and box.cells[cells].all()):
            raise self._fault("a false witness, which lies outside the box")
        return point

    def _fault(self, what: str) -> SolverError:
        return SolverError(f"solver {self.name!r} returned {what}")
