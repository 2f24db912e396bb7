"""What may still be spent on a row, or on any other question."""

import math
import time

from xenc_runner.core.answers import Unknown

DEFAULT_EFFORT = 10_000
#: The built-in search counts its work in nodes visited. This many take about a millisecond.
WORK_OF_AN_EFFORT = 300_000


class Budget:
    """Time until `deadline`, in `time.monotonic`, and `work` in the built-in search.

    Work is in whole counts, so it adds up alike however the clock cuts a search into slices.
    """

    def __init__(
        self, deadline: float = math.inf, work: float = math.inf, parent: "Budget | None" = None
    ) -> None:
        self.deadline, self.work, self._parent = deadline, work, parent

    @classmethod
    def of(cls, *, timeout: float | None = None, effort: float = math.inf) -> "Budget":
        """The budget that these options give, from now."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        return cls(deadline, _whole(effort * WORK_OF_AN_EFFORT))

    @property
    def exhausted(self) -> bool:
        return self.work <= 0 or time.monotonic() >= self.deadline

    def spend(self, work: float) -> None:
        self.work -= work
        if self._parent is not None:
            self._parent.spend(work)

    def part(self, share: float) -> "Budget":
        """A share of what is left. Whatever it spends, this budget spends too."""
        now = time.monotonic()
        return Budget(now + share * (self.deadline - now), _whole(share * self.work), self)

    def half(self) -> "Budget":
        return self.part(0.5)

    def before_fallback(self) -> "Budget":
        """What an attempt at the whole answer may spend, so that enough is left for a partial one.

        That is half the time, and from half of a small effort to nearly all of a large one.
        """
        share = self.half()
        held_back = 200 * WORK_OF_AN_EFFORT  # besides a twentieth of the work
        share.work = max(share.work, _whole(0.95 * self.work - held_back))
        return share

    def at_most(self, work: float) -> "Budget":
        """The same time, and no more than this work. Whatever it spends, this budget spends too."""
        return Budget(self.deadline, min(self.work, _whole(work)), self)

    def shortfall(self) -> Unknown:
        """The answer to a question that this budget did not suffice for."""
        return Unknown("the effort limit was reached") if self.work <= 0 else Unknown()


def _whole(work: float) -> float:
    return math.ceil(work) if math.isfinite(work) else work
