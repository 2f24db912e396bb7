"""Domains: from the record to a box, to words, and from data."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from xenc_encoder.cells import Grid, locate
from xenc_encoder.labels import Labels
from xenc_encoder.moves import check_moves
from xenc_schemas.base import Floats, Ints, Mask
from xenc_schemas.claim import Box
from xenc_schemas.domain import Limits
from xenc_schemas.errors import DomainError
from xenc_schemas.model import Feature


def domain_box(grid: Grid, ranges: Mapping[str, Limits], *, linear: bool) -> Box:
    """Everything that the model accepts and the ranges allow."""
    count = len(grid.features)
    whole = np.zeros(count, dtype=bool)
    box = Box(grid.accepted.copy(), np.full(count, -np.inf), np.full(count, np.inf), whole)
    for index, feature in enumerate(grid.features):
        if feature.name in ranges:
            _limit(grid, box, index, ranges[feature.name])
        if feature.sentinel is not None:
            _allow_sentinel(grid, box, index, feature.sentinel, linear=linear)
    possible = grid.inhabited(box)
    possible[grid.missing] = True
    np.logical_and(box.cells, possible, out=box.cells)
    empty = np.flatnonzero(~np.logical_or.reduceat(box.cells, grid.start[:-1]))
    if empty.size:
        raise DomainError(f"the domain leaves {grid.features[empty[0]].name!r} no value; widen it")
    return box


def _limit(grid: Grid, box: Box, index: int, limits: Limits) -> None:
    feature, cells = grid.features[index], box.cells[grid.of(index)]
    name = repr(feature.name)
    check_moves(feature, limits)
    if limits.missing and not feature.missing:
        raise DomainError(f"the model accepts no missing value in {name}; set missing to false")
    if limits.missing is False:
        cells[-1] = False
    low = -math.inf if limits.low is None else limits.low
    high = math.inf if limits.high is None else limits.high
    if not low <= high:
        raise DomainError(f"{name} has low {low} above high {high}; swap them")
    if feature.categories is None:
        if limits.categories is not None:
            low, high = _limit_numbers(feature, cells, limits, low, high)
        box.whole[index] = limits.integer
        box.low[index] = np.ceil(low) if limits.integer else low
        box.high[index] = np.floor(high) if limits.integer else high
    elif limits.low is not None or limits.high is not None:
        raise DomainError(f"{name} is categorical; give its categories, not bounds")
    elif limits.categories is not None:
        labels = Labels(feature)
        codes = [labels.code(label) for label in limits.categories]
        for label, code in zip(limits.categories, codes, strict=True):
            if code == labels.other and not feature.other:
                raise DomainError(f"{name} has no category {label!r}; it has {feature.categories}")
        cells[:-1] &= np.isin(np.arange(len(cells) - 1), codes)


def _limit_numbers(
    feature: Feature, cells: Mask, limits: Limits, low: float, high: float
) -> tuple[float, float]:
    """A numeric column that holds category codes: only the listed numbers occur."""
    listed = limits.categories or []
    if not listed or any(isinstance(label, str) for label in listed):
        raise DomainError(f"{feature.name!r} is numeric, so its categories must be numbers")
    numbers = np.array(listed, dtype=float)
    numbers = numbers[(low <= numbers) & (numbers <= high)]
    cells[:-1] &= np.isin(np.arange(len(cells) - 1), locate(feature, numbers))
    return numbers.min(initial=np.inf), numbers.max(initial=-np.inf)


def _allow_sentinel(grid: Grid, box: Box, index: int, sentinel: float, *, linear: bool) -> None:
    """For a linear model, a sentinel within the bounds lets the feature be missing.

    It is never read as a number, so a bound that equals it moves inward.
    """
    if not (linear and box.low[index] <= sentinel <= box.high[index]):
        return
    box.cells[grid.missing[index]] = True
    for bounds, inward in ((box.low, 1.0), (box.high, -1.0)):
        if bounds[index] == sentinel:
            nudged = math.nextafter(sentinel, inward * math.inf)
            bounds[index] = sentinel + inward if box.whole[index] else nudged


def outside(grid: Grid, domain: Box, cells: Ints, numbers: Floats) -> Mask:
    """For rows of values, which of them the domain lacks."""
    beyond = (numbers < domain.low) | (numbers > domain.high) | ~domain.cells[cells]
    if domain.whole.any():
        beyond |= domain.whole & (np.floor(numbers) < numbers)
    return beyond


def widen(grid: Grid, domain: Box, cells: Ints, numbers: Floats) -> Box:
    """The domain with its bounds stretched, and cells added, to hold one row."""
    low, high = np.fmin(domain.low, numbers), np.fmax(domain.high, numbers)
    widened = Box(domain.cells.copy(), low, high, domain.whole & ~(np.floor(numbers) < numbers))
    widened.cells[grid.inhabited(widened) & ~grid.inhabited(domain) & grid.accepted] = True
    widened.cells[cells] = True
    return widened


def infer(features: Sequence[Feature], chunks: Iterable[Floats]) -> dict[str, Limits]:
    """The tightest ranges around a table, given as chunks of numbers and category codes."""
    count = len(features)
    low, high = np.full(count, np.nan), np.full(count, np.nan)
    whole, missing = np.ones(count, dtype=bool), np.zeros(count, dtype=bool)
    codes: list[set[float]] = [set() for _ in features]
    rows = 0
    for chunk in chunks:
        rows += len(chunk)
        low = np.fmin(low, np.fmin.reduce(chunk, initial=np.nan))
        high = np.fmax(high, np.fmax.reduce(chunk, initial=np.nan))
        whole &= ~(np.floor(chunk) < chunk).any(axis=0)
        missing |= np.isnan(chunk).any(axis=0)
        for seen, feature, column in zip(codes, features, chunk.T, strict=True):
            if feature.categories is not None:
                seen.update(column[~np.isnan(column)].tolist())
    if not rows:
        raise DomainError("the table has no rows, so it gives no domain")

    ranges = {}
    for index, feature in enumerate(features):
        may_miss = bool(missing[index]) and feature.missing
        if feature.categories is None:
            ends = [float(end[index]) if np.isfinite(end[index]) else None for end in (low, high)]
            ranges[feature.name] = Limits(ends[0], ends[1], bool(whole[index]), missing=may_miss)
        else:
            labels = Labels(feature)
            known = [code for code in sorted(codes[index]) if code < labels.other or feature.other]
            listed = [label for code in known if (label := labels.label(code)) is not None]
            ranges[feature.name] = Limits(categories=listed, missing=may_miss)
    return ranges


def summarise(
    features: Sequence[Feature], ranges: Mapping[str, Limits], radius: float | None = None
) -> str:
    """The domain in a few words."""
    limited = sum(
        (r.low, r.high, r.categories, r.integer) != (None, None, None, False)
        for r in ranges.values()
    )
    may_miss = sum(
        f.missing and ranges.get(f.name, Limits()).missing is not False for f in features
    )
    total = len(features)
    values = f"stated limits on {limited} of {total} features" if limited else "any value"
    if may_miss in (0, total):
        words = f"{values}, {'missing included' if may_miss else 'never missing'}"
    else:
        words = f"{values}, {may_miss} may be missing"
    if moving := sum(limits.limits_moves for limits in ranges.values()):
        words += f", {moving} limited in moving from a row's value"
    if radius is not None:
        words += f", numbers within a radius of {radius!r} of the row"
    return words
