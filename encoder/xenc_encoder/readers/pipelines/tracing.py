"""Follows each column through a pipeline's steps."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from xenc_encoder.labels import is_missing, plain
from xenc_encoder.readers.pipelines import monotone
from xenc_encoder.readers.pipelines.columns import CellValues, FittedStep, TracedColumn, objects
from xenc_encoder.readers.pipelines.copying import Imputer, Selector
from xenc_encoder.readers.pipelines.encoders import ContribEncoder, SklearnEncoder
from xenc_encoder.readers.reading import (
    Examples,
    has_names,
    input_names,
    kind_of,
    library_of,
    require_fitted,
    require_known_version,
)
from xenc_schemas.base import Label
from xenc_schemas.errors import UnsupportedModelError
from xenc_schemas.model import ModelRecord

_NUMERIC: dict[str, Callable[[Any, Sequence[TracedColumn], bool], FittedStep]] = {
    "StandardScaler": monotone.scaler,
    "MinMaxScaler": monotone.scaler,
    "MaxAbsScaler": monotone.scaler,
    "RobustScaler": monotone.scaler,
    "PowerTransformer": monotone.power,
    "QuantileTransformer": monotone.quantile,
    "FunctionTransformer": monotone.function,
    "Binarizer": monotone.binarizer,
    "KBinsDiscretizer": monotone.bins,
    "SimpleImputer": Imputer,
    "MissingIndicator": Imputer,
}
_ENCODERS = ("OneHotEncoder", "OrdinalEncoder", "TargetEncoder")
_CURES = {
    "PolynomialFeatures": "let a tree model find the products, or bin with KBinsDiscretizer",
    "SplineTransformer": "use KBinsDiscretizer",
    "KNNImputer": "use SimpleImputer",
    "IterativeImputer": "use SimpleImputer",
    "Normalizer": "scale each column alone, as StandardScaler does",
}


class Block(NamedTuple):
    """What one step hands to the next. A sparse matrix leaves out its zeros."""

    columns: list[TracedColumn]
    sparse: bool = False


def is_pipeline(fitted: object) -> bool:
    return "Pipeline" in (kind_of(fitted), kind_of(fitted, "imblearn"))


def transformers_in(fitted: Any) -> list[Any]:
    """The transformers that a step stands for, in order. Samplers play no part in predicting."""
    if fitted is None or isinstance(fitted, str) or hasattr(fitted, "fit_resample"):
        return []
    if kind_of(fitted) == "FrozenEstimator":
        return transformers_in(fitted.estimator)
    if is_pipeline(fitted):
        return [inner for _, step in fitted.steps for inner in transformers_in(step)]
    return [fitted]


class Trace:
    """The `steps` in the order in which they run, from the `raw` columns to the `output`."""

    def __init__(self, transformers: Sequence[Any]) -> None:
        first = transformers[0]
        _require_supported(first)
        self.names, self.named = input_names(first), has_names(first)
        self.raw = [TracedColumn(index) for index in range(len(self.names))]
        self.steps: list[FittedStep] = []
        self.output = Block(self.raw)
        for transformer in transformers:
            self.output = self._through(transformer, self.output)

    def examples_after(self, examples: Examples) -> Examples:
        return _ExamplesAfter(self, examples)

    def _add(self, step: FittedStep) -> list[TracedColumn]:
        self.steps.append(step)
        return step.outputs

    def _through(self, fitted: Any, given: Block) -> Block:
        kind = kind_of(fitted)
        if kind == "FunctionTransformer" and fitted.func is None:
            return given
        _require_supported(fitted)
        if fitted.n_features_in_ != len(given.columns):
            raise UnsupportedModelError("the pipeline's steps do not fit each other; fit it again")
        if kind == "ColumnTransformer":
            return self._column_transformer(fitted, given)
        if kind == "FeatureUnion":
            parts = [
                self._part(fitted, name, step, given) for name, step in fitted.transformer_list
            ]
            columns = [column for part in parts for column in part.columns]
            return Block(columns, any(part.sparse for part in parts))
        if kind in _ENCODERS:
            columns = self._add(SklearnEncoder(fitted, given.columns))
            return Block(columns, bool(getattr(fitted, "sparse_output", False)))
        if library_of(fitted) == "category_encoders":
            encoder = ContribEncoder(fitted, given.columns)
            if encoder.inputs:
                self._add(encoder)
            return Block(encoder.result)

        make = _NUMERIC.get(kind, Selector)
        output = Block(self._add(make(fitted, given.columns, given.sparse)), given.sparse)
        if kind == "PowerTransformer" and fitted.standardize:
            return self._through(fitted._scaler, output)
        if kind == "KBinsDiscretizer" and fitted.encode != "ordinal":
            return self._through(fitted._encoder, output)
        if kind == "MissingIndicator" and fitted.sparse != "auto":
            return output._replace(sparse=bool(fitted.sparse))
        return output

    def _column_transformer(self, fitted: Any, given: Block) -> Block:
        columns = []
        for name, step, _ in fitted.transformers_:
            chosen = [given.columns[index] for index in fitted._transformer_to_input_indices[name]]
            columns += self._part(fitted, name, step, Block(chosen, given.sparse)).columns
        return Block(columns, bool(fitted.sparse_output_))

    def _part(self, union: Any, name: str, step: Any, block: Block) -> Block:
        """The output of one of the transformers whose outputs a union puts side by side."""
        if step == "drop" or not block.columns:
            return Block([])
        for transformer in transformers_in(step):
            block = self._through(transformer, block)
        factor = (union.transformer_weights or {}).get(name)
        if factor is None or not block.columns:
            return block
        weighted = self._add(monotone.weight(factor, block.columns, block.sparse))
        return block._replace(columns=weighted)


class _ExamplesAfter:
    """A table of raw rows, as the model behind the steps sees it."""

    def __init__(self, trace: Trace, examples: Examples) -> None:
        self.trace, self.examples = trace, examples

    def labels(self, names: Sequence[str], named: bool, wanted: Sequence[int]) -> list[list[Label]]:
        trace = self.trace
        columns = [trace.output.columns[index] for index in wanted]
        raws = sorted({column.raw for column in columns})
        found = dict(zip(raws, self.examples.labels(trace.names, trace.named, raws), strict=True))
        tables = {}
        for column in trace.raw:
            values = objects([*found.get(column.raw, ()), None, np.nan])
            tables[column] = CellValues(np.arange(len(values) - 1), values)
        for step in trace.steps:
            answer = step.answer([tables[column] for column in step.inputs])
            tables.update(zip(step.outputs, answer.tables, strict=True))
        return [
            list(dict.fromkeys(plain(own) for own in tables[column].values if not is_missing(own)))
            for column in columns
        ]

    def sample(self, model: ModelRecord) -> None:
        """Only the whole pipeline is checked, and that on raw rows."""

    def category_columns(self, names: Sequence[str]) -> list[int] | None:
        typed = self.examples.category_columns(self.trace.names)
        if typed is None:
            return None
        columns = enumerate(self.trace.output.columns)
        return [index for index, own in columns if own.step is None and own.raw in typed]


def _is_selector(fitted: object) -> bool:
    """Whether it is a feature selector, from any library, that transforms as scikit-learn's do."""
    for ancestor in type(fitted).__mro__:
        if "transform" in vars(ancestor):
            original = getattr(ancestor.transform, "__wrapped__", ancestor.transform)  # type: ignore[attr-defined]
            return hasattr(fitted, "get_support") and original.__module__.startswith("sklearn.")
    return False


def _require_supported(fitted: Any) -> None:
    kind, name = kind_of(fitted), type(fitted).__name__
    require_known_version(fitted)
    listed = kind in (*_NUMERIC, *_ENCODERS, "ColumnTransformer", "FeatureUnion")
    if not (listed or library_of(fitted) == "category_encoders" or _is_selector(fitted)):
        if library_of(fitted) != "sklearn":
            cure = "build it from the steps that docs/models.md lists"
        else:
            cure = _CURES.get(kind, "use a feature selector in its place, which keeps raw columns")
        raise UnsupportedModelError(
            f"the step {name} is not supported, as an output may depend on several columns, or "
            f"both rise and fall with one; {cure}"
        )
    require_fitted(fitted, getattr(fitted, "n_features_in_", None) is not None)
