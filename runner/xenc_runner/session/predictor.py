"""Rows with their cells, scores and predictions."""

from functools import cached_property
from typing import Any

import numpy as np

from xenc_encoder import decision
from xenc_encoder.problem import Problem
from xenc_runner.core.scoring import scorer_for
from xenc_runner.session.rows import Display, Rows
from xenc_schemas.base import Array, Value
from xenc_schemas.result import Prediction


class Predictor:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.scorer, self.display = problem, scorer_for(problem), Display(problem)
        self.labels = decision.labels(problem.model.decision)

    def predict(self, rows: Rows) -> list[Prediction]:
        scored = Scored(self, rows)
        fields = zip(
            rows.positions,
            scored.predictions,
            scored.shown_scores,
            scored.probabilities,
            strict=True,
        )
        return [
            Prediction(position, None, None, 1, status="error", message=scored.faults[index])
            if index in scored.faults
            else Prediction(position, prediction, score, 1, probability)
            for index, (position, prediction, score, probability) in enumerate(fields)
        ]


class Scored:
    """`faults` says, by index, why some rows have no prediction; their other entries are filler."""

    def __init__(self, predictor: Predictor, rows: Rows) -> None:
        self.rows, self.problem, self.display = rows, predictor.problem, predictor.display
        model, numbers = predictor.problem.model, rows.numbers
        self.cells = predictor.scorer.locate(numbers)
        self.faults = predictor.display.faults(rows, self.cells)
        if self.faults:
            numbers = numbers.copy()
            numbers[list(self.faults)] = 0
        exact, self.library, self.outcomes = predictor.scorer.scores(self.cells, numbers)
        rule = model.decision
        self.shown_scores: list[Any] = (exact if exact.shape[1] > 1 else exact[:, 0]).tolist()
        self.predictions: list[Value]
        if rule.task == "regression":
            scores = self.library[:, 0].tolist()
            self.predictions = [
                decision.regression_value(rule, model.body.arithmetic, s) for s in scores
            ]
        else:
            self.predictions = [*map(predictor.labels.__getitem__, self.outcomes.tolist())]
        self.probabilities: list[float | None] = [None] * len(numbers)
        if decision.has_probabilities(rule):
            table = decision.probabilities(rule, exact).tolist()
            pairs = zip(table, self.outcomes.tolist(), strict=True)
            self.probabilities = [row[own] if own < len(row) else None for row, own in pairs]

    @cached_property
    def values(self) -> Array:
        return self.display.table(self.rows)

    @cached_property
    def names(self) -> Array:
        return np.array(self.rows.names, dtype=object)
