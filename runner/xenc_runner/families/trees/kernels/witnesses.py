"""Local search for witnesses of a particular shape: near the row, or early in a range."""

from typing import Any

from xenc_runner.families.trees.kernels.compiling import entry, i64, kernel
from xenc_runner.families.trees.kernels.layout import INFINITY, LocalSearch
from xenc_runner.families.trees.kernels.local_search import descend, make_profile, move, place
from xenc_schemas.base import Array

MOST_ROUNDS = 32  # of either search, so that it ends soon whatever the model


@entry
def approach(
    local: LocalSearch, targets: Array, allowed: Array, numeric: Array, row: Array, point: Array
) -> None:
    """Move a witness toward the row, a feature at a time, for as long as it stays a clear one."""
    for target in targets:
        if place(local, target.objective, point) >= target.witness_below:
            continue
        for shortening in range(2):  # first undo whole changes, then shorten the rest
            for _ in range(MOST_ROUNDS):
                moved = False
                for feature in range(len(row)):
                    partly = shortening == 1 and numeric[feature]
                    nearer = _nearer_cell(local, target, allowed, feature, row[feature], partly)
                    if nearer != point[feature]:
                        move(local, target.objective, feature, nearer)
                        point[feature], moved = nearer, True
                if not moved:
                    break
        return


@kernel
def _nearer_cell(
    local: LocalSearch, target: Any, allowed: Array, feature: int, own: int, partly: bool
) -> int:
    """The row's own cell if the point stays a witness there, or else the nearest where it does."""
    cell_start, best = local.objectives.trees.cell_start, local.points[target.objective, feature]
    if best == own or not make_profile(local, target.objective, feature):
        return own
    if local.profile[own] < target.witness_below:
        return own
    if partly:
        missing = cell_start[feature + 1] - 1
        for cell in range(i64(cell_start[feature]), missing):
            is_nearer = best == missing or abs(cell - own) < abs(best - own)
            if is_nearer and allowed[cell] and local.profile[cell] < target.witness_below:
                best = cell
    return i64(best)


@entry
def cells_before_witness(
    local: LocalSearch,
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
    count, profile = len(outward), local.profile
    for target in targets:
        objective, trial, lowest = target.objective, start[feature], INFINITY
        place(local, objective, start)
        for _ in range(MOST_ROUNDS):  # descend at the most promising cell, then look along again
            if count == 0:
                return 0
            move(local, objective, feature, trial)
            descend(local, objective, allowed, others, -1)
            if not make_profile(local, objective, feature):
                break
            before, trial = count, outward[0]
            for index in range(count):
                if profile[outward[index]] < target.witness_below:
                    count = index
                    break
                if profile[outward[index]] <= profile[trial]:
                    trial = outward[index]
            if count == before and profile[trial] >= lowest:
                break
            lowest = profile[trial]
    return count
