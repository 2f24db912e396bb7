"""Runs the compiled feature deletion on a group of rows."""

import time
from collections.abc import Sequence

import numpy as np

from xenc_runner.core.budget import Budget
from xenc_runner.core.heuristics import Deletions, RowGroup
from xenc_runner.core.point import Point
from xenc_runner.core.referee import Minimum
from xenc_runner.core.scoring import Scorer
from xenc_runner.families.trees.kernels import deletion as kernels
from xenc_runner.families.trees.kernels.search import EXHAUSTED, FULL
from xenc_runner.families.trees.searching import TreeSearch, as_count, slice_work
from xenc_schemas.base import Array, Ints
from xenc_schemas.claim import Direction


def group_targets(
    search: TreeSearch, group: RowGroup, measured: tuple[Direction, ...] = ()
) -> Array:
    """For each row, the targets of its claim."""
    first = group.claims[0]
    if all(claim is first for claim in group.claims):
        return search.targets(first, measured)[None].repeat(len(group.claims), axis=0)
    return np.stack([search.targets(claim, measured) for claim in group.claims])


class TreeDeletions(Deletions):
    """No search for a guess's proof or witness takes more than `search_work`.

    Rows are marked as proved only with `proving`. Each `measured` direction gets its least score.
    """

    def __init__(
        self,
        search: TreeSearch,
        scorer: Scorer,
        group: RowGroup,
        orders: Ints,
        *,
        search_work: float,
        proving: bool = False,
        witnesses: bool = False,
        measured: Sequence[Direction] = (),
    ) -> None:
        count, features = group.cells.shape
        super().__init__(search.forest.used[None].repeat(count, axis=0))
        self._search, self._scorer, self._claims = search, scorer, group.claims
        self._search_work, self._proving = as_count(search_work), proving
        self._measured = tuple(measured) if search.leaves.is_exact else ()
        self._objectives = search.objectives(group.claims[0][0].direction)
        targets = group_targets(search, group, self._measured)
        self._rows = kernels.DeletionRows(
            region=group.region.cells,
            cells=group.cells,
            orders=orders,
            targets=targets,
            kept=self.kept,
            witnesses=np.empty((count, features if witnesses else 0, features), dtype=np.int64),
            progress=np.zeros(count, kernels.PROGRESS),
            results=np.zeros(targets.shape, kernels.RESULT),
            lowest=np.empty((*targets.shape, features), dtype=np.int64),
        )
        self.steps, self.work = self._rows.progress["position"], self._rows.progress["work"]

    def advance(self, budget: Budget) -> "TreeDeletions":
        """Give each row the budget's work, until its deadline."""
        self._run(0, len(self.kept), budget.work, budget.deadline)
        return self

    def _run(self, first: int, end: int, row_work: float, deadline: float) -> None:
        search, local = self._search, self._objectives.local
        search.configure(exact_atom=False)
        limits = (bool(self._measured), self._search_work, as_count(row_work))
        outcome = None
        while outcome != EXHAUSTED and time.monotonic() < deadline:
            outcome = kernels.delete_features(
                search.memory, local, self._rows, first, end, *limits, slice_work(deadline)
            )
            if outcome == FULL:
                search.grow()
        self.complete = self._rows.progress["stage"] >= kernels.CHOOSING
        if self._proving:
            self.proved = self._rows.progress["proved"] != 0

    def refute(self, row: int, witness: Point, budget: Budget) -> None:
        atom = next(atom for atom in self._claims[row] if self._scorer.breaks(witness, atom))
        objectives = self._rows.targets[row]["objective"].tolist()
        progress, before = self._rows.progress[row], self.work.item(row)
        progress["stage"] = kernels.REFUTED
        progress["target"] = objectives.index(self._objectives.number[atom.direction])
        self._search.memory.best[:] = witness.cells
        self._run(row, row + 1, before + budget.work, budget.deadline)
        budget.spend(self.work.item(row) - before)

    def witnesses(self, row: int) -> dict[int, Point]:
        found = self._rows.witnesses[row]
        if len(found) == 0:
            return {}
        return {
            feature: Point(found[feature]) for feature in np.flatnonzero(self.kept[row]).tolist()
        }

    def minima(self, row: int) -> dict[Direction, Minimum]:
        found, leaves = {}, self._search.leaves
        for target, (status, units, fraction) in enumerate(self._rows.results[row].tolist()):
            if status == kernels.MEASURED and target < len(self._measured):
                direction, point = self._measured[target], Point(self._rows.lowest[row, target])
                found[direction] = Minimum(
                    leaves.exact_score(direction, units, fraction), point, None
                )
        return found
