"""From a sheet's cells, as text or as values, to numbers, category codes and ids."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np

from xenc.tables import dtypes
from xenc.tables.categories import Categories
from xenc.tables.columns import Layout
from xenc.tables.dialect import is_undecoded, quoted
from xenc.tables.numbers import Contradicted, Numbers, Unreadable, joined_text
from xenc.tables.sheets import Chunk, Column, Sheet
from xenc_encoder.labels import is_missing, plain, shown
from xenc_runner.session.rows import Rows
from xenc_schemas.base import Floats, Value
from xenc_schemas.errors import TableError
from xenc_schemas.model import Feature

_Read = TypeVar("_Read")


class MisreadError(TableError):
    """The rows already given out were misread, so their results must not be kept."""


class Converter:
    """Converts the chunks of one table, with one decimal mark for them all.

    `again` gives the table's chunks from the start once more, to settle a number that could be
    read two ways. A pipe cannot do that.
    """

    def __init__(
        self, sheet: Sheet, layout: Layout, again: Callable[[], Iterable[Chunk]] | None = None
    ) -> None:
        self.sheet, self.layout, self._again = sheet, layout, again
        self.match = layout.match(sheet.header)
        self.numbers = Numbers(layout.dialect, point_is_usual=sheet.point_is_usual)
        self.categories: dict[int, Categories] = {}
        self._numeric_columns: list[int] = []
        for index, feature in enumerate(layout.features):
            columns = self.match.columns[index]
            one_hot = len(columns) == len(feature.columns or ())
            if feature.categories is not None and columns and not one_hot:
                self.categories[index] = Categories(feature, self.numbers, typed=sheet.typed)
            if index not in self.categories or not self.categories[index].textual:
                self._numeric_columns += columns
        self._number_types = dtypes.number_types(layout.features, self.match.columns, sheet.types)

    def __iter__(self) -> Iterator[Rows]:
        start = 0
        for chunk in self.sheet.chunks:
            yield self._rows(chunk, range(start, start + chunk.size))
            start += chunk.size

    def _rows(self, chunk: Chunk, positions: range) -> Rows:
        def each(column: int, cells: Column, read: Callable[[object], _Read]) -> list[_Read]:
            done: list[_Read] = []
            try:
                done.extend(map(read, cells))
            except Unreadable as cause:
                place = f"row {positions[len(done)]}"
                if chunk.lines:
                    place = f"line {chunk.lines[len(done)]} ({place})"
                error = MisreadError if isinstance(cause, Contradicted) else TableError
                name = self.sheet.header[column].strip()
                raise error(f"{place}, column {name!r}: {cause}") from None
            return done

        numeric = {column: chunk.column(column) for column in self._numeric_columns}
        self._settle_mark(numeric.values())

        def numbers_in(column: int) -> Floats:
            numbers = self._at_once(numeric[column])
            if numbers is None:
                numbers = np.array(each(column, numeric[column], self.numbers.read))
            return numbers

        ids = chunk.labels
        if (id_column := self.match.id_column) is not None:
            ids = each(id_column, chunk.column(id_column), self.read_id)
        numbers = np.full((chunk.size, len(self.layout.features)), np.nan)
        rows = Rows(positions, numbers, self.match.names, {}, {}, ids, self._number_types)
        for index, feature in enumerate(self.layout.features):
            columns = self.match.columns[index]
            if index in self.categories:
                categories = self.categories[index]
                labels = each(columns[0], chunk.column(columns[0]), categories.read)
                _fill_labels(rows, index, categories, labels)
            elif columns and feature.columns:
                members = np.array([numbers_in(column) for column in columns])
                numbers[:, index] = _one_hot_codes(feature, members, rows)
            elif columns:
                numbers[:, index] = numbers_in(columns[0])
        return without_sentinels(rows, self.layout)

    def read_id(self, cell: object) -> Value:
        if isinstance(cell, str) and is_undecoded(cell):
            raise Unreadable(self.layout.dialect.undecodable(quoted(cell)))
        if isinstance(cell, str) and not cell and not self.sheet.typed:
            return None
        return as_id(cell)

    def _settle_mark(self, columns: Iterable[Column]) -> None:
        doubtful = self._learn(columns)
        if not self.numbers.settles(doubtful) and self._again is not None:
            for chunk in self._again():
                self._learn(map(chunk.column, self._numeric_columns))
                if self.numbers.settles(doubtful):
                    return
            self._again = None  # the table has no more to show
        self.numbers.assume_usual(doubtful)

    def _learn(self, columns: Iterable[Column]) -> set[str]:
        doubtful: set[str] = set()
        for cells in columns:
            if not _holds_numbers(cells):
                doubtful |= self.numbers.learn(cells)
        return doubtful

    def _at_once(self, cells: Column) -> Floats | None:
        """The column's numbers, if no cell needs more than Python's own reading of it."""
        if _holds_numbers(cells):
            return np.asarray(cells, dtype=float)
        text = joined_text(cells)
        if text is None or "_" in text:
            return None
        if "." in text and self.numbers.mark != ".":
            return None
        if self.numbers.mark == "," and "," in text:
            cells = [cell.replace(",", ".") for cell in cells]
        try:
            return np.array([float(cell) if cell else math.nan for cell in cells])
        except ValueError:
            return None


def _holds_numbers(cells: Column) -> bool:
    return isinstance(cells, np.ndarray) and dtypes.is_numeric(cells.dtype)


def as_id(cell: object) -> Value:
    """Text and numbers as they are, and anything else, such as a date, as text."""
    if is_missing(cell):
        return None
    if isinstance(cell, tuple):  # a label with several levels
        return str(tuple(map(as_id, cell)))
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return str(cell)
    label = plain(cell)
    return shown(label) if isinstance(label, float) else label


def _fill_labels(rows: Rows, index: int, categories: Categories, labels: list[Value]) -> None:
    """Store a column's codes, and each label that its code would not give back."""
    codes = [categories.code(label) for label in labels]
    rows.numbers[:, index] = codes
    for row, original in enumerate(map(categories.original, labels, codes)):
        if original is not None:
            rows.originals[row, index] = original


def _one_hot_codes(feature: Feature, members: Floats, rows: Rows) -> Floats:
    """The category of each row of a one-hot group, whose columns are the rows of `members`."""
    ones = (members == 1).sum(axis=0)
    allows_none = len(feature.categories or ()) > len(members)
    valid = np.isin(members, (0, 1)).all(axis=0) & ((ones == 1) | (allows_none & (ones == 0)))
    for row in np.flatnonzero(~valid).tolist():
        rows.faults.setdefault(row, f"the columns of the group {feature.name!r} are not one-hot")
    codes = np.where(valid & (ones == 0), len(members), (members == 1).argmax(axis=0))
    return np.asarray(codes, dtype=float)


def without_sentinels(rows: Rows, layout: Layout) -> Rows:
    """Where the model has no cell for a feature's sentinel, that number becomes missing here."""
    for index, sentinel in layout.sentinels.items():
        rows.numbers[rows.numbers[:, index] == sentinel, index] = np.nan
    return rows
