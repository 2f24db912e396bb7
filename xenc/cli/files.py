"""The commands that write a file from a model."""

from pathlib import Path
from typing import Any

import click
import msgspec

import xenc
from xenc.cli import guards, options, selection
from xenc_encoder.documents import FORMATS
from xenc_encoder.files import write_file
from xenc_encoder.formats.smtlib import Encoding
from xenc_schemas.errors import UsageError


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
@options.stacked(options.aim, options.claim, options.nearby, options.encoding, options.output_file)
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
            explainer.query(selection.the_row(model, rows, row), keep or (), format=kind, **asked),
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
@options.stacked(options.as_json, options.output_file)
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
