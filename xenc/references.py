"""Reading the tables against which rows are measured."""

from weakref import WeakKeyDictionary

import numpy as np

from xenc import tables
from xenc.model import Model
from xenc_runner.explain.reference import Reference
from xenc_schemas.errors import TableError, naming

#: A server gives the same table with every row, and should not have it sorted each time.
_last_read: WeakKeyDictionary[Model, Reference] = WeakKeyDictionary()


def read_reference(table: tables.Table, model: Model, *, for_ranks: bool) -> Reference:
    """Read a reference table, all of whose rows the model must be able to predict.

    If it is only `for_ranks`, as for a radius, rows that cannot be read are left out instead.
    """
    with naming("`reference=`"):
        rows = tables.read_whole(table, model.layout)
        if not rows.positions:
            raise TableError("the table has no rows")
        faults = rows.faults if for_ranks else model.faults(rows)
        if faults and (not for_ranks or len(faults) == len(rows.positions)):
            raise TableError(f"row {min(faults)}: {faults[min(faults)]}; correct or remove it")
    numbers, last = np.delete(rows.numbers, list(faults), axis=0), _last_read.get(model)
    if last is None or not np.array_equal(last.numbers.view(np.int64), numbers.view(np.int64)):
        last = _last_read[model] = Reference(model.record.features, numbers)
    return last


def read_coverage(table: tables.Table, model: Model) -> Reference:
    """Read the table for `coverage=`. Rows that cannot be read are left out, as none is covered."""
    with naming("`coverage=`"):
        rows = tables.read_whole(table, model.layout)
    return Reference(model.record.features, np.delete(rows.numbers, list(rows.faults), axis=0))
