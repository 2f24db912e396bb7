"""Widens each kept value to a maximal range or set of categories."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from xenc_encoder.floats import last_inside
from xenc_runner.core.answers import Answer, Holds, Unknown, first_unknown, witness_in
from xenc_runner.explain import abductive
from xenc_runner.explain.case import Case
from xenc_runner.explain.covering import table_for, toward_rows
from xenc_runner.explain.finding import Finding
from xenc_runner.explain.kind import Kind, RequiredEvidence
from xenc_runner.explain.orders import order_for
from xenc_runner.explain.request import Request
from xenc_schemas.base import Ints
from xenc_schemas.claim import Box


def find(case: Case, request: Request) -> Finding:
    order = order_for(case, request)
    finding = abductive.abductive(case, order)
    kept, features = finding.kept, order[finding.kept[order]][::-1].tolist()
    rule = GrowingRule(case, case.box(kept))
    rule.grow(features)
    if request.coverage is not None and features and rule.unknown is None:
        table, trial = table_for(case, request.coverage), replace(case, budget=case.budget.half())
        steered = GrowingRule(trial, toward_rows(trial, kept, table))
        steered.grow(features)
        gain = table.covered(case, steered.box, kept) - table.covered(case, rule.box, kept)
        if steered.unknown is None and gain > 0:
            rule = steered
    return replace(finding, rule=rule.box).after(rule.unknown)


def evidence(case: Case, finding: Finding) -> RequiredEvidence:
    """The rule suffices, each feature is needed, and no range can take a neighbouring cell."""
    assert finding.rule is not None
    grid, rule, shown = case.problem.grid, finding.rule, abductive.evidence(case, finding)
    wider = []
    for feature in np.flatnonzero(finding.kept).tolist():
        cells = grid.start[feature] + np.flatnonzero(case.region.cells[grid.of(feature)])
        held = rule.cells[cells] & (cells != grid.missing[feature])
        beside = np.convolve(held, [1, 1, 1])[1:-1] > 0  # held, or next to a held cell
        beside |= grid.categorical[feature] | (cells == grid.missing[feature]) | ~held.any()
        wider += [moved(case, rule, feature, [cell]) for cell in cells[beside & ~rule.cells[cells]]]
    return RequiredEvidence([rule], [*shown.fails, *wider], shown.witnesses)


def moved(case: Case, box: Box, feature: int, cells: Sequence[int] | Ints) -> Box:
    """The box with one feature in these cells, in place of its own."""
    new = Box(box.cells.copy(), box.low.copy(), box.high.copy(), box.whole)
    new.cells[case.problem.grid.of(feature)] = False
    new.cells[cells] = True
    new.low[feature], new.high[feature] = case.region.low[feature], case.region.high[feature]
    return new


class GrowingRule:
    """Each step proves only the part that it adds, so `box` is sufficient at every moment."""

    def __init__(self, case: Case, box: Box) -> None:
        self.case, self.box, self.grid = case, box, case.problem.grid
        self.unknown: Unknown | None = None

    def grow(self, features: list[int]) -> None:
        grid, continuous = self.grid, []
        for feature in features:
            own = grid.of(feature)
            if grid.categorical[feature]:
                self._add_any(feature, range(own.start, own.stop))
                continue
            self._add_any(feature, [int(grid.missing[feature])])
            if self.case.problem.body.continuous[feature]:
                continuous.append(feature)
            else:
                self._grow_cells(feature)
        for position, feature in enumerate(continuous):  # each takes an equal share of the room
            self._grow_bounds(feature, Fraction(1, len(continuous) - position))
        for feature in continuous:  # and then whatever the others have left
            self._grow_bounds(feature, Fraction(1))

    def _ask(self, box: Box) -> Answer:
        answer = self.case.ask(box)
        self.unknown = first_unknown(self.unknown, answer)
        return answer

    def _ask_cells(self, feature: int, cells: Sequence[int] | Ints) -> Answer:
        return self._ask(moved(self.case, self.box, feature, cells))

    def _add_any(self, feature: int, unordered: Sequence[int]) -> None:
        """Add every one of these cells that keeps the claim; a witness rules out its own."""
        cells = [c for c in unordered if self.case.region.cells[c] and not self.box.cells[c]]
        while cells:
            answer = self._ask_cells(feature, cells)
            if isinstance(answer, Holds):
                self.box.cells[cells] = True
            if (witness := witness_in(answer)) is None:
                return
            cells.remove(witness.cells[feature])

    def _grow_cells(self, feature: int) -> None:
        grid, box, region = self.grid, self.box, self.case.region
        cells = grid.start[feature] + np.flatnonzero(region.cells[grid.of(feature)][:-1])
        seed = int(self.case.cells[feature])
        if seed == grid.missing[feature]:  # start from the first number that does as well
            for seed in cells.tolist():
                if isinstance(self._ask_cells(feature, [seed]), Holds):
                    box.cells[seed] = True
                    break
            else:
                return
        for outward in (cells[cells > seed], cells[cells < seed][::-1]):
            box.cells[self._leading(feature, outward)] = True
        held = cells[box.cells[cells]]
        box.low[feature] = grid.span(held[0], region)[0]
        box.high[feature] = grid.span(held[-1], region)[1]

    def _leading(self, feature: int, outward: Ints) -> Ints:
        """The cells before the first that breaks the claim: guessed, then proved at once."""
        case, start = self.case, self.case.row
        while len(outward):
            if not (case.plain or case.budget.exhausted):
                count = case.family.heuristics.reach(self.box, case.claim, start, feature, outward)
                outward = outward[:count]
            answer = self._ask_cells(feature, outward) if len(outward) else Holds()
            if (witness := witness_in(answer)) is None:
                return outward if isinstance(answer, Holds) else outward[:0]
            start = witness
            outward = outward[: outward.tolist().index(witness.cells[feature])]
        return outward

    def _between(self, feature: int, first: float, second: float) -> Box:
        """The box with one feature present, and between two numbers."""
        part = moved(self.case, self.box, feature, [int(self.grid.start[feature])])
        part.low[feature], part.high[feature] = min(first, second), max(first, second)
        return part

    def _grow_bounds(self, feature: int, share: Fraction) -> None:
        """Move each end out within the one cell, by a share of the room that the claim leaves."""
        case, box = self.case, self.box
        if case.budget.exhausted:
            self.unknown = first_unknown(self.unknown, case.shortfall())
            return
        if not box.cells[self.grid.start[feature]] and not self._add_a_number(feature):
            return
        for ends, limits in ((box.high, case.region.high), (box.low, case.region.low)):
            start = float(ends[feature])
            limit = self._before_sentinel(feature, start, float(limits[feature]))
            if limit == start:
                continue
            at_start = self._between(feature, start, start)
            end = case.family.scorer.furthest_end(at_start, case.claim, feature, limit, share)
            if end != start and isinstance(self._ask(self._between(feature, start, end)), Holds):
                ends[feature] = end

    def _add_a_number(self, feature: int) -> bool:
        """For a row that misses the feature, add an end of its domain that does as well."""
        box, region, present = self.box, self.case.region, self.grid.start[feature]
        if not region.cells[present]:
            return False
        for end in (region.low[feature], region.high[feature]):
            if isinstance(self._ask(self._between(feature, end, end)), Holds):
                box.cells[present], box.low[feature], box.high[feature] = True, end, end
                return True
        return False

    def _before_sentinel(self, feature: int, start: float, limit: float) -> float:
        """A range that leaves "missing" out must stop short of the number that stands for it."""
        sentinel, sign = self.grid.features[feature].sentinel, 1 if limit > start else -1
        if sentinel is None or self.box.cells[self.grid.missing[feature]]:
            return limit
        if not 0 < sign * (sentinel - start) <= sign * (limit - start):
            return limit
        whole = bool(self.case.region.whole[feature])
        return last_inside(sign * Fraction(sentinel), sign, start, strict=True, whole=whole)


KIND = Kind(find, evidence, options=abductive.OPTIONS, has_mct=True)
