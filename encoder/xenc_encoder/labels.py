"""Between a feature's values as people write them and the numbers that stand for them."""

import math
from bisect import bisect_right
from collections.abc import Sequence

import numpy as np

from xenc_schemas.base import Label, Value
from xenc_schemas.errors import UsageError, XencError
from xenc_schemas.model import Feature

OTHER = "<other>"


def plain(label: object) -> Label:
    """A library's label as a plain Python value."""
    value = label.item() if isinstance(label, np.generic) else label
    return value if isinstance(value, Label) else str(value)


def is_missing(value: object) -> bool:
    """Whether it is None, NaN or pandas' NA."""
    if isinstance(value, float | np.floating):
        return math.isnan(value)
    return value is None or type(value).__name__ == "NAType"


def name_key(name: str) -> str:
    """What spellings of one name share: case, stray spaces and LightGBM's underscores aside."""
    return "_".join(name.replace("_", " ").split()).casefold()


def find_features(
    names: Sequence[str], wanted: Sequence[str], error: type[XencError] = UsageError
) -> list[int]:
    """Positions by exact name, or else by the one name that differs only in spelling."""
    positions = {name: index for index, name in enumerate(names)}
    for name in wanted:
        if name not in positions:
            alike = [i for i, known in enumerate(names) if name_key(known) == name_key(str(name))]
            if len(alike) != 1:
                raise error(f"{name!r} is not a feature; the features are {listing(names)}")
            positions[name] = alike[0]
    return [positions[name] for name in wanted]


def listing(items: Sequence[object], most: int = 12) -> str:
    words = ", ".join(map(repr, items[:most]))
    return f"{words}, ..." if len(items) > most else words


class Labels:
    """The categories of one feature. The code after the last stands for any other label."""

    def __init__(self, feature: Feature) -> None:
        self.categories = feature.categories or []
        self.spans = feature.spans
        self.other = len(self.categories)
        self._codes = {label: code for code, label in enumerate(self.categories)}
        self._starts = [start for start, _ in self.spans or []]

    def code(self, label: Value) -> float:
        if label is None or is_missing(label):
            return math.nan
        if self.spans is None or isinstance(label, str):
            return self._codes.get(label, self.other)
        code = bisect_right(self._starts, label) - 1
        return code if code >= 0 and label < self.spans[code][1] else self.other

    def label(self, code: float) -> Value:
        """The label with this code; for "any other", one that is not among the categories."""
        if math.isnan(code):
            return None
        if code < self.other:
            return self.categories[int(code)]
        if all(not isinstance(label, str) for label in self.categories):
            return int(max([-1, *map(float, self.categories)])) + 1
        unseen = OTHER
        while unseen in self._codes:
            unseen += "*"
        return unseen


def shown(number: float) -> Value:
    """A number as a record holds it. JSON has no infinity, so that is text."""
    if math.isfinite(number):
        return number
    return None if math.isnan(number) else str(number)
