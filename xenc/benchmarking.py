"""Comparing solvers on a suite, into a table and a page."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from xenc import pages, results
from xenc.model import PathLike
from xenc_encoder.files import write_file, writing
from xenc_schemas.errors import OutputError

if TYPE_CHECKING:
    from xenc_runner.bench.run import Run

TABLE, PAGE, JOURNAL = "results.csv", "report.html", "runs.jsonl"


class Standing(NamedTuple):
    """One solver on one format. PAR-2 is the mean time, a miss counting twice the limit."""

    solver: str
    format: str
    files: int
    counts: Counter[str]
    par2: float
    peak_memory_mb: float


def bench(
    suite: PathLike,
    solvers: Sequence[str] = (),
    *,
    output: PathLike,
    timeout: float = 60.0,
    memory: float = 4096.0,
    jobs: int | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> "list[Run]":
    """Run each solver, by default each installed one, on the files that it reads.

    Args:
        suite: The folder that `Explainer.suite` wrote.
        solvers: Names, or commands such as "mine=./mysolver {file}".
        output: The folder for the table and the page. Runs that it holds are not repeated.
        timeout: Seconds for each run.
        memory: Megabytes for each run.
        jobs: How many run at once. By default, one for each physical core.
        progress: Is called with the number of runs that are done, and their total.
    """
    from xenc_runner.bench import programs, run
    from xenc_runner.bench.suite import read_index

    folder, source = Path(output), read_index(Path(suite)).source
    named = [solvers] if isinstance(solvers, str) else solvers
    chosen = [*map(programs.program, named)] or programs.installed()
    for name in (TABLE, PAGE):
        if (folder / name).exists() and not (folder / JOURNAL).exists():
            raise OutputError(
                f"{folder} holds a {name} that xenc did not write; choose another folder"
            )
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    runs = run.run_suite(
        Path(suite),
        chosen,
        folder / JOURNAL,
        timeout=timeout,
        memory=memory,
        jobs=jobs,
        progress=progress,
    )

    table = [{k: v for k, v in msgspec.structs.asdict(one).items() if k != "key"} for one in runs]
    results.write(folder / TABLE, lambda: map(msgspec.json.encode, table))
    ranked = standings(runs, timeout)
    plotted = {
        f"{row.solver} ({row.format})": [
            {"file": one.file, "verdict": one.verdict, "time": one.time}
            for one in runs
            if (one.solver, one.format) == row[:2]
        ]
        for row in ranked
    }
    page = pages.render(
        "bench.html",
        data={"timeout": timeout, "runs": plotted},
        source=source,
        memory=f"{memory:g}",
        standings=ranked,
        wrong=[one for one in runs if one.verdict == "wrong"],
        errors=[one for one in runs if one.verdict == "error"],
    )
    write_file(folder / PAGE, page)
    return runs


def standings(runs: "Sequence[Run]", timeout: float) -> list[Standing]:
    grouped = defaultdict(list)
    for one in runs:
        grouped[one.solver, one.format].append(one)
    rows = [
        Standing(
            solver,
            kind,
            len(own),
            Counter(one.verdict for one in own),
            sum(one.time if one.verdict == "correct" else 2 * timeout for one in own) / len(own),
            max(one.peak_memory_mb for one in own),
        )
        for (solver, kind), own in grouped.items()
    ]
    return sorted(rows, key=lambda row: (row.format != "smt2", row.format, row.par2))
