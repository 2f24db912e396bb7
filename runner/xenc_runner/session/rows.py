"""Rows as the runner takes them."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from xenc_schemas.base import Floats, Value

NumberType = Literal["integer", "float32", "float64"]


class Rows(NamedTuple):
    """Some rows of a table: a number or category code for each feature, NaN for missing.

    `originals` has, by row and feature, any value that its number would not give back. `faults`
    has, by row, why it cannot be read. `names` are the features as the table spells them.
    `ids` identify the rows, and `number_types` gives each feature's, if the table has them.
    """

    positions: Sequence[int]
    numbers: Floats
    names: list[str]
    originals: dict[tuple[int, int], Value]
    faults: dict[int, str]
    ids: Sequence[Value] | None = None
    number_types: Sequence[NumberType] | None = None

    def part(self, start: int, end: int) -> "Rows":
        if start == 0 and end >= len(self.positions):
            return self
        return Rows(
            self.positions[start:end],
            self.numbers[start:end],
            self.names,
            {(r - start, f): v for (r, f), v in self.originals.items() if start <= r < end},
            {r - start: fault for r, fault in self.faults.items() if start <= r < end},
            None if self.ids is None else self.ids[start:end],
            self.number_types,
        )
