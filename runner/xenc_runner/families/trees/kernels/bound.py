"""The Lagrangian bound of a level, in the parts that one step of its ascent is made of.

Each edge has a price of at least 0. Each tree takes its cheapest path, paying the prices on it,
and each feature takes the cell that collects most from the edges that agree with it. What the
trees pay, less what the features collect, is at most the least score, whatever the prices.

The bound is computed in integers, so it is exact. Float rounding affects only the direction in
which the prices move, never the bound.
"""

import math
from typing import Any

from xenc_runner.families.trees.kernels.compiling import f32, i64, inexact_kernel, kernel, u32
from xenc_runner.families.trees.kernels.layout import INFINITY, ROOT, Search

ON_PATH = 1  # the edge is on its tree's cheapest path
REACHED = 2  # the chosen cells reach it
AGREES = 4  # its own test sends the chosen cell its way

MOMENTUM = 0.7


@kernel
def start_ascent(search: Search, level: Any) -> None:
    """Reset the scratch arrays. A split's prices will move faster the more its leaves differ."""
    scratch, nodes = search.scratch, search.stack.nodes[level.first_node :]
    value = search.stack.value[2 * level.first_node :]
    lowest, highest, step = scratch.cost_below, scratch.highest_below, level.step
    for edge in range(2 * level.nodes):
        lowest[edge] = highest[edge] = value[edge] & -step
        scratch.direction[edge] = scratch.visits[edge] = 0
    scale = scratch.step_scale
    scale[0] = scale[1] = 0
    for back in range(1, level.nodes):
        index = u32(level.nodes - back)
        above, left, right = nodes[index].parent_edge, u32(2 * index), u32(2 * index + 1)
        low, high = min(lowest[left], lowest[right]), max(highest[left], highest[right])
        lowest[above], highest[above] = low, high
        scale[left] = scale[right] = f32(high - low + 1)
    for edge in range(2 * level.nodes):
        scale[edge] = math.sqrt(scale[edge])


@kernel
def rounded_up(level: Any, bound: int) -> int:
    """Up to the level's constant plus a multiple of its step, which in a forest is a vote."""
    rounded: int = bound + ((level.constant - bound) & (level.step - 1))
    return rounded


@kernel
def trees_pay(search: Search, level: Any) -> int:
    """The cost of the cheapest paths, less the prices of all left edges."""
    scratch, nodes = search.scratch, search.stack.nodes[level.first_node :]
    price = search.stack.price[2 * level.first_node :]
    cost_below, premium, flags = scratch.cost_below, scratch.right_premium, scratch.edge_flags
    for test in range(level.tests):
        premium[test] = 0
    total = 0
    for back in range(1, level.nodes):
        index = u32(level.nodes - back)
        node, left, right = nodes[index], u32(2 * index), u32(2 * index + 1)
        above, left_price, right_price = node.parent_edge, price[left], price[right]
        by_left, by_right = cost_below[left] + left_price, cost_below[right] + right_price
        cheapest = min(by_left, by_right)
        total += (cheapest if above == ROOT else 0) - left_price
        premium[node.test] += right_price - left_price
        cost_below[above] = cheapest
        flags[right] = by_right < by_left
    nestings = search.stack.nestings[2 * level.first_node :]
    for index in range(level.nestings):  # as if the outer edge's price were that much lower
        lost, outer = price[nestings[index].inner], nestings[index].outer
        total += 0 if outer & 1 else lost
        premium[nodes[u32(outer >> 1)].test] -= lost if outer & 1 else -lost
    return total


@kernel
def features_collect(search: Search, level: Any) -> int:
    """Choose each feature's cell, and total their earnings. It follows `trees_pay`."""
    scratch, stack = search.scratch, search.stack
    cells, runs = stack.cells[level.first_cell :], stack.runs[level.first_run :]
    earnings, count = scratch.earnings, level.cells
    for cell in range(count + 1):
        earnings[cell] = 0
    high, ending = u32(0), 0  # most runs of a feature end together, so their sum is stored once
    for index in range(level.runs):  # for now, the change from the cell before
        run = runs[index]
        premium = scratch.right_premium[run.test]
        if run.high != high:
            earnings[high] -= ending
            high, ending = run.high, 0
        earnings[run.low] += premium
        ending += premium
    earnings[high] -= ending
    total = running = 0
    cell = u32(0)
    while cell < count:
        feature, most, chosen = cells[cell].feature, -INFINITY, cell
        while cell < count and cells[cell].feature == feature:
            running += earnings[cell]
            earnings[cell] = running
            chosen = cell if running > most else chosen
            most = max(most, running)
            cell = u32(cell + 1)
        scratch.chosen_cell[feature] = chosen
        total += most
    return total


@kernel
def flag_edges(search: Search, level: Any) -> None:
    """Set each edge's flags, from the cheapest paths and the chosen cells."""
    scratch, stack = search.scratch, search.stack
    nodes, runs = stack.nodes[level.first_node :], stack.runs[level.first_run :]
    side, flags = scratch.chosen_side, scratch.edge_flags
    for test in range(level.tests):
        side[test] = 0
    for index in range(level.runs):
        run = runs[index]
        side[run.test] |= u32(scratch.chosen_cell[run.feature] - run.low) < run.high - run.low
    flags[0], flags[1] = ON_PATH | REACHED | AGREES, 0
    for index in range(1, level.nodes):
        node, left, right = nodes[index], u32(2 * index), u32(2 * index + 1)
        rightward = flags[right] * ON_PATH + side[node.test] * (REACHED | AGREES)
        above = flags[node.parent_edge] | AGREES
        flags[left], flags[right] = above & ~rightward, above & rightward
    nestings = stack.nestings[2 * level.first_node :]
    for index in range(level.nestings):
        inner, outer = nestings[index].inner, nestings[index].outer
        flags[inner] &= ~(AGREES if side[nodes[u32(outer >> 1)].test] == outer & 1 else 0)


@kernel
def chosen_score(search: Search, level: Any) -> tuple[int, int, int]:
    """The chosen cells' score; the same as the bound counts it; and all bits of their leaves."""
    value, flags = search.stack.value[2 * level.first_node :], search.scratch.edge_flags
    score, coarse, bits, mask = level.constant, level.constant, 0, -level.step
    for edge in range(2 * level.nodes):
        reached = value[edge] & -i64(flags[edge] & REACHED != 0)
        score += reached
        coarse += reached & mask
        bits |= reached
    return score, coarse, bits


@kernel
def place_chosen_cells(search: Search, level: Any) -> None:
    """Make `search.point` the point of the chosen cells."""
    cells = search.stack.cells[level.first_cell :]
    for cell in range(level.cells):
        feature = cells[cell].feature
        search.point[feature] = cells[search.scratch.chosen_cell[feature]].origin


@inexact_kernel
def update_direction(search: Search, level: Any) -> float:
    """Add the subgradient to the prices' direction, and return that direction's squared length."""
    scratch, price = search.scratch, search.stack.price[2 * level.first_node :]
    flags, direction, visits = scratch.edge_flags, scratch.direction, scratch.visits
    norm = f32(0)
    for edge in range(2 * level.nodes):
        on_path, agrees = f32(flags[edge] & ON_PATH), f32(flags[edge] & AGREES != 0)
        moved = on_path - agrees + f32(MOMENTUM) * direction[edge]
        moved = moved if price[edge] > 0 else max(moved, f32(0))
        direction[edge] = moved
        visits[edge] += on_path
        norm += moved * moved * scratch.step_scale[edge]
    return norm


@inexact_kernel
def move_prices(search: Search, level: Any, length: float) -> None:
    """Take one step. Every price stays a multiple of the grain, from 0 to the cap."""
    scratch, price = search.scratch, search.stack.price[2 * level.first_node :]
    cap, grain = search.state.price_cap, search.state.price_grain
    factor, furthest = f32(length), f32(cap)
    for edge in range(2 * level.nodes):
        change = factor * scratch.direction[edge] * scratch.step_scale[edge]
        change = min(max(change, -furthest), furthest)  # or the cast could overflow
        moved = price[edge] + i64(change) + (grain >> 1)
        price[edge] = min(max(moved, 0), cap) & -grain
