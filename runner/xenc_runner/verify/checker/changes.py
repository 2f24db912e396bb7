"""What each feature of a row may change to, and what that costs."""

import math
from fractions import Fraction
from typing import NamedTuple

from xenc_runner.verify.checker.semantics import Span, cells_between, missing_cell
from xenc_schemas.model import Feature


class Move(NamedTuple):
    """One feature goes from the single value in `own` to any in `allowed`.

    A change between numbers costs `weight` times its size over `width`, and may overshoot by
    `overshoot`. Any other change costs `weight`, and so does every change if `width` is None.
    `codes` are the only numbers that the feature has, if it lists them.
    """

    feature: Feature
    own: Span
    allowed: Span
    weight: Fraction
    width: Fraction | None
    overshoot: float
    codes: list[float] | None

    def cells(self) -> list[int]:
        """The positions of the allowed cells."""
        return [cell for cell in range(self.feature.cell_count) if self.allowed.cells >> cell & 1]

    def is_number(self, cell: int) -> bool:
        return self.feature.categories is None and 1 << cell != missing_cell(self.feature)

    def may_be_shortened(self) -> bool:
        """Whether its new number may lie a little past the cheapest, to be a short decimal."""
        return self.width is not None and not self.allowed.whole

    def nearest(self, cell: int) -> float | None:
        """The allowed number of a cell that is nearest the row's, if the change has a size."""
        if self.width is None or not self.is_number(cell):
            return None
        cuts, low, high = self.feature.cuts, self.allowed.low, self.allowed.high
        if cell > 0:
            low = max(low, cuts[cell - 1])
        if cell < len(cuts):
            high = min(high, math.nextafter(cuts[cell], -math.inf))
        if self.allowed.whole:
            low, high = math.ceil(low), math.floor(high)
        return min(max(self.own.low, low), high)

    def cost(self, number: float | None) -> Fraction:
        """Of a change to a number, or to anything else."""
        if number is None or self.width is None:
            return self.weight
        return self.weight * abs(Fraction(number) - Fraction(self.own.low)) / self.width

    def overshot(self, number: float) -> float:
        """The furthest that a change to this number may go."""
        whole = self.allowed.whole
        if self.width is None or number == self.own.low:
            return number
        if number > self.own.low:
            furthest = min(number + self.overshoot, self.allowed.high)
            return math.floor(furthest) if whole else furthest
        furthest = max(number - self.overshoot, self.allowed.low)
        return math.ceil(furthest) if whole else furthest

    def landings(self, cell: int) -> int:
        """The cells that every change to this one can be in, once it has overshot."""
        if (nearest := self.nearest(cell)) is None:
            return 1 << cell
        low, high = sorted((nearest, self.overshot(nearest)))
        return cells_between(self.feature, low, high, self.allowed.whole) & self.allowed.cells


class Quota(NamedTuple):
    """At most so many of these features may change."""

    features: frozenset[int]
    most: int


class Changes(NamedTuple):
    """The changes that are within the quotas, and that cost `most_cost` or less if that is set."""

    moves: list[Move]
    quotas: list[Quota]
    most_cost: Fraction | None
