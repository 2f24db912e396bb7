"""One row from a dict, as a server gives it, without the general reader's work on columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from xenc.tables.cells import Converter, without_sentinels
from xenc.tables.columns import Layout, column_name
from xenc.tables.numbers import Unreadable
from xenc.tables.sheets import Sheet
from xenc_runner.session.rows import Rows
from xenc_schemas.base import Value

_NUMBERS = frozenset((float, int, bool, type(None), np.float64, np.int64))
_SCALARS = _NUMBERS | {str, np.str_}
_MOST_READERS = 64
_ONE = range(1)


def read(row: dict[Any, Any], layout: Layout) -> Rows | None:
    """The row as the general reader gives it; None if that reader is needed, as for any fault."""
    cells = list(row.values())
    if not cells or not _SCALARS.issuperset(map(type, cells)):
        return None
    keys = tuple(row)
    reader: _RowReader | None = layout.row_readers.get(keys)
    if reader is None:
        if len(layout.row_readers) >= _MOST_READERS:
            layout.row_readers.clear()
        reader = layout.row_readers[keys] = _RowReader(keys, layout)
    try:
        return reader.read(cells)
    except (Unreadable, OverflowError):
        return None


class _RowReader:
    """Reads the values of dicts that have the same keys, in the same order."""

    def __init__(self, keys: Sequence[Any], layout: Layout) -> None:
        self._converter = Converter(Sheet(tuple(map(column_name, keys)), (), typed=True), layout)
        self._layout, self._match = layout, self._converter.match
        self._categories = list(self._converter.categories.items())
        # An ignored feature that has no column takes the None that `read` puts last.
        self._columns = [columns[0] if columns else -1 for columns in self._match.columns]
        self._has_one_hot = any(
            feature.columns and index not in self._converter.categories
            for index, feature in enumerate(layout.features)
        )

    def read(self, cells: list[Any]) -> Rows | None:
        if self._has_one_hot:
            return None
        cells.append(None)
        values = [cells[column] for column in self._columns]
        originals: dict[tuple[int, int], Value] = {}
        for index, categories in self._categories:
            if not categories.textual and isinstance(values[index], str):
                return None  # a number in text needs the whole row, for its decimal mark
            label = categories.read(values[index])
            code = values[index] = categories.code(label)
            if (original := categories.original(label, code)) is not None:
                originals[0, index] = original
        if not _NUMBERS.issuperset(map(type, values)):
            return None
        ids = None
        if self._match.id_column is not None:
            ids = [self._converter.read_id(cells[self._match.id_column])]
        numbers = np.array([values], dtype=float)  # None becomes NaN
        rows = Rows(_ONE, numbers, self._match.names, originals, {}, ids)
        return without_sentinels(rows, self._layout)
