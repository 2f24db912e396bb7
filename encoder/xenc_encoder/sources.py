"""How a model's own features follow from raw ones."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from xenc_schemas.base import Floats
from xenc_schemas.model import Feature


class Source(NamedTuple):
    """How one of a model's features follows from raw feature `raw`.

    `apply` maps raw numbers, category codes and NaN to the model's. For a numeric raw feature it
    agrees with `rising`, which never falls, except at NaN and in the half-open `holes`. `affine`
    is the exact slope and intercept of `rising`, if it has them.
    """

    raw: int
    apply: Callable[[Floats], Floats]
    rising: Callable[[Floats], Floats] | None = None
    holes: tuple[tuple[float, float], ...] = ()
    affine: tuple[Fraction, Fraction] | None = (Fraction(1), Fraction(0))

    @staticmethod
    def identity(raw: int) -> "Source":
        return Source(raw, np.asarray)

    @staticmethod
    def table(raw: int, values: Sequence[float]) -> "Source":
        """From a categorical raw feature, given the value for each of its cells."""
        return Source(raw, lambda codes: np.take(values, np.nan_to_num(codes, nan=-1).astype(int)))

    @staticmethod
    def blanking(raw: int, feature: Feature, low: float, end: float) -> "Source":
        """The same feature, but missing where its number or code is from `low` to below `end`."""
        if feature.categories is None:
            holes = ((low, end),)
            return Source(raw, lambda x: np.where((low <= x) & (x < end), np.nan, x), None, holes)
        codes = np.arange(feature.cell_count - 2.0)
        numbers = codes if feature.spans is None else np.array(feature.categories, dtype=float)
        blanked = np.where((low <= numbers) & (numbers < end), np.nan, codes)
        return Source.table(raw, [*blanked, len(codes), np.nan])
