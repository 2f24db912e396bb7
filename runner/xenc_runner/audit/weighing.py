"""For two models without trees, the mixture of their scores whose least value is greatest."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from xenc_runner.audit.additive import Additive, Term, Weighted
from xenc_runner.audit.pair import Pair
from xenc_runner.core.point import Point
from xenc_schemas.base import Ints
from xenc_schemas.claim import Atom, Box

_HALVINGS = 50


class Weighing(NamedTuple):
    """The first score plus `factor` times the second is least at both points.

    One is the lower for the first score, and the other for the second.
    """

    factor: Fraction
    low_for_first: Point
    low_for_second: Point


class Weigher:
    def __init__(self, pair: Pair, atoms: tuple[Atom, Atom]) -> None:
        self.pair = pair
        self.parts = [
            Additive(pair, [Weighted(side, atom.direction)])
            for side, atom in zip(pair.sides, atoms, strict=True)
        ]
        self.rooms = np.array(
            [float(part.bias - atom.bound) for part, atom in zip(self.parts, atoms, strict=True)]
        )

    def best(self, box: Box) -> Weighing:
        """Floats choose the factor. Any factor gives a true bound, which the caller works out."""
        grid = self.pair.grid
        cells = np.repeat(np.flatnonzero(box.cells), 2)
        features = grid.feature[cells]
        lows, highs = grid.spans(box)
        numbers = np.where(np.arange(len(cells)) % 2, highs[cells], lows[cells])
        numbers = np.where(np.isinf(numbers), np.clip(0.0, lows[cells], highs[cells]), numbers)
        ends = list(zip(features.tolist(), cells - grid.start[features], numbers, strict=True))
        values = np.array([[_value(part, *end) for end in ends] for part in self.parts])
        firsts = np.flatnonzero(np.diff(features, prepend=-1))

        def cheapest(share: float) -> Ints:
            return np.lexsort(((1 - share) * values[0] + share * values[1], features))[firsts]

        low, high = 0.0, 1.0
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            first, second = self.rooms + values[:, cheapest(middle)].sum(axis=1)
            low, high = (middle, high) if second > first else (low, middle)
        share = (low + high) / 2
        factor = Fraction(share / (1 - share))
        simple = factor.limit_denominator(1000)  # exact where one score is a multiple of the other
        if abs(simple - factor) < 1e-9 * factor:
            factor = simple
        one, other = (Point(cells[own], numbers[own]) for own in (cheapest(low), cheapest(high)))
        return Weighing(factor, one, other)


def _value(part: Additive, feature: int, cell: int, number: float) -> float:
    term = part.terms.get(feature, {}).get(cell, Term())
    return float(term.constant + sum(slope.at(number) for slope in term.slopes))
