"""What each kind of property means: its obligations, its worst figure, and what breaks it."""

from abc import ABC, abstractmethod
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from xenc_encoder.floats import round_down, round_up
from xenc_runner.audit import policy
from xenc_runner.audit.branching import Obligation
from xenc_runner.audit.classes import Agreement
from xenc_runner.audit.gaps import Gap, greatest_move, move
from xenc_runner.audit.obligations import changes, compares_classes, crossings
from xenc_runner.audit.tools import Tools
from xenc_runner.core.answers import Answer, Holds, witness_in
from xenc_runner.core.budget import Budget
from xenc_runner.core.margins import margins
from xenc_runner.core.point import Point
from xenc_runner.core.scoring import along
from xenc_schemas.audit import Property
from xenc_schemas.base import Floats, Ints, Mask
from xenc_schemas.claim import DOWN, UP, Atom, Box, Claim, Direction

_CLOSE = 1e-12  # nearer than this to a bound, a move in doubles does not settle a row


class Worst(NamedTuple):
    """A record's `worst` and `worst_bound`, and the `peaks` that reach the first, worst first.

    `obligations` show that no case goes further. For a pair, they hold a move to `limit`.
    """

    reached: Any
    bound: Any
    peaks: list[Point]
    obligations: list[Obligation]
    limit: Fraction | None = None


class Meaning(ABC):
    #: The inequalities that a certificate states.
    claim: Claim = ()

    def __init__(self, tools: Tools, asked: Property) -> None:
        self.tools, self.pair, self.asked = tools, tools.pair, asked

    @abstractmethod
    def obligations(self, region: Box) -> list[Obligation]:
        """The property holds over a joint box if all of these do."""

    @abstractmethod
    def worst(self, answer: Answer, budget: Budget) -> Worst:
        """`answer` says whether the property holds."""

    @abstractmethod
    def breaking(self, cells: Ints, numbers: Floats) -> Mask:
        """Which of some joint points break the property."""

    def breaks(self, point: Point) -> bool:
        assert point.numbers is not None
        return bool(self.breaking(point.cells[None], point.numbers[None])[0])

    def severity(self, point: Point) -> Fraction:
        """The greater, the better a witness."""
        return Fraction(0)


def meaning_of(tools: Tools, asked: Property) -> Meaning:
    if asked.then is not None:
        return Then(tools, asked)
    if compares_classes(asked, tools.pair.first.problem.model.decision):
        return SameClass(tools, asked)
    return CloseScores(tools, asked)


class Then(Meaning):
    def __init__(self, tools: Tools, asked: Property) -> None:
        super().__init__(tools, asked)
        self.policy = policy.policy_of(self.pair.first.problem, asked)
        self.claim = self.policy.claim

    def obligations(self, region: Box) -> list[Obligation]:
        return policy.obligations_of(self.tools, region, self.policy)

    def breaking(self, cells: Ints, numbers: Floats) -> Mask:
        return policy.breaking(self.tools, self.policy, cells, numbers)

    def severity(self, point: Point) -> Fraction:
        side = self.pair.first
        own = side.point(point)
        return max(atom.bound - side.scorer.value(own, atom.direction) for atom in self.claim)

    def worst(self, answer: Answer, budget: Budget) -> Worst:
        side, region = self.pair.first, self.pair.region
        lowest = policy.least_scores(self.tools, region, self.policy.measured, budget)
        peaks = [least.point for least in lowest.values()]
        if (witness := witness_in(answer)) is not None and any(
            least.unknown is not None for least in lowest.values()
        ):
            peaks.append(witness)
        points = [*map(side.point, peaks)]
        reached = {d: min(side.scorer.value(point, d) for point in points) for d in lowest}
        floors = {direction: least.value for direction, least in lowest.items()}
        if isinstance(answer, Holds):  # the claim itself is then a bound
            for atom in self.claim:
                necessary = margins(side.problem, atom).necessary.bound
                floors[atom.direction] = max(floors[atom.direction], necessary)
        if self._figure(floors) != self._figure(reached):
            return Worst(self._figure(reached), self._figure(floors), peaks, [])
        proofs = [policy.Meets(self.tools, region, Atom(*floor)) for floor in floors.items()]
        return Worst(self._figure(reached), None, peaks, [*proofs])

    def _figure(self, least: dict[Direction, Fraction]) -> float | list[float]:
        """The worst score, rounded to the safe side. Among several classes, the least lead."""
        if self.pair.first.problem.outputs > 1:
            return round_down(min(own for d, own in least.items() if d.minus is not None))
        if DOWN not in least:
            return round_down(least[UP])
        highest = round_up(-least[DOWN])
        return [round_down(least[UP]), highest] if UP in least else highest


class _Comparison(Meaning):
    def __init__(self, tools: Tools, asked: Property) -> None:
        super().__init__(tools, asked)
        self.changes = changes(self.pair, asked, halved=self._may_trade_places(self.pair.region))

    def _may_trade_places(self, region: Box) -> bool:
        """Whether the box holds each of its points with the two copies exchanged as well."""
        return bool(self.asked.ignores) and region is self.pair.region

    def _limit(self, answer: Answer) -> Fraction | None:
        """A bound on every move, if the answer gives one."""
        return None

    def worst(self, answer: Answer, budget: Budget) -> Worst:
        known = self._limit(answer)
        if known == 0:
            return Worst(0.0, None, [], [], known)
        found = greatest_move(self.tools, self.changes, witness_in(answer), budget)
        limit = found.limit if known is None else min(found.limit, known)
        peaks = [] if found.point is None else [found.point]
        if not found.exact:
            return Worst(float(found.move), round_up(limit), peaks, [])
        proofs = [
            Gap(self.tools, self.pair.region, directions, limit) for directions in self.changes
        ]
        return Worst(float(found.move), None, peaks, [*proofs], limit)


class SameClass(_Comparison):
    def obligations(self, region: Box) -> list[Obligation]:
        ways = crossings(self.pair, halved=self._may_trade_places(region))
        return [Agreement(self.tools, region, crossing) for crossing in ways]

    def breaking(self, cells: Ints, numbers: Floats) -> Mask:
        first, second = (side.scores(cells, numbers).outcomes for side in self.pair.sides)
        return np.asarray(first != second)


class CloseScores(_Comparison):
    def __init__(self, tools: Tools, asked: Property) -> None:
        super().__init__(tools, asked)
        within = asked.within or 0.0
        self.most = max(Fraction(within), Fraction(str(within)))  # its double, or as it was typed

    def obligations(self, region: Box) -> list[Obligation]:
        ways = changes(self.pair, self.asked, halved=self._may_trade_places(region))
        return [Gap(self.tools, region, directions, self.most) for directions in ways]

    def _limit(self, answer: Answer) -> Fraction | None:
        return self.most if isinstance(answer, Holds) else None

    def severity(self, point: Point) -> Fraction:
        moves = [move(self.pair, directions, point) for directions in self.changes]
        if self.asked.ignores:  # a move counts either way
            return max(map(abs, moves))
        return max(moves)

    def breaking(self, cells: Ints, numbers: Floats) -> Mask:
        first, second = (side.scores(cells, numbers).exact for side in self.pair.sides)
        moves = np.array(
            [-along(first.T, own) - along(second.T, other) for own, other in self.changes]
        )
        greatest = (np.abs(moves) if self.asked.ignores else moves).max(axis=0)
        broken = (greatest > float(self.most)) & self.pair.climbing(cells, numbers)
        error = _CLOSE * (1 + np.abs(first).max(axis=1))
        is_close = np.abs(greatest - float(self.most)) <= error
        if len(cells) > 1:  # among many rows, equal doubles are taken for equal scores
            is_close &= moves.any(axis=0)
        for row in np.flatnonzero(is_close):
            broken[row] = self.severity(Point(cells[row], numbers[row])) > self.most
        return np.asarray(broken, dtype=bool)
