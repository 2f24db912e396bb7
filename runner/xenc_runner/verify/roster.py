"""Ties each record to a row of the table that was explained."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from xenc_runner.core.point import Point
from xenc_runner.session.predictor import ScoredRows
from xenc_runner.verify.checker.semantics import Refusal, require
from xenc_runner.verify.stated import Stated
from xenc_schemas.base import Value
from xenc_schemas.errors import UsageError
from xenc_schemas.result import Explanation, Verdict


class OwnRow(NamedTuple):
    """A record's row, and the fields that agree with it. `point` is None if the row is faulty."""

    point: Point | None
    row_id: Value
    checked: set[str]
    note: str | None


class Roster:
    """A table's rows, and which of them have had a record. `find` gives a name's position."""

    def __init__(self, scored: ScoredRows, find: Callable[[str], int]) -> None:
        self.scored, self.find = scored, find
        self._size = len(scored.cells)
        self._has_record = np.zeros(self._size, dtype=bool)
        self._by_id: dict[str, list[int]] = defaultdict(list)
        for index, own in enumerate(scored.rows.ids or ()):
            if own is not None:
                for spelling in _spellings(own):
                    self._by_id[spelling].append(index)

    def row_of(self, given: Stated) -> OwnRow:
        """Raises Refusal if the record has no row, is its row's second, or misstates it."""
        record, scored = given.record, self.scored
        by_id = record.id is not None and scored.rows.ids is not None
        index = self._row_with_id(record) if by_id else self._row_in_place(given)
        require(not self._has_record[index], "it is doubled: an earlier record is for the same row")
        self._has_record[index] = True
        if (difference := self._difference(given, index)) is not None:
            raise Refusal(self._with_true_row(given, difference))

        checked = {"values", "prediction", "score", "probability"}
        if by_id:
            checked.add("id")
        note = None
        if index != record.row and "row" in given.fields:
            note = f"in this table its id is at row {index}"
        point = Point(scored.cells[index], scored.rows.numbers[index])
        return OwnRow(None if index in scored.faults else point, scored.id_of(index), checked, note)

    def missing(self) -> Iterator[Verdict]:
        """A verdict for each row that has had no record."""
        for index in np.flatnonzero(~self._has_record).tolist():
            message = "the table has this row, but no record is for it"
            yield Verdict(index, "missing", 2, message, id=self.scored.id_of(index))

    def _row_with_id(self, record: Explanation) -> int:
        """Where several rows share the id, the record's own place tells them apart."""
        known = [spelling for spelling in _spellings(record.id) if spelling in self._by_id]
        if not known:
            raise Refusal(f"no row of the table has the id {record.id!r}")
        rows = self._by_id[known[0]]
        if record.row in rows:
            return record.row
        return next((index for index in rows if not self._has_record[index]), rows[0])

    def _row_in_place(self, given: Stated) -> int:
        require("row" in given.fields, "it has neither a row nor an id that the table has")
        require(0 <= given.record.row < self._size, f"the table has only {self._size} rows")
        return given.record.row

    def _difference(self, given: Stated, index: int) -> str | None:
        """The first thing that the record says of its row and that is not so of this one."""
        record, scored = given.record, self.scored
        if index in scored.faults:
            if record.status == "error" and record.prediction is None:
                return None
            return f"its row has no prediction: {scored.faults[index]}"
        values = scored.values[index]
        for feature, stated in self._stated_values(record):
            if not _same(stated, values[feature]):
                name = scored.rows.names[feature]
                return f"its row has {values[feature]!r} for {name!r}, not {stated!r}"
        own = scored.predictions[index]
        is_rounded = self._is_regression and _close(record.prediction, own)
        if own != record.prediction and not is_rounded:
            return f"its row is predicted {own!r}, not {record.prediction!r}"
        figures = (("score", scored.shown_scores), ("probability", scored.probabilities))
        for field, column in figures:
            stated = getattr(record, field)
            if field in given.fields and not _close(stated, column[index]):
                return f"its row's {field} is {column[index]}, not {stated}"
        return None

    @property
    def _is_regression(self) -> bool:
        return self.scored.problem.model.decision.task == "regression"

    def _stated_values(self, record: Explanation) -> list[tuple[int, Value]]:
        """Every value that the record gives as the row's own, with its feature."""
        named = list(zip(record.features, record.values, strict=True))
        if record.witness is not None and record.sufficient is None:  # the row, but for its changes
            named += [pair for pair in record.witness.items() if pair[0] not in record.features]
        try:
            stated = [(self.find(name), value) for name, value in named]
        except UsageError as cause:
            raise Refusal(str(cause)) from None
        if record.certificate is not None:
            whole = record.certificate.row
            require(
                len(whole) == len(self.scored.rows.names), "its certificate is not for this model"
            )
            stated += enumerate(whole)
        return stated

    def _with_true_row(self, given: Stated, difference: str) -> str:
        for index in self._by_score.get(_hashable(given.record.score), ()):
            if self._difference(given, index) is None:
                own = self.scored.id_of(index)
                other = f"row {index}" if own is None else f"row {index} (id {own!r})"
                return f"it is swapped: it fits {other}, and {difference}"
        return difference

    @cached_property
    def _by_score(self) -> dict[Any, list[int]]:
        rows = defaultdict(list)
        for index, score in enumerate(self.scored.shown_scores):
            rows[_hashable(score)].append(index)
        return rows


def _hashable(score: Any) -> Any:
    return tuple(score) if isinstance(score, list) else score


def _text(label: Value) -> str:
    """A label as a text file spells it, since a frame's 7 is a CSV's "7"."""
    if isinstance(label, float) and label.is_integer():
        return str(int(label))
    return str(label)


def _spellings(row_id: Value) -> list[str]:
    """The ways in which text files write an id: 7.0 may be "7.0" or "7", and text is itself."""
    spellings = [str(row_id), _text(row_id)]
    if isinstance(row_id, bool):
        spellings += [str(row_id).lower(), str(row_id).upper()]
    return list(dict.fromkeys(spellings))


def _same(stated: Value, own: Value) -> bool:
    if stated is None or own is None:
        return stated is own
    return stated == own or _text(stated) == _text(own)


def _close(stated: Any, own: Any) -> bool:
    """A spreadsheet keeps 15 digits."""
    if stated == own:
        return True
    if own is None or not isinstance(stated, int | float | list):
        return False
    return np.shape(stated) == np.shape(own) and bool(np.allclose(stated, own, 1e-12, 0))
