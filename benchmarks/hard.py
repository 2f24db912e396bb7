"""Hard models, beside an older checkout: `python benchmarks/hard.py FOLDER... --old CHECKOUT`.

Each NAME.json is explained with default options on the rows of NAME.rows.csv, in a process of its
own. Times are seconds of CPU a row. The ratio is over the rows that the older checkout began; a
count such as `4+` says that the cap stopped it in the fifth, so that ratio is a lower bound.
The older checkout must be able to read the models, so save them with it.
"""

import json
import os
import statistics
import subprocess
import sys
import threading
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, NamedTuple

import click
import psutil

import timing

HERE = Path(__file__).resolve().parent
SOURCE_ROOTS = (".", "runner", "encoder", "schemas")
SMALL_EFFORT = 100
_POLL_SECONDS = 0.2


class Run(NamedTuple):
    """What was measured on each finished row, and the seconds of a row that the cap cut short."""

    rows: list[dict[str, Any]]
    cut_short: float | None

    @property
    def seconds(self) -> list[float]:
        finished = [row["seconds"] for row in self.rows]
        return finished if self.cut_short is None else [*finished, self.cut_short]


def run(checkout: Path, model: Path, arguments: list[float], cap: float) -> Run:
    """Stop once the rows have had `cap` seconds of CPU."""
    roots = os.pathsep.join(str((checkout / root).resolve()) for root in SOURCE_ROOTS)
    words = [sys.executable, HERE / "hard_rows.py", model, model.with_suffix(".rows.csv")]
    with subprocess.Popen(
        [*map(str, words), *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": roots},
        stdout=subprocess.PIPE,
    ) as child:
        assert child.stdout is not None
        if not child.stdout.readline():
            sys.exit(f"{checkout} could not explain {model}")
        process, lines = psutil.Process(child.pid), list[bytes]()
        reader = threading.Thread(target=lines.extend, args=(child.stdout,))
        reader.start()
        ready, spent = sum(process.cpu_times()[:2]), 0.0
        while reader.is_alive() and spent < cap:
            spent = sum(process.cpu_times()[:2]) - ready
            reader.join(_POLL_SECONDS)
        stopped = reader.is_alive()
        child.kill()
        reader.join()
    rows = [json.loads(line) for line in lines]
    if stopped:
        return Run(rows, max(spent - sum(row["seconds"] for row in rows), 0.0))
    if not rows:
        sys.exit(f"{checkout} failed on {model}")
    return Run(rows, None)


def summary(new: Run, brief: Run) -> dict[str, Any]:
    proved = [row["status"] == "proved" for row in new.rows]
    sizes = [sum(row["size"] for row in own.rows[: len(new.rows)]) for own in (new, brief)]
    return {
        "rows": len(new.rows),
        "mean": statistics.mean(new.seconds),
        "worst": max(new.seconds),
        "proved": f"{sum(proved)} of {len(proved)}",
        "peak MB": max(row["megabytes"] for row in new.rows),
        "size": sizes[0] / len(new.rows),
        f"at effort {SMALL_EFFORT}": f"{sizes[1] / max(sizes[0], 1) - 1:+.1%}",
    }


def comparison(new: Run, old: Run) -> dict[str, Any]:
    count = min(len(new.rows), len(old.seconds))
    return {
        "old rows": f"{len(old.rows)}{'' if old.cut_short is None else '+'}",
        "old mean": statistics.mean(old.seconds),
        "ratio": sum(old.seconds[:count]) / sum(new.seconds[:count]),
    }


@click.command(help=__doc__)
@timing.folders
@timing.only
@click.option("--old", type=click.Path(True, path_type=Path), help="A checkout to compare with.")
@click.option("--rows", default=100, show_default=True)
@click.option("--cap", default=120.0, show_default=True, help="Seconds for --old on one model.")
@click.option("--within", default=0.75, show_default=True, help="For the regressions.")
def main(
    folders: list[Path], only: str, old: Path | None, rows: int, cap: float, within: float
) -> None:
    table, ratios = timing.Table("Hard models"), []
    for model in (path for folder in folders for path in sorted(folder.glob("*.json"))):
        if not any(fnmatch(model.stem, pattern) for pattern in only.split(",")):
            continue
        new = run(HERE.parent, model, [rows, within], float("inf"))
        brief = run(HERE.parent, model, [rows, within, SMALL_EFFORT], float("inf"))
        results: dict[str, Any] = {"model": model.stem} | summary(new, brief)
        if old is not None:
            results |= comparison(new, run(old, model, [rows, within], cap))
            ratios.append(results["ratio"])
        table.add(results)
    timing.summarise("Ratio", ratios)


if __name__ == "__main__":
    main()
