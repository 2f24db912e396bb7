"""Numbers as people and spreadsheets write them. What could be read two ways is refused."""

import math
import re
from contextlib import suppress
from numbers import Number

import numpy as np

from xenc.tables.dialect import Dialect, Mark, is_undecoded, quoted
from xenc.tables.sheets import Column

MISSING = frozenset(("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"))
_WORDS = {**dict.fromkeys(MISSING, math.nan), "true": 1.0, "false": 0.0}
_SPACE = "[ \u00a0\u202f'\u2019]"
_OTHER: dict[Mark, Mark] = {".": ",", ",": "."}
#: A decimal with three places, or a whole number with one thousands separator.
_AMBIGUOUS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_ALL_AMBIGUOUS = re.compile(r"(?:-?(?:[1-9]\d{0,2}\.\d{3}|\d*)\n)*+")
_DECIMAL = {mark: re.compile(rf"[-+]?(\d+[{mark}]\d*|[{mark}]\d+)(e[-+]?\d+)?") for mark in _OTHER}
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{other}]\d{{3}})+([{mark}]\d*)?")
    for mark, other in _OTHER.items()
}
_SPACED = re.compile(rf"[-+]?[1-9]\d{{0,2}}({_SPACE}\d{{3}})+([.,]\d*)?")


class Unreadable(ValueError):
    """Says what is wrong with a cell; the caller says where it is."""


class Contradicted(Unreadable):
    """The cell is at odds with the decimal mark that was assumed for earlier ones."""


def joined_text(cells: Column) -> str | None:
    """The cells, one a line, for a quick search; None if some are not text."""
    try:
        return "\n".join(cells)
    except TypeError:
        return None


def _clean(cell: str) -> str:
    return cell.strip().lower().replace("\u2212", "-")


def _unspaced(text: str) -> str:
    return re.sub(_SPACE, "", text) if _SPACED.fullmatch(text) else text


class Numbers:
    """One table's way of writing numbers, learnt from the cells that can be read only one way.

    `mark` is the decimal mark once it is known, and it never changes. `grouped` says that the other
    mark has been seen to separate thousands. A table with semicolons has no usual mark.
    """

    def __init__(self, dialect: Dialect, *, point_is_usual: bool) -> None:
        self.dialect, self.point_is_usual = dialect, point_is_usual
        self.mark = dialect.decimal
        self.grouped = dialect.decimal is not None
        self._example: str | None = None  # the cell that settled the mark
        self._assumed = False  # whether the mark is only the usual one, which no cell has shown

    def learn(self, cells: Column) -> set[str]:
        """Take note of what the cells show. Returns the marks in those that show nothing."""
        doubtful: set[str] = set()
        if (column := joined_text(cells)) is not None:  # most columns need no look at each cell
            marks = {mark for mark in _OTHER if mark in column}
            if marks <= {self.mark} and not self._assumed:
                return doubtful
            if marks == {"."} and _ALL_AMBIGUOUS.fullmatch(column + "\n"):
                return {"."}
        for cell in cells:
            if self.grouped:
                break
            if not isinstance(cell, str) or ("," not in cell and "." not in cell):
                continue
            if self.mark == "." and "," not in cell and not self._assumed:
                continue
            text = _clean(cell)
            if _AMBIGUOUS.fullmatch(text):
                doubtful.add(text[-4])
            else:
                self._learn_from(_unspaced(text), cell)
        return doubtful

    def _learn_from(self, text: str, cell: str) -> None:
        for mark in _OTHER:
            grouped = _GROUPED[mark].fullmatch(text) is not None
            still_open = self.mark is None or (self._assumed and self.mark == mark)
            if still_open and (grouped or _DECIMAL[mark].fullmatch(text)):
                self.mark, self._example, self._assumed = mark, cell, False
            if grouped and self.mark == mark:
                self.grouped = True

    def settles(self, doubtful: set[str]) -> bool:
        """Whether enough is known to read cells such as 1.234 that hold these marks."""
        return self.grouped or doubtful <= {self.mark}

    def assume_usual(self, doubtful: set[str]) -> None:
        """With nothing more to learn from, 1.234 is a decimal, and the table is held to that."""
        if self.mark is None and self.point_is_usual and "." in doubtful:
            self.mark, self._assumed = ".", True

    def read(self, cell: object) -> float:
        if isinstance(cell, str):
            return self._read_text(cell)
        if cell is None:
            return math.nan
        if isinstance(cell, Number | np.bool_):
            with suppress(TypeError, OverflowError):
                return float(cell)  # type: ignore[arg-type]
        raise Unreadable(f"{quoted(cell)} is not a number; convert the column")

    def _read_text(self, cell: str) -> float:
        if cell.strip() == self.dialect.missing:
            return math.nan
        text = _clean(cell)
        if text in _WORDS:
            return _WORDS[text]
        text = _unspaced(text)
        if "," in text or "." in text:
            text = self._with_point(text, cell)
        if "_" not in text:  # which Python would take for a thousands separator
            with suppress(ValueError):
                return float(text)
        if is_undecoded(cell):
            raise Unreadable(self.dialect.undecodable(quoted(cell)))
        raise Unreadable(
            f"{quoted(cell)} is not a number; correct it or, if it stands for missing, "
            "leave the cell empty or name the word with `missing=`"
        )

    def _with_point(self, text: str, cell: str) -> str:
        """The text with a decimal point and no thousands separators."""
        mark = self.mark
        if mark is not None and self.grouped and _GROUPED[mark].fullmatch(text):
            return text.replace(_OTHER[mark], "").replace(",", ".")
        if _AMBIGUOUS.fullmatch(text) and text[-4] != mark:
            fault = Contradicted if self._assumed else Unreadable
            raise fault(
                f"{quoted(cell)} may be a decimal or thousands; "
                'name the decimal mark with `decimal="."` or `decimal=","`'
            )
        if mark is None:
            return text
        if _AMBIGUOUS.fullmatch(text):
            return text.replace(mark, ".")
        if _DECIMAL[_OTHER[mark]].fullmatch(text) or _GROUPED[_OTHER[mark]].fullmatch(text):
            raise self._other_mark(cell)
        return text.replace(mark, ".")

    def _other_mark(self, cell: str) -> Unreadable:
        if self._assumed:
            return Contradicted(
                f"{quoted(cell)} shows that the decimal mark is ',', but earlier rows were read "
                "with '.'; discard their results, and run again with `decimal=\",\"`"
            )
        example = "" if self._example is None else f", as in {quoted(self._example)}"
        return Unreadable(
            f"{quoted(cell)} does not use the table's decimal mark {self.mark!r}{example}; "
            "use one mark throughout"
        )


def is_number(text: str) -> bool:
    """Whether the text is a number, or a word for a missing one, under either decimal mark."""
    for mark in _OTHER:
        with suppress(Unreadable):
            Numbers(Dialect(mark), point_is_usual=True).read(text)
            return True
    return False
