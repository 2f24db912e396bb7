"""From a table's cells, as text or as values, to numbers and category codes."""

import math
import unicodedata
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from numbers import Number
from typing import Any

import numpy as np

from xenc.tables.columns import Layout, Match
from xenc.tables.numbers import MISSING, Numbers, Unreadable
from xenc_encoder.labels import Labels, is_missing, listing, plain, shown
from xenc_runner.session.rows import Rows
from xenc_schemas.base import Array, Floats, Label, Value
from xenc_schemas.errors import TableError
from xenc_schemas.model import Feature

Column = Sequence[Any] | Array


def _tidy(label: str) -> str:
    return unicodedata.normalize("NFC", label.strip())


class _Categories(Labels):
    def __init__(self, feature: Feature, numbers: Numbers) -> None:
        super().__init__(feature)
        self.numbers = numbers
        texts = [label for label in self.categories if isinstance(label, str)]
        self.textual = bool(texts) or not (self.categories or self.spans is not None)
        self.spelt: dict[str, Label] = {
            _tidy(str(label)): label for label in self.categories if self.textual
        }
        self.spelt.update(zip(texts, texts, strict=True))
        self.folded = {_tidy(label).casefold(): label for label in texts}

    def read(self, cell: Any, *, typed: bool) -> Value:
        """The label that a cell stands for. A `typed` cell comes from a frame, not from text."""
        if is_missing(cell):
            return None
        if not isinstance(cell, str):
            label = plain(cell)
            if (
                self.textual
                and self.code(label) == self.other
                and str(label).removesuffix(".0") in self.spelt
            ):
                raise Unreadable(
                    f"{label!r} is a number, but the model's categories are text; convert it"
                )
            return label
        if cell in self.spelt or not self.textual:
            return self.spelt[cell] if self.textual else self._numbered(cell)
        text = _tidy(cell)
        if typed or text in self.spelt:
            return cell if typed else self.spelt[text]
        if text.casefold() in self.folded:
            raise Unreadable(
                f"{cell!r} may be the category {self.folded[text.casefold()]!r}; spell it so"
            )
        if text and text.casefold() in MISSING and self.categories:
            raise Unreadable(
                f"{cell!r} is no category of the model; leave the cell empty if it is missing"
            )
        return text or None

    def _numbered(self, cell: str) -> Value:
        try:
            number = self.numbers.read(cell)
        except Unreadable as cause:
            known = f"the model knows this column by the numbers {listing(self.categories)}"
            raise Unreadable(f"{known}, and {cause}") from None
        with suppress(ValueError):
            return int(cell)  # labels may be too long for a double
        return None if math.isnan(number) else number


class Converter:
    """Converts the chunks of one table."""

    def __init__(self, layout: Layout, match: Match, numbers: Numbers, *, typed: bool) -> None:
        self.layout, self.match, self.numbers, self.typed = layout, match, numbers, typed
        self.categories = {
            index: _Categories(feature, numbers)
            for index, feature in enumerate(layout.features)
            if feature.categories is not None
            and len(match.columns[index]) == 1 != len(feature.columns or ())
        }
        worded = {match.columns[index][0] for index, own in self.categories.items() if own.textual}
        self.numeric = [
            column for columns in match.columns for column in columns if column not in worded
        ]

    def rows(
        self, column: Callable[[int], Column], positions: range, lines: Sequence[int] = ()
    ) -> Rows:
        """`lines` are the rows' places in a text file."""
        features, match = self.layout.features, self.match
        rows = Rows(
            positions, np.full((len(positions), len(features)), np.nan), match.names, {}, {}
        )
        quick = self._quick(column)

        def each(index: int, cells: Column, read: Callable[[Any], Any]) -> list[Any]:
            done: list[Any] = []
            try:
                done.extend(map(read, cells))
            except Unreadable as cause:
                row = f"row {positions[len(done)]}"
                place = f"line {lines[len(done)]} ({row})" if lines else row
                raise TableError(f"{place}, column {match.names[index]!r}: {cause}") from None
            return done

        for index, own_columns in enumerate(match.columns):
            if index in self.categories:
                own = self.categories[index]
                reader = partial(own.read, typed=self.typed)
                _fill_labels(rows, index, own, each(index, column(own_columns[0]), reader))
            elif own_columns:
                read = [
                    quick[p] if p in quick else each(index, column(p), self._number)
                    for p in own_columns
                ]
                rows.numbers[:, index] = (
                    _hot(features[index], np.array(read), rows)
                    if features[index].columns
                    else read[0]
                )
        return blanked(rows, self.layout)

    def _quick(self, column: Callable[[int], Column]) -> dict[int, Floats]:
        """The numeric columns that need no second look."""
        quick, texts = {}, {}
        for position in self.numeric:
            cells = column(position)
            if isinstance(cells, np.ndarray) and cells.dtype.kind in "fiub":
                quick[position] = cells.astype(float)
            else:
                texts[position] = cells
        if self.numbers.plain and not self.typed:
            with suppress(ValueError):
                if not any("_" in "".join(cells) for cells in texts.values()):
                    return {
                        p: np.array([float(c) if c else math.nan for c in cells])
                        for p, cells in texts.items()
                    }
        for cells in texts.values():
            self.numbers.learn(cell for cell in cells if isinstance(cell, str))
        return quick

    def _number(self, cell: Any) -> float:
        if isinstance(cell, str):
            return self.numbers.read(cell)
        if cell is None or isinstance(cell, Number | np.bool_):
            with suppress(TypeError, OverflowError):
                return math.nan if cell is None else float(cell)  # type: ignore[arg-type]
        raise Unreadable(f"{cell!r:.60} is not a number; convert the column")


def _fill_labels(rows: Rows, index: int, own: Labels, labels: list[Value]) -> None:
    """Store a column's codes, and each label that its code would not give back."""
    rows.numbers[:, index] = codes = [*map(own.code, labels)]
    for row, (label, code) in enumerate(zip(labels, codes, strict=True)):
        if label is not None and (code == own.other or label != own.categories[int(code)]):
            rows.originals[row, index] = shown(label) if isinstance(label, float) else label


def _hot(feature: Feature, members: Floats, rows: Rows) -> Floats:
    """The category of each row of a one-hot group."""
    ones = (members == 1).sum(axis=0)
    allows_none = len(feature.categories or ()) > len(members)
    valid = np.isin(members, (0, 1)).all(axis=0) & ((ones == 1) | (allows_none & (ones == 0)))
    for row in np.flatnonzero(~valid).tolist():
        rows.faults.setdefault(row, f"the columns of the group {feature.name!r} are not one-hot")
    codes = np.where(ones == 0, len(members) * valid, (members == 1).argmax(axis=0))
    return np.asarray(codes, dtype=float)


def blanked(rows: Rows, layout: Layout) -> Rows:
    """A linear model has no cell for its sentinel, so that becomes missing here."""
    for index, sentinel in layout.sentinels.items():
        rows.numbers[rows.numbers[:, index] == sentinel, index] = np.nan
    return rows
