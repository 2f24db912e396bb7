"""The command that audits a whole model."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import msgspec

import xenc
from xenc.auditing import AuditPlan, settings_from
from xenc.audits import require_savable
from xenc.cli import guards, options
from xenc.cli.progress import progress
from xenc.cli.terminal import printable, tally
from xenc.rendering import audits as words
from xenc_encoder.files import write_file
from xenc_runner.core.budget import DEFAULT_EFFORT
from xenc_schemas.errors import UsageError

_SOLVER_FILES = (".smt2", ".mps")
_REPEATABLE = ("when", "ignores", "increasing", "decreasing")


def _names(flag: str, text: str) -> Callable[[options.Command], options.Command]:
    return click.option(flag, multiple=True, metavar="a,b", help=text)


def _once(flag: str, **settings: Any) -> Callable[[options.Command], options.Command]:
    """An option that may not be repeated, as all but the last would go unaudited."""

    def only(context: click.Context, option: click.Parameter, given: tuple[Any, ...]) -> Any:
        if len(given) > 1:
            raise UsageError(
                f"{flag} is given {len(given)} times; list the properties in one --spec file, "
                "or audit each in turn"
            )
        return given[0] if given else None

    return click.option(flag, multiple=True, callback=only, **settings)


@click.command()
@options.model
@click.option(
    "--when", multiple=True, metavar="CONDITIONS", help="Only the cases that meet these count."
)
@_once("--then", metavar="CLASS", help="Every case gets this class, or range of values.")
@_names("--ignores", "Changing only these features never changes the prediction.")
@_names("--increasing", "Raising each of these never lowers the score.")
@_names("--decreasing", "Raising each of these never raises the score.")
@_once("--against", type=options.PATH, metavar="MODEL", help="This model always predicts the same.")
@_once("--spec", type=options.PATH, metavar="FILE.toml", help="A list of named properties.")
@_once("--within", type=float, metavar="D", help="The score may move by up to D.")
@_once("--of", metavar="CLASS", help="Several classes: only this one's score counts.")
@_once("--tau", type=float, metavar="T", help="With --then, also stay T past the boundary.")
@_once("--confidence", type=float, metavar="P", help="With --then, a probability of P or more.")
@_once("--rows", type=options.PATH, metavar="TABLE", help="List the rows that fail.")
@options.row_id
@click.option("--solver", default="native", metavar="NAME", help="See `xenc solvers`.")
@click.option("--timeout", type=float, metavar="S", help="Seconds a property.")
@click.option(
    "--effort",
    type=float,
    metavar="E",
    default=DEFAULT_EFFORT,
    show_default=True,
    help="Work on a property, in counted units of about 1 ms; inf for no limit.",
)
@click.option("--certify", is_flag=True, help="Add certificates, which `xenc verify` checks.")
@options.as_json
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    help="Write .html, .jsonl, .csv or .parquet; or the question, unsolved, as .smt2 or .mps.",
)
@click.option(
    "--ask",
    type=click.Choice(["holds", "worst"]),
    help="What a solver file asks: whether the property holds, by default, or its worst figure.",
)
def audit(
    model: xenc.Model, as_json: bool, output: Path | None, ask: str | None, **asked: Any
) -> None:
    """Prove or refute properties over every input. The status is 0 only if all are proved.

    \b
    Examples:
      xenc audit model.json --ignores sex,race --rows applicants.csv
      xenc audit model.json --when 'income > 80000 AND debt < 0.2' --then approved
      xenc audit new.json --against old.json --within 0.5
      xenc audit model.json --spec policy.toml -o audit.html
    """
    is_question = output is not None and output.suffix.lower() in _SOLVER_FILES
    if ask is not None and not is_question:
        raise UsageError(
            "--ask is for a solver file; add -o with a name that ends in .smt2 or .mps"
        )
    if output is not None and not is_question:
        require_savable(output)
    for key in _REPEATABLE:
        asked[key] = ",".join(asked[key]) if asked[key] else None
    settings, plan = settings_from(asked), AuditPlan(model, asked, options.load_alike)
    guards.spare_inputs(output, plan.inputs)
    if output is not None and is_question:
        write_file(output, plan.question(output.suffix.lower()[1:], ask or "holds"))
        click.echo(f"Wrote {output}.")
        return

    records = []
    with progress(len(plan.auditors)) as update:
        for record in plan.run(settings):
            records.append(record)
            if as_json:
                click.echo(msgspec.json.encode(record))
            else:
                click.echo(_lines(record))
            update(len(records))
    audits = plan.collect(records)
    summary = f"{tally(Counter(own.status for own in records))}. Domain: {records[0].domain}."
    if output is not None:
        audits.save(output)
        summary += f" Wrote {output}."
    if output is not None or not as_json:
        click.echo(summary, err=as_json)
    click.get_current_context().exit(0 if audits.proved else 1)


def _lines(record: xenc.Audit) -> str:
    lines = [f"{record.status:<11}{words.headline(record)}"]
    lines += [f"{'':<11}{line}" for line in words.details(record)]
    return "\n".join(map(printable, lines))
