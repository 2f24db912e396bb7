"""Fits a reject band to a binary model's scores, weighing errors against rejections."""

from typing import NamedTuple

import numpy as np

from xenc_schemas.base import Floats, Mask
from xenc_schemas.errors import UsageError


class Band(NamedTuple):
    """`error` is the share of accepted rows that are wrong; `rejected` is a share of all rows."""

    low: float
    high: float
    error: float
    rejected: float


def fit_band(scores: Floats, upper: Mask, boundary: float, cost: float) -> Band:
    """Try 1% to 100% of the way to the extreme scores. Of equally good bands, the first wins."""
    if not 0 <= cost < np.inf:
        raise UsageError(f"`cost=` is the price of a rejection against an error of 1, not {cost}")
    lowest, highest = (float(end(scores - boundary, initial=0.0)) for end in (np.min, np.max))
    bands = []
    for percent in range(1, 101):
        low, high = (boundary + percent * 0.01 * end for end in (lowest, highest))
        accepted = (scores < low) | (scores > high)
        if accepted.any():
            error = float(((scores > high) != upper)[accepted].mean())
            bands.append(Band(low, high, error, float(1 - accepted.mean())))
    if not bands:
        raise UsageError("every band rejects all rows; give a table with rows of both classes")
    return min(bands, key=lambda band: band.error + cost * band.rejected)
