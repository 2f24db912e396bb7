"""Proves many rows of a tree model in one compiled call."""

import math
from collections.abc import Sequence

from xenc_runner.core.budget import Budget
from xenc_runner.core.heuristics import Deletions, RowGroup
from xenc_runner.core.prover import BatchProver
from xenc_runner.core.scoring import Scorer
from xenc_runner.families.trees.deletions import TreeDeletions
from xenc_runner.families.trees.searching import TreeSearch
from xenc_schemas.base import Ints
from xenc_schemas.claim import Direction


class TreeProver(BatchProver):
    def __init__(self, search: TreeSearch, scorer: Scorer) -> None:
        self.search, self.scorer = search, scorer

    def delete(
        self,
        group: RowGroup,
        orders: Ints,
        budget: Budget,
        *,
        witnesses: bool,
        measured: Sequence[Direction] = (),
    ) -> Deletions:
        deletions = TreeDeletions(
            self.search,
            self.scorer,
            group,
            orders,
            search_work=math.inf,
            proving=True,
            witnesses=witnesses,
            measured=measured,
        )
        return deletions.advance(budget)

    def quick_rows(self) -> int:
        return 32 if self.search.forest.small else 1
