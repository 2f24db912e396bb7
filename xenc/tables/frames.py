"""Tables that are already in memory. No frame library is imported for them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from xenc.tables import dtypes
from xenc.tables.cells import Column, Converter, blanked
from xenc.tables.columns import Layout
from xenc.tables.numbers import Numbers
from xenc_encoder.labels import is_missing
from xenc_runner.session.rows import Rows
from xenc_schemas.base import Array
from xenc_schemas.errors import TableError
from xenc_schemas.model import Feature


def chunk_rows(layout: Layout) -> int:
    return max(16, min(4096, 2**18 // len(layout.features)))


def read(table: Any, layout: Layout) -> Iterator[Rows]:
    library = type(table).__module__.partition(".")[0]
    if library == "pandas":
        return _from_pandas(table, layout) if table.ndim == 2 else _from_series(table, layout)
    if library == "polars" and hasattr(table, "get_columns"):
        return _from_polars(table, layout)
    if library == "pyarrow" and hasattr(table, "column_names"):
        return from_arrow(table, layout)
    if isinstance(table, np.ndarray) and table.dtype.names:
        table = {name: table[name] for name in table.dtype.names}
    if isinstance(table := _named(table), Mapping):
        return _from_mapping(table, layout)
    if isinstance(table, np.ndarray):
        return _from_array(table, layout)
    if hasattr(table, "toarray"):
        raise TableError(
            "libraries disagree on what a sparse matrix leaves out; give a dense array"
        )
    if not isinstance(table, Sequence):
        raise TableError(f"a {type(table).__name__} is not a table; give a frame, array or mapping")
    rows = [*map(_named, table)]
    if not any(isinstance(row, Mapping) for row in rows):
        return _by_position(np.array(rows, dtype=object), layout)
    return _from_records(rows, layout)


def _named(row: Any) -> Any:
    """A row that carries names, as a mapping."""
    if hasattr(row, "_asdict"):
        return row._asdict()
    return _named_cells(row) if hasattr(row, "isna") else row


def _from_series(series: Any, layout: Layout) -> Iterator[Rows]:
    if series.index.dtype.kind == "i":
        return _from_array(series.to_numpy(), layout)
    header = tuple(map(str, series.index))
    for feature, column in _matched(header, layout):
        dtypes.check_blanks(
            feature, filter(is_missing, series.iloc[[column]]) if feature.blank else ()
        )
        dtypes.check_precision(feature, series.dtype)
    return _from_mapping(_named_cells(series), layout)


def _from_mapping(table: Mapping[Any, Any], layout: Layout) -> Iterator[Rows]:
    keys = {tuple(cells) for cells in table.values() if isinstance(cells, Mapping)}
    header, columns = tuple(map(str, table)), [_listed(cells) for cells in table.values()]
    if len({len(column) for column in columns}) != 1 or len(keys) > 1:
        raise TableError("the mapping is empty, or its columns differ in their rows")
    for feature, column in _matched(header, layout):
        dtypes.check_precision(feature, getattr(columns[column], "dtype", None))
    return from_columns(header, columns, len(columns[0]), layout)


def _from_records(rows: Sequence[Any], layout: Layout) -> Iterator[Rows]:
    if not all(isinstance(row, Mapping) for row in rows):
        raise TableError("some rows have names and some do not; give them all alike")
    names = dict.fromkeys(name for row in rows for name in row)
    for position, row in enumerate(rows):
        for name in names.keys() - row.keys():
            if layout.recognised([str(name)]):
                raise TableError(f"row {position} has no {name!r}; give None for a missing value")
    return _from_mapping({name: [row.get(name) for row in rows] for name in names}, layout)


def _matched(header: tuple[str, ...], layout: Layout) -> Iterator[tuple[Feature, int]]:
    for feature, columns in zip(layout.features, layout.match(header).columns, strict=True):
        yield from ((feature, column) for column in columns)


def _from_polars(frame: Any, layout: Layout) -> Iterator[Rows]:
    header, series = tuple(frame.columns), frame.get_columns()
    for feature, column in _matched(header, layout):
        dtypes.check_precision(feature, series[column].dtype)
        dtypes.check_blanks(feature, [None] * series[column].has_nulls())
    columns = [own.to_numpy() if own.dtype.is_float() else own.to_list() for own in series]
    return from_columns(header, columns, len(frame), layout)


def from_arrow(table: Any, layout: Layout, first: int = 0) -> Iterator[Rows]:
    header = tuple(table.column_names)
    columns: list[Column] = [()] * len(header)
    for feature, column in _matched(header, layout):
        own = table.column(column)
        dtypes.check_precision(feature, own.type)
        numeric = not own.null_count and str(own.type).startswith(("double", "float", "int"))
        columns[column] = np.asarray(own) if numeric else own.to_pylist()
    return from_columns(header, columns, len(table), layout, first)


def _named_cells(series: Any) -> Any:
    cells = _pandas_cells(series)
    return cells if series.index.dtype.kind == "i" else dict(zip(series.index, cells, strict=True))


def _listed(cells: Any) -> Column:
    if isinstance(cells, str) or not hasattr(cells, "__len__"):
        return [cells]
    if isinstance(cells, Mapping):  # by row label, as pandas' `to_dict` gives
        return list(cells.values())
    if hasattr(cells, "isna"):
        return _pandas_cells(cells)
    return cells if isinstance(cells, np.ndarray) else list(cells)


def _pandas_cells(series: Any) -> Array:
    if _is_numeric(series.dtype):
        return np.asarray(series)
    return np.where(series.isna(), np.array(None), series.astype(object))


def _from_pandas(frame: Any, layout: Layout) -> Iterator[Rows]:
    header = tuple(map(str, frame.columns.tolist()))
    match = layout.match(header)
    types = frame.dtypes.tolist()
    if layout.plain and all(_is_numeric(types[own]) for (own,) in match.columns):
        for feature, (column,) in zip(layout.features, match.columns, strict=True):
            dtypes.check_precision(feature, types[column])
        columns = [own for (own,) in match.columns]
        if not all(map(_is_numeric, types)):
            frame, columns = frame.iloc[:, columns], list(range(len(columns)))
        return _from_numbers(frame.to_numpy(dtype=float), columns, match.names, layout)
    cells: list[Column] = [()] * len(header)
    for feature, column in _matched(header, layout):
        series = frame.iloc[:, column]
        dtypes.check_precision(feature, series.dtype)
        dtypes.check_blanks(feature, series[series.isna()] if feature.blank else ())
        if series.dtype.name == "category" and feature.spans is not None:
            series = series.cat.codes.where(series.notna())  # as XGBoost before 3.1 reads it
        elif series.dtype.name == "category" and feature.categories is None:
            dtypes.check_codes(feature, series.cat.categories, "give the column as plain numbers")
        cells[column] = _pandas_cells(series)
    return from_columns(header, cells, len(frame), layout)


def _is_numeric(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiub"


def _from_array(array: Array, layout: Layout) -> Iterator[Rows]:
    rows = _by_position(array, layout)
    for feature, column in _matched(layout.in_order(), layout) if array.size else ():
        dtypes.check_precision(feature, array.dtype)
        if feature.blank:
            dtypes.check_blanks(feature, filter(is_missing, array[..., column].flat))
        labels = feature.categories or []
        as_given = feature.spans is not None or not layout.model.named
        if not as_given and not any(isinstance(label, str) for label in labels):
            dtypes.check_codes(feature, labels, "give a frame, as in training")
    return rows


def _by_position(array: Array, layout: Layout) -> Iterator[Rows]:
    header = layout.in_order()
    if not array.size and array.ndim == 1:
        return iter(())
    array = np.atleast_2d(array)
    if array.ndim != 2 or array.shape[1] != len(header):
        raise TableError(
            f"the model takes {len(header)} columns, and the rows have the shape {array.shape}"
        )
    if layout.plain and array.dtype.kind in "fiub":
        return _from_numbers(array, list(range(len(header))), list(header), layout)
    return from_columns(header, list(array.T), len(array), layout)


def _from_numbers(
    array: Array, columns: list[int], names: list[str], layout: Layout
) -> Iterator[Rows]:
    size = chunk_rows(layout)
    for start in range(0, len(array), size):
        numbers = np.ascontiguousarray(
            array[start : start + size].take(columns, axis=1), dtype=float
        )
        yield blanked(Rows(range(start, start + len(numbers)), numbers, names, {}, {}), layout)


def from_columns(
    header: tuple[str, ...], columns: Sequence[Column], count: int, layout: Layout, first: int = 0
) -> Iterator[Rows]:
    numbers = Numbers(layout.decimal, point_is_usual=True)
    converter, size = (
        Converter(layout, layout.match(header), numbers, typed=True),
        chunk_rows(layout),
    )
    for start in range(0, count, size):
        positions = range(first + start, first + min(start + size, count))
        chunk = [column[start : start + size] for column in columns]
        yield converter.rows(chunk.__getitem__, positions)
