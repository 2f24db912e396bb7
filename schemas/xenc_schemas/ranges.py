"""The values that a rule allows one feature."""

import math
from dataclasses import dataclass
from typing import Self, TypedDict

import msgspec

from xenc_schemas.base import Label


class StatedRange(TypedDict, total=False):
    """A range as a record holds it: `low`, `high` and `missing`, or else `categories`, `other`
    and `missing`. An unbounded end is None.
    """

    low: float | None
    high: float | None
    categories: list[Label]
    other: bool
    missing: bool


def well_formed(given: object) -> StatedRange:
    """Plain data as a stated range. Raises ValueError, as a stray key must not pass unread."""
    try:
        stated = msgspec.convert(given, StatedRange)
    except msgspec.ValidationError as cause:
        raise ValueError(f"a range is malformed: {cause}") from None
    assert isinstance(given, dict)
    keys = (
        ("categories", "other", "missing") if "categories" in stated else ("low", "high", "missing")
    )
    if stray := given.keys() - keys:
        raise ValueError(f"a range with {', '.join(keys)} cannot also have {min(stray)!r}")
    allowed = Range.from_stated(stated)
    if not allowed.low <= allowed.high:
        raise ValueError(f"a range cannot run from {allowed.low} to {allowed.high}")
    return stated


@dataclass(frozen=True)
class Range:
    """The numbers from `low` to `high`, both included, or the `categories` if they are given.

    `other` allows any label that the model has not seen. A numeric feature that can only be
    missing has no categories: an empty tuple.
    """

    low: float = -math.inf
    high: float = math.inf
    categories: tuple[Label, ...] | None = None
    other: bool = False
    missing: bool = False

    @classmethod
    def from_stated(cls, stated: StatedRange) -> Self:
        missing = stated.get("missing", False)
        if "categories" in stated:
            other = stated.get("other", False)
            return cls(categories=tuple(stated["categories"]), other=other, missing=missing)
        low, high = stated.get("low"), stated.get("high")
        return cls(
            low=-math.inf if low is None else low,
            high=math.inf if high is None else high,
            missing=missing,
        )

    def stated(self) -> StatedRange:
        if self.categories is not None:
            listed = list(self.categories)
            return {"categories": listed, "other": self.other, "missing": self.missing}
        return {
            "low": self.low if math.isfinite(self.low) else None,
            "high": self.high if math.isfinite(self.high) else None,
            "missing": self.missing,
        }

    def intersection(self, second: "Range") -> "Range":
        """The values that two ranges of one feature both allow."""
        missing = self.missing and second.missing
        if self.categories is None and second.categories is None:
            low, high = max(self.low, second.low), min(self.high, second.high)
            if low <= high:
                return Range(low, high, missing=missing)
        shared = tuple(own for own in self.categories or () if own in (second.categories or ()))
        return Range(categories=shared, other=self.other and second.other, missing=missing)
