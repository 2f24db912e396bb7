"""The tree family, as the encoder sees it."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from xenc_encoder.cells import Grid
from xenc_encoder.families.addends import Addends
from xenc_encoder.families.body import Body
from xenc_encoder.families.trees import milp, pullback, smt, walking
from xenc_encoder.families.trees.forest import Forest
from xenc_encoder.families.trees.ties import require_rare_ties, widest_tie
from xenc_encoder.families.trees.validation import check_ensemble
from xenc_encoder.families.trees.wcnf import TreeWcnf
from xenc_encoder.formats.milp import Builder, Sum
from xenc_encoder.formats.smtlib import SmtLib
from xenc_encoder.sources import Source
from xenc_schemas.base import Floats, Ints
from xenc_schemas.claim import Box, Direction
from xenc_schemas.model import Ensemble, Feature, ModelRecord


def _ensemble(model: ModelRecord) -> Ensemble:
    assert isinstance(model.body, Ensemble)
    return model.body


class TreeBody(Body):
    def __init__(self, model: ModelRecord, grid: Grid) -> None:
        super().__init__(model, grid)
        self.forest = Forest(_ensemble(model), grid)
        self.used, self.divisor = self.forest.used, self.forest.ensemble.divisor

    @staticmethod
    def validate(model: ModelRecord) -> None:
        check_ensemble(_ensemble(model), model.features, model.decision)
        if model.decision.link == "sigmoids" and model.decision.rounds_scores:
            require_rare_ties(model.decision, Forest(_ensemble(model), Grid(model.features)))

    @staticmethod
    def pull_back(
        model: ModelRecord, raw: Sequence[Feature], sources: Sequence[Source]
    ) -> Ensemble:
        return pullback.ensemble_over(_ensemble(model), model.features, raw, sources)

    def library_scores(self, cells: Ints, numbers: Floats) -> Floats:
        return walking.library_scores(self.forest, cells)

    def magnitude(self, box: Box) -> float:
        return self.forest.magnitude / self.divisor

    def rounding_bound(self, domain: Box) -> float:
        return self.forest.rounding_bound

    @cached_property
    def decision_slack(self) -> float:
        if self.model.decision.task != "multiclass":
            return self.forest.rounding_bound
        return 2 * self.forest.rounding_bound + self.softmax_ties

    @cached_property
    def softmax_ties(self) -> float:
        """Scores further apart than this never tie in what the library compares."""
        return widest_tie(self.model.decision, self.forest)

    @cached_property
    def spacing(self) -> Fraction:
        return Fraction(self.forest.step) / self.divisor

    def addends(self) -> Addends:
        ensemble, outputs = self.forest.ensemble, len(self.forest.ensemble.bias)
        weights, constants = (
            np.zeros((len(self.used), outputs)),
            np.zeros((len(self.grid), outputs)),
        )
        return Addends(np.array(ensemble.bias, dtype=float), ensemble, weights, constants)

    def live_leaves(self, box: Box) -> int:
        counts = np.bincount(self.forest.leaf_tree, self.forest.reachable(box.cells)[1])
        return int(counts[counts > 1].sum())

    def smt_assertions(self, writer: SmtLib) -> Iterator[str]:
        return smt.assertions(self.forest, writer)

    def smt_hints(self, writer: SmtLib, box: Box) -> Iterator[str]:
        return smt.output_bounds(self.forest, writer, box)

    def milp_sums(self, builder: Builder, only: Direction | None) -> list[Sum]:
        return milp.sums(self.forest, builder, only)

    def wcnf(self, direction: Direction) -> TreeWcnf:
        return TreeWcnf(self.model, self.forest, direction)
