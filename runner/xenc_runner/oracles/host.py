"""The process in which an external oracle runs. `isolated` is the other end."""

import os
import signal
import sys
from collections.abc import Iterator
from multiprocessing.connection import Connection

from xenc_schemas.errors import SolverError


def die_with_parent(*inherited: int) -> None:
    """Kill this process group once standard input closes, even if a solver holds the interpreter."""
    if os.fork() == 0:
        for descriptor in inherited:
            os.close(descriptor)
        os.read(0, 1)
        os.killpg(0, signal.SIGKILL)


def serve(line: Connection) -> None:
    try:
        backend, problem = line.recv()
        oracle = backend.construct(problem)
        line.send((True, None))
        while True:
            method, arguments = line.recv()
            result = getattr(oracle, method)(*arguments)
            line.send((True, list(result) if isinstance(result, Iterator) else result))
    except SolverError as error:
        line.send((False, str(error)))
    except Exception as error:
        line.send((False, f"failed: {type(error).__name__}: {error!s:.300}"))


if __name__ == "__main__":
    die_with_parent(int(sys.argv[1]))
    serve(Connection(int(sys.argv[1])))
