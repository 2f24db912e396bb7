"""Feature deletion on many rows at once, whose proofs do not pass the referee."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from xenc_runner.core.budget import Budget
from xenc_runner.core.heuristics import Deletions, RowGroup
from xenc_schemas.base import Ints
from xenc_schemas.claim import Direction


class BatchProver(ABC):
    """A family's built-in search, run on many rows in one call.

    It settles a row only where no rounding can matter, and leaves the others to the referee.
    `xenc_runner.session.shortcut` decides when it is used.
    """

    @abstractmethod
    def delete(
        self,
        group: RowGroup,
        orders: Ints,
        budget: Budget,
        *,
        witnesses: bool,
        measured: Sequence[Direction] = (),
    ) -> Deletions:
        """Feature deletion on every row, with `proved` set where the result is sufficient.

        It also seeks each result's least score in the `measured` directions. Every row may do the
        budget's work; the caller charges `Deletions.work` to the row's own budget.
        """

    @abstractmethod
    def quick_rows(self) -> int:
        """How many rows to give it at first, before its speed is known."""
