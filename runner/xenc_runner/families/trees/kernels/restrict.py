"""Restricting a level to a smaller box. Decided splits vanish, and so do constant trees."""

from typing import Any

from xenc_runner.families.trees.kernels import i64, kernel, u32
from xenc_runner.families.trees.kernels.arena import DEAD, ROOT, UNORDERED, Arena, Scratch

OPEN, USED = 2, 3  # a test's state, beside 0 for all left and 1 for all right


@kernel
def restrict(arena: Arena, scratch: Scratch, parent: Any, child: Any) -> None:
    """Fill `child` with `parent` held to `scratch.allowed`; place the features that drop out."""
    child.step = parent.step
    _decide_tests(arena, scratch, parent)
    _copy_nodes(arena, scratch, parent, child)
    _merge_cells(arena, scratch, parent, child)
    _copy_tests(arena, scratch, parent, child)


@kernel
def _decide_tests(arena: Arena, scratch: Scratch, parent: Any) -> None:
    cells, tests, runs = (
        arena.cells[parent.cell :],
        arena.tests[parent.test :],
        arena.runs[parent.run :],
    )
    rank, allowed, right, total = scratch.rank, scratch.allowed, scratch.renumbered, scratch.pick
    count = first = rank[0] = 0
    for cell in range(parent.cells):
        first = count if cells[cell].feature != cells[max(cell - 1, 0)].feature else first
        count += allowed[cell]
        rank[cell + 1] = count
        total[cells[cell].feature] = count - first
    for test in range(parent.tests):
        right[test] = 0
    for index in range(parent.runs):
        run = runs[index]
        right[run.test] += rank[run.high] - rank[run.low]
    for test in range(parent.tests):
        count = right[test]
        scratch.side[test] = 0 if count == 0 else 1 if count == total[tests[test].feature] else OPEN


@kernel
def _copy_nodes(arena: Arena, scratch: Scratch, parent: Any, child: Any) -> None:
    """`slot` maps each old edge to the new one on which its subtree now hangs."""
    old, new = arena.nodes[parent.node :], arena.nodes[child.node :]
    old_value, new_value = arena.value[2 * parent.node :], arena.value[2 * child.node :]
    old_price, new_price = arena.price[2 * parent.node :], arena.price[2 * child.node :]
    slot, state = scratch.slot, scratch.side
    slot[ROOT], new_value[ROOT] = ROOT, parent.constant
    index, count = u32(1), u32(1)
    while index < parent.nodes:
        node = old[index]
        target, side = slot[node.up], state[node.test]
        left, right = u32(2 * index), u32(2 * index + 1)
        index = u32(index + 1)
        if target == DEAD:
            slot[left] = slot[right] = DEAD
            index = max(index, node.after)
        elif side < OPEN:
            taken = u32(left + side)
            slot[taken], slot[u32(taken ^ 1)] = target, DEAD
            new_value[target] += old_value[taken]
        else:
            state[node.test] = USED
            copy = new[count]
            copy.up, copy.test, copy.origin, copy.after = target, node.test, node.origin, 0
            first, second = u32(2 * count), u32(2 * count + 1)
            slot[left], slot[right] = first, second
            new_value[first], new_value[second] = old_value[left], old_value[right]
            new_price[first], new_price[second] = old_price[left], old_price[right]
            count = u32(count + 1)
    child.nodes, child.constant = count, new_value[ROOT]
    new_value[ROOT] = new_value[DEAD] = new_price[ROOT] = new_price[DEAD] = 0


@kernel
def _merge_cells(arena: Arena, scratch: Scratch, parent: Any, child: Any) -> None:
    """Keep the first allowed cell between the edges of used runs. `rank` renumbers those edges."""
    old, new, runs = arena.cells[parent.cell :], arena.cells[child.cell :], arena.runs[parent.run :]
    rank, allowed, live = scratch.rank, scratch.allowed, scratch.pick
    for cell in range(parent.cells):
        rank[cell] = live[old[cell].feature] = 0
    for index in range(parent.runs):
        run = runs[index]
        if scratch.side[run.test] == USED:
            rank[run.low] = rank[run.high] = live[run.feature] = 1
    count, feature, fresh = u32(0), -1, False
    for cell in range(parent.cells):
        fresh |= (rank[cell] != 0) | (old[cell].feature != feature)
        feature = i64(old[cell].feature)
        rank[cell] = count
        if fresh & (allowed[cell] != 0):
            fresh = False
            scratch.point[old[cell].feature] = old[cell].origin
            new[count] = old[cell]
            count = u32(count + live[old[cell].feature])
    rank[parent.cells] = child.cells = count


@kernel
def _copy_tests(arena: Arena, scratch: Scratch, parent: Any, child: Any) -> None:
    old, new = arena.tests[parent.test :], arena.tests[child.test :]
    old_runs, new_runs = arena.runs[parent.run :], arena.runs[child.run :]
    rank, state, renumbered = scratch.rank, scratch.side, scratch.renumbered
    count = u32(0)
    for index in range(parent.tests):
        test, copy = old[index], new[count]
        copy.origin, copy.feature = test.origin, test.feature
        copy.cut = UNORDERED if test.cut == UNORDERED else rank[test.cut]
        renumbered[index] = count
        count = u32(count + (state[index] == USED))
    child.tests, count = count, u32(0)
    for index in range(parent.runs):
        run, copy = old_runs[index], new_runs[count]
        copy.low, copy.high = rank[run.low], rank[run.high]
        copy.test, copy.feature = renumbered[run.test], run.feature
        count = u32(count + ((state[run.test] == USED) & (copy.low < copy.high)))
    child.runs = count
    nodes = arena.nodes[child.node :]
    for index in range(1, child.nodes):
        nodes[index].test = renumbered[nodes[index].test]
