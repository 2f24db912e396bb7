"""A table's rows as joint points, and those of them at which a property fails."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from xenc_encoder.domain import outside
from xenc_encoder.labels import Labels
from xenc_runner.audit.pair import Pair
from xenc_runner.audit.pairing import sentinel_of
from xenc_runner.core.point import Point
from xenc_runner.session.rows import Rows
from xenc_schemas.base import Floats, Ints, Mask
from xenc_schemas.claim import Box

#: Which of some joint points, given by their cells and numbers, break a property.
Breaks = Callable[[Ints, Floats], Mask]

#: With more combinations than this for the features that may change, each row is searched.
MOST_COMBINATIONS = 4096


class Cases(NamedTuple):
    """The rows that an audit covers: their `indices` in the table, and their joint points."""

    indices: Ints
    cells: Ints
    numbers: Floats

    def point(self, case: int) -> Point:
        return Point(self.cells[case], self.numbers[case])


def cases_in(pair: Pair, rows: Rows) -> Cases:
    """The readable rows that lie in the region, each with its twins at its own values."""
    numbers = np.empty((len(rows.numbers), len(pair.grid.features)))
    for feature in range(len(pair.first.columns)):
        numbers[:, feature] = _joint_column(pair, rows, feature)
    for original, twin in pair.twins.items():
        numbers[:, twin] = numbers[:, original]
    cells = pair.locate(numbers)
    covered = np.asarray(~outside(pair.grid, pair.region, cells, numbers).any(axis=1))
    covered[list(rows.faults)] = False
    return Cases(np.flatnonzero(covered), cells[covered], numbers[covered])


def _joint_column(pair: Pair, rows: Rows, feature: int) -> Floats:
    """The first model's codes as joint ones. A label that it lacks may be known to the second."""
    own, joint = pair.first.problem.grid.features[feature], pair.grid.features[feature]
    column = rows.numbers[:, feature]
    if (sentinel := sentinel_of(pair.first.problem, feature)) is not None:
        return np.where(np.isnan(column), sentinel, column)
    if own.categories is None or pair.twins:
        return column
    code: Callable[[Any], float] = float if joint.categories is None else Labels(joint).code
    table = np.array([*map(code, own.categories), code(Labels(own).label(len(own.categories)))])
    found = np.where(np.isnan(column), np.nan, table[np.nan_to_num(column).astype(int)])
    for (row, index), label in rows.originals.items():
        is_text = isinstance(label, str) and joint.categories is None
        if index == feature and label is not None and not is_text:
            found[row] = code(label)
    return found


def twin_values(pair: Pair) -> list[list[tuple[int, float]]] | None:
    """For each twin, the cells and numbers that are enough to try. None if they are too many.

    Within a cell a score is monotone in a number, so its ends are enough.
    """
    grid, found = pair.grid, []
    lows, highs = grid.spans(pair.region)
    for twin in pair.twins.values():
        cells = grid.start[twin] + np.flatnonzero(pair.region.cells[grid.of(twin)])
        values = [(cell, np.clip(0.0, lows[cell], highs[cell])) for cell in cells.tolist()]
        if twin in pair.continuous:
            values = [(cell, end[cell]) for cell in cells.tolist() for end in (lows, highs)]
        found.append(values)
    is_few = len(found) == 1 or math.prod(map(len, found)) <= MOST_COMBINATIONS
    return found if is_few else None


def failures(
    pair: Pair, cases: Cases, values: list[list[tuple[int, float]]], breaks: Breaks
) -> Iterator[tuple[int, Point]]:
    """Each case that breaks the property with some values of the twins, and that joint point."""
    twins, open_cases = list(pair.twins.values()), np.arange(len(cases.indices))
    for combination in itertools.product(*values):
        if not len(open_cases):
            return
        cells, numbers = cases.cells[open_cases], cases.numbers[open_cases]
        for twin, (cell, number) in zip(twins, combination, strict=True):
            cells[:, twin], numbers[:, twin] = cell, number
        broken = breaks(cells, numbers)
        for row in np.flatnonzero(broken).tolist():
            yield int(open_cases[row]), Point(cells[row].copy(), numbers[row].copy())
        open_cases = open_cases[~broken]


def around(pair: Pair, case: Point) -> Box:
    """The region with every feature but the twins held to a case."""
    assert case.numbers is not None
    held = np.arange(len(case.cells)) < len(pair.first.columns)
    box = pair.grid.fix(pair.region, case.cells, case.numbers, held)
    missing = np.isnan(box.low)
    low = np.where(missing, pair.region.low, box.low)
    high = np.where(missing, pair.region.high, box.high)
    return box._replace(low=low, high=high)
