"""Widens a rule toward a table's rows, spending the claim's room where it covers the most.

The gains and costs here only choose which widening to try. Each is proved before it is taken.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xenc_runner.core.answers import Holds, Unknown
from xenc_runner.core.point import Point
from xenc_runner.core.scoring import along
from xenc_runner.explain.case import Case
from xenc_runner.explain.reference import Reference
from xenc_schemas.base import Floats, Ints, Mask
from xenc_schemas.claim import Box

_MOST_ROWS = 8192  # of the table, from which the gains are estimated
_MOST_STEPS = 16  # of a feature, in one direction
_PER_MISS = 0.3  # a row counts for this much less with each condition that it misses
_LEAST_COST = 0.02  # as a share of the room that is left, since costs are underestimates


class RowsToCover(NamedTuple):
    cells: Ints
    numbers: Floats

    def inside(self, case: Case, box: Box, features: Ints) -> Mask:
        """By row, whether each of these features lies in a box."""
        numbers = self.numbers[:, features]
        beyond = (numbers < box.low[features]) | (numbers > box.high[features])
        continuous = case.problem.body.continuous[features]
        inside: Mask = box.cells[self.cells[:, features]] & ~(beyond & continuous)
        return inside

    def covered(self, case: Case, box: Box, kept: Mask) -> int:
        return int(self.inside(case, box, np.flatnonzero(kept)).all(axis=1).sum())


def table_for(case: Case, reference: Reference) -> RowsToCover:
    """The rows that a rule of this case could cover: those within its limits."""
    cells, numbers = reference.cells, reference.numbers
    if not case.limits:
        return RowsToCover(cells, numbers)
    limited, region = np.array(list(case.limits)), case.region
    own = numbers[:, limited]
    beyond = (own < region.low[limited]) | (own > region.high[limited])
    near = (region.cells[cells[:, limited]] & ~beyond).all(axis=1)
    return RowsToCover(cells[near], numbers[near])


@dataclass
class _Ray:
    """Values that one feature's range can take in, in order: upward, downward, or a single label.

    `rows` lie along it, each covered from its step in `needs` on. The steps before `taken` are in
    the rule, and those from `end` on break the claim.
    """

    feature: int
    cells: Ints
    numbers: Floats
    rows: Ints
    needs: Ints
    end: int
    taken: int = 0


def toward_rows(case: Case, kept: Mask, table: RowsToCover) -> Box:
    """A sufficient box around the row. It takes the best gain for its cost until none is left."""
    stride = len(table.cells) // _MOST_ROWS + 1
    table = RowsToCover(table.cells[::stride], table.numbers[::stride])
    box, features = case.box(kept), np.flatnonzero(kept)
    rays = [ray for feature in features.tolist() for ray in _rays(case, feature, table)]
    while rays := [ray for ray in rays if ray.taken < ray.end]:
        inside = table.inside(case, box, features)
        weights = _PER_MISS ** (~inside).sum(axis=1)
        held = dict(zip(features.tolist(), (weights @ inside).tolist(), strict=True))
        choices = []
        for ray, costs in zip(rays, _costs(case, box, rays), strict=True):
            ray.end = ray.taken + int(np.count_nonzero(costs <= 1))
            if ray.taken < ray.end:
                gains = np.bincount(ray.needs, weights[ray.rows], ray.end)[ray.taken : ray.end]
                growth = np.log1p(gains.cumsum() / _PER_MISS / (held[ray.feature] + 1e-300))
                worth = growth / (costs[: len(gains)] + _LEAST_COST)
                choices.append((worth.max(), ray.taken + int(worth.argmax()), ray))
        for _, step, ray in sorted(choices, key=lambda choice: -choice[0]):
            wider = _widened(case, box, ray, step)
            answer = case.ask(wider)
            if isinstance(answer, Unknown):
                return box
            if isinstance(answer, Holds):
                box, ray.taken = wider, step + 1
                break
            ray.end = step
            if ray.taken < ray.end:  # a shorter step may still be the best
                break
    return box


def _rays(case: Case, feature: int, table: RowsToCover) -> list[_Ray]:
    grid, region, own = case.problem.grid, case.region, case.cells[feature]
    cells, numbers = table.cells[:, feature], table.numbers[:, feature]
    allowed = region.cells[cells]
    unordered = grid.categorical[feature] | (cells == grid.missing[feature])
    rays = []
    for cell in np.unique(cells[allowed & unordered & (cells != own)]).tolist():
        rows = np.flatnonzero(cells == cell)
        rays.append(_Ray(feature, cells[rows[:1]], numbers[rows[:1]], rows, np.zeros_like(rows), 1))
    if grid.categorical[feature] or own == grid.missing[feature]:
        return rays
    allowed &= (region.low[feature] <= numbers) & (numbers <= region.high[feature])
    allowed &= ~(region.whole[feature] & (np.floor(numbers) < numbers))
    places, start = cells.astype(float), float(own)
    if case.problem.body.continuous[feature]:
        places, start = numbers, case.numbers[feature]
        if (sentinel := grid.features[feature].sentinel) is not None:  # no range steps over it
            allowed &= (numbers > sentinel) == (start > sentinel)
    for outward in (places - start, start - places):
        rows = np.flatnonzero(allowed & (outward > 0))
        if len(rows):
            rows = rows[np.argsort(outward[rows], kind="stable")]
            # Steps are shortest near the row, where a few more rows matter most.
            picked = rows[(np.linspace(0, 1, _MOST_STEPS) ** 2 * (len(rows) - 1)).astype(int)]
            distances, first = np.unique(outward[picked], return_index=True)
            ends, needs = picked[first], distances.searchsorted(outward[rows])
            rays.append(_Ray(feature, cells[ends], numbers[ends], rows, needs, len(ends)))
    return rays


def _costs(case: Case, box: Box, rays: list[_Ray]) -> list[Floats]:
    """The share of the claim's room that each open step takes at the box's worst points."""
    features = np.concatenate([np.full(ray.end - ray.taken, ray.feature) for ray in rays])
    new_cells = np.concatenate([ray.cells[ray.taken : ray.end] for ray in rays])
    new_numbers = np.concatenate([ray.numbers[ray.taken : ray.end] for ray in rays])
    scorer, steps = case.family.scorer, np.arange(1, len(features) + 1)
    costs = np.zeros(len(features))
    for atom in case.claim:
        worst: Point | None = scorer.worst_point(box, atom.direction)
        if worst is None:
            worst = case.family.heuristics.lowest(box, atom.direction, case.row, case.budget)
        # The first point is the worst itself, and each other moves it by one step.
        cells = np.tile(worst.cells, (len(steps) + 1, 1))
        numbers = np.tile(case.numbers if worst.numbers is None else worst.numbers, (len(cells), 1))
        cells[steps, features], numbers[steps, features] = new_cells, new_numbers
        scores = along(scorer.scores(cells, numbers).exact.T, atom.direction)
        room, *left = np.subtract(scores, float(atom.bound))
        costs = np.maximum(costs, (room - np.array(left)) / max(room, 1e-100))
    parts = np.split(costs, np.cumsum([ray.end - ray.taken for ray in rays])[:-1])
    return [np.maximum.accumulate(part) for part in parts]


def _widened(case: Case, box: Box, ray: _Ray, step: int) -> Box:
    grid, region, feature, cell = case.problem.grid, case.region, ray.feature, ray.cells[step]
    wider = Box(box.cells.copy(), box.low.copy(), box.high.copy(), box.whole)
    wider.cells[cell] = True
    if grid.categorical[feature]:
        wider.low[feature], wider.high[feature] = region.low[feature], region.high[feature]
    elif cell != grid.missing[feature]:
        first, last = sorted((cell, case.cells[feature]))
        wider.cells[first:last] = region.cells[first:last]
        wider.low[feature] = min(box.low[feature], ray.numbers[step])
        wider.high[feature] = max(box.high[feature], ray.numbers[step])
    return wider
