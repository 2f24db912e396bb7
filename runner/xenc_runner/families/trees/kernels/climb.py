"""Local search for a low score, a feature at a time. It finds witnesses, and proves nothing."""

from typing import NamedTuple

from xenc_runner.families.trees.kernels import kernel, u32
from xenc_runner.families.trees.kernels.trees import Trees, side_of
from xenc_schemas.base import Array

EVERY_FEATURE = -1


class Climber(NamedTuple):
    """One current point for each direction `d`.

    `gain[d]` holds the leaves' values, and `roots[first[d]:first[d + 1]]` the trees that count.
    For each of those, `held` is its current value and `uses` the bits of the features on its path.
    """

    trees: Trees
    gain: Array
    first: Array
    roots: Array
    held: Array
    uses: Array
    at: Array
    total: Array
    touched: Array
    profile: Array
    stack: Array


@kernel
def bit(feature: int) -> int:
    return 1 << (feature & 63)


@kernel
def _touching(climber: Climber, direction: int, features: int) -> int:
    """List the trees whose path may test one of these features, and count them."""
    count = u32(0)
    for tree in range(climber.first[direction], climber.first[direction + 1]):
        climber.touched[count] = tree
        count = u32(count + ((climber.uses[tree] & features != 0) | (features == EVERY_FEATURE)))
    return count


@kernel
def retrace(climber: Climber, direction: int, changed: int) -> int:
    """Bring the score up to date after the features with these bits have moved."""
    splits, flips = climber.trees.splits, climber.trees.flips
    at, gain, total = climber.at[direction], climber.gain[direction], climber.total[direction]
    for index in range(_touching(climber, direction, changed)):
        tree = climber.touched[index]
        node, uses = climber.roots[tree], 0
        while node >= 0:
            split = splits[u32(node)]
            uses |= bit(split.feature)
            node = split.child[side_of(split, flips, at[split.feature])]
        value = gain[u32(~node)]
        total += value - climber.held[tree]
        climber.held[tree], climber.uses[tree] = value, uses
    climber.total[direction] = total
    return total  # type: ignore[no-any-return]


@kernel
def move(climber: Climber, direction: int, feature: int, cell: int) -> int:
    climber.at[direction, feature] = cell
    return retrace(climber, direction, bit(feature))


@kernel
def place(climber: Climber, direction: int, point: Array) -> int:
    at, changed = climber.at[direction], 0
    for feature in range(len(at)):
        changed |= bit(feature) * (at[feature] != point[feature])
        at[feature] = point[feature]
    return retrace(climber, direction, changed)


@kernel
def survey(climber: Climber, direction: int, feature: int) -> bool:
    """Put in `profile` the score at each cell of one feature, unless no path tests it."""
    splits, flips, profile, stack = (
        climber.trees.splits,
        climber.trees.flips,
        climber.profile,
        climber.stack,
    )
    at, gain, score = climber.at[direction], climber.gain[direction], climber.total[direction]
    start, end = climber.trees.start[feature], climber.trees.start[feature + 1]
    count = _touching(climber, direction, bit(feature))
    if count == 0:
        return False
    for cell in range(start, end):
        profile[cell] = 0
    for index in range(count):
        tree = climber.touched[index]
        score -= climber.held[tree]
        node, low, high, depth = climber.roots[tree], start, end, u32(0)
        while True:
            while node >= 0:
                split = splits[u32(node)]
                if split.feature != feature:
                    node = split.child[side_of(split, flips, at[split.feature])]
                    continue
                flip = split.first
                while flip < split.end and flips[flip] <= low:
                    flip = u32(flip + 1)
                if flip < split.end and flips[flip] < high:  # come back here for the cells beyond
                    stack[depth, 0], stack[depth, 1], high = node, high, flips[flip]
                    depth = u32(depth + 1)
                node = split.child[flip & 1]
            profile[low] += gain[u32(~node)]
            profile[high] -= gain[u32(~node)]
            if depth == 0:
                break
            depth = u32(depth - 1)
            node, low, high = stack[depth, 0], high, u32(stack[depth, 1])
    for cell in range(start, end):
        score += profile[cell]
        profile[cell] = score
    return True


@kernel
def best_cell(climber: Climber, direction: int, feature: int, allowed: Array) -> tuple[int, int]:
    """The feature's allowed cell with the least score, the others staying put, and that score."""
    best, least = climber.at[direction, feature], climber.total[direction]
    if survey(climber, direction, feature):
        for cell in range(climber.trees.start[feature], climber.trees.start[feature + 1]):
            if (climber.profile[cell] < least) & allowed[cell]:
                best, least = cell, climber.profile[cell]
    return best, least


@kernel
def descend(climber: Climber, direction: int, allowed: Array, movable: Array, sure: int) -> int:
    """Move the listed features in turn until none helps, or the score is under `sure`."""
    idle = index = 0
    while idle < len(movable) and climber.total[direction] >= sure:
        feature = movable[index]
        cell, score = best_cell(climber, direction, feature, allowed)
        idle += 1
        if score < climber.total[direction]:
            move(climber, direction, feature, cell)
            idle = 1
        index = index + 1 if index + 1 < len(movable) else 0
    return climber.total[direction]  # type: ignore[no-any-return]
