"""Restates a model over the raw features from which its own are computed."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from xenc_encoder.cells import Grid, boundaries, locate
from xenc_encoder.families.linear.terms import Terms
from xenc_encoder.floats import first_double
from xenc_schemas.base import Floats, Ints
from xenc_schemas.errors import UnsupportedModelError
from xenc_schemas.model import Ensemble, Feature, Linear, Model, Test


class Source(NamedTuple):
    """How one of a model's features follows from raw feature `raw`.

    `apply` maps raw numbers, category codes and NaN to the model's. For a numeric raw feature it
    agrees with `rising`, which never falls, except at NaN and in the half-open `holes`. `affine`
    is the exact slope and intercept of `rising`, if it has them.
    """

    raw: int
    apply: Callable[[Floats], Floats]
    rising: Callable[[Floats], Floats] | None = None
    holes: tuple[tuple[float, float], ...] = ()
    affine: tuple[Fraction, Fraction] | None = (Fraction(1), Fraction(0))

    @staticmethod
    def identity(raw: int) -> "Source":
        return Source(raw, np.asarray)

    @staticmethod
    def table(raw: int, values: Sequence[float]) -> "Source":
        """From a categorical raw feature, given the value for each of its cells."""
        return Source(raw, lambda codes: np.take(values, np.nan_to_num(codes, nan=-1).astype(int)))

    @staticmethod
    def blanking(raw: int, feature: Feature, low: float, end: float) -> "Source":
        """The same feature, but missing where its number or code is from `low` to below `end`."""
        if feature.categories is None:
            holes = ((low, end),)
            return Source(raw, lambda x: np.where((low <= x) & (x < end), np.nan, x), None, holes)
        codes = np.arange(feature.cell_count - 2.0)
        numbers = codes if feature.spans is None else np.array(feature.categories, dtype=float)
        blanked = np.where((low <= numbers) & (numbers < end), np.nan, codes)
        return Source.table(raw, [*blanked, len(codes), np.nan])


def with_sentinel(model: Model, sentinel: float, low: float, end: float) -> Model:
    """The model with every number from `low` to below `end` read as missing."""
    raw = [_with_sentinel_code(feature, sentinel, low, end) for feature in model.features]
    sources = []
    for index, (old, new) in enumerate(zip(model.features, raw, strict=True)):
        if old.spans is None:
            sources.append(Source.blanking(index, old, low, end))
        else:
            kept = {code: position for position, code in enumerate(old.categories or [])}
            codes = [np.nan if c == sentinel else kept[c] for c in new.categories or []]
            sources.append(Source.table(index, [*codes, len(kept), np.nan]))
    return pull_back(model, raw, sources)


def _with_sentinel_code(feature: Feature, sentinel: float, low: float, end: float) -> Feature:
    if feature.categories is None:
        return replace(feature, sentinel=sentinel)
    if feature.spans is None:
        return feature
    spans = dict(zip(feature.categories, feature.spans, strict=True))
    if not float(sentinel).is_integer():
        raise UnsupportedModelError("with categorical features, `missing` must be a whole number")
    spans.setdefault(int(sentinel), (low, end))
    codes = sorted(spans, key=float)
    return replace(feature, categories=codes, spans=[spans[code] for code in codes])


def pull_back(model: Model, raw: Sequence[Feature], sources: Sequence[Source]) -> Model:
    """`sources` has one entry for each of the model's features."""
    importance = np.bincount([source.raw for source in sources], model.importance, len(raw))
    body: Ensemble | Linear
    if isinstance(model.body, Ensemble):
        features = _with_cuts(model.features, raw, sources)
        body = _ensemble(model.body, model.features, features, sources)
    else:
        features = list(raw)
        body = _linear(Terms(model.body, Grid(model.features)), Grid(raw), sources)
    return replace(model, features=features, body=body, importance=importance.tolist())


def _with_cuts(
    inner: Sequence[Feature], raw: Sequence[Feature], sources: Sequence[Source]
) -> list[Feature]:
    cuts: list[set[float]] = [set() for _ in raw]
    for feature, source in zip(inner, sources, strict=True):
        if raw[source.raw].categories is None:
            found = _raw_cuts(boundaries(feature), source.rising)
            if (found == np.inf).any():
                raise UnsupportedModelError(f"a split on {feature.name!r} sets infinity apart")
            cuts[source.raw].update(found[np.isfinite(found)].tolist(), *source.holes)
    return [replace(feature, cuts=sorted(own)) for feature, own in zip(raw, cuts, strict=True)]


def _raw_cuts(cuts: Floats, rising: Callable[[Floats], Floats] | None) -> Floats:
    return cuts if rising is None else first_double(lambda x: rising(x) >= cuts, len(cuts))


def _cell_map(inner: Feature, raw: Feature, source: Source) -> Ints:
    """The inner cell that each raw cell falls into."""
    lows = [-np.inf if raw.categories is None else 0.0, *boundaries(raw), np.nan]
    with np.errstate(all="ignore"):
        return locate(inner, source.apply(np.array(lows)))


def _ensemble(
    ensemble: Ensemble, inner: Sequence[Feature], raw: Sequence[Feature], sources: Sequence[Source]
) -> Ensemble:
    pieces = []  # for each feature, the stretches over which its cell map never falls
    for feature, source in zip(inner, sources, strict=True):
        cells = _cell_map(feature, raw[source.raw], source)
        edges = [0, *(np.flatnonzero(np.diff(cells) < 0) + 1).tolist(), len(cells)]
        pieces.append([(start, cells[start:end]) for start, end in pairwise(edges)])

    pulled = []
    for test in ensemble.tests:
        flips: set[int] = set()  # where two runs touch, their ends cancel
        for start, cells in pieces[test.feature]:
            for edge in (start + np.searchsorted(cells, test.right)).tolist():
                flips ^= {edge}
        pulled.append((sources[test.feature].raw, tuple(sorted(flips))))
    numbers = {test: number for number, test in enumerate(sorted(set(pulled)))}
    renumbered = np.array([numbers[test] for test in pulled], dtype=np.int64)
    tests = [Test(feature, list(right)) for feature, right in numbers]
    return replace(ensemble, tests=tests, splits=renumbered[ensemble.splits].tolist())


def _linear(inner: Terms, grid: Grid, sources: Sequence[Source]) -> Linear:
    """Folds in exact arithmetic, so that each number is rounded once."""
    exact = np.vectorize(Fraction, otypes=[object])
    outputs = len(inner.biases)
    bias = exact(inner.biases)
    weights = exact(np.zeros((len(grid.features), outputs)))
    constants = exact(np.zeros((len(grid), outputs)))
    for index, source in enumerate(sources):
        feature, raw = inner.grid.features[index], grid.features[source.raw]
        weight, own = exact(inner.weights[index]), exact(inner.constants[inner.grid.of(index)])
        first, shift = grid.start[source.raw], 0
        probes = grid.low[grid.of(source.raw)]
        if raw.categories is None:
            if source.affine is None:
                raise UnsupportedModelError(
                    f"{raw.name!r} is clipped, so the model is not linear in it; set clip=False"
                )
            weights[source.raw] += weight * source.affine[0]
            shift = weight * source.affine[1] + own[0]
            bias += shift
            first, probes = first + 1, probes[1:]
        values = source.apply(probes)
        for offset, (value, cell) in enumerate(zip(values, locate(feature, values), strict=True)):
            product = 0 if np.isnan(value) else weight * Fraction(value)
            constants[first + offset] += product + own[cell] - shift
    table = np.where(grid.accepted[:, None], constants.astype(float), 0.0)
    return replace(
        inner.linear,
        bias=bias.astype(float).tolist(),
        weights=weights.astype(float).tolist(),
        constants=table.tolist() if table.any() else None,
    )
