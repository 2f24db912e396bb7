"""What scikit-learn's transformers do to each column, one value at a time."""

import math
import warnings
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from xenc_encoder.labels import is_missing, plain
from xenc_encoder.readers.sklearn import kind_of
from xenc_schemas.base import Array, Floats, Label, Value
from xenc_schemas.errors import UnsupportedModelError
from xenc_schemas.model import Blank


class Refused(Exception):
    """The transformer raises on this value."""


class Scale(NamedTuple):
    """A rising function, with its exact slope and intercept unless it clips."""

    apply: Callable[[Floats], Floats]
    affine: tuple[Fraction, Fraction] | None


class Fill(NamedTuple):
    """`blank` becomes `value`. If `present` is given, everything else becomes that.

    `takes` is the Python value that is missing to it, or None if it does not tell them apart.
    """

    blank: Value
    value: Value
    present: float | None = None
    takes: Blank | None = None


class Encode(NamedTuple):
    """A number for each label. `other` is for an unknown one, and None where that is an error."""

    table: dict[Value, float]
    other: float | None
    takes: Blank | None
    single: bool  # whether it gives float32


class Column(NamedTuple):
    """The steps that lead from a raw feature to one column."""

    raw: int
    steps: tuple[Scale | Fill | Encode, ...] = ()

    def then(self, step: Scale | Fill | Encode) -> "Column":
        return Column(self.raw, (*self.steps, step))

    def value(self, value: Value) -> Value:
        """What becomes of one raw value. NaN stands for missing."""
        for step in self.steps:
            if isinstance(step, Fill):
                blank = is_missing(value) if is_missing(step.blank) else value == step.blank
                if not blank and is_missing(value):
                    raise Refused
                value = step.value if blank else value if step.present is None else step.present
            elif isinstance(step, Encode):
                value = step.table.get(None if is_missing(value) else value, step.other)
                if value is None:
                    raise Refused
            elif value is None or isinstance(value, str):
                raise Refused
            else:
                value = float(step.apply(np.array([value], dtype=float))[0])
        return value


class Columns(NamedTuple):
    """A transformer's input or output. In a sparse one, zeros are left out."""

    columns: list[Column]
    sparse: bool = False


def transform(transformer: Any, given: Columns) -> Columns:
    kind = kind_of(transformer)
    if transformer in (None, "passthrough") or (
        kind == "FunctionTransformer" and transformer.func is None
    ):
        return given
    if kind == "Pipeline":
        for _, step in transformer.steps:
            given = transform(step, given)
        return given
    if kind not in _TRANSFORMERS:
        raise UnsupportedModelError(
            f"the step {type(transformer).__name__} is not supported; pipelines may hold "
            f"{', '.join(_TRANSFORMERS)}. Apply it first, and load the model that follows it"
        )
    if not hasattr(transformer, "n_features_in_"):
        raise UnsupportedModelError(f"this {kind} is not fitted; call fit first")
    return _TRANSFORMERS[kind](transformer, given)


def _column_transformer(transformer: Any, given: Columns) -> Columns:
    columns = []
    for name, part, _ in transformer.transformers_:
        chosen = [given.columns[i] for i in transformer._transformer_to_input_indices[name]]
        if part != "drop" and chosen:
            output = transform(part, Columns(chosen, given.sparse)).columns
            if (weight := (transformer.transformer_weights or {}).get(name)) is not None:
                if weight <= 0:
                    raise UnsupportedModelError("transformer_weights must be positive")
                output = [column.then(_stretch(weight, 0.0, None)) for column in output]
            columns += output
    return Columns(columns, bool(transformer.sparse_output_))


def _standardise(centre: float, spread: float) -> Scale:
    slope = 1 / Fraction(float(spread))
    return Scale(lambda x: (x - centre) / spread, (slope, -slope * Fraction(float(centre))))


def _stretch(slope: float, shift: float, clip: tuple[float, float] | None) -> Scale:
    if clip is not None:
        return Scale(lambda x: np.clip(x * slope + shift, *clip), None)
    return Scale(lambda x: x * slope + shift, (Fraction(float(slope)), Fraction(float(shift))))


def _scaler(scaler: Any, given: Columns) -> Columns:
    kind, count = kind_of(scaler), len(given.columns)
    if given.sparse:  # then scikit-learn multiplies by the inverse, which rounds differently
        if kind == "RobustScaler" and not scaler.with_scaling:
            return given
        spread = np.ones(count) if scaler.scale_ is None else scaler.scale_
        steps = [_stretch(1 / value, 0.0, None) for value in spread]
    elif kind == "MinMaxScaler":
        clip = scaler.feature_range if scaler.clip else None
        steps = [_stretch(*pair, clip) for pair in zip(scaler.scale_, scaler.min_, strict=True)]
    else:
        centre = scaler.mean_ if getattr(scaler, "with_mean", False) else None
        centre = getattr(scaler, "center_", centre)
        centres = np.zeros(count) if centre is None else centre
        spreads = np.ones(count) if scaler.scale_ is None else scaler.scale_
        steps = [_standardise(*pair) for pair in zip(centres, spreads, strict=True)]
    columns = [column.then(step) for column, step in zip(given.columns, steps, strict=True)]
    if kind == "MaxAbsScaler" and getattr(scaler, "clip", False):
        columns = [column.then(_stretch(1.0, 0.0, (-1.0, 1.0))) for column in columns]
    return Columns(columns, given.sparse)


def _imputer(imputer: Any, given: Columns) -> Columns:
    marker = imputer.missing_values
    blank = plain(marker) if isinstance(marker, Label | np.generic) else math.nan
    takes: Blank | None = "None" if marker is None else "NaN" if is_missing(marker) else None
    columns = [
        column.then(Fill(blank, plain(fill), None, takes))
        for column, fill in zip(given.columns, imputer.statistics_, strict=True)
        if not is_missing(fill)  # a column that was empty in training is dropped
    ]
    if imputer.add_indicator:
        flagged = imputer.indicator_.features_
        columns += [given.columns[index].then(Fill(blank, 1.0, 0.0, takes)) for index in flagged]
    return Columns(columns, given.sparse)


def _encoded(encoder: Any, index: int, labels: Sequence[object]) -> Array | None:
    """The encoder's own output for labels in one column, or None if it refuses them."""
    probe = np.array([[known[0] for known in encoder.categories_]] * len(labels), dtype=object)
    probe[:, index] = labels
    try:
        with warnings.catch_warnings(action="ignore"):
            output = encoder.transform(probe)
    except ValueError:
        return None
    return np.asarray(output.toarray() if hasattr(output, "toarray") else output, dtype=float)


def _takes(encoder: Any, index: int) -> Blank | None:
    nan, none = (_encoded(encoder, index, [blank]) for blank in (math.nan, None))
    if nan is none or (nan is not None and none is not None and nan.tobytes() == none.tobytes()):
        return None
    return "None" if any(label is None for label in encoder.categories_[index]) else "NaN"


def _encoder(encoder: Any, given: Columns) -> Columns:
    one_hot = kind_of(encoder) == "OneHotEncoder"
    widths = encoder._n_features_outs if one_hot else [1] * len(given.columns)
    columns, start = [], 0
    for index, (column, width) in enumerate(zip(given.columns, widths, strict=True)):
        known = [label for label in encoder.categories_[index] if not is_missing(label)]
        blanks = [label for label in encoder.categories_[index] if is_missing(label)]
        labels = [plain(label) for label in known]
        text = any(isinstance(label, str) for label in labels)
        unseen = "?" + "".join(map(str, labels)) if text else max([0, *map(float, labels)]) + 1
        rows, missing, other = (
            _encoded(encoder, index, probe)
            for probe in (known, blanks[-1:] or [math.nan], [unseen])
        )
        if len(blanks) > 1 or rows is None:
            raise UnsupportedModelError(
                "an encoder's categories are empty, or hold both None and NaN; use NaN for missing"
            )
        takes = _takes(encoder, index) if text else None
        if blanks == [None]:  # the training data's None went through any imputer of NaN
            unfilled = (s for s in column.steps if not (isinstance(s, Fill) and s.takes == "NaN"))
            column = Column(column.raw, tuple(unfilled))
        single = np.dtype(encoder.dtype) in (np.float16, np.float32)
        for output in range(start, start + width):
            table: dict[Value, float] = dict(zip(labels, rows[:, output].tolist(), strict=True))
            if missing is not None:
                table[None] = float(missing[0, output])
            fallback = None if other is None else float(other[0, output])
            columns.append(column.then(Encode(table, fallback, takes, single)))
        start += width
    return Columns(columns, one_hot and bool(encoder.sparse_output))


_TRANSFORMERS: dict[str, Callable[[Any, Columns], Columns]] = {
    "ColumnTransformer": _column_transformer,
    **dict.fromkeys(("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler"), _scaler),
    "SimpleImputer": _imputer,
    **dict.fromkeys(("OneHotEncoder", "OrdinalEncoder"), _encoder),
}
