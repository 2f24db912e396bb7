"""How a model's own features follow from raw ones."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from xenc_encoder.cells import lowest_numbers
from xenc_schemas.base import Floats, Ints
from xenc_schemas.model import Feature

#: An exact slope and intercept.
Affine = tuple[Fraction, Fraction]
UNCHANGED: Affine = (Fraction(1), Fraction(0))


class Source(NamedTuple):
    """What one of a model's features is, in each cell of the raw feature `raw`.

    `values` has the model's number or category code for each of the ascending `cells`, and then
    one for all other cells, so that a one-hot column takes two entries. A number may also vary
    within a cell: `affine` then gives it from the raw number, once the raw feature's formula has
    been applied to that.
    """

    raw: int
    cells: Ints
    values: Floats
    affine: Affine | None = None

    @staticmethod
    def table(raw: int, values: Sequence[float] | Floats, affine: Affine | None = None) -> "Source":
        """From a value for every cell."""
        return Source(raw, np.arange(len(values) - 1), np.array(values, dtype=float), affine)

    @staticmethod
    def identity(raw: int, feature: Feature) -> "Source":
        """The raw feature itself."""
        affine = UNCHANGED if feature.categories is None else None
        return Source.table(raw, lowest_numbers(feature), affine)

    def blanked(self, low: float, end: float) -> "Source":
        """The same, but missing where the number or code is from `low` to below `end`."""
        hole = (low <= self.values) & (self.values < end)
        if self.affine is None:
            hole[-2] = False  # an unseen label has no code
        return self._replace(values=np.where(hole, np.nan, self.values))
