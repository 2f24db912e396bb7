"""A joint point as cases that a person can read and give to the library."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from xenc_encoder import decision
from xenc_encoder.floats import float32_safe, inward, shortest_between
from xenc_encoder.labels import Labels, shown
from xenc_runner.audit.pair import Pair, Side
from xenc_runner.audit.rows import Cases
from xenc_runner.core.point import Point
from xenc_schemas.base import Value

#: Whether a joint point still shows what the one in hand shows.
Shows = Callable[[Point], bool]


def plain(pair: Pair, point: Point, shows: Shows) -> Point:
    """The point with short numbers, and with no value missing or unseen that need not be."""
    grid = pair.grid
    cells = grid.first_cells(pair.region.cells)
    for feature in range(len(cells)):
        ordinary = np.flatnonzero(pair.region.cells[grid.of(feature)][:-1])
        if len(ordinary) and not grid.categorical[feature]:
            cells[feature] = grid.start[feature] + ordinary[len(ordinary) // 2]
    odd = (point.cells == grid.missing) | (grid.categorical & (point.cells == grid.missing - 1))
    point = shortened(pair, point, shows)
    usual = Point(cells, np.array([_short_number(pair, cell) for cell in cells.tolist()]))
    return toward(point, usual, np.flatnonzero(odd).tolist(), shows)


def shortened(pair: Pair, point: Point, shows: Shows) -> Point:
    """Each number with as few digits as its cell allows."""
    assert point.numbers is not None
    numbers = point.numbers.copy()
    for feature, cell in enumerate(point.cells.tolist()):
        if feature not in pair.continuous:
            numbers[feature] = _short_number(pair, cell)
    for feature in sorted(pair.continuous):
        low, high = pair.grid.span(int(point.cells[feature]), pair.region)
        own, ends = float(numbers[feature]), (pair.region.low[feature], pair.region.high[feature])
        if own in (low, high) and own not in ends:  # the edge of a cell
            numbers[feature] = inward(own, high if own == low else low)
            if not shows(Point(point.cells, numbers)):
                numbers[feature] = own
    return Point(point.cells, numbers)


def _short_number(pair: Pair, cell: int) -> float:
    low, high = pair.grid.span(cell, pair.region)
    if math.isnan(low):
        return math.nan
    if low <= 0 <= high:
        return 0.0
    if not pair.region.whole[pair.grid.feature[cell]]:
        low, high = float32_safe(low, high)
    near, far = sorted((low, high), key=abs)
    if abs(near) > 1e-30 or abs(far) < 1:
        return shortest_between(near, far)
    return math.copysign(1, far)  # the cell starts just beside 0, where 1 reads better


def toward(point: Point, target: Point, features: list[int], shows: Shows) -> Point:
    """The point with each of these features at the target's value, where it can be."""
    assert target.numbers is not None
    for feature in features:
        assert point.numbers is not None
        cells, numbers = point.cells.copy(), point.numbers.copy()
        cells[feature], numbers[feature] = target.cells[feature], target.numbers[feature]
        if shows(Point(cells, numbers)):
            point = Point(cells, numbers)
    return point


def near_a_case(point: Point, cases: Cases, shows: Shows) -> Point:
    """The point moved as far as it can be toward the row that shares most cells with it."""
    nearest = int(np.argmin((cases.cells != point.cells).sum(axis=1)))
    return toward(point, cases.point(nearest), list(range(len(point.cells))), shows)


def fewest_changes(pair: Pair, point: Point, shows: Shows) -> Point:
    """The point with each twin at its original's value, where it can be."""
    assert point.numbers is not None
    cells, numbers, start = point.cells.copy(), point.numbers.copy(), pair.grid.start
    for original, twin in pair.twins.items():
        cells[twin] = cells[original] - start[original] + start[twin]
        numbers[twin] = numbers[original]
    return toward(point, Point(cells, numbers), list(pair.twins.values()), shows)


def values_of(pair: Pair, point: Point) -> list[Value]:
    """One value for each joint feature."""
    assert point.numbers is not None
    sources = {twin: original for original, twin in pair.twins.items()}
    return [
        _value(pair, feature, sources.get(feature, feature), number)
        for feature, number in enumerate(point.numbers.tolist())
    ]


def _value(pair: Pair, feature: int, source: int, number: float) -> Value:
    joint, own = pair.grid.features[feature], pair.first.problem.grid.features[source]
    if joint.categories is not None:
        return Labels(joint).label(number)
    if math.isnan(number):  # a pipeline with a sentinel may take nothing else for missing
        second = pair.second.problem.grid.features[pair.partner_of(source)]
        has_no_cell = any(side.problem.body.reads_numbers for side in pair.sides)
        return own.sentinel if has_no_cell and second.sentinel == own.sentinel else None
    return next((label for label in own.categories or () if label == number), shown(number))


def outcome_of(side: Side, point: Point) -> tuple[Value, Any]:
    """A model's prediction at a joint point, and its exact score or scores."""
    assert point.numbers is not None
    model, scores = side.problem.model, side.scores(point.cells[None], point.numbers[None])
    exact = scores.exact[0].tolist()
    score = exact if len(exact) > 1 else exact[0]
    if model.decision.task == "regression":
        library = scores.library.item(0, 0)
        return decision.regression_value(model.decision, model.body.arithmetic, library), score
    return decision.labels(model.decision)[scores.outcomes[0]], score
