"""Lays out a pair: which joint features it has, and which of their values count."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from xenc_encoder.cells import Grid, locate
from xenc_encoder.labels import Labels, listing, name_key
from xenc_encoder.problem import Problem
from xenc_encoder.readers.ranges import with_ranges
from xenc_runner.audit.pair import Pair, Side, tidy
from xenc_runner.explain.rules import narrowed
from xenc_schemas.audit import Property
from xenc_schemas.base import Ints
from xenc_schemas.claim import Box
from xenc_schemas.domain import Limits
from xenc_schemas.errors import UsageError
from xenc_schemas.model import Feature
from xenc_schemas.ranges import Range

#: How many cells a number gets where the two models put it through different formulas.
_CURVE_CELLS = 256


def pair_for(problem: Problem, asked: Property, other: Problem | None) -> Pair:
    """For `then`, it is one model twice, with no twins."""
    position = {name: index for index, name in enumerate(problem.names)}
    when = {position[name]: Range.from_stated(own) for name, own in asked.when.items()}
    if other is not None:
        partners = partners_of(problem, other)
        back = np.argsort(partners).tolist()
        problem, other = _bounded_by(problem, other, partners), _bounded_by(other, problem, back)
        return rivals(problem, region_of(problem, when), other, partners)
    raised = asked.decreasing if asked.increasing is None else asked.increasing
    free = [position[name] for name in (asked.ignores if raised is None else [raised])]
    return copies(problem, region_of(problem, when), free, rising=raised is not None)


def _bounded_by(problem: Problem, other: Problem, partners: Sequence[int]) -> Problem:
    """A model that needs bounds takes the other's for each number that it has none for.

    They are stretched to the other's sentinel, which is an input even where it lies beyond them.
    """
    borrowed = {}
    for feature in np.flatnonzero(problem.body.continuous).tolist():
        limits = other.model.domain.get(other.names[partners[feature]], Limits())
        name = problem.names[feature]
        if limits.low is None or limits.high is None or name in problem.model.domain:
            continue
        ends = [limits.low, limits.high]
        if (sentinel := other.grid.features[partners[feature]].sentinel) is not None:
            ends.append(sentinel)
        borrowed[name] = Limits(min(ends), max(ends))
    if not borrowed:
        return problem
    return Problem(with_ranges(problem.model, borrowed))


def region_of(problem: Problem, when: Mapping[int, Range]) -> Box:
    """The part of a model's domain that meets some conditions."""
    region = problem.domain
    for feature, allowed in when.items():
        region = narrowed(problem, region, feature, allowed)
        listed = _listed_numbers(problem, feature)
        if listed is not None:  # its cells may hold numbers besides the listed ones
            kept = [n for n in listed if region.low[feature] <= n <= region.high[feature]]
            region = _only_numbers(problem.grid, region, feature, kept)
    _require_cases(problem.grid, region, "no case in the domain meets `when=`")
    return region


def copies(problem: Problem, region: Box, free: Sequence[int], *, rising: bool) -> Pair:
    """Two copies that may differ in the `free` features, or if `rising`, where one is raised."""
    count = len(problem.names)
    twins = {feature: count + position for position, feature in enumerate(free)}
    shared = [
        _joint_feature([(problem, feature)], _extra_cuts(problem, region, feature))
        for feature in range(count)
    ]
    grid = Grid([*shared, *(replace(shared[f], name=f"{shared[f].name} (changed)") for f in free)])
    first = _side(problem, grid, range(count))
    second = _side(problem, grid, [twins.get(feature, feature) for feature in range(count)])
    box = _joint_region(grid, [(first, region), (second, region)])
    ladder = None
    if rising:
        ladder = _ladder(problem, grid, free[0])
        for feature in (free[0], twins[free[0]]):
            own = box.cells[grid.of(feature)]
            own &= np.isin(np.arange(len(own)), ladder)
    counts = np.add.reduceat(box.cells.astype(np.int64), grid.start[:-1])
    lows, highs = grid.spans(box)
    has_room = np.logical_or.reduceat(box.cells & (lows < highs), grid.start[:-1])
    is_read = problem.body.used[list(free)].any()
    if is_read and not any(counts[feature] > 1 or has_room[feature] for feature in free):
        names = listing([problem.names[feature] for feature in free])
        raise UsageError(f"the domain and `when=` leave {names} no room to change; widen them")
    return Pair(grid, box, first, second, twins, ladder)


def rivals(problem: Problem, region: Box, other: Problem, partners: Sequence[int]) -> Pair:
    """Two models. `partners` gives, for each feature of the first, the second's that matches."""
    features = []
    for feature, partner in enumerate(partners):
        readers = [(problem, feature), (other, partner)]
        cuts = [*_extra_cuts(problem, region, feature), *_extra_cuts(other, other.domain, partner)]
        features.append(_joint_feature(readers, [*cuts, *_curve_cuts(readers, region)]))
    grid = Grid(features)
    first = _side(problem, grid, range(len(partners)))
    second = _side(other, grid, np.argsort(partners).tolist())
    box = _joint_region(grid, [(first, region), (second, other.domain)])
    _require_cases(grid, box, "no case that both models accept meets the conditions")
    return Pair(grid, box, first, second, {})


def partners_of(problem: Problem, other: Problem) -> list[int]:
    """Columns match by name, or by position if either model was trained without names."""
    own, others = problem.names, other.names
    if len(own) == len(others) and not (problem.model.named and other.model.named):
        return list(range(len(own)))
    if set(own) != set(others):
        own, others = [*map(name_key, own)], [*map(name_key, others)]
    if sorted(own) != sorted(others) or len(set(own)) != len(own):
        only = [name for name, key in zip(problem.names, own, strict=True) if key not in others]
        only += [name for name, key in zip(other.names, others, strict=True) if key not in own]
        raise UsageError(
            f"the two models' columns differ: only one has {listing(only or own)}; "
            "give two models of the same raw columns, loaded with the same groups and ties"
        )
    positions = {name: position for position, name in enumerate(others)}
    return [positions[name] for name in own]


def _joint_feature(readers: Sequence[tuple[Problem, int]], extra: Iterable[float]) -> Feature:
    """A feature with a cell wherever one of the models' features has."""
    own = [problem.grid.features[feature] for problem, feature in readers]
    name = own[0].name
    missing = any(feature.missing or feature.sentinel is not None for feature in own)
    if len(own) == 1 and own[0].categories is not None:
        return Feature(name, categories=own[0].categories, other=own[0].other, missing=missing)
    labels = list(dict.fromkeys(label for feature in own for label in feature.categories or ()))
    if all(feature.categories is not None and feature.spans is None for feature in own):
        other = all(feature.other for feature in own)
        return Feature(name, categories=labels, other=other, missing=missing)
    if any(isinstance(label, str) for label in labels):
        raise UsageError(
            f"the two models' columns differ: {name!r} holds text for one and numbers for the "
            "other; give each model with the pipeline that encodes it"
        )
    cuts = set(extra)
    for feature in own:
        cuts.update(feature.cuts)
        if feature.spans is not None:
            cuts.update(edge for span in feature.spans for edge in span)
        elif feature.categories is not None:
            cuts.update(_apart(map(float, feature.categories)))
    return Feature(name, sorted(filter(math.isfinite, cuts)), missing=missing)


def _apart(numbers: Iterable[float]) -> list[float]:
    """The cuts that give each of some numbers a cell to itself."""
    return [cut for number in numbers for cut in (number, math.nextafter(number, math.inf))]


def _listed_numbers(problem: Problem, feature: int) -> list[float] | None:
    """The only numbers that a numeric feature takes, if the domain lists them."""
    limits = problem.model.domain.get(problem.names[feature], Limits())
    if limits.categories is None or problem.grid.categorical[feature]:
        return None
    return [*map(float, limits.categories)]


def sentinel_of(problem: Problem, feature: int) -> float | None:
    """The number that stands for missing, if it has no cell of its own."""
    own = problem.grid.features[feature]
    return own.sentinel if problem.body.reads_numbers and own.categories is None else None


def _extra_cuts(problem: Problem, region: Box, feature: int) -> list[float]:
    """A sentinel may lie beyond the bounds, so cuts must then do the work of those."""
    cuts = _apart(_listed_numbers(problem, feature) or [])
    if (sentinel := sentinel_of(problem, feature)) is not None:
        low, high = float(region.low[feature]), float(region.high[feature])
        cuts += [*_apart([sentinel]), low, math.nextafter(high, math.inf)]
    return cuts


def _curve_cuts(readers: Sequence[tuple[Problem, int]], region: Box) -> list[float]:
    """The gap between two different formulas can peak anywhere, so it is bounded piece by piece."""
    formulas = [problem.grid.features[feature].formula for problem, feature in readers]
    weighted = all(problem.body.continuous[feature] for problem, feature in readers)
    low, high = region.low[readers[0][1]], region.high[readers[0][1]]
    if not weighted or formulas[0] == formulas[1] or not math.isfinite(high - low):
        return []
    cuts: list[float] = np.linspace(low, high, _CURVE_CELLS + 1)[1:-1].tolist()
    return cuts


def _side(problem: Problem, grid: Grid, columns: Sequence[int]) -> Side:
    cell_of = [_own_cells(problem, feature, grid, j) for feature, j in enumerate(columns)]
    return Side(problem, grid, columns, cell_of)


def _own_cells(problem: Problem, feature: int, grid: Grid, column: int) -> Ints:
    """The model's own cell for each cell of a joint feature."""
    own, joint = problem.grid.features[feature], grid.features[column]
    lows = grid.low[grid.of(column)]
    if own.categories is None:
        return locate(own, np.where(lows == sentinel_of(problem, feature), np.nan, lows))
    labels = Labels(own)
    if joint.categories is None:
        return locate(own, np.array([*map(labels.code, lows.tolist())], dtype=float))
    return locate(own, np.array([*map(labels.code, joint.categories), labels.other, np.nan]))


def _joint_region(grid: Grid, regions: Sequence[tuple[Side, Box]]) -> Box:
    count = len(grid.features)
    ends = np.full(count, -np.inf), np.full(count, np.inf)
    box = Box(grid.accepted.copy(), *ends, np.zeros(count, dtype=bool))
    for side, region in regions:
        box = side.within(box, _with_sentinels(side, box, region))
        for feature, column in enumerate(side.columns):
            if (listed := _listed_numbers(side.problem, feature)) is not None:
                box = _only_numbers(grid, box, column, listed)
    return box


def _with_sentinels(side: Side, joint: Box, region: Box) -> Box:
    """A model's region with its bounds stretched to each sentinel that it reads as missing.

    The other model may read that as a number. The joint cells in between are taken out of `joint`.
    """
    low, high, grid = region.low.copy(), region.high.copy(), side.joint
    for feature, column in enumerate(side.columns):
        sentinel, own = sentinel_of(side.problem, feature), grid.of(column)
        if sentinel is not None:
            beyond = (grid.high[own] < low[feature]) | (grid.low[own] > high[feature])
            joint.cells[own] &= ~beyond | (grid.low[own] == sentinel)
            low[feature], high[feature] = min(low[feature], sentinel), max(high[feature], sentinel)
    return region._replace(low=low, high=high)


def _only_numbers(grid: Grid, box: Box, feature: int, numbers: Sequence[float]) -> Box:
    cells, low, high = box.cells.copy(), box.low.copy(), box.high.copy()
    present = cells[grid.of(feature)][:-1]
    present &= np.isin(np.arange(len(present)), locate(grid.features[feature], np.array(numbers)))
    if numbers:
        low[feature] = max(low[feature], min(numbers))
        high[feature] = min(high[feature], max(numbers))
    return tidy(grid, Box(cells, low, high, box.whole))


def _ladder(problem: Problem, grid: Grid, feature: int) -> list[int]:
    """A feature's cells from low to high. Missing values are neither, and nor is a sentinel."""
    own = problem.grid.features[feature]
    if own.categories is None:
        cells = list(range(grid.features[feature].cell_count - 1))
        if own.sentinel is not None:
            cells.remove(int(locate(grid.features[feature], np.array(own.sentinel))))
        return cells
    if not own.categories:  # a column that a pipeline drops has one cell for every value
        return [0]
    order = problem.model.domain.get(own.name, Limits()).order
    if order is None:
        raise UsageError(
            f"{own.name!r} is categorical, so it has no higher and lower; "
            'list its labels from low to high under "order" in `domain=`'
        )
    return list(dict.fromkeys(int(Labels(own).code(label)) for label in order))


def _require_cases(grid: Grid, box: Box, fault: str) -> None:
    has_value = np.logical_or.reduceat(box.cells, grid.start[:-1])
    if not has_value.all():
        feature = int(has_value.argmin())
        raise UsageError(f"{fault}: it leaves {grid.features[feature].name!r} no value")
