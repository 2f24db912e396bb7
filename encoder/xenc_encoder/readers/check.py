"""The loading check: a live estimator must agree with the model that was read from it.

It catches a reader's mistakes. It uses no compiled code, so that loading never waits for numba.
"""

from typing import Any

import numpy as np

from xenc_encoder import decision
from xenc_encoder.cells import Grid, locate
from xenc_encoder.families.registry import body_type
from xenc_encoder.labels import Labels
from xenc_encoder.readers.probes import probe_numbers, probe_tables
from xenc_encoder.readers.reading import Reading, quietly
from xenc_schemas.base import Array, Floats, Mask
from xenc_schemas.claim import Box
from xenc_schemas.errors import UnsupportedModelError
from xenc_schemas.model import ModelRecord

PROBE_ROWS, SAMPLE_ROWS = 400, 100


def require_agreement(fitted: Any, reading: Reading, sample: Floats | None = None) -> None:
    """Raise unless the estimator gives the model's scores, classes and probabilities.

    The rows are probes, and those of a `sample` of numbers and category codes.
    """
    probes = _Probes(reading, sample)
    rule = reading.model.decision
    if reading.scores is not None:
        found = probes.ask(reading.scores).reshape(len(probes.numbers), -1)
        expected = probes.scores[:, : found.shape[1]]
        probes.require("score", found, expected, np.abs(found - expected) <= probes.tolerance)
    if not reading.has_predict:
        return
    if rule.task == "regression":
        probes.compare_values(probes.ask(fitted.predict).ravel())
        return
    probes.compare_classes(probes.ask(fitted.predict))
    if decision.has_probabilities(rule) and reading.has_probabilities:
        order = [*np.asarray(fitted.classes_).tolist()]
        found = probes.ask(fitted.predict_proba)
        probes.compare_probabilities(found[:, [order.index(label) for label in rule.classes]])


class _Probes:
    """Rows, with the model's own scores. The estimator's may be `tolerance` away."""

    def __init__(self, reading: Reading, sample: Floats | None) -> None:
        self.reading, self.model = reading, reading.model
        grid = Grid(self.model.features)
        body = body_type(self.model)(self.model, grid)
        numbers = probe_numbers(self.model.features, PROBE_ROWS)
        if sample is not None:
            numbers = np.concatenate((numbers, sample[:SAMPLE_ROWS]))
        located = [locate(feature, numbers[:, i]) for i, feature in enumerate(grid.features)]
        cells = grid.start[:-1] + np.column_stack(located)
        refused = ~grid.accepted[cells] | grid.out_of_range(numbers) | np.isinf(numbers)
        usable = ~refused.any(axis=1)
        self.numbers, cells = numbers[usable], cells[usable]
        self._tables = probe_tables(reading, self.numbers)
        self._table = next(self._tables)
        self.scores = body.library_scores(cells, self.numbers)

        low, high = np.fmin.reduce(self.numbers), np.fmax.reduce(self.numbers)
        size = body.magnitude(Box(grid.accepted, low, high, np.zeros(len(low), dtype=bool)))
        self.last_bits = 16 * float(np.finfo(self.model.body.arithmetic).eps)
        self.tolerance = size * max(reading.noise, self.last_bits)

    def ask(self, method: Any) -> Array:
        """The method's answer for the rows, in the first container that it takes."""
        failures = []
        while self._table is not None:
            # A step made with copy=False writes into its input.
            table = self._table.copy() if hasattr(self._table, "copy") else self._table
            try:
                with quietly():
                    return np.asarray(method(table))
            except Exception as failure:  # each library has errors of its own
                failures.append(failure)
            self._table = next(self._tables, None)
        raise UnsupportedModelError(
            f"xenc cannot confirm its reading of this model, which raised {failures[0]!r:.300} on "
            "rows that it should accept; check that its `predict` works here"
        ) from failures[0]

    def require(self, what: str, found: Array, expected: Array, agree: Mask) -> None:
        wrong = np.flatnonzero(~agree.reshape(len(agree), -1).all(axis=1))
        if wrong.size:
            row = wrong[0]
            theirs, ours = found.tolist()[row], expected.tolist()[row]
            raise UnsupportedModelError(
                f"xenc would misread this model: the estimator gives the {what} {theirs!r}, and "
                f"xenc {ours!r}, for the row {_shown(self.model, self.numbers[row])}. Unless the "
                "estimator was altered after fitting, please report this with its library's version"
            )

    def compare_classes(self, found: Array) -> None:
        classes = self.model.decision.classes
        if found.ndim == 2:  # one column, or XGBoost's flag for each of two classes
            found = found[:, 0] if found.shape[1] == 1 else found.argmax(axis=1)
        outcomes = decision.outcomes(self.model, self.scores)
        expected = np.array(classes, dtype=object)[outcomes]
        pairs = zip(found.tolist(), expected, strict=True)
        agree = np.array([own == label or str(own) == str(label) for own, label in pairs])
        if self.reading.noise:  # so near a boundary, the estimator may disagree with itself
            for output in range(self.scores.shape[1]):
                for shift in (-2 * self.tolerance, 2 * self.tolerance):
                    moved = self.scores.copy()
                    moved[:, output] += shift
                    agree |= decision.outcomes(self.model, moved) != outcomes
        self.require("class", found, expected, agree)

    def compare_probabilities(self, found: Array) -> None:
        rule, scores = self.model.decision, self.scores[:, : len(self.model.body.bias)]
        expected = decision.probabilities(rule, scores)
        room = np.full(expected.shape, 1e-9 + 64 * self.last_bits)
        for output in range(scores.shape[1]):
            for shift in (-self.tolerance, self.tolerance):
                moved = scores.copy()
                moved[:, output] += shift
                room += np.abs(decision.probabilities(rule, moved) - expected)
        self.require("probabilities", found, expected, np.abs(found - expected) <= room)

    def compare_values(self, found: Array) -> None:
        rule, arithmetic = self.model.decision, self.model.body.arithmetic
        low, expected, high = (
            np.array([decision.regression_value(rule, arithmetic, own) for own in scores.tolist()])
            for scores in self.scores[:, 0] + self.tolerance * np.array([[-1], [0], [1]])
        )
        with np.errstate(invalid="ignore"):
            room = np.nan_to_num(np.abs(expected) * self.last_bits, posinf=0)
            agree = (low - room <= found) & (found <= high + room)
        self.require("prediction", found, expected, agree)


def _shown(model: ModelRecord, numbers: Floats) -> dict[str, object]:
    return {
        feature.name: number if feature.categories is None else Labels(feature).label(number)
        for feature, number in zip(model.features, numbers.tolist(), strict=True)
    }
