"""What a model computes. A set of one feature's cells is a bit mask, and a box a list of spans."""

import ctypes
import math
import struct
from bisect import bisect_right
from fractions import Fraction
from itertools import accumulate
from typing import NamedTuple

from xenc_schemas.base import Value
from xenc_schemas.claim import DOWN, UP, Atom, Direction
from xenc_schemas.domain import Limits
from xenc_schemas.model import PURE_STEP, Ensemble, Feature, Model


class Refusal(Exception):
    """The certificate does not prove the record."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Refusal(otherwise)


class Span(NamedTuple):
    cells: int
    low: float = -math.inf
    high: float = math.inf
    whole: bool = False


def single(number: float) -> float:
    return float(struct.unpack("f", struct.pack("f", number))[0])


def point(feature: Feature, value: Value, *, linear: bool) -> Span:
    """The span that holds one value."""
    if value is None or (linear and value == feature.sentinel):
        return Span(1 << feature.cell_count - 1)
    if feature.categories is None:
        number = float(value)
        require(not math.isnan(number), "a value is NaN")
        return Span(1 << bisect_right(feature.cuts, number), number, number)
    hits = [label == value for label in feature.categories]
    texts = {str(label).removesuffix(".0") for label in feature.categories}
    require(any(hits) or str(value).removesuffix(".0") not in texts, "a label has the wrong type")
    if feature.spans is not None:
        hits = [low <= float(value) < end for low, end in feature.spans]
    return Span(1 << [*hits, True].index(True))


def between(feature: Feature, low: float, high: float, whole: bool) -> int:
    """The cells that hold a number, or a whole number, from `low` to `high`."""
    first, last = bisect_right(feature.cuts, low), bisect_right(feature.cuts, high)
    gaps = (
        cell
        for cell in range(first + 1, last * whole)
        if math.ceil(feature.cuts[cell - 1]) >= feature.cuts[cell]
    )
    return (2 << last) - (1 << first) - sum(1 << cell for cell in gaps) if low <= high else 0


def domain(feature: Feature, limits: Limits, *, linear: bool) -> Span:
    missing = (feature.missing and limits.missing is not False) << feature.cell_count - 1
    listed = [point(feature, label, linear=False) for label in limits.categories or []]
    if feature.categories is not None:
        every = (1 << len(feature.categories) + feature.other) - 1
        return Span(
            missing | (every if limits.categories is None else sum({s.cells for s in listed}))
        )
    low = -math.inf if limits.low is None else limits.low
    high = math.inf if limits.high is None else limits.high
    listed = [span for span in listed if low <= span.low <= high]
    if limits.categories is not None:
        numbers = [span.low for span in listed]
        low, high = min(numbers, default=math.inf), max(numbers, default=-math.inf)
    if limits.integer:
        low = math.ceil(low) if math.isfinite(low) else low
        high = math.floor(high) if math.isfinite(high) else high
    if linear and feature.sentinel is not None and low <= feature.sentinel <= high:
        missing = 2  # the sentinel is a way to be missing, and not a number
        if low == feature.sentinel:
            low = low + 1 if limits.integer else math.nextafter(low, math.inf)
        if high == feature.sentinel:
            high = high - 1 if limits.integer else math.nextafter(high, -math.inf)
    cells = between(feature, low, high, limits.integer) & (sum({s.cells for s in listed}) or -1)
    return Span(missing | cells, low, high, limits.integer)


def widened(feature: Feature, span: Span, own: Span) -> Span:
    """The domain's span, stretched to hold the row's value."""
    if own.low != own.high:
        return span._replace(cells=span.cells | own.cells)
    whole = span.whole and (math.isinf(own.low) or own.low.is_integer())
    bounds = (min(span.low, own.low), max(span.high, own.low), whole)
    added = 0 if bounds == span[1:] else between(feature, *bounds) & ~between(feature, *span[1:])
    return Span(span.cells | own.cells | added, *bounds)


def class_atoms(model: Model, outcome: int) -> list[Atom]:
    """What it takes to predict a class by position; the position after the last is a rejection."""
    rule = model.decision
    if rule.task != "binary":
        rivals = [k for k in range(len(rule.classes)) if k != outcome]
        return [Atom(Direction(outcome, k), Fraction(0), k < outcome, True) for k in rivals]
    low, high = map(Fraction, rule.reject or (rule.cutoff, rule.cutoff))
    lower = Atom(DOWN, -low, bool(rule.reject) or rule.upper_at_tie, True)
    upper = Atom(UP, high, bool(rule.reject) or not rule.upper_at_tie, True)
    return [[lower], [upper], [Atom(UP, low, False, True), Atom(DOWN, -high, False, True)]][outcome]


class Trees:
    """An ensemble with its leaves as whole multiples of `2**-bits`."""

    def __init__(self, model: Model, ensemble: Ensemble) -> None:
        self.model, self.ensemble = model, ensemble
        self.single = ensemble.arithmetic == "float32"
        self.width, self.bias, self.values = ensemble.width, ensemble.bias, ensemble.leaves
        if ensemble.rival_leaves is not None:  # summed like a second output
            self.width, self.bias = 2, ensemble.bias * 2
            self.values = [
                v for pair in zip(ensemble.leaves, ensemble.rival_leaves, strict=True) for v in pair
            ]
        ratios = [value.as_integer_ratio() for value in (*self.values, *self.bias)]
        self.bits = max(bottom for _, bottom in ratios).bit_length() + 64
        self.leaves = [(top << self.bits) // bottom for top, bottom in ratios]  # then the biases
        self.scale = ensemble.divisor << self.bits
        self.step = math.gcd(*self.leaves) or 1
        self.step &= -self.step
        self.right = [
            sum((1 << b) - (1 << a) for a, b in zip(t.right[::2], t.right[1::2], strict=True))
            for t in ensemble.tests
        ]
        self.error = self._rounding_allowance()
        self.ties = (
            Fraction(8 * 2.0 ** (-23 if self.single else -52) / model.decision.slope)
            * model.decision.compares_probabilities
        )

    def _rounding_allowance(self) -> Fraction:
        """Half a unit in the last place of the largest possible partial sum, for each addition."""
        digits, count = 24 if self.single else 53, len(self.values)
        low, high = self.leaves[count:], self.leaves[count:]
        error, end = [0] * len(low), 0
        sizes = dict.fromkeys(range(-len(self.ensemble.splits) - len(self.ensemble.roots), 0), 1)
        for node in reversed(range(len(self.ensemble.splits))):
            sizes[node] = sizes[self.ensemble.left[node]] + sizes[self.ensemble.right[node]]
        for root, first in zip(self.ensemble.roots, self.ensemble.outputs, strict=True):
            start, end = end, end + sizes[root] * self.width
            for k in range(first, first + self.width):
                own = self.leaves[start + k - first : end : self.width]
                low[k], high[k] = low[k] + min(own), high[k] + max(own)
                largest = max(-low[k], high[k]) + error[k]
                if largest >= self.step << digits - 1:  # otherwise the sum is exact
                    error[k] += 1 << largest.bit_length() - digits - 1
        self.largest = Fraction(max(-min(low), *high) + max(error), self.scale)
        return Fraction(max(error), self.scale)

    def scores(self, box: list[Span]) -> tuple[list[Fraction], list[float]]:
        """The exact and the library's scores, at the lowest cell of each span."""
        ensemble, cells = self.ensemble, [span.cells & -span.cells for span in box]
        exact, library = self.leaves[len(self.values) :], list(self.bias)
        for node, first in zip(ensemble.roots, ensemble.outputs, strict=True):
            while node >= 0:
                test = ensemble.splits[node]
                goes_right = cells[ensemble.tests[test].feature] & self.right[test]
                node = ensemble.right[node] if goes_right else ensemble.left[node]
            for k, leaf in enumerate(range(~node * self.width, -node * self.width), first):
                exact[k] += self.leaves[leaf]
                library[k] += self.values[leaf]
                library[k] = single(library[k]) if self.single else library[k]
        means = [total / ensemble.divisor for total in library]
        return [Fraction(total, self.scale) for total in exact], means

    def meets(self, atom: Atom, exact: list[Fraction], library: list[float]) -> bool:
        """Whether a point with these scores meets an atom."""
        if not atom.library:
            return atom.admits(sum(sign * exact[k] for k, sign in atom.direction.terms()))
        if len(library) == 1:
            return atom.admits(sum(sign * library[0] for _, sign in atom.direction.terms()))
        if self.ensemble.rival_leaves is not None:
            return (library[0] > library[1]) == (atom.direction == UP)
        if self.model.decision.compares_probabilities:
            expf, rounded = ctypes.CDLL(None).expf, single if self.single else float
            expf.argtypes, expf.restype = [ctypes.c_float], ctypes.c_float
            library = [score / self.model.decision.link_divisor for score in library]
            powers = [
                (expf if self.single else math.exp)(rounded(s - max(library))) for s in library
            ]
            library = [rounded(power / rounded([*accumulate(powers)][-1])) for power in powers]
        return library.index(max(library)) == atom.direction.plus

    def is_pure(self, leaf: int) -> bool:
        """Whether the library adds this leaf to others like it with no rounding."""
        values = self.values[leaf * self.width : (leaf + 1) * self.width]
        whole = self.ensemble.rival_leaves is None or values[1] == 1 - values[0]
        return whole and all(abs(value) <= 1 and value % PURE_STEP == 0 for value in values)

    def least_safe(self, atom: Atom, *, pure: bool = False) -> int:
        """The least exact score, in leaves' units, at which the atom is sure to hold.

        With `pure`, that is for points whose leaves are all pure.
        """
        require(not pure or not (self.single or self.ties or any(self.bias)), "no sum is pure")
        error, step = (
            (Fraction(0), int(Fraction(PURE_STEP) * 2**self.bits))
            if pure
            else (self.error, self.step)
        )
        slack, divided = Fraction(0), self.ensemble.divisor > 1
        if atom.library and len(self.bias) > 1:
            slack = 2 * error + self.ties + self.largest * (divided and error > 0) / 2**52
            if (
                self.ensemble.rival_leaves is not None and not pure
            ):  # the sums add to 1, but for gaps
                pairs = zip(self.leaves[:-2:2], self.leaves[1:-2:2], strict=True)
                gap = Fraction(max(abs(a + b - (1 << self.bits)) for a, b in pairs), 1 << self.bits)
                slack = (slack + gap + Fraction(gap > 0, 2**52)) / 2
            atom = atom._replace(bound=atom.bound + slack, strict=atom.strict or slack > 0)
        elif atom.library:
            slack = error
            if divided:  # the mean is rounded too, so the edge is midway to the next double
                beside = math.nextafter(atom.bound, math.inf if atom.strict else -math.inf)
                require(atom.bound == float(atom.bound), "a library atom's bound is not a double")
                atom = atom._replace(bound=(atom.bound + Fraction(beside)) / 2, strict=True)
            atom = atom._replace(bound=atom.bound + slack)
        return int(atom.least_multiple(Fraction(step, self.scale)) * self.scale)
