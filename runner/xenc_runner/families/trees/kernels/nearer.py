"""Moving witnesses toward the row, by local search."""

from typing import Any

from xenc_runner.families.trees.kernels import entry, kernel
from xenc_runner.families.trees.kernels.arena import NOTHING
from xenc_runner.families.trees.kernels.climb import Climber, descend, move, place, survey
from xenc_schemas.base import Array


@entry
def approach(
    climber: Climber, targets: Array, allowed: Array, ordered: Array, row: Array, point: Array
) -> None:
    """Move a witness toward the row, a feature at a time, for as long as it stays a clear one."""
    for target in targets:
        if place(climber, target.direction, point) < target.sure:
            for partly in (False, True):  # first undo whole changes, then shorten the rest
                moved = True
                while moved:
                    moved = False
                    for feature in range(len(row)):
                        nearer = _nearer(
                            climber,
                            target,
                            allowed,
                            feature,
                            row[feature],
                            partly & ordered[feature],
                        )
                        if nearer != point[feature]:
                            move(climber, target.direction, feature, nearer)
                            point[feature], moved = nearer, True
            return


@kernel
def _nearer(
    climber: Climber, target: Any, allowed: Array, feature: int, own: int, partly: bool
) -> int:
    """The row's own cell if the point stays a witness there, or else the nearest where it does."""
    best, missing = climber.at[target.direction, feature], climber.trees.start[feature + 1] - 1
    if best == own or not survey(climber, target.direction, feature):
        return own
    if climber.profile[own] < target.sure:
        return own
    for cell in range(climber.trees.start[feature], missing * partly):
        closer = best == missing or abs(cell - own) < abs(best - own)
        if closer and allowed[cell] and climber.profile[cell] < target.sure:
            best = cell
    return best  # type: ignore[no-any-return]


@entry
def reach(
    climber: Climber,
    targets: Array,
    allowed: Array,
    others: Array,
    start: Array,
    feature: int,
    outward: Array,
) -> int:
    """How many of a feature's `outward` cells come before the first with a clear witness.

    The witness is sought from `start`, with the `others` moving among the allowed cells.
    """
    count = len(outward)
    for target in targets:
        direction, trial, lowest = target.direction, start[feature], NOTHING
        place(climber, direction, start)
        while count:  # sink at the most promising cell, then look along the feature again
            move(climber, direction, feature, trial)
            descend(climber, direction, allowed, others, -1)
            if not survey(climber, direction, feature):
                break
            before, trial = count, outward[0]
            for index in range(count):
                if climber.profile[outward[index]] < target.sure:
                    count = index
                    break
                if climber.profile[outward[index]] <= climber.profile[trial]:
                    trial = outward[index]
            if count == before and climber.profile[trial] >= lowest:
                break
            lowest = climber.profile[trial]
    return count
