"""How far the domain's `up`, `down` and `order` let each feature move from a row's own value."""

import math
import sys
from collections.abc import Mapping, Sequence
from decimal import Context, Decimal
from typing import NamedTuple

from xenc_encoder.labels import Labels, listing
from xenc_schemas.domain import Limits, MoveLimit
from xenc_schemas.errors import DomainError
from xenc_schemas.model import Feature

_EXACT = Context(prec=1000)  # enough digits for the sum of any two doubles


class _Distance(NamedTuple):
    """An amount, or else a share of the row's value."""

    size: Decimal
    is_share: bool

    def at(self, own: Decimal) -> Decimal:
        if self.is_share:
            return _EXACT.multiply(self.size, own.copy_abs())
        return self.size


def _distance(step: MoveLimit | None) -> _Distance:
    if step is None:
        return _Distance(Decimal("Infinity"), is_share=False)
    if isinstance(step, str):
        return _Distance(Decimal(step.removesuffix("%").strip()).scaleb(-2, _EXACT), is_share=True)
    return _Distance(Decimal(repr(float(step))), is_share=False)


class Move:
    """One feature's limits on moving. A `frozen` feature may not change in any way."""

    def __init__(self, feature: Feature, limits: Limits) -> None:
        self._down, self._up = _distance(limits.down), _distance(limits.up)
        self.frozen = self._down.size == 0 and self._up.size == 0
        labels = Labels(feature)
        self._order = [int(labels.code(label)) for label in limits.order or ()]

    def ends(self, number: float) -> tuple[float, float]:
        """The least and greatest number within reach.

        The sums are of the decimals as they print, so 0.7 can rise by 0.1 to 0.8.
        """
        own = Decimal(repr(max(-sys.float_info.max, min(number, sys.float_info.max))))
        low = float(_EXACT.subtract(own, self._down.at(own)))
        high = float(_EXACT.add(own, self._up.at(own)))
        return min(low, number), max(high, number)

    def codes(self, code: int) -> list[int] | None:
        """The categories within reach, or None if this one has no place in the order."""
        if code not in self._order:
            return None
        place = self._order.index(code)
        return [
            other
            for position, other in enumerate(self._order)
            if -self._down.size <= position - place <= self._up.size
        ]


def moves_of(features: Sequence[Feature], domain: Mapping[str, Limits]) -> dict[int, Move]:
    """By position, the features whose moves the domain limits."""
    return {
        index: Move(feature, domain[feature.name])
        for index, feature in enumerate(features)
        if feature.name in domain and domain[feature.name].limits_moves
    }


def check_moves(feature: Feature, limits: Limits) -> None:
    """Raise DomainError unless `up`, `down` and `order` suit the feature."""
    name, steps = repr(feature.name), [limits.down, limits.up]
    if any(isinstance(step, float) and not math.isfinite(step) for step in steps):
        raise DomainError(f"{name} has an infinite up or down; leave that key out")
    if feature.categories is None:
        if limits.order is not None:
            raise DomainError(f"{name} is numeric, so it is in order already; leave order out")
        return
    if any(isinstance(step, str) or (step or 0) % 1 for step in steps):
        raise DomainError(f"{name} is categorical, so up and down are whole numbers of steps")
    if limits.order is not None:
        _check_order(feature, limits)
    elif limits.limits_moves and steps != [0, 0]:
        raise DomainError(f"{name} is categorical, so up and down need its order, from low to high")


def _check_order(feature: Feature, limits: Limits) -> None:
    name, labels = repr(feature.name), Labels(feature)
    seen = set()
    for label in limits.order or ():
        code = labels.code(label)
        if not code < labels.other:
            raise DomainError(
                f"the order of {name} has {label!r}, which is not a category that the model "
                f"knows; it has {listing(labels.categories)}"
            )
        if code in seen:
            raise DomainError(f"the order of {name} has {label!r} twice; keep one")
        seen.add(code)
    if not seen:
        raise DomainError(f"the order of {name} is empty; list its labels from low to high")
