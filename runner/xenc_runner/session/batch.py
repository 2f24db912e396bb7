"""Streams rows through one engine or many, and yields the records in order."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from xenc_encoder.families.linear.terms import Terms
from xenc_encoder.problem import Problem
from xenc_runner.session.engine import Engine
from xenc_runner.session.request import Request
from xenc_runner.session.rows import Rows
from xenc_schemas.result import Explanation

if TYPE_CHECKING:
    from xenc_runner.session.workers import Workers

_FIRST_ROWS, _MOST_ROWS = 32, 2048
_TASK_SECONDS = 0.2
_WORTH_SECONDS = 3.0  # starting workers costs about one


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


def _first_size(problem: Problem, request: Request) -> int:
    """As many rows as are sure to be quick, before any has been timed."""
    if isinstance(problem.body, Terms):
        return _MOST_ROWS if request.is_simple else _FIRST_ROWS
    return _FIRST_ROWS if problem.body.small else 1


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
    spread = client is not None or ((jobs or 1) > 1 and total != 1)
    quick = engine.solver == "native" and request.kind == "abductive" and request.timeout is None
    slicer = _Slicer(chunks, _first_size(engine.problem, request) if quick and not spread else 1)
    tasks, spent = 0, 0.0
    while not spread and (rows := slicer.take()) is not None:
        started = time.monotonic()
        records = engine.explain(rows, request)
        seconds, tasks = time.monotonic() - started, tasks + 1
        slicer.timed(len(records), seconds)
        yield records
        spent += seconds * (tasks > 1)  # the first task loads the kernels
        left = spent if total is None else (total - slicer.rows) * seconds / len(records)
        spread = jobs is None and tasks > 1 and left > _WORTH_SECONDS
    if spread:
        from xenc_runner.session.workers import start

        with start(engine.problem, engine.solver, jobs, client) as workers:
            yield from _spread(workers, slicer, request)


def _spread(workers: "Workers", slicer: _Slicer, request: Request) -> Iterator[list[Explanation]]:
    pending: deque[Any] = deque()
    while True:
        while len(pending) < 4 * workers.size and (rows := slicer.take()) is not None:
            pending.append(workers.submit(rows, request))
        if not pending:
            return
        records, seconds = workers.result(pending.popleft())
        slicer.timed(len(records), seconds)
        yield records
