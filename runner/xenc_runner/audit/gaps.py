"""How far a score moves between the two sides of a pair: to a stated bound, and at the most."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from xenc_runner.audit import splitting
from xenc_runner.audit.branching import BoxResult, Closed, Obligation
from xenc_runner.audit.difference import Difference
from xenc_runner.audit.obligations import Directions
from xenc_runner.audit.pair import Pair
from xenc_runner.audit.tools import Tools
from xenc_runner.core.answers import Answer, Holds, Unknown, Violated, witness_in
from xenc_runner.core.budget import WORK_OF_AN_EFFORT, Budget
from xenc_runner.core.point import Point
from xenc_runner.core.referee import Minimum, Referee
from xenc_schemas.audit import AuditStep
from xenc_schemas.claim import UP, Atom, Box, Question

_WORK_BEFORE_A_RESTART = 300 * WORK_OF_AN_EFFORT


def move(pair: Pair, directions: Directions, point: Point) -> Fraction:
    """How far the exact score moves the forbidden way at a joint point."""
    assert point.numbers is not None
    if not pair.climbing(point.cells[None], point.numbers[None])[0]:
        return Fraction(0)
    parts = zip(pair.sides, directions, strict=True)
    return -sum((side.scorer.value(side.point(point), own) for side, own in parts), Fraction(0))


def ask_sum(
    tools: Tools, difference: Difference, box: Box, atom: Atom, budget: Budget
) -> Closed | Violated | Unknown:
    """Whether a difference meets an atom over a box. A witness may be short of it by rounding."""
    atom = atom._replace(bound=atom.bound - difference.offset)
    start = tools.pair.grid.first_cells(box.cells)
    answer: Answer
    if difference.problem is None:
        if atom.admits(0):
            return Closed(AuditStep("sum"))
        answer = Violated(Point(start))
    else:
        workspace = tools.workspace(difference.problem)
        answer = workspace.referee.check(Question(box, (atom,)), budget)
        if isinstance(answer, Holds):
            return Closed(AuditStep("sum"), (workspace.family, box, atom))
    if (witness := witness_in(answer)) is not None:
        return Violated(difference.additive.lowest_in(box, Point(witness.cells)))
    assert isinstance(answer, Unknown)
    return answer


class Gap(Obligation):
    """That the score never moves by more than `most`."""

    def __init__(self, tools: Tools, region: Box, directions: Directions, most: Fraction) -> None:
        super().__init__(region)
        self.tools, self.pair, self.directions, self.most = tools, tools.pair, directions, most

    def examine(self, box: Box, budget: Budget) -> BoxResult:
        if not self.tools.can_part:
            return Closed(AuditStep("same"))
        difference = self.tools.difference(self.directions)
        found = ask_sum(self.tools, difference, box, Atom(UP, -self.most), budget)
        if not isinstance(found, Violated) or self._breaks(found.witness):
            return found
        assert found.witness is not None
        # The ensemble is rounded down, so the point may be a near miss.
        least, point = difference.plain_floor(box, found.witness)
        if least >= -self.most:
            return Closed(AuditStep("direct", factor="1"))
        lowest = _lowest(self.tools, difference, box, found.witness, budget)[1]
        for candidate in (point, lowest):
            if self._breaks(candidate):
                return Violated(candidate)
        return splitting.anywhere(self.pair, box) or Unknown("a score is within rounding of it")

    def _breaks(self, point: Point | None) -> bool:
        return point is not None and move(self.pair, self.directions, point) > self.most


class Greatest(NamedTuple):
    """The greatest move found, at `point` unless it is 0, and a `limit` that none exceeds.

    It is `exact` if the two differ by no more than the rounding of the leaves.
    """

    move: Fraction
    point: Point | None
    limit: Fraction
    exact: bool


def greatest_move(
    tools: Tools, changes: Sequence[Directions], known: Point | None, budget: Budget
) -> Greatest:
    """`known` is a point at which some score moves, if one has been found."""
    pair = tools.pair
    best, peak, limit, tolerance = Fraction(0), None, Fraction(0), Fraction(0)
    if not tools.can_part:
        return Greatest(best, peak, limit, exact=True)
    if known is not None:
        best, peak = max(move(pair, directions, known) for directions in changes), known
    for position, directions in enumerate(changes):
        share = budget.part(1 / (len(changes) - position))
        difference = tools.difference(directions)
        tolerance = max(tolerance, difference.tolerance)
        found = ask_sum(tools, difference, pair.region, Atom(UP, -best), share.part(0.5))
        if isinstance(found, Closed):
            limit = max(limit, best)
            continue
        start = witness_in(found) or pair.any_point(pair.region)
        floor, point, unknown = _lowest(tools, difference, pair.region, start, share.part(0.85))
        if (reached := move(pair, directions, point)) > best:
            best, peak = reached, point
        if unknown is not None:
            floor = max(floor, difference.plain_floor(pair.region, point)[0])
            floor = -_tightened(tools, difference, best, -floor, share)
        limit = max(limit, -floor)
    return Greatest(best, peak if best else None, max(limit, best), limit - best <= tolerance)


def _lowest(
    tools: Tools, difference: Difference, box: Box, start: Point, budget: Budget
) -> tuple[Fraction, Point, Unknown | None]:
    """A bound on a difference, the lowest point found, and why it may not be the lowest of all."""
    if difference.problem is None:
        return difference.offset, difference.additive.lowest_in(box, start), None
    referee = tools.workspace(difference.problem).referee
    least = _restarting_minimum(referee, box, Point(start.cells), budget)
    point = difference.additive.lowest_in(box, Point(least.point.cells))
    return least.value + difference.offset, point, least.unknown


def _restarting_minimum(referee: Referee, box: Box, start: Point, budget: Budget) -> Minimum:
    """A search for the minimum can be stuck for long behind a poor first point.

    Asking whether any point is lower looks for one more widely, and the search starts again there.
    """
    while True:
        attempt = budget.at_most(_WORK_BEFORE_A_RESTART)
        least = referee.minimum(box, UP, start, attempt)
        if least.unknown is None or budget.exhausted or not attempt.exhausted:
            return least
        reached = referee.scorer.value(least.point, UP)
        answer = referee.check(Question(box, (Atom(UP, reached),)), budget)
        if isinstance(answer, Holds):
            return Minimum(reached, least.point, None)
        if (lower := witness_in(answer)) is None:
            return least
        start = lower


def _tightened(
    tools: Tools, difference: Difference, reached: Fraction, limit: Fraction, budget: Budget
) -> Fraction:
    """Halve the distance from a limit to the move that was reached, for as long as that holds."""
    while limit - reached > difference.tolerance:
        middle = Fraction(float(reached + limit) / 2)
        found = ask_sum(tools, difference, tools.pair.region, Atom(UP, -middle), budget)
        if not isinstance(found, Closed):
            break
        limit = middle
    return limit
