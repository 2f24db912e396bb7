"""What a user may say about how their tables are written."""

import codecs
import io
import math
import re
from dataclasses import dataclass
from typing import Literal

from xenc_schemas.errors import UsageError

Mark = Literal[".", ","]

#: Text is decoded with `surrogateescape`, which keeps each undecodable byte as one of these.
_UNDECODED = re.compile("[\udc80-\udcff]")


@dataclass(frozen=True)
class Dialect:
    """The decimal mark, the character set of text files, and a word that stands for missing."""

    decimal: Mark | None = None
    charset: str | None = None
    missing: str | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise UsageError('the decimal mark is `decimal="."` or `decimal=","`')
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding)
        except (LookupError, TypeError, ValueError):
            raise UsageError(
                f"{self.charset!r} is not a character set; give one such as "
                '`charset="cp1252"` or `charset="utf-16"`'
            ) from None

    @property
    def encoding(self) -> str:
        """The codec for text files. That for UTF-8 drops a byte-order mark."""
        if self.charset is None or codecs.lookup(self.charset).name == "utf-8":
            return "utf-8-sig"
        return self.charset

    def over(self, earlier: "Dialect") -> "Dialect":
        """This dialect, with the earlier one's choice wherever it makes none."""
        return Dialect(
            self.decimal or earlier.decimal,
            self.charset or earlier.charset,
            self.missing or earlier.missing,
        )

    def undecodable(self, what: str) -> str:
        """The message for text that is needed, but is not in the character set."""
        return (
            f"{what} is not {self.charset or 'UTF-8'} text; save the file as UTF-8, or name its "
            'character set, as in `charset="cp1252"` or `charset="utf-16"`'
        )


def number_or_word(missing: float | str | None) -> tuple[float | None, str | None]:
    """`missing=` as a number for the model, and as a word for its tables. "NaN" is both."""
    if missing is None:
        return None, None
    if not isinstance(missing, str):
        return float(missing), None
    try:
        number = float(missing)
    except ValueError:
        return None, missing.strip()
    return number, missing.strip() if math.isnan(number) else None


def is_undecoded(text: str) -> bool:
    return not text.isascii() and _UNDECODED.search(text) is not None


def quoted(cell: object) -> str:
    """A cell for a message: short, and with a replacement character for each undecoded byte."""
    if not isinstance(cell, str):
        return f"{cell!r:.60}"
    if len(cell) > 60:
        cell = cell[:57] + "..."
    return repr(_UNDECODED.sub("\ufffd", cell))
