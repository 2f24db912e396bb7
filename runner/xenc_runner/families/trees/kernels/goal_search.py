"""Depth-first branch and bound for the points of a goal.

Each point that may meet the conditions is reported, and the search can go on afterwards, with the
caps as they then are. A box is given up only if its bound closes it, or if all its scores are
constant and its cheapest point has been reported.
"""

import math
from typing import Any

from xenc_runner.families.trees.kernels.bound import (
    features_collect,
    flag_edges,
    move_prices,
    place_chosen_cells,
    start_ascent,
    trees_pay,
    update_direction,
)
from xenc_runner.families.trees.kernels.branching import (
    allow_side,
    choose_branch,
    has_room,
    rule_out_cells,
)
from xenc_runner.families.trees.kernels.compiling import copy, entry, kernel
from xenc_runner.families.trees.kernels.goal_bound import (
    chosen_extra_cost,
    collect_net_of_charges,
    judge_chosen_cells,
    measure_room,
    mix_scores,
    move_rates,
    move_weights,
    steer_rates,
)
from xenc_runner.families.trees.kernels.goal_layout import WEIGHT_BITS, GoalSearch
from xenc_runner.families.trees.kernels.goal_levels import first_level, measure_costs, next_level
from xenc_runner.families.trees.kernels.layout import INFINITY
from xenc_runner.families.trees.kernels.search import (
    DONE,
    EXHAUSTED,
    FIRST_SIDE,
    FOUND,
    FULL,
    PAUSED,
    SECOND_SIDE,
    UNBOUNDED,
    log_level,
)
from xenc_schemas.base import Array

ROOT_PATIENCE, CHILD_PATIENCE = 6, 3
STRIDE_DECAY, OVERSHOOT, MOST_STEPS = 0.7, 0.3, 24
LEVELS_OF_A_LONG_SEARCH = 12


@entry
def pursue(goal: GoalSearch, box: Array, work: int) -> int:
    """Begin on a box, or go on if `box` is empty. After FOUND, the point is `search.best`."""
    search = goal.search
    state, levels = search.state, search.stack.levels
    search.work[0] = 0
    if len(box):
        copy(box, search.scratch.allowed)
        state.depth = state.found = state.log_length = goal.state.leaves_logged = 0
        goal.state.cheapest_offered, goal.state.levels_bounded = math.inf, 0
        if not first_level(goal):
            _log_empty_box(goal)
            return EXHAUSTED
    while state.depth >= 0:
        level = levels[state.depth]
        if level.stage == DONE:
            state.depth -= 1
        elif search.work[0] >= work and level.stage != UNBOUNDED:
            return PAUSED
        elif not has_room(search, level) or _weight_log_is_full(goal):
            return FULL
        elif level.stage == UNBOUNDED:
            _bound_level(goal, level, state.depth)
            if state.found:
                state.found = False
                return FOUND
        else:
            side = level.branch_side ^ (level.stage == SECOND_SIDE)
            level.stage += 1
            if allow_side(search, level, side) and next_level(goal, state.depth):
                state.depth += 1
            else:
                _log_empty_box(goal)
    return EXHAUSTED


@kernel
def _bound_level(goal: GoalSearch, level: Any, depth: int) -> None:
    """Close a new level, or choose its branch."""
    search, level.stage = goal.search, DONE
    goal.state.levels_bounded += 1
    for cell in range(level.cells):
        search.scratch.allowed[cell] = 1
    if not measure_costs(goal, level, depth):
        _log_empty_box(goal)
        return
    if level.nodes == 1:
        if _constants_may_meet(goal, depth):
            _offer(goal)
    else:
        gap = _ascend(goal, level, depth)
        if gap > 0 and (len(search.log) > 0 or rule_out_cells(search, level, gap)):
            level.stage = FIRST_SIDE
            choose_branch(search, level)
    if len(search.log):
        log_level(search, level)
        if level.stage == DONE:
            _log_weights(goal, depth)


@kernel
def _constants_may_meet(goal: GoalSearch, depth: int) -> bool:
    for condition in range(len(goal.limits)):
        if goal.constants[depth, condition] >= goal.limits[condition]:
            return False
    return True


@kernel
def _ascend(goal: GoalSearch, level: Any, depth: int) -> int:
    """Raise the bound by Polyak steps until it stalls. Return what it lacks to close the level."""
    search, mixes = goal.search, len(goal.limits) > 1
    patience = CHILD_PATIENCE if depth else ROOT_PATIENCE
    gap, least_gap, first_gap, stride = 0, INFINITY, 0, 1.0
    measure_room(goal, level, depth)
    if mixes:
        mix_scores(goal, level, depth, search.stack.value[2 * level.first_node :])
    start_ascent(search, level)
    for cap in range(len(goal.most)):
        goal.rate_direction[cap] = 0
    for step in range(MOST_STEPS + 1):
        search.work[0] += level.nodes + level.cells + level.runs // 2 + 30
        room = goal.room[0]
        if mixes:
            room = mix_scores(goal, level, depth, search.scratch.cost_below)
        paid = trees_pay(search, level)
        features_collect(search, level)
        gap = room + 1 - (paid - collect_net_of_charges(goal, level, depth))
        if gap <= 0:
            break
        flag_edges(search, level)
        norm = update_direction(search, level)
        may_meet, seem_to_meet = judge_chosen_cells(goal, level, depth)
        if may_meet and _offer_chosen_cells(goal, level):
            break
        if seem_to_meet and not may_meet:  # the fractions of a vote matter here
            level.step = 1
            break
        if gap >= least_gap:
            stride *= STRIDE_DECAY
            patience -= 1
        rate_norm = steer_rates(goal, level, depth)
        if patience == 0 or step == MOST_STEPS or (norm == 0 and rate_norm == 0 and not mixes):
            break
        least_gap, first_gap = min(least_gap, gap), first_gap if step else gap
        aim = stride * (gap + level.step // 2 + OVERSHOOT * first_gap)
        if mixes:
            move_weights(goal, level, depth, aim)
        if norm > 0:
            aim /= 1 + rate_norm
            move_prices(search, level, aim / norm)
        elif rate_norm > 0:
            aim /= rate_norm
        move_rates(goal, depth, aim)
    return gap


@kernel
def _offer_chosen_cells(goal: GoalSearch, level: Any) -> bool:
    """Report them if they are within the caps, and say so.

    A long search also reports the cheapest yet of those over the first cap, in case work runs out.
    """
    is_within, is_long = True, goal.state.levels_bounded > LEVELS_OF_A_LONG_SEARCH
    for cap in range(len(goal.most) - 1, -1, -1):
        over = chosen_extra_cost(goal, level, cap) - goal.spare_cost[cap]
        is_within = over <= 0
        if cap == 0 and is_long and goal.most[0] + over < goal.state.cheapest_offered:
            goal.state.cheapest_offered = goal.most[0] + over
        elif not is_within:
            return False
    place_chosen_cells(goal.search, level)
    _offer(goal)
    return is_within


@kernel
def _offer(goal: GoalSearch) -> None:
    search = goal.search
    if len(search.log) == 0:
        search.state.found = True
        copy(search.point, search.best)


@kernel
def _weight_log_is_full(goal: GoalSearch) -> bool:
    return len(goal.search.log) > 0 and goal.state.leaves_logged >= len(goal.weight_log)


@kernel
def _log_empty_box(goal: GoalSearch) -> None:
    """A leaf with no multipliers, since the checker can see that it is over a cap."""
    log, state = goal.search.log, goal.search.state
    if len(log):
        log[state.log_length], log[state.log_length + 1] = -1, 0
        state.log_length += 2
        for position in range(goal.weight_log.shape[1]):
            goal.weight_log[goal.state.leaves_logged, position] = 0
        goal.state.leaves_logged += 1


@kernel
def _log_weights(goal: GoalSearch, depth: int) -> None:
    logged, conditions = goal.weight_log[goal.state.leaves_logged], len(goal.limits)
    for condition in range(conditions):
        logged[condition] = goal.whole_weights[condition] / (1 << WEIGHT_BITS)
    for cap in range(len(goal.most)):
        logged[conditions + cap] = goal.rates[depth, cap]
    goal.state.leaves_logged += 1
