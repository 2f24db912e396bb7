"""An ensemble's leaves as 64-bit integers, on which the built-in search computes exactly.

Each leaf is rounded down to a whole number of units, once as it is and once negated, and each
tree's least leaf is taken out. So an integer score is never negative and never above the exact
one. What the rounding took is kept as a *remainder*.

**No integer overflows.** Let `cap` be twice the greatest value, so that it bounds what one tree
adds to a score, and hold every price from 0 to `cap`. With T trees and S splits:

- a score, or any part of one, is from 0 to T * cap;
- the trees' paths cost at most (T + S) * cap, and the left edges' prices come to S * cap at most;
- each split adds at most `cap` to the size of a cell's earnings, or of the change between two
  cells', and only those of one feature, so the features collect at most S * cap in size;
- a tree's regret is at most the cost of one of its paths, so a cell's penalty is at most
  (T + S) * cap.

Every number in the kernels is a sum of some of these, and smaller than 4 * (T + S) * cap in size.
The unit is the finest power of two that keeps that product under 2**61, and `IntegerLeaves`
checks it on the integers themselves. Thresholds are clamped to the range of the scores.
"""

import math
from fractions import Fraction
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from xenc_encoder.families.trees.forest import Forest
from xenc_encoder.problem import Problem
from xenc_runner.core.margins import least_mean, margins
from xenc_runner.families.trees.kernels.layout import INEXACT_BITS, SUMMAND
from xenc_schemas.base import Array, Floats, Ints
from xenc_schemas.claim import Atom, Direction
from xenc_schemas.model import PURE_STEP

_ROOM_BITS = 61
_QUANTUM = INEXACT_BITS + 1  # an exact value is a multiple of this many units


class Thresholds(NamedTuple):
    """An atom on integer scores. The first three fields are those of the kernels' TARGET."""

    witness_below: int
    likely_below: int
    holds_from: int
    relies_on_lowering: bool  # whether `holds_from` is right only because impure leaves are lowered


class IntegerLeaves:
    """The unit is `2**exponent`. `values` has a row of zeros, then two rows for each leaf column.

    Forests of mostly pure leaves tie often, and exactly. There each impure leaf is lowered by the
    library's rounding error as well, so that ties of pure leaves need no slack.
    """

    def __init__(self, problem: Problem, forest: Forest) -> None:
        self.problem, self.forest = problem, forest
        self.impure = None if problem.model.decision.rounds_scores else forest.impure
        lowering = Fraction(0)
        if self.impure is not None:
            lowering = 3 * Fraction(problem.body.decision_slack) * forest.ensemble.divisor

        low, high = forest.extremes(forest.leaves)
        spread = float((high - low).max())
        self.has_votes = spread >= 0.5 and float((forest.leaves % 1 == 0).mean()) > 0.5
        terms = 4 * (len(forest) + len(forest.test))
        greatest = spread + float(lowering) + (1 if self.has_votes else 0)
        largest = max(2 * terms * greatest, float(np.abs(forest.leaves).max()))
        self.exponent = math.frexp(largest)[1] - (_ROOM_BITS - 1)
        self.scale = Fraction(2) ** -self.exponent
        self.has_votes &= self.scale >= _QUANTUM
        #: The multiple to which a bound may be rounded up: one vote, in a forest.
        self.step = int(self.scale) if self.has_votes else 1

        self._lowering = math.ceil(lowering * self.scale / _QUANTUM) * _QUANTUM
        most_remainder = 2 * len(forest) * (self._lowering + 2 * _QUANTUM)
        self.fraction_bits = min(48, _ROOM_BITS - most_remainder.bit_length())
        self._fill_rows()
        self.cap = 2 * int(self.values.max())
        if terms * self.cap >= 2**_ROOM_BITS or self.fraction_bits < 0:
            raise OverflowError("the leaves do not fit the search's integers")
        #: Whether leaves that are equal and exact in one direction are alike to the library too.
        self.merging_keeps_library_sums = not self.has_votes or (
            forest.ensemble.width == 1
            and (forest.ensemble.rival_leaves is None or self.impure is not None)
        )
        self.thresholds = lru_cache(maxsize=1024)(self._thresholds)
        self._conversion = lru_cache(maxsize=4096)(self._new_conversion)
        self._output_totals = cache(self._new_output_totals)

    def _fill_rows(self) -> None:
        forest = self.forest
        rows = 1 + 2 * forest.ensemble.width
        self.values: Ints = np.zeros((rows, len(forest.leaves)), dtype=np.int64)
        self.remainders: Ints = np.zeros(self.values.shape, dtype=np.int64)
        #: Whether a value and its remainder together are always the exact leaf.
        self.is_exact = True
        self._taken_out = np.zeros((rows, len(forest)), dtype=np.int64)
        self._most_lost = np.zeros((rows, len(forest)), dtype=np.int64)
        has_splits = np.diff(forest.order.tree_splits) > 0
        for row in range(1, rows):
            column, negated = divmod(row - 1, 2)
            leaves = forest.leaves[:, column]
            values = self._round_down(-leaves if negated else leaves, row)
            least = forest.extremes(values)[0]
            # Votes stay multiples of the step, and the low bits still mark the inexact leaves.
            least[has_splits] &= -self.step
            self._taken_out[row] = least & -_QUANTUM
            self.values[row] = values - self._taken_out[row, forest.leaf_tree]
        if not self._most_lost.any():
            self.remainders = self.remainders[:0]

    def _round_down(self, leaves: Floats, row: int) -> Ints:
        """The leaves in units. An inexact one is 1 more than a multiple of the quantum."""
        quanta = np.ldexp(leaves, -self.exponent) / _QUANTUM
        too_small = (np.abs(quanta) < 2.0**-500) & (leaves != 0)  # scaling may have rounded these
        quanta[too_small] = np.copysign(2.0**-500, leaves[too_small])
        whole = np.floor(quanta)
        values: Ints = whole.astype(np.int64) * _QUANTUM
        lost = np.where(whole == quanta, 0, INEXACT_BITS)
        if self.impure is not None:
            lost[self.impure] = INEXACT_BITS + self._lowering
        if lost.any():
            fine = np.ldexp(quanta * _QUANTUM, self.fraction_bits)
            self.is_exact &= bool((fine == np.floor(fine)).all())
            fraction = np.ldexp((quanta - whole) * _QUANTUM, self.fraction_bits).astype(np.int64)
            self.remainders[row] = (lost << self.fraction_bits) + fraction
            self._most_lost[row] = self.forest.extremes(np.where(lost > 0, lost + _QUANTUM, 0))[1]
        return values - lost

    def summands(self, direction: Direction) -> Array:
        """The trees that bear on a direction, each with where its two rows of values start."""
        plus, minus = self._rows(direction.plus, 1), self._rows(direction.minus, -1)
        trees = np.flatnonzero(plus | minus)
        summands = np.zeros(len(trees), SUMMAND)
        summands["root"] = self.forest.roots[trees]
        summands["plus"] = plus[trees] * len(self.forest.leaves)
        summands["minus"] = minus[trees] * len(self.forest.leaves)
        return summands

    def _rows(self, output: int | None, sign: int) -> Ints:
        """For each tree, the row of values that it adds to this output with this sign, or 0."""
        if output is None:
            return np.zeros(len(self.forest), dtype=np.int64)
        column = output - self.forest.outputs
        has_output = (column >= 0) & (column < self.forest.ensemble.width)
        return np.where(has_output, 2 * column + (1 if sign > 0 else 2), 0)

    def _new_output_totals(self, output: int, sign: int) -> tuple[Fraction, int]:
        """One output's part of `offset` and of `rounding_loss`."""
        entries = (self._rows(output, sign), np.arange(len(self.forest)))
        bias = sign * Fraction(self.forest.ensemble.bias[output]) * self.scale
        return bias + sum(self._taken_out[entries].tolist()), int(self._most_lost[entries].sum())

    def offset(self, direction: Direction) -> Fraction:
        """The units that every integer score in this direction leaves out."""
        first, *others = (self._output_totals(*term)[0] for term in direction.terms())
        return sum(others, first)

    def rounding_loss(self, direction: Direction) -> int:
        """No point's remainders add up to more units than this."""
        return sum(self._output_totals(*term)[1] for term in direction.terms())

    def exact_score(self, direction: Direction, units: int, fraction: int) -> Fraction:
        """A score as the model has it, from the two integers in which the kernels give it."""
        factor, constant, denominator = self._conversion(direction)
        return Fraction(((units << self.fraction_bits) + fraction) * factor + constant, denominator)

    def _new_conversion(self, direction: Direction) -> tuple[int, int, int]:
        """`exact_score` as a line over one denominator, since sums of fractions are slow."""
        unit = 1 / (self.scale * self.forest.ensemble.divisor)
        factor, constant = unit / 2**self.fraction_bits, self.offset(direction) * unit
        denominator = math.lcm(factor.denominator, constant.denominator)
        return int(factor * denominator), int(constant * denominator), denominator

    def _thresholds(self, atom: Atom) -> Thresholds:
        direction, divisor = atom.direction, self.forest.ensemble.divisor
        offset, loss = self.offset(direction), self.rounding_loss(direction)

        def least_meeting(exact: Atom) -> int:
            units = exact.bound * divisor * self.scale - offset
            least = int(exact._replace(bound=units).least_multiple(Fraction(1)))
            return max(-1, min(least, self.cap * len(self.forest) + loss + 1))

        necessary, sufficient = margins(self.problem, atom)
        witness_below, holds_from = least_meeting(necessary) - loss, least_meeting(sufficient)
        if atom.library and self.impure is not None:
            mean = least_mean(atom, Fraction(PURE_STEP) / divisor)
            pure = least_meeting(Atom(direction, mean))
            lowest = min(pure, holds_from)
            return Thresholds(witness_below, lowest, lowest, pure < holds_from)
        likely_below = holds_from if necessary == sufficient else witness_below
        return Thresholds(witness_below, likely_below, holds_from, relies_on_lowering=False)
