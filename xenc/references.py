"""Reading the tables against which rows are measured."""

import numpy as np

from xenc import tables
from xenc.model import Model
from xenc_runner.explain.reference import Reference
from xenc_schemas.errors import TableError, naming


def read_reference(table: tables.Table, model: Model, keyword: str = "reference") -> Reference:
    """The table's readable rows. `keyword` is the option that gave it, for messages."""
    with naming(f"`{keyword}=`"):
        rows = tables.read_whole(table, model.layout)
        numbers = np.delete(rows.numbers, list(rows.faults), axis=0)
        if len(numbers):
            return Reference(model.record.features, numbers)
        for row, fault in rows.faults.items():
            raise TableError(f"no row can be read; in row {row}, {fault}")
        raise TableError("the table has no rows")
