"""The commands that write a file from a model, or read results back."""

from pathlib import Path
from typing import Any

import click
import msgspec

import xenc
from xenc import results as result_files
from xenc import verifying
from xenc.cli import guards, options
from xenc.cli.auditing import load_alike
from xenc.cli.journal import Journal
from xenc.cli.output import emit
from xenc.tables.files import can_be_reread
from xenc_encoder.documents import FORMATS
from xenc_encoder.files import write_file
from xenc_encoder.formats.smtlib import Encoding
from xenc_schemas.errors import UsageError

_file = click.option("-o", "--output", type=options.PATH, required=True, help="The file to write.")


@click.command()
@options.model
@click.option(
    "-o", "--output", type=options.PATH, metavar="DIR", help="By default <stem>.xenc, here."
)
@click.option(
    "--format",
    "formats",
    default="smt2,mps",
    show_default=True,
    metavar="smt2,mps,wcnf",
    help="The files to write.",
)
@options.encoding
def compile(model: xenc.Model, output: Path | None, formats: str, encoding: Encoding) -> None:
    """Write a bundle of standalone solver files.

    \b
    Example:
      xenc compile model.json -o model.xenc
    """
    folder = output or Path(click.get_current_context().meta["model"].stem + ".xenc")
    with guards.sole_writer(None if output else folder):  # a named output is locked already
        bundle = xenc.compile(model, formats=formats, encoding=encoding)
        bundle.save(folder)
    click.echo(
        f"Wrote {folder}: {', '.join(bundle.files)} and manifest.json. Domain: {model.domain}."
    )


@click.command()
@options.model
@options.stacked(options.table, options.one_row)
@click.option("--keep", metavar="a,b", help="The features held to the row's values.")
@click.option(
    "--ask",
    type=click.Choice(["sufficient", "mct", "recourse"]),
    default="sufficient",
    show_default=True,
    help="Whether they suffice, their worst score, or the cheapest change to the others.",
)
@click.option("--rival", metavar="CLASS", help="Multiclass: only the lead over this class.")
@click.option(
    "--side", type=click.Choice(["low", "high"]), help="Rejection or regression: only this edge."
)
@click.option("--immutable", metavar="a,b", help="Recourse: the same as --keep.")
@click.option("--costs", type=options.PATH, help="Recourse: a file of costs by feature.")
@options.stacked(options.aim, options.claim, options.nearby, options.encoding, _file)
def query(
    model: xenc.Model, rows: Path, row: int | None, keep: str | None, output: Path, **asked: Any
) -> None:
    """Write one self-contained question as .smt2, .mps or .wcnf.

    \b
    Example:
      xenc query model.json rows.csv --row 0 --keep age,income -o question.smt2
    """
    kind: Any = output.suffix.lower().removeprefix(".")
    if kind not in FORMATS:
        raise UsageError(f"{output}: the output's name must end in .smt2, .mps or .wcnf")
    if keep is None and asked["ask"] != "recourse":
        raise UsageError("give --keep: the features held to the row's values")
    with xenc.Explainer(model) as explainer:
        write_file(
            output,
            explainer.query(options.the_row(model, rows, row), keep or (), format=kind, **asked),
        )
    click.echo(f"Wrote {output}.")


@click.command("fit-reject")
@options.model
@click.argument("table", type=options.PATH, metavar="DATA")
@click.option("--target", required=True, metavar="COLUMN", help="The column of true classes.")
@click.option(
    "--cost",
    default=0.24,
    show_default=True,
    help="The price of a rejection, against 1 for an error.",
)
@options.stacked(options.as_json, _file)
def fit_reject(
    model: xenc.Model, table: Path, target: str, cost: float, as_json: bool, output: Path
) -> None:
    """Save the model with the reject band that minimises error + cost x rejections.

    \b
    Example:
      xenc fit-reject svc.json train.csv --target label -o svc-reject.json
    """
    band = model.fit_band(table, target, cost)
    xenc.load(model, reject=(band.low, band.high)).save(output)
    if as_json:
        click.echo(
            msgspec.json.encode(
                {"reject": band[:2], "error": band.error, "rejected": band.rejected, "version": 1}
            )
        )
    else:
        click.echo(
            f"Reject scores from {float(band.low)} to {float(band.high)}: "
            f"{band.rejected:.1%} of rows, leaving {band.error:.1%} of the rest wrong. "
            f"Wrote {output}."
        )


_beside = options.stacked(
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
@options.stacked(_beside, options.solver, options.records)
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
    beside = verifying.Beside(rows, id, _reference_for(results, reference))
    guards.spare_inputs(output, against)
    others = [*map(load_alike, against)]
    verdicts = verifying.verdicts(
        model, result_files.read(results), solver, timeout, beside, others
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
@options.stacked(_beside, options.wording, _file)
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
