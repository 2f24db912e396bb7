"""The rows of a table that `--row` selects."""

from collections.abc import Iterator
from pathlib import Path

import xenc
from xenc import tables
from xenc_runner.session.rows import Rows
from xenc_schemas.errors import TableError, UsageError


def selected(
    loaded: xenc.Model, path: Path, span: slice, id_column: str | None = None
) -> Iterator[Rows]:
    """The chosen rows, in chunks. Raises if there are none."""
    count, found = 0, False
    for chunk in tables.read(path, loaded.layout.with_id(id_column)):
        first, count = count, count + len(chunk.positions)
        end = len(chunk.positions) if span.stop is None else max(span.stop - first, 0)
        if (part := chunk.part(max(span.start - first, 0), end)).positions:
            found = True
            yield part
        if span.stop is not None and count >= span.stop:
            break
    name = tables.files.title(path)
    if not count:
        raise TableError(f"{name}: it has a header but no rows")
    if not found:
        raise TableError(f"{name}: --row selects nothing from its {count} rows, which count from 0")


def the_row(loaded: xenc.Model, path: Path, row: int | None, id_column: str | None = None) -> Rows:
    """The row at this position, or the table's only one."""
    span = slice(0, 2) if row is None else slice(row, row + 1)
    chunks = list(selected(loaded, path, span, id_column))
    if len(chunks) > 1 or len(chunks[0].positions) > 1:
        raise UsageError(f"{path} has several rows; choose one with --row")
    return chunks[0]
