"""Splitting a level whose bound falls short: ruling out cells, choosing a test, making a child."""

from typing import Any

from xenc_runner.families.trees.kernels.bound import REACHED
from xenc_runner.families.trees.kernels.compiling import i64, kernel, u32
from xenc_runner.families.trees.kernels.layout import (
    INEXACT_BITS,
    INFINITY,
    NO_CELL,
    ROOT,
    UNORDERED,
    Search,
)
from xenc_runner.families.trees.kernels.local_search import feature_bit


@kernel
def rule_out_cells(search: Search, level: Any, gap: int) -> bool:
    """Mark each cell that would raise the bound by `gap` or more. False if a feature has no other.

    Were a feature held to one cell, it would collect only that cell's earnings, and each tree
    whose cheapest path contradicts the cell would have to leave that path.
    """
    scratch, stack = search.scratch, search.stack
    cells, runs = stack.cells[level.first_cell :], stack.runs[level.first_run :]
    tests, viable = stack.tests[level.first_test :], stack.viable[level.first_cell :]
    side_penalty, cell_penalty = scratch.side_penalty, scratch.cell_penalty
    _total_regrets(search, level)
    for cell in range(level.cells + 1):
        cell_penalty[cell] = 0
    for index in range(level.runs):
        run = runs[index]
        change = side_penalty[2 * run.test + 1] - side_penalty[2 * run.test]
        cell_penalty[run.low] += change
        cell_penalty[run.high] -= change
    running, cell, test = 0, u32(0), u32(0)
    while cell < level.cells:
        feature, any_viable = cells[cell].feature, False
        base = scratch.earnings[scratch.chosen_cell[feature]]
        while test < level.tests and tests[test].feature == feature:
            base += side_penalty[2 * test]
            test = u32(test + 1)
        while cell < level.cells and cells[cell].feature == feature:
            running += cell_penalty[cell]
            stays = base + running - scratch.earnings[cell] < gap
            viable[cell] = stays
            any_viable |= stays
            cell = u32(cell + 1)
        if not any_viable:
            return False
    return True


@kernel
def _total_regrets(search: Search, level: Any) -> None:
    """Fill `side_penalty`. Only a path's first test of a feature counts, so no tree pays twice."""
    scratch, stack = search.scratch, search.stack
    nodes, tests = stack.nodes[level.first_node :], stack.tests[level.first_test :]
    price, cost_below = stack.price[2 * level.first_node :], scratch.cost_below
    for side in range(2 * level.tests):
        scratch.side_penalty[side] = 0
    scratch.regret[ROOT], scratch.features_above[ROOT] = INFINITY, 0
    for index in range(1, level.nodes):
        node, left, right = nodes[index], u32(2 * index), u32(2 * index + 1)
        by_left, by_right = cost_below[left] + price[left], cost_below[right] + price[right]
        regret = min(scratch.regret[node.parent_edge], abs(by_left - by_right))
        side = i64(by_right < by_left)
        scratch.regret[u32(left + side)], scratch.regret[u32(right - side)] = regret, 0
        above, own = scratch.features_above[node.parent_edge], feature_bit(tests[node.test].feature)
        scratch.features_above[left] = scratch.features_above[right] = above | own
        scratch.side_penalty[u32(2 * node.test + 1 - side)] += 0 if above & own else regret


@kernel
def choose_branch(search: Search, level: Any) -> None:
    """Take the test on which the trees' paths disagreed most, counting along its whole feature.

    A visit to a split counts for as much as the leaves under that split differ.
    """
    scratch, stack = search.scratch, search.stack
    nodes, tests = stack.nodes[level.first_node :], stack.tests[level.first_test :]
    cells = stack.cells[level.first_cell :]
    own, along = scratch.test_visits, scratch.cut_visits
    for side in range(2 * level.tests):
        own[side] = 0
    for side in range(2 * level.cells):
        along[side] = 0
    for index in range(1, level.nodes):
        test, left, right = nodes[index].test, u32(2 * index), u32(2 * index + 1)
        stake = scratch.step_scale[left] * scratch.step_scale[left]
        own[2 * test] += scratch.visits[left] * stake
        own[2 * test + 1] += scratch.visits[right] * stake
    most, first_test, first_cell = -1.0, 0, 0
    while first_test < level.tests:
        feature, end_test, end_cell, total = tests[first_test].feature, first_test, first_cell, 0.0
        while end_cell < level.cells and cells[end_cell].feature == feature:
            end_cell += 1
        while end_test < level.tests and tests[end_test].feature == feature:
            cut = min(max(tests[end_test].cut, first_cell), end_cell - 1)
            along[2 * cut] += own[2 * end_test]
            along[2 * cut + 1] += own[2 * end_test + 1]
            total += own[2 * end_test] + own[2 * end_test + 1]
            end_test += 1
        for cell in range(first_cell + 1, end_cell):
            along[2 * cell] += along[2 * cell - 2]
            mirrored = first_cell + end_cell - 1 - cell
            along[2 * mirrored + 1] += along[2 * mirrored + 3]
        for test in range(first_test, end_test):
            left, right = own[2 * test], own[2 * test + 1]
            discord = total * (left if scratch.chosen_side[test] else right)
            if tests[test].cut != UNORDERED:
                cut = min(max(tests[test].cut, first_cell), end_cell - 1)
                discord = 1.0 * along[2 * cut] * along[2 * cut + 1]
            discord += 0.01 * (left + right)
            if discord > most:
                most, level.branch_test, level.branch_side = (
                    discord,
                    test,
                    scratch.chosen_side[test],
                )
        first_test, first_cell = end_test, end_cell
    test = tests[level.branch_test]
    level.branch_cell = NO_CELL
    if test.cut == UNORDERED and len(search.log) == 0:  # a certificate branches on tests alone
        level.branch_cell, level.branch_side = scratch.chosen_cell[test.feature], 1


@kernel
def branch_above_inexact_leaf(search: Search, level: Any) -> None:
    """Take the test just above an inexact leaf that the chosen cells reach, if there is one."""
    nodes, value = (
        search.stack.nodes[level.first_node :],
        search.stack.value[2 * level.first_node :],
    )
    for edge in range(2, 2 * level.nodes):
        if search.scratch.edge_flags[edge] & REACHED and value[edge] & INEXACT_BITS:
            level.branch_test, level.branch_side = nodes[edge >> 1].test, edge & 1
            level.branch_cell = NO_CELL
            return


@kernel
def allow_side(search: Search, level: Any, side: int) -> bool:
    """Allow the viable cells on one side of the level's branch. False if there are none."""
    stack, allowed = search.stack, search.scratch.allowed
    cells, runs = stack.cells[level.first_cell :], stack.runs[level.first_run :]
    viable = stack.viable[level.first_cell :]
    feature = stack.tests[level.first_test + level.branch_test].feature
    for cell in range(level.cells):
        allowed[cell] = viable[cell] & ((cells[cell].feature != feature) | (side == 0))
    if level.branch_cell != NO_CELL:
        allowed[level.branch_cell] = viable[level.branch_cell] & side
    else:
        for index in range(level.runs):
            if runs[index].test == level.branch_test:
                for cell in range(runs[index].low, runs[index].high):
                    allowed[cell] = viable[cell] & side
    any_allowed = 0
    for cell in range(level.cells):
        any_allowed |= allowed[cell] & (cells[cell].feature == feature)
    return any_allowed != 0


@kernel
def has_room(search: Search, level: Any) -> bool:
    """Whether the stack can take a child as large as this level, and the log its prices."""
    stack, state = search.stack, search.state
    return (
        state.depth + 1 < len(stack.levels)
        and level.first_node + 2 * level.nodes < len(stack.nodes)
        and level.first_test + 2 * level.tests < len(stack.tests)
        and level.first_run + 2 * level.runs < len(stack.runs)
        and level.first_cell + 2 * level.cells < len(stack.cells)
        and (len(search.log) == 0 or state.log_length + 4 * level.nodes < len(search.log))
    )
