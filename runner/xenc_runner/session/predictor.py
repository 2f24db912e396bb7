"""Rows with their cells, scores and predictions."""

from functools import cached_property
from typing import Any, Literal

import numpy as np

from xenc_encoder import decision
from xenc_encoder.problem import Problem
from xenc_runner.families.registry import family_of
from xenc_runner.session.display import Display
from xenc_runner.session.rows import Rows
from xenc_schemas.base import Array, Ints, Value
from xenc_schemas.result import Prediction


class Predictor:
    """Any number of threads may score rows with it."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.family, self.display = problem, family_of(problem), Display(problem)
        self.labels = decision.labels(problem.model.decision)
        self._refuses_some = not problem.grid.accepted.all()
        ends = {(feature.least, feature.greatest) for feature in problem.model.features}
        self._has_ranges = ends != {(None, None)}

    def predict(self, rows: Rows) -> list[Prediction]:
        scored, records = ScoredRows(self, rows), []
        version: Literal[1, 2] = 1 if rows.ids is None else 2
        for index, position in enumerate(rows.positions):
            own = scored.id_of(index)
            if index in scored.faults:
                message = scored.faults[index]
                records.append(
                    Prediction(position, None, None, version, None, "error", message, own)
                )
            else:
                prediction, score = scored.predictions[index], scored.shown_scores[index]
                probability = scored.probabilities[index]
                records.append(
                    Prediction(position, prediction, score, version, probability, id=own)
                )
        return records

    def faults(self, rows: Rows, cells: Ints) -> dict[int, str]:
        """Why the model gives no prediction for some rows."""
        faults = dict(rows.faults)
        if self._refuses_some:
            for row, feature in np.argwhere(~self.problem.grid.accepted[cells]).tolist():
                value = rows.originals.get((row, feature))
                what = "a missing value" if value is None else f"the unseen category {value!r}"
                name = rows.names[feature]
                faults.setdefault(row, f"the model does not accept {what} in {name!r}")
        if self._has_ranges:
            for row, feature in np.argwhere(self.problem.grid.out_of_range(rows.numbers)).tolist():
                number, name = float(rows.numbers[row, feature]), rows.names[feature]
                faults.setdefault(row, f"the model does not accept {number!r} in {name!r}")
        if (too_large := self.family.scorer.too_large(rows.numbers)) is not None:
            for row, feature in np.argwhere(too_large).tolist():
                faults.setdefault(row, f"{rows.names[feature]!r} is too large for this model")
        return faults


class ScoredRows:
    """`faults` says, by index, why some rows have no prediction; their other entries are filler."""

    def __init__(self, predictor: Predictor, rows: Rows) -> None:
        self.rows, self.problem, self.display = rows, predictor.problem, predictor.display
        model, numbers, scorer = predictor.problem.model, rows.numbers, predictor.family.scorer
        self._values: list[list[Value]] | None = None
        self.cells = scorer.locate(numbers)
        self.faults = predictor.faults(rows, self.cells)
        if self.faults:
            numbers = numbers.copy()
            numbers[list(self.faults)] = 0
        exact, self.library, self.outcomes = scorer.scores(self.cells, numbers)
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
            # A calibrator can be so steep that the library's rounding of the score shows.
            scores_read = self.library if rule.link == "formula" else exact
            table = decision.probabilities(rule, scores_read).tolist()
            pairs = zip(table, self.outcomes.tolist(), strict=True)
            self.probabilities = [row[own] if own < len(row) else None for row, own in pairs]

    def id_of(self, index: int) -> Value:
        return None if self.rows.ids is None else self.rows.ids[index]

    @property
    def values(self) -> list[list[Value]]:
        """The rows as records show them."""
        if self._values is None:
            self._values = self.display.table(self.rows).tolist()
        return self._values

    @cached_property
    def names(self) -> Array:
        return np.array(self.rows.names, dtype=object)
