"""Arguments and options that several commands share."""

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import xenc
from xenc.cli import guards
from xenc.tables.files import can_be_reread
from xenc_runner.core.budget import DEFAULT_EFFORT
from xenc_runner.explain.validation import needs_reference
from xenc_schemas.errors import DomainError, UsageError

Command = Callable[..., Any]
PATH = click.Path(path_type=Path)


def stacked(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Several decorators as one, in the order in which they would be written."""

    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _band(_: click.Context, __: click.Parameter, text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        low, high = map(float, text.split(","))
    except ValueError:
        raise click.BadParameter("give two scores, as in -0.5,0.8") from None
    return low, high


_MODEL_OPTIONS = {
    "domain": click.option(
        "--domain", type=PATH, help="A file that says what a free feature may be."
    ),
    "data": click.option(
        "--data", type=PATH, metavar="TABLE", help="Take the domain from a table."
    ),
    "threshold": click.option(
        "--threshold",
        type=float,
        metavar="P",
        help="The upper class needs a probability, or a regression a value, above P.",
    ),
    "reject": click.option(
        "--reject", callback=_band, metavar="LOW,HIGH", help="Reject scores in this closed band."
    ),
    "rounds": click.option(
        "--rounds",
        type=click.Choice(["best", "all"]),
        help="Which rounds of an early-stopped XGBoost model.",
    ),
    "missing": click.option(
        "--missing", metavar="VALUE", help="A number or a word that stands for missing."
    ),
    "decimal": click.option(
        "--decimal",
        type=click.Choice([".", ","]),
        help="The tables' decimal mark, if it is ambiguous.",
    ),
    "charset": click.option(
        "--charset", metavar="NAME", help="The tables' character set, if it is not UTF-8."
    ),
}


#: The options that also shape a second model. `--rounds` is about one model's own training.
_SHARED_OPTIONS = ("domain", "data", "threshold", "reject", "missing", "decimal", "charset")


def _default_reference(given: dict[str, Any]) -> None:
    """Where a command needs a reference and has none, `--data` stands in."""
    if given.get("reference") is not None or given["data"] is None:
        return
    if needs_reference(given.get("kind", ""), given.get("radius")):
        if not can_be_reread(given["data"]):
            raise UsageError("--data is a pipe, so it cannot be the reference too; give a file")
        given["reference"] = given["data"]


def model(command: Command) -> Command:
    """Adds MODEL and its options, and passes the loaded model.

    Every path but `output` is an input, which the output may not replace.
    """

    @functools.wraps(command)
    def loading(**given: Any) -> Any:
        inputs = [own for key, own in given.items() if isinstance(own, Path) and key != "output"]
        guards.spare_inputs(given.get("output"), inputs)
        path = click.get_current_context().meta["model"] = given.pop("model")
        click.get_current_context().meta["data"] = given["data"]
        _default_reference(given)
        with guards.sole_writer(given.get("output")):
            loaded = xenc.load(path, **{key: given.pop(key) for key in _MODEL_OPTIONS})
            try:
                return command(loaded, **given)
            except DomainError as error:
                raise DomainError(f"{path}: {error}") from None

    # click reverses this list, so the model's options come after the command's own in the help.
    own = getattr(loading, "__click_params__", [])
    loading.__click_params__ = []  # type: ignore[attr-defined]
    stacked(*_MODEL_OPTIONS.values())(loading).__click_params__ += own  # type: ignore[attr-defined]
    return click.argument("model", type=PATH)(loading)


def load_alike(path: Any) -> xenc.Model:
    """Another model, read with the options that shape the command's own."""
    given = click.get_current_context().params
    return xenc.load(path, **{key: given[key] for key in _SHARED_OPTIONS})


def _rows(_: click.Context, __: click.Parameter, text: str | None) -> slice:
    parts = re.fullmatch(r"(\d+)|(\d*):(\d*)", text or ":")
    if parts is None:
        raise click.BadParameter("give a zero-based position I, or I:J for rows I to J-1")
    if parts[1]:
        return slice(int(parts[1]), int(parts[1]) + 1)
    return slice(int(parts[2] or 0), int(parts[3]) if parts[3] else None)


table = click.argument("rows", type=PATH)
some_rows = click.option(
    "--row", "span", callback=_rows, metavar="I|I:J", help="Only row I, or rows I to J-1, from 0."
)
one_row = click.option(
    "--row",
    type=click.IntRange(0),
    metavar="I",
    help="The row, from 0. Needed if there are several.",
)
row_id = click.option("--id", metavar="COLUMN", help="The column that identifies each row.")
wording = click.option(
    "--wording",
    type=PATH,
    metavar="TABLE",
    help="A phrase for each feature, and perhaps a code and a unit.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
records = stacked(
    as_json, click.option("-o", "--output", type=PATH, help="Write .jsonl, .csv or .parquet.")
)
output_file = click.option("-o", "--output", type=PATH, required=True, help="The file to write.")
encoding = click.option(
    "--encoding",
    type=click.Choice(["paths", "cells"]),
    default="paths",
    show_default=True,
    help="How SMT-LIB states the splits.",
)
solver = stacked(
    click.option(
        "--solver",
        default="native",
        show_default=True,
        metavar="NAME",
        help="See `xenc solvers`; or 'NAME=COMMAND'.",
    ),
    click.option("--timeout", type=float, metavar="S", help="Seconds a row. Results stay sound."),
)
effort = click.option(
    "--effort",
    type=float,
    metavar="E",
    default=DEFAULT_EFFORT,
    show_default=True,
    help="The built-in search's work on a row, in counted units of about 1 ms; inf for no limit.",
)
claim = stacked(
    click.option(
        "--tau", type=float, metavar="T", help="Also stay T beyond the decision boundary."
    ),
    click.option(
        "--alpha",
        type=float,
        metavar="A",
        help="Also keep this fraction of the row's own distance.",
    ),
    click.option(
        "--confidence",
        type=float,
        metavar="P",
        help="Also keep the class's probability at P or more.",
    ),
    click.option(
        "--within", type=float, metavar="D", help="Regression: keep the prediction within D."
    ),
)
reference = click.option(
    "--reference", type=PATH, metavar="TABLE", help="Cases to compare with. By default, --data."
)
nearby = stacked(
    click.option(
        "--radius",
        type=float,
        metavar="R",
        help="Free numbers stay within R of the row's rank; 0.1 is ten percentile points.",
    ),
    reference,
)
aim = stacked(
    click.option("--target", metavar="CLASS", help="Recourse: the decision to reach."),
    click.option(
        "--max-changes", type=int, metavar="K", help="Recourse: change K features at most."
    ),
)
recourse = stacked(
    aim,
    click.option(
        "--slack",
        type=float,
        metavar="S",
        help="Recourse: let each number overshoot by up to S of its range.",
    ),
)
order = click.option(
    "--order",
    default="auto",
    show_default=True,
    metavar="auto|column|importance|a,b,...",
    help="The order in which features are dropped.",
)
no_mct = click.option(
    "--mct/--no-mct", default=True, help="Compute the worst score, or leave it out."
)
