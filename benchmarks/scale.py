"""Whole processes, small and large: `python benchmarks/scale.py`. It trains its own models."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import click
import numpy as np
from xgboost import XGBClassifier

from models import synthetic
from timing import Table

PYTHON, XENC = [sys.executable], [sys.executable, "-m", "xenc"]
# A child inherits its parent's peak memory, so a small process stands between.
LAUNCHER = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def process(words: list[Any], repeats: int = 1) -> tuple[float, float]:
    """The median seconds, and the peak memory in MB."""
    times, peak = [], b"0"
    for _ in range(repeats):
        started = time.perf_counter()
        peak = subprocess.check_output([*PYTHON, "-S", "-c", LAUNCHER, *map(str, words)])
        times.append(time.perf_counter() - started)
    return statistics.median(times), int(peak) / 2 ** (20 if sys.platform == "darwin" else 10)


def trained(folder: Path, trees: int, depth: int, rows: int) -> list[Path]:
    """A model, and a table of this many rows."""
    table, target = synthetic(20_000, 12, 8)
    paths = [folder / f"{trees}x{depth}.json", folder / f"{rows}.csv"]
    XGBClassifier(n_estimators=trees, max_depth=depth).fit(table, target).save_model(paths[0])
    table.sample(rows, replace=True, random_state=0).round(4).to_csv(paths[1], index=False)
    return paths


def compared(table: Table, what: str, first: float, second: float) -> None:
    table.add({"comparison": what, "first": first, "second": second, "ratio": first / second})


def start_up(folder: Path, table: Table) -> None:
    explain = [*XENC, "explain", *trained(folder, 30, 3, 1)]
    process(explain)
    ours, numba = (process(words, 9)[0] for words in (explain, [*PYTHON, "-c", "import numba"]))
    compared(table, "seconds: explaining one row / `import numba`", ours, numba)


def jobs(folder: Path, table: Table) -> None:
    explain = [*XENC, "explain", *trained(folder, 100, 6, 20_000), "-o", folder / "out.jsonl"]
    one, two = (process([*explain, "--jobs", count])[0] for count in (1, 2))
    compared(table, "seconds for 20,000 rows of a 100x6 model: one job / two", one, two)


def memory(folder: Path, table: Table) -> None:
    large, small = (
        process([*XENC, "explain", *trained(folder, 30, 3, rows), "-o", folder / "out.jsonl"])
        for rows in (1_000_000, 100_000)
    )
    compared(table, "peak MB, 30x3 model: a million rows / 100,000", large[1], small[1])
    compared(table, "seconds for the same", large[0], small[0])


def compiling(folder: Path, table: Table) -> None:
    """Random labels let nearly every tree grow its 250 leaves."""
    rows, noise = synthetic(20_000, 30, 8)[0], np.random.default_rng(0).integers(2, size=20_000)
    runs, leaves = [], []
    for trees in (4000, 400):
        shape = {"max_leaves": 250, "max_depth": 16, "learning_rate": 0.01, "min_child_weight": 0}
        estimator = XGBClassifier(n_estimators=trees, colsample_bynode=0.2, **shape)
        estimator.fit(rows, noise).save_model(folder / "large.json")
        leaves.append(sum(tree.count("leaf=") for tree in estimator.get_booster().get_dump()))
        runs.append(process([*XENC, "compile", folder / "large.json", "-o", folder / "out"], 3))
    usual = process(
        [*PYTHON, Path(__file__).with_name("rebuild.py"), folder / "large.json", folder]
    )
    compared(
        table, f"seconds for {leaves[1]:,} leaves: pysmt and PuLP / xenc", usual[0], runs[1][0]
    )
    compared(
        table, f"seconds to compile: {leaves[0]:,} leaves / {leaves[1]:,}", runs[0][0], runs[1][0]
    )
    compared(table, "peak MB for the same", runs[0][1], runs[1][1])


MEASURES = {measure.__name__: measure for measure in (start_up, jobs, memory, compiling)}


@click.command(help=__doc__)
@click.option("--measure", "chosen", multiple=True, type=click.Choice([*MEASURES]))
def main(chosen: list[str]) -> None:
    table = Table(f"Whole processes, on {os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as folder:
        for name in chosen or MEASURES:
            MEASURES[name](Path(folder), table)


if __name__ == "__main__":
    main()
