"""A record holds only some of its row's values. These are stand-ins for the rest."""

import math

import numpy as np

from xenc_encoder.labels import shown
from xenc_runner.session.display import Display
from xenc_schemas.base import Value
from xenc_schemas.ranges import Range


def any_point(display: Display) -> list[Value]:
    """A value of the domain for each feature."""
    grid, domain = display.grid, display.problem.domain
    numbers = np.clip(0, *grid.spans(domain))[grid.first_cells(domain.cells)]
    return [display.value(*pair) for pair in enumerate(numbers.tolist())]


def value_within(display: Display, feature: int, limit: Range, usual: Value) -> Value:
    """A value within a limit. Where the limit leaves the domain, the row is at that end of it."""
    if limit.categories is not None:
        if limit.categories:
            return limit.categories[0]
        labels = display.grid.features[feature].categories or []
        return display.value(feature, len(labels) if limit.other else math.nan)

    if limit.high > display.problem.domain.high[feature]:
        return shown(limit.high)
    finite = [end for end in (limit.low, limit.high) if math.isfinite(end)]
    return finite[0] if finite else usual
