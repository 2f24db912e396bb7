"""Engines in other processes: on this machine's cores, or on a Dask cluster."""

import os
import pickle
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import Any

import msgspec

from xenc_runner.explain.request import Request
from xenc_runner.session.engine import Engine
from xenc_runner.session.rows import Rows
from xenc_schemas.errors import SolverError
from xenc_schemas.result import Explanation

_batches: dict[str, tuple[Engine, Request]] = {}  # in a worker


class Workers:
    """`is_lost` says whether an error means that the workers are gone."""

    def __init__(
        self,
        engine: Engine,
        size: int,
        submit: Callable[[Rows], Any],
        is_lost: Callable[[BaseException], bool],
    ) -> None:
        self.size, self._submit, self._is_lost = size, submit, is_lost
        self._decoder = msgspec.msgpack.Decoder(list[engine.record_type])  # type: ignore[name-defined]

    def submit(self, rows: Rows) -> Any:
        with _noticing_loss(self._is_lost):
            return self._submit(rows)

    def result(self, future: Any) -> tuple[list[Explanation], float]:
        """A task's records, and the seconds that they took."""
        with _noticing_loss(self._is_lost):
            encoded, seconds = future.result()
        return self._decoder.decode(encoded), seconds


@contextmanager
def _noticing_loss(is_lost: Callable[[BaseException], bool]) -> Iterator[None]:
    try:
        yield
    except Exception as cause:
        if not is_lost(cause):
            raise
        raise SolverError(
            f"the workers were lost, or their cluster is closed ({type(cause).__name__}); "
            "start them again"
        ) from None


def _unpack(batch: str, pickled: bytes) -> tuple[Engine, Request]:
    if batch not in _batches:
        _batches.setdefault(batch, pickle.loads(pickled))
    return _batches[batch]


def _explain(batch: str, pickled: bytes, rows: Rows) -> tuple[bytes, float]:
    engine, request = _unpack(batch, pickled)
    started = time.monotonic()
    return msgspec.msgpack.encode(engine.explain(rows, request)), time.monotonic() - started


def _forget(batch: str) -> None:
    if batch in _batches:
        engine, _ = _batches.pop(batch)
        engine.close()


def _start_local(batch: str, pickled: bytes, parent: int) -> None:
    def follow_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends the workers
    threading.Thread(target=follow_parent, daemon=True).start()
    _unpack(batch, pickled)


def start(
    engine: Engine, request: Request, jobs: int | None, client: Any
) -> AbstractContextManager[Workers]:
    """The model and the request, with its tables, go to each worker once."""
    batch, pickled = os.urandom(16).hex(), pickle.dumps((engine, request))
    if client is None:
        return _local(engine, batch, pickled, jobs)
    return _cluster(engine, batch, pickled, client)


@contextmanager
def _local(engine: Engine, batch: str, pickled: bytes, jobs: int | None) -> Iterator[Workers]:
    import loky

    count, setup = jobs or loky.cpu_count(), (batch, pickled, os.getpid())
    pool = loky.ProcessPoolExecutor(count, initializer=_start_local, initargs=setup)
    submit = partial(pool.submit, _explain, batch, b"")
    try:
        yield Workers(engine, count, submit, lambda cause: isinstance(cause, BrokenExecutor))
    finally:
        pool.shutdown(kill_workers=True)


@contextmanager
def _cluster(engine: Engine, batch: str, pickled: bytes, client: Any) -> Iterator[Workers]:
    from distributed import KilledWorker

    def is_lost(cause: BaseException) -> bool:
        lost = isinstance(cause, KilledWorker | CancelledError | OSError)
        return lost or client.status != "running"

    with _noticing_loss(is_lost):
        size = max(1, sum(client.nthreads().values()))
        # A task, unlike scattered data, is run again if its worker is lost.
        shared = client.submit(bytes, pickled, key=f"xenc-model-{batch}")
    submit = partial(client.submit, _explain, batch, shared, pure=False)
    try:
        yield Workers(engine, size, submit, is_lost)
    finally:
        with suppress(SolverError), _noticing_loss(is_lost):
            if client.status == "running":
                client.run(_forget, batch, on_error="ignore")
