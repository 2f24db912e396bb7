"""A third model family, in as little code as xenc allows: the score is the largest feature's worth.

CONTRIBUTING.md points here as the example of adding a family.
"""

from fractions import Fraction

import numpy as np

import xenc
from xenc_encoder import decision
from xenc_encoder.families.body import Body
from xenc_encoder.families.registry import BODIES
from xenc_encoder.families.requirements import require
from xenc_encoder.formats.smtlib import joined, number
from xenc_runner.core.family import Family
from xenc_runner.core.scoring import Scorer, Scores
from xenc_runner.families.registry import FAMILIES
from xenc_schemas.base import Record
from xenc_schemas.model import Decision, Feature, ModelRecord


class Maximum(Record, frozen=True):
    """The record: `worth` has one number a cell."""

    bias: list[float]
    worth: list[float]
    arithmetic: str = "float64"


class MaximumBody(Body):
    """The encoder's half."""

    def __init__(self, model, grid):
        super().__init__(model, grid)
        self.worth, self.used = np.array(model.body.worth), np.ones(len(grid.features), dtype=bool)

    @staticmethod
    def validate(model):
        cells = sum(feature.cell_count for feature in model.features)
        require(len(model.body.worth) == cells, "needs one worth a cell")

    def magnitude(self, box):
        return float(np.abs(self.worth).max())

    def smt_assertions(self, writer):
        (score,), attained = writer.scores, []
        for cell in np.flatnonzero(self.grid.accepted).tolist():
            feature = int(self.grid.feature[cell])
            own = cell - int(self.grid.start[feature])
            inside, worth = writer.among(feature, [own, own + 1]), number(self.worth[cell])
            attained.append(f"(and {inside} (= {score} {worth}))")
            yield f"(assert (=> {inside} (>= {score} {worth})))"
        yield f"(assert {joined('or', attained)})"


class MaximumScorer(Scorer):
    def scores(self, cells, numbers):
        scores = self.problem.body.worth[cells].max(axis=1, keepdims=True)
        return Scores(scores, scores, decision.outcomes(self.problem.model, scores))

    def value(self, point, direction):
        ((_, sign),) = direction.terms()
        return sign * Fraction(self.problem.body.worth[point.cells].max())


class MaximumFamily(Family):
    """The runner's half."""

    def __init__(self, problem):
        super().__init__(problem)
        self.scorer = MaximumScorer(problem)


def register(monkeypatch):
    """The two registry lines."""
    monkeypatch.setitem(BODIES, Maximum, MaximumBody)
    monkeypatch.setitem(FAMILIES, Maximum, "toy_family:MaximumFamily")


def toy_model(worths):
    """`worths[f][v]` is the worth of feature f at the whole number v. Class 1 needs over 0."""
    features = [
        Feature(f"f{f}", cuts=[*map(float, range(1, len(own)))]) for f, own in enumerate(worths)
    ]
    record = ModelRecord(
        format="xenc-model",
        version=1,
        source="toy",
        features=features,
        decision=Decision("binary", [0, 1]),
        importance=[1.0] * len(worths),
        body=Maximum([0.0], [float(worth) for own in worths for worth in (*own, 0)]),
    )
    return xenc.Model(record)
