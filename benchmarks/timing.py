"""What the benchmarks share: finding models, timing, capping a peer, and printing tables."""

import multiprocessing
import resource
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import pandas as pd

import xenc

PEER_MEMORY = 8 * 2**30

folders = click.argument("folders", nargs=-1, required=True, type=click.Path(True, path_type=Path))
only = click.option("--only", default="*", help="Patterns for the models' names, with commas.")


class Subject(NamedTuple):
    name: str
    model: xenc.Model
    frame: Any
    load_seconds: float


def subjects(places: Iterable[Path], patterns: str, rows: int) -> Iterator[Subject]:
    """Each NAME.json, with the rows in NAME.rows.csv. `data-50x4.json` uses `data.rows.csv`."""
    for path in (path for place in places for path in sorted(place.glob("*.json"), key=_natural)):
        if any(fnmatch(path.stem, pattern) for pattern in patterns.split(",")):
            table = path.with_suffix(".rows.csv")
            if not table.exists():
                table = path.with_name(path.stem.partition("-")[0] + ".rows.csv")
            seconds, model = timed(partial(xenc.load, path))
            frame = pd.read_csv(table, nrows=rows)
            yield Subject(path.stem, model, frame, seconds)


def _natural(path: Path) -> tuple[str, int, str]:
    data, _, size = path.stem.partition("-")
    return data, len(size), size


def timed(work: Callable[[], Any], budget: float = 0.0) -> tuple[float, Any]:
    """The median seconds and the result. Work that is quicker than `budget` runs several times."""
    times: list[float] = []
    while not times or (sum(times) < budget and len(times) < 25):
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return statistics.median(times), result


def processor_time(work: Callable[[], Any]) -> tuple[float, Any]:
    """The seconds of processor time, and the result."""
    started = time.process_time()
    result = work()
    return time.process_time() - started, result


class Capped(NamedTuple):
    """The steps' seconds and results. A step cut short has the seconds it got, and no result."""

    seconds: list[float]
    results: list[Any]


def capped(steps: Callable[[], Iterable[Callable[[], Any]]], cap: float) -> Capped:
    """Time each step in a child process, until `cap` seconds or its memory are spent."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()

    def child() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (PEER_MEMORY, PEER_MEMORY))
        prepared = list(steps())
        theirs.send(len(prepared))
        try:
            for step in prepared:
                theirs.send(timed(step, 0.02))
        except MemoryError:
            theirs.send(None)

    process = context.Process(target=child)
    process.start()
    theirs.close()
    run = Capped([], [])
    try:
        for _ in range(ours.recv()):
            started = time.perf_counter()
            step = ours.recv() if ours.poll(max(cap - sum(run.seconds), 0.001)) else None
            run.seconds.append(step[0] if step else time.perf_counter() - started)
            if step is None:
                break
            run.results.append(step[1])
    finally:
        process.kill()
        process.join()
    return run


def figure(number: float) -> str:
    """Three significant digits, never an exponent."""
    rounded = float(f"{number:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"


class Table:
    """Prints Markdown a row at a time."""

    def __init__(self, title: str) -> None:
        self.title, self.started = title, False

    def add(self, row: Mapping[str, object]) -> None:
        if not self.started:
            self.started = True
            print(f"\n### {self.title}\n\n| {' | '.join(row)} |\n|{'---|' * len(row)}")
        cells = (figure(cell) if isinstance(cell, float) else str(cell) for cell in row.values())
        print(f"| {' | '.join(cells)} |", flush=True)


def summarise(what: str, ratios: Sequence[float]) -> None:
    if ratios:
        mean, least, most = map(
            figure, (statistics.geometric_mean(ratios), min(ratios), max(ratios))
        )
        print(
            f"\n{what}: geometric mean {mean}, from {least} to {most}, over {len(ratios)} models."
        )
