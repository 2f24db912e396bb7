"""What must hold of a change's own figures, whether it is certified or solved again."""

import math
from collections.abc import Iterable, Sequence

from xenc_runner.verify.checker.semantics import Span, listed_cells, missing_cell, require
from xenc_schemas.model import Feature
from xenc_schemas.ranges import Range
from xenc_schemas.recourse import Alternative

_SHORTENING = 1e-3  # to be short, a number may go this share of its range past the cheapest
_SHORTFALL = 1e-5  # the share of a cost that its bound may give up, and again for each formula
_ROUNDING = 1e-12  # of a step's weight


def require_cheapest(
    plan: Alternative, features: Sequence[Feature], steps: Iterable[tuple[float, bool]]
) -> None:
    """The lower bound proves a change the cheapest only if the cost is close to it.

    Each step is its weight, and whether its number may have been shortened.
    """
    formulas = sum(bool(feature.formula) for feature in features)
    leeway = math.fsum(
        weight * (_ROUNDING + (_SHORTENING if shortened else 0)) for weight, shortened in steps
    )
    most = plan.lower_bound * (1 + _SHORTFALL * (1 + formulas)) + leeway
    require(plan.cost <= most, "it costs more than its lower bound, so a cheaper change may exist")


def require_allowed(feature: Feature, stated: Range, allowed: Span) -> None:
    """Proofs cover only the allowed values, so a step's range must promise no others."""
    if stated.categories is None:
        cells = missing_cell(feature) if stated.missing else 0
        is_inside = allowed.low <= stated.low and stated.high <= allowed.high
    else:
        cells, is_inside = listed_cells(feature, stated), True
    require(is_inside and not cells & ~allowed.cells, "a range has values that are not allowed")
