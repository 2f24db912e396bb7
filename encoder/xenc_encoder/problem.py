"""A model laid out for encodings and solvers."""

from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property

import numpy as np

from xenc_encoder.cells import Grid
from xenc_encoder.domain import domain_box, summarise
from xenc_encoder.families.body import Body
from xenc_encoder.families.registry import body_type
from xenc_encoder.floats import round_up
from xenc_encoder.formats.milp import Builder, Milp, Sum, merged_sum
from xenc_encoder.formats.scaling import ROW_SIZE, power_above, well_scaled
from xenc_encoder.formats.smtlib import Encoding, SmtLib
from xenc_encoder.formats.variables import Variables
from xenc_schemas.claim import Atom, Box, Direction
from xenc_schemas.model import ModelRecord, digest, fingerprint


class Problem:
    """`model` with its cells (`grid`), its family's arrays (`body`) and its domain as a box."""

    def __init__(self, model: ModelRecord, family: type[Body] | None = None) -> None:
        self.model = model
        self.grid = Grid(model.features)
        self.body = (family or body_type(model))(model, self.grid)
        self.outputs = len(model.body.bias)
        self.names = [feature.name for feature in model.features]
        self.variables = Variables(self.grid, self.body.used, self.outputs)

    def __reduce__(self) -> tuple[type["Problem"], tuple[ModelRecord, type[Body]]]:
        return Problem, (self.model, type(self.body))

    @cached_property
    def domain(self) -> Box:
        """Raises DomainError if the model lacks bounds without which nothing can be proved."""
        box = domain_box(self.grid, self.model.domain, linear=self.body.reads_numbers)
        self.body.require_bounds(box)
        return box

    @cached_property
    def digest(self) -> str:
        return digest(self.model)

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.model)

    @cached_property
    def domain_summary(self) -> str:
        return summarise(self.model.features, self.model.domain)

    @cached_property
    def rounding_bound(self) -> float:
        """How far the library's score for one output can be from the exact one."""
        return self.body.rounding_bound(self.domain)

    def halfway_below(self, atom: Atom) -> Fraction:
        """Midway between the least possible score that meets an atom and the one before it.

        Where scores are not evenly spaced, it is the atom's own bound.
        """
        spacing = self.body.spacing
        return atom.bound if spacing is None else atom.least_multiple(spacing) - spacing / 2

    def smt_writer(self, encoding: Encoding) -> SmtLib:
        return SmtLib(self.variables, real=encoding == "paths" or self.body.reads_numbers)

    def smt_model(self, writer: SmtLib) -> Iterator[str]:
        """Declarations, and the assertions that tie the scores to the features, with no domain."""
        yield from writer.declarations()
        yield from self.body.smt_assertions(writer)

    def milp(
        self,
        box: Box,
        direction: Direction,
        *,
        at_most: Fraction | None = None,
        prune: bool = False,
    ) -> Milp:
        """Minimise a direction, held to `at_most` if given. `prune` drops what the box decides."""
        builder, divisor = Builder(self.variables, box), self.body.divisor
        sums = self.body.milp_sums(builder, direction if prune else None)
        size = self.body.magnitude(box)
        objective = _along(sums, direction)
        if self.outputs > 1 or divisor > 1:
            scores = builder.columns(self.variables.scores, -np.inf, np.inf)
            for score, (columns, values) in zip(scores, sums, strict=True):
                builder.row(
                    np.append(columns, score), np.append(values, -divisor), 0, equality=True
                )
            objective = _along([Sum(np.array([score]), np.ones(1)) for score in scores], direction)
        if at_most is not None:
            self.hold_at_most(builder, sums, direction, at_most)
        return well_scaled(builder.finish(objective), self.variables, size)

    def hold_at_most(
        self, builder: Builder, sums: list[Sum], direction: Direction, at_most: Fraction
    ) -> None:
        """Add the row that holds a direction of the outputs' sums to a score."""
        total, divisor = _along(sums, direction), self.body.divisor
        # Solvers' tolerances are absolute, so this row has one size for every model.
        factor = float(ROW_SIZE / power_above(np.array(self.body.magnitude(builder.box) * divisor)))
        beyond = Fraction(4 * ROW_SIZE)  # no sum reaches it, so a greater bound says no more
        limit = max(-beyond, min(at_most * divisor * Fraction(factor), beyond))
        builder.row(total.columns, total.values * factor, round_up(limit))


def _along(sums: list[Sum], direction: Direction) -> Sum:
    """The outputs' sums combined in a direction, with each column once."""
    columns = np.concatenate([sums[output].columns for output, _ in direction.terms()])
    values = np.concatenate([sign * sums[output].values for output, sign in direction.terms()])
    return merged_sum(columns, values)
