"""Restates trees over raw features: each test sends right the raw cells that lead to its own."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from msgspec.structs import replace

from xenc_encoder.cells import locate, runs_of
from xenc_encoder.sources import Source
from xenc_schemas.model import Ensemble, Feature, Test

_FEW_STRETCHES = 8


class _CellMap:
    """The model's cell for each segment of a raw feature's cells.

    Segment `k` runs from raw cell `edges[k]` to before `edges[k + 1]`.
    """

    def __init__(self, inner: Feature, raw: Feature, source: Source) -> None:
        self.edges = np.unique(
            np.concatenate(([0, raw.cell_count], source.cells, source.cells + 1))
        )
        values = np.full(len(self.edges) - 1, source.values[-1])
        values[np.searchsorted(self.edges, source.cells)] = source.values[:-1]
        self.cells = locate(inner, values)
        falls = np.flatnonzero(np.diff(self.cells) < 0) + 1
        self._stretches = list(pairwise([0, *falls.tolist(), len(values)]))
        self._listed = self.cells.tolist()

    def raw_runs(self, runs: list[int]) -> tuple[int, ...]:
        """The raw cells that lead into runs of the model's."""
        if len(self._stretches) > _FEW_STRETCHES:
            segments = runs_of(np.searchsorted(runs, self.cells, side="right") % 2 == 1)
            return tuple(self.edges[segments].tolist())
        # Where the map never falls, a run's ends are found without a pass over every cell.
        flips: set[int] = set()  # where two runs touch, their ends cancel
        for start, end in self._stretches:
            for edge in runs:
                flips ^= {bisect_left(self._listed, edge, start, end)}
        return tuple(self.edges[sorted(flips)].tolist())


def ensemble_over(
    ensemble: Ensemble, inner: Sequence[Feature], raw: Sequence[Feature], sources: Sequence[Source]
) -> Ensemble:
    maps = {
        index: _CellMap(inner[index], raw[sources[index].raw], sources[index])
        for index in {test.feature for test in ensemble.tests}
    }
    pulled = [
        (sources[test.feature].raw, maps[test.feature].raw_runs(test.right))
        for test in ensemble.tests
    ]
    numbers = {test: number for number, test in enumerate(sorted(set(pulled)))}
    renumbered = np.array([numbers[test] for test in pulled], dtype=np.int64)
    tests = [Test(feature, list(right)) for feature, right in numbers]
    return replace(ensemble, tests=tests, splits=renumbered[ensemble.splits].tolist())
