"""Seeks points that meet a goal, on any back end.

As for a claim, the back end is asked a relaxed question, and each point that it offers is judged
here. After a miss, the rest of the region is asked. So a back end that knows nothing of goals, and
offers any point that meets one atom, still gives the right answer.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from xenc_encoder.cells import Grid
from xenc_runner.core.answers import Answer, Holds, Unknown, Violated
from xenc_runner.core.budget import Budget
from xenc_runner.core.point import Point
from xenc_runner.core.referee import MOST_CANDIDATES, Referee
from xenc_runner.core.scoring import Scorer
from xenc_schemas.base import Ints, Mask
from xenc_schemas.goal import Caps, Condition, Goal

_TOO_MANY = Unknown("too many points come close to the goal and miss it")


def points(referee: Referee, goal: Goal, budget: Budget) -> Iterator[Answer]:
    """Points that may meet the conditions, then Holds or Unknown. Some may be over the first cap.

    The caller may lower the caps between points. Holds says that none was missed: for each point
    of the goal under the final caps, one was yielded that costs no more and is judged alike.
    """
    answers = referee.oracle.points(goal, budget)
    if answers is None:
        answers = _ask_around_misses(referee, goal, budget)
    for answer in islice(answers, MOST_CANDIDATES):
        if isinstance(answer, Violated):
            referee.inside(answer, goal.region)
        yield referee.named(answer) if isinstance(answer, Unknown) else answer
        if not isinstance(answer, Violated):
            return
    yield referee.named(_TOO_MANY)


def _ask_around_misses(referee: Referee, goal: Goal, budget: Budget) -> Iterator[Answer]:
    grid, caps = referee.problem.grid, goal.caps
    relaxed = tuple(
        Condition(referee.relaxed(own.atom.negated()).asked.negated())
        for own in goal.conditions
        if own.shift is None
    )
    pending = [goal.region.cells]
    for _ in range(MOST_CANDIDATES):
        if not pending:
            yield Holds()
            return
        cells = _affordable(grid, pending.pop(), caps)
        if cells is None:
            continue
        part = goal.region._replace(cells=cells)
        answer: Answer = budget.shortfall()
        if not budget.exhausted:
            answer = referee.oracle.find(Goal(part, relaxed, caps), budget.deadline)
        if isinstance(answer, Unknown):
            yield answer
            return
        if isinstance(answer, Holds):
            continue
        point = referee.inside(answer, part)
        alike = cells & _alike(referee.scorer, point, goal.conditions)
        point = Point(_cheapest_cells(grid, alike, caps))
        if _exceeded(caps, point.cells) is None:
            yield Violated(point)
        if (cap := _exceeded(caps, point.cells)) is not None:
            alike = _as_dear(grid, caps, cap, point.cells)
        pending += grid.outside_of(cells, alike)
    yield _TOO_MANY


def _alike(scorer: Scorer, point: Point, conditions: tuple[Condition, ...]) -> Mask:
    """A box of cells around a point, in all of which each condition is judged as it is there."""
    cells = np.ones(len(scorer.problem.grid), dtype=bool)
    for condition in conditions:
        same = scorer.same_score_cells(Point(condition.cells(point.cells)), condition.atom)
        cells &= same if condition.shift is None else same[condition.shift]
    return cells


def _cheapest_cells(grid: Grid, allowed: Mask, caps: Caps) -> Ints:
    """Each feature's allowed cell that costs least."""
    costs = np.where(allowed, caps.costs[0], np.inf)
    least = np.minimum.reduceat(costs, grid.start[:-1])
    return grid.first_cells(allowed & (costs == least[grid.feature]))


def _affordable(grid: Grid, allowed: Mask, caps: Caps) -> Mask | None:
    """The allowed cells that some point within the caps has, or None if there is no such point."""
    cheapest = _cheapest_cells(grid, allowed, caps)
    if _exceeded(caps, cheapest) is not None:
        return None
    extra = caps.costs - caps.costs[:, cheapest[grid.feature]]
    room = caps.most - caps.spent(cheapest)
    return np.asarray(allowed & (extra <= room[:, None]).all(axis=0))


def _exceeded(caps: Caps, cells: Ints) -> int | None:
    """The first cap that a point is over."""
    over = np.flatnonzero(caps.spent(cells) > caps.most).tolist()
    return over[0] if over else None


def _as_dear(grid: Grid, caps: Caps, cap: int, cells: Ints) -> Mask:
    """A box around a point that is over a cap, all of which is over it too."""
    costs, needed = caps.costs[cap], caps.costs[cap, cells]
    for feature in np.argsort(needed).tolist():  # the fewer features are named, the larger the box
        fewer = needed.copy()
        fewer[feature] = 0
        if fewer.sum() > caps.most[cap]:
            needed = fewer
    return np.asarray(costs >= needed[grid.feature])
