"""Evaluating a model at points, both exactly and as its library does."""

from abc import ABC, abstractmethod
from fractions import Fraction
from typing import NamedTuple

from xenc_encoder.families.trees.forest import Forest
from xenc_encoder.problem import Problem
from xenc_schemas.base import Floats, Ints
from xenc_schemas.claim import Atom, Box, Direction


class Point(NamedTuple):
    """A cell for each feature. Only a linear model needs the numbers within them."""

    cells: Ints
    numbers: Floats | None = None


class Scores(NamedTuple):
    """For each row: the exact scores as doubles, the library's, and the class by position."""

    exact: Floats
    library: Floats
    outcomes: Ints


class Scorer(ABC):
    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @abstractmethod
    def locate(self, numbers: Floats) -> Ints:
        """The cell of every value of some rows."""

    @abstractmethod
    def scores(self, cells: Ints, numbers: Floats) -> Scores: ...

    @abstractmethod
    def value(self, point: Point, direction: Direction) -> Fraction:
        """The exact score."""

    @abstractmethod
    def breaks(self, point: Point, atom: Atom) -> bool: ...

    @abstractmethod
    def floor(self, box: Box, direction: Direction) -> Fraction:
        """A bound that no point of the box is under, found without search."""


def scorer_for(problem: Problem) -> Scorer:
    if isinstance(problem.body, Forest):
        from xenc_runner.families.trees.scorer import TreeScorer

        return TreeScorer(problem, problem.body)
    from xenc_runner.families.linear.scorer import LinearScorer

    return LinearScorer(problem, problem.body)
