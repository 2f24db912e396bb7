"""Mixed points of a linear model, whose score is a sum with a term for each feature."""

import numpy as np

from xenc_runner.core.mixing import Mixer
from xenc_runner.core.point import Point
from xenc_runner.families.linear.scorer import LinearScorer
from xenc_schemas.base import Floats, Ints, Mask
from xenc_schemas.claim import Direction


class LinearMixer(Mixer):
    scorer: LinearScorer

    def __init__(self, scorer: LinearScorer, cells: Ints, numbers: Floats) -> None:
        super().__init__(scorer, cells, numbers)
        self._bias = scorer.coefficients.biases[:, None]
        self._terms = self._terms_of(cells, numbers)
        self._totals = self._bias + self._terms.sum(axis=1)
        # A term may be the difference of a product and a constant, each larger than itself.
        constants = np.abs(scorer.coefficients.constants)
        largest = np.maximum.reduceat(constants, scorer.problem.grid.start[:-1])
        terms = np.abs(self._terms).max(axis=2)
        self._magnitude = float(np.abs(self._bias).sum() + terms.sum() + 4 * largest.sum())
        self._last_row: tuple[Point, Floats] | None = None

    def _terms_of(self, cells: Ints, numbers: Floats) -> Floats:
        """By output, feature and point."""
        outputs = [Direction(output, None) for output in range(self.scorer.problem.outputs)]
        return np.array([self.scorer.contributions(cells, numbers, own).T for own in outputs])

    def _own_terms(self, row: Point) -> Floats:
        """A search asks about one row many times."""
        assert row.numbers is not None
        if self._last_row is None or self._last_row[0] is not row:
            self._last_row = row, self._terms_of(row.cells[None], row.numbers[None])
        return self._last_row[1]

    def estimates(self, row: Point, kept: Mask, count: int) -> Floats:
        """The table's scores, corrected for the kept features, which are few."""
        features = np.flatnonzero(kept.any(axis=0))
        changes = self._own_terms(row)[:, features] - self._terms[:, features, :count]
        scores: Floats = self._totals[:, None, :count] + kept[:, features].astype(float) @ changes
        return scores

    def scores(self, row: Point, kept: Mask, counts: Ints) -> Floats:
        """The row's score, corrected for the free features, which are few."""
        own = self._own_terms(row)
        scores: Floats = (self._bias + own.sum(axis=1)).repeat(counts.sum(), axis=1)
        starts = (np.cumsum(counts) - counts).tolist()
        for index, feature in np.argwhere(~kept).tolist():
            start, count = starts[index], counts[index]
            scores[:, start : start + count] += self._terms[:, feature, :count] - own[:, feature]
        return scores

    def rounding(self, row: Point) -> float:
        magnitude = self._magnitude + float(np.abs(self._own_terms(row)).sum())
        return 4 * (len(row.cells) + 4) * 2.0**-52 * magnitude + 1e-280
