"""One row and one claim, with the means to ask about them."""

import math
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np

from xenc_encoder.problem import Problem
from xenc_runner.core.guide import Group, Guide
from xenc_runner.core.oracle import Answer, Unknown
from xenc_runner.core.referee import Referee
from xenc_runner.core.scoring import Point
from xenc_schemas.base import Floats, Ints, Mask
from xenc_schemas.claim import Box, Claim, Direction


@dataclass
class Case:
    """A kept feature is held to the row's value, or to `anchor` where a rule gives ranges.

    `doubt` is why some question went unanswered, if one did.
    """

    referee: Referee
    guide: Guide
    cells: Ints
    numbers: Floats
    outcome: int
    domain: Box
    claim: Claim
    deadline: float = math.inf
    plain: bool = False
    keeps_witnesses: bool = False
    anchor: Box | None = None
    doubt: str | None = None

    @property
    def problem(self) -> Problem:
        return self.referee.problem

    @property
    def row(self) -> Point:
        return Point(self.cells, self.numbers)

    @property
    def used(self) -> Mask:
        return self.problem.body.used

    @property
    def group(self) -> Group:
        return Group(self.cells[None], self.numbers[None], self.domain, [self.claim])

    def exact(self, direction: Direction) -> Fraction:
        return self.referee.scorer.value(self.row, direction)

    def box(self, kept: Mask) -> Box:
        grid = self.problem.grid
        if self.anchor is None:
            return grid.fix(self.domain, self.cells, self.numbers, kept)
        choices = zip((kept[grid.feature], kept, kept, kept), self.anchor, self.domain, strict=True)
        return Box(*(np.where(*choice) for choice in choices))

    def ask(self, box: Box) -> Answer:
        answer = self.referee.check(box, self.claim, self.deadline)
        if isinstance(answer, Unknown):
            self.doubt = answer.reason
        return answer

    def suffices(self, kept: Mask) -> Answer:
        return self.ask(self.box(kept))


@dataclass
class Finding:
    """What an algorithm found: the features, and more `fields` for the record.

    `box` is the set of points that the reason covers, if not simply those that agree with the row.
    `refuted` is the box that `witness` must be shown in, if that is not the domain.
    `witnesses` shows, for some kept features, that they are needed.
    """

    kept: Mask
    box: Box | None = None
    witness: Point | None = None
    refuted: Box | None = None
    witnesses: dict[int, Point] = field(default_factory=dict)
    fields: dict[str, Any] = field(default_factory=dict)
