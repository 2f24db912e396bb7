"""Steps that copy values: imputers, which replace only blanks, and feature selectors."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np

from xenc_encoder.labels import is_missing
from xenc_encoder.readers.pipelines.columns import (
    INFINITY_CUTS,
    CellValues,
    FittedStep,
    StepAnswer,
    TracedColumn,
    as_numbers,
    cuts_around,
    side_by_side,
    tables_from,
)
from xenc_encoder.readers.pipelines.monotone import dense_output
from xenc_encoder.readers.reading import accepts, as_sparse, quietly
from xenc_schemas.base import Array, Floats, Label, Mask


class _Copying(FittedStep):
    def __init__(self, fitted: Any, inputs: Sequence[TracedColumn], sparse: bool) -> None:
        super().__init__(type(fitted).__name__, inputs)
        self.fitted, self.sparse = fitted, sparse
        self.keeps_integers = getattr(fitted, "strategy", None) not in ("mean", "median")

    def cuts(self, wanted: Sequence[Floats]) -> list[Floats]:
        found = [
            np.concatenate((INFINITY_CUTS, cuts_around(self.blanks(origin))))
            for origin in range(len(self.inputs))
        ]
        for column, cuts in zip(self.outputs, wanted, strict=True):
            if column.copies:
                found[column.origin] = np.concatenate((found[column.origin], cuts))
        return found

    def refused(self, columns: Sequence[Array], dtype: type) -> list[Mask]:
        """Which values fail the step's check of its input, which is the same for every column."""
        takes_nan, takes_infinity = (
            accepts(self.fitted.transform, np.full(len(columns), odd, dtype), sparse=self.sparse)
            for odd in (np.nan, np.inf)
        )
        masks = []
        for values in columns:
            unfit = np.zeros(len(values), dtype=bool)
            if not takes_nan:
                unfit |= values != values
            if not takes_infinity:
                unfit |= (values == np.inf) | (values == -np.inf)
            masks.append(unfit)
        return masks


class Selector(_Copying):
    """A feature selector. It may refuse a row for a value in a column that it then drops."""

    def __init__(self, fitted: Any, inputs: Sequence[TracedColumn], sparse: bool) -> None:
        super().__init__(fitted, inputs, sparse)
        for origin in np.flatnonzero(fitted.get_support()).tolist():
            self.add_output(origin, copies=True)

    def answer(self, tables: Sequence[CellValues]) -> StepAnswer:
        kept = [tables[column.origin] for column in self.outputs]
        return StepAnswer(kept, self.refused([table.values for table in tables], float))


class Imputer(_Copying):
    """A SimpleImputer or MissingIndicator."""

    def __init__(self, fitted: Any, inputs: Sequence[TracedColumn], sparse: bool) -> None:
        super().__init__(fitted, inputs, sparse)
        for origin, fill in enumerate(getattr(fitted, "statistics_", ())):
            if not is_missing(fill) or fitted.keep_empty_features:
                self.add_output(origin, copies=True)
        casts_to_floats = getattr(fitted, "strategy", None) in ("mean", "median")
        seeks_nan = isinstance(fitted.missing_values, float) and is_missing(fitted.missing_values)
        self.tells_none_from_nan = seeks_nan and not casts_to_floats
        self.indicator = getattr(fitted, "indicator_", fitted)
        for origin in getattr(self.indicator, "features_", ()):
            self.add_output(int(origin))

    def blanks(self, origin: int) -> Sequence[object]:
        marker = self.fitted.missing_values
        if marker is None or isinstance(marker, Label | np.generic):
            return [marker]
        return [np.nan]  # pandas' NA, which stands for every kind of blank

    def answer(self, tables: Sequence[CellValues]) -> StepAnswer:
        columns = [table.values for table in tables]
        unreadable = [np.zeros(len(values), dtype=bool) for values in columns]
        dtype = object if self._takes_labels(columns) else float
        if dtype is float:
            columns, unreadable = map(list, zip(*map(as_numbers, columns), strict=True))
        refused = [
            unfit | unexpected | no_number
            for unfit, unexpected, no_number in zip(
                self.refused(columns, dtype), self._unexpected(columns), unreadable, strict=True
            )
        ]
        # Each column keeps to its own kind of value, from which a frame would infer its type.
        fillers = [
            next(iter(own[~unfit]), 1.0) for own, unfit in zip(columns, refused, strict=True)
        ]
        matrix = side_by_side(columns, fillers, dtype)
        for origin, unfit in enumerate(refused):
            matrix[np.flatnonzero(unfit), origin] = fillers[origin]
        with quietly():
            output = self.fitted.transform(as_sparse(matrix) if self.sparse else matrix)
        output = dense_output(output) if hasattr(output, "toarray") else np.asarray(output)
        return StepAnswer(tables_from(output, self, tables), refused)

    def refused(self, columns: Sequence[Array], dtype: type) -> list[Mask]:
        if not getattr(self.fitted, "error_on_new", False):
            return super().refused(columns, dtype)
        lenient = Imputer(copy(self.fitted), self.inputs, self.sparse)
        lenient.fitted.error_on_new = False
        return lenient.refused(columns, dtype)

    def _takes_labels(self, columns: Sequence[Array]) -> bool:
        if getattr(self.fitted, "strategy", None) in ("mean", "median") or self.sparse:
            return False
        if getattr(self.fitted, "_fit_dtype", None) == np.dtype(object):
            return True
        return any(values.dtype == object for values in columns)

    def _unexpected(self, columns: Sequence[Array]) -> list[Mask]:
        """A MissingIndicator may refuse a blank in a column that had none in training."""
        masks = [np.zeros(len(values), dtype=bool) for values in columns]
        if getattr(self.fitted, "error_on_new", False):
            (blank,) = self.blanks(0)
            for origin in set(range(len(columns))) - set(self.fitted.features_.tolist()):
                values = columns[origin]
                masks[origin] = values != values if blank != blank else values == blank
        return masks
