"""CSV and its relatives: finding the header and the delimiter, then the rows."""

import csv
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO

from xenc.tables.columns import is_garbled
from xenc.tables.dialect import Dialect
from xenc.tables.sheets import HEADER_WITHIN, Sheet, Wanted, header_rank, in_chunks, trimmed
from xenc_schemas import limits
from xenc_schemas.errors import TableError

_DELIMITERS = (",", ";", "\t", "|")
_FIRST_STREAMED = 16  # rows, so that results follow a slow pipe closely


def allow_long_cells() -> None:
    """The csv module's limit is 128 kB a cell, and it has one limit for the whole process."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.RECORD_BYTES))


class _Opening:
    """The first lines of a text, read only as far as they are asked for."""

    def __init__(self, text: IO[str]) -> None:
        self.text = text
        self.lines: list[str] = []

    def cells(self, position: int, delimiter: str) -> list[str]:
        """The cells that start on a line. A quoted line break draws in further lines."""
        reader = csv.reader(self._lines_from(position), delimiter=delimiter, skipinitialspace=True)
        return next(reader, [])

    def _lines_from(self, position: int) -> Iterator[str]:
        yield from self.lines[position:]
        for line in islice(self.text, max(HEADER_WITHIN - len(self.lines), 0)):
            self.lines.append(line)
            yield line


def _find_header(opening: _Opening, wanted: Wanted) -> tuple[int, str]:
    """The header's position among the lines, and its delimiter."""
    best_rank, best = (0, 0), None
    for position in range(HEADER_WITHIN):
        splits = {delimiter: opening.cells(position, delimiter) for delimiter in _DELIMITERS}
        ranks = {delimiter: header_rank(cells, wanted) for delimiter, cells in splits.items()}
        delimiter = max(_DELIMITERS, key=lambda own: (ranks[own], len(splits[own])))
        if ranks[delimiter] > best_rank:
            best_rank, best = ranks[delimiter], (position, delimiter)
        if best_rank[0] >= wanted.width:
            break
    if best is None:
        raise TableError("the table is empty; it needs a header and a row")
    return best


def read(text: IO[str], wanted: Wanted, dialect: Dialect, *, piped: bool) -> Sheet:
    allow_long_cells()
    opening = _Opening(text)
    skipped, delimiter = _find_header(opening, wanted)
    first_line = opening.cells(skipped, delimiter)
    if "\0" in "".join(first_line) and not wanted.recognised(first_line):
        raise TableError(dialect.undecodable("this"))
    one_column = len(first_line) == 1
    point_is_usual = delimiter != ";" or one_column
    if one_column:
        delimiter = ";"  # so that a comma is a decimal mark

    records = _records(chain(opening.lines[skipped:], text), delimiter, skipped)
    line, names = next(records)
    header = None if any(map(is_garbled, names)) else wanted.implied_header(names)
    if header is None:
        header = trimmed(names)
    else:
        records = chain([(line, names)], records)
    rows = _rows(records, len(header), delimiter, one_column=one_column)
    # Other delimiters suggest decimal commas, which a longer first chunk is likelier to show.
    streamed = piped and (delimiter == "," or one_column)
    first_size = _FIRST_STREAMED if streamed else wanted.chunk_rows
    chunks = in_chunks(rows, first_size, wanted.chunk_rows)
    return Sheet(header, chunks, typed=False, point_is_usual=point_is_usual)


def _records(lines: Iterator[str], delimiter: str, skipped: int) -> Iterator[tuple[int, list[str]]]:
    """Each record's cells, with the line on which it starts."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = skipped + 1
    try:
        for cells in reader:
            yield line, cells
            line = skipped + reader.line_num + 1
    except csv.Error as cause:
        raise TableError(f"line {line}: {cause}; check the file's quotation marks there") from None


def _rows(
    records: Iterator[tuple[int, list[str]]], width: int, delimiter: str, *, one_column: bool
) -> Iterator[tuple[int, list[str]]]:
    """The records that are not empty. In a table of one column, "" is a missing value."""
    for line, cells in records:
        if not cells or not (one_column or cells[0].strip() or "".join(cells).strip()):
            continue
        if len(cells) != width and (len(cells) < width or "".join(cells[width:]).strip()):
            raise TableError(
                f"line {line} has {len(cells)} cells, and the header {width}; "
                f"remove the line, or quote any cell that holds {delimiter!r}"
            )
        yield line, cells
