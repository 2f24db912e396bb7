"""Which of a table's columns holds which feature."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from xenc.tables.dialect import Dialect, is_undecoded
from xenc.tables.numbers import is_number
from xenc.tables.ties import Ties
from xenc_encoder.combinations import untied
from xenc_encoder.families.registry import body_type
from xenc_encoder.labels import listing, name_key
from xenc_schemas.errors import TableError
from xenc_schemas.model import Feature, ModelRecord


class Match(NamedTuple):
    """For each feature, its columns: one, several for a one-hot group, or none if it is ignored.

    `names` are the features as the table spells them.
    """

    columns: list[list[int]]
    names: list[str]
    id_column: int | None


class Header:
    """Finds columns by name, allowing for case and spacing.

    A column that is spelt exactly as one of the `known` names never stands in for a similar name.
    """

    def __init__(self, names: Sequence[str], known: Collection[str], dialect: Dialect) -> None:
        self.names, self._known, self._dialect = names, set(known), dialect
        self._alike: dict[str, list[int]] = defaultdict(list)
        for position, name in enumerate(names):
            self._alike[name_key(name)].append(position)

    def find(self, name: str) -> int | None:
        alike = self._alike.get(name_key(name), [])
        found = [position for position in alike if self.names[position] == name]
        if not found:
            found = [position for position in alike if self.names[position] not in self._known]
        if len(found) > 1:
            raise TableError(
                f"columns {found[0] + 1} and {found[1] + 1} are both {name!r}; remove one"
            )
        return found[0] if found else None

    def lacks(self, absent: Sequence[str], purpose: str = "") -> TableError:
        message = f"there is no column {listing(absent)}{purpose}"
        if any(map(is_garbled, self.names)):
            return TableError(f"{message}, and {self._dialect.undecodable('the header')}")
        return TableError(f"{message}; add or rename it. The header has {listing(self.names)}")


def is_garbled(name: str) -> bool:
    """Whether a name was read in the wrong character set. UTF-16, read as UTF-8, has zeros."""
    return is_undecoded(name) or "\0" in name


class Layout:
    """What to read from a table: the model's features, and perhaps each row's id.

    `extra` is a column beside the model's, such as a target.
    """

    def __init__(
        self,
        model: ModelRecord,
        dialect: Dialect | None = None,
        *,
        extra: Feature | None = None,
        id_name: str | None = None,
    ) -> None:
        self.model, self.dialect = model, dialect or Dialect()
        self.extra, self.id_name = extra, id_name
        features = list(model.features)
        if extra is not None:
            features.append(extra)
        self.ties = Ties(features) if any(feature.tie for feature in features) else None
        #: The features as a table has them, before any are tied.
        self.features = untied(features)
        #: The header that a bare array stands under.
        self.in_order = tuple(name for f in self.features for name in f.columns or [f.name])
        self.width = len(self.in_order)
        self.chunk_rows = max(16, min(4096, 2**18 // len(self.features)))
        self.all_numeric = all(feature.categories is None for feature in self.features)
        self.sentinels = {
            index: feature.sentinel
            for index, feature in enumerate(self.features)
            if feature.sentinel is not None and body_type(model).reads_numbers
        }
        self._keys = {name_key(name) for name in self.in_order}
        self._keys.update(name_key(feature.name) for feature in self.features)
        self.match = lru_cache(maxsize=8)(self._match)
        self._with_ids: dict[str, Layout] = {}
        #: What `single.read` has prepared, by the keys of the mappings that it was given.
        self.row_readers: dict[tuple[Any, ...], Any] = {}

    def with_id(self, column: str | None) -> "Layout":
        """This layout, also reading each row's id from the named column."""
        if column is None:
            return self
        if column not in self._with_ids:
            self._with_ids[column] = Layout(
                self.model, self.dialect, extra=self.extra, id_name=column_name(column)
            )
        return self._with_ids[column]

    def recognised(self, header: Sequence[str]) -> int:
        return len(self._keys.intersection(map(name_key, header)))

    def implied_header(self, first_line: Sequence[str]) -> tuple[str, ...] | None:
        if self.recognised(first_line) or not all(map(is_number, first_line)):
            return None
        if [cell.strip() for cell in first_line] == [*map(str, range(len(first_line)))]:
            return None  # pandas' names for bare columns
        if self.model.named or len(first_line) != self.width:
            raise TableError(
                f"there is no header; add a first line that names {listing(self.in_order, 3)}"
            )
        return self.in_order

    def matched(self, header: tuple[str, ...]) -> Iterator[tuple[Feature, int]]:
        """Each column that is read, with its feature."""
        for feature, columns in zip(self.features, self.match(header).columns, strict=True):
            for column in columns:
                yield feature, column

    def _match(self, names: tuple[str, ...]) -> Match:
        header = Header(names, self.in_order, self.dialect)
        id_column = None
        if self.id_name is not None:
            id_column = header.find(self.id_name)
            if id_column is None:
                raise header.lacks([self.id_name], " for `id=`")
        if not self.model.named:
            header = self._named_by_position(header, id_column)
        columns = self._columns(header)

        spelt = [
            names[own[0]].strip() if len(own) == 1 and not feature.columns else feature.name
            for feature, own in zip(self.features, columns, strict=True)
        ]
        if len(set(spelt)) < len(spelt):
            spelt = [feature.name for feature in self.features]
        if header.names != names and self.recognised(spelt[: len(untied(self.model.features))]):
            # The table's x1 is the model's x0, so in a record that name alone would mislead.
            spelt = [
                f"{name} (column {position + 1})" if name != feature.name else name
                for position, (name, feature) in enumerate(zip(spelt, self.features, strict=True))
            ]
        return Match(columns, spelt, id_column)

    def _named_by_position(self, header: Header, id_column: int | None) -> Header:
        """For a model trained without names, the header with xenc's own names, in order."""
        wanted = self.in_order
        beside = {id_column}
        if self.extra is not None:
            wanted = wanted[:-1]
            beside.add(header.find(self.extra.name))
        positions = [position for position in range(len(header.names)) if position not in beside]
        given = [header.names[position] for position in positions]
        if self.recognised(given) and not _counts_from_one(given, wanted):
            return header
        if any(map(is_garbled, given)):
            raise TableError(self.dialect.undecodable("the header"))
        if len(given) != len(wanted) or not all(map(str.strip, given)):
            raise TableError(
                f"the model was trained without column names, so give exactly its "
                f"{len(wanted)} columns in order, or name them {listing(wanted, 3)}"
            )
        renamed = dict(zip(positions, wanted, strict=True))
        names = [renamed.get(position, name) for position, name in enumerate(header.names)]
        return Header(tuple(names), self.in_order, self.dialect)

    def _columns(self, header: Header) -> list[list[int]]:
        columns, absent = [], []
        for feature in self.features:
            members = {name: header.find(name) for name in feature.columns or ()}
            found = [position for position in members.values() if position is not None]
            if not members or len(found) < len(members):
                whole = header.find(feature.name)
                found = [] if whole is None else [whole]
            ignored = feature.categories == [] and feature.spans is None
            if not found and not ignored:
                lacking = [name for name, position in members.items() if position is None]
                absent += lacking or [feature.name]
            columns.append(found)
        if absent:
            raise header.lacks(absent)
        return columns


def _counts_from_one(given: Sequence[str], wanted: Sequence[str]) -> bool:
    """Whether a header is x1, x2, x3 where xenc's names for the columns are x0, x1, x2."""
    shifted = [re.sub(r"\d+$", lambda digits: str(int(digits[0]) + 1), name) for name in wanted]
    return shifted != list(wanted) and [*map(name_key, given)] == [*map(name_key, shifted)]


def column_name(label: object) -> str:
    """A frame's or mapping's label as a name. Levels are joined with spaces, as XGBoost does."""
    return " ".join(map(str, label)) if isinstance(label, tuple) else str(label)
