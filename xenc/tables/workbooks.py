"""Excel workbooks, through openpyxl."""

import datetime
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import islice
from typing import IO, Any

from xenc.extras import optional
from xenc.tables.numbers import Unreadable
from xenc.tables.sheets import HEADER_WITHIN, Sheet, Wanted, header_rank, in_chunks, trimmed
from xenc_encoder.labels import listing
from xenc_schemas.errors import TableError, XencError

_PADDED = re.compile("00+")  # the number format that shows leading zeros


class Uncomputed:
    """A formula whose value the file does not hold. It is not a missing value."""

    def __str__(self) -> str:
        """Every reader asks for the text of a cell that is no number, so all of them stop here."""
        raise Unreadable(
            "the cell holds a formula without its value; open the file in a spreadsheet and save it"
        )

    __repr__ = __str__


def read(stream: IO[bytes], wanted: Wanted) -> Sheet:
    """The visible sheet whose header holds the most wanted names."""
    book = _open(stream, values=False)
    with_values = cache(lambda: _open(stream, values=True))  # only needed for formulas

    found = []
    for page in book.worksheets:
        if page.sheet_state == "visible":
            opening = islice(_lines(page, with_values), HEADER_WITHIN)
            texts = [(line, _as_names(cells)) for line, cells in opening]
            if texts:
                line, names = max(texts, key=lambda pair: header_rank(pair[1], wanted))
                found.append((header_rank(names, wanted), page, line, names))
    if not found:
        raise TableError("the workbook is empty; it needs a header and a row")
    rank, page, header_line, names = max(found, key=lambda entry: entry[0])
    rivals = [other.title for other_rank, other, _, _ in found if other_rank == rank]
    if len(rivals) > 1 and (rank[0] or rank[1]) >= wanted.width:
        raise TableError(
            f"the sheets {listing(rivals)} each hold such a table; hide or remove all but one"
        )

    margin = next((position for position, name in enumerate(names) if name), 0)
    header = trimmed(names[margin:])
    implied = wanted.implied_header(header)
    first_line = header_line if implied else header_line + 1

    def rows() -> Iterator[tuple[int, Sequence[Any]]]:
        for line, cells in _lines(page, with_values):
            if line >= first_line:
                own = cells[margin : margin + len(header)]
                if any(cell is not None for cell in own):
                    yield line, own + [None] * (len(header) - len(own))

    chunks = in_chunks(rows(), wanted.chunk_rows, wanted.chunk_rows)
    return Sheet(implied or header, chunks, typed=False)


@contextmanager
def _parsing() -> Iterator[None]:
    """openpyxl has no error class of its own."""
    try:
        yield
    except (XencError, MemoryError):
        raise
    except Exception as cause:
        raise TableError(
            f"this is not a readable .xlsx workbook ({cause}); save it again as .xlsx or CSV"
        ) from None


def _open(stream: IO[bytes], *, values: bool) -> Any:
    openpyxl = optional("openpyxl", "tables")
    with _parsing(), warnings.catch_warnings(action="ignore"):
        return openpyxl.load_workbook(stream, read_only=True, data_only=values)


def _lines(page: Any, with_values: Callable[[], Any]) -> Iterator[tuple[int, list[Any]]]:
    """The lines that are not empty, each with its number."""
    computed: Iterator[Any] | None = None
    with _parsing():
        for line, cells in enumerate(_all_rows(page, 1), 1):
            if computed is None and any(cell.data_type == "f" for cell in cells):
                computed = _all_rows(with_values()[page.title], line)
            if computed is None:
                values = [_value(cell) for cell in cells]
            else:
                values = [*map(_result, cells, next(computed))]
            if any(value is not None for value in values):
                yield line, values


def _all_rows(page: Any, first: int) -> Iterator[Any]:
    page.reset_dimensions()  # some programs state a size that would cut rows off
    rows = page.iter_rows(min_row=first)
    while True:
        with warnings.catch_warnings(action="ignore"):  # of styling, which does not matter here
            row = next(rows, None)
        if row is None:
            return
        yield row


def _result(cell: Any, computed: Any) -> Any:
    if cell.data_type == "f" and computed.value is None and computed.data_type == "n":
        return Uncomputed()
    return _value(computed)


def _value(cell: Any) -> Any:
    """A cell's value; as text where a label or an id is spelt otherwise than its number."""
    value = cell.value
    if isinstance(value, str):
        return value if value.strip() else None
    if type(value) is int and value >= 0 and _PADDED.fullmatch(cell.number_format):
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date()
    return value


def _as_names(cells: list[Any]) -> list[str]:
    return ["" if cell is None or isinstance(cell, Uncomputed) else str(cell) for cell in cells]
