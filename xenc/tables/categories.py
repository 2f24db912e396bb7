"""From the cells of a categorical column to the labels that they stand for."""

import math
import re
import unicodedata
from collections import Counter
from contextlib import suppress

from xenc.tables.dialect import is_undecoded, quoted
from xenc.tables.numbers import MISSING, Numbers, Unreadable
from xenc_encoder.labels import Labels, is_missing, listing, plain, shown
from xenc_schemas.base import Label, Value
from xenc_schemas.model import Feature

_WHOLE = re.compile(r"0*(\d+)(?:\.0*)?")


def _tidy(label: str) -> str:
    """The label with composed accents, and one plain space for each run of any kind of space."""
    return unicodedata.normalize("NFC", " ".join(label.split()))


def _likeness(label: str) -> str:
    """What a label keeps when someone changes its case, or a spreadsheet takes it for a number."""
    text = "".join(filter(str.isprintable, _tidy(label))).casefold()
    whole = _WHOLE.fullmatch(text)
    return whole[1] if whole else text


class Categories(Labels):
    """Reads one feature's cells. A `typed` cell is a program's value, so its text is not tidied."""

    def __init__(self, feature: Feature, numbers: Numbers, *, typed: bool) -> None:
        super().__init__(feature)
        self.numbers, self.typed = numbers, typed
        texts = [label for label in self.categories if isinstance(label, str)]
        #: Whether the labels are words, as opposed to numbers.
        self.textual = bool(texts) or (not self.categories and self.spans is None)
        self._by_spelling: dict[str, Label] = {}
        if self.textual:
            tidied = [_tidy(str(label)) for label in self.categories]
            counts = Counter(tidied)
            for label, text in zip(self.categories, tidied, strict=True):
                if counts[text] == 1:  # otherwise only the exact spelling tells them apart
                    self._by_spelling[text] = label
            self._by_spelling.update({label: label for label in texts})
        self._by_likeness = {_likeness(label): label for label in texts}

    def read(self, cell: object) -> Value:
        if isinstance(cell, str):
            if cell.strip() == self.numbers.dialect.missing:
                return None
            if self.textual:
                return self._from_word(cell)
            number = self._from_digits(cell)
            if self.typed and self.spans is None and self.code(number) < self.other:
                raise Unreadable(  # an encoder would take it for an unseen label
                    f"{cell!r} is text, but the model's categories are numbers; convert it"
                )
            return number
        if is_missing(cell):
            return None
        label = plain(cell)
        if self.textual and self.code(label) == self.other:
            if not self.typed:  # a workbook stores as a number what was typed as a label
                return self._from_word(str(label))
            if str(label).removesuffix(".0") in self._by_spelling:
                raise Unreadable(
                    f"{label!r} is a number, but the model's categories are text; convert it"
                )
        return label

    def original(self, label: Value, code: float) -> Value:
        """The label as a record holds it if its code would not give it back, or else None."""
        if label is None or (code != self.other and label == self.categories[int(code)]):
            return None
        return shown(label) if isinstance(label, float) else label

    def _from_word(self, cell: str) -> Value:
        if cell in self._by_spelling:
            return self._by_spelling[cell]
        if is_undecoded(cell):
            raise Unreadable(self.numbers.dialect.undecodable(quoted(cell)))
        if self.typed:
            return cell
        text = _tidy(cell)
        if text in self._by_spelling:
            return self._by_spelling[text]
        if (alike := self._by_likeness.get(_likeness(text))) is not None:
            raise Unreadable(f"{quoted(cell)} may be the category {alike!r}; spell it so")
        if text and text.casefold() in MISSING and self.categories:
            raise Unreadable(
                f"{quoted(cell)} is no category of the model; "
                f'if it stands for missing, give `missing="{text}"`'
            )
        return cell.strip() or None

    def _from_digits(self, cell: str) -> Value:
        try:
            number = self.numbers.read(cell)
        except Unreadable as cause:
            known = f"the model knows this column by the numbers {listing(self.categories)}"
            raise type(cause)(f"{known}, and {cause}") from None
        with suppress(ValueError):
            return int(cell)  # a label may be too long for a double
        return None if math.isnan(number) else number
