"""An inflated record's ranges as spans, and the ways in which each could be larger."""

import math
from collections.abc import Iterator
from typing import Any

from xenc_runner.verify.checker.semantics import Span, between, point, require
from xenc_schemas.model import Feature

# A range may stop short by this share of its end or, in a linear model, of the domain's width.
TREE_SLACK, LINEAR_SLACK = 2.0**-22, 1e-5


def stated_span(feature: Feature, domain: Span, limits: dict[str, Any], *, linear: bool) -> Span:
    missing = bool(limits["missing"]) << feature.cell_count - 1
    if "categories" in limits:
        listed = {point(feature, label, linear=False).cells for label in limits["categories"]}
        other = bool(limits["other"]) << feature.cell_count - 2
        require(feature.categories is not None or not (listed or other), "a number has categories")
        return Span(missing | sum(listed) | other)
    require(feature.categories is None, "a category has bounds")
    low = -math.inf if limits["low"] is None else float(limits["low"])
    high = math.inf if limits["high"] is None else float(limits["high"])
    cells = between(feature, low, high, domain.whole) & domain.cells
    span = Span(missing | cells, low, high, domain.whole)
    if linear:
        require(missing or not _has_sentinel(feature, low, high), "a range holds a sentinel")
    for _, beyond in () if linear else _just_beyond(domain, span, 0, TREE_SLACK):
        require(not cells & point(feature, beyond, linear=False).cells, "a range is not maximal")
    return span


def _has_sentinel(feature: Feature, *ends: float) -> bool:
    return feature.sentinel is not None and min(ends) <= feature.sentinel <= max(ends)


def _just_beyond(
    domain: Span, span: Span, width: float, slack: float
) -> Iterator[tuple[float, float]]:
    """Each end of a range with a number a little outside it, if the domain has one."""
    for end, limit, sign in ((span.low, domain.low, -1), (span.high, domain.high, 1)):
        beyond = end + sign * (1 if domain.whole else max(abs(end), width, 1e-20) * slack)
        if math.isfinite(end) and sign * beyond <= sign * limit:
            yield end, beyond


def widenings(feature: Feature, domain: Span, span: Span, *, linear: bool) -> Iterator[Span]:
    """The least additions that would enlarge a range."""
    missing = 1 << feature.cell_count - 1
    held = span.cells & ~missing
    spare = [1 << c for c in range(feature.cell_count) if (domain.cells & ~span.cells) >> c & 1]
    interval = feature.categories is None and held
    if interval:
        below, above = [c for c in spare if c < held], [c for c in spare if held < c < missing]
        spare = below[-1:] + above[:1] + [c for c in spare if c == missing]
    yield from (domain._replace(cells=cell) for cell in spare)
    if interval and linear:
        for end, beyond in _just_beyond(domain, span, domain.high - domain.low, LINEAR_SLACK):
            if span.cells & missing or not _has_sentinel(feature, end, beyond):
                yield Span(1, beyond, beyond)
