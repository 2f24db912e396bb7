"""The domain file: what a free feature may be."""

from typing import Literal

from xenc_schemas.base import Label, Record


class Limits(Record, frozen=True):
    """Limits on one feature. An absent key leaves whatever the model accepts."""

    low: float | None = None
    high: float | None = None
    integer: bool = False
    categories: list[Label] | None = None
    missing: bool | None = None


class Group(Record, frozen=True):
    """Ready-made one-hot columns that are one feature. `none` allows all to be 0."""

    columns: list[str]
    none: bool = False


class Domain(Record, frozen=True):
    """Limits by feature name."""

    version: Literal[1] = 1
    features: dict[str, Limits] = {}
    groups: dict[str, Group] = {}
