"""Restates trees over raw features: each cut moves to the raw value that reaches it."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from xenc_encoder.cells import boundaries, locate
from xenc_encoder.floats import first_double
from xenc_encoder.sources import Source
from xenc_schemas.base import Floats, Ints
from xenc_schemas.errors import UnsupportedModelError
from xenc_schemas.model import Ensemble, Feature, Test


def with_cuts(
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


def ensemble_over(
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
