"""Widens each kept value to a maximal range or set of categories."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from xenc_encoder.families.linear.terms import Terms, along
from xenc_encoder.floats import round_down, round_up
from xenc_runner.core.oracle import Holds, Violated
from xenc_runner.explain.case import Case, Finding
from xenc_runner.session.rows import inward
from xenc_schemas.base import Ints, Mask
from xenc_schemas.claim import Box


def inflate(case: Case, finding: Finding, order: Ints) -> None:
    """Each step proves only the slab that it adds, so the box is sufficient at every moment."""
    grid, body = case.problem.grid, case.problem.body
    box = case.box(finding.kept)
    features = order[finding.kept[order]][::-1].tolist()
    for feature in features:
        own = grid.of(feature)
        unordered = range(own.start if grid.categorical[feature] else own.stop - 1, own.stop)
        _add_any(
            case, box, feature, [c for c in unordered if case.domain.cells[c] and not box.cells[c]]
        )
        if not grid.categorical[feature] and not isinstance(body, Terms):
            _grow_cells(case, box, feature)
    if isinstance(body, Terms):
        numeric = [feature for feature in features if not grid.categorical[feature]]
        for position, feature in enumerate([*numeric, *numeric]):  # share the room, then fill it
            _grow_bounds(case, body, box, feature, Fraction(1, max(len(numeric) - position, 1)))
    finding.box = box


def slab(case: Case, box: Box, feature: int, cells: Sequence[int] | Ints) -> Box:
    """The box with one feature moved to these cells."""
    moved = Box(box.cells.copy(), box.low.copy(), box.high.copy(), box.whole)
    moved.cells[case.problem.grid.of(feature)] = False
    moved.cells[cells] = True
    moved.low[feature], moved.high[feature] = case.domain.low[feature], case.domain.high[feature]
    return moved


def _add_any(case: Case, box: Box, feature: int, cells: list[int]) -> None:
    """Add every one of these cells that keeps the claim; a witness rules out its own."""
    while cells:
        answer = case.ask(slab(case, box, feature, cells))
        if isinstance(answer, Holds):
            box.cells[cells] = True
        if not isinstance(answer, Violated) or answer.witness is None:
            return
        cells.remove(answer.witness.cells[feature])


def _grow_cells(case: Case, box: Box, feature: int) -> None:
    grid = case.problem.grid
    cells = grid.start[feature] + np.flatnonzero(case.domain.cells[grid.of(feature)][:-1])
    seed = int(case.cells[feature])
    if seed == grid.missing[feature]:  # start from the first number that does as well as missing
        fitting = (
            c for c in cells.tolist() if isinstance(case.ask(slab(case, box, feature, [c])), Holds)
        )
        seed = next(fitting, seed)
        if seed == grid.missing[feature]:
            return
        box.cells[seed] = True
    for outward in (cells[cells > seed], cells[cells < seed][::-1]):
        box.cells[_leading(case, box, feature, outward)] = True
    held = cells[box.cells[cells]]
    box.low[feature], box.high[feature] = (
        grid.span(held[0], case.domain)[0],
        grid.span(held[-1], case.domain)[1],
    )


def _leading(case: Case, box: Box, feature: int, outward: Ints) -> Ints:
    """The cells before the first that breaks the claim: guessed, then proved at once."""
    start = case.row
    while len(outward):
        if not case.plain:
            outward = outward[: case.guide.reach(box, case.claim, start, feature, outward)]
        answer = case.ask(slab(case, box, feature, outward)) if len(outward) else Holds()
        if not isinstance(answer, Violated) or answer.witness is None:
            return outward if isinstance(answer, Holds) else outward[:0]
        start = answer.witness
        outward = outward[: outward.tolist().index(start.cells[feature])]
    return outward


def _grow_bounds(case: Case, terms: Terms, box: Box, feature: int, share: Fraction) -> None:
    """Move each end of a linear model's range out by a share of the room that the atoms leave."""
    grid, domain = case.problem.grid, case.domain
    present = int(grid.start[feature])
    if not box.cells[present]:
        for end in (domain.low[feature], domain.high[feature]) if domain.cells[present] else ():
            added = slab(case, box, feature, [present])
            added.low[feature] = added.high[feature] = end
            if not box.cells[present] and isinstance(case.ask(added), Holds):
                box.cells[present], box.low[feature], box.high[feature] = True, end, end
        if not box.cells[present]:
            return
    for sign, ends, limit in (
        (1, box.high, domain.high[feature]),
        (-1, box.low, domain.low[feature]),
    ):
        added, start = slab(case, box, feature, [present]), float(ends[feature])
        added.low[feature] = added.high[feature] = start
        end, sentinel = float(limit), grid.features[feature].sentinel
        if (
            sentinel is not None
            and not box.cells[present + 1]
            and 0 < sign * (sentinel - start) <= sign * (end - start)
        ):
            end = _last_inside(
                sign * Fraction(sentinel), sign, start, strict=True, whole=domain.whole[feature]
            )
        for atom in case.claim:
            if (cost := -sign * along(terms.weights[feature], atom.direction)) > 0:
                room = case.referee.scorer.floor(added, atom.direction) - atom.bound
                edge = sign * Fraction(start) + share * room / cost
                if edge <= sign * end:
                    end = _last_inside(
                        edge, sign, start, strict=atom.strict, whole=domain.whole[feature]
                    )
        added.low[feature], added.high[feature] = min(start, end), max(start, end)
        if end != start and isinstance(case.ask(added), Holds):
            ends[feature] = end


def _last_inside(edge: Fraction, sign: int, start: float, *, strict: bool, whole: bool) -> float:
    """The furthest end that `edge`, measured along `sign`, allows."""
    if whole:
        return float(sign * (math.ceil(edge) - 1 if strict else math.floor(edge)))
    last = math.nextafter(round_up(edge), -math.inf) if strict else round_down(edge)
    return inward(sign * last, start)


def ranges(case: Case, box: Box, kept: Mask) -> dict[int, dict[str, Any]]:
    """The box as a record states it."""
    grid = case.problem.grid
    stated: dict[int, dict[str, Any]] = {}
    for feature in np.flatnonzero(kept).tolist():
        cells, labels = box.cells[grid.of(feature)], grid.features[feature].categories
        missing = bool(cells[-1])
        if labels is not None or not cells[:-1].any():
            listed = [label for label, held in zip(labels or [], cells, strict=False) if held]
            stated[feature] = {"categories": listed, "other": bool(cells[-2]), "missing": missing}
            continue
        low, high = float(box.low[feature]), float(box.high[feature])
        if not isinstance(case.problem.body, Terms) and not box.whole[feature]:
            held, own = grid.start[feature] + np.flatnonzero(cells[:-1]), case.numbers[feature]
            if low > case.domain.low[feature]:
                low = inward(low, float(np.fmin(own, min(grid.high[held[0]], high))))
            if high < case.domain.high[feature]:
                high = inward(high, float(np.fmax(own, max(grid.low[held[-1]], low))))
        low_end, high_end = (end if math.isfinite(end) else None for end in (low, high))
        stated[feature] = {"low": low_end, "high": high_end, "missing": missing}
    return stated
