"""Guesses for a tree model, from the compiled local search and branch and bound."""

import math
import time

import numpy as np

from xenc_runner.core.budget import Budget
from xenc_runner.core.heuristics import Deletions, Heuristics, RowGroup
from xenc_runner.core.point import Point
from xenc_runner.core.scoring import Scorer
from xenc_runner.families.trees.deletions import TreeDeletions, group_targets
from xenc_runner.families.trees.kernels.ordering import ORDERING, order_features
from xenc_runner.families.trees.kernels.witnesses import approach, cells_before_witness
from xenc_runner.families.trees.searching import TreeSearch, slice_work
from xenc_schemas.base import Ints
from xenc_schemas.claim import Box, Claim, Direction

# Work is counted, not timed, so none of these limits makes a result depend on the machine.
_ORDER_WORK = 500_000_000  # for one row's order
_TRIAL_WORK = 6000  # for each search while an order is tried out
_GUESS_WORK = 25_000_000  # for each search on a guess that another solver will prove


class TreeHeuristics(Heuristics):
    def __init__(self, search: TreeSearch, scorer: Scorer) -> None:
        super().__init__(search.problem)
        self.search, self.scorer = search, scorer
        self._used = np.flatnonzero(search.forest.used)
        importance = np.array(self.problem.model.importance)[self._used]
        by_importance = self._used[np.argsort(importance, kind="stable")]
        self._named_orders = np.array([by_importance, by_importance, self._used])  # 0 is rearranged
        self._numeric = ~self.problem.grid.categorical
        self._harm = np.zeros(len(self.problem.names), dtype=np.int64)
        self._prepared = False

    def prepare(self, group: RowGroup) -> None:
        claim, row = group.claims[0], Point(group.cells[0])
        self.search.targets(claim)
        if self._prepared:
            return
        self._prepared, grid = True, self.problem.grid
        only_row = grid.fix(group.region, row.cells, group.numbers[0], self.search.forest.used)
        trivial = group._replace(region=only_row)
        self.guess(trivial, self.orders(trivial), Budget(), witnesses=False)
        self.lowest(only_row, claim[0].direction, row, Budget())
        self.approach(row, row, only_row, claim)
        self.reach(only_row, claim, row, 0, row.cells[:0])

    def orders(
        self, group: RowGroup, *, try_several: bool = True, deadline: float = math.inf
    ) -> Ints:
        """On a small model, importance and column order are tried too, and the shortest wins."""
        count = len(group.cells)
        tried = self._named_orders.repeat(count, axis=0)
        self._put_least_harmful_first(group, tried[:count], deadline)
        if not (try_several and self.search.forest.small):
            return tried[:count]
        times = len(self._named_orders)
        cells = np.concatenate([group.cells] * times)
        repeated = RowGroup(cells, group.numbers, group.region, [*group.claims] * times)
        trials = TreeDeletions(self.search, self.scorer, repeated, tried, search_work=_TRIAL_WORK)
        sizes = trials.advance(Budget(deadline)).kept.sum(axis=1).reshape(times, count)
        shortest: Ints = tried.take(sizes.argmin(axis=0) * count + np.arange(count), axis=0)
        return shortest

    def _put_least_harmful_first(self, group: RowGroup, orders: Ints, deadline: float) -> None:
        local = self.search.objectives(group.claims[0][0].direction).local
        rows = (group.region.cells, group.cells, group_targets(self.search, group), orders)
        progress, done = np.zeros(1, ORDERING), False
        while not done and time.monotonic() < deadline:
            work = slice_work(deadline)
            done = order_features(local, *rows, self._harm, progress, _ORDER_WORK, work)

    def guess(self, group: RowGroup, orders: Ints, budget: Budget, *, witnesses: bool) -> Deletions:
        deletions = TreeDeletions(
            self.search, self.scorer, group, orders, search_work=_GUESS_WORK, witnesses=witnesses
        )
        return deletions.advance(budget)

    def approach(self, row: Point, witness: Point, region: Box, claim: Claim) -> Point:
        cells, local = witness.cells.copy(), self.search.objectives(claim[0].direction).local
        approach(local, self.search.targets(claim), region.cells, self._numeric, row.cells, cells)
        return Point(cells)

    def reach(self, box: Box, claim: Claim, start: Point, feature: int, outward: Ints) -> int:
        local, targets = (
            self.search.objectives(claim[0].direction).local,
            self.search.targets(claim),
        )
        others = self._used[self._used != feature]
        return cells_before_witness(
            local, targets, box.cells, others, start.cells, int(feature), outward.copy()
        )

    def lowest(self, box: Box, direction: Direction, start: Point, budget: Budget) -> Point:
        self.search.minimise(direction, box.cells, start.cells, budget.at_most(_GUESS_WORK))
        return Point(self.search.memory.best.copy())
