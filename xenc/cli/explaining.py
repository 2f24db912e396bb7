"""The commands that turn rows into records."""

import hashlib
from collections.abc import Iterable
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import Any, get_args

import click

import xenc
from xenc import notices
from xenc.cli import options, selection
from xenc.cli.journal import Journal
from xenc.cli.output import emit
from xenc.extras import optional
from xenc.importances import Importances
from xenc.rules import Names, names_of
from xenc.tables.files import can_be_reread
from xenc_runner.session.rows import Rows
from xenc_schemas.errors import SolverError, UsageError
from xenc_schemas.model import digest
from xenc_schemas.result import KindName

_KEPT_CELLS = 2**22  # a table of up to this size is not read a second time


def _read_ahead(
    model: xenc.Model, path: Path, span: slice, id_column: str | None
) -> tuple[Iterable[Rows], int | None]:
    """The selected rows, and their number if they are in a file.

    A file is read through once first, so that a bad cell stops the run before any output.
    """
    if not can_be_reread(path):
        return selection.selected(model, path, span, id_column), None
    total, cells, kept = 0, 0, []
    for chunk in selection.selected(model, path, span, id_column):
        total += len(chunk.positions)
        cells += chunk.numbers.size
        if cells <= _KEPT_CELLS:
            kept.append(chunk)
    if cells <= _KEPT_CELLS:
        return kept, total
    return selection.selected(model, path, span, id_column), total


def _with_names(model: xenc.Model, chunks: Iterable[Rows]) -> tuple[Iterable[Rows], Names]:
    """The same chunks, and the features as they spell them."""
    rest = iter(chunks)
    first = next(rest)
    return chain([first], rest), names_of(model, first)


def _one_by_one(
    model: xenc.Model, records: Iterable[Any], as_json: bool, output: Path | None
) -> None:
    emit(
        model,
        ([record] for record in records),
        as_json=as_json,
        journal=Journal(output) if output else None,
    )


@click.command()
@options.model
@options.stacked(options.table, options.some_rows, options.row_id, options.records)
def predict(
    model: xenc.Model, rows: Path, span: slice, id: str | None, as_json: bool, output: Path | None
) -> None:
    """Predict as the model's own library does.

    \b
    Example:
      xenc predict model.json rows.csv -o predictions.csv
    """
    journal = Journal(output) if output else None
    chunks, total = _read_ahead(model, rows, span, id)
    emit(model, map(model.predict, chunks), as_json=as_json, journal=journal, total=total)


def _identity(model: xenc.Model, rows: Path, span: slice, asked: dict[str, Any]) -> str:
    """A hash of everything that shapes the records, which a resumed run must share."""
    dialect = model.layout.dialect
    whole = hashlib.sha256(f"{digest(model.record)} {dialect.decimal} {span}".encode())
    if dialect.charset or dialect.missing:
        whole.update(repr(dialect).encode())
    for key, value in sorted({**asked, "rows": rows, "timeout": None, "effort": None}.items()):
        if isinstance(value, Path) and value.is_file():
            with value.open("rb") as file:
                value = hashlib.file_digest(file, "sha256").hexdigest()
        whole.update(repr((key, value)).encode())
    return whole.hexdigest()


def _client(address: str) -> Any:
    distributed = optional("distributed", "cluster")
    try:
        return distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as cause:
        raise SolverError(
            f"no Dask scheduler answers at {address} ({cause}); start one with `dask scheduler`"
        ) from None


@click.command()
@options.model
@options.stacked(options.table, options.some_rows, options.row_id, options.claim, options.nearby)
@click.option("--refine", is_flag=True, help="Explain again, for a strictly better MCT.")
@click.option(
    "--kind",
    type=click.Choice(get_args(KindName)),
    default="abductive",
    show_default=True,
    help="A minimal set, the smallest, a rule with ranges, what would change it, "
    "the cheapest such change, or a few ranked reasons that are measured and not proved.",
)
@click.option("--size", type=int, metavar="K", help="Principal: at most K reasons. By default 4.")
@click.option(
    "--precision", type=float, metavar="P", help="Principal: as few reasons as reach this share."
)
@click.option("--avoid", metavar="a,b", help="Features to name only where a reason must.")
@click.option(
    "--immutable", metavar="a,b", help="Contrastive, recourse: features that may not change."
)
@click.option("--costs", type=options.PATH, help="Minimum, recourse: a file of costs by feature.")
@options.recourse
@click.option("--count", type=int, metavar="N", help="Recourse: give N different changes.")
@click.option(
    "--coverage",
    type=options.PATH,
    metavar="TABLE",
    help="Count this table's rows that each reason covers.",
)
@options.stacked(options.order, options.no_mct, options.solver, options.effort)
@click.option("--plain", is_flag=True, help="Send every deletion step to the solver.")
@click.option("--certify", is_flag=True, help="Add a certificate for `xenc verify` to each record.")
@click.option(
    "--jobs", type=int, metavar="N", help="Processes to use. By default all cores, if it pays."
)
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option("--resume", is_flag=True, help="Complete an interrupted run with the same -o.")
@options.wording
@click.option(
    "--flat", is_flag=True, help="Write -o as one line a decision: reason_1, code_1 and so on."
)
@options.records
def explain(
    model: xenc.Model,
    rows: Path,
    span: slice,
    solver: str,
    jobs: int | None,
    scheduler: str | None,
    resume: bool,
    flat: bool,
    as_json: bool,
    output: Path | None,
    **asked: Any,
) -> None:
    """Prove which feature values force each prediction.

    The MCT is the worst score that those values still allow. "own" is the row's probability of its
    class, and "guaranteed" the least that any row with those values gets.

    \b
    Examples:
      xenc explain model.json rows.csv
      xenc explain model.json rows.csv --kind inflated --confidence 0.9 -o rules.jsonl
      xenc explain model.json rows.csv --kind principal --data train.csv --flat -o notices.csv
    """
    if resume and (output is None or not can_be_reread(rows)):
        raise UsageError("--resume needs the rows in a file, and the -o of the interrupted run")
    if asked["certify"] and output is None and not as_json:
        raise UsageError("a certificate needs somewhere to go; add --json or -o FILE")
    flat = flat or (output is not None and notices.is_workbook(output))
    if flat and output is None:
        raise UsageError("--flat writes a file; add -o notices.csv or -o notices.xlsx")
    if flat and asked["certify"] and not as_json:
        raise UsageError("a flat output cannot hold a certificate; write -o FILE.jsonl")
    chunks, total = _read_ahead(model, rows, span, asked["id"])
    importance = None
    if flat:
        chunks, names = _with_names(model, chunks)
        importance = Importances(model.record, names)
    journal = None
    if output is not None:
        run = _identity(model, rows, span, asked) if can_be_reread(rows) else ""
        journal = Journal(output, run, resume=resume, flat=importance)
    left = total
    if journal is not None and total is not None and (done := journal.recovered.total()):
        left = total - done
        rest = slice(span.start + done, span.stop)
        chunks = selection.selected(model, rows, rest, asked["id"]) if left else []
    with xenc.Explainer(model, solver) as explainer, ExitStack() as stack:
        client = stack.enter_context(_client(scheduler)) if scheduler else None
        batches: Any = explainer.batches(chunks, left, jobs, client, asked)
        stack.enter_context(closing(batches))
        emit(model, batches, as_json=as_json, journal=journal, total=total)


@click.command()
@options.model
@options.stacked(options.table, options.one_row, options.row_id, options.wording)
@click.option(
    "--keep", required=True, metavar="a,b", help="Features, or conditions such as '30 < age <= 58'."
)
@click.option("--repair", is_flag=True, help="Extend and trim them to a proved explanation.")
@options.stacked(
    options.claim,
    options.nearby,
    options.order,
    options.no_mct,
    options.solver,
    options.effort,
    options.records,
)
def check(
    model: xenc.Model,
    rows: Path,
    row: int | None,
    keep: str,
    solver: str,
    as_json: bool,
    output: Path | None,
    **asked: Any,
) -> None:
    """Confirm anyone's explanation, or refute it with a counterexample.

    \b
    Examples:
      xenc check model.json rows.csv --row 0 --keep age,income
      xenc check model.json rows.csv --row 0 --keep 'age > 30 AND income <= 5000' --repair
    """
    with xenc.Explainer(model, solver) as explainer:
        _one_by_one(
            model,
            [explainer.check(selection.the_row(model, rows, row, asked["id"]), keep, **asked)],
            as_json,
            output,
        )


@click.command("enumerate")
@options.model
@options.stacked(options.table, options.one_row, options.row_id, options.wording)
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Stop after N explanations.")
@options.stacked(
    options.claim, options.nearby, options.no_mct, options.solver, options.effort, options.records
)
def enumerate_all(
    model: xenc.Model,
    rows: Path,
    row: int | None,
    solver: str,
    as_json: bool,
    output: Path | None,
    **asked: Any,
) -> None:
    """List all of a row's explanations, and each feature's share in them.

    \b
    Example:
      xenc enumerate model.json rows.csv --row 0 --timeout 60
    """
    with xenc.Explainer(model, solver) as explainer:
        _one_by_one(
            model,
            explainer.enumerate(selection.the_row(model, rows, row, asked["id"]), **asked),
            as_json,
            output,
        )


@click.command()
@options.model
@options.stacked(
    options.table,
    options.one_row,
    options.row_id,
    options.wording,
    options.nearby,
    options.solver,
    options.effort,
    options.records,
)
def tradeoff(
    model: xenc.Model,
    rows: Path,
    row: int | None,
    solver: str,
    as_json: bool,
    output: Path | None,
    **asked: Any,
) -> None:
    """Find the best guarantee that each size of explanation can give.

    \b
    Example:
      xenc tradeoff model.json rows.csv --row 0
    """
    with xenc.Explainer(model, solver) as explainer:
        _one_by_one(
            model,
            explainer.tradeoff(selection.the_row(model, rows, row, asked["id"]), **asked),
            as_json,
            output,
        )
