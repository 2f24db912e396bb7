"""What a model family supplies to the encoder."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from xenc_encoder.cells import Grid
from xenc_encoder.families.addends import Addends
from xenc_encoder.formats.milp import Builder, Sum
from xenc_encoder.formats.smtlib import SmtLib
from xenc_encoder.formats.wcnf import Wcnf
from xenc_encoder.sources import Source
from xenc_schemas.base import Floats, Ints, Mask
from xenc_schemas.claim import Box, Direction
from xenc_schemas.errors import UnsupportedModelError, UsageError
from xenc_schemas.model import Feature, ModelRecord


class Body(ABC):
    """The part of a model that computes its scores. Only the abstract methods are required."""

    #: Whether a score depends on a feature's number, and not only on the cell that holds it.
    reads_numbers: ClassVar[bool] = False

    #: The features that can move a score.
    used: Mask
    #: A score is its sum in `milp_sums`, divided by this.
    divisor: int = 1

    def __init__(self, model: ModelRecord, grid: Grid) -> None:
        self.model, self.grid = model, grid

    @staticmethod
    @abstractmethod
    def validate(model: ModelRecord) -> None:
        """Raise ModelError unless the record has the shape that the family relies on."""

    @staticmethod
    def pull_back(model: ModelRecord, raw: Sequence[Feature], sources: Sequence[Source]) -> Any:
        """The body's record, restated over the raw features."""
        raise UnsupportedModelError("this model cannot follow a pipeline; load it alone")

    @cached_property
    def continuous(self) -> Mask:
        """The features whose number can move the score within one cell."""
        uncut = [not f.cuts and f.categories is None for f in self.grid.features]
        return np.logical_and(uncut, self.reads_numbers)

    def library_scores(self, cells: Ints, numbers: Floats) -> Floats:
        """A few rows' scores as the library gives them, to check a reader against it."""
        raise UnsupportedModelError("this model cannot be checked against a live estimator")

    @abstractmethod
    def magnitude(self, box: Box) -> float:
        """No score over the box is greater in size."""

    def require_bounds(self, domain: Box) -> None:  # noqa: B027
        """Raise DomainError if nothing can be proved over this domain."""

    def rounding_bound(self, domain: Box) -> float:
        """How far the library's score for one output can be from the exact one."""
        return 0.0

    @property
    def decision_slack(self) -> float:
        """The library agrees with the exact score on any atom that is cleared by more than this."""
        return 0.0

    @property
    def spacing(self) -> Fraction | None:
        """A number of which every score is a multiple, if there is one."""
        return None

    def addends(self) -> Addends:
        """The scores as trees and terms, which is all that an audit needs of a family."""
        raise UsageError("this kind of model cannot be audited")

    def live_leaves(self, box: Box) -> int:
        """How many leaves the box leaves undecided, by which a suite grades its files."""
        return 0

    @abstractmethod
    def smt_assertions(self, writer: SmtLib) -> Iterator[str]:
        """The commands that tie the scores to the features."""

    def smt_hints(self, writer: SmtLib, box: Box) -> Iterator[str]:
        """Assertions that the box implies, with which a solver prunes sooner."""
        return iter(())

    def milp_sums(self, builder: Builder, only: Direction | None) -> list[Sum]:
        """Add the rows, and return each output's sum. With `only`, the rest may be left out."""
        raise UsageError("this model has no MILP encoding; use smt2, or an SMT solver")

    def wcnf(self, direction: Direction) -> Wcnf | None:
        """The MaxSAT problem of minimising a direction, if the family has one."""
        return None
