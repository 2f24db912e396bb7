"""Guess, then prove once: feature deletion that drops a feature unless a witness shows quickly.

A keep always rests on a witness. A drop is only a guess until the final set is proved, which by
monotonicity proves every drop. A witness against a guess sends the walk back.
"""

from typing import Any, NamedTuple

import numpy as np

from xenc_runner.families.trees.kernels import copy, entry, kernel
from xenc_runner.families.trees.kernels.climb import Climber, best_cell, descend, move, place
from xenc_runner.families.trees.kernels.search import EXHAUSTED, FOUND, Search, begin, run
from xenc_schemas.base import Array

WALKING, GUESSED, PROVED = range(3)
# `refuted` is the target, plus 1, against which there is a witness in `scratch.best`.
PROGRESS = np.dtype([(name, "i8") for name in ("state", "position", "refuted")])
# A score under `sure` breaks the atom, and one of `safe` or more meets it.
TARGET = np.dtype([(name, "i8") for name in ("direction", "sure", "safe")])


class Walk(NamedTuple):
    """One row's deletion. `witnesses` is empty, or receives one point a kept feature."""

    domain: Array
    row: Array
    order: Array
    targets: Array
    kept: Array
    witnesses: Array
    movable: Array
    saved: Array


@entry
def walk_rows(
    search: Search, climber: Climber, rows: Walk, progress: Array, work: int, effort: int
) -> bool:
    """Advance every row, each field of `rows` but the domain and scratch having one entry a row.

    Returns false if `work` ran out first. Each try at a row's proof may take `effort`.
    """
    goal = search.goal[0]
    goal.work = 0
    for index in range(len(progress)):
        own = progress[index]
        if own.state != WALKING:
            continue
        walk = one_row(rows, index)
        for target in walk.targets:
            place(climber, target.direction, walk.row)
        while own.state == WALKING:
            if goal.work >= work and not own.refuted:
                return False
            if own.refuted:
                _retreat(search, climber, walk, own)
            elif own.position < len(walk.order):
                goal.work += len(climber.roots) * 8
                _step(climber, walk, own.position)
                own.position += 1
            elif _attempt(search, walk, own, effort):
                own.state = PROVED
            elif not own.refuted:
                own.state = GUESSED
    return True


@kernel
def one_row(rows: Walk, index: int) -> Walk:
    return Walk(
        rows.domain, rows.row[index], rows.order[index], rows.targets[index],
        rows.kept[index], rows.witnesses[index], rows.movable, rows.saved,
    )  # fmt: skip


@kernel
def _sink(climber: Climber, walk: Walk, target: Any, end: int) -> int:
    """Descend along the features dropped in the first `end` steps, the latest first."""
    count = 0
    for position in range(end - 1, -1, -1):
        walk.movable[count] = walk.order[position]
        count += not walk.kept[walk.order[position]]
    return descend(climber, target.direction, walk.domain, walk.movable[:count], target.sure)


@kernel
def _step(climber: Climber, walk: Walk, position: int) -> None:
    """Drop one feature, unless local search then finds a witness."""
    feature = walk.order[position]
    walk.kept[feature] = False
    for target in walk.targets:
        at, before = climber.at[target.direction], climber.total[target.direction]
        cell, score = best_cell(climber, target.direction, feature, walk.domain)
        copy(at, walk.saved)
        if target.sure <= score < before:
            move(climber, target.direction, feature, cell)
            score = _sink(climber, walk, target, position)
        if score < target.sure:
            _keep(climber, walk, at, feature, cell)
            place(climber, target.direction, walk.saved)
            return


@kernel
def _keep(climber: Climber, walk: Walk, witness: Array, feature: int, cell: int) -> None:
    walk.kept[feature] = True
    if len(walk.witnesses):
        copy(witness, walk.witnesses[feature])
        walk.witnesses[feature, feature] = cell
    for target in walk.targets:
        if climber.at[target.direction, feature] != walk.row[feature]:
            move(climber, target.direction, feature, walk.row[feature])


@kernel
def _attempt(search: Search, walk: Walk, own: Any, effort: int) -> bool:
    """Whether the search proves the current set. A clear witness sets `own.refuted`."""
    cells, allowed = search.arena.cells, search.scratch.allowed
    until = search.goal[0].work + effort
    for index in range(len(walk.targets)):
        target = walk.targets[index]
        for cell in range(len(walk.domain)):
            allowed[cell] = walk.domain[cell] & (not walk.kept[cells[cell].feature])
        for cell in walk.row:
            allowed[cell] = True
        begin(search, target.direction, target.sure, target.safe, -1)
        outcome = run(search, until)
        if outcome != EXHAUSTED:
            own.refuted = (index + 1) * (outcome == FOUND)
            return False
    return True


@kernel
def _retreat(search: Search, climber: Climber, walk: Walk, own: Any) -> None:
    """Undo drops, the latest first, until the witness needs one; keep that and resume after it."""
    target, witness = walk.targets[own.refuted - 1], search.scratch.best
    own.refuted = 0
    place(climber, target.direction, witness)
    at = climber.at[target.direction]
    while own.position > 0:
        own.position -= 1
        feature = walk.order[own.position]
        cell = witness[feature]
        if cell != walk.row[feature]:
            score = move(climber, target.direction, feature, walk.row[feature])
            if score >= target.sure and _sink(climber, walk, target, own.position) >= target.sure:
                _keep(climber, walk, witness, feature, cell)
                own.position += 1
                return
            copy(at, witness)
        _keep(climber, walk, witness, feature, cell)
