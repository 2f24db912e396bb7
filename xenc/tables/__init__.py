"""Tables in: files, frames, arrays and mappings, as chunks of rows."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from xenc.tables import files, frames
from xenc.tables.columns import Layout
from xenc_runner.session.rows import Rows
from xenc_schemas.errors import TableError

#: A path ("-" is standard input), a pandas or polars frame, an array, a mapping, or a list of rows.
Table: TypeAlias = Any


def is_path(table: Table) -> bool:
    return isinstance(table, str | os.PathLike)


def read(table: Table, layout: Layout) -> Iterator[Rows]:
    if isinstance(table, Rows):
        return iter([table])
    return files.read(Path(table), layout) if is_path(table) else frames.read(table, layout)


def read_whole(table: Table, layout: Layout) -> Rows:
    return joined(read(table, layout))


def joined(parts: Iterable[Rows]) -> Rows:
    chunks = list(parts)
    if len(chunks) == 1:
        return chunks[0]
    if not chunks:
        raise TableError("the table has no rows")
    first = chunks[0].positions[0]
    starts = [chunk.positions[0] - first for chunk in chunks]
    numbers = np.concatenate([chunk.numbers for chunk in chunks])
    pairs = list(zip(starts, chunks, strict=True))
    originals = {
        (start + r, f): v for start, chunk in pairs for (r, f), v in chunk.originals.items()
    }
    faults = {start + r: fault for start, chunk in pairs for r, fault in chunk.faults.items()}
    return Rows(range(first, first + len(numbers)), numbers, chunks[0].names, originals, faults)


def read_one(row: Table, layout: Layout) -> Rows:
    rows = read_whole(row, layout)
    if len(rows.positions) != 1:
        raise TableError(
            f"expected one row, not {len(rows.positions)}; use explain_many for several"
        )
    return rows
