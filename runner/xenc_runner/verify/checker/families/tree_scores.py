"""An ensemble's scores, exact and as its library rounds them, and how far the two can differ."""

import ctypes
import math
import struct
from fractions import Fraction
from typing import NamedTuple

from xenc_runner.verify.checker.semantics import require, run_of_cells
from xenc_schemas.claim import UP, Atom, Direction
from xenc_schemas.model import PURE_STEP, Decision, Ensemble

_SPARE_BITS = 64  # so that a proof's prices can be finer than the leaves


def to_float32(number: float) -> float:
    return float(struct.unpack("f", struct.pack("f", number))[0])


def _expf(number: float) -> float:
    """The C library's single-precision exponential, which is the one that XGBoost calls."""
    expf = ctypes.CDLL(None).expf
    expf.argtypes, expf.restype = [ctypes.c_float], ctypes.c_float
    return float(expf(number))


class PointScores(NamedTuple):
    """A point's score for each output."""

    exact: list[Fraction]
    library: list[float]

    def along(self, direction: Direction) -> Fraction:
        return sum((sign * self.exact[k] for k, sign in direction.terms()), Fraction(0))


class Trees:
    """An ensemble with its leaves as whole numbers of *units*, each `2**-bits`.

    A binary forest's `rival_leaves` are summed like a second output.
    """

    def __init__(self, decision: Decision, ensemble: Ensemble) -> None:
        self.decision, self.ensemble = decision, ensemble
        self.is_float32 = ensemble.arithmetic == "float32"
        self.width, self.bias, self.leaves = ensemble.width, ensemble.bias, ensemble.leaves
        if ensemble.rival_leaves is not None:
            pairs = zip(ensemble.leaves, ensemble.rival_leaves, strict=True)
            self.leaves = [value for pair in pairs for value in pair]
            self.width, self.bias = 2, [*ensemble.bias, *ensemble.bias]

        ratios = [value.as_integer_ratio() for value in (*self.bias, *self.leaves)]
        self.bits = max(denominator for _, denominator in ratios).bit_length() + _SPARE_BITS
        units = [(numerator << self.bits) // denominator for numerator, denominator in ratios]
        self.bias_units, self.leaf_units = units[: len(self.bias)], units[len(self.bias) :]
        self.units_per_score = ensemble.divisor << self.bits
        common = math.gcd(*units) or 1
        self.spacing = common & -common  # the greatest power of two that divides every sum

        self.right_cells = [
            sum(map(run_of_cells, test.right[::2], test.right[1::2])) for test in ensemble.tests
        ]
        self.rounding_error, self.largest_score = self._rounding_error()
        self.tie_gap = self._tie_gap()

    def _tie_gap(self) -> Fraction:
        """Scores further apart than this never tie in what the library compares."""
        decision, epsilon = self.decision, 2.0**-23 if self.is_float32 else 2.0**-52
        if not decision.rounds_scores:
            return Fraction(0)
        if decision.link == "softmax" and decision.compares_probabilities:
            return Fraction(8 * epsilon / decision.slope)
        gap = 4 * Fraction(epsilon) * self.largest_score  # from dividing or scaling the scores
        if decision.link == "sigmoids":  # the logistic flattens as the lower of two scores rises
            second = decision.slope * (sorted(self.highest)[-2] / self.units_per_score)
            lowest = decision.slope * (max(self.lowest) / self.units_per_score)
            require(second < 33 and lowest > -701, "two classes' probabilities may saturate")
            gap += Fraction(6 * epsilon * (1 + math.exp(second)) / decision.slope)
        return gap

    def _leaf_counts(self) -> list[int]:
        """How many leaves each tree has."""
        ensemble = self.ensemble
        under: dict[int, int] = {}  # by split; a leaf is absent, and counts as 1
        for split in reversed(range(len(ensemble.splits))):
            under[split] = under.get(ensemble.left[split], 1) + under.get(ensemble.right[split], 1)
        return [under.get(root, 1) for root in ensemble.roots]

    def _rounding_error(self) -> tuple[Fraction, Fraction]:
        """How far the library's score can be from the exact one, and how large it can be.

        Each addition errs by at most half a unit in the last place of the largest possible sum.
        """
        digits = 24 if self.is_float32 else 53
        lowest, highest = list(self.bias_units), list(self.bias_units)
        error, start = [0] * len(self.bias), 0
        for count, first_output in zip(self._leaf_counts(), self.ensemble.outputs, strict=True):
            end = start + count * self.width
            for column in range(self.width):
                k, own = first_output + column, self.leaf_units[start + column : end : self.width]
                lowest[k] += min(own)
                highest[k] += max(own)
                size = max(-lowest[k], highest[k]) + error[k]
                if size >= self.spacing << (digits - 1):  # a smaller sum is exact
                    error[k] += 1 << (size.bit_length() - digits - 1)
            start = end
        self.lowest, self.highest = lowest, highest
        largest = max(-min(lowest), *highest) + max(error)
        return Fraction(max(error), self.units_per_score), Fraction(largest, self.units_per_score)

    def scores(self, cells: list[int]) -> PointScores:
        """The scores of a point, or of a box over which they do not vary."""
        ensemble = self.ensemble
        exact, library = list(self.bias_units), list(self.bias)
        for node, first_output in zip(ensemble.roots, ensemble.outputs, strict=True):
            while node >= 0:
                test = ensemble.splits[node]
                goes_right = cells[ensemble.tests[test].feature] & self.right_cells[test]
                node = ensemble.right[node] if goes_right else ensemble.left[node]
            for column in range(self.width):
                k, place = first_output + column, (-node - 1) * self.width + column
                exact[k] += self.leaf_units[place]
                library[k] += self.leaves[place]
                if self.is_float32:
                    library[k] = to_float32(library[k])
        return PointScores(
            [Fraction(total, self.units_per_score) for total in exact],
            [total / ensemble.divisor for total in library],
        )

    def meets(self, atom: Atom, scores: PointScores) -> bool:
        """Whether a point with these scores meets an atom."""
        if not atom.library:
            return atom.admits(scores.along(atom.direction))
        library = scores.library
        if len(library) == 1:
            return atom.admits(library[0] if atom.direction == UP else -library[0])
        if self.ensemble.rival_leaves is not None:
            upper_wins = library[0] > library[1]
            return upper_wins == (atom.direction == UP)
        decision = self.decision
        if decision.compares_shares_of:
            library = [score / decision.compares_shares_of for score in library]
        if decision.compares_probabilities and decision.link == "sigmoids":
            powers = [-decision.link_scale * (score / decision.link_divisor) for score in library]
            library = [1 / (1 + math.exp(min(power, 709))) for power in powers]
        elif decision.compares_probabilities:
            library = self._softmax(library)
        return library.index(max(library)) == atom.direction.plus

    def _softmax(self, scores: list[float]) -> list[float]:
        """The probabilities, rounded at each step as the library rounds them."""
        exp, rounded = (_expf, to_float32) if self.is_float32 else (math.exp, float)
        scores = [score / self.decision.link_divisor for score in scores]
        powers = [exp(rounded(score - max(scores))) for score in scores]
        total = 0.0
        for power in powers:  # not `sum`, which makes up for rounding as the library does not
            total += power
        return [rounded(power / rounded(total)) for power in powers]

    def is_pure(self, leaf: int) -> bool:
        """Whether the library adds this leaf to others like it with no rounding."""
        values = self.leaves[leaf * self.width : (leaf + 1) * self.width]
        if self.ensemble.rival_leaves is not None and values[1] != 1 - values[0]:
            return False
        return all(abs(value) <= 1 and value % PURE_STEP == 0 for value in values)

    def least_safe(self, atom: Atom, *, pure: bool = False) -> int:
        """The least exact score, in units, at which the atom holds despite rounding.

        With `pure`, that is for points whose leaves are all pure.
        """
        error, spacing = self.rounding_error, self.spacing
        if pure:
            can_round = self.is_float32 or self.tie_gap or any(self.bias)
            require(not can_round, "no sum is pure")
            error, spacing = Fraction(0), int(Fraction(PURE_STEP) * 2**self.bits)
        if atom.library and len(self.bias) > 1:
            margin = self._lead_margin(error, pure=pure)
            atom = atom._replace(bound=atom.bound + margin, strict=atom.strict or margin > 0)
        elif atom.library:
            atom = self._before_division(atom)
            atom = atom._replace(bound=atom.bound + error)
        least = atom.least_multiple(Fraction(spacing, self.units_per_score))
        return int(least * self.units_per_score)

    def _lead_margin(self, error: Fraction, *, pure: bool) -> Fraction:
        """The lead past which one sum beats another in the library too."""
        margin = 2 * error + self.tie_gap
        if self.ensemble.divisor > 1 and error > 0:  # dividing may round two sums together
            margin += self.largest_score / 2**52
        if self.ensemble.rival_leaves is None or pure:
            return margin
        # The score is one of two sums that add to 1, but for each leaf's shortfall. Its distance
        # from a half is then half of its lead.
        one = 1 << self.bits
        pairs = zip(self.leaf_units[::2], self.leaf_units[1::2], strict=True)
        shortfall = Fraction(max(abs(upper + lower - one) for upper, lower in pairs), one)
        if shortfall:
            margin += shortfall + Fraction(1, 2**52)
        return margin / 2

    def _before_division(self, atom: Atom) -> Atom:
        """A mean is rounded before it is compared, so the edge is midway to the next double."""
        if self.ensemble.divisor == 1:
            return atom
        require(atom.bound == float(atom.bound), "a library atom's bound is not a double")
        neighbour = math.nextafter(atom.bound, math.inf if atom.strict else -math.inf)
        return atom._replace(bound=(atom.bound + Fraction(neighbour)) / 2, strict=True)
