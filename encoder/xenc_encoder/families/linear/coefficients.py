"""A linear model as arrays."""

from fractions import Fraction
from functools import cached_property

import numpy as np

from xenc_encoder.cells import Grid
from xenc_schemas.base import Floats, Mask
from xenc_schemas.claim import Box, Direction
from xenc_schemas.model import Linear


class Coefficients:
    """A feature adds `weights[feature] * value` if it is a number, and `constants[cell]`."""

    def __init__(self, linear: Linear, grid: Grid) -> None:
        self.linear, self.grid = linear, grid
        self.biases: Floats = np.array(linear.bias, dtype=float)
        self.weights: Floats = np.array(linear.weights, dtype=float)
        zeros = np.zeros((len(grid), len(self.biases)))
        self.constants: Floats = zeros if linear.constants is None else np.array(linear.constants)

    def bias(self, direction: Direction) -> Fraction:
        return along(self.biases, direction)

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
        reach = np.where(self.weighted, np.fmax(np.abs(box.low), np.abs(box.high)), 0)
        constants = np.maximum.reduceat(np.abs(self.constants), self.grid.start[:-1])
        products = np.nan_to_num(reach)[:, None] * np.abs(self.weights)
        return float((np.abs(self.biases) + (products + constants).sum(axis=0)).max())

    def rounding_bound(self, box: Box) -> float:
        """How far a floating-point dot product over the box can be from the exact score."""
        unit = float(np.finfo(self.linear.arithmetic).eps)
        return (len(self.weights) + 4) * unit * self.magnitude(box)


def along(values: Floats, direction: Direction) -> Fraction:
    """One value an output, combined exactly."""
    return sum((sign * Fraction(values[k]) for k, sign in direction.terms()), Fraction(0))
