"""One input of a model."""

from typing import NamedTuple

from xenc_schemas.base import Floats, Ints, Mask


class Point(NamedTuple):
    """A cell for each feature, and the numbers within them where the model reads those."""

    cells: Ints
    numbers: Floats | None = None


def changed(point: Point, row: Point) -> Mask:
    """The features on which a point differs from the row."""
    differs: Mask = point.cells != row.cells
    if point.numbers is not None and row.numbers is not None:
        differs |= (point.numbers < row.numbers) | (point.numbers > row.numbers)
    return differs
