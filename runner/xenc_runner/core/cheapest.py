"""The cheapest change that meets one of some claims, for any model that reads only cells.

A cap on the cost grows until the oracle finds a point under it, and then falls below each point
that is found. A small cap leaves few cells, so the early questions are easy, and each that has no
point raises the lower bound.

A claim's goal starts with one of its atoms. Another is added when a point is seen to miss it, and
so is each way of overshooting that is seen to undo a change.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from xenc_encoder.changes import COST_TOLERANCE, Changes
from xenc_runner.core.answers import Holds, Unknown, Violated
from xenc_runner.core.budget import Budget
from xenc_runner.core.margins import margins
from xenc_runner.core.point import Point
from xenc_runner.core.referee import Referee
from xenc_runner.core.scoring import along
from xenc_runner.core.seeking import points
from xenc_schemas.base import Ints
from xenc_schemas.certificate import Refutation
from xenc_schemas.claim import Atom, Claim, Question
from xenc_schemas.goal import Condition, Goal

#: Pairs of work and factor. After a round that took less work for each claim, the cap grows by that
#: factor. So it grows fast while the questions are easy.
_GROWTH = ((30_000, 3.0), (1_000_000, 1.7), (math.inf, 1.3))
_FIRST_CAP = 2.0**-8  # of the least weight
_WORK_BEFORE_ANY_POINT = 2_000_000  # then a point is sought at any cost, in case work runs out
_UNLIMITED = 2.0**52  # so that work is counted even if it has no limit

#: Gives a certificate's evidence for a lower bound: a refutation for each claim.
Refute = Callable[[Budget], list[Refutation] | Unknown]
_RefuteGoal = Callable[[Goal, Budget], Refutation | Unknown]


class Cheapest(NamedTuple):
    """`point` meets the claim at position `target`, overshoots included, or none was found.

    Nothing costs less than `lower_bound`. Unless `unknown` says why not, that is the least cost, or
    infinite if no change will do. `claim` is that claim, or a stronger one that the point meets and
    that leaves room for rounding.
    """

    point: Point | None
    target: int
    claim: Claim
    lower_bound: float
    unknown: Unknown | None
    refute: Refute


def cheapest_by_cells(
    referee: Referee, changes: Changes, claims: Sequence[Claim], budget: Budget, refute: _RefuteGoal
) -> Cheapest:
    search, unknown = _Search(referee, changes, claims), None
    try:
        search.run(budget.at_most(_UNLIMITED))
    except _Stopped as stopped:
        unknown = stopped.unknown
    with suppress(_Stopped):
        search.undo_needless_changes(budget, is_cheapest=unknown is None)
    point = None if search.best is None else Point(search.best, changes.nearest[search.best])
    lower_bound = search.cost if unknown is None else min(search.floor, search.cost)
    refute_all = partial(search.refutations, refute)
    return Cheapest(point, search.target, claims[search.target], lower_bound, unknown, refute_all)


class _Stopped(Exception):
    def __init__(self, unknown: Unknown) -> None:
        self.unknown = unknown


class _Search:
    """`best` costs `cost`, and no point costs `floor` or less."""

    def __init__(self, referee: Referee, changes: Changes, claims: Sequence[Claim]) -> None:
        self.referee, self.changes, self.caps = referee, changes, changes.caps()
        self.pursuits = [_Pursuit(referee, changes, claim) for claim in claims]
        self.best: Ints | None = None
        self.target, self.cost, self.floor = 0, math.inf, 0.0

    def refutations(self, refute: _RefuteGoal, budget: Budget) -> list[Refutation] | Unknown:
        self.caps.most[0] = self.cost * (1 - COST_TOLERANCE)
        if self.cost == 0:  # nothing can be cheaper
            return []
        found = []
        for pursuit in self.pursuits:
            goal = Goal(self.changes.region, tuple(pursuit.conditions), self.caps)
            if isinstance(refutation := refute(goal, budget), Unknown):
                return refutation
            found.append(refutation)
        return found

    def undo_needless_changes(self, budget: Budget, *, is_cheapest: bool) -> None:
        """Even the cheapest point can have a needless change, if its cost is within tolerance."""
        if self.best is None:
            return
        costs, own = self.caps.costs[0, self.best], self.changes.cells
        most = self.cost * COST_TOLERANCE if is_cheapest else math.inf
        for feature in np.flatnonzero((costs > 0) & (costs <= most)).tolist():
            fewer = self.best.copy()
            fewer[feature] = own[feature]
            if self.pursuits[self.target].accepts(fewer, budget, learning=False):
                self.best, self.cost = fewer, float(self.caps.spent(fewer)[0])

    def run(self, budget: Budget) -> None:
        changes, costs = self.changes, self.caps.costs[0]
        allowed = np.where(changes.region.cells, costs, 0.0)
        dearest = float(np.maximum.reduceat(allowed, changes.grid.start[:-1]).sum())
        cheapest = float(allowed.min(where=allowed > 0, initial=math.inf))
        cap = max(cheapest, _FIRST_CAP * float(changes.weights.min()))
        spare_until = budget.work - min(_WORK_BEFORE_ANY_POINT, budget.work / 8)
        while True:
            before = budget.work
            self._round(math.inf if cap >= dearest else cap, budget)
            if cap >= min(dearest, self.cost * (1 - COST_TOLERANCE)):
                return
            self.floor = cap
            work = (before - budget.work) / len(self.pursuits)
            cap *= next(factor for most, factor in _GROWTH if work < most)
            if self.best is None and budget.work < spare_until:
                spare_until = -math.inf
                if self._shows_none_at_any_cost(budget.half()):
                    return

    def _round(self, cap: float, budget: Budget) -> None:
        """Find the cheapest point within the cap, if there is one."""
        for target in range(len(self.pursuits)):
            for _ in self._improvements(target, cap, budget):
                pass

    def _shows_none_at_any_cost(self, budget: Budget) -> bool:
        """Look for one point with no cap, and say whether it is proved that there is none."""
        try:
            for target in range(len(self.pursuits)):
                for _ in self._improvements(target, math.inf, budget):
                    return False
        except _Stopped:
            return False
        return True

    def _improvements(self, target: int, cap: float, budget: Budget) -> Iterator[None]:
        """Yield whenever `best` gets cheaper, until the target has nothing cheaper in the cap."""
        pursuit, caps = self.pursuits[target], self.caps
        while True:
            caps.most[0] = min(cap, self.cost * (1 - COST_TOLERANCE))
            goal = Goal(self.changes.region, tuple(pursuit.conditions), caps)
            for answer in points(self.referee, goal, budget):
                if isinstance(answer, Holds):
                    return
                if isinstance(answer, Unknown):
                    raise _Stopped(answer)
                assert answer.witness is not None
                cells = answer.witness.cells
                spent = caps.spent(cells)
                if spent[0] >= self.cost or (spent[1:] > caps.most[1:]).any():
                    continue
                reached = self._reached(cells, target, budget)
                if reached is not None:
                    self.best, self.target, self.cost = cells, reached, float(spent[0])
                    caps.most[0] = min(cap, self.cost * (1 - COST_TOLERANCE))
                    yield
                elif spent[0] <= caps.most[0]:
                    pursuit.accepts(cells, budget, learning=True)
                    if len(pursuit.conditions) > len(goal.conditions):
                        break

    def _reached(self, cells: Ints, sought: int, budget: Budget) -> int | None:
        """A point that was sought for one target may well reach another."""
        others = (target for target in range(len(self.pursuits)) if target != sought)
        for target in (sought, *others):
            if self.pursuits[target].accepts(cells, budget, learning=False):
                return target
        return None


class _Pursuit:
    """One claim, and the conditions that it has so far been seen to need."""

    def __init__(self, referee: Referee, changes: Changes, claim: Claim) -> None:
        self.referee, self.changes, self.claim = referee, changes, claim
        self.conditions = [Condition(self._closest(changes.cells, claim))]
        self.shifts: list[Ints | None] = [None]
        if changes.slack:
            self.shifts.append(changes.shift(changes.overshoots))

    def accepts(self, cells: Ints, budget: Budget, *, learning: bool) -> bool:
        """Whether a point meets the claim. If `learning`, a miss is added to the conditions."""
        scorer = self.referee.scorer
        for shift in self.shifts:
            point = Point(cells if shift is None else shift[cells])
            if any(scorer.breaks(point, atom) for atom in self.claim):
                if learning:
                    self._learn(point, shift)
                return False
        if not self.changes.slack:
            return True
        box = self.changes.overshoot_box(cells, self.changes.nearest[cells])
        answer = self.referee.check(Question(box, self.claim), budget)
        if isinstance(answer, Unknown):
            raise _Stopped(answer)
        if isinstance(answer, Violated) and learning:
            assert answer.witness is not None
            self.shifts.append(self._shift_between(cells, answer.witness.cells))
            self._learn(answer.witness, self.shifts[-1])
        return isinstance(answer, Holds)

    def _shift_between(self, cells: Ints, overshot: Ints) -> Ints:
        """Every change overshoots as far as it did here. A change of another feature, in full."""
        changes = self.changes
        distances = np.abs(changes.nearest[overshot] - changes.nearest[cells])
        shift = changes.shift(np.where(cells == changes.cells, changes.overshoots, distances))
        shift[cells] = overshot
        return shift

    def _learn(self, point: Point, shift: Ints | None) -> None:
        """Add an atom on which the point's miss may rest, unless the conditions have them all."""
        scorer, problem = self.referee.scorer, self.referee.problem
        known = [own.atom for own in self.conditions if own.shift is shift]
        others = [atom for atom in self.claim if atom not in known]
        if not any(scorer.depends_on_other_classes(point, atom) for atom in known):
            others = [
                atom
                for atom in others
                if not margins(problem, atom).sufficient.admits(scorer.value(point, atom.direction))
            ]
        if others:
            self.conditions.append(Condition(self._closest(point.cells, others), shift))

    def _closest(self, cells: Ints, atoms: Sequence[Atom]) -> Atom:
        """The atom that a point clears by least, or misses by most."""
        if len(atoms) == 1:
            return atoms[0]
        numbers = self.changes.nearest[cells]
        scores = self.referee.scorer.scores(cells[None], numbers[None]).exact[0]

        def clearance(atom: Atom) -> float:
            return float(along(scores, atom.direction)) - float(atom.bound)

        return min(atoms, key=clearance)
