"""Restates a linear model over raw features."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from msgspec.structs import replace

from xenc_encoder.cells import Grid, locate
from xenc_encoder.families.linear.coefficients import Coefficients
from xenc_encoder.sources import Source
from xenc_schemas.errors import UnsupportedModelError
from xenc_schemas.model import Linear


def linear_over(inner: Coefficients, grid: Grid, sources: Sequence[Source]) -> Linear:
    """Folds in exact arithmetic, so that each number is rounded once."""
    exact = np.vectorize(Fraction, otypes=[object])
    outputs = len(inner.biases)
    bias = exact(inner.biases)
    weights = exact(np.zeros((len(grid.features), outputs)))
    constants = exact(np.zeros((len(grid), outputs)))
    for index, source in enumerate(sources):
        feature, raw = inner.grid.features[index], grid.features[source.raw]
        weight, own = exact(inner.weights[index]), exact(inner.constants[inner.grid.of(index)])
        first, shift = grid.start[source.raw], 0
        probes = grid.low[grid.of(source.raw)]
        if raw.categories is None:
            if source.affine is None:
                raise UnsupportedModelError(
                    f"{raw.name!r} is clipped, so the model is not linear in it; set clip=False"
                )
            weights[source.raw] += weight * source.affine[0]
            shift = weight * source.affine[1] + own[0]
            bias += shift
            first, probes = first + 1, probes[1:]
        values = source.apply(probes)
        for offset, (value, cell) in enumerate(zip(values, locate(feature, values), strict=True)):
            product = 0 if np.isnan(value) else weight * Fraction(value)
            constants[first + offset] += product + own[cell] - shift
    table = np.where(grid.accepted[:, None], constants.astype(float), 0.0)
    return replace(
        inner.linear,
        bias=bias.astype(float).tolist(),
        weights=weights.astype(float).tolist(),
        constants=table.tolist() if table.any() else None,
    )
