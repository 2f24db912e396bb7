"""`OUTPUT.partial`: a line that identifies the run, then the finished records."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from types import TracebackType
from typing import IO, Self

import msgspec

from xenc import notices, results
from xenc.cli.guards import partial_path
from xenc.rendering.reasons import Importance
from xenc.tables.cells import MisreadError
from xenc_encoder.files import writing
from xenc_schemas.errors import UsageError
from xenc_schemas.result import Explanation


class Journal:
    """As a context, it becomes the output if all goes well, and otherwise keeps what is finished.

    `run` identifies a run that can be resumed. `recovered` counts the statuses of the records that
    an earlier one left. With `flat`, the output is notices, ranked by that importance if need be.
    """

    def __init__(
        self, output: Path, run: str = "", *, resume: bool = False, flat: Importance | None = None
    ) -> None:
        if flat is None:
            results.require_writable(output)
        else:
            notices.require_writable(output)
        self._flat = flat
        self.output, self.path, self._resumable = output, partial_path(output), bool(run)
        header = {"format": "xenc-partial", "version": 1, "run": run}
        self._header = msgspec.json.encode(header) + b"\n"
        self.recovered: Counter[str] = Counter()
        self._size = 0  # of the header and the whole records, or 0 before there is a record
        self._file: IO[bytes] | None = None
        if resume and self.path.exists():
            self._recover()

    def _recover(self) -> None:
        """Count the whole records; anything after them is written over."""
        with writing(self.path), self.path.open("rb") as file:
            if file.readline() not in (self._header, b""):
                raise UsageError(
                    f"{self.path} is from another model, table or options; "
                    "leave out --resume to start again"
                )
            with suppress(msgspec.DecodeError, KeyError, TypeError, UnicodeError):
                for line in file:
                    if line.endswith(b"\n"):
                        self.recovered[msgspec.json.decode(line)["status"]] += 1
                        self._size = file.tell()

    def add(self, lines: bytes) -> None:
        """An earlier run's journal is only replaced once this run has something to put in it."""
        with writing(self.output):
            if self._file is None:
                self._file = self.path.open("ab")
                self._file.truncate(self._size)
            if not self._size:
                lines = self._header + lines
            self._file.write(lines)
            self._file.flush()
        self._size += len(lines)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, stop: BaseException | None, _: TracebackType | None
    ) -> None:
        if stop is not None:
            self._abandon(stop)
            return
        try:
            self.add(b"")
            self._close()
            self._write_output()
        except BaseException as failure:
            self._abandon(failure)
            raise
        self.path.unlink()

    def _write_output(self) -> None:
        if self._flat is None:
            results.write(self.output, self._lines)
            return
        decode = msgspec.json.Decoder(Explanation).decode
        notices.Notices(lambda: map(decode, self._lines()), self._flat).write(self.output)

    def _lines(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            yield from islice(file, 1, None)

    def _close(self) -> None:
        if self._file is not None:
            with suppress(OSError):  # `add` has flushed, or has reported why it could not
                self._file.close()

    def _abandon(self, stop: BaseException) -> None:
        self._close()
        if self._size > len(self._header) and not isinstance(stop, MisreadError):
            advice = "; run again with --resume" if self._resumable else ", after its first line"
            stop.add_note(f"The finished rows are in {self.path}{advice}.")
        elif self._file is not None:
            with suppress(OSError):
                self.path.unlink()
