"""Numbers as people and spreadsheets write them. What could be read two ways is refused."""

import math
import re
from collections.abc import Iterable

from xenc.tables.columns import Mark

MISSING = frozenset(("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"))
_WORDS = {**dict.fromkeys(MISSING, math.nan), "true": 1.0, "false": 0.0}
_SPACE = "[ \u00a0\u202f'\u2019]"
_OTHER: dict[Mark, Mark] = {".": ",", ",": "."}
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL = {mark: re.compile(rf"[-+]?\d*[{mark}]\d*(e[-+]?\d+)?") for mark in _OTHER}
_GROUPED = {
    mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}([{other}]\d{{3}})+([{mark}]\d*)?")
    for mark, other in _OTHER.items()
}
_SPACED = re.compile(rf"[-+]?[1-9]\d{{0,2}}({_SPACE}\d{{3}})+([.,]\d*)?")


class Unreadable(ValueError):
    """Says what is wrong with a cell; the caller says where it is."""


def _clean(text: str) -> str:
    text = text.strip().lower().replace("\u2212", "-")
    return re.sub(_SPACE, "", text) if _SPACED.fullmatch(text) else text


class Numbers:
    """One table's way of writing numbers, learnt from the cells that can be read only one way.

    `mark` is the decimal mark, once known. `usual` is what a point means while nothing says
    otherwise; a table with semicolons has no such default.
    """

    def __init__(self, mark: Mark | None, *, point_is_usual: bool) -> None:
        self.mark, self.groups, self.usual = mark, mark is not None, point_is_usual

    @property
    def plain(self) -> bool:
        """Whether Python's own reading of a cell, if it has one, is right."""
        return self.mark == "." or (self.mark is None and self.usual)

    def learn(self, cells: Iterable[str]) -> None:
        for text in map(_clean, set(cells)) if not self.groups else ():
            for mark in _OTHER if not _EITHER.fullmatch(text) else ():
                grouped = _GROUPED[mark].fullmatch(text)
                if grouped or _DECIMAL[mark].fullmatch(text):
                    clash = self.mark == _OTHER[mark]  # which `read` then reports
                    self.mark = "." if clash else mark
                    self.groups |= bool(grouped)

    def read(self, cell: str) -> float:
        text = _clean(cell)
        if text in _WORDS:
            return _WORDS[text]
        mark = self.mark or ("." if self.usual and "," not in text else None)
        if mark is not None and self.groups and _GROUPED[mark].fullmatch(text):
            text = text.replace(_OTHER[mark], "")
        elif _EITHER.fullmatch(text) and (mark is None or mark not in text):
            raise Unreadable(
                f"{cell!r} may be a decimal or thousands; say which with --decimal . or --decimal ,"
            )
        elif mark is not None and _DECIMAL[_OTHER[mark]].fullmatch(text):
            raise Unreadable(
                f"{cell!r} does not use the table's decimal mark {mark!r}; use one mark throughout"
            )
        try:
            if "_" not in text:
                return float(text.replace(",", ".") if mark == "," else text)
        except ValueError:
            pass
        raise Unreadable(f"{cell!r:.60} is not a number; correct it, or leave it empty for missing")
