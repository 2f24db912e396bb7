"""Small tables that go beside the rows, such as costs or wording. They are read like any other."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from xenc.tables import files, frames
from xenc.tables.columns import Header
from xenc.tables.dialect import Dialect, is_undecoded, quoted
from xenc.tables.numbers import Numbers, Unreadable, is_number
from xenc.tables.sheets import Sheet
from xenc_encoder.labels import is_missing, name_key
from xenc_schemas.errors import TableError, naming


class Field(NamedTuple):
    """A column of a side table. A `required` one must be there, with no cell empty."""

    name: str
    numeric: bool = False
    required: bool = True
    synonyms: tuple[str, ...] = ()


class Entry(NamedTuple):
    """A row: where it is, for messages, and each field's text or number, or None if empty."""

    place: str
    cells: Mapping[str, Any]


def read_side(table: Any, fields: Sequence[Field], dialect: Dialect | None = None) -> list[Entry]:
    """The rows of a file, a frame, a mapping of columns or a list of mappings. There must be one.

    Fields are found by name, in any order, among any other columns. The first field is the key,
    which may have any title if no other column could be it. A file of just the required fields in
    order needs no header, if a number shows that its first line is data.
    """
    wanted, dialect = _Wanted(fields), dialect or Dialect()
    if not isinstance(table, str | os.PathLike):
        return _entries(frames.plain_sheet(table), fields, dialect)
    with naming(files.title(Path(table))), files.opened(Path(table), wanted, dialect) as sheet:
        return _entries(sheet, fields, dialect)


class _Wanted:
    chunk_rows = 4096

    def __init__(self, fields: Sequence[Field]) -> None:
        self.required = [field for field in fields if field.required]
        self.width = len(self.required)
        self._spellings = [{*map(name_key, (field.name, *field.synonyms))} for field in fields]

    def recognised(self, header: Sequence[str]) -> int:
        if self.implied_header(header):  # a feature may itself be called "cost"
            return 0
        keys = set(map(name_key, header))
        return sum(not keys.isdisjoint(spellings) for spellings in self._spellings)

    def implied_header(self, first_line: Sequence[str]) -> tuple[str, ...] | None:
        if len(first_line) != self.width:
            return None
        pairs = zip(self.required, first_line, strict=True)
        numeric = [cell for field, cell in pairs if field.numeric]
        if numeric and all(cell.strip() and is_number(cell) for cell in numeric):
            return tuple(field.name for field in self.required)
        return None


def _positions(names: Sequence[str], fields: Sequence[Field], dialect: Dialect) -> dict[Field, int]:
    header = Header(names, [field.name for field in fields], dialect)
    positions = {}
    for field in fields:
        for name in (field.name, *field.synonyms):
            if (position := header.find(name)) is not None:
                positions[field] = position
                break
    left_over = set(range(len(names))) - set(positions.values())
    if positions and fields[0] not in positions and len(left_over) == 1:
        positions[fields[0]] = left_over.pop()
    if absent := [field.name for field in fields if field.required and field not in positions]:
        raise header.lacks(absent)
    return positions


def _entries(sheet: Sheet, fields: Sequence[Field], dialect: Dialect) -> list[Entry]:
    positions = _positions(sheet.header, fields, dialect)
    lines: list[int] = []
    columns: dict[Field, list[Any]] = {field: [] for field in positions}
    for chunk in sheet.chunks:
        lines += chunk.lines
        for field, position in positions.items():
            columns[field].extend(chunk.column(position))
    if not columns[fields[0]]:
        raise TableError("the table has a header but no rows")

    numeric = [cell for field, cells in columns.items() if field.numeric for cell in cells]
    numbers = _numbers(numeric, dialect, point_is_usual=sheet.point_is_usual)
    entries = []
    for row in range(len(columns[fields[0]])):
        place = f"line {lines[row]}" if lines else f"row {row}"
        cells = dict.fromkeys(field.name for field in fields)
        for field, column in columns.items():
            try:
                cells[field.name] = _cell(column[row], field, numbers)
            except Unreadable as cause:
                raise TableError(f"{place}, column {field.name!r}: {cause}") from None
        entries.append(Entry(place, cells))
    return entries


def _numbers(cells: list[Any], dialect: Dialect, *, point_is_usual: bool) -> Numbers:
    """The user's decimal mark was meant for the rows, so this table's own cells may overrule it."""
    numbers = Numbers(replace(dialect, decimal=None), point_is_usual=point_is_usual)
    doubtful = numbers.learn(cells)
    if dialect.decimal is not None and numbers.mark in (None, dialect.decimal):
        return Numbers(dialect, point_is_usual=point_is_usual)
    numbers.assume_usual(doubtful)
    return numbers


def _cell(cell: Any, field: Field, numbers: Numbers) -> str | float | None:
    value: str | float | None
    if field.numeric:
        number = numbers.read(cell)
        value = None if math.isnan(number) else number
    else:
        value = None if is_missing(cell) else str(cell).strip() or None
        if value is not None and is_undecoded(value):
            raise Unreadable(numbers.dialect.undecodable(quoted(value)))
    if value is None and field.required:
        raise Unreadable("the cell has no value; fill it in, or remove the row")
    return value
