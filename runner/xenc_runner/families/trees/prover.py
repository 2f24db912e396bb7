"""Proves many rows of a tree model in one compiled call."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from xenc_runner.core.budget import Budget
from xenc_runner.core.heuristics import Deletions, RowGroup
from xenc_runner.core.prover import BatchProver
from xenc_runner.core.scoring import Scorer
from xenc_runner.families.trees.deletions import TreeDeletions
from xenc_runner.families.trees.searching import TreeSearch
from xenc_schemas.base import Ints, Mask
from xenc_schemas.claim import Direction


class TreeProver(BatchProver):
    def __init__(self, search: TreeSearch, scorer: Scorer) -> None:
        self.search, self.scorer = search, scorer

    def delete(
        self, group: RowGroup, orders: Ints, budget: Budget, *, witnesses: bool
    ) -> Deletions:
        deletions = TreeDeletions(
            self.search,
            self.scorer,
            group,
            orders,
            search_work=math.inf,
            proving=True,
            witnesses=witnesses,
        )
        return deletions.advance(budget)

    def least_scores(
        self, group: RowGroup, kept: Mask, directions: Sequence[Direction]
    ) -> list[list[Fraction]] | None:
        search, found = self.search, []
        allowed = np.ascontiguousarray(group.domain.cells & ~kept[:, search.problem.grid.feature])
        np.put_along_axis(allowed, group.cells, True, axis=1)
        for direction in directions:
            column = []
            for cells, start in zip(allowed, group.cells, strict=True):
                if not search.minimise(direction, cells, start, Budget()):
                    return None
                column.append(search.least_score(direction))
            found.append(column)
        return found

    def quick_rows(self) -> int:
        return 32 if self.search.forest.small else 1
