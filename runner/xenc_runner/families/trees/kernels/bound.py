"""The multiplier bound, and the choice of a branch.

Each edge has a price of at least 0. Each tree takes its cheapest path, paying the prices on it,
and each feature takes the cell that collects most from the edges that agree with it. What the
trees pay, less what the features collect, is at most the least score, whatever the prices. All of
it is integer arithmetic, so the bound is exact; floats only steer the prices.
"""

from typing import Any

from xenc_runner.families.trees.kernels import copy, f32, i64, kernel, loose_kernel, u32
from xenc_runner.families.trees.kernels.arena import NOTHING, ROOT, UNORDERED, Arena, Scratch
from xenc_schemas.base import Array

ON_PATH, REACHED, AGREES = 1, 2, 4  # an edge's flags
MOMENTUM, FIRST_STRIDE, OVERSHOOT, MOST_STEPS = 0.6, 1.5, 0.2, 24


@kernel
def ascend(arena: Arena, scratch: Scratch, frame: Any, goal: Any, patience: int) -> int:
    """Raise the bound toward `goal.limit` by Polyak steps, until it has stalled `patience` times.

    The features' cells are a candidate at each step; `offer` gets those under `goal.sure`.
    """
    edges = 2 * frame.nodes
    value, price = arena.value[2 * frame.node :][:edges], arena.price[2 * frame.node :][:edges]
    drift, flags = scratch.drift, scratch.flags
    for edge in range(edges):
        scratch.below[edge], drift[edge], scratch.visits[edge] = value[edge] & -frame.step, 0, 0
    bound, highest, first_gap, stride = 0, -NOTHING, 0, FIRST_STRIDE
    for step in range(MOST_STEPS):
        goal.work += frame.nodes + frame.cells // 2 + 20
        bound = (
            frame.constant
            + _trees_pay(arena, scratch, frame)
            - _features_collect(arena, scratch, frame)
        )
        if _rounded_up(frame, bound) >= goal.limit:
            break
        _flag_edges(arena, scratch, frame)
        score, coarse = frame.constant, frame.constant
        for edge in range(edges):
            reached = value[edge] if flags[edge] & REACHED else 0
            score, coarse = score + reached, coarse + (reached & -frame.step)
        norm = _steer(flags, price, drift, scratch.visits)
        if score < goal.sure:
            _place_picks(arena, scratch, frame)
            offer(scratch, goal, score)
        if coarse < goal.limit <= score:  # the fractions matter here, so count them from now on
            frame.step = 1
            break
        if bound <= highest:  # the limit may be out of reach, so shorten the steps, then branch
            stride *= 0.7
            patience -= 1
        if score < goal.limit or norm == 0 or patience == 0 or step == MOST_STEPS - 1:
            break
        gap = _rounded_up(frame, goal.limit) - frame.step // 2 - bound
        highest, first_gap = max(highest, bound), first_gap if step else gap
        length = f32(stride * max(gap + OVERSHOOT * first_gap, 0) / norm)
        half, cap, mask = goal.grain >> 1, goal.cap, -goal.grain
        for edge in range(edges):
            moved = price[edge] + i64(length * drift[edge]) + half
            price[edge] = min(max(moved, 0), cap) & mask
    return _rounded_up(frame, bound)


@kernel
def _rounded_up(frame: Any, score: int) -> int:
    """Up to `constant` plus a multiple of `step`. In a forest that gains up to a vote."""
    rounded: int = score + ((frame.constant - score) & (frame.step - 1))
    return rounded


@kernel
def offer(scratch: Scratch, goal: Any, score: int) -> None:
    """Keep `scratch.point` as the best found. While minimising, only better ones now matter."""
    goal.least = score
    copy(scratch.point, scratch.best)
    if goal.gap >= 0:
        goal.sure, goal.limit = score, score + goal.gap


@kernel
def _trees_pay(arena: Arena, scratch: Scratch, frame: Any) -> int:
    """The cheapest paths, less every left price. `pull` is what a test's right side adds."""
    nodes, price = arena.nodes[frame.node :], arena.price[2 * frame.node :]
    below, pull, flags = scratch.below, scratch.pull, scratch.flags
    for test in range(frame.tests):
        pull[test] = 0
    total = 0
    for back in range(1, frame.nodes):
        index = u32(frame.nodes - back)
        node, left, right = nodes[index], u32(2 * index), u32(2 * index + 1)
        by_left, by_right = below[left] + price[left], below[right] + price[right]
        cheapest = min(by_left, by_right)
        total += cheapest * (node.up == ROOT) - price[left]
        pull[node.test] += price[right] - price[left]
        below[node.up] = cheapest
        flags[right] = by_right < by_left
    return total


@kernel
def _features_collect(arena: Arena, scratch: Scratch, frame: Any) -> int:
    cells, runs = arena.cells[frame.cell :], arena.runs[frame.run :]
    profit, pull = scratch.profit, scratch.pull
    for cell in range(frame.cells + 1):
        profit[cell] = 0
    for index in range(frame.runs):
        run = runs[index]
        profit[run.low] += pull[run.test]
        profit[run.high] -= pull[run.test]
    total = running = 0
    cell = u32(0)
    while cell < frame.cells:
        feature, most, pick = cells[cell].feature, running + profit[cell], cell
        while cell < frame.cells and cells[cell].feature == feature:
            running += profit[cell]
            pick = cell if running > most else pick
            most = max(most, running)
            cell = u32(cell + 1)
        scratch.pick[feature] = pick
        total += most
    return total


@kernel
def _flag_edges(arena: Arena, scratch: Scratch, frame: Any) -> None:
    """Mark the trees' cheapest paths, the picked cells' own paths, and the edges that agree."""
    nodes, runs, side, flags = (
        arena.nodes[frame.node :],
        arena.runs[frame.run :],
        scratch.side,
        scratch.flags,
    )
    for test in range(frame.tests):
        side[test] = 0
    for index in range(frame.runs):
        run = runs[index]
        side[run.test] |= u32(scratch.pick[run.feature] - run.low) < run.high - run.low
    flags[0], flags[1] = ON_PATH | REACHED | AGREES, 0
    for index in range(1, frame.nodes):
        node, left, right = nodes[index], u32(2 * index), u32(2 * index + 1)
        rightward = flags[right] * ON_PATH + side[node.test] * (REACHED | AGREES)
        above = flags[node.up] | AGREES
        flags[left], flags[right] = above & ~rightward, above & rightward


@loose_kernel
def _steer(flags: Array, price: Array, drift: Array, visits: Array) -> float:
    """Update the direction of the prices, and return its squared length."""
    norm = f32(0)
    for edge in range(len(price)):
        on_path = f32(flags[edge] & ON_PATH)
        moved = on_path - f32(flags[edge] >> 2) + f32(MOMENTUM) * drift[edge]
        moved = moved if price[edge] > 0 else max(moved, f32(0))
        drift[edge] = moved
        visits[edge] += on_path
        norm += moved * moved
    return norm


@kernel
def _place_picks(arena: Arena, scratch: Scratch, frame: Any) -> None:
    cells = arena.cells[frame.cell :]
    for cell in range(frame.cells):
        feature = cells[cell].feature
        scratch.point[feature] = cells[scratch.pick[feature]].origin


@kernel
def choose_branch(arena: Arena, scratch: Scratch, frame: Any) -> None:
    """Take the test on which the trees' paths disagreed most, counting along its whole feature."""
    nodes, tests = arena.nodes[frame.node :], arena.tests[frame.test :]
    own, along = scratch.wanted, scratch.wanted[2 * frame.tests :]
    for index in range(2 * (frame.tests + frame.cells + 1)):
        own[index] = 0
    for index in range(1, frame.nodes):
        own[2 * nodes[index].test] += scratch.visits[2 * index]
        own[2 * nodes[index].test + 1] += scratch.visits[2 * index + 1]
    cells = arena.cells[frame.cell :]
    most, first_test, first_cell = -1.0, 0, 0
    while first_test < frame.tests:
        feature, end_test, end_cell, total = tests[first_test].feature, first_test, first_cell, 0.0
        while end_cell < frame.cells and cells[end_cell].feature == feature:
            end_cell += 1
        while end_test < frame.tests and tests[end_test].feature == feature:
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
            discord = total * (left if scratch.side[test] else right)
            if tests[test].cut != UNORDERED:
                cut = min(max(tests[test].cut, first_cell), end_cell - 1)
                discord = along[2 * cut] * along[2 * cut + 1]
            discord += 0.01 * (left + right)
            if discord > most:
                most, frame.branch, frame.side = discord, test, scratch.side[test]
        first_test, first_cell = end_test, end_cell
