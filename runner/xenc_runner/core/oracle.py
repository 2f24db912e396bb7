"""What a back end implements."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import NoReturn, Self, TypeAlias

from xenc_encoder.problem import Problem
from xenc_runner.core.scoring import Point
from xenc_schemas.claim import Atom, Box, Direction


class _Answer:
    def __bool__(self) -> NoReturn:
        raise TypeError("an answer has three values; test which it is with isinstance")


@dataclass(frozen=True)
class Holds(_Answer):
    """No point of the box breaks the atom."""


@dataclass(frozen=True)
class Violated(_Answer):
    """This point breaks it. For a linear model it may be None: the worst corner is judged."""

    witness: Point | None = None


@dataclass(frozen=True)
class Unknown(_Answer):
    reason: str = "the time limit was reached"


Answer: TypeAlias = Holds | Violated | Unknown


class Oracle(ABC):
    """Answers questions about the exact score of one model. Only `check` is required.

    An oracle need not guard against the library's rounding, or re-check its own witnesses: the
    referee does both. Every oracle but the built-in one runs in a process of its own, which is
    killed at the deadline.
    """

    #: Whether a set that the built-in search has proved needs no second proof from this oracle.
    accepts_builtin_proofs = False

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @abstractmethod
    def check(self, box: Box, atom: Atom, deadline: float) -> Answer:
        """Look for a point of the box that breaks the atom. `deadline` is in `time.monotonic`."""

    def tolerance(self, direction: Direction) -> Fraction:
        """How far the solver's idea of a score may be from the truth; 0 for an exact solver."""
        return Fraction(0)

    def minimize(
        self, box: Box, direction: Direction, start: Point, deadline: float
    ) -> Iterator[Answer]:
        """A short cut to the least score: yield good points, then Holds if the least was one."""
        return iter(())

    def sweep(self, box: Box, atom: Atom, deadline: float) -> Iterator[Answer] | None:
        """A short cut past near misses: yield a point of every region that may break the atom.

        Here alone the atom can be a `library` one.
        """
        return None

    def prepare(self) -> None:  # noqa: B027
        """Do any slow setting up, before a row's time starts."""

    def close(self) -> None:  # noqa: B027
        """Free the solver."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
