"""Steps that turn each number into one number, and keep their order."""

import math
from collections.abc import Callable, Sequence
from copy import copy
from typing import Any

import numpy as np

from xenc_encoder.readers.pipelines.bisection import crossings
from xenc_encoder.readers.pipelines.columns import (
    NO_CUTS,
    CellValues,
    FittedStep,
    StepAnswer,
    TracedColumn,
    as_numbers,
    side_by_side,
    tables_from,
)
from xenc_encoder.readers.reading import FLOAT32_MAX, accepts, as_sparse, kind_of, quietly
from xenc_schemas.base import Floats
from xenc_schemas.errors import UnsupportedModelError
from xenc_schemas.formula import NUMPY_FUNCTIONS, Formula, Operation

_GREATEST, _TINY = float(np.finfo(float).max), float(np.nextafter(0, 1))
#: numpy's functions give NaN below these.
_DEFINED_FROM = {"log": 0.0, "log2": 0.0, "log10": 0.0, "sqrt": 0.0, "log1p": -1.0}


class Monotone(FittedStep):
    """`transform` is the step's own. It raises outside `accepted`, and gives NaN below `defined`.

    A step that `wobbles` is monotone except for its last bit, which rounding may turn back.

    Only a linear model needs `formulas`, one a column, because it is saved without the step. A
    step with none is constant between its `levels`: the outputs at which it jumps.
    """

    computes = True

    def __init__(
        self,
        name: str,
        inputs: Sequence[TracedColumn],
        transform: Callable[[Any], Any],
        *,
        sparse: bool,
        formulas: Callable[[int], Formula] | None = None,
        levels: Sequence[Floats] = (),
        accepted: tuple[float, float] = (-_GREATEST, _GREATEST),
        defined: float = -np.inf,
        wobbles: bool = False,
        rounds: bool = True,
        narrow: bool = False,
    ) -> None:
        super().__init__(name, inputs)
        self.transform, self.sparse, self.formulas = transform, sparse, formulas
        self.levels, self.accepted, self.defined = levels, accepted, defined
        self.wobbles, self.rounds = wobbles, rounds
        for origin in range(len(inputs)):
            self.add_output(origin, narrow=narrow)

    def formula(self, origin: int) -> Formula | None:
        return None if self.formulas is None else self.formulas(origin)

    def _apply(self, matrix: Floats) -> Floats:
        with quietly():
            if self.sparse:
                return dense_output(self.transform(as_sparse(matrix)))
            return np.asarray(self.transform(matrix.copy()), dtype=float)

    def cuts(self, wanted: Sequence[Floats]) -> list[Floats]:
        if self.levels:
            wanted = self.levels
        low, high = max(self.accepted[0], self.defined), self.accepted[1]
        edges = [self.accepted[0], low]
        if high < np.inf:
            edges.append(math.nextafter(high, math.inf))
        if not any(map(len, wanted)):
            return [np.array(edges)] * len(wanted)
        cuts = side_by_side(wanted, [np.nan] * len(wanted), float)
        found = crossings(self._apply, cuts, low, high, wobbles=self.wobbles)
        return [np.concatenate((own[~np.isnan(own)], edges)) for own in found.T]

    def answer(self, tables: Sequence[CellValues]) -> StepAnswer:
        takes_nan = accepts(self.transform, np.full(len(tables), np.nan), sparse=self.sparse)
        columns, refused = [], []
        for table in tables:
            numbers, unfit = as_numbers(table.values)
            unfit |= (numbers < self.accepted[0]) | (numbers > self.accepted[1])
            if not takes_nan:
                unfit |= np.isnan(numbers)
            columns.append(np.where(unfit, 1.0, numbers))
            refused.append(unfit)
        output = self._apply(side_by_side(columns, [1.0] * len(columns), float))
        return StepAnswer(tables_from(output, self, tables), refused)


def dense_output(matrix: Any) -> Floats:
    """A sparse matrix as an array, in which only the entries that it leaves out are exactly zero.

    XGBoost tells those from a stored zero, which here becomes the nearest other double.
    """
    stored = matrix.astype(float)
    stored.data = np.where(stored.data == 0, np.copysign(_TINY, stored.data), stored.data)
    return np.asarray(stored.toarray())


def scaler(fitted: Any, inputs: Sequence[TracedColumn], sparse: bool) -> Monotone:
    kind = kind_of(fitted)

    def formulas(index: int) -> Formula:
        spread = 1.0 if fitted.scale_ is None else float(fitted.scale_[index])
        if kind == "MinMaxScaler":
            formula = [Operation("scale", [spread, float(fitted.min_[index])])]
        else:
            centres = fitted.mean_ if getattr(fitted, "with_mean", False) else None
            centres = getattr(fitted, "center_", centres)
            centre = 0.0 if centres is None else float(centres[index])
            formula = [Operation("standardise", [centre, spread])]
        if getattr(fitted, "clip", False):
            ends = getattr(fitted, "feature_range", (-1, 1))
            formula.append(Operation("clip", [*map(float, ends)]))
        return formula

    return Monotone(kind, inputs, fitted.transform, sparse=sparse, formulas=formulas)


def weight(factor: float, inputs: Sequence[TracedColumn], sparse: bool) -> Monotone:
    """One of the `transformer_weights` of a union of transformers."""
    if not factor > 0:
        raise UnsupportedModelError("transformer_weights must be positive")
    return Monotone(
        "transformer_weights",
        inputs,
        lambda matrix: matrix * factor,
        sparse=sparse,
        formulas=lambda index: [Operation("scale", [float(factor), 0.0])],
        accepted=(-np.inf, np.inf),
    )


def power(fitted: Any, inputs: Sequence[TracedColumn], sparse: bool) -> Monotone:
    """A PowerTransformer, without the scaler at its end."""
    unscaled = copy(fitted)
    unscaled.standardize = False

    def formulas(index: int) -> Formula:
        exponent = fitted.lambdas_[index]
        if fitted.method == "box-cox":
            return [Operation("box-cox", [float(exponent)])]
        # After a fit on float32, the library subtracts in float32 too.
        return [Operation("yeo-johnson", [float(exponent), float(2 - exponent)])]

    return Monotone(
        kind_of(fitted),
        inputs,
        unscaled.transform,
        sparse=sparse,
        formulas=formulas,
        accepted=(_TINY if fitted.method == "box-cox" else -_GREATEST, _GREATEST),
        wobbles=True,
    )


def quantile(fitted: Any, inputs: Sequence[TracedColumn], sparse: bool) -> Monotone:
    if sparse:
        raise UnsupportedModelError(
            "a QuantileTransformer does not keep the order of a sparse column; give it dense input"
        )

    def formulas(index: int) -> Formula:
        quantiles = fitted.quantiles_[:, index].tolist()
        if fitted.output_distribution == "uniform":
            return [Operation("rank", [0.0, *quantiles])]
        margin = 1e-7  # scikit-learn keeps this far from the infinite ends of the distribution
        least = margin - float(np.spacing(1))
        return [
            Operation("rank", [margin, *quantiles]),
            Operation("clip", [least, 1 - least]),
            Operation("normal-quantile"),
        ]

    name = kind_of(fitted)
    return Monotone(name, inputs, fitted.transform, sparse=False, formulas=formulas, wobbles=True)


def function(fitted: Any, inputs: Sequence[TracedColumn], sparse: bool) -> Monotone:
    """A FunctionTransformer. Only a function that is known by identity is known to keep order."""
    operations = _numpy_operations(fitted.func, fitted.kw_args or {}, len(inputs))
    if operations is None:
        name = getattr(fitted.func, "__name__", "this function")
        raise UnsupportedModelError(
            f"the step FunctionTransformer({name}) may mix columns or reorder numbers; give it one "
            f"of numpy's {', '.join(NUMPY_FUNCTIONS)} or clip, on the columns that need it"
        )
    name = operations[0].name
    step = Monotone(
        f"FunctionTransformer({name})",
        inputs,
        fitted.transform,
        sparse=sparse,
        formulas=lambda index: [operations[index]],
        accepted=(-_GREATEST, _GREATEST) if fitted.validate else (-np.inf, np.inf),
        defined=_DEFINED_FROM.get(name, -np.inf),
        wobbles=True,
    )
    step.keeps_integers = name == "clip"
    step.narrows_small_integers = not step.keeps_integers
    return step


def _numpy_operations(
    function: object, keywords: dict[str, Any], count: int
) -> list[Operation] | None:
    """What the function does to each of `count` columns."""
    if function is np.clip:
        lows = _bounds(keywords.get("a_min", keywords.get("min")), -np.inf, count)
        highs = _bounds(keywords.get("a_max", keywords.get("max")), np.inf, count)
        return [Operation("clip", [low, high]) for low, high in zip(lows, highs, strict=True)]
    for name in NUMPY_FUNCTIONS:
        if function is getattr(np, name) and not keywords:
            return [Operation(name)] * count
    return None


def _bounds(given: Any, absent: float, count: int) -> list[float]:
    """One end of a clip for each column, from one number or from one a column."""
    bounds = np.asarray(absent if given is None else given, dtype=float)
    if bounds.shape not in ((), (1,), (count,), (1, count)) or hasattr(given, "isna"):
        raise UnsupportedModelError(
            "FunctionTransformer(clip) is read with a number, or an array of one number a column, "
            "at each end; give its bounds so"
        )
    return np.clip(np.resize(bounds, count), -_GREATEST, _GREATEST).tolist()  # type: ignore[no-any-return]


def binarizer(fitted: Any, inputs: Sequence[TracedColumn], sparse: bool) -> Monotone:
    step = Monotone(
        kind_of(fitted),
        inputs,
        fitted.transform,
        sparse=sparse,
        levels=[np.ones(1)] * len(inputs),
        rounds=float(np.float32(fitted.threshold)) != fitted.threshold,
    )
    step.keeps_integers = True
    return step


def bins(fitted: Any, inputs: Sequence[TracedColumn], sparse: bool) -> Monotone:
    """A KBinsDiscretizer, as far as the number of each bin."""
    numbering = copy(fitted)
    numbering.encode = "ordinal"
    numbering._sklearn_output_config = {"transform": "default"}  # a frame would name every bin
    narrow = fitted.dtype is not None and np.dtype(fitted.dtype) == np.float32
    greatest = FLOAT32_MAX if narrow else _GREATEST
    return Monotone(
        kind_of(fitted),
        inputs,
        numbering.transform,
        sparse=sparse,
        levels=[np.arange(1.0, count) if count > 1 else NO_CUTS for count in fitted.n_bins_],
        accepted=(-greatest, greatest),
        rounds=False,
        narrow=narrow,
    )
