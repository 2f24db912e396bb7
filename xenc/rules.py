"""Features and rules as users name them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from xenc.conditions import FeatureCondition, Parser, bounded, comma_separated, unquoted
from xenc.model import Model
from xenc_encoder.labels import Labels, is_missing, listing, name_key, plain
from xenc_runner.session.rows import Rows
from xenc_schemas.base import Floats, Mask, Value
from xenc_schemas.errors import UsageError, naming
from xenc_schemas.model import Feature
from xenc_schemas.ranges import Range, well_formed
from xenc_schemas.result import Explanation

#: A list of names, or one text with commas between them.
FeatureNames = str | Sequence[str]
#: Names, or names and conditions in one string, or each name mapped to None or a range.
Keep = str | Iterable[str] | Mapping[str, Any]


class Names:
    """Finds features by the model's spelling or the table's."""

    def __init__(self, features: Sequence[Feature], spelt: Sequence[str]) -> None:
        self.features, self.spelt = features, spelt
        self._exact = {name: index for index, name in enumerate(spelt)}
        self._exact |= {feature.name: index for index, feature in enumerate(features)}
        for index, name in enumerate(spelt):  # a table's own x1 comes before an unnamed model's
            if name.endswith(place := f" (column {index + 1})"):
                self._exact[name.removesuffix(place)] = index
        self._alike: dict[str, set[int]] = defaultdict(set)

    def find(self, name: str) -> int:
        if name in self._exact:
            return self._exact[name]
        if not self._alike:
            for known, index in self._exact.items():
                self._alike[name_key(known)].add(index)
        alike = self._alike.get(name_key(str(name)), set())
        if len(alike) == 1:
            return min(alike)
        raise UsageError(f"{name!r} is not a feature; the features are {listing(self.spelt)}")

    def _items(self, given: str | Iterable[str]) -> list[str]:
        """Text is a comma-separated list, in which a name with a comma goes in double quotes."""
        if not isinstance(given, str):
            return [str(item) for item in given]
        return [given] if given in self._exact else comma_separated(given)

    def positions(self, names: str | Iterable[str]) -> tuple[int, ...]:
        return tuple(
            self.find(name if name in self._exact else unquoted(name))
            for name in self._items(names)
        )

    def rule(self, keep: Keep, row: Rows | None = None) -> dict[int, Range | None]:
        """Each kept feature's range, or None for the row's value.

        Several conditions on one feature must all hold. `row` is the row that the rule is about.
        """
        unseen = {} if row is None else {index: own for (_, index), own in row.originals.items()}
        parser = Parser(self.features, self.find, unseen)
        conditions: list[FeatureCondition]
        if isinstance(keep, Mapping):
            conditions = [self._mapped(parser, name, given) for name, given in keep.items()]
        else:
            conditions = [found for item in self._items(keep) for found in parser.conditions(item)]
        ranges: dict[int, Range] = {}
        for index, allowed in conditions:
            if allowed is not None:
                ranges[index] = allowed.intersection(ranges.get(index, allowed))
        rule: dict[int, Range | None] = dict(ranges)
        for index, allowed in conditions:
            if allowed is None:
                rule[index] = None
        for index, allowed in ranges.items():
            if row is not None and rule[index] is None:
                inside = _inside(self.features[index], allowed, row.numbers[:, index])
                if not inside.all():
                    raise UsageError(f"the row's {self.spelt[index]!r} is outside the rule")
        return rule

    def _mapped(self, parser: Parser, name: str, given: Any) -> FeatureCondition:
        """None, `(low, high)`, labels, or a range in the form that records use."""
        index = self.find(name)
        if given is None:
            return index, None
        with naming(repr(name)):
            if isinstance(given, Mapping):
                return index, self._stated(parser, index, given)
            if self.features[index].categories is None:
                if np.shape(np.array(given, dtype=object)) != (2,):
                    raise UsageError("give it as (low, high), or None for the row's value")
                low, high = given
                return index, self._stated(parser, index, {"low": low, "high": high})
            is_one = isinstance(given, str) or not isinstance(given, Iterable)
            labels = [given] if is_one else given
            return index, parser.labelled(
                index, [None if is_missing(label) else plain(label) for label in labels]
            )

    def _stated(self, parser: Parser, index: int, given: Mapping[str, Any]) -> Range:
        try:
            plain_data = msgspec.to_builtins(dict(given), enc_hook=lambda value: value.tolist())
            allowed = Range.from_stated(well_formed(plain_data))
        except (AttributeError, ValueError) as cause:
            raise UsageError(str(cause)) from None
        if self.features[index].categories is None:
            if allowed.categories or allowed.other:
                raise UsageError("it is numeric; give its bounds, not categories")
            if allowed.categories is not None:
                return allowed
            return replace(bounded(allowed.low, allowed.high), missing=allowed.missing)
        if allowed.categories is None:
            raise UsageError("it is categorical; give its categories, not bounds")
        listed = parser.labelled(index, allowed.categories)
        return replace(listed, other=listed.other or allowed.other, missing=allowed.missing)


def names_of(model: Model, rows: Rows | None = None) -> Names:
    """The model's features, spelt as these rows have them, or else as the model does."""
    return Names(model.record.features, model.features if rows is None else rows.names)


def _inside(feature: Feature, allowed: Range, column: Floats) -> Mask:
    """Which of a column's numbers or category codes a range allows."""
    if allowed.categories is None:
        inside = (allowed.low <= column) & (column <= allowed.high)
    else:
        labels = Labels(feature)
        codes = [labels.code(label) for label in allowed.categories]
        if allowed.other:
            codes.append(labels.other)
        inside = np.isin(column, codes)
    return inside | (np.isnan(column) & allowed.missing)


def _only(feature: Feature, own: Value) -> Range:
    """The range of a single value."""
    if own is None:
        return Range(categories=(), missing=True)
    if feature.categories is not None:
        return Range(categories=(own,))
    if float(own) == feature.sentinel:  # a linear model's table holds its sentinel as missing
        return Range(float(own), float(own), missing=not feature.cuts)
    return Range(float(own), float(own))


def coverage(record: Explanation, names: Names, table: Floats) -> int:
    """How many of the table's rows the record's reason applies to."""
    covered = np.ones(len(table), dtype=bool)
    for name, own in zip(record.features, record.values, strict=True):
        index = names.find(name)
        feature = names.features[index]
        allowed = Range.from_stated(record.ranges[name]) if record.ranges else _only(feature, own)
        covered &= _inside(feature, allowed, table[:, index])
    for name, limit in (record.limits or {}).items():
        index = names.find(name)
        covered &= _inside(names.features[index], Range.from_stated(limit), table[:, index])
    return int(covered.sum())
