"""Between a rule's ranges, as people state them, and its box."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from xenc_encoder.floats import inward
from xenc_encoder.labels import Labels
from xenc_encoder.problem import Problem
from xenc_runner.explain.case import Case
from xenc_runner.explain.regions import listed_range
from xenc_schemas.base import Label, Mask
from xenc_schemas.claim import Box
from xenc_schemas.errors import UsageError
from xenc_schemas.ranges import Range

#: For each kept feature, its range, or None for the row's own value.
KeptRanges = Mapping[int, Range | None]


def kept_by(rule: KeptRanges, count: int) -> Mask:
    return np.isin(np.arange(count), list(rule))


def under_rule(case: Case, rule: KeptRanges) -> Case:
    """The case in which kept features are held to the rule's ranges, which must hold the row."""
    ranges = {feature: own for feature, own in rule.items() if own is not None}
    if not ranges:
        return case
    grid = case.problem.grid
    box = case.box(~kept_by(ranges, len(case.cells)))
    for feature, allowed in ranges.items():
        box, own = narrowed(case.problem, box, feature, allowed), case.numbers[feature]
        if not box.cells[case.cells[feature]] or own < box.low[feature] or own > box.high[feature]:
            raise UsageError(f"the row's {grid.features[feature].name!r} is outside the rule")
    return replace(case, rule=box)


def narrowed(problem: Problem, box: Box, index: int, allowed: Range) -> Box:
    """The part of a box in which one feature lies in a range."""
    grid, feature = problem.grid, problem.grid.features[index]
    if allowed.categories is None:
        if feature.categories is not None:
            raise UsageError(f"{feature.name!r} is categorical; give its categories, not bounds")
        missing = allowed.missing
        if feature.sentinel is not None and problem.body.reads_numbers:  # it has no cell of its own
            missing |= allowed.low <= feature.sentinel <= allowed.high
        return grid.narrow(box, index, allowed.low, allowed.high, missing=missing)
    if feature.categories is None and allowed.categories:
        raise UsageError(f"{feature.name!r} is numeric; give its bounds, not categories")
    labels = Labels(feature)
    _refuse_lookalikes(feature.name, labels, allowed.categories)
    listed = np.isin(np.arange(feature.cell_count), [*map(labels.code, allowed.categories)])
    listed[labels.other] |= allowed.other
    listed[-1] = allowed.missing
    cells = box.cells.copy()
    cells[grid.of(index)] &= listed
    return box._replace(cells=cells)


def _refuse_lookalikes(name: str, labels: Labels, given: Sequence[Label]) -> None:
    """The text "2" reads as the known label 2, but would be proved as an unseen one."""
    unseen = [label for label in given if labels.code(label) == labels.other]
    for label in unseen:
        for known in labels.categories:
            if str(label).removesuffix(".0") == str(known).removesuffix(".0"):
                raise UsageError(f"{name!r} has the label {known!r}, not {label!r}; convert it")


def range_of(case: Case, box: Box, feature: int) -> Range:
    """One feature's part of a box, with short decimals for its ends."""
    grid = case.problem.grid
    cells = box.cells[grid.of(feature)]
    if grid.categorical[feature] or not cells[:-1].any():
        return listed_range(case.problem, box, feature)
    low, high = float(box.low[feature]), float(box.high[feature])
    if not case.problem.body.continuous[feature] and not box.whole[feature]:
        held, own = grid.start[feature] + np.flatnonzero(cells[:-1]), case.numbers[feature]
        if low > case.region.low[feature]:
            low = inward(low, float(np.fmin(own, min(grid.high[held[0]], high))))
        if high < case.region.high[feature]:
            high = inward(high, float(np.fmax(own, max(grid.low[held[-1]], low))))
    return Range(low, high, missing=bool(cells[-1]))
