"""Where records go: the terminal, standard output as JSON, or a file that appears when whole."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import IO, Any

import click
import msgspec

import xenc
from xenc import results
from xenc.cli.terminal import Printer, progress, tally
from xenc_encoder.files import writing
from xenc_schemas.errors import OutputError, SolverError, UsageError
from xenc_schemas.result import AnyRecord, Prediction, Verdict

_FINE = {"proved", "redundant", "predicted", "certified", "re-solved"}
_encoder = msgspec.json.Encoder()


def _status(record: AnyRecord) -> str:
    if isinstance(record, Verdict):
        return record.verdict
    return record.status or "predicted"


class Journal:
    """`OUTPUT.partial`: a line that identifies the run, then the finished records."""

    def __init__(self, output: Path, run: str = "", *, resume: bool = False) -> None:
        results.require_writable(output)
        self.output, self.path = output, output.with_name(output.name + ".partial")
        self.header = _encoder.encode({"format": "xenc-partial", "version": 1, "run": run}) + b"\n"
        self.statuses: Counter[str] = Counter()
        self.size = 0
        if resume and self.path.exists():
            self._recover()

    def _recover(self) -> None:
        """Count the whole records; anything after them is written over."""
        with writing(self.path), self.path.open("rb") as file:
            if file.readline() not in (self.header, b""):
                raise UsageError(
                    f"{self.path} is from another model, table or options; "
                    "leave out --resume to start again"
                )
            self.size = file.tell()
            with suppress(msgspec.DecodeError, KeyError, TypeError, UnicodeError):
                for line in file:
                    if line.endswith(b"\n"):
                        self.statuses[msgspec.json.decode(line)["status"]] += 1
                        self.size += len(line)

    def open(self) -> IO[bytes]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        file = self.path.open("ab")
        file.truncate(self.size)
        file.write(self.header * (not self.size))
        return file

    def _lines(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            yield from islice(file, 1, None)

    def finish(self) -> None:
        results.write(self.output, self._lines)
        self.path.unlink()


def emit(
    model: xenc.Model,
    batches: Iterable[Sequence[Any]],
    *,
    as_json: bool,
    journal: Journal | None,
    total: int | None = None,
    resumable: bool = False,
) -> None:
    """Send the records on as they come, then exit with the status that they earn."""
    statuses = Counter[str]() if journal is None else journal.statuses
    shown = _shown(model, batches, statuses, total, as_json=as_json, quiet=journal is not None)
    if journal is None:
        last = [*{type(record) for batch in shown for record in batch[-1:]}]
    else:
        last = _journalled(shown, journal, resumable=resumable)
    if not as_json or journal is not None:
        domain = "" if last in ([Prediction], [Verdict]) else f" Domain: {model.domain}."
        where = "" if journal is None else f" Wrote {journal.output}."
        click.echo(f"{tally(statuses) or 'No records'}.{domain}{where}", err=as_json)
    click.get_current_context().exit(0 if statuses and statuses.keys() <= _FINE else 1)


def _shown(
    model: xenc.Model,
    batches: Iterable[Sequence[Any]],
    statuses: Counter[str],
    total: int | None,
    *,
    as_json: bool,
    quiet: bool,
) -> Iterator[Sequence[Any]]:
    printer = Printer(model.record.decision)
    with progress(total) as update:
        for batch in batches:
            yield batch
            statuses.update(map(_status, batch))
            if as_json:
                sys.stdout.write(_encoder.encode_lines(batch).decode())
            elif not quiet:
                sys.stdout.write(
                    "".join(f"{line}\n" for record in batch for line in printer.lines(record))
                )
            sys.stdout.flush()
            update(statuses.total())


def _journalled(
    batches: Iterator[Sequence[Any]], journal: Journal, *, resumable: bool
) -> list[type]:
    kinds: set[type] = set()
    try:
        with writing(journal.output), journal.open() as file:
            for batch in batches:
                file.write(_encoder.encode_lines(batch))
                file.flush()
                kinds.update(map(type, batch[-1:]))
        journal.finish()
    except BaseException as stop:
        worth_keeping = (
            isinstance(stop, KeyboardInterrupt | OutputError | SolverError) or journal.size
        )
        if resumable and journal.statuses and worth_keeping:
            stop.add_note(f"The finished rows are in {journal.path}; run again with --resume.")
        else:
            with suppress(OSError):
                journal.path.unlink()
        raise
    return list(kinds)
