"""CSV, TSV and Parquet files, and standard input, a chunk at a time."""

import csv
import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from xenc.extras import optional
from xenc.tables import frames
from xenc.tables.cells import Converter
from xenc.tables.columns import Layout
from xenc.tables.numbers import Numbers, Unreadable
from xenc_encoder.labels import listing
from xenc_runner.session.rows import Rows
from xenc_schemas.errors import TableError, naming

_DELIMITERS = (",", ";", "\t", "|")
_HEADER_WITHIN = 100  # lines
_FIRST_STREAMED = 16  # rows, so that results follow a slow pipe closely


def read(path: Path, layout: Layout) -> Iterator[Rows]:
    piped = str(path) == "-"
    with naming("standard input" if piped else path), ExitStack() as stack:
        try:
            stream: Any = sys.stdin.buffer if piped else stack.enter_context(path.open("rb"))
            if not hasattr(stream, "peek"):
                stream = io.BufferedReader(stream)
            magic = stream.peek(4)[:4]
            if magic == b"PAR1":
                yield from _parquet(io.BytesIO(stream.read()) if piped else stream, layout)
                return
            if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
                raise TableError("this is a workbook or an archive; save the sheet as CSV UTF-8")
            if magic.startswith(b"\x1f\x8b"):
                stream = gzip.GzipFile(fileobj=stream)
            text = io.TextIOWrapper(stream, encoding="utf-8-sig", newline="")
            stack.callback(text.detach)
            yield from _delimited(text, layout, piped=piped)
        except UnicodeDecodeError as cause:
            raise TableError(
                f"this is not UTF-8 text ({cause.reason}); save it as CSV UTF-8"
            ) from None
        except (OSError, EOFError, zlib.error, csv.Error) as cause:
            raise TableError(
                f"{getattr(cause, 'strerror', None) or cause}; check the file"
            ) from None


def _parquet(stream: IO[bytes], layout: Layout) -> Iterator[Rows]:
    arrow, parquet = optional("pyarrow", "tables"), optional("pyarrow.parquet", "tables")
    try:
        file, start = parquet.ParquetFile(stream), 0
        layout.match(tuple(file.schema_arrow.names))
        for batch in file.iter_batches(frames.chunk_rows(layout)):
            yield from frames.from_arrow(batch, layout, start)
            start += len(batch)
    except arrow.ArrowException as cause:
        raise TableError(f"this Parquet file is damaged ({cause}); save it again") from None


def _record(lines: list[str], first: int, text: IO[str], delimiter: str) -> list[str]:
    """The cells that start on a line. A quoted line break draws further lines from the text."""

    def onward() -> Iterator[str]:
        yield from lines[first:]
        for line in islice(text, max(_HEADER_WITHIN - len(lines), 0)):
            lines.append(line)
            yield line

    return next(csv.reader(onward(), delimiter=delimiter, skipinitialspace=True), [])


def _find_header(text: IO[str], layout: Layout) -> tuple[list[str], int, str]:
    """The lines read so far, and the header's position and delimiter.

    The header is the line that names the most features. A model without names takes the first
    line that is as wide as its table.
    """
    lines: list[str] = []
    best, width = (0, 0, 0, ","), len(layout.in_order())
    for position in range(_HEADER_WITHIN):
        for delimiter in _DELIMITERS:
            cells = _record(lines, position, text, delimiter)
            named = layout.recognised(cells)
            filled = min(sum(map(bool, cells)), width) if not named else len(cells) + width
            if (named, filled) > best[:2] and (named > best[0] or position == best[2] or not named):
                best = (named, filled, position, delimiter)
        if best[0] >= width:
            break
    if not best[1]:
        raise TableError("the table is empty; it needs a header and a row")
    return lines, best[2], best[3]


def _is_data(cells: list[str]) -> bool:
    """Whether a line holds numbers, other than pandas' names for bare columns: 0, 1, 2, ..."""
    numbers = Numbers(None, point_is_usual=True)
    numbers.learn(cells)
    try:
        return [*map(numbers.read, cells)] != list(range(len(cells)))
    except Unreadable:
        return False


def _delimited(text: IO[str], layout: Layout, *, piped: bool) -> Iterator[Rows]:
    lines, skipped, delimiter = _find_header(text, layout)
    alone = len(_record(lines, skipped, text, delimiter)) == 1  # one column, so commas are decimal
    reader = csv.reader(
        chain(lines[skipped:], text),
        delimiter=";" if alone else delimiter,
        skipinitialspace=True,
        strict=True,
    )
    header = next(reader)
    records: Iterator[list[str]] = reader
    if not layout.recognised(header) and _is_data(header):
        if layout.model.named or len(header) != len(layout.in_order()):
            raise TableError(
                f"there is no header; add a first line that names {listing(layout.in_order(), 3)}"
            )
        header, records = list(layout.in_order()), chain([header], reader)
    while not header[-1].strip():
        header.pop()
    numbers = Numbers(layout.decimal, point_is_usual=delimiter != ";" or alone)
    converter = Converter(layout, layout.match(tuple(header)), numbers, typed=False)

    most, start, width = frames.chunk_rows(layout), 0, len(header)
    size = _FIRST_STREAMED if piped and delimiter == "," else most
    while True:
        chunk, places = [], []
        for cells in records:
            if not "".join(cells).strip() and not (alone and cells):
                continue
            if len(cells) < width or "".join(cells[width:]).strip():
                raise TableError(
                    f"line {skipped + reader.line_num} has {len(cells)} cells, and the header "
                    f"{width}; remove the line, or quote any cell that holds {delimiter!r}"
                )
            chunk.append(cells)
            places.append(skipped + reader.line_num)
            if len(chunk) == size:
                break
        if not chunk:
            return
        columns = list(zip(*chunk, strict=False))
        positions = range(start, start + len(chunk))
        yield converter.rows(columns.__getitem__, positions, places)
        start, size = start + len(chunk), min(2 * size, most)
