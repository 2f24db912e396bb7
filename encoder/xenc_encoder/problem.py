"""A model laid out for encodings and solvers."""

from fractions import Fraction
from functools import cached_property

import numpy as np

from xenc_encoder.cells import Grid
from xenc_encoder.domain import domain_box, summarise
from xenc_encoder.families.linear.terms import Terms
from xenc_encoder.families.trees.forest import Forest
from xenc_schemas import limits
from xenc_schemas.claim import Atom, Box
from xenc_schemas.errors import DomainError
from xenc_schemas.model import Ensemble, Model, fingerprint


class Problem:
    """`model` with its cells (`grid`), its arrays (`body`) and its domain as a box."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.grid = Grid(model.features)
        self.body: Forest | Terms = (
            Forest(model.body, self.grid)
            if isinstance(model.body, Ensemble)
            else Terms(model.body, self.grid)
        )
        self.outputs = len(model.body.bias)
        self.names = [feature.name for feature in model.features]

    def __reduce__(self) -> tuple[type["Problem"], tuple[Model]]:
        return Problem, (self.model,)

    @cached_property
    def domain(self) -> Box:
        """Raises if a linear model lacks the bounds without which nothing can be proved."""
        box = domain_box(self.grid, self.model.domain, linear=isinstance(self.body, Terms))
        if isinstance(self.body, Terms):
            reach = np.maximum(np.abs(box.low), np.abs(box.high))
            if (unbounded := np.flatnonzero(self.body.weighted & (reach > limits.MAGNITUDE))).size:
                raise DomainError(
                    f"a linear model needs bounds, and {self.names[unbounded[0]]!r} has none; "
                    "give --domain FILE or --data TABLE (domain= or data= in Python)"
                )
        return box

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.model)

    @cached_property
    def domain_summary(self) -> str:
        return summarise(self.model.features, self.model.domain)

    @cached_property
    def rounding_bound(self) -> float:
        """How far the library's score for one output can be from the exact one."""
        if isinstance(self.body, Terms):
            return self.body.rounding_bound(self.domain)
        return self.body.rounding_bound

    @cached_property
    def decision_slack(self) -> float:
        """The library agrees with the exact score on any atom that is cleared by more than this."""
        if isinstance(self.body, Terms):
            return 0.0
        if self.model.decision.task != "multiclass":
            return self.rounding_bound
        return 2 * self.rounding_bound + self.softmax_ties

    @cached_property
    def softmax_ties(self) -> float:
        """Scores further apart than this never round to one probability."""
        decision = self.model.decision
        unit = float(np.finfo(self.model.body.arithmetic).eps)
        return 8 * unit / decision.slope if decision.compares_probabilities else 0.0

    @cached_property
    def spacing(self) -> Fraction | None:
        """Every score of a tree model is a multiple of this."""
        if isinstance(self.body, Terms):
            return None
        return Fraction(self.body.step) / self.body.ensemble.divisor

    def halfway_below(self, atom: Atom) -> Fraction | None:
        """Midway between the least possible value that meets an atom and the one before it."""
        spacing = self.spacing
        return None if spacing is None else atom.least_multiple(spacing) - spacing / 2
