"""Depth-first branch and bound for a point whose score is under a limit.

A candidate under `goal.sure` is kept at once. Between that and `goal.limit` only the caller can
judge, so the search narrows to a region of equal score, reports it, and can then go on.
"""

from typing import Any, NamedTuple

from xenc_runner.families.trees.kernels import copy, entry, kernel
from xenc_runner.families.trees.kernels.arena import NOTHING, Arena, Scratch
from xenc_runner.families.trees.kernels.bound import ascend, choose_branch, offer
from xenc_runner.families.trees.kernels.climb import Climber, descend, place
from xenc_runner.families.trees.kernels.restrict import restrict
from xenc_schemas.base import Array

EXHAUSTED, FOUND, DOUBTFUL, PAUSED, FULL, IMPROVED = range(6)
FRESH, FIRST_SIDE, SECOND_SIDE, DONE = range(4)
ROOT_PATIENCE, CHILD_PATIENCE = 3, 2


class Search(NamedTuple):
    """`bases` holds one whole forest a direction; the last entry marks where they end.

    A `log` that is not empty receives the proof in pairs: a certificate's step and 0, or after a
    leaf's step, an edge and its price.
    """

    arena: Arena
    scratch: Scratch
    bases: Array
    goal: Array
    log: Array


@entry
def advance(
    search: Search,
    climber: Climber,
    fresh: bool,
    base: int,
    cells: Array,
    start: Array,
    sure: int,
    limit: int,
    gap: int,
    work: int,
) -> int:
    """Begin on a box if `fresh`, then run. To minimise, give a `gap` and a `start` in the box."""
    goal, scratch = search.goal[0], search.scratch
    if fresh:
        copy(cells, scratch.allowed)
        begin(search, base, sure, limit, gap)
        if gap >= 0:
            _polish(search, climber, base, cells, start)
    until = goal.work + work
    while True:
        outcome = run(search, until)
        if outcome != IMPROVED:
            return outcome
        _polish(search, climber, base, cells, scratch.best)


@kernel
def _polish(search: Search, climber: Climber, base: int, cells: Array, point: Array) -> None:
    """Take the bottom of the local search from this point as the best so far."""
    root, goal, count = search.arena.frames[0], search.goal[0], 0
    live, movable = search.arena.cells[root.cell :], search.scratch.pick
    for cell in range(root.cells):
        if cell == 0 or live[cell].feature != live[cell - 1].feature:
            movable[count] = live[cell].feature
            count += 1
    place(climber, base, point)
    goal.least = goal.sure = descend(climber, base, cells, movable[:count], -1)
    goal.limit = goal.sure + goal.gap
    copy(climber.at[base], search.scratch.best)


@kernel
def begin(search: Search, base: int, sure: int, limit: int, gap: int) -> None:
    """Start on the box in `scratch.allowed`. A `gap` of 0 or more asks for the minimum."""
    goal, frames, top = search.goal[0], search.arena.frames, search.bases[len(search.bases) - 1]
    goal.sure, goal.limit, goal.gap, goal.least = sure, limit, gap, NOTHING
    goal.depth = goal.logged = 0
    frames[0] = top
    restrict(search.arena, search.scratch, search.bases[base], frames[0])
    goal.work += search.bases[base].nodes // 2 + search.bases[base].cells


@kernel
def run(search: Search, until: int) -> int:
    """Go on until something is to be reported, or `goal.work` reaches `until`."""
    arena, scratch, goal = search.arena, search.scratch, search.goal[0]
    while goal.depth >= 0:
        frame = arena.frames[goal.depth]
        if frame.stage == DONE:
            goal.depth -= 1
        elif not _has_room(search, frame):
            return FULL
        elif frame.stage != FRESH:
            if goal.work >= until:
                return PAUSED
            _descend(search, frame)
        else:
            frame.stage = DONE
            bound, before = frame.constant, goal.least
            if frame.nodes > 1:
                bound = ascend(
                    arena, scratch, frame, goal, CHILD_PATIENCE if goal.depth else ROOT_PATIENCE
                )
            elif bound < goal.sure:
                offer(scratch, goal, bound)
            if goal.least < goal.sure:
                return FOUND
            if bound < goal.limit and frame.nodes > 1:
                choose_branch(arena, scratch, frame)
                frame.stage = FIRST_SIDE
            if len(search.log):
                _log(search, frame)
            elif bound < goal.limit and frame.nodes == 1:
                return DOUBTFUL
            elif goal.least < before:
                return IMPROVED
    return EXHAUSTED


@kernel
def _has_room(search: Search, frame: Any) -> bool:
    """Whether a child of this size would fit, and the frame's part of the log."""
    arena, goal = search.arena, search.goal[0]
    return (
        goal.depth + 1 < len(arena.frames)
        and frame.node + 2 * frame.nodes < len(arena.nodes)
        and frame.test + 2 * frame.tests < len(arena.tests)
        and frame.run + 2 * frame.runs < len(arena.runs)
        and frame.cell + 2 * frame.cells < len(arena.cells)
        and (len(search.log) == 0 or goal.logged + 4 * frame.nodes < len(search.log))
    )


@kernel
def _descend(search: Search, frame: Any) -> None:
    arena, allowed, goal = search.arena, search.scratch.allowed, search.goal[0]
    side = frame.side ^ (frame.stage == SECOND_SIDE)
    frame.stage += 1
    cells, runs = arena.cells[frame.cell :], arena.runs[frame.run :]
    feature = arena.tests[frame.test + frame.branch].feature
    for cell in range(frame.cells):
        allowed[cell] = (cells[cell].feature != feature) | (side == 0)
    for index in range(frame.runs):
        if runs[index].test == frame.branch:
            for cell in range(runs[index].low, runs[index].high):
                allowed[cell] = side
    goal.depth += 1
    child = arena.frames[goal.depth]
    child.node, child.test = frame.node + frame.nodes, frame.test + frame.tests
    child.run, child.cell, child.stage = frame.run + frame.runs, frame.cell + frame.cells, FRESH
    restrict(arena, search.scratch, frame, child)
    goal.work += frame.nodes + frame.cells


@kernel
def _log(search: Search, frame: Any) -> None:
    arena, log, goal = search.arena, search.log, search.goal[0]
    head, end = goal.logged, goal.logged + 2
    log[head + 1] = 0
    if frame.stage == FIRST_SIDE:
        log[head] = 2 * arena.tests[frame.test + frame.branch].origin + frame.side
    else:
        for edge in range(2, 2 * frame.nodes):
            log[end] = 2 * arena.nodes[frame.node + (edge >> 1)].origin + (edge & 1)
            log[end + 1] = arena.price[2 * frame.node + edge]
            end += 2 * (log[end + 1] > 0)
        log[head] = (head - end) >> 1
    goal.logged = end
