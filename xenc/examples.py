"""The table given as `data=`, as the readers consult it about a model's columns."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from xenc import tables
from xenc.tables.columns import Layout, column_name
from xenc.tables.dialect import Dialect
from xenc_encoder.labels import name_key
from xenc_schemas.base import Floats, Label
from xenc_schemas.errors import TableError
from xenc_schemas.model import Decision, Feature, Linear, ModelRecord


class TableExamples:
    """Implements the readers' `Examples` for any table that xenc reads."""

    def __init__(self, table: tables.Table, dialect: Dialect) -> None:
        self.table, self.dialect = table, dialect

    def labels(self, names: Sequence[str], named: bool, wanted: Sequence[int]) -> list[list[Label]]:
        """The distinct values in each of the wanted columns, without the missing ones."""
        # A feature with no categories takes every value for an unseen label, and keeps it.
        features = [Feature(name, categories=[], other=True, missing=True) for name in names]
        columns_only = ModelRecord(
            format="xenc-model",
            version=1,
            source="",
            features=features,
            named=named,
            decision=Decision("regression"),
            importance=[],
            body=Linear([0.0], []),
        )
        found: dict[int, dict[Label, None]] = {index: {} for index in wanted}
        for chunk in tables.read(self.table, Layout(columns_only, self.dialect)):
            for (_, index), value in chunk.originals.items():
                if index in found and value is not None:
                    found[index][value] = None
        if tables.is_path(self.table):
            return [_with_whole_numbers(list(found[index])) for index in wanted]
        return [list(found[index]) for index in wanted]

    def sample(self, model: ModelRecord) -> Floats | None:
        """The first rows, as numbers and category codes, if the table can be read again."""
        if tables.is_path(self.table) and not Path(self.table).is_file():
            return None
        try:
            first = next(tables.read(self.table, Layout(model, self.dialect)))
        except TableError:  # it has one column for a group, where the estimator takes several
            return None
        return np.delete(first.numbers, list(first.faults), axis=0)

    def category_columns(self, names: Sequence[str]) -> list[int] | None:
        """The columns of pandas' category type, if the table is a pandas frame."""
        if not hasattr(self.table, "select_dtypes"):
            return None
        typed = {name_key(column_name(label)) for label in self.table.select_dtypes("category")}
        return [index for index, name in enumerate(names) if name_key(name) in typed]


def _with_whole_numbers(labels: list[Label]) -> list[Label]:
    """A text file's labels, as numbers if each is just how a whole number is written."""
    try:
        numbers: list[Label] = [int(label) for label in labels]
    except ValueError:
        return labels
    return numbers if [*map(str, numbers)] == [*map(str, labels)] else labels
