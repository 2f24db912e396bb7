"""Between a tied feature and the table's columns behind it."""

from collections.abc import Sequence

import numpy as np

from xenc_encoder.labels import Labels, shown
from xenc_schemas.base import Floats, Value
from xenc_schemas.model import Feature, Tie


def untied(features: Sequence[Feature]) -> list[Feature]:
    """The features as a table has them: each tie's members, back in their places."""
    columns = [feature for feature in features if feature.tie is None]
    placed: list[tuple[int, Feature]] = []
    for feature in features:
        if feature.tie is not None:
            placed += zip(feature.tie.positions, feature.tie.members, strict=True)
    for position, member in sorted(placed, key=lambda pair: pair[0]):
        columns.insert(position, member)
    return columns


def values_of(members: Sequence[Feature], numbers: Sequence[float]) -> list[Value]:
    """One combination, from its numbers and category codes."""
    return [
        shown(number) if member.categories is None else Labels(member).label(number)
        for member, number in zip(members, numbers, strict=True)
    ]


def numbers_of(tie: Tie) -> Floats:
    """A row of numbers and category codes for each combination."""
    columns = []
    for member, values in zip(tie.members, zip(*tie.combinations, strict=True), strict=True):
        columns.append(values if member.categories is None else [*map(Labels(member).code, values)])
    return np.array(columns, dtype=float).T
