"""Claims about scores, and the boxes of inputs over which they are proved."""

import math
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from xenc_schemas.base import Floats, Mask


class Direction(NamedTuple):
    """The output `plus` less the output `minus`; either may be absent."""

    plus: int | None
    minus: int | None

    def terms(self) -> list[tuple[int, int]]:
        """Each output involved, with its sign."""
        return [(k, sign) for k, sign in ((self.plus, 1), (self.minus, -1)) if k is not None]


UP = Direction(0, None)
DOWN = Direction(None, 0)


class Atom(NamedTuple):
    """`direction >= bound`, or `>` if strict.

    A `library` atom is part of the prediction, so the library's own arithmetic decides it. Any
    other is about the exact score.
    """

    direction: Direction
    bound: Fraction
    strict: bool = False
    library: bool = False

    def admits(self, value: Fraction | float) -> bool:
        return value > self.bound if self.strict else value >= self.bound

    def negated(self) -> "Atom":
        """The atom that is met exactly where this one is broken."""
        direction = Direction(self.direction.minus, self.direction.plus)
        return Atom(direction, -self.bound, not self.strict, self.library)

    def least_multiple(self, step: Fraction) -> Fraction:
        """The least multiple of a step that the atom admits."""
        steps = self.bound / step
        return (math.floor(steps) + 1 if self.strict else math.ceil(steps)) * step


Claim: TypeAlias = tuple[Atom, ...]


class Box(NamedTuple):
    """A set of inputs: the `cells` allowed, and for each feature closed bounds on its numbers.

    A tree model's score depends on the cells alone. A linear model has one cell for all of a
    feature's numbers, so there the bounds do the work. `whole` marks whole-number features.
    """

    cells: Mask
    low: Floats
    high: Floats
    whole: Mask


class Question(NamedTuple):
    """Does every point of the region meet the claim?"""

    region: Box
    claim: Claim
