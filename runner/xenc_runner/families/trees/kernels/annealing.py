"""Simulated annealing on the first level. It finds the witnesses that plain descent misses.

A sweep draws each feature's cell in turn, with weight exp(-score / temperature). The temperature
falls over the sweeps of a round, and each round has more sweeps than the last. The draws start
from the same seed for every question, so the search is deterministic.
"""

import math
from typing import Any

from xenc_runner.families.trees.kernels.compiling import copy, i64, kernel, u32
from xenc_runner.families.trees.kernels.layout import INFINITY, ROOT, Search
from xenc_runner.families.trees.kernels.local_search import (
    EVERY_FEATURE,
    make_profile,
    move_along_profile,
    retrace,
)

NOISE_STARTS = 1024  # a draw reads the noise from one of this many places on
HOT, COLD = 0.4, 0.1  # a round's first and last temperature, as shares of the leaves' spread
FIRST_SWEEPS = 4
HEAD_START = 30_000  # the work in which the branch and bound settles an easy question alone


@kernel
def schedule_annealing(search: Search) -> None:
    """Start afresh, for a new question."""
    state = search.annealer.state
    state.features = state.sweep = state.work = 0
    state.sweeps, state.next_round = FIRST_SWEEPS, search.work[0] + HEAD_START


@kernel
def anneal(search: Search, aim: int) -> int:
    """Do the current round's next sweep, and return what `_sweep` does.

    The longer no witness shows, the likelier it is that there is none. So the pauses between
    rounds, in which the branch and bound runs, grow faster than the rounds do.
    """
    state, started = search.annealer.state, search.work[0]
    if state.features == 0:
        _load(search)
    temperature = state.spread * HOT * (COLD / HOT) ** (state.sweep / (state.sweeps - 1))
    score = _sweep(search, temperature, aim)
    state.work += search.work[0] - started
    state.sweep += 1
    if state.sweep == state.sweeps:
        state.next_round = search.work[0] + i64(state.work * math.sqrt(state.sweeps / 8))
        state.sweep, state.sweeps = 0, 2 * state.sweeps
    return score


@kernel
def _load(search: Search) -> None:
    """Copy the first level into the annealer, and start from `search.best`."""
    level, annealer = search.stack.levels[0], search.annealer
    _load_cells(search, level)
    _load_trees(search, level)
    annealer.local.scores[0] = level.constant
    retrace(annealer.local, 0, EVERY_FEATURE)
    copy(search.point, annealer.candidate)
    annealer.state.random = 1
    search.work[0] += 2 * level.nodes + level.cells


@kernel
def _load_cells(search: Search, level: Any) -> None:
    local, cells = search.annealer.local, search.stack.cells[level.first_cell :]
    cell_start, cell, count = local.objectives.trees.cell_start, 0, 0
    for feature in range(len(search.point)):
        cell_start[feature] = local.points[0, feature] = cell
        while cell < level.cells and cells[cell].feature == feature:
            if cells[cell].origin <= search.best[feature]:
                local.points[0, feature] = cell
            cell += 1
        if cell > cell_start[feature]:
            local.movable[count] = feature
            count += 1
    cell_start[len(search.point)] = cell
    search.annealer.state.features = count


@kernel
def _load_trees(search: Search, level: Any) -> None:
    """A leaf is numbered as its edge is. The second half of the annealer's `values` stays 0."""
    stack, annealer = search.stack, search.annealer
    nodes, runs = stack.nodes[level.first_node :], stack.runs[level.first_run :]
    objectives, value = annealer.local.objectives, stack.value[2 * level.first_node :]
    splits, flips, test_flips = objectives.trees.splits, objectives.trees.flips, annealer.test_flips
    test_flips[0] = 0
    for index in range(level.runs):
        flips[2 * index], flips[2 * index + 1] = runs[index].low, runs[index].high
        test_flips[runs[index].test + 1] = 2 * index + 2
    copy(value[: 2 * level.nodes], objectives.values)
    trees = forks = differences = 0
    for index in range(1, level.nodes):
        node, split, left = nodes[index], splits[index], 2 * index
        split.first_flip, split.end_flip = test_flips[node.test], test_flips[node.test + 1]
        run = runs[split.first_flip >> 1]
        split.feature, split.low, split.width = run.feature, run.low, run.high - run.low
        split.child[0], split.child[1] = ~left, ~(left + 1)
        if node.parent_edge == ROOT:
            objectives.summands[trees].root = index
            annealer.local.leaf_value[trees] = 0
            trees += 1
        else:
            splits[node.parent_edge >> 1].child[node.parent_edge & 1] = index
    objectives.first_summand[1] = trees
    for index in range(1, level.nodes):
        if splits[index].child[0] < 0 and splits[index].child[1] < 0:
            forks += 1
            differences += abs(value[2 * index] - value[2 * index + 1])
    annealer.state.spread = differences // forks


@kernel
def _sweep(search: Search, temperature: float, aim: int) -> int:
    """Draw each feature once. Return the least score seen, or `aim` if none was under it.

    The point with that score is put in `candidate`. The sweep ends early at a likely witness.
    """
    annealer = search.annealer
    local, state, noise = annealer.local, annealer.state, annealer.noise
    cell_start, profile = local.objectives.trees.cell_start, local.profile
    for position in range(state.features):
        feature = local.movable[position]
        state.random = (state.random * 48271) % (2**31 - 1)
        start, end = cell_start[feature], cell_start[feature + 1]
        if not make_profile(local, 0, feature):  # every cell has the same score
            local.points[0, feature] = start + state.random % (end - start)
            continue
        own_noise, current = noise[state.random % NOISE_STARTS :], local.scores[0]
        drawn, drawn_key, lowest, lowest_score = start, float(INFINITY), start, aim
        for cell in range(start, end):  # the least of score less Gumbel noise has those weights
            key = (profile[cell] - current) - temperature * own_noise[u32(cell - start)]
            if key < drawn_key:
                drawn, drawn_key = cell, key
            if profile[cell] < lowest_score:
                lowest, lowest_score = cell, profile[cell]
        if lowest_score < aim:
            aim = lowest_score
            _place_candidate(search, feature, lowest)
            if aim < search.state.likely_below:
                break
        move_along_profile(local, 0, feature, drawn)
    return aim


@kernel
def _place_candidate(search: Search, moved: int, cell: int) -> None:
    """The current point with one feature moved, in the whole model's cells."""
    annealer, cells = search.annealer, search.stack.cells[search.stack.levels[0].first_cell :]
    for position in range(annealer.state.features):
        feature = annealer.local.movable[position]
        annealer.candidate[feature] = cells[annealer.local.points[0, feature]].origin
    annealer.candidate[moved] = cells[cell].origin
