"""Engines in other processes: on this machine's cores, or on a Dask cluster."""

import os
import pickle
import signal
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

import msgspec

from xenc_encoder.problem import Problem
from xenc_runner.session.engine import Engine
from xenc_runner.session.request import Request
from xenc_runner.session.rows import Rows
from xenc_schemas.errors import SolverError
from xenc_schemas.result import Explanation

_engines: dict[tuple[str, int], Engine] = {}  # in a worker, by batch and thread
_records = msgspec.msgpack.Decoder(list[Explanation])


class Workers(NamedTuple):
    size: int
    submit: Callable[[Rows, Request], Any]
    lost: tuple[type[BaseException], ...]

    def result(self, future: Any) -> tuple[list[Explanation], float]:
        """A task's records, and the seconds that they took."""
        try:
            encoded, seconds = future.result()
        except self.lost as cause:
            raise SolverError(
                f"the workers were lost ({type(cause).__name__}); run again with --resume"
            ) from None
        return _records.decode(encoded), seconds


def _engine(batch: str, setup: bytes) -> Engine:
    key = (batch, threading.get_ident())
    if key not in _engines:
        _engines[key] = Engine(*pickle.loads(setup))
    return _engines[key]


def _explain(batch: str, setup: bytes, rows: Rows, request: Request) -> tuple[bytes, float]:
    engine, started = _engine(batch, setup), time.monotonic()
    return msgspec.msgpack.encode(engine.explain(rows, request)), time.monotonic() - started


def _forget(batch: str) -> None:
    for key in [key for key in _engines if key[0] == batch]:
        _engines.pop(key).close()


def _start_local(batch: str, setup: bytes, parent: int) -> None:
    def follow_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends the workers
    threading.Thread(target=follow_parent, daemon=True).start()
    _engine(batch, setup)


@contextmanager
def start(problem: Problem, solver: str, jobs: int | None, client: Any) -> Iterator[Workers]:
    """The model goes to each worker once."""
    batch, setup = uuid.uuid4().hex, pickle.dumps((problem, solver))
    if client is None:
        import loky

        count = jobs or loky.cpu_count()
        pool = loky.ProcessPoolExecutor(
            count, initializer=_start_local, initargs=(batch, setup, os.getpid())
        )
        try:
            yield Workers(count, partial(pool.submit, _explain, batch, b""), (BrokenExecutor,))
        finally:
            pool.shutdown(kill_workers=True)
        return

    from distributed import KilledWorker

    # A task, unlike scattered data, is run again if its worker is lost.
    shared = client.submit(bytes, setup, key=f"xenc-model-{batch}")
    submit = partial(client.submit, _explain, batch, shared, pure=False)
    try:
        yield Workers(
            max(1, sum(client.nthreads().values())), submit, (KilledWorker, CancelledError)
        )
    finally:
        with suppress(OSError):
            client.run(_forget, batch, on_error="ignore")
