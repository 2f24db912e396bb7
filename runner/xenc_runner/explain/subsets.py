"""Searches for a set of units with a high precision.

A unit is a feature, or some features that go together, as in `measuring.Population`.
Sets are compared on a sample of the table, by a smoothed precision, which still tells two sets
apart when neither changes any row's decision. Whatever is reported is counted on the whole table.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from xenc_runner.explain.measuring import Measurer
from xenc_schemas.base import Floats, Mask

#: Positions among the population's units, in ascending order.
Subset = tuple[int, ...]

_SAMPLE = 128
_LARGE_SAMPLE = 1536  # on which the finalists are compared
_FINALISTS = 8
_BEAM = 8  # the subsets of each size that are grown further
_STANDBYS = 8  # the units that a swap may bring in, and that it may take out
_SHORTLIST = 64  # the units that a beam considers, after it has tried each alone
_STRIDE = 10  # a long subset grows by one more unit at a time for this many that it has
_SMOOTHING = 0.15  # as a share of the margins' spread


class Rated(NamedTuple):
    """A subset, and about what share of the sample it brings to the row's decision."""

    subset: Subset
    share: float


class SubsetSearch:
    def __init__(self, measurer: Measurer) -> None:
        self.measurer, self.units = measurer, measurer.population.units
        self.rows = measurer.population.size
        self._counts: dict[Subset, int] = {(): measurer.base_count()}
        self._margins: dict[Subset, Floats] = {}
        self._shares: dict[Subset, float] = {}
        self._closer_shares: dict[Subset, float] = {}

    def features(self, subset: Subset) -> Mask:
        return np.asarray(self.units[list(subset)].any(axis=0))

    def precision(self, subset: Subset) -> float:
        """The exact share of the whole table."""
        if subset not in self._counts:
            self._counts[subset] = self.measurer.count(self.features(subset))
        return self._counts[subset] / self.rows

    def best(self, candidates: Sequence[int], size: int) -> Subset:
        """At most `size` of the candidates, with as high a precision as a beam search finds."""
        if self.precision(()) == 1 or not candidates:
            return ()
        beam: list[Subset] = [()]
        smaller: list[Rated] = []
        for _ in range(min(size, len(candidates))):
            ranked = self._ranked(own for subset in beam for own in _additions(subset, candidates))
            if self._reaches(ranked[0].subset, 1):
                return self._trimmed(ranked[0].subset)
            if beam == [()] and size <= _SHORTLIST:
                candidates = [own.subset[0] for own in ranked[:_SHORTLIST]]
            beam = [own.subset for own in ranked[:_BEAM]]
            smaller.insert(0, ranked[0])
        finalists = [*self._swapped(beam[0], _leading_units(ranked)), *_finalists(ranked), *smaller]
        return self._trimmed(self._winner(finalists))

    def shortest(self, candidates: Sequence[int], wanted: float, size: int) -> Subset:
        """As few of the candidates as are found to reach a precision, or else the best found."""
        current: Subset = ()
        standbys: list[int] = []
        smaller: list[Rated] = []
        while not self._reaches(current, wanted):
            if len(current) < min(size, len(candidates)):
                ranked = self._ranked(_additions(current, candidates))
                smaller.insert(0, ranked[0])
                added = min(1 + len(current) // _STRIDE, size - len(current))
                current = tuple(sorted({unit for own in ranked[:added] for unit in own.subset}))
                standbys = _leading_units(ranked)
            elif current:
                finalists = [*self._swapped(current, standbys), *smaller[:_FINALISTS]]
                if len(current) > 1:
                    finalists += self._ranked(_removals(current))[:_FINALISTS]
                current = max(self._winner(finalists), current, key=self.precision)
                if self.precision(current) < wanted:
                    return self._trimmed(current)
            else:
                return ()
        while len(current) > 1:
            fewer = self._ranked(_removals(current))[0].subset
            if not self._reaches(fewer, wanted):
                finalists = self._swapped(fewer, [*standbys, *current])
                likely = [own for own in finalists if _may_reach(own.share, wanted, _SAMPLE)]
                if not likely or not self._reaches(fewer := self._winner(likely), wanted):
                    break
            current = fewer
        return current

    def best_addition(self, subset: Subset, candidates: Sequence[int]) -> int:
        grown = self._ranked(_additions(subset, candidates))[0].subset
        return next(unit for unit in grown if unit not in subset)

    def _swapped(self, subset: Subset, standbys: Sequence[int]) -> list[Rated]:
        """Swap a unit at a time while that helps. Returns the best subsets around the last."""
        available, visited = sorted({*subset, *standbys}), set()
        while True:
            visited.add(subset)
            removals = _removals(subset)
            if len(removals) > _STANDBYS:
                removals = [own.subset for own in self._ranked(removals)[:_STANDBYS]]
            swaps = (own for fewer in removals for own in _additions(fewer, available))
            ranked = self._ranked([subset, *swaps])
            subset = ranked[0].subset
            if subset in visited:
                return _finalists(ranked)

    def _winner(self, finalists: Sequence[Rated]) -> Subset:
        """The best on a larger sample, among those that the small one leaves a chance."""
        top = max(own.share for own in finalists)
        close = [own.subset for own in finalists if _may_reach(own.share, top, _SAMPLE)]
        if len(set(close)) > 1:
            self._look_closer(close)
            return max(close, key=self._closer_shares.__getitem__)
        return close[0]

    def _look_closer(self, subsets: Sequence[Subset]) -> None:
        if new := [own for own in dict.fromkeys(subsets) if own not in self._closer_shares]:
            margins = self.measurer.margins(self._features_of(new), min(self.rows, _LARGE_SAMPLE))
            self._closer_shares.update(zip(new, _shares(margins), strict=True))

    def _trimmed(self, subset: Subset) -> Subset:
        """Without the units that add nothing. If no row is won over, the subset stays whole."""
        if self.precision(subset) == 0 == self.precision(()):
            return subset
        while subset:
            wanted, ranked = self.precision(subset), self._ranked(_removals(subset))
            spare = (own.subset for own in ranked if own.share >= self._shares[subset])
            fewer = next((own for own in spare if self._reaches(own, wanted)), None)
            if fewer is None:
                break
            subset = fewer
        return subset if self.precision(subset) > self.precision(()) else ()

    def _reaches(self, subset: Subset, wanted: float) -> bool:
        """The table is counted only if the samples leave the subset a chance."""
        if subset not in self._counts:
            if subset not in self._shares:
                self._ranked([subset])
            if not _may_reach(self._shares[subset], wanted, _SAMPLE):
                return False
            if self._shares[subset] < 1 and self.rows > 2 * _LARGE_SAMPLE:
                self._look_closer([subset])
                if not _may_reach(self._closer_shares[subset], wanted, _LARGE_SAMPLE):
                    return False
        return self.precision(subset) >= wanted

    def _ranked(self, given: Iterable[Subset]) -> list[Rated]:
        """From the highest smoothed precision on the sample to the lowest."""
        subsets = list(dict.fromkeys(given))
        if new := [subset for subset in subsets if subset not in self._margins]:
            found = self.measurer.margins(self._features_of(new), min(self.rows, _SAMPLE))
            self._margins.update(zip(new, found, strict=True))
            self._shares.update(zip(new, _shares(found), strict=True))
        margins = np.array([self._margins[subset] for subset in subsets])
        squares = margins * margins
        variance = (squares.sum() - margins.sum() ** 2 / margins.size) / margins.size
        smoothed = (margins / np.sqrt(squares + max(_SMOOTHING**2 * variance, 1e-300))).sum(axis=1)
        order = np.argsort(-smoothed, kind="stable").tolist()
        return [Rated(subsets[index], self._shares[subsets[index]]) for index in order]

    def _features_of(self, subsets: Sequence[Subset]) -> Mask:
        """For subsets of one size, or of several with none empty: a short one repeats a unit."""
        size = max(map(len, subsets))
        padded = [subset + subset[:1] * (size - len(subset)) for subset in subsets]
        return np.asarray(self.units[np.array(padded, dtype=np.int64)].any(axis=1))


def _shares(margins: Floats) -> list[float]:
    return list(((margins >= 0).sum(axis=1) / margins.shape[1]).tolist())


def _may_reach(share: float, wanted: float, sample: int) -> bool:
    """Whether a sample's share is within three standard errors of a precision, or above it."""
    return share >= wanted - 3 * math.sqrt(wanted * (1 - wanted) / sample)


def _finalists(ranked: list[Rated]) -> list[Rated]:
    """The best by smoothed precision, and then any that did better by the plain count."""
    by_share = sorted(ranked, key=lambda own: -own.share)
    return list(dict.fromkeys([*ranked[:_FINALISTS], *by_share[: _FINALISTS // 2]]))


def _leading_units(ranked: list[Rated]) -> list[int]:
    """The units of the best subsets: those of the first, and a few more."""
    units = list(dict.fromkeys(unit for own in ranked for unit in own.subset))
    return units[: len(ranked[0].subset) + _STANDBYS]


def _additions(subset: Subset, candidates: Sequence[int]) -> list[Subset]:
    return [tuple(sorted((*subset, unit))) for unit in candidates if unit not in subset]


def _removals(subset: Subset) -> list[Subset]:
    return [subset[:place] + subset[place + 1 :] for place in range(len(subset))]
