"""The processes in which an external oracle runs. `isolated` is the other end.

The host loads the model into the solver once, which can take long, and forks a worker to answer
questions. A worker that runs out of time is killed, and the next is forked at once.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle

from xenc_runner.core.oracle import Oracle
from xenc_runner.oracles.processes import die_with_parent
from xenc_schemas.errors import XencError


@contextmanager
def _reporting(line: Connection) -> Iterator[None]:
    """Every reply is a pair: whether it succeeded, and the result or the message."""
    try:
        yield
    except XencError as error:
        line.send((False, str(error)))
    except Exception as error:
        line.send((False, f"failed: {type(error).__name__}: {error!s:.300}"))


def _answer(line: Connection, construct: Callable[[], Oracle]) -> None:
    with _reporting(line):
        line.send((True, os.getpid()))
        oracle = construct()
        line.send((True, None))
        while True:
            method, arguments = line.recv()
            result = getattr(oracle, method)(*arguments)
            line.send((True, list(result) if isinstance(result, Iterator) else result))


def _fork_worker(folder: str, control: Connection, construct: Callable[[], Oracle]) -> int:
    handle = recv_handle(control)
    if (worker := os.fork()) == 0:
        try:
            control.close()
            os.setpgid(0, 0)  # so that it can be killed with whatever it starts
            die_with_parent(folder, handle)
            _answer(Connection(handle), construct)
        finally:
            os._exit(0)
    os.close(handle)
    return worker


def serve(folder: str, control: Connection) -> None:
    with _reporting(control):
        driver, problem = control.recv()
        loaded = driver.construct(problem) if driver.forkable else None
        construct = partial(driver.construct, problem) if loaded is None else lambda: loaded
        control.send((True, None))
        worker = _fork_worker(folder, control, construct)
        while True:
            # A worker is reaped only once it is replaced, so its number is never another's.
            killed, worker = worker, _fork_worker(folder, control, construct)
            os.waitpid(killed, 0)


if __name__ == "__main__":
    die_with_parent(sys.argv[1], int(sys.argv[2]))
    serve(sys.argv[1], Connection(int(sys.argv[2])))
