"""Rows on which a reader's mistake would show, in the container that an estimator expects."""

import math
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np

from xenc_encoder.labels import Labels, is_missing
from xenc_encoder.readers.pipelines.columns import objects
from xenc_encoder.readers.reading import Reading
from xenc_schemas.base import Array, Floats
from xenc_schemas.model import Feature

#: No table holds more, and beyond it sums inside a library can overflow.
_GREATEST = 1e30


def probe_numbers(features: Sequence[Feature], count: int) -> Floats:
    """Rows of numbers and category codes, in which each column runs through its test values."""
    rng = np.random.default_rng(0)
    columns = []
    for feature in features:
        values = _test_values(feature, rng)
        if feature.missing:
            values = np.append(values, np.full(1 + len(values) // 8, np.nan))
        columns.append(rng.permutation(np.resize(rng.permutation(values), count)))
    return np.column_stack(columns)


def _test_values(feature: Feature, rng: np.random.Generator) -> Floats:
    """Each category, or else both sides of each cut and some ordinary numbers."""
    if feature.categories is not None:
        return np.arange(len(feature.categories) + float(feature.other))
    cuts = np.array(feature.cuts)
    ordinary = rng.normal(size=16) * 10 ** rng.uniform(-1, 2, size=16)
    near_ends = [end + side * np.abs(ordinary) for end, side in _ends(feature)]
    values = np.concatenate((cuts, np.nextafter(cuts, -np.inf), ordinary, [0.0], *near_ends))
    usable = np.abs(values) < _GREATEST
    for end, side in _ends(feature):
        usable &= side * values >= side * end
    if feature.formula:  # a curve may be far too steep near the end of its range to compare
        usable &= (np.abs(values) > 1e-6) | (values == 0)
    return np.asarray(values[usable & (values != feature.sentinel)])


def _ends(feature: Feature) -> list[tuple[float, int]]:
    """The ends of the accepted range, each with the direction in which the range lies."""
    ends = ((feature.least, 1), (feature.greatest, -1))
    return [(end, side) for end, side in ends if end is not None]


def probe_tables(reading: Reading, numbers: Floats) -> Iterator[Any]:
    """The rows in each container that the estimator may have been fitted on, likeliest first."""
    features = reading.model.features
    columns = [_cells(reading, index, numbers[:, index]) for index in range(len(features))]
    if not reading.model.named and not reading.category_columns:
        if all(column.dtype != object for column in columns):
            yield np.column_stack(columns).astype(float)
        yield np.column_stack([column.astype(object) for column in columns])
        return
    if find_spec("pandas"):
        yield _pandas_frame(reading, columns)
    if find_spec("polars"):
        yield _polars_frame(features, columns)


def _polars_frame(features: Sequence[Feature], columns: Sequence[Array]) -> Any:
    import polars as pl

    frame = {}
    for feature, column in zip(features, columns, strict=True):
        if column.dtype == object:
            frame[feature.name] = pl.Series([None if is_missing(own) else own for own in column])
        else:
            frame[feature.name] = pl.Series(column)
    return pl.DataFrame(frame)


def _pandas_frame(reading: Reading, columns: Sequence[Array]) -> Any:
    import pandas as pd

    features = reading.model.features
    names = [feature.name for feature in features]
    series = [pd.Series(column, dtype=column.dtype) for column in columns]
    for index in reading.category_columns:
        known = pd.Index(reading.labels.get(index) or features[index].categories or [])
        given = pd.Index(columns[index]).dropna().unique()
        unseen = pd.Index([label for label in given if label not in known], dtype=known.dtype)
        labels = known.append(unseen) if len(known) else given
        series[index] = pd.Series(pd.Categorical(columns[index], labels))
    return pd.DataFrame(dict(zip(names, series, strict=True)))


def _cells(reading: Reading, index: int, numbers: Floats) -> Array:
    feature = reading.model.features[index]
    if feature.categories is None:
        if feature.sentinel is None:
            return numbers
        return np.where(np.isnan(numbers), feature.sentinel, numbers)
    known = reading.labels.get(index) or []
    if len(known) != len(feature.categories):
        known = feature.categories
    blank = None if feature.blank == "None" else math.nan
    values = objects([*known, Labels(feature).label(len(known)), blank])
    cells: Array = values[np.nan_to_num(numbers, nan=-1).astype(int)]
    if blank is None:  # only a column of objects can hold it
        return cells
    if all(isinstance(label, float | np.floating) for label in known):
        return cells.astype(float)
    if all(type(label) is int or isinstance(label, np.integer) for label in known):
        return cells.astype(float if np.isnan(numbers).any() else np.int64)
    return cells
