"""Measures again, on a reference table, what a record says was measured."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from xenc_runner.core.point import Point
from xenc_runner.explain import claims
from xenc_runner.explain.measuring import Measurer, Population
from xenc_runner.explain.reference import Reference
from xenc_runner.session.predictor import Predictor, ScoredRows
from xenc_runner.session.rows import Rows
from xenc_runner.verify.checker.semantics import Refusal, require
from xenc_runner.verify.stated import with_class_claim
from xenc_schemas.base import Value
from xenc_schemas.certificate import atom_of
from xenc_schemas.claim import DOWN, UP, Claim
from xenc_schemas.errors import TableError, UsageError
from xenc_schemas.result import Explanation


class Recounter:
    """`read_row` reads one value for each feature, and `find` gives a name's position."""

    def __init__(
        self,
        predictor: Predictor,
        reference: Reference,
        read_row: Callable[[list[Value]], Rows],
        find: Callable[[str], int],
    ) -> None:
        self.predictor, self.reference, self.read_row = predictor, reference, read_row
        self.find, self.decision = find, predictor.problem.model.decision
        self._population = lru_cache(maxsize=2)(self._new_population)
        # A count reads only the kept values, so any that the model accepts stand in for the rest.
        first = reference.numbers[0].tolist()
        self._filler = [predictor.display.value(*pair) for pair in enumerate(first)]

    def precision(self, record: Explanation, row: Point | None) -> set[str]:
        """Raises Refusal, or returns the fields checked. `row` is the record's, if it is known."""
        size, features = len(self.reference.numbers), self._positions(record.features)
        require(
            record.reference_rows in (None, size),
            f"it was measured on {record.reference_rows} rows, and this reference has {size}",
        )
        measurer = self._measurer(record, row or self._stand_in(features, record.values))
        require(row is None or measurer.is_met_by_row(), "its own row misses its claim")
        kept = np.zeros(len(self._filler), dtype=bool)
        kept[features] = True
        for field, count in (("precision", measurer.count(kept)), ("base", measurer.base_count())):
            stated = getattr(record, field)
            agrees = stated is None or math.isclose(stated, count / size, rel_tol=1e-12)
            require(agrees, f"its {field} is {count / size} ({count} of {size}), not {stated}")
        checked = {"features", "values", "status", "kind", "claim", "together"}
        return checked | {"precision", "base", "reference_rows", "least_probability"}

    def effects(self, record: Explanation, row: Point) -> None:
        """Raises Refusal unless they are the row's."""
        assert record.effects is not None
        measurer = self._measurer(record, row)
        found = measurer.by_feature(measurer.effects())[self._positions(record.features)]
        tolerance = 8 * measurer.population.value_mixer.rounding(row)
        for name, stated, own in zip(record.features, record.effects, found.tolist(), strict=True):
            agrees = math.isclose(stated, own, rel_tol=1e-9, abs_tol=tolerance)
            require(agrees, f"the effect of {name!r} is {own}, not {stated}")

    def point(self, values: list[Value]) -> Point:
        """A whole row, as a certificate has it."""
        return self._stand_in(list(range(len(values))), values)

    def _measurer(self, record: Explanation, row: Point) -> Measurer:
        together = tuple(tuple(self._positions(group)) for group in record.together or ())
        outcome = self._outcome(record)
        claim, least = self._claim(record, outcome), record.least_probability
        if least is not None:
            is_possible = claims.is_softmax(self.decision) and 0 < least < 1
            require(is_possible, "its least probability does not suit this model")
        return Measurer(self._population(together), row, outcome, claim, least)

    def _new_population(self, together: tuple[tuple[int, ...], ...]) -> Population:
        groups = [group for group in together if group]
        return Population(self.predictor.family, self.reference.numbers, groups)

    def _positions(self, names: list[str]) -> list[int]:
        try:
            positions = [*map(self.find, names)]
        except UsageError as cause:
            raise Refusal(str(cause)) from None
        require(len(set(positions)) == len(positions), "it names a feature twice")
        return positions

    def _stand_in(self, features: list[int], values: list[Value]) -> Point:
        own = dict(zip(features, values, strict=True))
        try:
            rows = self.read_row([own.get(*pair) for pair in enumerate(self._filler)])
        except TableError as cause:
            raise Refusal(f"its values cannot be read: {cause}") from None
        scored = ScoredRows(self.predictor, rows)
        require(not scored.faults, f"its values cannot be scored: {scored.faults.get(0)}")
        return Point(scored.cells[0], rows.numbers[0])

    def _outcome(self, record: Explanation) -> int:
        if self.decision.task == "regression":
            return 0
        possible = self.decision.classes if self.decision.reject is None else self.predictor.labels
        require(record.prediction in possible, f"the model never predicts {record.prediction!r}")
        return self.predictor.labels.index(record.prediction)

    def _claim(self, record: Explanation, outcome: int) -> Claim:
        stated = tuple(map(atom_of, record.claim or ()))
        require(all(abs(atom.bound) < 1e300 for atom in stated), "its claim is out of range")
        if self.decision.task == "regression":
            sides = {atom.direction for atom in stated}
            require(sides == {UP, DOWN}, "a regression record needs its claim")
        return with_class_claim(self.decision, outcome, stated)
