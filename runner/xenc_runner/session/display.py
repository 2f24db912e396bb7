"""Numbers and cells as the values that records show."""

import math
from collections.abc import Sequence

import numpy as np

from xenc_encoder.floats import float32_safe, shortest_between
from xenc_encoder.labels import Labels, shown
from xenc_encoder.problem import Problem
from xenc_runner.core.point import Point, changed
from xenc_runner.session.rows import Rows
from xenc_schemas.base import Array, Value
from xenc_schemas.claim import Box
from xenc_schemas.domain import Limits

#: To be short, a counterfactual may go this share of the feature's range beyond the nearest value.
OVERSHOOT = 1e-3


class Display:
    """Turns numbers and cells back into values."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.grid = problem, problem.grid
        self.labels = {
            index: Labels(feature)
            for index, feature in enumerate(problem.model.features)
            if feature.categories is not None
        }

    def value(self, feature: int, number: float) -> Value:
        if feature in self.labels:
            return self.labels[feature].label(number)
        sentinel = self.grid.features[feature].sentinel
        if math.isnan(number) and self.problem.body.reads_numbers:
            return sentinel
        return shown(number)

    def table(self, rows: Rows) -> Array:
        """Every value of the rows, as an array whose `tolist` gives plain values."""
        finite = np.isfinite(rows.numbers)
        if not self.labels and not rows.originals and finite.all():
            return rows.numbers
        table = rows.numbers.astype(object)
        for feature, labels in self.labels.items():
            known = np.array([*labels.categories, None], dtype=object)
            table[:, feature] = known[np.nan_to_num(rows.numbers[:, feature], nan=-1).astype(int)]
        for row, feature in np.argwhere(~finite).tolist():
            table[row, feature] = self.value(feature, rows.numbers[row, feature])
        for place, original in rows.originals.items():
            table[place] = original
        return table

    def point(self, point: Point, row: Point, values: Sequence[Value], box: Box) -> list[Value]:
        """A point as values: the row's own where they serve, else the nearest in the box."""
        assert row.numbers is not None
        result = list(values)
        for feature in np.flatnonzero(changed(point, row)).tolist():
            cell = int(point.cells[feature])
            if point.numbers is not None and not self.grid.features[feature].cuts:
                number = float(point.numbers[feature])
            elif cell == row.cells[feature]:  # another number in the same bin
                continue
            elif feature in self.labels or cell == self.grid.missing[feature]:
                number = float(self.grid.low[cell])
            else:
                number = self._nearest(feature, cell, float(row.numbers[feature]), box)
            result[feature] = self.value(feature, number)
        return result

    def _nearest(self, feature: int, cell: int, own: float, box: Box) -> float:
        low, high = self.grid.span(cell, box)
        limits = self.problem.model.domain.get(self.problem.names[feature], Limits())
        codes = [float(code) for code in limits.categories or () if low <= float(code) <= high]
        if codes:
            return min(codes, key=lambda code: abs(code - own))
        if box.whole[feature]:
            return min(max(0.0 if math.isnan(own) else own, low), high)
        low, high = float32_safe(low, high)
        if math.isnan(own):
            return 0.0 if low <= 0 <= high else shortest_between(*sorted((low, high), key=abs))
        near, far = (low, high) if own < low else (high, low)
        reach = OVERSHOOT * self._width(feature, box, abs(near - own))
        return shortest_between(near, min(max(far, near - reach), near + reach))

    def _width(self, feature: int, box: Box, change: float) -> float:
        """The feature's range, or where it has no bounds, that of its cuts or of the change."""
        if math.isfinite(width := float(box.high[feature]) - float(box.low[feature])):
            return width
        cuts = [cut for cut in self.grid.features[feature].cuts if abs(cut) < 1e30] or [0.0]
        return max(cuts[-1] - cuts[0], change if math.isfinite(change) else 0.0, 1e-30)
