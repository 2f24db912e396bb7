"""Tables that are already in memory. No frame library is imported for them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from xenc.tables import dtypes
from xenc.tables.cells import Converter, as_id, without_sentinels
from xenc.tables.columns import Layout, column_name
from xenc.tables.sheets import Chunk, Column, Sheet
from xenc_encoder.labels import is_missing
from xenc_runner.session.rows import Rows
from xenc_schemas.base import Array, Value
from xenc_schemas.errors import TableError


def read(table: Any, layout: Layout) -> Iterator[Rows]:
    library = _library(table)
    if library == "pandas":
        return _from_pandas(table, layout) if table.ndim == 2 else _from_series(table, layout)
    if library == "polars" and hasattr(table, "get_columns"):
        return _from_polars(table, layout)
    if library == "pyarrow" and hasattr(table, "column_names"):
        return _converted(tuple(table.column_names), arrow_chunk(table), table.schema.types, layout)
    if isinstance(table, np.ndarray) and table.dtype.names:
        table = {name: table[name] for name in table.dtype.names}
    table = _with_names(table)
    if isinstance(table, Mapping):
        return _from_mapping(table, layout)
    if isinstance(table, np.ndarray):
        return _from_array(table, layout)
    if hasattr(table, "toarray"):
        raise TableError(
            "libraries disagree on what a sparse matrix leaves out; give a dense array"
        )
    if not isinstance(table, Sequence):
        raise TableError(f"a {type(table).__name__} is not a table; give a frame, array or mapping")
    rows = [_with_names(row) for row in table]
    if any(isinstance(row, Mapping) for row in rows):
        return _from_records(rows, layout, _series_names(table))
    return _from_lists(np.array(rows, dtype=object), layout, _series_names(table))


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


def _converted(
    header: tuple[str, ...], whole: Chunk, types: Sequence[object], layout: Layout
) -> Iterator[Rows]:
    """The rows of a table that is all in one chunk, some at a time."""
    column = cache(whole.column)

    def cells(rows: slice, position: int) -> Column:
        return column(position)[rows]

    def chunks() -> Iterator[Chunk]:
        for start in range(0, whole.size, layout.chunk_rows):
            rows = slice(start, min(start + layout.chunk_rows, whole.size))
            index = None if whole.labels is None else whole.labels[rows]
            yield Chunk(rows.stop - start, partial(cells, rows), labels=index)

    return iter(Converter(Sheet(header, chunks(), typed=True, types=types), layout, chunks))


def _from_numbers(
    array: Array,
    columns: list[int],
    header: tuple[str, ...],
    types: Sequence[object],
    index: Sequence[Value] | None,
    layout: Layout,
) -> Iterator[Rows]:
    """The quick way, for a numeric array whose `columns` are the features."""
    match = layout.match(header)
    number_types = dtypes.number_types(layout.features, match.columns, types)
    for start in range(0, len(array), layout.chunk_rows):
        end = min(start + layout.chunk_rows, len(array))
        numbers = np.ascontiguousarray(array[start:end].take(columns, axis=1), dtype=float)
        ids = None if index is None else index[start:end]
        rows = Rows(range(start, end), numbers, match.names, {}, {}, ids, number_types)
        yield without_sentinels(rows, layout)


# Mappings and lists of rows


def _with_names(row: Any) -> Any:
    """A row that carries names, as a mapping."""
    if hasattr(row, "_asdict"):
        return row._asdict()
    if not hasattr(row, "isna"):
        return row
    cells = _pandas_cells(row)
    return cells if row.index.dtype.kind == "i" else dict(zip(row.index, cells, strict=True))


def _from_mapping(
    table: Mapping[Any, Any], layout: Layout, index: Sequence[Value] | None = None
) -> Iterator[Rows]:
    columns = _mapping_columns(table)
    types = [getattr(column, "dtype", None) for column in columns]
    whole = Chunk(len(columns[0]), columns.__getitem__, labels=index)
    return _converted(tuple(map(column_name, table)), whole, types, layout)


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
        return _pandas_cells(cells)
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


# Polars and Arrow


def _from_polars(frame: Any, layout: Layout) -> Iterator[Rows]:
    header, series = tuple(frame.columns), frame.get_columns()
    for feature, column in layout.matched(header):
        if feature.blank and series[column].has_nulls():
            dtypes.check_blanks(feature, [None])

    def cells(position: int) -> Any:
        own = series[position]
        return own.to_numpy() if own.dtype.is_float() else own.to_list()

    return _converted(header, Chunk(len(frame), cells), frame.dtypes, layout)


def arrow_chunk(table: Any) -> Chunk:
    def cells(position: int) -> Any:
        own = table.column(position)
        if not own.null_count and str(own.type).startswith(("double", "float", "int")):
            return np.asarray(own)
        return own.to_pylist()

    return Chunk(len(table), cells)


# pandas


def _from_pandas(frame: Any, layout: Layout) -> Iterator[Rows]:
    header, types = tuple(map(column_name, frame.columns.tolist())), frame.dtypes.tolist()
    if layout.id_name and layout.id_name in frame.index.names and layout.id_name not in header:
        return _from_pandas(frame.reset_index(layout.id_name), layout)
    match = layout.match(header)
    index = _index_ids(frame.index) if match.id_column is None else None

    if layout.all_numeric and match.id_column is None:
        columns = [own for (own,) in match.columns]
        if all(dtypes.is_numeric(types[own]) for own in columns):
            if not all(map(dtypes.is_numeric, types)):
                frame, columns = frame.iloc[:, columns], list(range(len(columns)))
            return _from_numbers(frame.to_numpy(dtype=float), columns, header, types, index, layout)

    features: dict[int, Column] = {}
    for feature, column in layout.matched(header):
        series = frame.iloc[:, column]
        if feature.blank:
            dtypes.check_blanks(feature, series[series.isna()])
        if series.dtype.name == "category" and feature.spans is not None:
            series = series.cat.codes.where(series.notna())  # as XGBoost before 3.1 reads it
        elif series.dtype.name == "category" and feature.categories is None:
            dtypes.check_codes(feature, series.cat.categories, "give the column as plain numbers")
        features[column] = _pandas_cells(series)

    def cells(position: int) -> Column:
        if position in features:
            return features[position]
        return _pandas_cells(frame.iloc[:, position])

    return _converted(header, Chunk(len(frame), cells, labels=index), types, layout)


def _from_series(series: Any, layout: Layout) -> Iterator[Rows]:
    index = _series_names([series])
    if series.index.dtype.kind == "i":
        return _from_array(series.to_numpy(), layout, index)
    header, cells = tuple(map(column_name, series.index)), _pandas_cells(series)
    for feature, column in layout.matched(header):
        if feature.blank:
            dtypes.check_blanks(feature, filter(is_missing, series.iloc[[column]]))
    whole = Chunk(1, lambda position: cells[position : position + 1], labels=index)
    return _converted(header, whole, [series.dtype] * len(header), layout)


def _pandas_cells(series: Any) -> Array:
    if dtypes.is_numeric(series.dtype):
        return np.asarray(series)
    return np.where(series.isna(), np.array(None), series.astype(object))


def _index_ids(index: Any) -> list[Value] | None:
    """The rows' labels, unless they are the default ones, which only count the rows."""
    is_range = type(index).__name__ == "RangeIndex"
    if is_range and (index.start, index.step, index.name) == (0, 1, None):
        return None
    if isinstance(index.dtype, np.dtype) and index.dtype.kind in "iu":
        return list(index.tolist())
    labels = index.tolist() if index.nlevels > 1 else _pandas_cells(index)
    return [as_id(label) for label in labels]


def _series_names(rows: Sequence[Any]) -> list[Value] | None:
    """The labels of rows taken from a frame, unless they only count the rows."""
    if not all(hasattr(row, "isna") for row in rows):
        return None
    names = [as_id(row.name) for row in rows]
    if names == list(range(len(names))) or all(name is None for name in names):
        return None
    return names


# Arrays


def _from_array(
    array: Array, layout: Layout, index: Sequence[Value] | None = None
) -> Iterator[Rows]:
    rows = _by_position(array, layout, index)
    if not array.size:
        return rows
    for feature, column in layout.matched(layout.in_order):
        if feature.blank:
            dtypes.check_blanks(feature, filter(is_missing, array[..., column].flat))
        if layout.model.narrows_integers and array.dtype.kind != "f":
            dtypes.check_float32_cast(feature, np.atleast_2d(array)[:, column])
        labels = feature.categories or []
        as_given = feature.spans is not None or not layout.model.named
        if not as_given and not any(isinstance(label, str) for label in labels):
            dtypes.check_codes(feature, labels, "give a frame, as in training")
    return rows


def _from_lists(array: Array, layout: Layout, index: Sequence[Value] | None) -> Iterator[Rows]:
    """Lists of values have no type of their own, but whole numbers make an array of integers."""
    rows = _by_position(array, layout, index)
    if not layout.model.narrows_integers or not array.size:
        return rows
    if all(isinstance(cell, int | np.integer) for cell in array.flat):
        for feature, column in layout.matched(layout.in_order):
            dtypes.check_float32_cast(feature, np.atleast_2d(array)[:, column])
    return rows


def _by_position(array: Array, layout: Layout, index: Sequence[Value] | None) -> Iterator[Rows]:
    header = layout.in_order
    if not array.size and array.ndim == 1:
        return iter(())
    if layout.id_name is not None:
        raise TableError("`id=` names a column, and these rows have no names; give a frame")
    array = np.atleast_2d(array)
    if array.ndim != 2 or array.shape[1] != len(header):
        raise TableError(
            f"the model takes {len(header)} columns, and the rows have the shape {array.shape}"
        )
    types = [array.dtype] * len(header)
    if layout.all_numeric and dtypes.is_numeric(array.dtype):
        return _from_numbers(array, list(range(len(header))), header, types, index, layout)
    whole = Chunk(len(array), lambda position: array[:, position], labels=index)
    return _converted(header, whole, types, layout)
