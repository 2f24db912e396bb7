"""Arrays, whose columns go by position, and the chunking that all tables in memory share."""

from collections.abc import Iterator, Sequence
from functools import cache, partial

import numpy as np

from xenc.tables import dtypes
from xenc.tables.cells import Converter, without_sentinels
from xenc.tables.columns import Layout
from xenc.tables.sheets import Chunk, Column, Sheet
from xenc_encoder.labels import is_missing
from xenc_runner.session.rows import Rows
from xenc_schemas.base import Array, Value
from xenc_schemas.errors import TableError


def converted(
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


def from_numbers(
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


def from_array(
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


def from_lists(array: Array, layout: Layout, index: Sequence[Value] | None) -> Iterator[Rows]:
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
        return from_numbers(array, list(range(len(header))), header, types, index, layout)
    whole = Chunk(len(array), lambda position: array[:, position], labels=index)
    return converted(header, whole, types, layout)
