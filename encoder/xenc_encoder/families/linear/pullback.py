"""Restates a linear model over raw features, in exact arithmetic, so each number rounds once."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from msgspec.structs import replace

from xenc_encoder.cells import Grid, locate
from xenc_encoder.families.linear.coefficients import Coefficients
from xenc_encoder.sources import Source
from xenc_schemas.base import Array
from xenc_schemas.errors import UnsupportedModelError
from xenc_schemas.formula import evaluate
from xenc_schemas.model import Linear


def _exact(numbers: Array) -> Array:
    return np.asarray(np.frompyfunc(Fraction, 1, 1)(numbers))


def linear_over(inner: Coefficients, grid: Grid, sources: Sequence[Source]) -> Linear:
    outputs = len(inner.biases)
    bias = _exact(inner.biases)
    weights = _exact(np.zeros((len(grid.features), outputs)))
    everywhere = weights.copy()  # what a raw feature adds in every one of its cells
    constants = _exact(np.zeros((len(grid), outputs)))
    for index, source in enumerate(sources):
        added = _added(inner, index, source)
        everywhere[source.raw] += added[-1]
        constants[grid.start[source.raw] + source.cells] += added[:-1] - added[-1]
        if source.affine is not None:
            weights[source.raw] += _exact(inner.weights[index]) * source.affine[0]
    constants += everywhere[grid.feature]

    for index, feature in enumerate(grid.features):
        if feature.categories is None:  # the first cell's constant belongs in the bias
            first = constants[grid.start[index]].copy()
            bias += first
            constants[grid.of(index)] -= first
        if feature.cuts and weights[index].any():
            raise UnsupportedModelError(
                f"{feature.name!r} reaches the linear model both as a number and in bins or "
                "categories; keep one of the two, or give the pipeline a second copy of the column"
            )
    table = np.where(grid.accepted[:, None], constants.astype(float), 0.0)
    return replace(
        inner.linear,
        bias=bias.astype(float).tolist(),
        weights=weights.astype(float).tolist(),
        constants=table.tolist() if table.any() else None,
    )


def _added(inner: Coefficients, index: int, source: Source) -> Array:
    """By entry of the source, the constant that one of the model's features adds to each output."""
    feature = inner.grid.features[index]
    own = inner.constants[inner.grid.of(index)]
    numbers = [evaluate(feature.formula, value) for value in source.values.tolist()]
    factors = [Fraction(number if math.isfinite(number) else 0) for number in numbers]
    if source.affine is not None:  # the last entry is the missing cell, which has a number
        factors[:-1] = [source.affine[1]] * len(source.cells)
    products = np.outer(np.array(factors), _exact(inner.weights[index]))
    return np.asarray(products + _exact(own[locate(feature, source.values)]))
