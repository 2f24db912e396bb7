"""Scores of mixed points, which take some features from one row and the rest from another."""

import numpy as np

from xenc_runner.core.point import Point
from xenc_runner.core.scoring import Scorer
from xenc_schemas.base import Floats, Ints, Mask


class Mixer:
    """Mixes any row with the rows of one table. A family may subclass it, to be faster."""

    def __init__(self, scorer: Scorer, cells: Ints, numbers: Floats) -> None:
        self.scorer, self.cells, self.numbers = scorer, cells, numbers

    def mixed(self, row: Point, kept: Mask, which: Ints | slice) -> tuple[Ints, Floats]:
        """Some of the table's rows, as cells and numbers, with the row's kept values."""
        assert row.numbers is not None
        cells = np.where(kept, row.cells, self.cells[which])
        return cells, np.where(kept, row.numbers, self.numbers[which])

    def scores(self, row: Point, kept: Mask, counts: Ints) -> Floats:
        """The scores by output and point, for each set in `kept`, one set after another.

        Set `i` is mixed with the table's first `counts[i]` rows.
        """
        parts = []
        for features, count in zip(kept, counts.tolist(), strict=True):
            parts.append(self.scorer.scores(*self.mixed(row, features, slice(count))).exact)
        return np.concatenate(parts).T

    def rounding(self, row: Point) -> float:
        """How far one of `scores` can be from the exact score, beyond its own last place."""
        return 0.0

    def estimates(self, row: Point, kept: Mask, count: int) -> Floats:
        """Scores that may be rough, by output, set, and each of the table's first rows."""
        return self.scores(row, kept, np.full(len(kept), count)).reshape(-1, len(kept), count)

    def error(self, row: Point) -> float:
        """As `rounding`, for `estimates`."""
        return self.rounding(row)
