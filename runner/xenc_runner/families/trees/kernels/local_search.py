"""Local search for a low score, one feature at a time. It finds witnesses, and proves nothing."""

from typing import Any

from xenc_runner.families.trees.kernels.compiling import i64, kernel, u32
from xenc_runner.families.trees.kernels.evaluation import remainder_at, side_of
from xenc_runner.families.trees.kernels.layout import LocalSearch, Objectives
from xenc_schemas.base import Array

EVERY_FEATURE = -1  # all bits
MOST_SWEEPS = 32  # of one descent, so that it ends soon whatever the model
WORK_OF_A_PATH = 10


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
    objectives, point, score = local.objectives, local.points[objective], local.scores[objective]
    splits, flips, values = objectives.trees.splits, objectives.trees.flips, objectives.values
    for position in range(_list_affected(local, objective, feature_bits)):
        index = local.affected[position]
        summand = objectives.summands[index]
        node, tested = summand.root, 0
        while node >= 0:
            split = splits[u32(node)]
            tested |= feature_bit(split.feature)
            node = split.child[u32(side_of(split, flips, point[split.feature]))]
        value = values[summand.plus + ~node] + values[summand.minus + ~node]
        score += value - local.leaf_value[index]
        local.leaf_value[index], local.path_features[index] = value, tested
    local.scores[objective] = score
    return i64(score)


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
    objectives, profile, forks = local.objectives, local.profile, local.forks
    splits, flips, values = objectives.trees.splits, objectives.trees.flips, objectives.values
    point, score = local.points[objective], local.scores[objective]
    start, end = objectives.trees.cell_start[feature], objectives.trees.cell_start[feature + 1]
    count = _list_affected(local, objective, feature_bit(feature))
    summands = objectives.first_summand[objective + 1] - objectives.first_summand[objective]
    local.work[0] += summands // 8 + 4
    if count == 0:
        return False
    local.work[0] += WORK_OF_A_PATH * count + (end - start) // 2
    for cell in range(start, end):
        profile[cell] = 0
    for position in range(count):  # first the change from the cell before, at each cell
        index = local.affected[position]
        summand = objectives.summands[index]
        score -= local.leaf_value[index]
        node, low, high, depth = summand.root, start, end, u32(0)
        while True:
            while node >= 0:  # follow the cells from `low` to `high` down
                split = splits[u32(node)]
                if split.feature != feature:
                    node = split.child[u32(side_of(split, flips, point[split.feature]))]
                    continue
                flip = split.first_flip
                while flip < split.end_flip and flips[flip] <= low:
                    flip = u32(flip + 1)
                if flip < split.end_flip and flips[flip] < high:  # come back for the cells beyond
                    forks[depth, 0], forks[depth, 1], high = node, high, flips[flip]
                    depth = u32(depth + 1)
                node = split.child[flip & 1]
            value = values[summand.plus + ~node] + values[summand.minus + ~node]
            profile[low] += value
            profile[high] -= value
            if depth == 0:
                break
            depth = u32(depth - 1)
            node, low, high = forks[depth, 0], high, u32(forks[depth, 1])
    for cell in range(start, end):
        score += profile[cell]
        profile[cell] = score
    return True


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
    unmoved = 0
    for turn in range(MOST_SWEEPS * len(movable)):
        if unmoved == len(movable) or local.scores[objective] < aim:
            break
        feature = movable[turn % len(movable)]
        cell, score = best_cell(local, objective, feature, allowed)
        unmoved += 1
        if score < local.scores[objective]:
            move(local, objective, feature, cell)
            unmoved = 1
    return i64(local.scores[objective])
