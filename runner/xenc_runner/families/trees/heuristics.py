"""Guesses for a tree model, from the compiled local search and branch and bound."""

import math
from functools import lru_cache

import numpy as np

from xenc_runner.core.answers import Violated
from xenc_runner.core.budget import Budget
from xenc_runner.core.heuristics import Deletions, Heuristics, RowGroup
from xenc_runner.core.point import Point
from xenc_runner.families.trees.bank import Bank, work_until
from xenc_runner.families.trees.kernels import walk as kernel
from xenc_runner.families.trees.kernels.arena import NOTHING
from xenc_runner.families.trees.kernels.arrange import arrange_rows
from xenc_runner.families.trees.kernels.nearer import approach, reach
from xenc_runner.families.trees.kernels.walk import Walk
from xenc_runner.families.trees.oracle import SearchOracle
from xenc_runner.families.trees.scorer import TreeScorer
from xenc_schemas.base import Array, Ints
from xenc_schemas.claim import Box, Claim, Direction

_REHEARSAL_EFFORT = 4000


class TreeHeuristics(Heuristics):
    def __init__(self, scorer: TreeScorer) -> None:
        super().__init__(scorer.problem)
        self.scorer = scorer
        self._targets = lru_cache(maxsize=256)(self._new_targets)
        used = np.flatnonzero(scorer.forest.used)
        importance = np.array(self.problem.model.importance)[used]
        self._rivals = np.array([used[np.argsort(importance, kind="stable")], used])
        self._prepared = False
        self._spare = np.zeros((2, len(self.problem.names)), dtype=np.int64)

    def _new_targets(self, claim: Claim) -> Array:
        """The claim in the kernels' integers, with atoms of one direction merged."""
        bank = self.scorer.bank(claim[0].direction)
        limits: dict[int, tuple[int, ...]] = {}
        for atom in claim:
            index = bank.index[atom.direction]
            own = (index, *bank.limits(atom)[:2])
            limits[index] = tuple(map(max, own, limits.get(index, own)))
        return np.array([list(limits.values())], dtype=kernel.TARGET)

    def _walk(self, group: RowGroup, orders: Ints, *, witnesses: bool) -> tuple[Bank, Walk]:
        claims, (rows, features) = group.claims, group.cells.shape
        if all(claim is claims[0] for claim in claims):
            targets = self._targets(claims[0]).repeat(rows, axis=0)
        else:
            targets = np.concatenate([*map(self._new_targets, claims)])
        kept = self.scorer.forest.used[None].repeat(rows, axis=0)
        found = np.full((rows, features * witnesses, features), -1)
        walk = Walk(group.domain.cells, group.cells, orders, targets, kept, found, *self._spare)
        return self.scorer.bank(claims[0][0].direction), walk

    def prepare(self, group: RowGroup) -> None:
        direction = group.claims[0][0].direction
        self.scorer.bank(direction)
        if not self._prepared:
            self._prepared, row = True, Point(group.cells[0])
            only = self.problem.grid.fix(
                group.domain, row.cells, group.numbers[0], self.scorer.forest.used
            )
            nothing = group._replace(domain=only)
            self.guess(nothing, self.orders(nothing), Budget(), witnesses=False)
            self.approach(row, self.lowest(only, direction, row, Budget()), only, group.claims[0])
            self.reach(only, group.claims[0], row, 0, row.cells[:0])

    def orders(self, group: RowGroup, *, try_several: bool = True) -> Ints:
        orders = self._rivals[:1].repeat(len(group.cells), axis=0)
        bank, walk = self._walk(group, orders, witnesses=False)
        done, harm = 0, np.zeros(len(self.problem.names), dtype=np.int64)
        while done < len(orders):
            done = arrange_rows(bank.climber, walk, harm, done, work_until(math.inf))
        if not (try_several and self.scorer.forest.small):  # or else the rivals are tried too
            return orders
        tried = np.stack(np.broadcast_arrays(orders, *self._rivals))
        sizes = [self._rehearsed_sizes(bank, walk._replace(order=own)) for own in tried]
        return np.asarray(tried[np.argmin(sizes, axis=0), np.arange(len(orders))])

    def _rehearsed_sizes(self, bank: Bank, walk: Walk) -> Ints:
        """What deletion keeps. Effort is counted, not timed, so the sizes are deterministic."""
        walk.kept[:] = self.scorer.forest.used
        progress = np.zeros(len(walk.row), kernel.PROGRESS)
        kernel.walk_rows(bank.search, bank.climber, walk, progress, NOTHING, _REHEARSAL_EFFORT)
        return np.asarray(walk.kept.sum(axis=1))

    def guess(self, group: RowGroup, orders: Ints, budget: Budget, *, witnesses: bool) -> Deletions:
        return self.walks(group, orders, budget, witnesses=witnesses, proves=False)

    def walks(
        self, group: RowGroup, orders: Ints, budget: Budget, *, witnesses: bool, proves: bool
    ) -> Deletions:
        """With `proves`, the rows that the branch and bound has closed are marked as proved."""
        bank, walk = self._walk(group, orders, witnesses=witnesses)
        walks = _Walks(self.scorer, group, bank, walk, proves=proves)
        walks.advance(budget)
        return walks

    def approach(self, row: Point, witness: Point, domain: Box, claim: Claim) -> Point:
        cells = witness.cells.copy()
        climber = self.scorer.bank(claim[0].direction).climber
        ordered = ~self.problem.grid.categorical
        approach(climber, self._targets(claim)[0], domain.cells, ordered, row.cells, cells)
        return Point(cells)

    def reach(self, box: Box, claim: Claim, start: Point, feature: int, outward: Ints) -> int:
        climber, used = self.scorer.bank(claim[0].direction).climber, self._rivals[1]
        asked = (box.cells, used[used != feature], start.cells, feature, outward.copy())
        return reach(climber, self._targets(claim)[0], *asked)

    def lowest(self, box: Box, direction: Direction, start: Point, budget: Budget) -> Point:
        for answer in SearchOracle(self.scorer).minimize(box, direction, start, budget):
            if isinstance(answer, Violated) and answer.witness is not None:
                start = answer.witness
        return start


class _Walks(Deletions):
    def __init__(
        self, scorer: TreeScorer, group: RowGroup, bank: Bank, walk: Walk, *, proves: bool
    ) -> None:
        super().__init__(walk.kept)
        self._scorer, self._claims, self._bank, self._walk = scorer, group.claims, bank, walk
        self._progress = np.zeros(len(walk.row), kernel.PROGRESS)
        self._proves = proves

    def advance(self, budget: Budget) -> None:
        bank, done = self._bank, False
        while not done and not budget.exhausted:
            work = work_until(budget.deadline)
            done = kernel.walk_rows(
                bank.search, bank.climber, self._walk, self._progress, work, work
            )
        state = self._progress["state"]
        self.complete = state != kernel.WALKING
        if self._proves:
            self.proved = state == kernel.PROVED

    def refute(self, row: int, witness: Point, budget: Budget) -> None:
        atom = next(atom for atom in self._claims[row] if self._scorer.breaks(witness, atom))
        directions = self._walk.targets[row]["direction"].tolist()
        self._bank.search.scratch.best[:] = witness.cells
        self._progress["state"][row] = kernel.WALKING
        self._progress["refuted"][row] = 1 + directions.index(self._bank.index[atom.direction])
        self.advance(budget)

    def witnesses(self, row: int) -> dict[int, Point]:
        found = self._walk.witnesses[row]
        kept = np.flatnonzero(self.kept[row]).tolist() if len(found) else []
        return {feature: Point(found[feature]) for feature in kept if found[feature, 0] >= 0}
