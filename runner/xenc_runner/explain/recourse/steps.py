"""From the cheapest point to steps that a person can follow: short values, and ranges that work."""

import math
from dataclasses import replace

import numpy as np

from xenc_encoder.changes import Changes
from xenc_encoder.floats import float32_safe, shortest_between
from xenc_runner.core.cheapest import Cheapest
from xenc_runner.core.point import Point, changed
from xenc_runner.explain.case import Case
from xenc_runner.explain.inflated import GrowingRule
from xenc_runner.explain.plans import PlanStep, RecoursePlan, Target
from xenc_runner.explain.regions import listed_range
from xenc_schemas.claim import Box, Question
from xenc_schemas.ranges import Range

#: To be short, a number may move by this share of its range. Half as much is left to a number that
#: the model reads, which has had to clear the library's rounding already.
_REACH = 1e-3


def plan_of(case: Case, changes: Changes, found: Cheapest, target: Target) -> RecoursePlan:
    point = found.point
    assert point is not None and point.numbers is not None
    features = np.flatnonzero(changed(point, case.row))
    costs = changes.costs_of(features, point.numbers[features])
    onward = Question(_onward(changes, point, features.tolist()), found.claim)
    at_point = replace(case, question=onward, cells=point.cells, numbers=point.numbers)
    rule = GrowingRule(at_point, changes.overshoot_box(point.cells, point.numbers))
    rule.grow(features[np.argsort(-costs, kind="stable")].tolist())

    box, steps = rule.box, {}
    for feature in features.tolist():
        steps[feature] = step = _step(at_point, changes, rule.box, feature)
        if step.works.categories is None:
            box = changes.grid.narrow(box, feature, step.works.low, step.works.high, missing=False)
    numbers = np.array([step.number for step in steps.values()])
    cost = math.fsum(changes.costs_of(features, numbers))
    return RecoursePlan(steps, box, target, cost, min(found.lower_bound, cost))


def _onward(changes: Changes, point: Point, features: list[int]) -> Box:
    """Where ranges may grow: a number further the same way, and a category to other known ones."""
    assert point.numbers is not None
    grid, region = changes.grid, changes.region
    cells, low, high = region.cells.copy(), region.low.copy(), region.high.copy()
    cells[changes.cells] = cells[grid.missing] = False
    cells[grid.missing[grid.categorical] - 1] = False
    for feature in features:
        own, cell, number = grid.of(feature), point.cells[feature], point.numbers[feature]
        if cell == grid.missing[feature]:
            cells[own] = False
        elif number > changes.numbers[feature] and not grid.categorical[feature]:
            cells[own.start : cell], low[feature] = False, number
        elif number < changes.numbers[feature] and not grid.categorical[feature]:
            cells[cell : own.stop], high[feature] = False, number
    cells[point.cells] = True
    return Box(cells, low, high, region.whole)


def _step(case: Case, changes: Changes, box: Box, feature: int) -> PlanStep:
    """`case` is at the cheapest point, and `box` is proved around it."""
    cheapest = case.numbers.item(feature)
    if changes.grid.categorical[feature] or math.isnan(cheapest):
        return PlanStep(cheapest, listed_range(case.problem, box, feature))
    low, high = box.low.item(feature), box.high.item(feature)
    if box.whole[feature] or feature in changes.listed:
        return PlanStep(cheapest, Range(low, high))

    width, region = np.nan_to_num(changes.widths.item(feature)), changes.region
    reach = float(width) * (_REACH / 2 if case.problem.body.continuous[feature] else _REACH)
    first, last = float32_safe(low, high)
    bottom = low if low == region.low[feature] else first
    top = high if high == region.high[feature] else last
    if not changes.measured[feature]:
        number = shortest_between(*sorted((first, last), key=abs))
        return PlanStep(number, Range(_end(bottom, number, reach), _end(top, number, reach)))

    rises = cheapest > changes.numbers[feature]
    near, far, edge = (first, top, high) if rises else (last, bottom, low)
    sign, at_end = (1, region.high) if rises else (-1, region.low)
    latest = far if edge == at_end[feature] else far - sign * changes.overshoots.item(feature)
    latest = sign * min(sign * latest, sign * cheapest + reach)
    number = shortest_between(near, latest) if sign * near <= sign * latest else cheapest
    overshot = changes.overshot(np.array([feature]), np.array([number])).item()
    if sign * overshot > sign * edge:  # by a rounding error
        number = cheapest
        overshot = changes.overshot(np.array([feature]), np.array([cheapest])).item()
    if edge != at_end[feature]:
        far = _end(far, overshot, reach) if sign * far > sign * overshot else overshot
    return PlanStep(number, Range(min(number, far), max(number, far)))


def _end(edge: float, inner: float, reach: float) -> float:
    """A short number at a range's edge, or a little way in toward `inner`."""
    reach = min(reach, abs(edge - inner) / 10)
    return shortest_between(edge, min(max(inner, edge - reach), edge + reach))
