"""Finds where a fitted step's outputs cross given cuts, for all columns and cuts at once."""

from collections.abc import Callable

import numpy as np

from xenc_encoder.floats import double_at, place_of
from xenc_schemas.base import Array, Floats, Mask

#: Maps a matrix with a column for each of the step's inputs to one of the same shape.
Apply = Callable[[Floats], Floats]

_VALUES_A_CALL = 2**15  # about as many as take the time that a step spends checking its input
_NEIGHBOURS = np.unique(np.concatenate((np.arange(17), np.geomspace(16, 2**20, 24)))).astype(int)
_WINDOW = np.concatenate((-_NEIGHBOURS[:0:-1], _NEIGHBOURS))


def crossings(apply: Apply, cuts: Floats, low: float, high: float, *, wobbles: bool) -> Floats:
    """The inputs from `low` to `high` at which an output passes a cut, in either direction.

    `cuts` and the result have a column for each input, padded with NaN. A step that `wobbles` can
    fall back by its last bit, so the doubles around each crossing are searched for more.
    """
    first, last = (place_of(np.full(cuts.shape, end)) for end in (low, high))
    places, found = _flips(apply, cuts, first, last)
    if not wobbles:
        return np.where(found, double_at(places), np.nan)

    window = places + _WINDOW.astype(np.uint64)[:, None, None]  # negative offsets wrap around
    window = np.clip(window, first, last)
    sides = _sides(apply, cuts, window)
    flipped = (sides[1:] != sides[:-1]) & found
    # Each cut gets as many more rows as the one with the most flips needs.
    order = np.argsort(~flipped, axis=0, kind="stable")[: max(1, flipped.sum(axis=0).max())]
    starts, ends = (np.take_along_axis(window, order + shift, axis=0) for shift in (0, 1))
    width = cuts.shape[1]
    repeated = np.tile(cuts, (len(order), 1))
    places, found = _flips(apply, repeated, starts.reshape(-1, width), ends.reshape(-1, width))
    return np.where(found, double_at(places), np.nan)


def _sides(apply: Apply, cuts: Floats, places: Array) -> Mask:
    """For several tries at each cut, whether the output has reached it."""
    inputs = double_at(places).reshape(-1, cuts.shape[1])
    rows = max(len(cuts), 2**22 // cuts.shape[1])
    outputs = [apply(inputs[start : start + rows]) for start in range(0, len(inputs), rows)]
    return np.asarray(np.concatenate(outputs).reshape(places.shape) >= cuts)


def _flips(apply: Apply, cuts: Floats, starts: Array, ends: Array) -> tuple[Array, Mask]:
    """A place in each range where the side changes, and whether its two ends differ at all."""
    start_side, end_side = _sides(apply, cuts, np.stack((starts, ends)))
    found = start_side != end_side
    ends = np.where(found, ends, starts)
    parts = np.uint64(np.clip(_VALUES_A_CALL // cuts.size, 2, 256))
    multiples = np.arange(1, parts, dtype=np.uint64)[:, None, None]
    while (ends - starts > 1).any():
        stride = np.maximum((ends - starts) // parts, 1)
        tries = np.minimum(starts + multiples * stride, ends)
        changed = _sides(apply, cuts, tries) != start_side
        unchanged = np.logical_and.accumulate(~changed).sum(axis=0, keepdims=True)
        marks = np.concatenate((starts[None], tries, ends[None]))
        starts, ends = (np.take_along_axis(marks, unchanged + shift, axis=0)[0] for shift in (0, 1))
    return ends, found
