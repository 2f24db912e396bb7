"""The domain file: what a free feature may be."""

from collections.abc import Mapping
from typing import Annotated, Literal

from msgspec import Meta

from xenc_schemas.base import Label, Record

#: How far a feature may move: an amount, or a share of the row's value such as "10%".
MoveLimit = (
    Annotated[float, Meta(ge=0)] | Annotated[str, Meta(pattern=r"^[0-9]{1,20}(\.[0-9]{1,20})? ?%$")]
)


class Limits(Record, frozen=True):
    """Limits on one feature. An absent key leaves whatever the model accepts.

    `up` and `down` say how far it may move from a row's own value. For a categorical feature they
    count steps along `order`, which lists labels from low to high.
    """

    low: float | None = None
    high: float | None = None
    integer: bool = False
    categories: list[Label] | None = None
    missing: bool | None = None
    up: MoveLimit | None = None
    down: MoveLimit | None = None
    order: list[Label] | None = None

    @property
    def limits_moves(self) -> bool:
        return self.up is not None or self.down is not None


class Group(Record, frozen=True):
    """Ready-made one-hot columns that are one feature. `none` allows all to be 0."""

    columns: list[str]
    none: bool = False


class TiedColumns(Record, frozen=True):
    """Columns that take only the combinations seen in a table. A bare list is short for this."""

    columns: list[str]


class Domain(Record, frozen=True):
    """Limits by feature name."""

    version: Literal[1, 2] = 2
    features: dict[str, Limits] = {}
    groups: dict[str, Group] = {}
    ties: dict[str, TiedColumns | list[str]] = {}


def version_of(domain: Mapping[str, Limits]) -> Literal[1, 2]:
    """The first version of the formats that can hold these limits."""
    if any(own.limits_moves or own.order is not None for own in domain.values()):
        return 2
    return 1
