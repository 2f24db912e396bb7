"""A linear model as arrays."""

from fractions import Fraction
from functools import cached_property

import numpy as np

from xenc_encoder.cells import Grid
from xenc_encoder.floats import exact_along
from xenc_schemas.base import Floats, Mask
from xenc_schemas.claim import Box, Direction
from xenc_schemas.formula import evaluate
from xenc_schemas.model import Linear

#: Allowed between a formula and the library's own step, relative to a value of at least 1. Their
#: last bits differ, and the tails of the normal quantile magnify that to about 2e-10.
_FORMULA_ERROR = 2.0**-30


class Coefficients:
    """A feature adds `weights[feature]` times its *factor*, and `constants[cell]`.

    The factor is its number, or its formula's value at that. A feature with cuts has no weight.
    """

    def __init__(self, linear: Linear, grid: Grid) -> None:
        self.linear, self.grid = linear, grid
        self.biases: Floats = np.array(linear.bias, dtype=float)
        self.weights: Floats = np.array(linear.weights, dtype=float)
        zeros = np.zeros((len(grid), len(self.biases)))
        self.constants: Floats = zeros if linear.constants is None else np.array(linear.constants)
        self._curved = [index for index, own in enumerate(grid.features) if own.formula]

    def factors(self, numbers: Floats) -> Floats:
        """For a point or for rows, what the weights multiply: 0 where there is no number."""
        factors = np.where(self.weighted, numbers, np.nan)
        for index in self._curved:
            formula, column = self.grid.features[index].formula, factors[..., index]
            values = [evaluate(formula, number) for number in column.ravel().tolist()]
            factors[..., index] = np.reshape(values, column.shape)
        factors[np.isnan(factors)] = 0.0
        return factors

    def reach(self, box: Box) -> Floats:
        """The greatest size of each factor over the box."""
        return np.asarray(np.abs(self.factors(np.array([box.low, box.high]))).max(axis=0))

    def bias(self, direction: Direction) -> Fraction:
        return exact_along(self.biases, direction)

    @cached_property
    def weighted(self) -> Mask:
        return np.asarray(self.weights.any(axis=1))

    @cached_property
    def used(self) -> Mask:
        return self.weighted | np.logical_or.reduceat(
            self.constants.any(axis=1), self.grid.start[:-1]
        )

    def magnitude(self, box: Box) -> float:
        """No partial sum over the box is greater in size."""
        constants = np.maximum.reduceat(np.abs(self.constants), self.grid.start[:-1])
        products = np.nan_to_num(self.reach(box))[:, None] * np.abs(self.weights)
        return float((np.abs(self.biases) + (products + constants).sum(axis=0)).max())

    def rounding_bound(self, box: Box) -> float:
        """How far a floating-point dot product over the box can be from the exact score."""
        unit = float(np.finfo(self.linear.arithmetic).eps)
        bound = (len(self.weights) + 4) * unit * self.magnitude(box)
        if self._curved:
            sizes = np.maximum(self.reach(box), 1)[self._curved] @ np.abs(
                self.weights[self._curved]
            )
            bound += _FORMULA_ERROR * float(sizes.max())
        return bound
