"""Guess, then prove once: feature deletion that drops a feature unless a witness shows quickly.

A kept feature always has a witness. A dropped one is only a guess until the final set is proved,
which by monotonicity proves every drop. A witness against the guess sends the deletion back.

Each turn of the main loop is a small step, and `progress` holds all that the next one needs. So
the result does not depend on where the work is cut into slices.
"""

from typing import Any, NamedTuple

import numpy as np

from xenc_runner.families.trees.kernels.compiling import copy, entry, i64, kernel
from xenc_runner.families.trees.kernels.layout import INFINITY, LocalSearch, Search, record_type
from xenc_runner.families.trees.kernels.local_search import (
    best_cell,
    descend,
    is_witness,
    move,
    move_along_profile,
    place,
)
from xenc_runner.families.trees.kernels.search import (
    EXHAUSTED,
    FOUND,
    FULL,
    PAUSED,
    begin,
    run,
)
from xenc_schemas.base import Array

# A row's stage.
STARTING = 0
GUESSING = 1  # it goes on from `position` in its order
REFUTED = 2  # `search.best` is a witness against target number `target`
RETREATING = 3  # drops are being undone, back from `position`
CHOOSING = 4  # the guess is complete, and the next target is to be chosen
SEARCHING = 5  # the branch and bound is at work on target number `target`
GUESSED = 6  # the guess is complete, but the kernels cannot prove it
FINISHED = 7  # it is proved, and measured if that was asked for

# What is known of a target, for the current guess.
UNSEEN, UNDECIDED, HOLDS, MEASURED = range(4)

SHORT_SEARCH = 300  # the work of a short search, for each node of its first level

#: `proved` says that every target holds. The current search is given up at work `search_until`.
PROGRESS = np.dtype(
    record_type("i8", "stage", "position", "target", "proved", "work", "search_until")
)
#: Once a target is MEASURED, `units` and `fraction` are its exact least score.
RESULT = np.dtype(record_type("i8", "status", "units", "fraction"))


class DeletionRows(NamedTuple):
    """Each field but the region has one entry a row.

    `results` has one for each of a row's targets, and `lowest` the point of each MEASURED one.
    `witnesses` has, for each row, either no entries or one point for each kept feature.
    """

    region: Array
    cells: Array
    orders: Array
    targets: Array
    kept: Array
    witnesses: Array
    progress: Array
    results: Array
    lowest: Array


class Deletion(NamedTuple):
    """One row's part of the above."""

    region: Array
    row: Array
    order: Array
    targets: Array
    kept: Array
    witnesses: Array
    progress: Any
    results: Array
    lowest: Array


@entry
def delete_features(
    search: Search,
    local: LocalSearch,
    rows: DeletionRows,
    first: int,
    end: int,
    measuring: bool,
    search_work: int,
    row_work: int,
    slice_work: int,
) -> int:
    """Advance each row from `first` to `end` until it is GUESSED, FINISHED or has cost `row_work`.

    One search may take `search_work`. With `measuring`, each target's least score is found too.
    Returns EXHAUSTED when all rows are through, PAUSED once `slice_work` is spent, or FULL.
    """
    for index in range(first, end):
        progress = rows.progress[index]
        deletion = Deletion(
            rows.region, rows.cells[index], rows.orders[index], rows.targets[index],
            rows.kept[index], rows.witnesses[index], progress, rows.results[index],
            rows.lowest[index],
        )  # fmt: skip
        while progress.stage < GUESSED and progress.work < row_work:
            if slice_work <= 0:
                return PAUSED
            search.work[0], has_room = progress.work, True
            if progress.stage == SEARCHING:
                until = min(row_work, progress.work + slice_work, progress.search_until)
                has_room = _search(search, local, deletion, until)
            elif progress.stage == CHOOSING:
                _choose_target(search, local, deletion, measuring, search_work)
            elif progress.stage == GUESSING:
                _guess_next(local, deletion)
            elif progress.stage == RETREATING:
                _undo_last(search, local, deletion)
            else:
                _resume(search, local, deletion)
            slice_work -= search.work[0] - progress.work + 1
            progress.work = search.work[0]
            if not has_room:
                return FULL
    return EXHAUSTED


@kernel
def _resume(search: Search, local: LocalSearch, deletion: Deletion) -> None:
    """Start a row, or take it up again after a witness from outside."""
    progress = deletion.progress
    for target in deletion.targets:
        place(local, target.objective, deletion.row)
    if progress.stage == REFUTED:
        place(local, deletion.targets[progress.target].objective, search.best)
    progress.stage += 1


@kernel
def _descend_dropped(local: LocalSearch, deletion: Deletion, target: Any) -> bool:
    """Descend along the features dropped so far, the latest first. True if that gives a witness."""
    count = 0
    for position in range(deletion.progress.position - 1, -1, -1):
        if not deletion.kept[deletion.order[position]]:
            local.movable[count] = deletion.order[position]
            count += 1
    objective, movable = target.objective, local.movable[:count]
    score = descend(local, objective, deletion.region, movable, target.likely_below)
    return is_witness(local.objectives, target, score, local.points[objective])


@kernel
def _guess_next(local: LocalSearch, deletion: Deletion) -> None:
    """Drop the next feature, unless local search then finds a witness."""
    progress = deletion.progress
    if progress.position == len(deletion.order):
        for result in deletion.results:
            result.status = UNSEEN
        progress.stage = CHOOSING
        return
    feature = deletion.order[progress.position]
    deletion.kept[feature] = False
    for target in deletion.targets:
        objective, point = target.objective, local.points[target.objective]
        cell, score = best_cell(local, objective, feature, deletion.region)
        if score == local.scores[objective]:
            continue
        copy(point, local.saved_point)
        if score < target.witness_below:  # no need to move there, only to come back
            _keep(local, deletion, feature, point, cell)
            break
        move_along_profile(local, objective, feature, cell)
        if _descend_dropped(local, deletion, target):
            _keep(local, deletion, feature, point, cell)
            place(local, objective, local.saved_point)
            break
    progress.position += 1


@kernel
def _keep(local: LocalSearch, deletion: Deletion, feature: int, point: Array, cell: int) -> None:
    """Keep a feature. The point, with the feature in this cell, is the witness."""
    deletion.kept[feature] = True
    if len(deletion.witnesses):
        copy(point, deletion.witnesses[feature])
        deletion.witnesses[feature, feature] = cell
    for target in deletion.targets:
        move(local, target.objective, feature, deletion.row[feature])


@kernel
def _undo_last(search: Search, local: LocalSearch, deletion: Deletion) -> None:
    """Put back the feature before `position`. If the witness needs it, guess on from after it."""
    progress, witness = deletion.progress, search.best
    target = deletion.targets[progress.target]
    progress.position -= 1
    feature = deletion.order[progress.position]
    cell, needed = witness[feature], False
    if cell != deletion.row[feature]:
        move(local, target.objective, feature, deletion.row[feature])
        needed = not _descend_dropped(local, deletion, target)
        if not needed:
            copy(local.points[target.objective], witness)
    _keep(local, deletion, feature, witness, cell)
    if needed or progress.position == 0:
        progress.position += 1
        progress.stage = GUESSING


@kernel
def _choose_target(
    search: Search, local: LocalSearch, deletion: Deletion, measuring: bool, search_work: int
) -> None:
    """Begin on the target of which least is known, and among those on the closest to breaking.

    Where there are several, each first gets a short search, so that a long proof of one is seldom
    wasted on a guess that another refutes.
    """
    progress, results = deletion.progress, deletion.results
    status, least_room = MEASURED, INFINITY
    for index in range(len(results)):
        target = deletion.targets[index]
        room = local.scores[target.objective] - target.holds_from
        if results[index].status < status or (
            results[index].status == status and room < least_room
        ):
            progress.target, status, least_room = index, results[index].status, room
    progress.proved = status >= HOLDS
    if status >= (MEASURED if measuring else HOLDS):
        progress.stage = FINISHED
        return
    _allow_free_features(search, local, deletion)
    is_short = status == UNSEEN and len(results) > 1
    if not is_short:
        results[progress.target].status = max(status, UNDECIDED)
    begin(search, local, deletion.targets[progress.target], measuring and not is_short)
    if is_short:
        search_work = min(search_work, SHORT_SEARCH * i64(search.stack.levels[0].nodes))
    progress.stage, progress.search_until = SEARCHING, search.work[0] + search_work


@kernel
def _allow_free_features(search: Search, local: LocalSearch, deletion: Deletion) -> None:
    allowed, cell_start = search.scratch.allowed, local.objectives.trees.cell_start
    for feature in range(len(deletion.row)):
        is_free = not deletion.kept[feature]
        for cell in range(cell_start[feature], cell_start[feature + 1]):
            allowed[cell] = deletion.region[cell] & is_free
        allowed[deletion.row[feature]] = True


@kernel
def _search(search: Search, local: LocalSearch, deletion: Deletion, until: int) -> bool:
    """Run the branch and bound, and act on its outcome. False if it needs more memory."""
    progress, state = deletion.progress, search.state
    result = deletion.results[progress.target]
    outcome = run(search, local.objectives, until)
    if outcome == FOUND:
        place(local, state.objective, search.best)
        progress.stage = RETREATING
    elif outcome == EXHAUSTED and state.lowest_seen >= state.holds_from:
        result.status = MEASURED if state.minimising else HOLDS
        result.units, result.fraction = state.best_units, state.best_fraction
        copy(search.best, deletion.lowest[progress.target])
        progress.stage = CHOOSING
    elif outcome == FULL:
        return False
    elif outcome != PAUSED or search.work[0] >= progress.search_until:
        progress.stage = CHOOSING if result.status == UNSEEN else GUESSED
        result.status = max(result.status, UNDECIDED)
    return True
