"""Local search for a joint point at which the predictions differ. It proves nothing."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from xenc_encoder.floats import shortest_between
from xenc_runner.audit.obligations import Crossing
from xenc_runner.audit.pair import Pair, with_moves
from xenc_runner.core.budget import Budget
from xenc_runner.core.point import Point
from xenc_runner.core.scoring import along
from xenc_schemas.base import Floats, Ints, Mask
from xenc_schemas.claim import Atom, Box

_MOST_MOVES = 500  # tried in one step
_MOST_STEPS, _MOST_HALVINGS = 24, 64
_CLEAR_MARGIN = 0.01  # of score; a witness this far past both boundaries needs no more steps
_NUMBERS_A_CELL = 8
_WORK_A_TREE, _WORK_A_FEATURE = 4, 100  # of scoring one point


def room(scores: Floats, atoms: Sequence[Atom]) -> Floats:
    """By point, how far the best of some atoms is from failing."""
    leads = [along(scores.T, atom.direction) - float(atom.bound) for atom in atoms]
    return np.asarray(np.max(leads, axis=0))


def judged(pair: Pair, crossing: Crossing, cells: Ints, numbers: Floats) -> tuple[Floats, Mask]:
    """By point, how far it is from the crossing, and whether its two predictions differ."""
    first, second = (side.scores(cells, numbers) for side in pair.sides)
    distance = np.maximum(room(first.exact, crossing.first), room(second.exact, crossing.second))
    return distance, first.outcomes != second.outcomes


def descend(pair: Pair, crossing: Crossing, box: Box, start: Point, budget: Budget) -> Point | None:
    """Move one feature at a time toward the crossing, and on into it, clear of any rounding."""
    features, moved_cells, moved_numbers = _moves(pair, box)
    trees = sum(len(side.addends.trees.roots) for side in pair.sides)
    random = np.random.default_rng(0)
    assert start.numbers is not None
    cells, numbers = start.cells, start.numbers
    distances, differ = judged(pair, crossing, cells[None], numbers[None])
    distance, found = distances[0], start if differ[0] else None
    for _ in range(_MOST_STEPS):
        tried = random.permutation(len(features))[:_MOST_MOVES]
        is_clear = found is not None and distance < -_CLEAR_MARGIN
        if is_clear or budget.exhausted or not len(tried):
            break
        budget.spend(len(tried) * (_WORK_A_TREE * trees + _WORK_A_FEATURE * len(cells)))
        moves = features[tried], moved_cells[tried], moved_numbers[tried]
        near_cells, near_numbers = with_moves(Point(cells, numbers), *moves)
        distances, differ = judged(pair, crossing, near_cells, near_numbers)
        if differ.any():
            distances = np.where(differ, distances, np.inf)
        best = int(np.argmin(distances))
        is_first_witness = differ[best] and found is None
        if distances[best] >= distance and not is_first_witness:
            break
        cells, numbers, distance = near_cells[best], near_numbers[best], distances[best]
        if differ[best]:
            found = Point(cells.copy(), numbers.copy())
    return found


def balanced(pair: Pair, crossing: Crossing, box: Box, one: Point, other: Point) -> Point:
    """Go from a point that is low for the first model toward one that is low for the second.

    Features change one after another, until both models are about equally far from the crossing.
    """
    assert one.numbers is not None and other.numbers is not None
    start, end = one.numbers, other.numbers

    def rooms(point: Point) -> list[float]:
        assert point.numbers is not None
        return [
            room(side.scores(point.cells[None], point.numbers[None]).exact, atoms).item()
            for side, atoms in zip(pair.sides, crossing, strict=True)
        ]

    def after(count: int) -> Point:
        taken = np.arange(len(start)) < count
        return Point(np.where(taken, other.cells, one.cells), np.where(taken, end, start))

    def is_past(count: int) -> bool:
        first, second = rooms(after(count))
        return first > second

    feature = bisect_left(range(1, len(start)), True, key=is_past)
    point = after(feature)
    assert point.numbers is not None
    near, far = float(start[feature]), float(end[feature])
    is_sliding = one.cells[feature] == other.cells[feature] and feature in pair.continuous
    if not is_sliding or np.isnan(near):
        return point
    for _ in range(_MOST_HALVINGS):
        middle = between(min(near, far), max(near, far), 0.475, whole=bool(box.whole[feature]))
        point.numbers[feature] = middle
        first, second = rooms(point)
        if abs(first - second) < -max(first, second) or middle in (near, far):
            break
        near, far = (near, middle) if first > second else (middle, far)
    return point


def _moves(pair: Pair, box: Box) -> tuple[Ints, Ints, Floats]:
    """Each change of one feature that is worth trying: the feature, its cell and its number."""
    grid = pair.grid
    lows, highs = grid.spans(box)
    cells = np.flatnonzero(box.cells & np.isin(grid.feature, pair.relevant))
    numbers = np.clip(0.0, lows[cells], highs[cells]).tolist()
    moved = cells.tolist()
    for cell in cells[np.isin(grid.feature[cells], list(pair.continuous))].tolist():
        if lows[cell] < highs[cell]:
            whole = bool(box.whole[grid.feature[cell]])
            shares = np.arange(1, _NUMBERS_A_CELL) / _NUMBERS_A_CELL
            inner = [between(lows[cell], highs[cell], share, whole=whole) for share in shares]
            numbers += [lows[cell], *inner, highs[cell]]
            moved += [cell] * (len(inner) + 2)
    return grid.feature[moved], np.array(moved, dtype=np.int64), np.array(numbers, dtype=float)


def between(low: float, high: float, share: float, *, whole: bool) -> float:
    """A number with few digits, about this share of the way from `low` to `high`."""
    near, far = (float(low + part * (high - low)) for part in (share, share + 0.05))
    return float(np.floor(near)) if whole else min(shortest_between(near, far), high)
