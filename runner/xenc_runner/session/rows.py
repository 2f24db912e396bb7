"""Rows as the runner takes them, and their values as records show them."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from xenc_encoder.families.linear.terms import Terms
from xenc_encoder.floats import shortest_between
from xenc_encoder.labels import Labels, shown
from xenc_encoder.problem import Problem
from xenc_runner.core.scoring import Point
from xenc_schemas import limits
from xenc_schemas.base import Array, Floats, Ints, Value
from xenc_schemas.claim import Box

#: A shown bound or counterfactual may be this much, relatively, inside the exact one.
ROUNDING = 2.0**-23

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


class Display:
    """Turns numbers and cells back into values."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.grid = problem, problem.grid
        self.labels = {
            index: Labels(feature)
            for index, feature in enumerate(problem.model.features)
            if feature.categories is not None
        }
        self._refuses_some = not self.grid.accepted.all()

    def value(self, feature: int, number: float) -> Value:
        if feature in self.labels:
            return self.labels[feature].label(number)
        sentinel = self.grid.features[feature].sentinel
        if math.isnan(number) and isinstance(self.problem.body, Terms):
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

    def faults(self, rows: Rows, cells: Ints) -> dict[int, str]:
        """Why the model gives no prediction for some rows."""
        faults = dict(rows.faults)
        if self._refuses_some:
            for row, feature in np.argwhere(~self.grid.accepted[cells]).tolist():
                value = rows.originals.get((row, feature))
                what = "a missing value" if value is None else f"the unseen category {value!r}"
                faults.setdefault(
                    row, f"the model does not accept {what} in {rows.names[feature]!r}"
                )
        if isinstance(self.problem.body, Terms):
            for row, feature in np.argwhere(np.abs(rows.numbers) > limits.MAGNITUDE).tolist():
                faults.setdefault(row, f"{rows.names[feature]!r} is too large for a linear model")
        return faults

    def point(self, point: Point, row: Point, values: Sequence[Value], box: Box) -> list[Value]:
        """A point as values: the row's own where they serve, else the nearest in the box."""
        assert row.numbers is not None
        result = list(values)
        for feature in np.flatnonzero(changed(point, row)).tolist():
            cell = int(point.cells[feature])
            if point.numbers is not None:
                number = float(point.numbers[feature])
            elif feature in self.labels or cell == self.grid.missing[feature]:
                number = float(self.grid.low[cell])
            else:
                number = self._nearest(feature, cell, float(row.numbers[feature]), box)
            result[feature] = self.value(feature, number)
        return result

    def _nearest(self, feature: int, cell: int, own: float, box: Box) -> float:
        low, high = self.grid.span(cell, box)
        limits = self.problem.model.domain.get(self.problem.names[feature])
        codes = [
            float(code)
            for code in (limits and limits.categories) or ()
            if low <= float(code) <= high
        ]
        if codes:
            return min(codes, key=lambda code: abs(code - own))
        if math.isnan(own):
            ends = sorted((low, high), key=abs)
            return 0.0 if low <= 0 <= high else shortest_between(*ends)
        near, far = (low, high) if own < low else (high, low)
        return near if box.whole[feature] else inward(near, far)


def inward(edge: float, limit: float) -> float:
    """The shortest decimal at `edge`, or a hair from it toward `limit`."""
    if math.isinf(edge):
        return edge
    reach = max(abs(edge) * ROUNDING, 1e-30)
    return shortest_between(edge, min(max(limit, edge - reach), edge + reach))


def changed(point: Point, row: Point) -> Array:
    """The features on which a point differs from the row."""
    differs: Array = point.cells != row.cells
    if point.numbers is not None and row.numbers is not None:
        differs |= (point.numbers < row.numbers) | (point.numbers > row.numbers)
    return differs
