"""Folds a pipeline's transformers into its model, which then speaks of the raw columns."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from msgspec.structs import replace

from xenc_encoder.labels import Labels, is_missing
from xenc_encoder.readers.pullback import Source, pull_back, with_sentinel
from xenc_encoder.readers.sklearn import input_names, kind_of, library_of
from xenc_encoder.readers.transformers import (
    Column,
    Columns,
    Encode,
    Fill,
    Refused,
    Scale,
    transform,
)
from xenc_encoder.readers.validate import validated
from xenc_schemas.base import Floats, Label, Value
from xenc_schemas.errors import UnsupportedModelError
from xenc_schemas.model import Feature, Linear, Model


def fold(pipeline: Any, model: Model) -> Model:
    """`model` is the pipeline's last step, already read."""
    steps = _flattened(pipeline.steps[:-1])
    if not steps:
        return model
    first = steps[0]
    count = getattr(first, "n_features_in_", len(model.features))
    given = Columns([Column(index) for index in range(count)])
    for step in steps:
        given = transform(step, given)
    if len(given.columns) != len(model.features):
        raise UnsupportedModelError("the pipeline's steps do not fit each other; fit it again")
    if given.sparse and library_of(pipeline.steps[-1][1]) == "xgboost":
        model = with_sentinel(model, 0.0, 0.0, math.ulp(0.0))  # to XGBoost, absent is missing

    uses: list[list[tuple[Column, Feature]]] = [[] for _ in range(count)]
    for column, inner in zip(given.columns, model.features, strict=True):
        uses[column.raw].append((column, inner))
    linear = isinstance(model.body, Linear)
    raw = [_raw_feature(*pair, linear) for pair in zip(input_names(first), uses, strict=True)]
    raw = [
        _with_input_types(f, [c for c, _ in own], linear) for f, own in zip(raw, uses, strict=True)
    ]
    sources = [
        _source(column, inner, raw[column.raw])
        for column, inner in zip(given.columns, model.features, strict=True)
    ]
    folded = pull_back(model, raw, sources)
    named = hasattr(first, "feature_names_in_")
    return validated(replace(folded, source=f"{model.source}, in a pipeline", named=named))


def _flattened(named: Sequence[tuple[str, Any]]) -> list[Any]:
    steps = []
    for _, step in named:
        if step not in (None, "passthrough"):
            steps += _flattened(step.steps) if kind_of(step) == "Pipeline" else [step]
    return steps


def _with_input_types(feature: Feature, columns: Sequence[Column], linear: bool) -> Feature:
    """Note where the pipeline's result hangs on the type of a cell, and not only on its value."""
    scaled = [c for c in columns if not linear and any(isinstance(s, Scale) for s in c.steps)]
    if any(isinstance(step, Encode) and step.single for c in scaled for step in c.steps):
        raise UnsupportedModelError(
            f"{feature.name!r} is scaled in float32; give its encoder dtype=np.float64"
        )
    if feature.categories is None:
        return replace(feature, doubles=bool(scaled))
    firsts = [column.steps[0] for column in columns if column.steps]
    takes = {step.takes for step in firsts if not isinstance(step, Scale)} - {None}
    if len(takes) > 1:
        raise UnsupportedModelError(f"{feature.name!r} was missing as both None and NaN; use NaN")
    textual = any(isinstance(label, str) for label in feature.categories)
    return replace(feature, blank=takes.pop() if takes and textual else None)


def _number(column: Column, inner: Feature, value: Value) -> float:
    """The number or category code that the model sees for a raw value."""
    result = column.value(value)
    if is_missing(result):
        if not inner.missing:
            raise Refused
        return math.nan
    if inner.categories is not None:
        code = Labels(inner).code(result)
        if code == len(inner.categories) and not inner.other:
            raise Refused
        return code
    if result is None or isinstance(result, str):
        raise Refused
    return math.nan if result == inner.sentinel else float(result)


def _accepted(uses: Sequence[tuple[Column, Feature]], value: Value) -> bool:
    try:
        for column, inner in uses:
            _number(column, inner, value)
    except Refused:
        return False
    return True


def _labels_used(column: Column, inner: Feature) -> list[Label] | None:
    """The labels that a column tells apart, or None if it reads a number."""
    for step in column.steps:
        if isinstance(step, Encode):
            return [label for label in step.table if label is not None]
        if isinstance(step, Scale):
            if inner.categories is None and not any(isinstance(s, Encode) for s in column.steps):
                return None
            raise UnsupportedModelError("a column is scaled before it is used as a category")
        if step.present is not None:
            return []  # an indicator suits either kind
    return inner.categories


def _raw_feature(name: str, uses: Sequence[tuple[Column, Feature]], linear: bool) -> Feature:
    if not uses:  # the pipeline drops it, so it may hold anything
        return Feature(name, categories=[], other=True, missing=True)
    found = [_labels_used(*use) for use in uses]
    missing = _accepted(uses, math.nan)
    blanks = [
        step.blank
        for column, _ in uses
        for step in column.steps
        if isinstance(step, Fill) and step.blank is not None and not is_missing(step.blank)
    ]
    if not any(found) and not any(isinstance(blank, str) for blank in blanks):
        sentinels = {float(blank) for blank in blanks}
        sentinels |= {inner.sentinel for _, inner in uses if inner.sentinel and linear}
        if not linear or not sentinels:
            return Feature(name, missing=missing)
        if (
            not all(isinstance(next(iter(c.steps), None), Fill) for c, _ in uses)
            or len(sentinels) > 1
        ):
            raise UnsupportedModelError(f"{name!r} is not blanked alike in all its columns")
        return Feature(name, missing=True, sentinel=sentinels.pop())
    if None in found:
        raise UnsupportedModelError(
            f"{name!r} is used both as a category and as a number; duplicate the column"
        )
    if len(uses) == 1 and not uses[0][0].steps:
        return replace(uses[0][1], name=name)
    encoded = all(any(isinstance(step, Encode) for step in column.steps) for column, _ in uses)
    if not encoded and any(inner.spans is not None for _, inner in uses):
        raise UnsupportedModelError(f"{name!r} holds category codes; put an OrdinalEncoder on it")
    labels = list(dict.fromkeys([*(label for own in found for label in own or []), *blanks]))
    feature = Feature(name, categories=[label for label in labels if _accepted(uses, label)])
    unseen = Labels(Feature(name, categories=labels)).label(len(labels))
    return replace(feature, other=_accepted(uses, unseen), missing=missing)


def _source(column: Column, inner: Feature, raw: Feature) -> Source:
    def number(value: Value) -> float:
        try:
            return _number(column, inner, math.nan if value is None else value)
        except Refused:  # the raw feature does not accept it either
            return math.nan

    if raw.categories is not None:
        labels = Labels(raw)
        codes = [*range(labels.other + 1), math.nan]
        return Source.table(column.raw, [number(labels.label(code)) for code in codes])

    blanks: list[float] = []
    affine: tuple[Fraction, Fraction] | None = (Fraction(1), Fraction(0))
    for position, step in enumerate(column.steps):
        if (
            isinstance(step, Fill)
            and isinstance(step.blank, int | float)
            and not is_missing(step.blank)
        ):
            if any(isinstance(before, Scale) for before in column.steps[:position]):
                raise UnsupportedModelError(f"{raw.name!r} is scaled before its imputer; swap them")
            blanks.append(float(step.blank))
        if isinstance(step, Fill) and step.present is not None:
            affine = (Fraction(0), Fraction(step.present))
        elif isinstance(step, Scale):
            own = step.affine
            affine = affine and own and (own[0] * affine[0], own[0] * affine[1] + own[1])

    def rising(numbers: Floats) -> Floats:
        for step in column.steps:
            if isinstance(step, Scale):
                numbers = step.apply(numbers)
            elif isinstance(step, Fill) and step.present is not None:
                numbers = np.full_like(numbers, step.present)
        return numbers

    def apply(numbers: Floats) -> Floats:
        result = np.where(np.isnan(numbers), number(raw.sentinel), rising(numbers))
        for blank in blanks:
            result[numbers == blank] = number(blank)
        return result

    holes = tuple((blank, math.nextafter(blank, math.inf)) for blank in blanks)
    return Source(column.raw, apply, rising, holes, affine)
