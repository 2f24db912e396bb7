"""Rules out one way for the two predictions to differ, which needs two inequalities broken at once.

A box is closed if the models do not part in it, or if either inequality holds there, or their sum.
Each model's own referee answers for it, in its own library's arithmetic.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import cached_property, partial

from xenc_runner.audit import parting, splitting
from xenc_runner.audit.additive import Additive, Weighted
from xenc_runner.audit.branching import BoxResult, Closed, Obligation
from xenc_runner.audit.descent import balanced, descend, judged
from xenc_runner.audit.gaps import ask_sum
from xenc_runner.audit.obligations import Crossing
from xenc_runner.audit.pair import cell_masks
from xenc_runner.audit.tools import Tools
from xenc_runner.audit.trees import Tree
from xenc_runner.audit.weighing import Weigher
from xenc_runner.core.answers import Holds, Unknown, Violated, witness_in
from xenc_runner.core.budget import Budget
from xenc_runner.core.margins import margins
from xenc_runner.core.point import Point
from xenc_schemas.audit import AuditStep
from xenc_schemas.claim import UP, Atom, Box, Question

_FIRST_TRY = 4_000_000  # the work that each question gets at first; it then grows fourfold
_DESCENT_EVERY = 16  # boxes

Attempt = Callable[[Budget], Closed | Violated | Unknown]


class Agreement(Obligation):
    def __init__(self, tools: Tools, region: Box, crossing: Crossing) -> None:
        super().__init__(region)
        self.tools, self.pair, self.crossing = tools, tools.pair, crossing
        decisions = (side.problem.model.decision for side in self.pair.sides)
        self.decide_alike = parting.decide_alike(*decisions)
        self.has_trees = any(side.addends.trees.roots for side in self.pair.sides)

    def examine(self, box: Box, budget: Budget) -> BoxResult:
        pair = self.pair
        is_whole = box is pair.region
        if self.decide_alike and not (self.tools.can_part if is_whole else self._parting_in(box)):
            return Closed(AuditStep("same"))
        start = pair.any_point(box)
        attempts: dict[str, Attempt] = {}
        if self.has_trees:
            difference = self.tools.difference(self.crossing.directions)
            attempts["sum"] = partial(ask_sum, self.tools, difference, box, self._sum(Fraction(1)))
        attempts["first"] = partial(self._ask_side, 0, box, start)
        attempts["second"] = partial(self._ask_side, 1, box, start)
        lows = self._settle(attempts, box, budget)
        if not isinstance(lows, dict):
            return lows
        one, other = lows["first"], lows["second"]
        if not self.has_trees:
            factor, one, other = self._weigher.best(box)
            if self._mixture_holds(box, factor, start):
                return Closed(AuditStep("direct", factor=str(factor)))
            middle = balanced(pair, self.crossing, box, one, other)
            if self._differ(middle):
                return Violated(middle)
            if (witness := self._witness_near(middle, box, budget)) is not None:
                return Violated(witness)
        if (test := parting.way_to_parting(self._parting_in(box))) is not None:
            return splitting.by_test(pair, box, test)
        if (feature := splitting.disputed(pair, self.crossing, one, other)) is not None:
            return splitting.apart(pair, box, feature, one, other)
        mixed = pair.second.moved_to(one, pair.second.point(other), box)
        if (witness := self._witness_near(mixed, box, budget)) is not None:
            return Violated(witness)
        return splitting.anywhere(pair, box) or Unknown("two classes are within rounding of a tie")

    def _parting_in(self, box: Box) -> list[Tree]:
        if not self.decide_alike:
            return parting.EVERYWHERE
        return parting.still_parting(self.tools.parting, cell_masks(self.pair.grid, box))

    def _settle(
        self, attempts: dict[str, Attempt], box: Box, budget: Budget
    ) -> dict[str, Point] | Closed | Violated | Unknown:
        """Try each way to close the box, with growing work, until each has a point against it."""
        lows: dict[str, Point] = {}
        work = _FIRST_TRY
        while len(lows) < len(attempts):
            stuck = None
            for name, attempt in attempts.items():
                if name in lows:
                    continue
                share = budget.at_most(work)
                found = attempt(share)
                if isinstance(found, Closed):
                    return found
                if (point := witness_in(found)) is not None:
                    lows[name] = point
                    is_promising = self.has_trees or self._differ(point)  # else weighing is better
                    if is_promising and (witness := self._witness_near(point, box, budget)):
                        return Violated(witness)
                elif budget.exhausted or not share.exhausted:  # more work would not help
                    stuck = found
            if stuck is not None:
                return stuck
            work *= 4
        return lows

    def _ask_side(
        self, position: int, box: Box, start: Point, budget: Budget
    ) -> Closed | Violated | Unknown:
        """Whether one model alone rules the crossing out, by the atom that suits `start` best."""
        side, atoms = self.pair.sides[position], self.crossing[position]
        workspace, own_box = self.tools.workspace(side.problem), side.box(box)
        atom = atoms[0]
        if len(atoms) > 1:
            own = side.point(start)
            met = [atom for atom in atoms if not side.scorer.breaks(own, atom)]
            if not met:
                return Violated(start)
            atom = max(met, key=lambda atom: side.scorer.value(own, atom.direction))
        answer = workspace.referee.check(Question(own_box, (atom,)), budget)
        if isinstance(answer, Holds):
            step = AuditStep("second" if position else "first")
            return Closed(step, (workspace.family, own_box, atom))
        if (witness := witness_in(answer)) is not None:
            return Violated(side.moved_to(start, witness, box))
        return answer

    def _sum(self, factor: Fraction) -> Atom:
        """What the first score plus `factor` times the second must meet for one to be safe."""
        first, second = (
            margins(side.problem, atoms[0]).sufficient
            for side, atoms in zip(self.pair.sides, self.crossing, strict=True)
        )
        return Atom(UP, first.bound + factor * second.bound, first.strict and second.strict)

    @cached_property
    def _weigher(self) -> Weigher:
        return Weigher(self.pair, (self.crossing.first[0], self.crossing.second[0]))

    def _mixture_holds(self, box: Box, factor: Fraction, start: Point) -> bool:
        first, second = self.crossing.directions
        parts = [Weighted(self.pair.first, first), Weighted(self.pair.second, second, factor)]
        return factor > 0 and self._sum(factor).admits(
            Additive(self.pair, parts).least(box, start)[0]
        )

    def _differ(self, point: Point) -> bool:
        assert point.numbers is not None
        return bool(judged(self.pair, self.crossing, point.cells[None], point.numbers[None])[1][0])

    def _witness_near(self, point: Point, box: Box, budget: Budget) -> Point | None:
        """Search from a point if its predictions differ already, and otherwise now and then."""
        if self._differ(point):
            return descend(self.pair, self.crossing, self.region, point, budget)
        if len(self.steps) % _DESCENT_EVERY == 0:
            return descend(self.pair, self.crossing, box, point, budget.part(0.1))
        return None
