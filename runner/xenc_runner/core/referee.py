"""Stands between algorithms and back ends, so that every solver gives the same answer.

A back end looks for a point that breaks an atom or comes within a slack of it; finding none means
that the atom holds. The referee judges each point that it finds, exactly or in the library's
arithmetic. One that does not break the atom is a near miss, and the rest of the box is asked.
"""

from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from xenc_runner.core.margins import margins
from xenc_runner.core.oracle import Answer, Holds, Oracle, Unknown, Violated
from xenc_runner.core.scoring import Point, Scorer
from xenc_runner.families.linear.scorer import LinearScorer
from xenc_schemas.claim import Atom, Box, Claim, Direction
from xenc_schemas.errors import SolverError

if TYPE_CHECKING:
    from xenc_runner.families.trees.scorer import TreeScorer

SPLIT_MISSES, SWEPT_MISSES = 500, 200_000


class Least(NamedTuple):
    """The least score and a point that has it. With a `doubt`, `value` is only a lower bound."""

    value: Fraction
    point: Point
    doubt: str | None = None


class Referee:
    def __init__(self, scorer: Scorer, oracle: Oracle, name: str) -> None:
        self.scorer, self.oracle, self.name = scorer, oracle, name
        self.problem = scorer.problem
        self._question = lru_cache(maxsize=256)(self._new_question)

    def check(self, box: Box, claim: Claim, deadline: float) -> Answer:
        """Whether every point of the box meets the claim. A witness here is always a true one."""
        answer: Answer = Holds()
        for atom in claim:
            found = self._check_atom(box, atom, deadline)
            if isinstance(found, Violated):
                return found
            answer = found if isinstance(found, Unknown) else answer
        return answer

    def least(self, box: Box, direction: Direction, start: Point, deadline: float) -> Least:
        """The exact minimum over a box, given any point of it."""
        scorer = self.scorer
        if isinstance(scorer, LinearScorer):
            corner = scorer.corner(box, direction)
            return Least(scorer.value(corner, direction), corner)
        found: list[tuple[Fraction, Point]] = []
        answer: Answer | None = None
        for answer in islice(self.oracle.minimize(box, direction, start, deadline), SWEPT_MISSES):
            if isinstance(answer, Violated):
                point = self._inside(answer, box)
                found.append((scorer.value(point, direction), point))
        value, point = min(found or [(scorer.value(start, direction), start)], key=lambda f: f[0])
        if isinstance(answer, Holds):
            return Least(value, point)

        floor, leap = scorer.floor(box, direction), Fraction(0)
        while floor < value:  # ask for ever larger gains, then for any gain at all
            answer = self._check_atom(box, Atom(direction, value - leap), deadline)
            if isinstance(answer, Unknown):
                return Least(floor, point, answer.reason)
            if isinstance(answer, Holds):
                floor, leap = max(floor, value - leap), Fraction(0)
            else:
                point = self._inside(answer, box)
                value, before = scorer.value(point, direction), value
                leap = min(2 * (before - value), (value - floor) / 2)
        return Least(value, point)

    def _new_question(self, atom: Atom) -> tuple[Atom, Atom]:
        """The atom to ask, and one that every true candidate breaks."""
        safe = margins(self.problem, atom)[1]
        tolerance, spacing = self.oracle.tolerance(atom.direction), self.problem.spacing
        if not tolerance:
            return safe, safe
        bound = safe.bound + 2 * tolerance
        if spacing is not None and spacing > 4 * tolerance:
            bound = cast(Fraction, self.problem.halfway_below(safe))
        return Atom(atom.direction, bound), Atom(atom.direction, bound + 2 * tolerance)

    def _check_atom(
        self, box: Box, atom: Atom, deadline: float, *, may_sweep: bool = True
    ) -> Answer:
        asked, lenient = self._question(atom)
        if isinstance(self.scorer, LinearScorer):
            return self._check_corner(self.scorer, box, atom, deadline)
        swept = self.oracle.sweep(box, atom, deadline) if may_sweep else None
        answers = swept or self._split(box, asked, atom, deadline)
        for answer in islice(answers, SWEPT_MISSES if swept else SPLIT_MISSES):
            if not isinstance(answer, Violated):
                return answer
            point = self._inside(answer, box)
            if self.scorer.breaks(point, atom):
                return answer
            if not self.scorer.breaks(point, lenient):
                raise self._fault("a false witness, which meets the claim")
            if swept and cast("TreeScorer", self.scorer).hangs_on_others(point, atom):
                return self._check_atom(box, atom, deadline, may_sweep=False)
        return Unknown("too many points lie within rounding error of the threshold")

    def _check_corner(self, scorer: LinearScorer, box: Box, atom: Atom, deadline: float) -> Answer:
        asked, lenient = self._question(atom)
        answer = self.oracle.check(box, asked, deadline)
        if isinstance(answer, Unknown) or self.oracle.accepts_builtin_proofs:
            return answer
        corner = scorer.corner(box, atom.direction)
        value = scorer.value(corner, atom.direction)
        if isinstance(answer, Holds) and not atom.admits(value):
            raise self._fault("a false proof: a corner of the box breaks the claim")
        if isinstance(answer, Violated) and lenient.admits(value):
            raise self._fault("a false witness, where every point meets the claim")
        return Holds() if atom.admits(value) else Violated(corner)

    def _split(self, box: Box, asked: Atom, atom: Atom, deadline: float) -> Iterator[Answer]:
        """After each near miss, ask what lies outside its region, one feature at a time."""
        grid, pending = self.problem.grid, [box]
        while pending:
            part = pending.pop()
            answer = self.oracle.check(part, asked, deadline)
            if isinstance(answer, Holds):
                continue
            yield answer
            point = self._inside(cast(Violated, answer), part)
            region = cast("TreeScorer", self.scorer).region(point, atom)
            inner = part.cells.copy()
            for feature in np.unique(grid.feature[inner & ~region]).tolist():
                own, rest = grid.of(feature), inner.copy()
                rest[own] &= ~region[own]
                inner[own] &= region[own]
                pending.append(part._replace(cells=rest))
        yield Holds()

    def _inside(self, answer: Violated, box: Box) -> Point:
        point, start = answer.witness, self.problem.grid.start
        if point is None or np.shape(point.cells) != (len(start) - 1,):
            raise self._fault("no usable witness")
        cells = point.cells
        if not (((start[:-1] <= cells) & (cells < start[1:])).all() and box.cells[cells].all()):
            raise self._fault("a false witness, which lies outside the box")
        return point

    def _fault(self, what: str) -> SolverError:
        return SolverError(f"solver {self.name!r} returned {what}")
