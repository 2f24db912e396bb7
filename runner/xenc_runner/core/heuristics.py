"""Fast guesses that every back end shares. No proof rests on one."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from xenc_encoder.problem import Problem
from xenc_runner.core.budget import Budget
from xenc_runner.core.point import Point
from xenc_runner.core.referee import Minimum
from xenc_schemas.base import Floats, Ints, Mask
from xenc_schemas.claim import Box, Claim, Direction


class RowGroup(NamedTuple):
    """Rows with one region and one outcome, and a claim for each."""

    cells: Ints
    numbers: Floats
    region: Box
    claims: Sequence[Claim]


class Deletions:
    """What feature deletion is expected to keep, by row. Every kept feature has a witness.

    `complete` rows reached the end of their order, so only their sufficiency is still open.
    `proved` ones are sufficient too, which only a `BatchProver` may say. `work` is what each
    row has cost the built-in search. An incomplete row's guess stands for the first `steps` of
    its order.
    """

    def __init__(self, kept: Mask) -> None:
        self.kept = kept
        self.complete: Mask = np.zeros(len(kept), dtype=bool)
        self.proved: Mask = np.zeros(len(kept), dtype=bool)
        self.steps: Ints = np.zeros(len(kept), dtype=np.int64)
        self.work: Ints = np.zeros(len(kept), dtype=np.int64)

    def refute(self, row: int, witness: Point, budget: Budget) -> None:
        """Guess again, after a witness against this row's guess."""
        self.complete[row] = False

    def witnesses(self, row: int) -> dict[int, Point]:
        """The witness of each kept feature, where they were recorded."""
        return {}

    def minima(self, row: int) -> dict[Direction, Minimum]:
        """A proved row's least scores, in those of the measured directions that were finished."""
        return {}

    def least_scores(self, row: int) -> dict[Direction, Fraction]:
        """The same without their points, which a family may be able to give for more directions."""
        return {direction: least.value for direction, least in self.minima(row).items()}


class Heuristics:
    """These defaults guess nothing, so every step goes to the oracle."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    def prepare(self, group: RowGroup) -> None:
        """Load or compile whatever these rows need, so that it is not on their clock."""

    def orders(
        self, group: RowGroup, *, try_several: bool = True, deadline: float = math.inf
    ) -> Ints:
        """For each row, the used features in an order that tends to leave few.

        It is deterministic, unless the deadline cuts the work short.
        """
        return np.flatnonzero(self.problem.body.used)[None].repeat(len(group.cells), axis=0)

    def guess(self, group: RowGroup, orders: Ints, budget: Budget, *, witnesses: bool) -> Deletions:
        return Deletions(self.problem.body.used[None].repeat(len(group.cells), axis=0))

    def approach(self, row: Point, witness: Point, region: Box, claim: Claim) -> Point:
        """A witness that changes no more features than this one, each as little as it can."""
        return witness

    def reach(self, box: Box, claim: Claim, start: Point, feature: int, outward: Ints) -> int:
        """How many of these cells of a feature come before one that is certain to break the claim.

        The other features stay in the box, as they are in `start`.
        """
        return len(outward)

    def lowest(self, box: Box, direction: Direction, start: Point, budget: Budget) -> Point:
        """A point of the box that is likely to have the least score."""
        return start
