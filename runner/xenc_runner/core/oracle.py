"""What a back end implements."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from fractions import Fraction
from typing import Self

from xenc_encoder.problem import Problem
from xenc_runner.core.answers import Answer, Violated
from xenc_runner.core.budget import Budget
from xenc_runner.core.point import Point
from xenc_schemas.claim import Atom, Box, Direction
from xenc_schemas.goal import Goal


class Oracle(ABC):
    """Answers questions about the exact score of one model. Only `check` is required.

    An oracle need not guard against the library's rounding, or re-check its own witnesses: the
    referee does both. Every oracle but the built-in one runs in a process of its own, which is
    killed at the deadline.
    """

    #: Whether this is the family's own search, so that its batch prover may answer for it.
    built_in = False

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @abstractmethod
    def check(self, box: Box, atom: Atom, deadline: float) -> Answer:
        """Look for a point of the box that breaks the atom. `deadline` is in `time.monotonic`."""

    def tolerance(self, direction: Direction) -> Fraction:
        """How far the solver's idea of a score may be from the truth; 0 for an exact solver."""
        return Fraction(0)

    def minimize(
        self, box: Box, direction: Direction, start: Point, budget: Budget
    ) -> Iterator[Answer]:
        """A short cut to the least score: yield good points, then Holds if the least was one."""
        return iter(())

    def candidates(self, box: Box, atom: Atom, budget: Budget) -> Iterator[Answer] | None:
        """A short cut past near misses: yield a point from each part of the box that has one
        score and may break the atom, then Holds. Here alone the atom can be a `library` one.
        """
        return None

    def find(self, goal: Goal, deadline: float) -> Answer:
        """Look for a point of a goal whose atoms are exact and not shifted. Holds says "none".

        Any point of the region will do for a witness, as this default shows, but each that misses
        the goal costs further questions.
        """
        answer: Answer = Violated(Point(self.problem.grid.first_cells(goal.region.cells)))
        for condition in goal.conditions:
            answer = self.check(goal.region, condition.atom.negated(), deadline)
            if not isinstance(answer, Violated):
                break
        return answer

    def points(self, goal: Goal, budget: Budget) -> Iterator[Answer] | None:
        """A short cut for any goal, which keeps the promise of `core.seeking.points`."""
        return None

    def prepare(self) -> None:  # noqa: B027
        """Do any slow setting up, before a row's time starts."""

    def close(self) -> None:  # noqa: B027
        """Free the solver."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
