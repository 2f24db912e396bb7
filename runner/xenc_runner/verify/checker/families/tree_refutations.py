"""Checks a proof by branching that no allowed change meets all of some atoms of a tree ensemble.

Each atom has a forest for the score that must be low for it to be met. At a leaf of the proof,
these are mixed by weights, each cell is charged for its costs, and tree_proofs.py's bound follows.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from itertools import accumulate, islice
from typing import NamedTuple

from xenc_runner.verify.checker.changes import Changes
from xenc_runner.verify.checker.families import tree_proofs
from xenc_runner.verify.checker.families.tree_proofs import ROOT, EdgeForest
from xenc_runner.verify.checker.families.tree_scores import Trees
from xenc_runner.verify.checker.semantics import Undecided, require
from xenc_schemas.certificate import Refutation
from xenc_schemas.claim import Atom

_COST_BITS = 96  # costs are whole numbers, rounded down, of which the cap has about this many bits


class _Cap(NamedTuple):
    """By feature and cell, costs that may add up to `most`. A cost of 1 is `unit` of them."""

    costs: list[dict[int, int]]
    most: int
    unit: Fraction


class _Condition(NamedTuple):
    """The atom is missed wherever its forest's score is `missed_from` or more."""

    atom: Atom
    shift: list[list[int]] | None
    missed_from: int


def check_refutation(
    trees: Trees, changes: Changes, atoms: list[Atom], refutation: Refutation
) -> None:
    tests = [
        (test.feature, right)
        for test, right in zip(trees.ensemble.tests, trees.right_cells, strict=True)
    ]
    conditions, forests, numbered = [], [], dict(enumerate(tests))
    stated = zip(atoms, refutation.pure, refutation.shifts, strict=True)
    for copy, (atom, pure, shift) in enumerate(stated, 1):
        forest, missed_from = tree_proofs.forest_for(trees, atom.negated(), pure=pure)
        conditions.append(_Condition(atom, _checked_shift(changes, shift), missed_from))
        if (moved := conditions[-1].shift) is not None:
            for test, (feature, right) in enumerate(tests):
                landing = (1 << cell for cell, to in enumerate(moved[feature]) if right >> to & 1)
                numbered[copy * len(tests) + test] = feature, sum(landing)
            forest = _copy(
                forest, 2 * copy * len(trees.ensemble.splits), copy * len(tests), numbered
            )
        forests.append(forest)

    caps, weights = _caps(changes), iter(refutation.weights)
    prices = tree_proofs.prices_of(refutation, refutation.grain + trees.bits)
    pending = [(forests, [move.allowed.cells for move in changes.moves])]
    for step in refutation.steps:
        require(pending, "a proof has steps after its last leaf")
        forests, cells = pending.pop()
        cells = _affordable(cells, caps)
        if all(cells):
            forests = [tree_proofs.restricted(forest, cells) for forest in forests]
        if step >= 0:
            feature, right = numbered[step // 2]
            sides = [list(cells), list(cells)]
            sides[0][feature] &= ~right
            sides[1][feature] &= right
            pending += [(forests, sides[1 - step % 2]), (forests, sides[step % 2])]
            continue
        own_prices, own_weights = dict(islice(prices, -step - 1)), next(weights, [])
        if all(cells):
            leaf = _Leaf(trees, conditions, forests, cells, caps)
            require(leaf.is_closed(own_prices, own_weights), "a bound leaves a cheaper change open")
    require(not pending, "a branch of the proof is missing")


def _checked_shift(changes: Changes, stated: list[int]) -> list[list[int]] | None:
    """By feature, the cell that each one becomes. It must be one that an overshoot reaches."""
    if not stated:
        return None
    shift, first = [], 0
    for move in changes.moves:
        own = list(range(move.feature.cell_count))
        for cell in move.cells():
            own[cell] = stated[first + cell] - first
            possible = own[cell] == cell or (
                own[cell] >= 0 and move.landings(cell) >> own[cell] & 1
            )
            require(possible, "a proof overshoots by more than the slack")
        shift.append(own)
        first += len(own)
    return shift


def _copy(
    forest: EdgeForest, edges: int, tests: int, numbered: dict[int, tuple[int, int]]
) -> EdgeForest:
    """The forest with its edges and tests numbered so many later."""

    def later(edge: int) -> int:
        return edge if edge == ROOT else edge + edges

    splits = [
        (later(left), later(above), test + tests, *numbered[test + tests])
        for left, above, test, _, _ in forest.splits
    ]
    return EdgeForest(splits, {later(edge): value for edge, value in forest.values.items()})


def _caps(changes: Changes) -> list[_Cap]:
    """The cap on cost, then the quotas. With no cap, every cell is free."""
    most, moves = changes.most_cost, changes.moves
    unit = Fraction(0) if most is None else (1 << _COST_BITS) / most
    costs = [
        {cell: math.floor(move.cost(move.nearest(cell)) * unit) for cell in move.cells()}
        for move in moves
    ]
    caps = [_Cap(costs, 0 if most is None else 1 << _COST_BITS, unit)]
    for quota in changes.quotas:
        counts = [dict.fromkeys(own, int(f in quota.features)) for f, own in enumerate(costs)]
        caps.append(_Cap(counts, quota.most, Fraction(1)))
    for cap in caps:
        for move, own in zip(moves, cap.costs, strict=True):
            own[move.own.cells.bit_length() - 1] = 0
    return caps


def _positions(cells: int) -> Iterator[int]:
    while cells:
        yield (cells & -cells).bit_length() - 1
        cells &= cells - 1


def _affordable(cells: list[int], caps: list[_Cap]) -> list[int]:
    """The cells that a point within the caps can have. A feature with none makes the box empty."""
    for cap in caps:
        if not all(cells):
            break
        costs = [
            {cell: own[cell] for cell in _positions(allowed)}
            for allowed, own in zip(cells, cap.costs, strict=True)
        ]
        least = [min(own.values()) for own in costs]
        spare = cap.most - sum(least)
        cells = [
            sum(1 << cell for cell, cost in own.items() if cost - lowest <= spare)
            for own, lowest in zip(costs, least, strict=True)
        ]
    return cells


class _Leaf(NamedTuple):
    """A box that is not empty, with each condition's forest restricted to it."""

    trees: Trees
    conditions: list[_Condition]
    forests: list[EdgeForest]
    cells: list[int]
    caps: list[_Cap]

    def is_closed(self, prices: dict[int, int], weights: list[float]) -> bool:
        if not any(forest.splits for forest in self.forests):
            return self._misses_as_it_stands()
        shares = [*map(Fraction, weights[: len(self.forests)])]
        rates = [Fraction(rate) * (1 << self.trees.bits) for rate in weights[len(self.forests) :]]
        whole_votes = [tree_proofs.taken_down(self.trees, forest) for forest in self.forests]
        return any(
            self._exceeds_room(forests, shares, prices, rates)
            for forests in (self.forests, whole_votes)
        )

    def _exceeds_room(
        self,
        forests: list[EdgeForest],
        shares: list[Fraction],
        prices: dict[int, int],
        rates: list[Fraction],
    ) -> bool:
        """Whether the mixed score of every point within the caps is more than the atoms allow."""
        room, splits = Fraction(0), set()
        values: dict[int, int] = defaultdict(int)
        for forest, share, condition in zip(forests, shares, self.conditions, strict=True):
            if (last := tree_proofs.last_possible_below(forest, condition.missed_from)) is None:
                return True
            room += share * last
            splits.update(forest.splits)
            top, bottom = share.as_integer_ratio()
            for edge, value in forest.values.items():
                values[edge] += value * top // bottom
        mixed = EdgeForest(sorted(splits), dict(values))
        paid, extra = tree_proofs.paid(mixed, prices)
        return paid - self._collected(mixed, extra, rates) > room

    def _collected(
        self, mixed: EdgeForest, extra: dict[int, int], rates: list[Fraction]
    ) -> Fraction:
        """The most that the cells collect net of their charges, with what the caps allow."""
        changes: dict[int, dict[int, int]] = defaultdict(lambda: defaultdict(int))
        for test, feature, right in {split[2:] for split in mixed.splits if split[2] in extra}:
            for cell in _positions(right ^ (right << 1)):
                changes[feature][cell] += extra[test] if right >> cell & 1 else -extra[test]
        charged = [
            (cap, *(rate / cap.unit).as_integer_ratio())
            for cap, rate in zip(self.caps, rates, strict=True)
            if rate and cap.unit
        ]
        total = sum((Fraction(cap.most * top, bottom) for cap, top, bottom in charged), Fraction(0))
        for feature, allowed in enumerate(self.cells):
            own = changes[feature]
            earned = [*accumulate(own.get(cell, 0) for cell in range(allowed.bit_length()))]
            total += max(
                earned[cell]
                - sum(cap.costs[feature][cell] * top // bottom for cap, top, bottom in charged)
                for cell in _positions(allowed)
            )
        return total

    def _misses_as_it_stands(self) -> bool:
        """With every forest constant, judge by the library's own additions."""
        undecided = None
        for forest, (atom, shift, missed_from) in zip(self.forests, self.conditions, strict=True):
            cells = [own & -own for own in self.cells]
            if shift is not None:
                cells = [
                    1 << to[own.bit_length() - 1] for to, own in zip(shift, cells, strict=True)
                ]
            try:
                if forest.values[ROOT] >= missed_from or _misses(self.trees, cells, atom):
                    return True
            except Undecided as cause:
                undecided = cause
        if undecided is not None:
            raise undecided
        return False


def _misses(trees: Trees, cells: list[int], atom: Atom) -> bool:
    """Whether an atom is missed wherever its own two scores are as they are at this point."""
    scores, (plus, minus) = trees.scores(cells), atom.direction
    if not atom.library or plus is None or minus is None:
        return not trees.meets(atom, scores)
    lead = scores.library[plus] - scores.library[minus]
    if 0 < abs(lead) <= trees.tie_gap:
        raise Undecided("two classes' probabilities may tie")
    return not atom.admits(lead)
