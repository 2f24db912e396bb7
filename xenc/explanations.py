"""A batch's records."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, SupportsIndex, overload

import msgspec

from xenc import results
from xenc.extras import optional
from xenc.model import PathLike
from xenc.records import Explanation
from xenc_encoder.overwriting import refuse_replacing

_SHOWN = 20  # rows in a notebook


class Explanations(list[Explanation]):
    """A list of records in the order of their rows. `inputs` are the files that they came from."""

    def __init__(self, records: Iterable[Explanation] = (), inputs: Sequence[Path] = ()) -> None:
        super().__init__(records)
        self._inputs = inputs

    @overload
    def __getitem__(self, which: SupportsIndex) -> Explanation: ...
    @overload
    def __getitem__(self, which: slice) -> "Explanations": ...
    def __getitem__(self, which: SupportsIndex | slice) -> "Explanation | Explanations":
        if isinstance(which, slice):
            return Explanations(super().__getitem__(which), self._inputs)
        return super().__getitem__(which)

    def to_frame(self) -> Any:
        """A pandas frame, with a column for each field in use."""
        plain = msgspec.to_builtins(list(self), builtin_types=[bytes])
        return optional("pandas", "tables").DataFrame(plain)

    def save(self, path: PathLike) -> None:
        """Write `.jsonl`, `.csv` or `.parquet`."""
        refuse_replacing(Path(path), self._inputs)
        results.write(Path(path), lambda: map(msgspec.json.encode, self))

    def _repr_html_(self) -> str:
        shown = "".join(record._repr_html_() for record in self[:_SHOWN])
        if len(self) > _SHOWN:
            shown += f"<p>and {len(self) - _SHOWN} more rows</p>"
        return shown
