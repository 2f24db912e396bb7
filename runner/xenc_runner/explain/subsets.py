"""Searches for a set of units with a high precision.

Sets are compared on a sample of the table, by a smoothed precision, which still tells two sets
apart when neither changes any row's decision. Whatever is reported is counted on the whole table.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xenc_runner.explain.measuring import Measurer
from xenc_schemas.base import Floats, Mask

#: Positions among the population's units, in ascending order.
Subset = tuple[int, ...]

_SAMPLE = 256
_LARGE_SAMPLE = 1536  # on which the finalists are compared
_FINALISTS = 5
_STANDBYS = 8  # the units that a swap may bring in
_SMOOTHING = 0.15  # as a share of the margins' spread


class Rated(NamedTuple):
    """A subset, and about what share of a sample it brings to the row's decision."""

    subset: Subset
    share: float


class SubsetSearch:
    def __init__(self, measurer: Measurer) -> None:
        self.measurer, self.units = measurer, measurer.population.units
        self.rows = measurer.population.size
        self._counts: dict[Subset, int] = {(): measurer.base_count()}
        self._margins: dict[Subset, Floats] = {}

    def features(self, subset: Subset) -> Mask:
        return np.asarray(self.units[list(subset)].any(axis=0))

    def precision(self, subset: Subset) -> float:
        """The exact share of the whole table."""
        if subset not in self._counts:
            self._counts[subset] = self.measurer.count(self.features(subset))
        return self._counts[subset] / self.rows

    def best(self, candidates: Sequence[int], size: int) -> Subset:
        """At most `size` of the candidates, with as high a precision as can be found."""
        if self.precision(()) == 1 or not candidates:
            return ()
        current: Subset = ()
        standbys: list[int] = []
        while len(current) < min(size, len(candidates)):
            (current, share), standbys = self._grown(current, candidates)
            if share == 1 and self._reaches(current, 1):
                return self._trimmed(current)
        return self._trimmed(self._winner(self._swapped(current, standbys)).subset)

    def shortest(self, candidates: Sequence[int], wanted: float, size: int) -> Subset | None:
        """As few of the candidates as are found to reach a precision, if `size` or fewer do."""
        current: Subset = ()
        standbys: list[int] = []
        while not self._reaches(current, wanted):
            if len(current) == min(size, len(candidates)):
                current = self._winner(self._swapped(current, standbys)).subset
                if not self._reaches(current, wanted):
                    return None
            else:
                (current, _), standbys = self._grown(current, candidates)
        while len(current) > 1:
            fewer = self._ranked([_without(current, unit) for unit in current])[0].subset
            if not self._reaches(fewer, wanted):
                finalists = self._swapped(fewer, sorted({*standbys, *current}))
                likely = [own for own in finalists if self._may_reach(own.share, wanted, _SAMPLE)]
                if not likely or not self._reaches(fewer := self._winner(likely).subset, wanted):
                    break
            current = fewer
        return current

    def best_addition(self, subset: Subset, candidates: Sequence[int]) -> int:
        grown, _ = self._grown(subset, candidates)
        return _added(subset, grown.subset)

    def _grown(self, subset: Subset, candidates: Sequence[int]) -> tuple[Rated, list[int]]:
        """The subset with its best addition, and the additions that came next."""
        ranked = self._ranked([_with(subset, unit) for unit in candidates if unit not in subset])
        return ranked[0], [_added(subset, own.subset) for own in ranked[1 : _STANDBYS + 1]]

    def _swapped(self, subset: Subset, standbys: Sequence[int]) -> list[Rated]:
        """Swap a unit at a time while that helps. Returns the best subsets around the last."""
        available, visited = sorted({*subset, *standbys}), set()
        while True:
            visited.add(subset)
            outside = [unit for unit in available if unit not in subset]
            swaps = [_with(_without(subset, old), new) for old in subset for new in outside]
            ranked = self._ranked([subset, *swaps])
            subset = ranked[0].subset
            if subset in visited:
                return ranked[:_FINALISTS]

    def _winner(self, finalists: Sequence[Rated]) -> Rated:
        """The best on a larger sample, among those that the small one leaves a chance."""
        top = max(own.share for own in finalists)
        close = [own for own in finalists if self._may_reach(own.share, top, _SAMPLE)]
        if len(close) == 1:
            return close[0]
        kept = np.array([self.features(own.subset) for own in close])
        margins = self.measurer.margins(kept, min(self.rows, _LARGE_SAMPLE))
        return close[int(np.argmax(np.count_nonzero(margins > 0, axis=1)))]

    def _trimmed(self, subset: Subset) -> Subset:
        """Without the units that add nothing. If no row is won over, the subset stays whole."""
        if self.precision(subset) == 0 == self.precision(()):
            return subset
        while subset:
            wanted = self.precision(subset)
            ranked = self._ranked([_without(subset, unit) for unit in subset])
            own_share = self._sample_share(subset)
            spare = (own.subset for own in ranked if own.share >= own_share)
            fewer = next((own for own in spare if self.precision(own) >= wanted), None)
            if fewer is None:
                break
            subset = fewer
        return subset

    def _reaches(self, subset: Subset, wanted: float) -> bool:
        """The table is counted only if the sample leaves the subset a chance."""
        if subset and not self._may_reach(self._sample_share(subset), wanted, _SAMPLE):
            return False
        return self.precision(subset) >= wanted

    def _may_reach(self, share: float, wanted: float, sample: int) -> bool:
        """Whether a sample's share is within three standard errors of a precision, or above it."""
        return share >= wanted - 3 * math.sqrt(wanted * (1 - wanted) / sample)

    def _sample_share(self, subset: Subset) -> float:
        if subset not in self._margins:
            self._ranked([subset])
        margins = self._margins[subset]
        return np.count_nonzero(margins >= 0) / len(margins)

    def _ranked(self, subsets: Sequence[Subset]) -> list[Rated]:
        """Subsets of one size, from the highest smoothed precision on the sample to the lowest."""
        if new := [subset for subset in subsets if subset not in self._margins]:
            kept = np.asarray(self.units[np.array(new, dtype=np.int64)].any(axis=1))
            found = self.measurer.margins(kept, min(self.rows, _SAMPLE))
            self._margins.update(zip(new, found, strict=True))
        margins = np.array([self._margins[subset] for subset in subsets])
        squares = margins * margins
        variance = (squares.sum() - margins.sum() ** 2 / margins.size) / margins.size
        smoothed = (margins / np.sqrt(squares + max(_SMOOTHING**2 * variance, 1e-300))).sum(axis=1)
        shares = ((margins >= 0).sum(axis=1) / margins.shape[1]).tolist()
        order = np.argsort(-smoothed, kind="stable").tolist()
        return [Rated(subsets[index], shares[index]) for index in order]


def _with(subset: Subset, unit: int) -> Subset:
    return tuple(sorted((*subset, unit)))


def _without(subset: Subset, unit: int) -> Subset:
    return tuple(own for own in subset if own != unit)


def _added(subset: Subset, larger: Subset) -> int:
    return next(unit for unit in larger if unit not in subset)
