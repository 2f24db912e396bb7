"""The three answers to a question."""

from dataclasses import dataclass
from typing import NoReturn, TypeAlias

from xenc_runner.core.point import Point


class _Answer:
    def __bool__(self) -> NoReturn:
        raise TypeError("an answer has three values; test which it is with isinstance")


@dataclass(frozen=True)
class Holds(_Answer):
    """No point of the region breaks the claim."""


@dataclass(frozen=True)
class Violated(_Answer):
    """This point breaks it. An oracle may give None where the family knows the worst point."""

    witness: Point | None = None


@dataclass(frozen=True)
class Unknown(_Answer):
    """The question was not settled."""

    reason: str = "the time limit was reached"


Answer: TypeAlias = Holds | Violated | Unknown


def witness_in(answer: Answer) -> Point | None:
    return answer.witness if isinstance(answer, Violated) else None


def first_unknown(*answers: Answer | None) -> Unknown | None:
    return next((answer for answer in answers if isinstance(answer, Unknown)), None)
