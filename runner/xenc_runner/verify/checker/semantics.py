"""What values, domains and classes mean, whatever the model's family."""

import math
from bisect import bisect_right
from fractions import Fraction
from typing import NamedTuple

from xenc_schemas.base import Value
from xenc_schemas.claim import DOWN, UP, Atom, Direction
from xenc_schemas.domain import Limits
from xenc_schemas.model import Decision, Feature
from xenc_schemas.ranges import Range

_CELL_SLACK = 2.0**-22  # a range may stop short of its cell's edge by this share of its end


class Refusal(Exception):
    """The certificate does not prove the record."""


class Undecided(Refusal):
    """The certificate may be right, but the checker cannot tell."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Refusal(otherwise)


class Span(NamedTuple):
    """The values that one feature may take.

    `cells` has a bit for each allowed cell. Numbers must also lie from `low` to `high`, and be
    whole if `whole`.
    """

    cells: int
    low: float = -math.inf
    high: float = math.inf
    whole: bool = False


#: A span for each feature. A point is a box whose spans hold one value each.
Spans = list[Span]


def with_span(box: Spans, feature: int, span: Span) -> Spans:
    return [*box[:feature], span, *box[feature + 1 :]]


def missing_cell(feature: Feature) -> int:
    return 1 << (feature.cell_count - 1)


def other_cell(feature: Feature) -> int:
    """A categorical feature's cell for any label that it does not list."""
    return 1 << (feature.cell_count - 2)


def run_of_cells(start: int, end: int) -> int:
    """The cells from `start` up to, but not including, `end`."""
    return (1 << end) - (1 << start)


def point(feature: Feature, value: Value) -> Span:
    """The span that holds one value."""
    if value is None:
        return Span(missing_cell(feature))
    if feature.categories is None:
        number = float(value)
        require(not math.isnan(number), "a value is NaN")
        return Span(1 << bisect_right(feature.cuts, number), number, number)
    if value not in feature.categories:  # "1" must not pass for an unseen label where 1 is known
        texts = {str(label).removesuffix(".0") for label in feature.categories}
        require(str(value).removesuffix(".0") not in texts, "a label has the wrong type")
    if feature.spans is None:
        matches = [label == value for label in feature.categories]
    else:
        matches = [low <= float(value) < end for low, end in feature.spans]
    if True in matches:
        return Span(1 << matches.index(True))
    return Span(other_cell(feature))


def cells_of(feature: Feature, values: list[Value]) -> int:
    cells = 0
    for value in values:
        cells |= point(feature, value).cells
    return cells


def listed_cells(feature: Feature, allowed: Range) -> int:
    """The cells of a range that lists its values."""
    if feature.categories is None:  # it may only be missing
        require(not allowed.categories and not allowed.other, "a number has categories")
    cells = cells_of(feature, [*(allowed.categories or ())])
    if allowed.other:
        cells |= other_cell(feature)
    if allowed.missing:
        cells |= missing_cell(feature)
    return cells


def cells_between(feature: Feature, low: float, high: float, whole: bool) -> int:
    """The cells that hold a number, or a whole number, from `low` to `high`."""
    if low > high:
        return 0
    first, last = bisect_right(feature.cuts, low), bisect_right(feature.cuts, high)
    cells = run_of_cells(first, last + 1)
    if whole:
        for cell in range(first + 1, last):
            if math.ceil(feature.cuts[cell - 1]) >= feature.cuts[cell]:
                cells -= 1 << cell
    return cells


def accepted_cells(feature: Feature) -> int:
    """The cells for which the model gives a prediction."""
    cells = run_of_cells(0, feature.cell_count)
    if not feature.missing:
        cells -= missing_cell(feature)
    if feature.categories is not None and not feature.other:
        cells -= other_cell(feature)
    return cells


def domain(feature: Feature, limits: Limits) -> Span:
    """What the model accepts and the limits allow."""
    if feature.categories is None:
        span = _numeric_domain(feature, limits)
    elif limits.categories is None:
        span = Span(accepted_cells(feature) & ~missing_cell(feature))
    else:
        span = Span(cells_of(feature, [*limits.categories]))
    if feature.missing and limits.missing is not False:
        return span._replace(cells=span.cells | missing_cell(feature))
    return span


def _numeric_domain(feature: Feature, limits: Limits) -> Span:
    low = -math.inf if limits.low is None else limits.low
    high = math.inf if limits.high is None else limits.high
    cells = accepted_cells(feature)
    if limits.categories is not None:  # only the listed numbers occur
        listed = [number for number in map(float, limits.categories) if low <= number <= high]
        low, high = min(listed, default=math.inf), max(listed, default=-math.inf)
        cells = cells_of(feature, [*listed])
    if limits.integer and math.isfinite(low):
        low = math.ceil(low)
    if limits.integer and math.isfinite(high):
        high = math.floor(high)
    cells &= cells_between(feature, low, high, limits.integer)
    return Span(cells, low, high, limits.integer)


def widened(feature: Feature, span: Span, own: Span) -> Span:
    """A span, stretched to hold the single value in `own`."""
    cells = span.cells | own.cells
    if own.low != own.high:  # it is a label or missing, and not a number
        return span._replace(cells=cells)
    low, high = min(span.low, own.low), max(span.high, own.low)
    whole = span.whole and (math.isinf(own.low) or own.low.is_integer())
    if (low, high, whole) != (span.low, span.high, span.whole):
        before = cells_between(feature, span.low, span.high, span.whole)
        cells |= cells_between(feature, low, high, whole) & ~before
    return Span(cells, low, high, whole)


def holds_point(features: list[Feature], box: Spans, own: Spans) -> bool:
    return [*map(widened, features, box, own)] == box


def class_atoms(decision: Decision, outcome: int) -> list[Atom]:
    """What it takes to predict a class by position; the position after the last is a rejection.

    A regression has no classes, and so no atoms.
    """
    if decision.task != "binary":
        atoms = []
        for rival in range(len(decision.classes)):
            wins_a_tie = rival > outcome if decision.upper_at_tie else rival < outcome
            if rival != outcome:
                direction = Direction(outcome, rival)
                atoms.append(Atom(direction, Fraction(0), strict=wins_a_tie, library=True))
        return atoms
    if decision.reject is None:
        cutoff = Fraction(decision.cutoff)
        if outcome == 0:
            return [Atom(DOWN, -cutoff, strict=decision.upper_at_tie, library=True)]
        return [Atom(UP, cutoff, strict=not decision.upper_at_tie, library=True)]
    low, high = map(Fraction, decision.reject)
    if outcome == 0:
        return [Atom(DOWN, -low, strict=True, library=True)]
    if outcome == 1:
        return [Atom(UP, high, strict=True, library=True)]
    return [Atom(UP, low, library=True), Atom(DOWN, -high, library=True)]


def just_beyond(domain: Span, span: Span, share: float, width: float) -> list[tuple[float, float]]:
    """Each end of a range with a number a little outside it, where the domain has one.

    "A little" is 1 for whole numbers, or else a `share` of the end or of `width`, the larger.
    """
    found = []
    for end, outward in ((span.low, -1), (span.high, 1)):
        step = 1 if domain.whole else share * max(abs(end), width, 1e-20)
        beyond = end + outward * step
        room = beyond >= domain.low if outward < 0 else beyond <= domain.high
        if math.isfinite(end) and room:
            found.append((end, beyond))
    return found


def require_whole_cells(feature: Feature, domain: Span, span: Span) -> None:
    """Where only cells bear on the score, a range must reach the edges of its cells."""
    for _, beyond in just_beyond(domain, span, _CELL_SLACK, width=0):
        require(not span.cells & point(feature, beyond).cells, "a range is not maximal")
