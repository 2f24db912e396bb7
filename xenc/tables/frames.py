"""Tables that are already in memory. No frame library is imported for them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from xenc.tables import dtypes
from xenc.tables.arrays import converted, from_array, from_lists
from xenc.tables.columns import Layout, column_name
from xenc.tables.pandas_frames import from_pandas, from_series, pandas_cells, series_names
from xenc.tables.sheets import Chunk, Column, Sheet
from xenc_runner.session.rows import Rows
from xenc_schemas.base import Value
from xenc_schemas.errors import TableError


def read(table: Any, layout: Layout) -> Iterator[Rows]:
    library = _library(table)
    if library == "pandas":
        return from_pandas(table, layout) if table.ndim == 2 else from_series(table, layout)
    if library == "polars" and hasattr(table, "get_columns"):
        return _from_polars(table, layout)
    if library == "pyarrow" and hasattr(table, "column_names"):
        return _from_arrow(table, layout)
    if isinstance(table, np.ndarray) and table.dtype.names:
        table = {name: table[name] for name in table.dtype.names}
    table = _with_names(table)
    if isinstance(table, Mapping):
        return _from_mapping(table, layout)
    if isinstance(table, np.ndarray):
        return from_array(table, layout)
    if hasattr(table, "toarray"):
        raise TableError(
            "libraries disagree on what a sparse matrix leaves out; give a dense array"
        )
    if not isinstance(table, Sequence):
        raise TableError(f"a {type(table).__name__} is not a table; give a frame, array or mapping")
    rows = [_with_names(row) for row in table]
    if any(isinstance(row, Mapping) for row in rows):
        return _from_records(rows, layout, series_names(table))
    return from_lists(np.array(rows, dtype=object), layout, series_names(table))


def plain_sheet(table: Any) -> Sheet:
    """A small table's cells as they are, for a reader that has no model."""
    if _library(table) == "pyarrow":
        table = table.to_pydict()
    elif hasattr(table, "columns"):
        table = {name: table[name] for name in table.columns}
    elif isinstance(table, Sequence) and all(isinstance(row, Mapping) for row in table):
        table = _as_columns(table)
    if not isinstance(table, Mapping):
        raise TableError(f"a {type(table).__name__} is not a table; give a path or a frame")
    columns = _mapping_columns(table)
    chunk = Chunk(len(columns[0]), columns.__getitem__)
    return Sheet(tuple(map(column_name, table)), [chunk], typed=True)


def _library(table: Any) -> str:
    return type(table).__module__.partition(".")[0]


def _with_names(row: Any) -> Any:
    """A row that carries names, as a mapping."""
    if hasattr(row, "_asdict"):
        return row._asdict()
    if not hasattr(row, "isna"):
        return row
    cells = pandas_cells(row)
    return cells if row.index.dtype.kind == "i" else dict(zip(row.index, cells, strict=True))


def _from_mapping(
    table: Mapping[Any, Any], layout: Layout, index: Sequence[Value] | None = None
) -> Iterator[Rows]:
    columns = _mapping_columns(table)
    types = [getattr(column, "dtype", None) for column in columns]
    whole = Chunk(len(columns[0]), columns.__getitem__, labels=index)
    return converted(tuple(map(column_name, table)), whole, types, layout)


def _mapping_columns(table: Mapping[Any, Any]) -> list[Column]:
    row_labels = {tuple(cells) for cells in table.values() if isinstance(cells, Mapping)}
    columns = [_listed(cells) for cells in table.values()]
    if len({len(column) for column in columns}) != 1 or len(row_labels) > 1:
        raise TableError("the mapping is empty, or its columns differ in their rows")
    return columns


def _listed(cells: Any) -> Column:
    if isinstance(cells, str | bytes) or not hasattr(cells, "__len__"):
        return [cells]
    if isinstance(cells, Mapping):  # by row label, as pandas' `to_dict` gives
        return list(cells.values())
    if hasattr(cells, "isna"):
        return pandas_cells(cells)
    return cells if isinstance(cells, np.ndarray) else list(cells)


def _from_records(
    rows: Sequence[Any], layout: Layout, index: Sequence[Value] | None
) -> Iterator[Rows]:
    if not all(isinstance(row, Mapping) for row in rows):
        raise TableError("some rows have names and some do not; give them all alike")
    columns = _as_columns(rows)
    for position, row in enumerate(rows):
        for name in columns.keys() - row.keys():
            if layout.recognised([column_name(name)]):
                raise TableError(f"row {position} has no {name!r}; give None for a missing value")
    return _from_mapping(columns, layout, index)


def _as_columns(rows: Sequence[Mapping[Any, Any]]) -> dict[Any, list[Any]]:
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def _from_polars(frame: Any, layout: Layout) -> Iterator[Rows]:
    header, series = tuple(frame.columns), frame.get_columns()
    for feature, column in layout.matched(header):
        own = series[column]
        if feature.blank and (own.has_nulls() or (own.dtype.is_float() and own.is_nan().any())):
            dtypes.check_nulls(feature, of_numbers=own.dtype.is_numeric())

    def cells(position: int) -> Any:
        own = series[position]
        return own.to_numpy() if own.dtype.is_float() else own.to_list()

    return converted(header, Chunk(len(frame), cells), frame.dtypes, layout)


def _from_arrow(table: Any, layout: Layout) -> Iterator[Rows]:
    header, types = tuple(table.column_names), table.schema.types
    for feature, column in layout.matched(header):
        if feature.blank and table.column(column).null_count:
            of_numbers = str(types[column]).startswith(("double", "float", "int", "uint"))
            dtypes.check_nulls(feature, of_numbers=of_numbers)
    return converted(header, arrow_chunk(table), types, layout)


def arrow_chunk(table: Any) -> Chunk:
    def cells(position: int) -> Any:
        own = table.column(position)
        if not own.null_count and str(own.type).startswith(("double", "float", "int")):
            return np.asarray(own)
        return own.to_pylist()

    return Chunk(len(table), cells)
