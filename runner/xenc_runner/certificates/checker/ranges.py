"""An inflated record's ranges as spans, and the ways in which each could be larger."""

import math
from collections.abc import Iterator
from typing import Any

from xenc_runner.certificates.checker.semantics import Span, between, point, require
from xenc_schemas.model import Feature

LINEAR_SLACK = 1e-5  # of the domain's width


def stated_span(feature: Feature, domain: Span, limits: dict[str, Any]) -> Span:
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
    return Span(missing | cells, low, high, domain.whole)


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
        for end, limit, sign in ((span.low, domain.low, -1), (span.high, domain.high, 1)):
            step = 1 if domain.whole else max(abs(end), domain.high - domain.low) * LINEAR_SLACK
            if sign * (beyond := end + sign * step) <= sign * limit:
                yield Span(1, beyond, beyond)
