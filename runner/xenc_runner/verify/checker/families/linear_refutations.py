"""Checks a proof by branching that no allowed change meets all of some atoms of a linear model.

A leaf weighs the cost, the quotas and the atoms into one sum, which is at most 0 at any change that
would do. Each feature adds to it on its own, so its least value over the leaf is found directly.
"""

import heapq
import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cache, partial
from typing import NamedTuple

from xenc_runner.verify.checker.changes import Changes, Move
from xenc_runner.verify.checker.semantics import Span, Undecided, require
from xenc_schemas.certificate import MISSING_KEY, Refutation
from xenc_schemas.claim import Atom, Direction
from xenc_schemas.formula import evaluate, is_straight
from xenc_schemas.limits import MAGNITUDE

#: The least that a feature adds to a direction's score, over a span.
LeastTerm = Callable[[int, Span, Direction], Fraction]
_MOST_CUTS = 30_000


class _Outcome(NamedTuple):
    """Of one value: its cost, whether it is a change, and by atom its term after any overshoot."""

    cost: Fraction
    changed: bool
    terms: tuple[Fraction, ...]


class Refuter:
    """`biases` has the constant part of each atom's score."""

    def __init__(
        self, changes: Changes, atoms: list[Atom], biases: list[Fraction], term: LeastTerm
    ) -> None:
        self.changes, self.atoms, self.biases, self.term = changes, atoms, biases, term
        self._outcome = cache(self._new_outcome)

    def check(self, refutation: Refutation) -> None:
        weights = iter(refutation.weights)
        pending = [[(-math.inf, math.inf)] * len(self.changes.moves)]
        for step in refutation.steps:
            require(pending, "a proof has steps after its last leaf")
            box = pending.pop()
            if step < 0:
                closed = self._is_closed(box, [*map(Fraction, next(weights, []))])
                require(closed, "a bound leaves a cheaper change open")
                continue
            feature, key = refutation.splits[step // 2]
            sides, (low, high) = [list(box), list(box)], box[feature]
            sides[0][feature] = low, min(high, math.nextafter(key, -math.inf))
            sides[1][feature] = max(low, key), high
            pending += [sides[1 - step % 2], sides[step % 2]]
        require(not pending, "a branch of the proof is missing")

    def _is_closed(self, box: list[tuple[float, float]], weights: list[Fraction]) -> bool:
        changes, count = self.changes, len(self.atoms)
        shares, cost_weight = weights[:count], weights[count]
        quotas = list(zip(changes.quotas, weights[count + 1 :], strict=True))
        if changes.most_cost is None:
            cost_weight = Fraction(0)
        total = -cost_weight * (changes.most_cost or 0) - sum(w * quota.most for quota, w in quotas)
        for atom, bias, share in zip(self.atoms, self.biases, shares, strict=True):
            total += share * (atom.bound - bias)
        is_strict = any(
            atom.strict and share for atom, share in zip(self.atoms, shares, strict=True)
        )

        features = []
        for index, (move, (low, high)) in enumerate(zip(changes.moves, box, strict=True)):
            charge = sum((w for quota, w in quotas if index in quota.features), Fraction(0))
            weigh = partial(_weighed, shares, cost_weight, charge)
            if not (pieces := list(_pieces(move, low, high))):
                return True
            features.append(_Least(move, partial(self._outcome, index), weigh, pieces))
        total += sum(own.lower for own in features)
        for _ in range(_MOST_CUTS):
            if total > 0 or (total == 0 and is_strict):
                return True
            loosest = max(features, key=lambda own: own.looseness)
            if loosest.looseness <= 0 or loosest.looseness * len(features) < -float(total):
                return False
            total -= loosest.lower
            loosest.cut()
            total += loosest.lower
        raise Undecided("a curve needs too many cuts")

    def _new_outcome(self, index: int, key: float) -> _Outcome:
        move = self.changes.moves[index]
        if not _reads_number(move):
            cell = int(key)
            changed = move.own.cells != 1 << cell
            cost, span = move.cost(move.nearest(cell)), Span(move.landings(cell))
        elif key == MISSING_KEY:
            changed, cost, span = move.own.cells != 2, move.weight, Span(2)
        else:
            changed = not move.own.low == key == move.own.high
            low, high = sorted((key, move.overshot(key)))
            cost, span = move.cost(key), Span(1, low, high)
        terms = tuple(self.term(index, span, atom.direction) for atom in self.atoms)
        return _Outcome(cost if changed else Fraction(0), changed, terms)


def _reads_number(move: Move) -> bool:
    return move.feature.categories is None and not move.feature.cuts


def _pieces(move: Move, low: float, high: float) -> Iterator[tuple[float, float]]:
    """The feature's keys between two, as closed ranges. None has the row's number inside it."""
    allowed, own = move.allowed, move.own
    single: list[float] = [*move.cells()]
    if _reads_number(move):
        single = [MISSING_KEY] if allowed.cells & 2 else []
    if _reads_number(move) and allowed.cells & 1:
        first, last = max(low, allowed.low), min(high, allowed.high)
        left_out = [] if move.feature.sentinel is None else [move.feature.sentinel]
        if own.low == own.high:
            left_out.append(own.low)
            single.append(own.low)
        if move.codes is not None:
            single += [key for key in move.codes if first <= key <= last and key not in left_out]
        else:
            starts = [first, *(math.nextafter(key, math.inf) for key in sorted(left_out))]
            ends = [*(math.nextafter(key, -math.inf) for key in sorted(left_out)), last]
            for start, end in zip(starts, ends, strict=True):
                yield from _holding_keys(max(start, first), min(end, last), whole=allowed.whole)
    yield from ((key, key) for key in single if low <= key <= high)


def _holding_keys(low: float, high: float, *, whole: bool) -> Iterator[tuple[float, float]]:
    if whole and math.isfinite(low) and math.isfinite(high):
        low, high = float(math.ceil(low)), float(math.floor(high))
    if low <= high:
        yield low, high


def _may_bend(move: Move, low: float, high: float) -> bool:
    """Whether the feature's formula may be other than straight over a piece or its overshoot."""
    formula = move.feature.formula
    if not formula or low == high:
        return False
    if not is_straight(formula):
        return True
    least, greatest = evaluate(formula, -MAGNITUDE), evaluate(formula, MAGNITUDE)
    for ends in ((low, high), (move.overshot(low), move.overshot(high))):
        first, last = (evaluate(formula, end) for end in ends)
        if first != last and not least < first < last < greatest:
            return True
    return False


def _weighed(
    shares: list[Fraction], cost_weight: Fraction, charge: Fraction, outcome: _Outcome
) -> Fraction:
    gained = sum(share * term for share, term in zip(shares, outcome.terms, strict=True))
    return cost_weight * outcome.cost + (charge if outcome.changed else 0) - gained


class _Least:
    """The least that a feature adds to a leaf's sum lies from `lower` to `reached`.

    Along a straight piece the sum is concave, so it is least at an end. Along any other, cost and
    terms are each monotone, so their best cases bound it, and cutting the piece tightens that.
    """

    def __init__(
        self,
        move: Move,
        outcome: Callable[[float], _Outcome],
        weigh: Callable[[_Outcome], Fraction],
        pieces: list[tuple[float, float]],
    ) -> None:
        self._move, self._outcome, self._weigh = move, outcome, weigh
        self.reached = weigh(outcome(pieces[0][0]))
        self._heap: list[tuple[Fraction, float, float]] = []
        for piece in pieces:
            self._add(*piece)
        self.looseness = float(self.reached - self.lower)

    @property
    def lower(self) -> Fraction:
        return self._heap[0][0]

    def cut(self) -> None:
        _, low, high = heapq.heappop(self._heap)
        middle = min(low / 2 + high / 2, math.nextafter(high, -math.inf))
        for half in ((low, middle), (math.nextafter(middle, math.inf), high)):
            for piece in _holding_keys(*half, whole=self._move.allowed.whole):
                self._add(*piece)
        self.looseness = float(self.reached - self.lower)

    def _add(self, low: float, high: float) -> None:
        first, last = self._outcome(low), self._outcome(high)
        least = min(self._weigh(first), self._weigh(last))
        self.reached = min(self.reached, least)
        if _may_bend(self._move, low, high):
            terms = tuple(map(max, first.terms, last.terms))
            least = self._weigh(_Outcome(min(first.cost, last.cost), first.changed, terms))
        heapq.heappush(self._heap, (least, low, high))
