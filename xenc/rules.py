"""Features, rules and costs as users name them."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from xenc.conditions import NUMBER, both, parse_limits
from xenc.tables.numbers import Numbers, Unreadable
from xenc_encoder.files import parse_typed_json, read_bytes
from xenc_encoder.labels import Labels, find_features
from xenc_runner.session.questions import Rule
from xenc_runner.session.rows import Rows
from xenc_schemas.errors import UsageError, naming
from xenc_schemas.model import Feature
from xenc_schemas.result import Explanation

#: Names, or names and conditions in one string, or each name mapped to None or a range.
Keep = str | Iterable[str] | Mapping[str, Any]

_CONDITION = re.compile(
    rf"(?:(?P<low>{NUMBER})\s*(?P<from><=?)\s*)?(?P<name>.+?)\s*(?P<relation><=|>=|==|<|>|=)\s*(?P<value>.+)"
)


class Names:
    """Finds features by the model's spelling or the table's."""

    def __init__(self, features: Sequence[Feature], spelt: Sequence[str]) -> None:
        self.features, self.spelt = features, spelt

    def find(self, name: str) -> int:
        with suppress(UsageError):
            return find_features([feature.name for feature in self.features], [name])[0]
        return find_features(self.spelt, [name])[0]

    def split(self, names: str | Iterable[str]) -> list[str]:
        """A comma-separated list; a name that holds a comma goes in double quotes."""
        if not isinstance(names, str):
            return list(names)
        if names in self.spelt:
            return [names]
        return [
            name.strip()
            for name in next(csv.reader([names], skipinitialspace=True), [])
            if name.strip()
        ]

    def positions(self, names: str | Iterable[str]) -> tuple[int, ...]:
        return tuple(map(self.find, self.split(names)))

    def rule(self, keep: Keep) -> Rule:
        if isinstance(keep, Mapping):
            return {
                (index := self.find(name)): self._limits(index, own) for name, own in keep.items()
            }
        rule: dict[int, dict[str, Any] | None] = {}
        for item in self.split(keep):
            with suppress(UsageError):
                rule[self.find(item)] = None
                continue
            for condition in re.split(r"\s+(?:AND|and)\s+", item):
                index, limits = self._condition(condition)
                rule[index] = limits and both(rule.get(index) or {}, limits)
        return rule

    def _limits(self, index: int, given: Any) -> dict[str, Any] | None:
        if given is None or isinstance(given, Mapping):
            return None if given is None else dict(given)
        if self.features[index].categories is not None:
            return {"categories": [given] if isinstance(given, str) else list(given)}
        if not isinstance(given, Sequence) or len(given) != 2:
            raise UsageError(
                f"give {self.spelt[index]!r} as (low, high), or None for the row's value"
            )
        return {"low": given[0], "high": given[1]}

    def _condition(self, text: str) -> tuple[int, dict[str, Any] | None]:
        """`name`, `name <= 3`, `1 < name <= 3`, `name = label|label`, or a record's own words."""
        if parts := _CONDITION.fullmatch(text):
            index, words = self.find(parts["name"]), f"{parts['relation']} {parts['value']}"
        elif named := [name for name in self.spelt if text.startswith(f"{name} ")]:
            index, words = self.find(name := max(named, key=len)), text.removeprefix(name)
        else:
            return self.find(text), None
        limits = parse_limits(self.features[index], words.strip())
        if parts and parts["low"] is not None:
            lower = parse_limits(
                self.features[index], f"{parts['from'].replace('<', '>')} {parts['low']}"
            )
            limits = both(limits, lower)
        return index, limits

    def costs(self, given: Any) -> dict[int, float]:
        """From a mapping, or a JSON or CSV file of names and costs. Other features cost 1."""
        with naming("costs" if hasattr(given, "items") else given):
            pairs = given.items() if hasattr(given, "items") else _cost_file(Path(given))
            costs = {}
            for name, cost in pairs:
                if (
                    isinstance(cost, bool)
                    or not isinstance(cost, int | float | np.number)
                    or self.find(name) in costs
                ):
                    raise UsageError(f"give {name!r} one cost, as a number")
                costs[self.find(name)] = float(cost)
        return costs


def _cost_file(path: Path) -> list[tuple[str, Any]]:
    data = read_bytes(path, UsageError)
    if b"{" in data[:8] or path.suffix == ".json":
        document = parse_typed_json(data, UsageError)
        if not isinstance(document, dict):
            raise UsageError('costs map names to numbers, as in {"age": 2}')
        return list(document.items())
    try:
        text = data.decode("utf-8-sig")
        delimiter = max(";\t,", key=text.partition("\n")[0].count)
        rows = [
            row
            for row in csv.reader(io.StringIO(text), delimiter=delimiter)
            if "".join(row).strip()
        ]
        rows = rows[bool(rows) and rows[0][-1].strip().lower() in ("cost", "costs", "weight") :]
        numbers = Numbers(None, point_is_usual=delimiter != ";")
        numbers.learn(row[-1] for row in rows)
        return [(name, numbers.read(cost)) for name, cost in rows]
    except (Unreadable, ValueError, csv.Error) as cause:
        raise UsageError(
            f"each line needs a feature and its cost, under the header feature,cost ({cause})"
        ) from None


def coverage(record: Explanation, names: Names, table: Rows) -> int:
    """How many of the table's rows the record's reason applies to."""
    covered = np.ones(len(table.numbers), dtype=bool)
    for name, own in zip(record.features, record.values, strict=True):
        index = names.find(name)
        feature, column = names.features[index], table.numbers[:, index]
        only = {"categories": [own] * (own is not None), "other": False, "missing": own is None}
        limits: dict[str, Any] = record.ranges[name] if record.ranges else only
        if "categories" not in limits:
            low, high = limits["low"], limits["high"]
            inside = (column >= (-np.inf if low is None else low)) & (
                column <= (np.inf if high is None else high)
            )
        elif feature.categories is None:
            inside = np.isin(column, [*map(float, limits["categories"])])
        else:
            labels = Labels(feature)
            inside = np.isin(
                column, [*map(labels.code, limits["categories"]), *[labels.other] * limits["other"]]
            )
        covered &= inside | (np.isnan(column) & limits["missing"])
    covered[list(table.faults)] = False
    return int(covered.sum())
