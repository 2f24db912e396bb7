"""Files and standard input: telling their format by its first bytes, and naming them in errors."""

import csv
import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from xenc.extras import optional
from xenc.tables import delimited, frames, workbooks
from xenc.tables.cells import Converter
from xenc.tables.columns import Layout
from xenc.tables.dialect import Dialect
from xenc.tables.sheets import Chunk, Sheet, Wanted
from xenc_runner.session.rows import Rows
from xenc_schemas.errors import TableError, naming

_PARQUET, _ZIP, _OLD_EXCEL, _GZIP = b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b"


def is_standard_input(path: Path) -> bool:
    return str(path) == "-"


def can_be_reread(path: Path) -> bool:
    """Whether opening the path again starts from its beginning, as no pipe or descriptor does."""
    return not is_standard_input(path) and path.is_file()


def title(path: Path) -> str:
    return "standard input" if is_standard_input(path) else str(path)


def read(path: Path, layout: Layout) -> Iterator[Rows]:
    def again() -> Iterator[Chunk]:
        with opened(path, layout, layout.dialect) as sheet:
            yield from sheet.chunks

    with naming(title(path)), opened(path, layout, layout.dialect) as sheet:
        yield from Converter(sheet, layout, again if can_be_reread(path) else None)


@contextmanager
def opened(path: Path, wanted: Wanted, dialect: Dialect) -> Iterator[Sheet]:
    with ExitStack() as stack:
        try:
            stream: Any = (
                sys.stdin.buffer
                if is_standard_input(path)
                else stack.enter_context(path.open("rb"))
            )
            if not hasattr(stream, "peek"):
                stream = io.BufferedReader(stream)
            magic = stream.peek(4)[:4]
            if magic == _OLD_EXCEL:
                raise TableError(
                    "this is an .xls workbook, or one with a password; save it as .xlsx or CSV"
                )
            if magic in (_PARQUET, _ZIP) and not can_be_reread(path):
                stream = io.BytesIO(stream.read())  # both have their table of contents at the end
            if magic == _PARQUET:
                yield _parquet(stream, wanted)
            elif magic == _ZIP:
                yield workbooks.read(stream, wanted)
            else:
                if magic.startswith(_GZIP):
                    stream = gzip.GzipFile(fileobj=stream)
                text = io.TextIOWrapper(stream, dialect.encoding, "surrogateescape", newline="")
                stack.callback(text.detach)
                yield delimited.read(text, wanted, dialect, piped=not can_be_reread(path))
        except UnicodeError:
            raise TableError(dialect.undecodable("this")) from None
        except (OSError, EOFError, zlib.error, csv.Error) as cause:
            reason = getattr(cause, "strerror", None) or cause
            raise TableError(f"{reason}; check the file") from None


def _parquet(stream: IO[bytes], wanted: Wanted) -> Sheet:
    arrow, parquet = optional("pyarrow", "tables"), optional("pyarrow.parquet", "tables")

    @contextmanager
    def parsing() -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except arrow.ArrowException as cause:
            raise TableError(f"this Parquet file is damaged ({cause}); save it again") from None

    def chunks() -> Iterator[Chunk]:
        with parsing():
            yield from map(frames.arrow_chunk, file.iter_batches(wanted.chunk_rows))

    with parsing():
        file = parquet.ParquetFile(stream)
        schema = file.schema_arrow
    return Sheet(tuple(schema.names), chunks(), typed=True, types=schema.types)
