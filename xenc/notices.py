"""The flat output: one line a decision, with a column for each reason, for a spreadsheet."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from xenc import results
from xenc.extras import optional
from xenc.rendering import phrases
from xenc.rendering.reasons import Importance, count_reasons
from xenc_encoder.files import new_file
from xenc_schemas.base import Value
from xenc_schemas.errors import OutputError, UsageError
from xenc_schemas.result import Explanation

Notice = dict[str, Value]

SUFFIXES = (".csv", ".xlsx", ".parquet", ".jsonl")
_LEAST_REASONS = 4  # so that most batches have the same columns, as a letter's template needs
#: The fields that get a column only if some record has them.
_OPTIONAL_FIELDS = ("id", "probability", "precision", "base")
_FORMULA = re.compile(r"\s*[-+=@]|[\t\r\n]")
_NUMBER = re.compile(r"[-+]\d+(\.\d+)?")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")  # which XML cannot hold
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_DIGITS = 2**20, 2**14, 15


def is_workbook(path: Path) -> bool:
    """A workbook cannot hold whole records, so it is always flat."""
    return path.suffix.lower() == ".xlsx"


def require_writable(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise UsageError(f"{path}: a flat output's name must end in {', '.join(SUFFIXES)}")
    if is_workbook(path):
        optional("openpyxl", "tables")
    else:
        results.require_writable(path)


class Notices:
    """The lines of some records, which `records` gives each time that it is called."""

    def __init__(
        self, records: Callable[[], Iterable[Explanation]], importance: Importance | None
    ) -> None:
        self._records, self._importance = records, importance
        self._count, most_reasons, given = 0, _LEAST_REASONS, set[str]()
        for record in records():
            self._count += 1
            most_reasons = max(most_reasons, count_reasons(record))
            given.update(field for field in _OPTIONAL_FIELDS if getattr(record, field) is not None)
        leading = ("id", "row", "prediction", "probability", "status", "precision", "base")
        self._fields = [own for own in leading if own in given or own not in _OPTIONAL_FIELDS]
        self.columns = list(self._fields)
        for rank in range(1, most_reasons + 1):
            self.columns += [f"reason_{rank}", f"code_{rank}", f"detail_{rank}"]
        self.columns.append("note")

    def __iter__(self) -> Iterator[Notice]:
        for record in self._records():
            notice: Notice = dict.fromkeys(self.columns)
            for field in self._fields:
                notice[field] = getattr(record, field)
            for rank, reason in enumerate(phrases.reasons(record, self._importance), 1):
                notice[f"reason_{rank}"] = reason.phrase
                notice[f"code_{rank}"] = reason.code
                notice[f"detail_{rank}"] = reason.detail
            notice["note"] = _note(record)
            yield notice

    def write(self, path: Path) -> None:
        require_writable(path)
        if is_workbook(path):
            self._write_workbook(path)
        elif path.suffix.lower() == ".csv":
            self._write_csv(path)
        else:
            results.write(path, lambda: map(msgspec.json.encode, self))

    def _write_csv(self, path: Path) -> None:
        """Excel needs the byte-order mark to read UTF-8."""
        with new_file(path) as staged, staged.open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(self.columns)
            writer.writerows(map(_not_a_formula, notice.values()) for notice in self)

    def _write_workbook(self, path: Path) -> None:
        if self._count >= _SHEET_ROWS or len(self.columns) > _SHEET_COLUMNS:
            raise OutputError(f"{path}: the notices do not fit in a worksheet; write .csv")
        openpyxl = optional("openpyxl", "tables")
        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet("notices")
        sheet.freeze_panes = "A2"
        for number, column in enumerate(self.columns, 1):
            width = 36 if column.startswith(("reason", "detail", "note")) else 12
            sheet.column_dimensions[openpyxl.utils.get_column_letter(number)].width = width

        def cell(value: Value) -> Any:
            """Text is marked as text, so that it keeps its zeros and is never a formula."""
            if type(value) is int and abs(value) >= 10**_SHEET_DIGITS:
                value = str(value)
            if not isinstance(value, str):
                return value
            escaped = _CONTROL.sub(lambda found: repr(found[0])[1:-1], value)
            text = openpyxl.cell.WriteOnlyCell(sheet, escaped)
            text.data_type, text.number_format = "s", "@"
            return text

        with new_file(path) as staged:
            sheet.append(self.columns)
            for notice in self:
                sheet.append([*map(cell, notice.values())])
            book.save(staged)


def _note(record: Explanation) -> str | None:
    """What the reasons alone would not tell a reader."""
    notes = [record.message, *phrases.caveats(record)]
    if not record.features and record.message is None:
        notes.insert(0, phrases.reason(record))
    is_forced = record.status == "proved" and record.kind in ("abductive", "minimum", "inflated")
    if is_forced and phrases.is_regression(record):
        notes.append("what is proved is a prediction as close as was asked, and not this very one")
    return "; ".join(filter(None, notes)) or None


def _not_a_formula(value: Value) -> Value:
    """An apostrophe goes before any text that a spreadsheet would run as a formula."""
    if isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value):
        return f"'{value}"
    return value
