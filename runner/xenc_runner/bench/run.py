"""Runs solvers on a suite, under limits, in parallel and resumably."""

import contextlib
import hashlib
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Literal

import loky
import msgspec
import psutil

from xenc_encoder.files import read_bytes, writing
from xenc_runner.bench.programs import Outcome, Program, judge
from xenc_runner.bench.suite import read_index
from xenc_runner.oracles.command import FILE, NORMAL_EXITS
from xenc_runner.oracles.processes import kill_group, start_group
from xenc_schemas.base import Record
from xenc_schemas.errors import UsageError, naming
from xenc_schemas.manifest import SuiteFile


class Run(Record, frozen=True):
    """One solver on one file. `key` covers the file's bytes, the command and the limits."""

    file: str
    solver: str
    verdict: Outcome
    time: float
    peak_memory_mb: float
    format: str
    difficulty: str
    detail: str
    key: str
    version: Literal[1]


def run_suite(
    suite: Path,
    programs: Sequence[Program],
    journal: Path,
    *,
    timeout: float,
    memory: float,
    jobs: int | None,
    progress: Callable[[int, int], None],
) -> list[Run]:
    """Each finished run goes into the journal at once, and is never repeated."""
    if jobs is None:
        jobs = loky.cpu_count(only_physical_cores=True)
    if not (timeout > 0 and memory > 0 and jobs > 0):
        raise UsageError("`timeout=`, `memory=` and `jobs=` must be positive")
    if len({(program.name, program.format) for program in programs}) < len(programs):
        raise UsageError("two solvers have one name; rename one")
    tasks = {}
    for entry in read_index(suite).files:
        with naming(suite / entry.file):
            if not _matches_index(suite, entry):
                raise UsageError("it does not match the index; write the suite again")
        for program in programs:
            if program.format == entry.format:
                described = msgspec.json.encode([entry, program, timeout, memory])
                tasks[hashlib.sha256(described).hexdigest()[:24]] = (entry, program)
    if not tasks:
        raise UsageError("none of these solvers reads a format that the suite has")

    done, stop = _recorded(journal), threading.Event()
    with writing(journal), journal.open("ab") as log, ThreadPoolExecutor(jobs) as pool:
        try:
            futures = [
                pool.submit(_run, suite.resolve(), key, *task, timeout, memory, stop)
                for key, task in tasks.items()
                if key not in done
            ]
            for count, future in enumerate(as_completed(futures), len(tasks) - len(futures) + 1):
                run = future.result()
                done[run.key] = run
                log.write(b"\n" + msgspec.json.encode(run))
                log.flush()
                progress(count, len(tasks))
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
    return [done[key] for key in tasks]


def _matches_index(suite: Path, entry: SuiteFile) -> bool:
    if Path(entry.file).name != entry.file:  # a path could lead out of the suite's folder
        return False
    return hashlib.sha256(read_bytes(suite / entry.file, UsageError)).hexdigest() == entry.sha256


def _recorded(journal: Path) -> dict[str, Run]:
    if not journal.exists():
        return {}
    runs = []
    for line in read_bytes(journal, UsageError).splitlines():
        with contextlib.suppress(msgspec.DecodeError, UnicodeError):  # a line cut short by a crash
            runs.append(msgspec.json.decode(line, type=Run))
    return {run.key: run for run in runs}


def _resident(launcher: int) -> int:
    """The memory of the solver's processes; the launcher's first child is only its watchdog."""
    with contextlib.suppress(psutil.Error):
        children = sorted(
            psutil.Process(launcher).children(recursive=True), key=lambda child: child.pid
        )
        return sum(child.memory_info().rss for child in children[1:])
    return 0


def _run(
    suite: Path,
    key: str,
    entry: SuiteFile,
    program: Program,
    timeout: float,
    memory: float,
    stop: threading.Event,
) -> Run:
    path = str(suite / entry.file)
    given = os.devnull if any(FILE in word for word in program.words) else path
    arguments = [given, *(word.replace(FILE, path) for word in program.words)]
    with tempfile.TemporaryDirectory(prefix="xenc-") as folder:
        started, peak = time.monotonic(), 0.0
        with start_group(
            "xenc_runner.bench.launcher",
            arguments,
            folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        ) as process:
            try:
                while (
                    process.poll() is None
                    and peak <= memory
                    and time.monotonic() - started < timeout + 0.25
                    and not stop.wait(0.02)
                ):
                    peak = max(peak, _resident(process.pid) / 2**20)
            finally:
                kill_group(process)
            assert process.stdout is not None
            report = process.stdout.read().split()
            output, errors = (_text(Path(folder) / name) for name in ("out", "err"))
    code, seconds, most = map(float, report) if report else (None, time.monotonic() - started, 0.0)
    peak, finished = max(peak, (most or 0) / 2**20), code in NORMAL_EXITS
    if not finished or entry.format == "mps":  # GLPK's report comes on standard error
        output += errors
    verdict, detail = judge(entry, output, finished=finished)
    if verdict != "wrong" and (peak > memory or seconds > timeout):
        verdict, detail = "memout" if peak > memory else "timeout", ""
    elif verdict != "wrong" and not finished:
        verdict, detail = "error", f"ended with status {code}: {errors.strip()[-200:] or detail}"
    return Run(
        file=entry.file,
        solver=program.name,
        verdict=verdict,
        time=round(min(seconds, timeout), 4),
        peak_memory_mb=round(peak, 1),
        format=entry.format,
        difficulty=entry.difficulty,
        detail=detail,
        key=key,
        version=1,
    )


def _text(path: Path) -> str:
    return path.read_text(errors="replace") if path.exists() else ""
