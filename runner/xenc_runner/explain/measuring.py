"""What a reference table says of a row: the precision of a set of features, and their effects."""

import math
from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from xenc_encoder.decision import class_claim, probabilities
from xenc_runner.core.family import Family
from xenc_runner.core.margins import margins
from xenc_runner.core.point import Point
from xenc_runner.core.scoring import along
from xenc_runner.explain import claims
from xenc_runner.explain.case import Case
from xenc_runner.explain.request import Request
from xenc_schemas.base import Floats, Ints, Mask
from xenc_schemas.claim import DOWN, UP, Claim, Direction

Together = Sequence[Sequence[int]]


class Population:
    """A reference table, prepared for one model.

    `units` has a mask for each thing that can be a reason: a feature that the model uses, or some
    that go together. The rows are shuffled, so that the first of them are a fair sample.
    """

    def __init__(self, family: Family, numbers: Floats, together: Together) -> None:
        self.problem = problem = family.problem
        self.size = len(numbers)
        self.units = _units(problem.body.used, together)
        cells = family.scorer.locate(numbers)
        # Only these tell two values apart, as far as the model can see. NaN would not equal itself.
        keys = np.where(problem.body.continuous, np.nan_to_num(numbers, nan=np.inf), cells)
        order = _shuffled(keys[:, problem.body.used])
        cells, numbers, keys = cells[order], numbers[order], keys[order]
        self.mixer = family.mixer(cells, numbers)

        # A unit's effect needs each of its distinct values once, with the share that has it.
        distinct = [_distinct_rows(keys[:, unit]) for unit in self.units]
        self.value_counts = np.array([len(rows) for rows, _ in distinct], dtype=np.int64)
        self.value_shares = np.concatenate([[], *(counts for _, counts in distinct)]) / self.size
        chosen = np.zeros((self.value_counts.max(initial=1), len(problem.names)), dtype=np.int64)
        for unit, (rows, _) in zip(self.units, distinct, strict=True):
            chosen[: len(rows), unit] = rows[:, None]
        self.value_mixer = family.mixer(
            np.take_along_axis(cells, chosen, 0), np.take_along_axis(numbers, chosen, 0)
        )
        self.limits = lru_cache(maxsize=256)(self._limits)
        #: The count with no feature kept, which rows with one claim share.
        self.base_counts: dict[tuple[int, Claim, float | None], int] = {}

    def _limits(self, claim: Claim) -> list[tuple[Direction, float, float]]:
        """For each atom, a score below which it breaks, and one above which it holds."""
        both = [margins(self.problem, atom) for atom in claim]
        return [(low.direction, float(low.bound), float(high.bound)) for low, high in both]


def _units(used: Mask, together: Together) -> Mask:
    units = np.eye(len(used), dtype=bool)
    for first, *rest in map(sorted, together):
        units[first, rest] = True
        units[rest] = False
    return units[(units & used).any(axis=1)]


def _shuffled(keys: Floats) -> Ints:
    """An order that looks random, and is the same however the table was sorted."""
    random = np.random.RandomState(0)  # whose stream NumPy promises never to change
    factors = random.randint(0, 2**62, keys.shape[1], dtype=np.uint64) * 2 + 1
    bits = np.ascontiguousarray(keys).view(np.uint64)
    hashes = ((bits ^ (bits >> 32)) * factors).sum(axis=1)
    return np.argsort(hashes)[random.permutation(len(keys))]


def _distinct_rows(keys: Floats) -> tuple[Ints, Ints]:
    """The position of one row for each distinct row of keys, and how many rows equal it."""
    if keys.shape[1] == 1:  # this form is far quicker
        return np.unique(keys[:, 0], return_index=True, return_counts=True)[1:]
    return np.unique(keys, axis=0, return_index=True, return_counts=True)[1:]


class Measurer:
    """Measures one row, and its claim, against a population.

    Under a softmax, the claim may be joined by a `least_probability` of the row's class.
    """

    def __init__(
        self,
        population: Population,
        row: Point,
        outcome: int,
        claim: Claim,
        least_probability: float | None = None,
    ) -> None:
        self.population, self.row, self.outcome, self.claim = population, row, outcome, claim
        self.least_probability = least_probability
        self._limits = population.limits(claim)
        # Each edge allows for the estimates' error, on the side that judges an exact tie rightly.
        error = population.mixer.error(row)
        self._edges = [
            (direction, high + error if atom.strict else low - error)
            for atom, (direction, low, high) in zip(claim, self._limits, strict=True)
        ]

    def margins(self, kept: Mask, count: int) -> Floats:
        """For each set and each of the first rows, about how far their mix is within the claim."""
        scores = self.population.mixer.estimates(self.row, kept, count)
        gaps = [along(scores, direction) - edge for direction, edge in self._edges]
        if self.least_probability is not None:
            gaps.append(self._spare_lead(scores, self.least_probability))
        return reduce(np.minimum, gaps)

    def _spare_lead(self, scores: Floats, least_probability: float) -> Floats:
        """How far the class's own score may fall before its probability is too low."""
        slope = self.population.problem.model.decision.slope
        rivals = np.logaddexp.reduce(slope * np.delete(scores, self.outcome, axis=0), axis=0)
        log_odds = math.log(least_probability) - math.log1p(-least_probability)
        return np.asarray(scores[self.outcome] - (rivals + log_odds) / slope)

    def count(self, kept: Mask) -> int:
        """Exactly how many of the table's rows meet the claim once they take the kept values."""
        mixer = self.population.mixer
        estimates = mixer.estimates(self.row, kept[None], self.population.size)[:, 0]
        meet, close = self._sorted_out(estimates, mixer.error(self.row))
        if len(close):
            meet[close] = self._meet_claim(*mixer.mixed(self.row, kept, close))
        return int(np.count_nonzero(meet))

    def _sorted_out(self, scores: Floats, error: float) -> tuple[Mask, Ints]:
        """The points that meet the claim despite the error, and those too close to call."""
        error = 2 * error + 2.0**-49 * max(scores.max(), -scores.min())
        meets, may_meet = [], []
        for direction, low, high in self._limits:
            combined = along(scores, direction)
            meets.append(combined > high + error + 2.0**-50 * abs(high))
            may_meet.append(combined >= low - error - 2.0**-50 * abs(low))
        if self.least_probability is not None:
            spare = self._spare_lead(scores, self.least_probability)
            # Near 1, a rounded probability stands for a wide run of scores.
            spare_error = error + 2.0**-40 / (1 - self.least_probability)
            meets.append(spare > spare_error)
            may_meet.append(spare >= -spare_error)
        meet = reduce(np.logical_and, meets)
        return meet, np.flatnonzero(reduce(np.logical_and, may_meet) & ~meet)

    def _meet_claim(self, cells: Ints, numbers: Floats) -> Mask:
        """Decide some points as the model's library does."""
        scorer = self.population.mixer.scorer
        scores = scorer.scores(cells, numbers)
        meet: Mask = scores.outcomes == self.outcome
        regression = scorer.problem.model.decision.task == "regression"
        beyond_class = [atom for atom in self.claim if regression or not atom.library]
        if beyond_class:
            rounding = self.population.mixer.rounding(self.row)
            meet_rest, close = self._sorted_out(scores.exact.T, rounding)
            for index in close.tolist():
                point = Point(cells[index], numbers[index])
                meet_rest[index] = not any(scorer.breaks(point, atom) for atom in beyond_class)
            meet &= meet_rest
        if self.least_probability is not None:
            own = probabilities(scorer.problem.model.decision, scores.exact)[:, self.outcome]
            meet &= own >= self.least_probability
        return meet

    def is_met_by_row(self) -> bool:
        assert self.row.numbers is not None
        return bool(self._meet_claim(self.row.cells[None], self.row.numbers[None])[0])

    def base_count(self) -> int:
        known = self.population.base_counts
        key = (self.outcome, self.claim, self.least_probability)
        if key not in known:
            if len(known) >= 1024:  # a regression has a new claim for every row
                known.clear()
            known[key] = self.count(np.zeros(len(self.row.cells), dtype=bool))
        return known[key]

    def effects(self) -> Floats:
        """For each unit, the row's score less its mean when that unit takes the table's values.

        A class's score is the one that grows toward it, or its lead over the best other class.
        A band of scores has no side, so there the effect is the size of the difference.
        """
        population, mixer = self.population, self.population.value_mixer
        if not len(population.units):
            return np.zeros(0)
        # The last set keeps everything, which gives the row's own score.
        kept = np.vstack((~population.units, np.ones(len(self.row.cells), dtype=bool)))
        counts = np.append(population.value_counts, 1)
        scores = mixer.scores(self.row, kept, counts)
        directions = list(claims.edges(population.problem.model.decision, self.outcome))
        is_band = directions == [UP, DOWN]
        if is_band:
            directions = [UP]
        score = reduce(np.minimum, (along(scores, direction) for direction in directions))
        drops = (score[-1] - score[:-1]) * population.value_shares
        effects: Floats = np.add.reduceat(drops, (np.cumsum(counts) - counts)[:-1])
        effects[np.abs(effects) <= 4 * mixer.rounding(self.row)] = 0.0
        return np.abs(effects) if is_band else effects

    def by_feature(self, effects: Floats) -> Floats:
        """Each feature has the effect of its unit."""
        units, features = np.nonzero(self.population.units)
        spread = np.zeros(len(self.row.cells))
        spread[features] = effects[units]
        return spread


class _Prepared(NamedTuple):
    request: Request
    content: bytes
    population: Population


_prepared: WeakKeyDictionary[Family, _Prepared] = WeakKeyDictionary()


def measurer_for(case: Case, request: Request) -> Measurer:
    """A table is prepared once, even if it is given again with each row."""
    assert request.reference is not None
    last = _prepared.get(case.family)
    if last is None or last.request is not request:
        content = request.reference.numbers.tobytes()
        if (
            last is not None
            and last.content == content
            and last.request.together == request.together
        ):
            population = last.population
        else:
            population = Population(case.family, request.reference.numbers, case.together)
        last = _prepared[case.family] = _Prepared(request, content, population)
    decision = last.population.problem.model.decision
    if request.confidence is not None and claims.is_softmax(decision):
        # The case's claim is only sufficient for the confidence, so it would count too few rows.
        claim = class_claim(decision, case.outcome)
        return Measurer(last.population, case.row, case.outcome, claim, request.confidence)
    return Measurer(last.population, case.row, case.outcome, case.claim)
