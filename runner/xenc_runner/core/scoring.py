"""Evaluating a model at points, both exactly and as its library does."""

from abc import ABC, abstractmethod
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from xenc_encoder.cells import Grid, locate
from xenc_encoder.problem import Problem
from xenc_runner.core.point import Point
from xenc_schemas.base import Floats, Ints, Mask
from xenc_schemas.claim import Atom, Box, Claim, Direction


class Scores(NamedTuple):
    """For each row: the exact scores as doubles, the library's, and the class by position."""

    exact: Floats
    library: Floats
    outcomes: Ints


def along(scores: Floats, direction: Direction) -> Floats:
    """Some scores, whose first axis is the output, combined in a direction."""
    plus, minus = direction
    if minus is None:
        return np.asarray(scores[plus])
    if plus is None:
        return np.asarray(-scores[minus])
    return np.asarray(scores[plus] - scores[minus])


def cells_of(grid: Grid, numbers: Floats) -> Ints:
    """The cell of every value of some rows."""
    within_features = [*map(locate, grid.features, numbers.T)]
    return grid.start[:-1] + np.column_stack(within_features)


class Scorer(ABC):
    """The defaults suit any model whose score depends on cells alone, and is not rounded."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @abstractmethod
    def scores(self, cells: Ints, numbers: Floats) -> Scores: ...

    @abstractmethod
    def value(self, point: Point, direction: Direction) -> Fraction:
        """The exact score."""

    def locate(self, numbers: Floats) -> Ints:
        """The cell of every value of some rows."""
        return cells_of(self.problem.grid, numbers)

    def too_large(self, numbers: Floats) -> Mask | None:
        """The values of some rows that cannot be scored, if the family has such a limit."""
        return None

    def breaks(self, point: Point, atom: Atom) -> bool:
        return not atom.admits(self.value(point, atom.direction))

    def floor(self, box: Box, direction: Direction) -> Fraction:
        """A bound that no point of the box is under, found without search."""
        return -len(direction.terms()) * Fraction(self.problem.body.magnitude(box))

    def worst_point(self, box: Box, direction: Direction) -> Point | None:
        """The point with the least score, in a family that needs no search to find it."""
        return None

    def same_score_cells(self, point: Point, atom: Atom) -> Mask:
        """A box of cells around a point, in all of which the atom is judged as it is there."""
        cells = ~self.problem.body.used[self.problem.grid.feature]
        cells[point.cells] = True
        return cells

    def depends_on_other_classes(self, point: Point, atom: Atom) -> bool:
        """Whether two classes are so close that the others' scores decide between them."""
        return False

    def losses(self, row: Point, domain: Box, direction: Direction) -> list[Fraction] | None:
        """What freeing each feature can take from the score, in a family where those add up."""
        return None

    def furthest_end(
        self, box: Box, claim: Claim, feature: int, limit: float, share: Fraction
    ) -> float:
        """How far toward `limit` a feature that the box fixes at a number may move in its cell.

        It may use `share` of the room that the claim leaves. The referee checks the result.
        """
        return float(box.low[feature])
