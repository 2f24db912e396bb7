"""Encoders of categories: scikit-learn's, and those of category_encoders."""

from abc import abstractmethod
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
    cuts_around,
    objects,
    side_by_side,
    tables_from,
)
from xenc_encoder.readers.reading import accepts, kind_of, quietly
from xenc_schemas.base import Array, Floats, Mask
from xenc_schemas.errors import UnsupportedModelError

#: These keep no list of the labels that they tell apart.
_UNLISTED = ("HashingEncoder", "MultiHotEncoder", "SummaryEncoder")
_GIVE_INTEGERS = (
    *("OrdinalEncoder", "CountEncoder", "OneHotEncoder", "RankHotEncoder"),
    *("BinaryEncoder", "BaseNEncoder", "GrayEncoder"),
)


class _Encoder(FittedStep):
    """`seen` has the values of each input in training, blanks among them."""

    def __init__(
        self, name: str, inputs: Sequence[TracedColumn], seen: Sequence[Sequence[Any]]
    ) -> None:
        super().__init__(name, inputs)
        self.seen = [list(values) for values in seen]

    def labels(self, origin: int) -> Sequence[object]:
        return [value for value in self.seen[origin] if not is_missing(value)]

    def blanks(self, origin: int) -> Sequence[object]:
        return [value for value in self.seen[origin] if is_missing(value)]

    def cuts(self, wanted: Sequence[Floats]) -> list[Floats]:
        return [np.concatenate((INFINITY_CUTS, cuts_around(seen))) for seen in self.seen]

    def answer(self, tables: Sequence[CellValues]) -> StepAnswer:
        columns, refused = [], []
        for origin, table in enumerate(tables):
            values = table.values.astype(object)
            unfit = self.refused(origin, values)
            values[unfit] = objects(self.seen[origin][:1])
            columns.append(values)
            refused.append(unfit)
        with quietly():
            output = self.encode(side_by_side(columns, [seen[0] for seen in self.seen], object))
        if hasattr(output, "tocsc"):
            return StepAnswer(self._sparse_tables(output.tocsc(), tables), refused)
        return StepAnswer(tables_from(np.asarray(output, dtype=float), self, tables), refused)

    def _sparse_tables(self, output: Any, given: Sequence[CellValues]) -> list[CellValues]:
        """Tables that list only their nonzero values, so that their size is linear in levels."""
        tables = []
        for index, column in enumerate(self.outputs):
            cells = given[column.origin].cells
            own = slice(output.indptr[index], output.indptr[index + 1])
            rows, values = output.indices[own], output.data[own].astype(float)
            wanted = rows <= len(cells)  # further rows are filler
            rows, values = rows[wanted], values[wanted]
            if len(cells) in rows:  # the value in all other cells is not zero
                dense = np.zeros(len(cells) + 1)
                dense[rows] = values
                tables.append(CellValues(cells, dense))
            else:
                tables.append(CellValues(cells[rows], np.append(values, 0.0)))
        return tables

    def unseen(self, origin: int, values: Array) -> Mask:
        known = set(self.labels(origin))
        return np.array([not is_missing(value) and value not in known for value in values])

    @abstractmethod
    def refused(self, origin: int, values: Array) -> Mask: ...

    @abstractmethod
    def encode(self, matrix: Array) -> Any: ...


class SklearnEncoder(_Encoder):
    """A OneHotEncoder, OrdinalEncoder or TargetEncoder."""

    def __init__(self, fitted: Any, inputs: Sequence[TracedColumn]) -> None:
        super().__init__(kind_of(fitted), inputs, fitted.categories_)
        self.fitted = copy(fitted)
        self.tells_none_from_nan = True
        widths = [1] * len(inputs)
        if self.name == "OneHotEncoder":
            widths = fitted._n_features_outs
            self.fitted.sparse_output = True
            self.fitted._sklearn_output_config = {"transform": "default"}
        elif getattr(fitted, "target_type_", None) == "multiclass":
            widths = [len(fitted.classes_)] * len(inputs)
        narrow = np.dtype(getattr(fitted, "dtype", float)) in (np.float16, np.float32)
        self.keeps_integers = np.dtype(getattr(fitted, "dtype", float)).kind in "iub"
        self.fitted.dtype = float if narrow else getattr(fitted, "dtype", float)
        for origin, width in enumerate(widths):
            for _ in range(width):
                self.add_output(origin, narrow=narrow)

    def refuses_other_labels(self, origin: int) -> bool:
        return getattr(self.fitted, "handle_unknown", None) == "error"

    def refused(self, origin: int, values: Array) -> Mask:
        if not self.refuses_other_labels(origin):
            return np.asarray((values == np.inf) | (values == -np.inf))
        seen_kinds = {blank is None for blank in self.blanks(origin)}
        new_blanks = [is_missing(value) and (value is None) not in seen_kinds for value in values]
        return np.asarray(self.unseen(origin, values) | new_blanks)

    def encode(self, matrix: Array) -> Any:
        return self.fitted.transform(matrix)


class ContribEncoder(_Encoder):
    """One of category_encoders'. Its inputs here are only the columns that it encodes.

    `result` is its whole output, in which the other columns pass by unchanged.
    """

    def __init__(self, fitted: Any, given: Sequence[TracedColumn]) -> None:
        name = type(fitted).__name__
        options = (getattr(fitted, key, None) for key in ("handle_unknown", "handle_missing"))
        composite = getattr(fitted, "composite_members_", None)
        if name in _UNLISTED or composite or any(map(callable, options)):
            raise UnsupportedModelError(
                f"this {name} mixes columns, or keeps no list of its labels; "
                "use a target, count or one-hot encoder on each column"
            )
        self.fitted, self.keys = fitted, list(fitted.cols)
        by_key = dict(zip(fitted.feature_names_in_, given, strict=True))
        super().__init__(name, [by_key[key] for key in self.keys], [*map(self._seen, self.keys)])
        self.keeps_integers = name in _GIVE_INTEGERS
        self.result, self.encoded = [], []
        for position, key in enumerate(fitted.get_feature_names_out()):
            passing = [own for own in by_key if str(own) == str(key) and own not in self.keys]
            if passing:
                self.result.append(by_key[passing[0]])
            else:
                self.add_output(self._origin(str(key)))
                self.result.append(self.outputs[-1])
                self.encoded.append(position)

    def _seen(self, key: object) -> list[object]:
        numbering = getattr(self.fitted, "ordinal_encoder", None) or self.fitted
        if isinstance(numbering.mapping, dict):
            mapping = numbering.mapping[key]
        else:
            mapping = next(own["mapping"] for own in numbering.mapping if own["col"] == key)
        values = mapping if isinstance(mapping, dict) else mapping.index
        lumped = getattr(self.fitted, "min_group_lumping_", {}).get(key, {})
        return list(dict.fromkeys([*values, *lumped]))

    def _origin(self, output: str) -> int:
        """An output has its input's name, or that and a suffix. An intercept depends on none."""
        names = [str(key) for key in self.keys]
        fitting = [name for name in names if output == name or output.startswith(f"{name}_")]
        return names.index(max(fitting, key=len)) if fitting else 0

    def blanks(self, origin: int) -> Sequence[object]:
        return ()  # it lists NaN whether or not it saw one

    def _raises(self, option: str, origin: int) -> bool:
        setting = getattr(self.fitted, option)
        if isinstance(setting, dict):
            setting = setting.get(self.keys[origin])
        return bool(setting == "error")

    def refuses_other_labels(self, origin: int) -> bool:
        return self._raises("handle_unknown", origin)

    def refused(self, origin: int, values: Array) -> Mask:
        unfit = np.zeros(len(values), dtype=bool)
        if self.refuses_other_labels(origin):
            unfit |= self.unseen(origin, values)
        blank = np.array([is_missing(value) for value in values])
        if self._raises("handle_missing", origin):
            unfit |= blank
        elif self.refuses_other_labels(origin) and blank.any():  # a blank may count as unseen
            row = objects([seen[0] for seen in self.seen])
            row[origin] = np.nan
            if not accepts(self.encode, row):
                unfit |= blank
        return unfit

    def encode(self, matrix: Array) -> Any:
        import pandas as pd  # present wherever category_encoders is

        columns: dict[object, Any] = dict.fromkeys(self.fitted.feature_names_in_, 1.0)
        for key, values in zip(self.keys, matrix.T, strict=True):
            columns[key] = pd.Series(values, dtype=object)
        return np.asarray(self.fitted.transform(pd.DataFrame(columns)))[:, self.encoded]
