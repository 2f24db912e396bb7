"""The commands for solver developers."""

from collections import Counter
from pathlib import Path
from typing import Any

import click
import msgspec

import xenc
from xenc import benchmarking, tables
from xenc.auditing import AuditPlan
from xenc.cli import guards, options, selection
from xenc.cli.progress import progress
from xenc.cli.terminal import aligned, printable, tally

_folder = click.option(
    "-o", "--output", type=options.PATH, required=True, metavar="DIR", help="The folder to write."
)


@click.command()
@options.model
@click.argument("rows", type=options.PATH, required=False)
@options.some_rows
@click.option("--spec", type=options.PATH, metavar="FILE.toml", help="Add these audits' files.")
@click.option("--license", metavar="TEXT", help="The files' licence. Without it, they grant none.")
@options.stacked(options.claim, options.nearby, options.order, options.encoding, _folder)
def suite(
    model: xenc.Model, rows: Path | None, span: slice, spec: Path | None, output: Path, **asked: Any
) -> None:
    """Write a graded family of benchmark files, with known answers.

    \b
    Example:
      xenc suite model.json rows.csv --row 0:10 --license CC-BY-4.0 -o suite
    """
    table = None if rows is None else tables.joined(selection.selected(model, rows, span))
    plan = None if spec is None else AuditPlan(model, {"spec": spec}, options.load_alike)
    with xenc.Explainer(model) as explainer, progress(None):
        index = explainer.suite(table, output, spec=plan, **asked)
    grades = tally(Counter(entry.difficulty for entry in index.files))
    click.echo(f"Wrote {len(index.files)} files ({grades}) and index.json to {output}.")


@click.command()
@click.argument("folder", type=options.PATH, metavar="DIR")
@click.option(
    "--solver",
    "solvers",
    multiple=True,
    metavar="NAME",
    help="A solver, or 'NAME[:mps|:wcnf]=COMMAND {file}'. By default, all installed.",
)
@click.option("--timeout", default=60.0, show_default=True, metavar="S", help="Seconds a run.")
@click.option("--memory", default=4096.0, show_default=True, metavar="MB", help="Memory a run.")
@click.option(
    "--jobs", type=int, metavar="N", help="Runs at once. By default, one a physical core."
)
@_folder
def bench(
    folder: Path,
    solvers: tuple[str, ...],
    timeout: float,
    memory: float,
    jobs: int | None,
    output: Path,
) -> None:
    """Run solvers on a suite, and write results.csv and report.html.

    \b
    Example:
      xenc bench suite --solver z3 --solver 'mine=./mysolver {file}' --timeout 10 -o results
    """
    with guards.sole_writer(output / benchmarking.JOURNAL), progress(None) as update:
        runs = xenc.bench(
            folder,
            solvers,
            output=output,
            timeout=timeout,
            memory=memory,
            jobs=jobs,
            progress=update,
        )
    verdicts = ("correct", "wrong", "timeout", "memout", "error")
    rows = [
        (row.solver, row.format, *(row.counts[verdict] for verdict in verdicts), f"{row.par2:.3f}")
        for row in benchmarking.standings(runs, timeout)
    ]
    click.echo(aligned([("solver", "format", *verdicts, "PAR-2"), *rows]))
    wrong = [run for run in runs if run.verdict == "wrong"]
    for run in wrong:
        click.secho(
            printable(f"WRONG: {run.solver} on {run.file}: {run.detail}"), fg="red", bold=True
        )
    click.echo(f"Wrote {output / benchmarking.TABLE} and {output / benchmarking.PAGE}.")
    click.get_current_context().exit(1 if wrong else 0)


@click.command()
@options.as_json
def solvers(as_json: bool) -> None:
    """List the solvers, and how to install the absent ones.

    \b
    Example:
      xenc solvers
    """
    from xenc_runner.oracles import catalogue

    found = catalogue.solvers()
    if as_json:
        click.echo(
            b"\n".join(
                msgspec.json.encode({**one._asdict(), "available": bool(one.version)})
                for one in found
            )
        )
        return
    exact = {True: "exact", False: "floating point", None: "not stated"}
    rows = [
        (one.name, one.version or "absent", exact[one.exact], "" if one.version else one.install)
        for one in found
    ]
    click.echo(aligned([("solver", "version", "arithmetic", "to install"), *rows]))
    click.echo("Any SMT-LIB executable works as --solver 'NAME=COMMAND'.")
