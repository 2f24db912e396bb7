"""Where records go: the terminal, standard output as JSON, or a file that appears when whole."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from typing import Any

import click
import msgspec

import xenc
from xenc.cli.journal import Journal
from xenc.cli.progress import progress
from xenc.cli.terminal import Printer, tally
from xenc_schemas.result import AnyRecord, Explanation, Prediction, Verdict

_SUCCESSES = {"proved", "redundant", "predicted", "certified", "re-solved", "measured", "recounted"}
_encoder = msgspec.json.Encoder()


def _status(record: AnyRecord) -> str:
    if isinstance(record, Verdict):
        return record.verdict
    return record.status or "predicted"


def emit(
    model: xenc.Model,
    batches: Iterable[Sequence[Any]],
    *,
    as_json: bool,
    journal: Journal | None,
    total: int | None = None,
) -> None:
    """Send the records on as they come, then exit with 0 only if all are successes."""
    statuses = Counter[str]() if journal is None else journal.recovered.copy()
    printer = Printer(model.record.decision)
    with_ids = click.get_current_context().params.get("id") is not None
    domain_matters, domain = True, model.domain
    reference_rows = None
    with journal or nullcontext(), progress(total) as update:
        for batch in batches:
            if not batch:
                continue
            if journal is not None:
                journal.add(_encoder.encode_lines(batch))
            if as_json:
                sys.stdout.write(_encoder.encode_lines(batch).decode())
            elif journal is None:
                printer.prepare(batch, with_ids=with_ids)
                lines = (line for record in batch for line in printer.lines(record))
                sys.stdout.write("".join(f"{line}\n" for line in lines))
            sys.stdout.flush()
            statuses.update(map(_status, batch))
            domain_matters = not isinstance(batch[-1], Prediction | Verdict)
            for record in batch:
                if isinstance(record, Explanation) and record.reference_rows is not None:
                    reference_rows = record.reference_rows
                if isinstance(record, Explanation) and record.radius is not None:
                    domain = record.domain or domain
            update(statuses.total())

    summary = f"{tally(statuses) or 'No records'}."
    if reference_rows is not None:
        summary += f" Precision is counted on {reference_rows:,} reference rows, and is not proved."
    elif domain_matters:
        summary += f" Domain: {domain}."
    if journal is not None:
        summary += f" Wrote {journal.output}."
    if journal is not None or not as_json:
        click.echo(summary, err=as_json)
    click.get_current_context().exit(0 if statuses and statuses.keys() <= _SUCCESSES else 1)
