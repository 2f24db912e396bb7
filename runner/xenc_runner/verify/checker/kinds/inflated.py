"""An inflated record: an abductive one that holds over its ranges, none of which can grow."""

from xenc_runner.verify.checker import semantics
from xenc_runner.verify.checker.evidence import Evidence
from xenc_runner.verify.checker.families.interface import Family
from xenc_runner.verify.checker.kinds.abductive import check_reason
from xenc_runner.verify.checker.semantics import Span, missing_cell, require, with_span
from xenc_schemas.model import Feature
from xenc_schemas.ranges import Range


def check(evidence: Evidence) -> set[str]:
    family, features, domain = evidence.family, evidence.features, evidence.region
    stated = evidence.record.ranges or {}
    require(stated.keys() == set(evidence.record.features), "its ranges are not its features'")
    box = list(domain)
    for f in evidence.kept:
        box[f] = _span(family, features[f], domain[f], Range.from_stated(stated[evidence.names[f]]))
    require(semantics.holds_point(features, box, evidence.row), "a range leaves out the row")
    for f in evidence.kept:
        for addition in _additions(family, features[f], domain[f], box[f]):
            maximal = evidence.breaks(with_span(box, f, addition))
            require(maximal, f"nothing shows that the range of {evidence.names[f]!r} is maximal")
    return check_reason(evidence, box) | {"ranges"}


def _span(family: Family, feature: Feature, domain: Span, allowed: Range) -> Span:
    cells = missing_cell(feature) if allowed.missing else 0
    if allowed.categories is None:
        require(feature.categories is None, "a category has bounds")
        low, high = float(allowed.low), float(allowed.high)
        cells |= semantics.cells_between(feature, low, high, domain.whole) & domain.cells
        span = Span(cells, low, high, domain.whole)
        family.check_range(feature, domain, span)
        return span
    return Span(semantics.listed_cells(feature, allowed))


def _additions(family: Family, feature: Feature, domain: Span, span: Span) -> list[Span]:
    """The least additions that would enlarge a range."""
    missing = missing_cell(feature)
    every_cell = (1 << position for position in range(feature.cell_count))
    spare = [cell for cell in every_cell if cell & domain.cells and not cell & span.cells]
    held = span.cells & ~missing
    if feature.categories is not None or not held:
        return [domain._replace(cells=cell) for cell in spare]
    # An interval can take in only the next cell on either side, or missing values.
    below = [cell for cell in spare if cell < held]
    above = [cell for cell in spare if held < cell < missing]
    adjacent = [*below[-1:], *above[:1]]
    if missing in spare:
        adjacent.append(missing)
    additions = [domain._replace(cells=cell) for cell in adjacent]
    return additions + family.extensions(feature, domain, span)
