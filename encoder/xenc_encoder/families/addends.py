"""A model's scores as a sum of plain parts, in which two models of any families can be compared."""

from typing import NamedTuple

import numpy as np

from xenc_encoder.cells import Grid
from xenc_schemas.base import Floats, Mask
from xenc_schemas.model import Ensemble

NO_TREES = Ensemble([], "float64", [], [], [], [], [], [], [])


class Addends(NamedTuple):
    """A score is `bias` and the leaves of `trees`, both over their divisor, plus a term a feature.

    The term is `constants[cell]`, and for a number also `weights[feature]` times its formula's
    value. Each array has a column an output.
    """

    bias: Floats
    trees: Ensemble
    weights: Floats
    constants: Floats

    def with_terms(self, grid: Grid) -> Mask:
        """The features whose term is not always 0."""
        constant = np.logical_or.reduceat(self.constants.any(axis=1), grid.start[:-1])
        return np.asarray(self.weights.any(axis=1) | constant)
