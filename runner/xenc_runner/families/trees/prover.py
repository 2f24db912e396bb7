"""Proves many rows of a tree model in one compiled call."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from xenc_runner.core.budget import Budget
from xenc_runner.core.heuristics import Deletions, RowGroup
from xenc_runner.core.prover import BatchProver
from xenc_runner.families.trees.heuristics import TreeHeuristics
from xenc_runner.families.trees.oracle import exact_least
from xenc_schemas.base import Ints, Mask
from xenc_schemas.claim import Direction


class TreeProver(BatchProver):
    def __init__(self, heuristics: TreeHeuristics) -> None:
        self.heuristics, self.scorer = heuristics, heuristics.scorer

    def delete(
        self, group: RowGroup, orders: Ints, budget: Budget, *, witnesses: bool
    ) -> Deletions:
        return self.heuristics.walks(group, orders, budget, witnesses=witnesses, proves=True)

    def least_scores(
        self, group: RowGroup, kept: Mask, directions: Sequence[Direction]
    ) -> list[list[Fraction]] | None:
        """Only where the integers hold every leaf whole is their minimum the exact one."""
        bank, grid, found = self.scorer.bank(directions[0]), self.scorer.problem.grid, []
        if any(bank.lost):
            return None
        allowed = np.ascontiguousarray(group.domain.cells & ~kept[:, grid.feature])
        np.put_along_axis(allowed, group.cells, True, axis=1)
        for index in map(bank.index.__getitem__, directions):
            rows = zip(allowed, group.cells, strict=True)
            found.append([exact_least(bank, index, cells, start) for cells, start in rows])
        return found

    def quick_rows(self) -> int:
        return 32 if self.scorer.forest.small else 1
