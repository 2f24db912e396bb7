"""The part of a pair's scores that is a sum over features, whose least value needs no search."""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from xenc_encoder.floats import exact_along
from xenc_runner.audit.pair import Pair, Side, cell_masks, point_in
from xenc_runner.audit.trees import cells_in
from xenc_runner.core.point import Point
from xenc_schemas.claim import Box, Direction
from xenc_schemas.formula import Formula, evaluate


class Weighted(NamedTuple):
    """One model's score along a direction, times a factor."""

    side: Side
    direction: Direction
    factor: Fraction = Fraction(1)


class Slope(NamedTuple):
    weight: Fraction
    formula: Formula

    def at(self, number: float) -> Fraction:
        return self.weight * Fraction(evaluate(self.formula, number))


class Term(NamedTuple):
    """What a feature adds while it is in one cell."""

    constant: Fraction = Fraction(0)
    slopes: tuple[Slope, ...] = ()

    def plus(self, constant: Fraction, slope: Slope | None) -> "Term":
        slopes = list(self.slopes)
        if slope is not None:
            alike = sum(own.weight for own in slopes if own.formula == slope.formula)
            slopes = [own for own in slopes if own.formula != slope.formula]
            slopes.append(Slope(slope.weight + alike, slope.formula))
        return Term(self.constant + constant, tuple(own for own in slopes if own.weight))

    def least(self, low: float, high: float) -> tuple[Fraction, float]:
        """A bound over some numbers, and the better end. With one slope, that end has the bound."""
        if not self.slopes:
            return self.constant, min(max(0.0, low), high)
        lows, highs = ([slope.at(end) for slope in self.slopes] for end in (low, high))
        bound = self.constant + sum(map(min, lows, highs))
        return bound, low if sum(lows) <= sum(highs) else high


class Additive:
    """A sum of weighted scores, without their trees. `terms` is by joint feature and its cell."""

    def __init__(self, pair: Pair, parts: Sequence[Weighted]) -> None:
        self.pair, self.bias = pair, Fraction(0)
        terms: dict[int, dict[int, Term]] = defaultdict(lambda: defaultdict(Term))
        for side, direction, factor in parts:
            grid, addends = side.problem.grid, side.addends
            self.bias += factor * exact_along(addends.bias, direction) / addends.trees.divisor
            for feature in np.flatnonzero(addends.with_terms(grid)).tolist():
                weight = factor * exact_along(addends.weights[feature], direction)
                slope = Slope(weight, grid.features[feature].formula)
                own_terms = terms[side.columns[feature]]
                for cell, own in enumerate((grid.start[feature] + side.cell_of[feature]).tolist()):
                    constant = factor * exact_along(addends.constants[own], direction)
                    present = own != grid.missing[feature]
                    own_terms[cell] = own_terms[cell].plus(constant, slope if present else None)
        self.terms = {
            feature: dict(own)
            for feature, own in sorted(terms.items())
            if any(term != Term() for term in own.values())
        }

    def options(self, box: Box) -> dict[int, dict[int, tuple[Fraction, float]]]:
        """`Term.least` for each feature and each cell that the box allows it."""
        grid = self.pair.grid
        lows, highs = (ends.tolist() for ends in grid.spans(box))
        allowed, starts = cell_masks(grid, box), grid.start.tolist()
        return {
            feature: {
                cell: own[cell].least(lows[starts[feature] + cell], highs[starts[feature] + cell])
                for cell in cells_in(allowed[feature])
            }
            for feature, own in self.terms.items()
        }

    def climbing(
        self, options: dict[int, dict[int, tuple[Fraction, float]]]
    ) -> dict[tuple[int, int], Fraction]:
        """What the ladder's feature and its twin add together, for each pair of their cells.

        It is 0 where the only way to their least values goes down the ladder.
        """
        ((original, twin),) = self.pair.twins.items()
        rank = {cell: position for position, cell in enumerate(self.pair.ladder or ())}
        found = {}
        for before, (first, start) in options[original].items():
            for after, (second, end) in options[twin].items():
                rises = (rank[before], start) <= (rank[after], end)
                found[before, after] = first + second if rises else Fraction(0)
        return found

    @property
    def has_ladder(self) -> bool:
        return self.pair.ladder is not None and bool(self.terms)

    def least(self, box: Box, start: Point) -> tuple[Fraction, Point]:
        """A bound over a box, and a point like `start` that comes near it or reaches it."""
        options, grid = self.options(box), self.pair.grid
        total = self.bias
        if self.has_ladder:
            climbing = self.climbing(options)
            best = min(climbing, key=climbing.__getitem__)
            chosen = dict(zip(options, best, strict=True))
            total += climbing[best]
        else:
            chosen = {feature: min(own, key=own.__getitem__) for feature, own in options.items()}
            total += sum(options[feature][cell][0] for feature, cell in chosen.items())
        cells = start.cells.copy()
        for feature, cell in chosen.items():
            cells[feature] = grid.start[feature] + cell
        return total, self.lowest_in(box, Point(cells, start.numbers))

    def lowest_in(self, box: Box, point: Point) -> Point:
        """The point in the same cells whose numbers make the sum least."""
        grid = self.pair.grid
        point = point_in(grid, box, point.cells, point.numbers)
        assert point.numbers is not None
        for feature, own in self.terms.items():
            cell = int(point.cells[feature])
            term = own[cell - int(grid.start[feature])]
            if term.slopes:
                point.numbers[feature] = term.least(*grid.span(cell, box))[1]
        return point
