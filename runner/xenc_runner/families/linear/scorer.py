"""Scores of a linear model, which are exact sums, and the worst corner of a box."""

import math
from fractions import Fraction
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from xenc_encoder import decision
from xenc_encoder.cells import locate
from xenc_encoder.families.linear.coefficients import Coefficients
from xenc_encoder.floats import exact_along, exact_sum, last_inside, last_meeting
from xenc_encoder.problem import Problem
from xenc_runner.core.point import Point
from xenc_runner.core.scoring import Scorer, Scores
from xenc_schemas import limits
from xenc_schemas.base import Floats, Ints, Mask
from xenc_schemas.claim import UP, Atom, Box, Claim, Direction
from xenc_schemas.formula import evaluate

_UNDERFLOW = 1e-280  # below it, a product's rounding error may not be a double


def _halves(values: Floats) -> tuple[Floats, Floats]:
    """Veltkamp's split into two numbers of 26 bits, whose products are exact."""
    scaled = values * (2.0**27 + 1)
    high = scaled - (scaled - values)
    return high, values - high


class Corner(NamedTuple):
    """A box's worst point, what each feature and the bias add there, and the box's magnitude."""

    cells: Ints
    numbers: Floats
    contributions: Floats
    bias: float
    magnitude: float


class LinearScorer(Scorer):
    def __init__(self, problem: Problem, coefficients: Coefficients) -> None:
        super().__init__(problem)
        self.coefficients, self.grid = coefficients, problem.grid
        self._weights = coefficients.weights.T
        self._weight_halves = _halves(self._weights)
        self._has_constants = coefficients.constants.any()
        self._many_cells = np.flatnonzero(~problem.body.continuous).tolist()
        self._has_bins = any(feature.cuts for feature in self.grid.features)
        self._domain_corner = lru_cache(maxsize=2**10)(self._new_domain_corner)
        self._choice = lru_cache(maxsize=2**16)(self._worst_cell)

    def locate(self, numbers: Floats) -> Ints:
        cells = self.grid.start[:-1] + np.isnan(numbers)
        for index in self._many_cells:
            cells[:, index] = self.grid.start[index] + locate(
                self.grid.features[index], numbers[:, index]
            )
        return cells

    def _parts(self, cells: Ints, numbers: Floats) -> Floats:
        """By row and output, doubles whose exact sum is the score."""
        present = self.coefficients.factors(numbers)[:, None]
        (high, low), (weight_high, weight_low) = _halves(present), self._weight_halves
        products = present * self._weights
        errors = high * weight_high - products + high * weight_low + low * weight_high
        biases = self.coefficients.biases[None, :, None].repeat(len(cells), axis=0)
        parts = [products, errors + low * weight_low, biases]
        if self._has_constants:
            parts.append(self.coefficients.constants[cells].transpose(0, 2, 1))
        return np.concatenate(parts, axis=2)

    def scores(self, cells: Ints, numbers: Floats) -> Scores:
        parts = self._parts(cells, numbers)
        sums = map(math.fsum, parts.reshape(-1, parts.shape[2]).tolist())
        scores = np.fromiter(sums, float).reshape(parts.shape[:2])
        model = self.problem.model
        outcomes = decision.outcomes(model, scores)
        # Rounding keeps order, so only a tie in doubles needs a closer look.
        if model.decision.task == "multiclass":
            ties = (scores.max(axis=1, keepdims=True) - scores < _UNDERFLOW).sum(axis=1) > 1
        else:
            edges = model.decision.reject or (model.decision.cutoff,)
            ties = (np.abs(scores - edges) < _UNDERFLOW).any(axis=1)
        if model.decision.classes:
            for row in np.flatnonzero(ties):
                outcomes[row] = self._exact_outcome(Point(cells[row], numbers[row]))
        return Scores(scores, scores, outcomes)

    def _exact_outcome(self, point: Point) -> int:
        rule, outcome = self.problem.model.decision, 0
        while any(self.breaks(point, atom) for atom in decision.class_claim(rule, outcome)):
            outcome += 1
        return outcome

    def value(self, point: Point, direction: Direction) -> Fraction:
        assert point.numbers is not None
        return self.values(point.cells[None], point.numbers[None], direction)[0]

    def values(self, cells: Ints, numbers: Floats, direction: Direction) -> list[Fraction]:
        """The exact score of each of some points."""
        factors = self.coefficients.factors(numbers)[:, None]
        nonzero = (factors != 0) & (self._weights != 0)
        if (nonzero & (np.abs(factors * self._weights) < _UNDERFLOW)).any():
            bias, terms = self.coefficients.bias(direction), partial(self.term, direction=direction)
            return [
                sum(map(terms, *row), bias)
                for row in zip(cells.tolist(), numbers.tolist(), strict=True)
            ]
        parts = self._parts(cells, numbers)
        signed = np.concatenate([sign * parts[:, k] for k, sign in direction.terms()], axis=1)
        return [*map(exact_sum, signed.tolist())]

    def term(self, cell: int, number: float, direction: Direction) -> Fraction:
        """What one feature adds."""
        feature = self.grid.feature[cell]
        weight = exact_along(self.coefficients.weights[feature], direction)
        constant = exact_along(self.coefficients.constants[cell], direction)
        if not weight or cell == self.grid.missing[feature]:
            return constant
        return constant + weight * Fraction(self.factor(feature, number))

    def factor(self, feature: int, number: float) -> float:
        """What the feature's weights multiply."""
        return evaluate(self.grid.features[feature].formula, float(number))

    def contributions(self, cells: Ints, numbers: Floats, direction: Direction) -> Floats:
        """`term` for every value of some points, in doubles."""
        weights, constants = self.coefficients.weights, self.coefficients.constants
        present = self.coefficients.factors(numbers)
        total = np.zeros(cells.shape)
        for output, sign in direction.terms():
            total += sign * (present * weights[:, output] + constants[cells, output])
        return total

    def too_large(self, numbers: Floats) -> Mask:
        sizes = np.fmax(np.abs(numbers), np.abs(self.coefficients.factors(numbers)))
        return np.asarray(sizes > limits.MAGNITUDE)

    def losses(self, row: Point, domain: Box, direction: Direction) -> list[Fraction]:
        corner = self.worst_point(domain, direction)
        assert row.numbers is not None and corner.numbers is not None
        own = zip(row.cells.tolist(), row.numbers.tolist(), strict=True)
        worst = zip(corner.cells.tolist(), corner.numbers.tolist(), strict=True)
        return [
            self.term(*before, direction) - self.term(*after, direction)
            for before, after in zip(own, worst, strict=True)
        ]

    def furthest_end(
        self, box: Box, claim: Claim, feature: int, limit: float, share: Fraction
    ) -> float:
        start, end, whole = float(box.low[feature]), limit, bool(box.whole[feature])
        sign = 1 if limit > start else -1
        for atom in claim:
            cost = -sign * exact_along(self.coefficients.weights[feature], atom.direction)
            if cost > 0:
                room = self.floor(box, atom.direction) - atom.bound
                edge = sign * Fraction(self.factor(feature, start)) + share * room / cost
                strict = atom.strict
                if self.grid.features[feature].formula:
                    last = self.last_number(feature, Atom(UP, -edge, strict), -sign, start, end)
                    if last == end:
                        continue
                    edge, strict = sign * Fraction(last), False
                if edge <= sign * end:
                    end = last_inside(edge, sign, start, strict=strict, whole=whole)
        return end

    def last_number(self, feature: int, atom: Atom, sign: int, start: float, limit: float) -> float:
        """The furthest number toward `limit` whose factor, times `sign`, meets the atom."""
        return last_meeting(lambda x: atom.admits(sign * self.factor(feature, x)), start, limit)

    def floor(self, box: Box, direction: Direction) -> Fraction:
        return self.value(self.worst_point(box, direction), direction)

    def worst_point(self, box: Box, direction: Direction) -> Point:
        """The point of the box with the least score."""
        grid = self.grid
        slopes = sum(sign * self._weights[k] for k, sign in direction.terms())
        numbers = np.where(np.less(slopes, 0), box.high, box.low)
        numbers = np.where(np.isinf(numbers), np.clip(0.0, box.low, box.high), numbers)
        allowed = np.flatnonzero(box.cells)
        first = np.searchsorted(allowed, grid.start)
        cells = allowed[first[:-1]]
        for index in np.flatnonzero(first[1:] - first[:-1] > 1).tolist():
            options = tuple(allowed[first[index] : first[index + 1]].tolist())
            number = 0.0 if grid.categorical[index] else float(numbers[index])
            cells[index] = self._choice(options, number, direction)
        numbers = np.where(self.problem.body.continuous, numbers, self._numbers_in(cells, box))
        return Point(cells, np.where(cells == grid.missing, np.nan, numbers))

    def corner(self, box: Box, direction: Direction) -> Corner:
        """The worst point, in the form that deletion needs. The domain's are kept."""
        if box is self.problem.domain:
            return self._domain_corner(direction)
        return self._new_corner(box, direction)

    def _new_domain_corner(self, direction: Direction) -> Corner:
        return self._new_corner(self.problem.domain, direction)

    def _new_corner(self, box: Box, direction: Direction) -> Corner:
        cells, numbers = self.worst_point(box, direction)
        assert numbers is not None
        bias, size = float(self.coefficients.bias(direction)), self.coefficients.magnitude(box)
        return Corner(cells, numbers, self.contributions(cells, numbers, direction), bias, size)

    def _numbers_in(self, cells: Ints, box: Box) -> Floats:
        """A category's code, or a bin's allowed number that is nearest zero."""
        if not self._has_bins:
            return self.grid.low[cells]
        low, high = self.grid.spans(box)
        return np.where(self.grid.categorical, self.grid.low[cells], np.clip(0, low, high)[cells])

    def _worst_cell(self, options: tuple[int, ...], number: float, direction: Direction) -> int:
        return min(options, key=lambda cell: self.term(cell, number, direction))
