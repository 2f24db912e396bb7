"""Streams rows through one engine or many, and yields the records in order."""

import sys
import time
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from xenc_runner.explain.request import Request
from xenc_runner.session.engine import Engine
from xenc_runner.session.rows import Rows
from xenc_runner.session.workers import Workers, start
from xenc_schemas.result import Explanation

_MOST_ROWS = 2048
_TASK_SECONDS = 0.2
_WORTH_SECONDS = 3.0  # of work left, to start workers for; that takes about a second


class _Slicer:
    """Cuts chunks into tasks of about equal time, going by the speed so far."""

    def __init__(self, chunks: Iterable[Rows], size: int) -> None:
        self.chunks, self.size = iter(chunks), size
        self.rows, self.seconds = 0, 0.0
        self.current: Rows | None = None
        self.start = 0

    def take(self) -> Rows | None:
        while self.current is None or self.start >= len(self.current.positions):
            self.current, self.start = next(self.chunks, None), 0
            if self.current is None:
                return None
        self.start += self.size
        return self.current.part(self.start - self.size, self.start)

    def timed(self, rows: int, seconds: float) -> None:
        self.rows, self.seconds = self.rows + rows, self.seconds + seconds
        self.size = max(
            1, min(4 * self.size, _MOST_ROWS, int(rows * _TASK_SECONDS / max(seconds, 1e-6)))
        )


def _in_a_worker() -> bool:
    """Whether this process belongs to someone's pool, whose other workers need the cores."""
    multiprocessing = sys.modules.get("multiprocessing")
    return multiprocessing is not None and multiprocessing.current_process().name != "MainProcess"


def run(
    engine: Engine,
    chunks: Iterable[Rows],
    request: Request,
    *,
    total: int | None = None,
    jobs: int | None = None,
    client: Any = None,
) -> Iterator[list[Explanation]]:
    """With `jobs` unset, every core joins in once the rest of the batch looks worth it."""
    if _in_a_worker():
        jobs = 1
    spread = client is not None or ((jobs or 1) > 1 and total != 1)
    slicer = _Slicer(chunks, 1 if spread else engine.quick_rows(request))
    tasks, spent = 0, 0.0
    while not spread and (rows := slicer.take()) is not None:
        started = time.monotonic()
        records = engine.explain(rows, request)
        seconds, tasks = time.monotonic() - started, tasks + 1
        slicer.timed(len(records), seconds)
        yield records
        if jobs is None and tasks > 1 and not engine.is_busy:  # the first task loads the kernels
            spent += seconds
            left = spent if total is None else (total - slicer.rows) * seconds / len(records)
            spread = left > _WORTH_SECONDS
    if spread:
        with start(engine, request, jobs, client) as workers:
            yield from _spread(workers, slicer)


def _spread(workers: Workers, slicer: _Slicer) -> Iterator[list[Explanation]]:
    pending: deque[Any] = deque()
    while True:
        while len(pending) < 4 * workers.size and (rows := slicer.take()) is not None:
            pending.append(workers.submit(rows))
        if not pending:
            return
        records, seconds = workers.result(pending.popleft())
        slicer.timed(len(records), seconds)
        yield records
