"""The region near a row over which a record speaks: its `limits`, checked against the domain."""

import math
import sys
from fractions import Fraction

from xenc_runner.verify.checker import semantics
from xenc_runner.verify.checker.families.interface import Family
from xenc_runner.verify.checker.semantics import Span, missing_cell, require
from xenc_schemas.domain import Limits, MoveLimit
from xenc_schemas.model import Feature
from xenc_schemas.ranges import Range

_LARGEST = sys.float_info.max


def stated_span(family: Family, feature: Feature, domain: Span, limit: Range) -> Span:
    """The part of a feature's domain that lies within a record's limit."""
    if limit.categories is None:
        require(feature.categories is None, "a category has bounds")
        return _between(family, feature, domain, limit.low, limit.high, missing=limit.missing)
    return Span(semantics.listed_cells(feature, limit) & domain.cells)


def reachable(family: Family, feature: Feature, limits: Limits, domain: Span, own: Span) -> Span:
    """The part of a feature's domain to which `up` and `down` let the row's value, `own`, move."""
    if not limits.limits_moves:
        return domain
    frozen = _distance(limits.up, Fraction(1)) == _distance(limits.down, Fraction(1)) == 0
    if own.low != own.high:  # it is a label or missing, and not a number
        return Span(own.cells) if frozen else _steps(feature, limits, domain, own)
    if own.low == feature.sentinel and not frozen:
        return domain
    start = Fraction(repr(max(-_LARGEST, min(own.low, _LARGEST))))
    low = max(domain.low, min(own.low, _moved(start, limits.down, -1)))
    high = min(domain.high, max(own.low, _moved(start, limits.up, 1)))
    if limits.categories is not None:  # only the listed numbers occur
        near = [n for n in (*map(float, limits.categories), own.low) if low <= n <= high]
        low, high = min(near), max(near)
    return _between(family, feature, domain, low, high, missing=False)


def lies_within(feature: Feature, inner: Span, outer: Span) -> bool:
    if inner.cells & ~outer.cells:
        return False
    if feature.categories is not None or inner.cells == missing_cell(feature):
        return True
    return outer.low <= inner.low and inner.high <= outer.high


def _between(
    family: Family, feature: Feature, domain: Span, low: float, high: float, *, missing: bool
) -> Span:
    limits = Limits(max(low, domain.low), min(high, domain.high), domain.whole, missing=missing)
    span = family.domain(feature, limits)
    return span._replace(cells=span.cells & domain.cells)


def _steps(feature: Feature, limits: Limits, domain: Span, own: Span) -> Span:
    """A value that has no place in the order may become anything."""
    order = [semantics.point(feature, label).cells for label in limits.order or ()]
    if own.cells not in order:
        return domain
    place, cells = order.index(own.cells), 0
    down, up = _distance(limits.down, Fraction(1)), _distance(limits.up, Fraction(1))
    for position, cell in enumerate(order):
        if (down is None or place - position <= down) and (up is None or position - place <= up):
            cells |= cell
    return Span(cells & domain.cells)


def _distance(step: MoveLimit | None, start: Fraction) -> Fraction | None:
    if step is None:
        return None
    if isinstance(step, str):
        return abs(start) * Fraction(step.removesuffix("%")) / 100
    return Fraction(repr(step))


def _moved(start: Fraction, step: MoveLimit | None, sign: int) -> float:
    """The double nearest to a sum of decimals."""
    distance = _distance(step, start)
    if distance is None:
        return sign * math.inf
    try:
        return float(start + sign * distance)
    except OverflowError:
        return sign * math.inf
