"""The command line: the only part of xenc that prints or exits."""

import atexit
import contextlib
import gc
import os
import re
import signal
import sys
from pathlib import Path
from typing import Any

import click

import xenc
from xenc.cli import auditing, benchmarks, explaining, files, precompiling, verifying
from xenc.cli.flags import with_flags
from xenc.cli.terminal import printable
from xenc_schemas.errors import XencError

BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        typed = list(ctx.args)
        try:
            try:
                return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except XencError as error:
            self._complain(ctx, str(error), error, typed)
            ctx.exit(BAD_INPUT)
        except MemoryError as error:
            message = "out of memory; use a smaller model or a larger machine"
            self._complain(ctx, message, error, typed)
            ctx.exit(BAD_INPUT)
        except KeyboardInterrupt as interrupt:
            self._complain(ctx, "interrupted.", interrupt, typed)
            ctx.exit(INTERRUPTED)
        except BrokenPipeError:
            _discard_output()
            ctx.exit(PIPE_CLOSED)
        except OSError as error:
            _discard_output()
            message = f"{error.filename or 'cannot write the output'}: {error.strerror}"
            self._complain(ctx, message, error, typed)
            ctx.exit(BAD_INPUT)

    def _complain(
        self, ctx: click.Context, message: str, error: BaseException, typed: list[str]
    ) -> None:
        commands = [self.commands[ctx.invoked_subcommand or "explain"], *self.commands.values()]
        # A message may name a path as it was typed, or tidied, or only a part of it.
        parts = [part for word in typed for part in Path(re.sub("^--[a-z-]+=", "", word)).parts]
        text = "\n".join([message, *getattr(error, "__notes__", ())])
        lines = with_flags(text, commands, [*typed, *parts]).split("\n")
        click.echo("xenc: " + "\n".join(map(printable, lines)), err=True)


def _discard_output() -> None:
    """Without this, Python fails again as it flushes standard output at exit."""
    with contextlib.suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(xenc.__version__)
def cli() -> None:
    """Compile a trained model into solver files, and prove why it decides as it does.

    MODEL is a model file or a bundle. ROWS is a CSV, TSV, Excel or Parquet table, or - for
    standard input.
    The exit status is 0 when all is proved, 1 when something is not, and 2 for bad input.

    \b
    Example:
      xenc explain model.json rows.csv --confidence 0.9
    """


for _command in (
    files.compile,
    explaining.predict,
    explaining.explain,
    explaining.check,
    explaining.enumerate_all,
    explaining.tradeoff,
    auditing.audit,
    verifying.verify,
    verifying.report,
    files.query,
    files.fit_reject,
    benchmarks.suite,
    benchmarks.bench,
    benchmarks.solvers,
    precompiling.precompile,
):
    cli.add_command(_command)


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Collecting the objects that numba's import makes is a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    cli(prog_name="xenc")
