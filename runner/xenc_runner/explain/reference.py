"""A table of cases against which a row is measured."""

import math
import sys
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from xenc_encoder.cells import Grid
from xenc_runner.core.scoring import cells_of
from xenc_schemas.base import Floats, Ints
from xenc_schemas.model import Feature


class Reference:
    """`numbers` has rows of numbers and category codes, with NaN for missing."""

    def __init__(self, features: Sequence[Feature], numbers: Floats) -> None:
        self.features, self.numbers = features, numbers

    def __reduce__(self) -> tuple[type["Reference"], tuple[Sequence[Feature], Floats]]:
        return Reference, (self.features, self.numbers)

    @cached_property
    def cells(self) -> Ints:
        return cells_of(Grid(self.features), self.numbers)

    @cached_property
    def _sorted(self) -> dict[int, Floats]:
        """Each numeric feature's values that are present, in order."""
        columns = {}
        for index, feature in enumerate(self.features):
            column = self.numbers[:, index]
            present = column[~np.isnan(column) & (column != feature.sentinel)]
            if feature.categories is None and len(present):
                columns[index] = np.sort(present.clip(-sys.float_info.max, sys.float_info.max))
        return columns

    def within(self, radius: float, rows: Floats) -> tuple[Floats, Floats]:
        """For each value of some rows, the least and greatest whose rank is within the radius.

        Equal values share the middle of their ranks. A value with no rank gets infinite ends.
        """
        low, high = np.full(rows.shape, -np.inf), np.full(rows.shape, np.inf)
        share = Fraction(str(radius))
        for index, column in self._sorted.items():
            own = rows[:, index]
            # Positions are doubled, so that the middle of two is a whole number.
            middle = column.searchsorted(own, "left") + column.searchsorted(own, "right") - 1
            reach = math.floor(2 * share * len(column))
            low[:, index] = np.minimum(column.take((middle - reach + 1) // 2, mode="clip"), own)
            high[:, index] = np.maximum(column.take((middle + reach) // 2, mode="clip"), own)
        unranked = np.isnan(rows)
        for index, feature in enumerate(self.features):
            if feature.sentinel is not None:
                unranked[:, index] |= rows[:, index] == feature.sentinel
        low[unranked], high[unranked] = -np.inf, np.inf
        return low, high
