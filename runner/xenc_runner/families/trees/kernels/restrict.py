"""Restricting trees to a smaller box. The splits that the box decides vanish.

The box is `scratch.allowed`, over the parent's cells. Each feature that drops out of the new level
gets a cell of the box in `search.point`.
"""

from typing import Any

from xenc_runner.families.trees.kernels.compiling import i64, kernel, u32
from xenc_runner.families.trees.kernels.layout import (
    INEXACT_BITS,
    ROOT,
    UNORDERED,
    UNREACHABLE,
    Objectives,
    Search,
)
from xenc_runner.families.trees.kernels.nesting import copy_nestings

ALL_LEFT, ALL_RIGHT, OPEN, USED = range(4)  # a test's state; a used one is open and has a node


@kernel
def restrict_model(search: Search, objectives: Objectives, objective: int, level: Any) -> None:
    """Make `level` the first one: an objective's trees, held to the allowed cells of the model."""
    _start_after(search.whole_model, level)
    _decide_tests(search, search.whole_model)
    _copy_model_nodes(search, objectives, objective, level)
    _finish(search, search.whole_model, level)
    search.work[0] += 2 * level.nodes + search.whole_model.cells + search.whole_model.runs


@kernel
def restrict(search: Search, parent: Any, child: Any) -> None:
    """Make `child` the level after `parent`, held to the allowed cells. It inherits the prices."""
    _start_after(parent, child)
    _decide_tests(search, parent)
    _copy_nodes(search, parent, child)
    copy_nestings(search, parent, child)
    _finish(search, parent, child)
    search.work[0] += parent.nodes + parent.cells + parent.runs // 2


@kernel
def _start_after(parent: Any, child: Any) -> None:
    child.step, child.stride = parent.step, parent.stride
    child.stage = child.nestings = 0
    child.first_node = parent.first_node + parent.nodes
    child.first_test = parent.first_test + parent.tests
    child.first_run = parent.first_run + parent.runs
    child.first_cell = parent.first_cell + parent.cells


@kernel
def _finish(search: Search, parent: Any, child: Any) -> None:
    if search.state.merging:
        _merge_equal_leaves(search, child)
    nodes = search.stack.nodes[child.first_node :]
    for index in range(1, child.nodes):
        search.scratch.test_state[nodes[index].test] = USED
    _merge_cells(search, parent, child)
    _copy_tests(search, parent, child)


@kernel
def _decide_tests(search: Search, parent: Any) -> None:
    stack, scratch = search.stack, search.scratch
    cells, tests = stack.cells[parent.first_cell :], stack.tests[parent.first_test :]
    runs = stack.runs[parent.first_run :]
    before, going_right = scratch.allowed_before, scratch.going_right
    count = before_feature = before[0] = 0
    feature = -1
    for cell in range(parent.cells):
        if cells[cell].feature != feature:
            feature, before_feature = i64(cells[cell].feature), count
        count += scratch.allowed[cell]
        before[cell + 1] = count
        scratch.allowed_count[cells[cell].feature] = count - before_feature
    for test in range(parent.tests):
        going_right[test] = 0
    for index in range(parent.runs):
        run = runs[index]
        going_right[run.test] += before[run.high] - before[run.low]
    for test in range(parent.tests):
        state = (
            ALL_RIGHT if going_right[test] == scratch.allowed_count[tests[test].feature] else OPEN
        )
        scratch.test_state[test] = ALL_LEFT if going_right[test] == 0 else state


@kernel
def _copy_model_nodes(search: Search, objectives: Objectives, objective: int, level: Any) -> None:
    """Follow the trees down breadth first, so that only the nodes in reach are looked at."""
    stack, state, tree_of = search.stack, search.scratch.test_state, search.scratch.summand_of
    nodes = stack.nodes[level.first_node :]
    value, price = stack.value[2 * level.first_node :], stack.price[2 * level.first_node :]
    splits, values = objectives.trees.splits, objectives.values
    next_root, end_root = (
        objectives.first_summand[objective],
        objectives.first_summand[objective + 1],
    )
    count, next_edge, value[ROOT] = 1, 2, 0
    while next_root < end_root or next_edge < 2 * count:
        if next_root < end_root:
            edge, tree, node = ROOT, next_root, objectives.summands[next_root].root
            next_root += 1
        else:
            edge, tree = next_edge, i64(tree_of[u32(next_edge >> 1)])
            node = splits[nodes[u32(edge >> 1)].origin].child[edge & 1]
            value[u32(edge)] = price[u32(edge)] = 0
            next_edge += 1
        while node >= 0 and state[splits[u32(node)].test] != OPEN:
            node = splits[u32(node)].child[state[splits[u32(node)].test]]
        if node < 0:
            summand = objectives.summands[u32(tree)]
            value[u32(edge)] += values[summand.plus + ~node] + values[summand.minus + ~node]
        else:
            new, tree_of[u32(count)] = nodes[u32(count)], tree
            new.parent_edge, new.test, new.origin = edge, splits[u32(node)].test, node
            count += 1
    level.nodes, level.constant = count, value[ROOT]
    value[ROOT] = value[UNREACHABLE] = price[ROOT] = price[UNREACHABLE] = 0


@kernel
def _copy_nodes(search: Search, parent: Any, child: Any) -> None:
    stack, new_edge, state = search.stack, search.scratch.new_edge, search.scratch.test_state
    old, new = stack.nodes[parent.first_node :], stack.nodes[child.first_node :]
    old_value, new_value = stack.value[2 * parent.first_node :], stack.value[2 * child.first_node :]
    old_price, new_price = stack.price[2 * parent.first_node :], stack.price[2 * child.first_node :]
    new_edge[ROOT], new_value[ROOT] = ROOT, parent.constant
    count = u32(1)
    for index in range(1, parent.nodes):
        node, left, right = old[index], u32(2 * index), u32(2 * index + 1)
        above, side = new_edge[node.parent_edge], state[node.test]
        if above == UNREACHABLE:
            new_edge[left] = new_edge[right] = UNREACHABLE
        elif side != OPEN:
            taken = u32(left + side)
            new_edge[taken], new_edge[u32(taken ^ 1)] = above, UNREACHABLE
            new_value[above] += old_value[taken]
        else:
            kept, new_left, new_right = new[count], u32(2 * count), u32(2 * count + 1)
            kept.parent_edge, kept.test, kept.origin = above, node.test, node.origin
            new_edge[left], new_edge[right] = new_left, new_right
            new_value[new_left], new_value[new_right] = old_value[left], old_value[right]
            new_price[new_left], new_price[new_right] = old_price[left], old_price[right]
            count = u32(count + 1)
    child.nodes, child.constant = count, new_value[ROOT]
    new_value[ROOT] = new_value[UNREACHABLE] = new_price[ROOT] = new_price[UNREACHABLE] = 0


@kernel
def _merge_equal_leaves(search: Search, level: Any) -> None:
    """Replace each subtree whose leaves are all equal and exact by one leaf. Forests have many."""
    stack, has_split, new_edge = search.stack, search.scratch.has_split, search.scratch.new_edge
    nodes = stack.nodes[level.first_node :]
    value, price = stack.value[2 * level.first_node :], stack.price[2 * level.first_node :]
    for edge in range(2 * level.nodes):
        has_split[edge] = False
    for back in range(1, level.nodes):
        index = u32(level.nodes - back)
        node, left, right = nodes[index], u32(2 * index), u32(2 * index + 1)
        differ = (value[left] != value[right]) | (value[left] & INEXACT_BITS != 0)
        if differ | has_split[left] | has_split[right]:
            has_split[node.parent_edge] = True
        else:
            value[node.parent_edge] += value[left]
            node.parent_edge = UNREACHABLE
    new_edge[ROOT], count = ROOT, u32(1)
    for index in range(1, level.nodes):
        node, left, right = nodes[index], u32(2 * index), u32(2 * index + 1)
        if node.parent_edge != UNREACHABLE:
            kept, new_left, new_right = nodes[count], u32(2 * count), u32(2 * count + 1)
            kept.parent_edge, kept.test, kept.origin = (
                new_edge[node.parent_edge],
                node.test,
                node.origin,
            )
            new_edge[left], new_edge[right] = new_left, new_right
            value[new_left], value[new_right] = value[left], value[right]
            price[new_left], price[new_right] = price[left], price[right]
            count = u32(count + 1)
        else:
            new_edge[left] = new_edge[right] = UNREACHABLE
    copy_nestings(search, level, level)
    level.nodes, level.constant = count, level.constant + value[ROOT]
    value[ROOT] = 0


@kernel
def _merge_cells(search: Search, parent: Any, child: Any) -> None:
    """Keep the first allowed cell of each group that the used tests do not tell apart."""
    stack, scratch = search.stack, search.scratch
    old, new = stack.cells[parent.first_cell :], stack.cells[child.first_cell :]
    runs = stack.runs[parent.first_run :]
    starts_group, is_tested = scratch.starts_group, scratch.is_tested
    for cell in range(parent.cells):
        starts_group[cell] = 0
    for feature in range(len(is_tested)):
        is_tested[feature] = 0
    for index in range(parent.runs):
        run = runs[index]
        if scratch.test_state[run.test] == USED:
            starts_group[run.low] = starts_group[run.high] = is_tested[run.feature] = 1
    count, feature, needs_cell = u32(0), -1, False
    for cell in range(parent.cells):
        needs_cell |= (starts_group[cell] != 0) | (old[cell].feature != feature)
        feature = i64(old[cell].feature)
        scratch.new_cell[cell] = count
        if needs_cell & (scratch.allowed[cell] != 0):
            needs_cell = False
            search.point[old[cell].feature] = old[cell].origin
            new[count] = old[cell]
            count = u32(count + is_tested[old[cell].feature])
    scratch.new_cell[parent.cells] = child.cells = count
    viable = stack.viable[child.first_cell :]
    for cell in range(count):
        viable[cell] = 1


@kernel
def _copy_tests(search: Search, parent: Any, child: Any) -> None:
    """Each test and run is copied, and overwritten by the next unless used: that needs no jump."""
    stack, scratch = search.stack, search.scratch
    old, new = stack.tests[parent.first_test :], stack.tests[child.first_test :]
    old_runs, new_runs = stack.runs[parent.first_run :], stack.runs[child.first_run :]
    new_cell, new_test, state = scratch.new_cell, scratch.new_test, scratch.test_state
    count = u32(0)
    for index in range(parent.tests):
        test, copied = old[index], new[count]
        copied.origin, copied.feature = test.origin, test.feature
        copied.cut = UNORDERED if test.cut == UNORDERED else new_cell[test.cut]
        new_test[index] = count
        count = u32(count + (state[index] == USED))
    child.tests, count = count, u32(0)
    for index in range(parent.runs):
        run, copied = old_runs[index], new_runs[count]
        copied.low, copied.high = new_cell[run.low], new_cell[run.high]
        copied.test, copied.feature = new_test[run.test], run.feature
        count = u32(count + ((state[run.test] == USED) & (copied.low < copied.high)))
    child.runs = count
    nodes = stack.nodes[child.first_node :]
    for index in range(1, child.nodes):
        nodes[index].test = new_test[nodes[index].test]
