"""Linear models. The least score of a box is at a corner, so every box is judged directly."""

import math
from fractions import Fraction
from functools import lru_cache
from itertools import accumulate

from xenc_runner.verify.checker import semantics
from xenc_runner.verify.checker.changes import Changes
from xenc_runner.verify.checker.families.linear_refutations import Refuter
from xenc_runner.verify.checker.semantics import Span, Spans, missing_cell, require
from xenc_schemas.base import Value
from xenc_schemas.certificate import Proof, Refutation
from xenc_schemas.claim import UP, Atom, Direction
from xenc_schemas.domain import Limits
from xenc_schemas.formula import evaluate
from xenc_schemas.model import Ensemble, Feature, Linear, ModelRecord

_NUMBERS = 1  # the one cell that holds all the numbers of a feature with a weight
_RANGE_SLACK = 1e-5  # a range may stop short by this share of its end or of the domain's width


def _along(by_output: list[float], direction: Direction) -> Fraction:
    return sum((sign * Fraction(by_output[k]) for k, sign in direction.terms()), Fraction(0))


def _has_sentinel(feature: Feature, low: float, high: float) -> bool:
    return feature.sentinel is not None and low <= feature.sentinel <= high


class LinearFamily:
    """A sentinel is a way to be missing, and not a number."""

    def __init__(self, model: ModelRecord, linear: Linear) -> None:
        self.features, self.linear = model.features, linear
        self.ensemble = Ensemble(linear.bias, linear.arithmetic, [], [], [], [], [], [], [])
        self.first_cells = [0, *accumulate(feature.cell_count for feature in model.features)]
        # A record's boxes differ from each other in a span or two.
        self._least_term = lru_cache(maxsize=8 * len(model.features))(self._term)

    def term(self, feature: int, cell: int, direction: Direction) -> tuple[Fraction, Fraction]:
        constant = weight = Fraction(0)
        if self.linear.constants:
            constant = _along(self.linear.constants[self.first_cells[feature] + cell], direction)
        if 1 << cell == _NUMBERS:
            weight = _along(self.linear.weights[feature], direction)
        return constant, weight

    def safe(self, atom: Atom) -> Atom:
        return atom._replace(library=False)

    def point(self, feature: Feature, value: Value) -> Span:
        return semantics.point(feature, None if value == feature.sentinel else value)

    def domain(self, feature: Feature, limits: Limits) -> Span:
        cells, low, high, whole = semantics.domain(feature, limits)
        if not _has_sentinel(feature, low, high):
            return Span(cells, low, high, whole)
        if low == feature.sentinel:
            low = low + 1 if whole else math.nextafter(low, math.inf)
        if high == feature.sentinel:
            high = high - 1 if whole else math.nextafter(high, -math.inf)
        numbers = semantics.cells_between(feature, low, high, whole)
        return Span(numbers | missing_cell(feature), low, high, whole)

    def probes(self, box: Spans, witnesses: list[Spans]) -> list[Spans]:
        return [box]

    def least(self, probe: Spans, direction: Direction) -> Fraction:
        total = _along(self.linear.bias, direction)
        for feature, span in enumerate(probe):
            total += self._least_term(feature, span, direction)
        return total

    def _term(self, feature: int, span: Span, direction: Direction) -> Fraction:
        """The least that one feature adds to the score."""
        linear, cells = self.linear, range(self.features[feature].cell_count)
        terms = {cell: Fraction(0) for cell in cells if span.cells & (1 << cell)}
        weight = _along(linear.weights[feature], direction)
        if weight and span.cells & _NUMBERS:
            end = span.low if weight > 0 else span.high
            terms[0] = weight * Fraction(evaluate(self.features[feature].formula, end))
        if linear.constants:
            for cell in terms:
                terms[cell] += _along(linear.constants[self.first_cells[feature] + cell], direction)
        return min(terms.values())

    def meets(self, probe: Spans, atoms: list[Atom]) -> bool:
        return all(atom.admits(self.least(probe, atom.direction)) for atom in atoms)

    def library_score(self, row: Spans) -> float:
        return float(self.least(row, UP))

    def check_holds(self, box: Spans, claim: list[Atom], proofs: list[tuple[Atom, Proof]]) -> None:
        atoms = [*claim, *(atom for atom, _ in proofs)]
        require(self.meets(box, atoms), "a point that the reason covers breaks the claim")

    def check_none(self, changes: Changes, atoms: list[Atom], refutation: Refutation) -> None:
        biases = [_along(self.linear.bias, atom.direction) for atom in atoms]
        Refuter(changes, atoms, biases, self._term).check(refutation)

    def check_range(self, feature: Feature, domain: Span, span: Span) -> None:
        if feature.cuts:
            semantics.require_whole_cells(feature, domain, span)
        if _has_sentinel(feature, span.low, span.high):
            require(span.cells & missing_cell(feature), "a range holds a sentinel")

    def extensions(self, feature: Feature, domain: Span, span: Span) -> list[Span]:
        if feature.cuts:  # a bin's numbers all score alike
            return []
        found = []
        width = domain.high - domain.low
        for end, beyond in semantics.just_beyond(domain, span, _RANGE_SLACK, width):
            # A range without missing values cannot grow past the sentinel.
            blocked = _has_sentinel(feature, min(end, beyond), max(end, beyond))
            if span.cells & missing_cell(feature) or not blocked:
                found.append(Span(_NUMBERS, beyond, beyond))
        return found
