"""Which of a table's columns holds which feature."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from xenc_encoder.labels import listing, name_key
from xenc_schemas.errors import TableError
from xenc_schemas.model import Feature, Linear, Model

Mark = Literal[".", ","]


class Match(NamedTuple):
    """For each feature, its columns: one, several for a one-hot group, or none if it is ignored."""

    columns: list[list[int]]
    names: list[str]


class Layout:
    """What to read from a table. `extra` is a column beside the model's, such as a target."""

    def __init__(
        self, model: Model, *, decimal: Mark | None = None, extra: Feature | None = None
    ) -> None:
        self.model, self.decimal, self.extra = model, decimal, extra
        self.features = [*model.features, *([extra] if extra else [])]
        self.plain = all(feature.categories is None for feature in self.features)
        self.sentinels = {
            index: feature.sentinel
            for index, feature in enumerate(self.features)
            if feature.sentinel is not None and isinstance(model.body, Linear)
        }
        self.keys = {name_key(name) for f in self.features for name in (f.name, *(f.columns or ()))}
        self.match = lru_cache(maxsize=8)(self._match)

    def recognised(self, header: Sequence[str]) -> int:
        return len(self.keys.intersection(map(name_key, header)))

    def in_order(self) -> tuple[str, ...]:
        """The header that a bare array stands under."""
        return tuple(name for f in self.features for name in f.columns or [f.name])

    def _match(self, header: tuple[str, ...]) -> Match:
        wanted = self.in_order()
        own = [
            name
            for name in header
            if self.extra is None or name_key(name) != name_key(self.extra.name)
        ]
        positional = not self.model.named and not self.recognised(own)
        if positional and len(own) == len(wanted) - bool(self.extra) and all(map(str.strip, own)):
            renamed = iter(wanted)
            found = self._by_name(
                tuple(next(renamed) if name in own else name for name in header), header
            )
            if len(set(found.names)) == len(found.names):
                return found
        if positional:
            raise TableError(
                f"the model was trained without column names, so give exactly its "
                f"{len(self.model.features)} columns in order, or name them {listing(wanted, 3)}"
            )
        return self._by_name(header, header)

    def _by_name(self, header: tuple[str, ...], spelt: tuple[str, ...]) -> Match:
        alike = defaultdict(list)
        for position, name in enumerate(header):
            alike[name_key(name)].append(position)
        exact = set(self.in_order())

        def find(name: str) -> list[int]:
            found = alike[name_key(name)]
            found = [p for p in found if header[p] == name] or [
                p for p in found if header[p] not in exact
            ]
            if len(found) > 1:
                raise TableError(
                    f"columns {found[0] + 1} and {found[1] + 1} are both {name!r}; remove one"
                )
            return found

        columns, names, absent = [], [], []
        for feature in self.features:
            members = [find(name) for name in feature.columns or ()]
            found = (
                [member[0] for member in members]
                if members and all(members)
                else find(feature.name)
            )
            if not found and (feature.categories != [] or feature.spans is not None):
                absent += [
                    n for n, m in zip(feature.columns or (), members, strict=True) if not m
                ] or [feature.name]
            columns.append(found)
            names.append(
                spelt[found[0]].strip() if len(found) == 1 and not members else feature.name
            )
        if absent:
            raise TableError(
                f"there is no column {listing(absent)}; add or rename it. "
                f"The header has {listing(header)}"
            )
        return Match(
            columns, names if len(set(names)) == len(names) else [f.name for f in self.features]
        )
