"""Ways to split a joint box in two, each with the step that a certificate records."""

import math
from typing import NamedTuple

import numpy as np

from xenc_encoder.cells import runs_of
from xenc_runner.audit.descent import between, room
from xenc_runner.audit.obligations import Crossing
from xenc_runner.audit.pair import Pair, tidy, with_moves
from xenc_runner.audit.trees import CellTest
from xenc_runner.core.point import Point, changed
from xenc_schemas.audit import AuditStep
from xenc_schemas.base import Mask
from xenc_schemas.claim import Box


class Halves(NamedTuple):
    step: AuditStep
    first: Box
    second: Box


def by_cells(pair: Pair, box: Box, feature: int, taken: Mask) -> Halves:
    """`taken` marks, within the feature, the cells of the first half."""
    own, first, second = pair.grid.of(feature), box.cells.copy(), box.cells.copy()
    first[own] &= taken
    second[own] &= ~taken
    step = AuditStep("split", feature, runs_of(taken))
    return Halves(step, box._replace(cells=first), box._replace(cells=second))


def by_test(pair: Pair, box: Box, test: CellTest) -> Halves:
    feature, cells = test
    count = pair.grid.features[feature].cell_count
    return by_cells(pair, box, feature, np.array([cells >> c & 1 for c in range(count)], bool))


def by_number(pair: Pair, box: Box, feature: int, low: float, high: float) -> Halves:
    """Cut a feature about midway between two of its numbers."""
    whole = bool(box.whole[feature])
    end = start = between(low, high, 0.475, whole=whole)
    if whole:
        start = end + 1
    elif not low < end < high:
        end, start = low, math.nextafter(low, math.inf)
    highs, lows = box.high.copy(), box.low.copy()
    highs[feature], lows[feature] = end, start
    lower, upper = (
        tidy(pair.grid, own) for own in (box._replace(high=highs), box._replace(low=lows))
    )
    return Halves(AuditStep("cut", feature, at=(float(end), float(start))), lower, upper)


def halved(pair: Pair, box: Box, feature: int) -> Halves | None:
    """Half of a feature's cells, or else of the numbers in its one cell, if those matter."""
    own = pair.grid.of(feature)
    allowed = np.flatnonzero(box.cells[own])
    if len(allowed) > 1:
        taken = np.arange(own.stop - own.start) < allowed[len(allowed) // 2]
        return by_cells(pair, box, feature, taken)
    low, high = pair.grid.span(own.start + int(allowed[0]), box)
    if feature in pair.continuous and low < high:
        return by_number(pair, box, feature, low, high)
    return None


def anywhere(pair: Pair, box: Box) -> Halves | None:
    """Halve the feature with the most cells, or else the one that has been narrowed least."""
    counts = np.add.reduceat(box.cells.astype(np.int64), pair.grid.start[:-1])
    region = pair.region
    with np.errstate(all="ignore"):
        share = np.nan_to_num((box.high - box.low) / (region.high - region.low))
    for feature in sorted(pair.relevant.tolist(), key=lambda own: (-counts[own], -share[own])):
        if (halves := halved(pair, box, feature)) is not None:
            return halves
    return None


def apart(pair: Pair, box: Box, feature: int, one: Point, other: Point) -> Halves:
    """Separate two points that differ in a feature."""
    grid = pair.grid
    first, second = sorted(int(own.cells[feature] - grid.start[feature]) for own in (one, other))
    if first == second:
        assert one.numbers is not None and other.numbers is not None
        ends = sorted((float(one.numbers[feature]), float(other.numbers[feature])))
        return by_number(pair, box, feature, *ends)
    cells = np.arange(grid.features[feature].cell_count)
    if grid.categorical[feature] or second == cells[-1]:
        return by_cells(pair, box, feature, cells == second)
    return by_cells(pair, box, feature, cells <= (first + second - 1) // 2)


def disputed(pair: Pair, crossing: Crossing, one: Point, other: Point) -> int | None:
    """The feature over which two points, one low for each model, pull hardest against each other.

    It is the one whose exchange between them raises both models' scores most.
    """
    differs = one.cells != other.cells
    continuous = list(pair.continuous)
    differs[continuous] |= changed(one, other)[continuous]
    shared = np.intersect1d(pair.first.reads, pair.second.reads)
    features = shared[differs[shared]]
    if not len(features):
        return None
    harm = np.ones(len(features))
    for side, atoms, own, given in zip(
        pair.sides, crossing, (one, other), (other, one), strict=True
    ):
        assert own.numbers is not None and given.numbers is not None
        moved = with_moves(own, features, given.cells[features], given.numbers[features])
        before = room(side.scores(own.cells[None], own.numbers[None]).exact, atoms)
        rises = np.maximum(room(side.scores(*moved).exact, atoms) - before, 0)
        harm *= rises + 0.1 * rises.mean() + 1e-300
    return int(features[np.argmax(harm)])
