"""The bound of a level for a goal: bound.py's, with a multiplier for each condition and each cap.

The conditions' scores are mixed by weights. Each cell is charged for its costs, at each cap's rate,
and the features are allowed what the caps would be charged. Any point of the goal then has

    what the trees pay - what the features collect net of charges - the allowance <= the mixed room,

whatever the multipliers, so a level in which the left side is greater has no such point. Charges
are rounded down and the allowance up.
"""

import math
from typing import Any

from xenc_runner.families.trees.kernels.bound import ON_PATH, REACHED
from xenc_runner.families.trees.kernels.compiling import i64, kernel, u32
from xenc_runner.families.trees.kernels.goal_layout import WEIGHT_BITS, GoalSearch
from xenc_runner.families.trees.kernels.layout import INFINITY

ROUNDING = 1e-12  # far more than the relative error of a sum of products of doubles
RATE_MOMENTUM = 0.3
#: How much of a step goes to the rates and to the weights. With more, they swing and never settle.
RATE_SHARE, WEIGHT_SHARE, LONGEST_WEIGHT_STEP = 0.06, 0.1, 0.05


@kernel
def measure_room(goal: GoalSearch, level: Any, depth: int) -> None:
    """In a forest the open trees add whole votes, so the room is taken down to one."""
    for condition in range(len(goal.limits)):
        room = goal.limits[condition] - 1 - goal.constants[depth, condition]
        goal.room[condition] = room & -level.step


@kernel
def mix_scores(goal: GoalSearch, level: Any, depth: int, mixed: Any) -> int:
    """Put each edge's mixed value in `mixed`, rounded down. Return the mixed room, rounded up."""
    values, weights, room = goal.values[2 * level.first_node :], goal.whole_weights, 0
    for condition in range(len(weights)):
        weights[condition] = i64(goal.weights[depth, condition] * (1 << WEIGHT_BITS))
        room -= weights[condition] * (-goal.room[condition] >> WEIGHT_BITS)
    mask = -level.step
    for edge in range(2 * level.nodes):
        total = 0
        for condition in range(len(weights)):
            total += weights[condition] * ((values[edge, condition] & mask) >> WEIGHT_BITS)
        mixed[edge] = total
    goal.search.work[0] += level.nodes * len(weights) // 2
    return room


@kernel
def collect_net_of_charges(goal: GoalSearch, level: Any, depth: int) -> int:
    """Charge the earnings of `features_collect`, choose again, and total with the allowance."""
    scratch, cells = goal.search.scratch, goal.search.stack.cells[level.first_cell :]
    earnings, most_charge, total = scratch.earnings, float(goal.state.most_charge), 0
    for cap in range(len(goal.most)):
        spare, extra = goal.spare_cost[cap], goal.extra_cost[cap]
        if goal.rates[depth, cap] > 0:
            if goal.rates[depth, cap] * spare > most_charge:
                goal.rates[depth, cap] = most_charge / spare
            rate = goal.rates[depth, cap] * (1 - ROUNDING)
            total += i64(goal.rates[depth, cap] * spare * (1 + ROUNDING)) + 1
            for cell in range(level.cells):
                earnings[cell] -= i64(min(rate * extra[cell], most_charge))
    cell, extra = u32(0), goal.extra_cost[0]
    while cell < level.cells:
        feature, most, chosen = cells[cell].feature, -INFINITY, cell
        while cell < level.cells and cells[cell].feature == feature:
            own = earnings[cell]
            if own > most or (own == most and extra[cell] < extra[chosen]):
                most, chosen = own, cell
            cell = u32(cell + 1)
        scratch.chosen_cell[feature] = chosen
        total += most
    return total


@kernel
def chosen_extra_cost(goal: GoalSearch, level: Any, cap: int) -> float:
    cells, chosen = goal.search.stack.cells[level.first_cell :], goal.search.scratch.chosen_cell
    total = 0.0
    for cell in range(level.cells):
        if chosen[cells[cell].feature] == cell:
            total += goal.extra_cost[cap, cell]
    return total


@kernel
def judge_chosen_cells(goal: GoalSearch, level: Any, depth: int) -> tuple[bool, bool]:
    """Whether they may meet every condition, and whether they do as the bound counts leaves."""
    values, flags = goal.values[2 * level.first_node :], goal.search.scratch.edge_flags
    may_meet, seem_to_meet, mask = True, True, -level.step
    for condition in range(len(goal.limits)):
        score, coarse = goal.constants[depth, condition], 0
        for edge in range(2 * level.nodes):
            reached = values[edge, condition] & -i64(flags[edge] & REACHED != 0)
            score += reached
            coarse += reached & mask
        may_meet &= score < goal.limits[condition]
        seem_to_meet &= coarse <= goal.room[condition]
    return may_meet, seem_to_meet


@kernel
def steer_rates(goal: GoalSearch, level: Any, depth: int) -> float:
    """Add the overspending, as a share of what is spare, to each rate's direction.

    Return the directions' squared length.
    """
    norm = 0.0
    for cap in range(len(goal.most)):
        spare, direction = goal.spare_cost[cap], 0.0
        if 0 < spare < math.inf:
            direction = chosen_extra_cost(goal, level, cap) / spare - 1
            direction += RATE_MOMENTUM * goal.rate_direction[cap]
        if goal.rates[depth, cap] == 0:
            direction = max(direction, 0.0)
        goal.rate_direction[cap] = direction
        norm += direction * direction
    return RATE_SHARE * norm


@kernel
def move_rates(goal: GoalSearch, depth: int, length: float) -> None:
    for cap in range(len(goal.most)):
        if goal.rate_direction[cap] != 0:
            change = RATE_SHARE * length * goal.rate_direction[cap] / goal.spare_cost[cap]
            goal.rates[depth, cap] = min(max(goal.rates[depth, cap] + change, 0.0), 1e300)


@kernel
def move_weights(goal: GoalSearch, level: Any, depth: int, gap: float) -> None:
    """Shift weight toward the conditions that the trees' cheapest paths miss by most."""
    values, flags = goal.values[2 * level.first_node :], goal.search.scratch.edge_flags
    weights, excess, mean = goal.weights[depth], goal.excess, 0.0
    for condition in range(len(weights)):
        total = 0
        for edge in range(2 * level.nodes):
            total += values[edge, condition] & -i64(flags[edge] & ON_PATH)
        excess[condition] = total - goal.room[condition]
        mean += weights[condition] * excess[condition]
    norm = 1.0
    for condition in range(len(weights)):
        excess[condition] -= mean
        if weights[condition] == 0:
            excess[condition] = max(excess[condition], 0.0)
        norm += excess[condition] ** 2
    length, whole = min(WEIGHT_SHARE * gap / norm, LONGEST_WEIGHT_STEP / math.sqrt(norm)), 0.0
    for condition in range(len(weights)):
        weights[condition] = max(weights[condition] + length * excess[condition], 0.0)
        whole += weights[condition]
    for condition in range(len(weights)):
        weights[condition] /= whole
