"""A batch's records."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, SupportsIndex, overload

import msgspec

from xenc import notices, results
from xenc.extras import optional
from xenc.model import PathLike
from xenc.records import Explanation
from xenc.rendering.reasons import Importance
from xenc.summaries import Summary, summarise
from xenc_encoder.overwriting import refuse_replacing

_SHOWN = 20  # rows in a notebook


class Origin(NamedTuple):
    """The files that some records came from, their model's importances, and a frame's index."""

    inputs: Sequence[Path] = ()
    importance: Importance | None = None
    frame_index: Any = None
    records: Sequence[Explanation] = ()  # as they were made, one for each label of the index


class Explanations(list[Explanation]):
    """A list of records in the order of their rows."""

    def __init__(self, records: Iterable[Explanation] = (), origin: Origin | None = None) -> None:
        super().__init__(records)
        self._origin = origin or Origin()

    @overload
    def __getitem__(self, which: SupportsIndex) -> Explanation: ...
    @overload
    def __getitem__(self, which: slice) -> "Explanations": ...
    def __getitem__(self, which: SupportsIndex | slice) -> "Explanation | Explanations":
        if isinstance(which, slice):
            return Explanations(super().__getitem__(which), self._origin)
        return super().__getitem__(which)

    def summary(self) -> Summary:
        """For each decision, how often each reason appears and ranks first, and the usual sets."""
        return summarise(self, self._origin.importance)

    def to_frame(self, *, flat: bool = False) -> Any:
        """A pandas frame, with the index of the rows' frame and a column for each field in use.

        With `flat`, it has `reason_1`, `code_1` and so on instead.
        """
        pandas = optional("pandas", "tables")
        if flat:
            lines = self._notices()
            frame = pandas.DataFrame(list(lines), columns=lines.columns)
        else:
            frame = pandas.DataFrame(msgspec.to_builtins(list(self), builtin_types=[bytes]))
        ids = [record.id for record in self]
        if "id" in frame.columns and None in ids:  # pandas would make floats of whole numbers
            frame["id"] = pandas.Series(ids, dtype=object)
        if (index := self._index()) is not None:
            if index.name == "id" and "id" in frame.columns:  # pandas cannot join on both
                if index.tolist() == ids:
                    frame = frame.drop(columns="id")
                else:
                    index = index.rename(None)
            frame.index = index
        return frame

    def _index(self) -> Any:
        """The labels of the records' rows, unless records from elsewhere have been added."""
        index, made = self._origin.frame_index, self._origin.records
        if index is None or not {*map(id, self)} <= {*map(id, made)}:
            return None
        positions = [record.row for record in self]
        return index.take(positions)

    def save(self, path: PathLike, *, flat: bool = False) -> None:
        """Write `.jsonl`, `.csv` or `.parquet`.

        With `flat`, or to `.xlsx`, write one line a decision with `reason_1`, `code_1` and so on.
        """
        refuse_replacing(Path(path), self._origin.inputs)
        if flat or notices.is_workbook(Path(path)):
            self._notices().write(Path(path))
        else:
            results.write(Path(path), lambda: map(msgspec.json.encode, self))

    def _notices(self) -> notices.Notices:
        return notices.Notices(lambda: self, self._origin.importance)

    def _repr_html_(self) -> str:
        shown = "".join(record._repr_html_() for record in self[:_SHOWN])
        if len(self) > _SHOWN:
            shown += f"<p>and {len(self) - _SHOWN} more rows</p>"
        return shown
