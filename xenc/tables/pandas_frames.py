"""pandas frames and Series, with their types of blank, category codes and index."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from xenc.tables import dtypes
from xenc.tables.arrays import converted, from_array, from_numbers
from xenc.tables.cells import as_id
from xenc.tables.columns import Layout, column_name
from xenc.tables.sheets import Chunk, Column
from xenc_runner.session.rows import Rows
from xenc_schemas.base import Array, Value
from xenc_schemas.model import Feature


def from_pandas(frame: Any, layout: Layout) -> Iterator[Rows]:
    header, types = tuple(map(column_name, frame.columns.tolist())), frame.dtypes.tolist()
    if layout.id_name and layout.id_name in frame.index.names and layout.id_name not in header:
        return from_pandas(frame.reset_index(layout.id_name), layout)
    match = layout.match(header)
    index = _index_ids(frame.index) if match.id_column is None else None

    if layout.all_numeric and match.id_column is None:
        columns = [own for (own,) in match.columns]
        if all(dtypes.is_numeric(types[own]) for own in columns):
            if not all(map(dtypes.is_numeric, types)):
                frame, columns = frame.iloc[:, columns], list(range(len(columns)))
            return from_numbers(frame.to_numpy(dtype=float), columns, header, types, index, layout)

    features: dict[int, Column] = {}
    for feature, column in layout.matched(header):
        series = frame.iloc[:, column]
        if feature.blank:
            _check_blanks(feature, series)
        if series.dtype.name == "category" and feature.spans is not None:
            series = series.cat.codes.where(series.notna())  # as XGBoost before 3.1 reads it
        elif series.dtype.name == "category" and feature.categories is None:
            dtypes.check_codes(feature, series.cat.categories, "give the column as plain numbers")
        features[column] = pandas_cells(series)

    def cells(position: int) -> Column:
        if position in features:
            return features[position]
        return pandas_cells(frame.iloc[:, position])

    return converted(header, Chunk(len(frame), cells, labels=index), types, layout)


def from_series(series: Any, layout: Layout) -> Iterator[Rows]:
    index = series_names([series])
    if series.index.dtype.kind == "i":
        return from_array(series.to_numpy(), layout, index)
    header, cells = tuple(map(column_name, series.index)), pandas_cells(series)
    for feature, column in layout.matched(header):
        if not feature.blank or not series.isna().iloc[column]:
            continue
        blank = series.iloc[column]
        if blank is None or any(isinstance(label, str) for label in feature.categories or []):
            dtypes.check_blanks(feature, [blank])
        else:  # NA in a row was a null among its frame's numbers
            dtypes.check_nulls(feature, of_numbers=True)
    whole = Chunk(1, lambda position: cells[position : position + 1], labels=index)
    return converted(header, whole, [series.dtype] * len(header), layout)


def _check_blanks(feature: Feature, series: Any) -> None:
    blanks = series[series.isna()]
    values = series.cat.categories if series.dtype.name == "category" else series
    if values.dtype.kind not in "fiub":
        dtypes.check_blanks(feature, blanks)
    elif len(blanks):
        dtypes.check_nulls(feature, of_numbers=True)


def pandas_cells(series: Any) -> Array:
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
    labels = index.tolist() if index.nlevels > 1 else pandas_cells(index)
    return [as_id(label) for label in labels]


def series_names(rows: Sequence[Any]) -> list[Value] | None:
    """The labels of rows taken from a frame, unless they only count the rows."""
    if not all(hasattr(row, "isna") for row in rows):
        return None
    names = [as_id(row.name) for row in rows]
    if names == list(range(len(names))) or all(name is None for name in names):
        return None
    return names
