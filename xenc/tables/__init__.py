"""Tables in: files, frames, arrays and mappings, as chunks of rows."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from xenc.tables import files, frames, single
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
    if layout.ties is None:
        return _read_columns(table, layout)
    return map(layout.ties.joined, _read_columns(layout.ties.spelt_out(table), layout))


def _read_columns(table: Table, layout: Layout) -> Iterator[Rows]:
    if type(table) is dict and (row := single.read(table, layout)) is not None:
        return iter([row])
    return files.read(Path(table), layout) if is_path(table) else frames.read(table, layout)


def read_whole(table: Table, layout: Layout) -> Rows:
    return joined(read(table, layout))


def joined(parts: Iterable[Rows]) -> Rows:
    """Consecutive chunks of one table as one."""
    chunks = list(parts)
    if len(chunks) == 1:
        return chunks[0]
    if not chunks:
        raise TableError("the table has no rows")
    first = chunks[0]
    originals, faults, count = {}, {}, 0
    for chunk in chunks:
        for (row, feature), value in chunk.originals.items():
            originals[count + row, feature] = value
        for row, fault in chunk.faults.items():
            faults[count + row] = fault
        count += len(chunk.positions)
    ids = None if first.ids is None else [own for chunk in chunks for own in chunk.ids or ()]
    return first._replace(
        positions=range(first.positions[0], first.positions[0] + count),
        numbers=np.concatenate([chunk.numbers for chunk in chunks]),
        originals=originals,
        faults=faults,
        ids=ids,
    )


def read_one(row: Table, layout: Layout) -> Rows:
    rows = read_whole(row, layout)
    if len(rows.positions) != 1:
        raise TableError(
            f"expected one row, not {len(rows.positions)}; use explain_many for several"
        )
    return rows
