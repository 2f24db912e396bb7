"""Tables that are already in memory. No frame library is imported for them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from xenc.tables.cells import Column, Converter, blanked
from xenc.tables.columns import Layout
from xenc.tables.numbers import Numbers
from xenc_runner.rows import Rows
from xenc_schemas.base import Array
from xenc_schemas.errors import TableError


def chunk_rows(layout: Layout) -> int:
    return max(16, min(4096, 2**18 // len(layout.features)))


def read(table: Any, layout: Layout) -> Iterator[Rows]:
    library = type(table).__module__.partition(".")[0]
    if library == "pandas":
        return _from_pandas(table, layout) if table.ndim == 2 else read(_named_cells(table), layout)
    if library == "polars" and hasattr(table, "columns"):
        columns = [c.to_numpy() if c.dtype.is_float() else c.to_list() for c in table.get_columns()]
        return from_columns(tuple(table.columns), columns, len(table), layout)
    if isinstance(table, Mapping):
        columns = [_listed(cells) for cells in table.values()]
        if len({len(column) for column in columns}) != 1:
            raise TableError("the mapping is empty, or its columns differ in length")
        return from_columns(tuple(map(str, table)), columns, len(columns[0]), layout)
    if isinstance(table, Sequence) and table and all(isinstance(row, Mapping) for row in table):
        names = dict.fromkeys(name for row in table for name in row)
        for position, row in enumerate(table):
            if lacking := [
                name for name in names if name not in row and layout.recognised([str(name)])
            ]:
                raise TableError(
                    f"row {position} has no {lacking[0]!r}; give None for a missing value"
                )
        return read({name: [row.get(name) for row in table] for name in names}, layout)
    if hasattr(table, "toarray"):
        raise TableError(
            "libraries disagree on what a sparse matrix leaves out; give a dense array"
        )
    return _from_array(
        table if isinstance(table, np.ndarray) else np.array(table, dtype=object), layout
    )


def _named_cells(series: Any) -> Any:
    cells = _pandas_cells(series)
    return cells if series.index.dtype.kind == "i" else dict(zip(series.index, cells, strict=True))


def _listed(cells: Any) -> Column:
    if isinstance(cells, str) or not hasattr(cells, "__len__"):
        return [cells]
    if hasattr(cells, "isna"):
        return _pandas_cells(cells)
    return cells if isinstance(cells, np.ndarray) else list(cells)


def _pandas_cells(series: Any) -> Array:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "fiub":
        return np.asarray(series)
    return np.where(series.isna(), np.array(None), series.astype(object))


def _from_pandas(frame: Any, layout: Layout) -> Iterator[Rows]:
    header = tuple(map(str, frame.columns.tolist()))
    match = layout.match(header)
    if layout.plain and (numbers := frame.to_numpy()).dtype.kind in "fiub":
        return _from_numbers(
            numbers, [columns[0] for columns in match.columns], match.names, layout
        )
    cells: list[Column] = [()] * len(header)
    for feature, columns in zip(layout.features, match.columns, strict=True):
        for column in columns:
            series = frame.iloc[:, column]
            if feature.spans is not None and series.dtype.name == "category":
                series = series.cat.codes.where(series.notna())  # as XGBoost before 3.1 reads it
            cells[column] = _pandas_cells(series)
    return from_columns(header, cells, len(frame), layout)


def _from_array(array: Array, layout: Layout) -> Iterator[Rows]:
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
