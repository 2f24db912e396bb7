"""What may still be spent on a row, or on any other question."""

import math
import time

from xenc_runner.core.answers import Unknown


class Budget:
    """Time until `deadline`, in `time.monotonic`, and `work` in the built-in search."""

    def __init__(
        self, deadline: float = math.inf, work: float = math.inf, parent: "Budget | None" = None
    ) -> None:
        self.deadline, self.work, self._parent = deadline, work, parent

    @property
    def exhausted(self) -> bool:
        return self.work <= 0 or time.monotonic() >= self.deadline

    def spend(self, work: float) -> None:
        self.work -= work
        if self._parent is not None:
            self._parent.spend(work)

    def half(self) -> "Budget":
        """Half of what is left. Whatever it spends, this budget spends too."""
        return Budget((time.monotonic() + self.deadline) / 2, self.work / 2, self)

    def at_most(self, work: float) -> "Budget":
        """The same time, and no more than this work. Whatever it spends, this budget spends too."""
        return Budget(self.deadline, min(self.work, work), self)

    def shortfall(self) -> Unknown:
        """The answer to a question that this budget did not suffice for."""
        return Unknown("the effort limit was reached") if self.work <= 0 else Unknown()
