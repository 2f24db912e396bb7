"""Fast hints that every back end shares: orders, guessed explanations and nearby witnesses."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from xenc_runner.core.scoring import Point, Scorer
from xenc_schemas.base import Floats, Ints, Mask
from xenc_schemas.claim import Box, Claim, Direction


class Group(NamedTuple):
    """Rows with one domain and one outcome, and a claim for each."""

    cells: Ints
    numbers: Floats
    domain: Box
    claims: Sequence[Claim]


class Guesses:
    """What deletion is expected to keep, by row. Every keep so far rests on a witness.

    `complete` rows reached the end of their order. The built-in search has proved `settled` ones.
    """

    kept: Mask
    complete: Mask
    settled: Mask

    def refute(self, row: int, witness: Point, deadline: float) -> None:
        """Guess again, after a witness against this row's guess."""
        self.complete[row] = False

    def witnesses(self, row: int) -> dict[int, Point]:
        """The witness behind each keep, where they were recorded."""
        return {}


class Guide(ABC):
    @abstractmethod
    def orders(self, group: Group, *, rehearse: bool = True) -> Ints:
        """For each row, the used features in an order that tends to leave few. Deterministic.

        With `rehearse`, several orders may be tried out.
        """

    @abstractmethod
    def least(
        self, group: Group, kept: Mask, directions: Sequence[Direction]
    ) -> list[list[Fraction]]:
        """By direction and row, the exact least score with the kept features fixed; or nothing."""

    @abstractmethod
    def guess(self, group: Group, orders: Ints, deadline: float, *, witnesses: bool) -> Guesses: ...

    @abstractmethod
    def approach(self, row: Point, witness: Point, domain: Box, claim: Claim) -> Point:
        """A witness that changes no more features than this one, each as little as it can."""

    def prepare(self, group: Group) -> None:  # noqa: B027
        """Load or compile whatever these rows need, so that it is not on their clock."""

    def reach(self, box: Box, claim: Claim, start: Point, feature: int, outward: Ints) -> int:
        """How many of these cells of a feature come before one that is certain to break the claim.

        The other features stay in the box, as they are in `start`.
        """
        return len(outward)

    def lowest(self, box: Box, direction: Direction, start: Point, deadline: float) -> Point:
        """A point of the box that is likely to have the least score."""
        return start


def guide_for(scorer: Scorer) -> Guide:
    from xenc_runner.families.linear.guide import LinearGuide
    from xenc_runner.families.linear.scorer import LinearScorer

    if isinstance(scorer, LinearScorer):
        return LinearGuide(scorer)
    from xenc_runner.families.trees.guide import TreeGuide
    from xenc_runner.families.trees.scorer import TreeScorer

    assert isinstance(scorer, TreeScorer)
    return TreeGuide(scorer)
