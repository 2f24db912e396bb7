"""Making the levels of a search for a goal: within the caps, and with a value for each score."""

from typing import Any

from xenc_runner.families.trees.kernels.compiling import i64, kernel, u32
from xenc_runner.families.trees.kernels.goal_layout import GoalSearch
from xenc_runner.families.trees.kernels.layout import ROOT, UNREACHABLE
from xenc_runner.families.trees.kernels.restrict import OPEN, restrict, restrict_model


@kernel
def first_level(goal: GoalSearch) -> bool:
    """Restrict the model to the allowed cells that the caps leave. False if they leave no point."""
    search = goal.search
    level, conditions = search.stack.levels[0], len(goal.limits)
    for cap in range(len(goal.most)):
        goal.settled[0, cap] = goal.rates[0, cap] = 0.0
    if not _drop_dear_cells(goal, search.whole_model, 0):
        return False
    restrict_model(search, goal.objectives, 0, level)
    _keep_cheapest_cells(goal, search.whole_model, level, 0)
    for condition in range(conditions):
        goal.weights[0, condition] = 1 / conditions
    goal.constants[0, 0] = level.constant
    if conditions > 1:
        _read_values(goal, level)
    return True


@kernel
def next_level(goal: GoalSearch, depth: int) -> bool:
    """As `first_level`, for the level under the one at this depth. It inherits the multipliers."""
    search = goal.search
    parent, child = search.stack.levels[depth], search.stack.levels[depth + 1]
    if not _drop_dear_cells(goal, parent, depth):
        return False
    restrict(search, parent, child)
    for cap in range(len(goal.most)):
        goal.settled[depth + 1, cap] = goal.settled[depth, cap]
        goal.rates[depth + 1, cap] = goal.rates[depth, cap]
    _keep_cheapest_cells(goal, parent, child, depth + 1)
    for condition in range(len(goal.limits)):
        goal.weights[depth + 1, condition] = goal.weights[depth, condition]
    goal.constants[depth + 1, 0] = child.constant
    if len(goal.limits) > 1:
        _carry_values(goal, parent, child, depth)
    return True


@kernel
def measure_costs(goal: GoalSearch, level: Any, depth: int) -> bool:
    """Fill the least, extra and spare costs of the allowed cells. False if a cap is exceeded."""
    cells, allowed = goal.search.stack.cells[level.first_cell :], goal.search.scratch.allowed
    for cap in range(len(goal.most)):
        costs, least, extra = goal.costs[cap], goal.least_cost[cap], goal.extra_cost[cap]
        spent, cell = goal.settled[depth, cap], u32(0)
        while cell < level.cells:
            feature, first, lowest = cells[cell].feature, cell, 1e308
            while cell < level.cells and cells[cell].feature == feature:
                extra[cell] = costs[cells[cell].origin]
                lowest = min(lowest, extra[cell] if allowed[cell] else 1e308)
                cell = u32(cell + 1)
            for own in range(first, cell):
                extra[own] -= lowest
            least[feature] = lowest
            spent += lowest
        goal.spare_cost[cap] = goal.most[cap] - spent
        if goal.spare_cost[cap] < 0:
            return False
    goal.search.work[0] += len(goal.most) * level.cells // 2
    return True


@kernel
def _drop_dear_cells(goal: GoalSearch, level: Any, depth: int) -> bool:
    if not measure_costs(goal, level, depth):
        return False
    allowed = goal.search.scratch.allowed
    for cap in range(len(goal.most)):
        extra, spare = goal.extra_cost[cap], goal.spare_cost[cap]
        for cell in range(level.cells):
            allowed[cell] &= extra[cell] <= spare
    return True


@kernel
def _keep_cheapest_cells(goal: GoalSearch, parent: Any, child: Any, depth: int) -> None:
    """Let the cheapest of the cells that `restrict` has merged, not the first, stand for them."""
    search, costs = goal.search, goal.costs[0]
    scratch, point = search.scratch, search.point
    old, new = search.stack.cells[parent.first_cell :], search.stack.cells[child.first_cell :]
    for cell in range(parent.cells):
        origin, feature = old[cell].origin, old[cell].feature
        if scratch.allowed[cell]:
            if scratch.is_tested[feature]:
                merged = new[u32(scratch.new_cell[cell + 1] - 1)]
                if costs[origin] < costs[merged.origin]:
                    merged.origin = origin
            elif costs[origin] < costs[point[feature]]:
                point[feature] = origin
        is_last = cell + 1 == parent.cells or old[cell + 1].feature != feature
        if is_last and not scratch.is_tested[feature]:
            for cap in range(len(goal.most)):
                goal.settled[depth, cap] += goal.costs[cap, point[feature]]


@kernel
def _read_values(goal: GoalSearch, level: Any) -> None:
    """Give the first level's leaves, and its constant, a value for each condition."""
    search, objectives, values = goal.search, goal.objectives, goal.values[2 * level.first_node :]
    nodes, splits = search.stack.nodes[level.first_node :], objectives.trees.splits
    _clear(goal, level)
    for tree in range(len(objectives.summands)):
        _add_leaf(goal, tree, objectives.summands[tree].root, values[ROOT])
    for edge in range(2, 2 * level.nodes):
        below = splits[nodes[edge >> 1].origin].child[edge & 1]
        _add_leaf(goal, search.scratch.summand_of[edge >> 1], below, values[edge])
    _take_constants(goal, level, 0)


@kernel
def _add_leaf(goal: GoalSearch, tree: int, node: int, totals: Any) -> None:
    """Follow the splits that the box decides, and add the leaf's values if they lead to one."""
    splits, state = goal.objectives.trees.splits, goal.search.scratch.test_state
    while node >= 0 and state[splits[u32(node)].test] < OPEN:
        node = i64(splits[u32(node)].child[state[splits[u32(node)].test]])
    if node < 0:
        for condition in range(len(totals)):
            part, values = goal.parts[tree, condition], goal.objectives.values
            totals[condition] += values[part.plus + ~node] + values[part.minus + ~node]


@kernel
def _carry_values(goal: GoalSearch, parent: Any, child: Any, depth: int) -> None:
    """Move each condition's values to the edges on which `restrict` has hung them."""
    old, new = goal.values[2 * parent.first_node :], goal.values[2 * child.first_node :]
    new_edge, conditions = goal.search.scratch.new_edge, len(goal.limits)
    _clear(goal, child)
    for condition in range(conditions):
        new[ROOT, condition] = goal.constants[depth, condition]
    for edge in range(2, 2 * parent.nodes):
        if new_edge[edge] != UNREACHABLE:
            for condition in range(conditions):
                new[new_edge[edge], condition] += old[edge, condition]
    _take_constants(goal, child, depth + 1)
    goal.search.work[0] += parent.nodes * conditions // 2


@kernel
def _clear(goal: GoalSearch, level: Any) -> None:
    for edge in range(2 * level.first_node, 2 * (level.first_node + level.nodes)):
        for condition in range(len(goal.limits)):
            goal.values[edge, condition] = 0


@kernel
def _take_constants(goal: GoalSearch, level: Any, depth: int) -> None:
    at_root = goal.values[2 * level.first_node + ROOT]
    for condition in range(len(at_root)):
        goal.constants[depth, condition], at_root[condition] = at_root[condition], 0
