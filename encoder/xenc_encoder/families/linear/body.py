"""The linear family, as the encoder sees it."""

from collections.abc import Iterator, Sequence

import numpy as np

from xenc_encoder.cells import Grid
from xenc_encoder.families.addends import NO_TREES, Addends
from xenc_encoder.families.body import Body
from xenc_encoder.families.linear import milp, pullback, smt
from xenc_encoder.families.linear.coefficients import Coefficients
from xenc_encoder.families.linear.validation import check_linear
from xenc_encoder.families.requirements import require
from xenc_encoder.formats.milp import Builder, Sum
from xenc_encoder.formats.smtlib import SmtLib
from xenc_encoder.sources import Source
from xenc_schemas import limits
from xenc_schemas.base import Floats, Ints
from xenc_schemas.claim import Box, Direction
from xenc_schemas.errors import DomainError
from xenc_schemas.model import Feature, Linear, ModelRecord


def _linear(model: ModelRecord) -> Linear:
    assert isinstance(model.body, Linear)
    return model.body


class LinearBody(Body):
    """A library's dot product has no single bit pattern, so the exact score decides."""

    reads_numbers = True

    def __init__(self, model: ModelRecord, grid: Grid) -> None:
        super().__init__(model, grid)
        self.coefficients = Coefficients(_linear(model), grid)
        self.used = self.coefficients.used

    @staticmethod
    def validate(model: ModelRecord) -> None:
        check_linear(_linear(model), model.features)
        require(not model.decision.rounds_scores, "is linear, so compares scores")

    @staticmethod
    def pull_back(model: ModelRecord, raw: Sequence[Feature], sources: Sequence[Source]) -> Linear:
        inner = Coefficients(_linear(model), Grid(model.features))
        return pullback.linear_over(inner, Grid(raw), sources)

    def library_scores(self, cells: Ints, numbers: Floats) -> Floats:
        own = self.coefficients
        products = own.factors(numbers) @ own.weights
        return np.asarray(own.biases + products + own.constants[cells].sum(axis=1))

    def magnitude(self, box: Box) -> float:
        return self.coefficients.magnitude(box)

    def require_bounds(self, domain: Box) -> None:
        reach = np.maximum(np.abs(domain.low), np.abs(domain.high))
        reach = np.fmax(reach, self.coefficients.reach(domain))
        unbounded = np.flatnonzero(self.coefficients.weighted & (reach > limits.MAGNITUDE))
        if unbounded.size:
            name = self.grid.features[unbounded[0]].name
            raise DomainError(
                f"a linear model needs bounds, and {name!r} has none; give `domain=` or `data=`"
            )

    def rounding_bound(self, domain: Box) -> float:
        return self.coefficients.rounding_bound(domain)

    def addends(self) -> Addends:
        own = self.coefficients
        return Addends(own.biases, NO_TREES, own.weights, own.constants)

    def smt_assertions(self, writer: SmtLib) -> Iterator[str]:
        return smt.assertions(self.coefficients, writer)

    def milp_sums(self, builder: Builder, only: Direction | None) -> list[Sum]:
        return milp.sums(self.coefficients, builder)
