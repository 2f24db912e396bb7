"""The commands that read results back: `verify` and `report`."""

from pathlib import Path
from typing import Any

import click

import xenc
from xenc import results as result_files
from xenc import verifying
from xenc.cli import guards, options
from xenc.cli.journal import Journal
from xenc.cli.output import emit
from xenc.tables.files import can_be_reread

_source_options = options.stacked(
    click.option(
        "--rows",
        type=options.PATH,
        metavar="TABLE",
        help="The table that was explained. Each record must fit its row, and each row have one.",
    ),
    options.row_id,
    options.reference,
)


def _reference_for(results: Path, reference: Path | None) -> Path | None:
    """`--data` stands in, but only for results that were measured on a reference."""
    data: Path | None = click.get_current_context().meta["data"]
    if reference is not None or data is None or not all(map(can_be_reread, (data, results))):
        return reference
    for record in result_files.read(results):
        if isinstance(record, dict) and (record.get("features") or "effects" in record):
            return data if "effects" in record else None
    return None


@click.command()
@options.model
@click.argument("results", type=options.PATH)
@click.option(
    "--against",
    type=options.PATH,
    multiple=True,
    metavar="MODEL",
    help="The other model, for audits that compare two.",
)
@options.stacked(_source_options, options.solver, options.records)
def verify(
    model: xenc.Model,
    results: Path,
    against: tuple[Path, ...],
    rows: Path | None,
    id: str | None,
    reference: Path | None,
    solver: str,
    timeout: float | None,
    as_json: bool,
    output: Path | None,
) -> None:
    """Check results by their certificates, or else by solving or counting again.

    \b
    Example:
      xenc explain model.json rows.csv --certify -o results.jsonl
      xenc verify model.json results.jsonl --rows rows.csv
    """
    sources = verifying.SourceTables(rows, id, _reference_for(results, reference))
    guards.spare_inputs(output, against)
    others = [*map(options.load_alike, against)]
    verdicts = verifying.verdicts(
        model, result_files.read(results), solver, timeout, sources, others
    )
    emit(
        model,
        ([verdict] for verdict in verdicts),
        as_json=as_json,
        journal=Journal(output) if output else None,
    )


@click.command()
@options.model
@click.argument("results", type=options.PATH)
@click.option(
    "--verify", is_flag=True, help="Also solve again the records that have no certificate."
)
@options.stacked(_source_options, options.wording, options.output_file)
def report(
    model: xenc.Model,
    results: Path,
    verify: bool,
    reference: Path | None,
    output: Path,
    **given: Any,
) -> None:
    """Write one self-contained HTML page for a batch of results.

    \b
    Example:
      xenc report model.json results.jsonl -o report.html
    """
    if verify:
        reference = _reference_for(results, reference)
    xenc.report(model, results, output, verify=verify, reference=reference, **given)
    click.echo(f"Wrote {output}.")
