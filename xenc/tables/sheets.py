"""A table's cells under their header, whatever held them, before any is given a meaning."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, Protocol

from xenc_schemas.base import Array, Value

Column = Sequence[Any] | Array

#: A file's header is sought in this many lines.
HEADER_WITHIN = 100


class Chunk(NamedTuple):
    """Some rows. `column` gives a column's cells by its position in the header.

    `lines` are the rows' places in a file, and `labels` their index in a pandas frame.
    """

    size: int
    column: Callable[[int], Column]
    lines: Sequence[int] = ()
    labels: Sequence[Value] | None = None


class Sheet(NamedTuple):
    """A header and its rows, which can be read once.

    The cells of a `typed` sheet have data types, as in a frame, so their text is taken as it
    stands. Those of any other sheet may have been entered by hand, and are tidied.
    `types` are the columns' types, where a file states them.
    """

    header: tuple[str, ...]
    chunks: Iterable[Chunk]
    typed: bool
    point_is_usual: bool = True
    types: Sequence[object] = ()


class Wanted(Protocol):
    """The columns that a caller looks for, by which a file's header is found."""

    @property
    def width(self) -> int:
        """How many columns are needed."""

    @property
    def chunk_rows(self) -> int:
        """The most rows to read at a time."""

    def recognised(self, header: Sequence[str]) -> int:
        """How many of the wanted names a line holds."""

    def implied_header(self, first_line: Sequence[str]) -> tuple[str, ...] | None:
        """The header that the table stands under if this line is already data, or else None."""


def header_rank(cells: Sequence[str], wanted: Wanted) -> tuple[int, int]:
    """The header is the first line of the highest rank: the one that holds the most wanted names.

    Where no line holds any, it is the first that is as wide as the table should be.
    """
    if named := wanted.recognised(cells):
        return named, 0
    return 0, min(sum(map(bool, cells)), wanted.width)


def trimmed(header: Sequence[str]) -> tuple[str, ...]:
    """The header without the empty cells that end it."""
    names = list(header)
    while names and not names[-1].strip():
        names.pop()
    return tuple(names)


def in_chunks(
    numbered_rows: Iterator[tuple[int, Sequence[Any]]], first_size: int, most: int
) -> Iterator[Chunk]:
    """Rows, each with its line, in chunks that double from `first_size` to `most`."""
    size = first_size
    while batch := list(islice(numbered_rows, size)):
        lines, rows = zip(*batch, strict=True)
        columns = list(zip(*rows, strict=False))  # some rows end in more empty cells than others
        yield Chunk(len(rows), columns.__getitem__, lines)
        size = min(2 * size, most)
