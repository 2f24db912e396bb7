"""Derives a row's limits again, where its values and any reference are at hand."""

from collections.abc import Callable

from xenc_encoder.problem import Problem
from xenc_runner.core.point import Point
from xenc_runner.explain.reference import Reference
from xenc_runner.explain.regions import Regions
from xenc_runner.verify.checker.semantics import Refusal, require
from xenc_schemas.errors import UsageError
from xenc_schemas.ranges import Range
from xenc_schemas.result import Explanation

#: What a verdict leaves unchecked when it lacks some of the row's values.
OF_THE_ROW = "that its limits are the row's"


def stated_limits(record: Explanation, find: Callable[[str], int]) -> dict[int, Range]:
    """A record's limits, by the position of their feature."""
    return {find(name): Range.from_stated(own) for name, own in (record.limits or {}).items()}


class LimitsCheck:
    """`find` gives a name's position."""

    def __init__(
        self, problem: Problem, find: Callable[[str], int], reference: Reference | None
    ) -> None:
        self.problem, self.find, self.reference = problem, find, reference
        self._regions = Regions(problem)

    def check(self, record: Explanation, row: Point) -> set[str]:
        """Raises Refusal, or returns the statements that are now checked."""
        assert row.numbers is not None
        ends = None
        if record.radius is not None:
            if self.reference is None:
                return set()
            require(0 <= record.radius <= 1, "its radius is not from 0 to 1")
            low, high = self.reference.within(record.radius, row.numbers[None])
            ends = low[0], high[0]
        elif not self._regions.moves:
            return set()
        true = self._regions.around(row.cells, row.numbers, ends).limits
        try:
            stated = stated_limits(record, self.find)
        except UsageError as cause:
            raise Refusal(str(cause)) from None
        for feature in sorted({*stated, *true}):
            name = self.problem.names[feature]
            require(
                stated.get(feature) == true.get(feature),
                f"its limits on {name!r} are not the row's",
            )
        return {"radius", OF_THE_ROW}
