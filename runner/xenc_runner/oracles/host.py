"""The process in which an external oracle runs. `isolated` is the other end."""

import sys
from collections.abc import Iterator
from multiprocessing.connection import Connection

from xenc_runner.oracles.processes import die_with_parent
from xenc_schemas.errors import SolverError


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
    die_with_parent(sys.argv[1], int(sys.argv[2]))
    serve(Connection(int(sys.argv[2])))
