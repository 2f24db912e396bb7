"""One row and one question, with the means to ask about them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from xenc_encoder.problem import Problem
from xenc_runner.core.answers import Answer, Unknown
from xenc_runner.core.budget import Budget
from xenc_runner.core.family import Family
from xenc_runner.core.heuristics import RowGroup
from xenc_runner.core.point import Point
from xenc_runner.core.prover import BatchProver
from xenc_runner.core.referee import Referee
from xenc_schemas.base import Floats, Ints, Mask
from xenc_schemas.claim import Box, Claim, Direction, Question
from xenc_schemas.ranges import Range


@dataclass(frozen=True, kw_only=True)
class Case:
    """`question` has the region in which a free feature varies, and the claim made of the row.

    A kept feature is held to the row's value, or to its part of `rule` if there is one. `plain`
    turns the guesses off. `prover` is the family's batch prover, if it may be used.
    `number_types` are those of the row's table, as `Rows` has them. `limits` says where the region
    is narrower than the model's domain.

    The features of each set in `together` are companions: they are kept or freed at once, and
    count as one. A reason names the `avoided` features only where it must.
    """

    question: Question
    cells: Ints
    numbers: Floats
    outcome: int
    family: Family
    referee: Referee
    budget: Budget
    prover: BatchProver | None = None
    plain: bool = False
    keeps_witnesses: bool = False
    rule: Box | None = None
    limits: Mapping[int, Range] = field(default_factory=dict)
    number_types: Sequence[str] | None = None
    together: Sequence[Sequence[int]] = ()
    avoided: Sequence[int] = ()

    @property
    def problem(self) -> Problem:
        return self.family.problem

    @property
    def region(self) -> Box:
        return self.question.region

    @property
    def claim(self) -> Claim:
        return self.question.claim

    @property
    def row(self) -> Point:
        return Point(self.cells, self.numbers)

    @property
    def used(self) -> Mask:
        return self.problem.body.used

    @property
    def group(self) -> RowGroup:
        return RowGroup(self.cells[None], self.numbers[None], self.region, [self.claim])

    @cached_property
    def leader(self) -> Ints:
        """For each feature, the first of its companions, which stands for them all."""
        leader = np.arange(len(self.cells))
        for members in self.together:
            leader[list(members)] = min(members)
        return leader

    def leaders(self, features: Mask) -> Mask:
        """One feature for each set of companions that these touch."""
        leaders = np.zeros_like(features)
        leaders[self.leader[features]] = True
        return leaders

    def with_companions(self, features: Mask) -> Mask:
        return self.leaders(features)[self.leader]

    def companions(self, features: Ints) -> list[list[int]]:
        """The set of each of these features, once. A feature with no companion is alone in it."""
        sets = {feature: list(members) for members in self.together for feature in members}
        leaders = dict.fromkeys(self.leader[features].tolist())
        return [sets.get(leader, [leader]) for leader in leaders]

    def with_claim(self, claim: Claim) -> "Case":
        return replace(self, question=Question(self.region, claim))

    def exact(self, direction: Direction) -> Fraction:
        """The row's own score."""
        return self.family.scorer.value(self.row, direction)

    def breaks(self, point: Point) -> bool:
        return any(self.family.scorer.breaks(point, atom) for atom in self.claim)

    def box(self, kept: Mask) -> Box:
        """The part of the region in which these features are held."""
        grid, rule, region = self.problem.grid, self.rule, self.region
        if rule is None:
            return grid.fix(region, self.cells, self.numbers, kept)
        return Box(
            np.where(kept[grid.feature], rule.cells, region.cells),
            np.where(kept, rule.low, region.low),
            np.where(kept, rule.high, region.high),
            np.where(kept, rule.whole, region.whole),
        )

    def ask(self, box: Box, budget: Budget | None = None) -> Answer:
        """Whether the claim holds over a box. `budget` is a part of the case's own."""
        return self.referee.check(Question(box, self.claim), budget or self.budget)

    def suffices(self, kept: Mask, budget: Budget | None = None) -> Answer:
        """Whether the claim holds with only these features kept."""
        return self.ask(self.box(kept), budget)

    def shortfall(self) -> Unknown:
        """Why an algorithm stopped, once the budget is spent."""
        return self.referee.named(self.budget.shortfall())


def without(kept: Mask, features: int | list[int]) -> Mask:
    fewer = kept.copy()
    fewer[features] = False
    return fewer
