"""Tightens the bound where a path tests one feature twice.

Below `age >= 30`, the edge `age < 50` is taken only by ages from 30 to 50, so younger cells need
not collect its price. In general, a *nesting* is an `inner` edge and an `outer` one that the path
to it did not take, such that each cell that agrees with the outer edge agrees with the inner one.
Those cells do not collect the inner edge's price. A point still collects every price on its path.

A certificate's checker does not know this, so a logged search goes without it.
"""

from typing import Any

from xenc_runner.families.trees.kernels.compiling import i64, kernel, u32
from xenc_runner.families.trees.kernels.layout import ROOT, UNREACHABLE, Search
from xenc_runner.families.trees.kernels.local_search import feature_bit

BOTH_SIDES = 0b11  # a bit for each


@kernel
def find_nestings(search: Search, level: Any) -> None:
    """Give each edge of the first level the nearest outer edge that suits it, if there is one."""
    stack, path_features = search.stack, search.scratch.path_features
    nodes, tests = stack.nodes[level.first_node :], stack.tests[level.first_test :]
    nestings = stack.nestings[2 * level.first_node :]
    _index_tests(search, level)
    count = path_features[ROOT] = 0
    for index in range(1, level.nodes):
        test, edge = nodes[index].test, i64(nodes[index].parent_edge)
        above, own = path_features[edge], feature_bit(tests[test].feature)
        path_features[2 * index] = path_features[2 * index + 1] = above | own
        unpaired = BOTH_SIDES if above & own else 0
        while edge != ROOT and unpaired:
            ancestor = nodes[edge >> 1]
            if tests[ancestor.test].feature == tests[test].feature:
                side = _side_taken(search, level, ancestor.test, 1 - (edge & 1), test)
                if side >= 0 and unpaired & (1 << side):
                    nestings[count].inner, nestings[count].outer = 2 * index + side, edge ^ 1
                    count, unpaired = count + 1, unpaired - (1 << side)
            edge = i64(ancestor.parent_edge)
    level.nestings = count
    search.work[0] += level.nodes + 8 * count


@kernel
def _index_tests(search: Search, level: Any) -> None:
    """Note where each test's runs start, and how many cells each feature has."""
    stack, scratch = search.stack, search.scratch
    runs, cells = stack.runs[level.first_run :], stack.cells[level.first_cell :]
    scratch.first_run[0] = 0
    for index in range(level.runs):
        scratch.first_run[runs[index].test + 1] = index + 1
    for feature in range(len(scratch.cell_count)):
        scratch.cell_count[feature] = 0
    for cell in range(level.cells):
        scratch.cell_count[cells[cell].feature] += 1


@kernel
def _side_taken(search: Search, level: Any, outer: int, outer_side: int, inner: int) -> int:
    """The side of test `inner` that all cells on one side of test `outer` take, or -1."""
    runs, first_run = search.stack.runs[level.first_run :], search.scratch.first_run
    outer_right = inner_right = both_right = 0
    for index in range(first_run[inner], first_run[inner + 1]):
        inner_right += i64(runs[index].high) - i64(runs[index].low)
    for index in range(first_run[outer], first_run[outer + 1]):
        low, high = i64(runs[index].low), i64(runs[index].high)
        outer_right += high - low
        for other in range(first_run[inner], first_run[inner + 1]):
            both_right += max(min(high, i64(runs[other].high)) - max(low, i64(runs[other].low)), 0)
    cells, going_right = outer_right, both_right
    if outer_side == 0:
        cells = i64(search.scratch.cell_count[runs[first_run[outer]].feature]) - outer_right
        going_right = inner_right - both_right
    if going_right == cells:
        return 1
    return 0 if going_right == 0 else -1


@kernel
def copy_nestings(search: Search, parent: Any, child: Any) -> None:
    """Keep those whose two splits both remain, by `scratch.new_edge`. The levels may be one."""
    nestings, new_edge = search.stack.nestings, search.scratch.new_edge
    old, new = nestings[2 * parent.first_node :], nestings[2 * child.first_node :]
    count = u32(0)
    for index in range(parent.nestings):
        inner, outer = old[index].inner, old[index].outer
        lowest = min(new_edge[inner], new_edge[inner ^ 1], new_edge[outer], new_edge[outer ^ 1])
        new[count].inner, new[count].outer = new_edge[inner], new_edge[outer]
        count = u32(count + (lowest > UNREACHABLE))
    child.nestings = count
