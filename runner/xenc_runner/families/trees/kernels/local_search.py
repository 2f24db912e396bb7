"""Local search for a low score, one feature at a time. It finds witnesses, and proves nothing."""

from typing import Any

from xenc_runner.families.trees.kernels.compiling import i64, kernel, u32, u64
from xenc_runner.families.trees.kernels.evaluation import remainder_at, side_of
from xenc_runner.families.trees.kernels.layout import LocalSearch, Objectives
from xenc_schemas.base import Array

EVERY_FEATURE = -1  # all bits
MOST_SWEEPS = 32  # of one descent, so that it ends soon whatever the model
WORK_OF_A_PATH = 8


@kernel
def feature_bit(feature: int) -> int:
    """Features 64 apart share a bit, which can only cost some needless work."""
    return 1 << (feature & 63)


@kernel
def is_witness(objectives: Objectives, target: Any, score: int, point: Array) -> bool:
    """Whether a point with this score is certain to break the target."""
    if score < target.witness_below:
        return True
    return score < target.likely_below and remainder_at(objectives, target.objective, point) == 0


@kernel
def _list_affected(local: LocalSearch, objective: int, feature_bits: int) -> int:
    """List the summands whose path may test one of these features, and count them."""
    first, count = local.objectives.first_summand, u32(0)
    for summand in range(u32(first[objective]), u32(first[objective + 1])):
        local.affected[count] = summand
        tested = local.path_features[summand] & feature_bits != 0
        count = u32(count + (tested | (feature_bits == EVERY_FEATURE)))
    return count


@kernel
def retrace(local: LocalSearch, objective: int, feature_bits: int) -> int:
    """Bring the score up to date after the features with these bits have moved, and return it."""
    return _follow_affected(local, objective, _list_affected(local, objective, feature_bits))


@kernel
def _follow_affected(local: LocalSearch, objective: int, count: int) -> int:
    objectives, point, score = local.objectives, local.points[objective], local.scores[objective]
    splits, flips, values = objectives.trees.splits, objectives.trees.flips, objectives.values
    for position in range(count):
        index = local.affected[position]
        summand = objectives.summands[index]
        node, tested, length = summand.root, 0, u32(0)
        while node >= 0:
            split = splits[u32(node)]
            tested |= feature_bit(split.feature)
            local.paths[index, length], length = node, u32(length + 1)
            node = split.child[u32(side_of(split, flips, point[split.feature]))]
        value = values[u64(summand.plus + ~node)] + values[u64(summand.minus + ~node)]
        score += value - local.leaf_value[index]
        local.leaf_value[index], local.path_features[index] = value, tested
        local.path_length[index] = length
    local.scores[objective] = score
    return i64(score)


@kernel
def move_along_profile(local: LocalSearch, objective: int, feature: int, cell: int) -> None:
    """As `move`, straight after `make_profile`, which has noted the trees that keep their leaf."""
    count = u32(0)
    for position in range(local.profiled[0]):
        local.affected[count] = local.affected[position]
        low, high = local.same_leaf[position, 0], local.same_leaf[position, 1]
        count = u32(count + ((cell < low) | (cell >= high)))
    local.points[objective, feature] = cell
    _follow_affected(local, objective, count)


@kernel
def move(local: LocalSearch, objective: int, feature: int, cell: int) -> int:
    """Move one feature of the current point, and return the new score."""
    if local.points[objective, feature] == cell:
        return i64(local.scores[objective])
    local.points[objective, feature] = cell
    return retrace(local, objective, feature_bit(feature))


@kernel
def place(local: LocalSearch, objective: int, point: Array) -> int:
    """Make this the current point, and return its score."""
    current, changed = local.points[objective], 0
    for feature in range(len(current)):
        if current[feature] != point[feature]:
            changed |= feature_bit(feature)
            current[feature] = point[feature]
    return retrace(local, objective, changed)


@kernel
def make_profile(local: LocalSearch, objective: int, feature: int) -> bool:
    """Put in `profile` the score at each cell of one feature. False if no path tests it."""
    objectives, profile = local.objectives, local.profile
    splits, flips = objectives.trees.splits, objectives.trees.flips
    start, end = objectives.trees.cell_start[feature], objectives.trees.cell_start[feature + 1]
    point, score = local.points[objective], local.scores[objective]
    count = local.profiled[0] = _list_affected(local, objective, feature_bit(feature))
    summands = objectives.first_summand[objective + 1] - objectives.first_summand[objective]
    local.work[0] += summands // 8 + 4
    if count == 0:
        return False
    local.work[0] += WORK_OF_A_PATH * count + (end - start) // 3
    for cell in range(start, end):  # first it holds the change from the cell before
        profile[cell] = 0
    for position in range(count):
        index, low, high = local.affected[position], start, end
        for step in range(local.path_length[index]):
            node = local.paths[index, step]
            split = splits[node]
            if split.feature != feature:
                continue
            own_low, own_high = low, high  # the cells around the point's that go its way here
            for flip in range(split.first_flip, split.end_flip):
                is_below = flips[flip] <= point[u32(feature)]
                own_low = max(own_low, flips[flip]) if is_below else own_low
                own_high = own_high if is_below else min(own_high, flips[flip])
            if low < own_low:
                _add_changes(local, point, feature, index, node, low, own_low)
            if own_high < high:
                _add_changes(local, point, feature, index, node, own_high, high)
            low, high = own_low, own_high
        local.same_leaf[position, 0], local.same_leaf[position, 1] = low, high
    for cell in range(start, end):
        score += profile[cell]
        profile[cell] = score
    return True


@kernel
def _add_changes(
    local: LocalSearch, point: Array, feature: int, index: int, node: int, low: int, high: int
) -> None:
    """Follow a feature's cells from `low` to `high` down from a node, and note what each gains."""
    objectives, profile, forks = local.objectives, local.profile, local.forks
    splits, flips, values = objectives.trees.splits, objectives.trees.flips, objectives.values
    summand, depth = objectives.summands[u32(index)], u32(0)
    while True:
        while node >= 0:
            split = splits[u32(node)]
            if split.feature != feature:
                node = split.child[u32(side_of(split, flips, point[split.feature]))]
                continue
            flip = split.first_flip
            while flip < split.end_flip and flips[flip] <= low:
                flip = u32(flip + 1)
            if flip < split.end_flip and flips[flip] < high:  # come back for the cells beyond
                forks[depth, 0], forks[depth, 1], high = node, high, i64(flips[flip])
                depth = u32(depth + 1)
            node = split.child[flip & 1]
        value = values[u64(summand.plus + ~node)] + values[u64(summand.minus + ~node)]
        change = value - local.leaf_value[u32(index)]
        profile[u32(low)] += change
        profile[u32(high)] -= change
        if depth == 0:
            return
        depth = u32(depth - 1)
        node, low, high = i64(forks[depth, 0]), high, i64(forks[depth, 1])


@kernel
def best_cell(local: LocalSearch, objective: int, feature: int, allowed: Array) -> tuple[int, int]:
    """The feature's allowed cell with the least score, the others staying put, and that score."""
    best, least = local.points[objective, feature], local.scores[objective]
    if make_profile(local, objective, feature):
        cell_start = local.objectives.trees.cell_start
        for cell in range(cell_start[feature], cell_start[feature + 1]):
            if (local.profile[cell] < least) & allowed[cell]:
                best, least = cell, local.profile[cell]
    return best, least


@kernel
def descend(local: LocalSearch, objective: int, allowed: Array, movable: Array, aim: int) -> int:
    """Move the listed features in turn until none helps or the score is under `aim`. Return it."""
    unmoved = turn = 0
    for _ in range(MOST_SWEEPS * len(movable)):
        if unmoved == len(movable) or local.scores[objective] < aim:
            break
        feature, turn = movable[turn], turn + 1 if turn + 1 < len(movable) else 0
        cell, score = best_cell(local, objective, feature, allowed)
        unmoved += 1
        if score < local.scores[objective]:
            move_along_profile(local, objective, feature, cell)
            unmoved = 1
    return i64(local.scores[objective])
