"""Runs an oracle in a process group of its own, so that it can always be killed."""

import contextlib
import tempfile
import time
import weakref
from collections.abc import Iterator
from fractions import Fraction
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

from xenc_encoder.problem import Problem
from xenc_runner.core.oracle import Answer, Holds, Oracle, Unknown, Violated
from xenc_runner.core.scoring import Point
from xenc_runner.oracles import Backend
from xenc_runner.oracles.processes import kill_group, start_group
from xenc_schemas.claim import UP, Atom, Box, Direction
from xenc_schemas.errors import SolverError


class _Host:
    """The process, its line to us, and a folder for whatever it writes."""

    def __init__(self) -> None:
        folder = tempfile.TemporaryDirectory(prefix="xenc-")
        self.log = Path(folder.name) / "log"
        self.line, theirs = Pipe()
        with theirs, self.log.open("wb") as log:
            line = theirs.fileno()
            streams = {"stdout": log, "stderr": log, "pass_fds": [line]}
            process = start_group("xenc_runner.oracles.host", [str(line)], folder.name, **streams)
        cleanup = contextlib.ExitStack()
        cleanup.enter_context(folder)
        cleanup.enter_context(self.line)
        cleanup.enter_context(process)
        cleanup.callback(kill_group, process)
        self.close = weakref.finalize(self, cleanup.close)


class Isolated(Oracle):
    def __init__(self, problem: Problem, backend: Backend) -> None:
        super().__init__(problem)
        self.backend = backend
        self._host: _Host | None = None
        self._tolerances: dict[Direction, Fraction] = {}
        self.tolerance(UP)  # so that an absent solver is reported before any row

    def prepare(self) -> None:
        self._start(float("inf"))

    def close(self) -> None:
        if self._host is not None:
            self._host.close()
            self._host = None

    def tolerance(self, direction: Direction) -> Fraction:
        if direction not in self._tolerances:
            self._tolerances[direction] = Fraction(self._call(float("inf"), "tolerance", direction))
        return self._tolerances[direction]

    def check(self, box: Box, atom: Atom, deadline: float) -> Answer:
        try:
            return self._answer(self._call(deadline, "check", box, atom, deadline))
        except TimeoutError:
            return Unknown()

    def minimize(
        self, box: Box, direction: Direction, start: Point, deadline: float
    ) -> Iterator[Answer]:
        with contextlib.suppress(TimeoutError):
            yield from map(
                self._answer, self._call(deadline, "minimize", box, direction, start, deadline)
            )

    def _answer(self, reply: object) -> Answer:
        if not isinstance(reply, Holds | Violated | Unknown):
            raise SolverError(f"solver {self.backend.name!r} returned {reply!r:.80}, not an answer")
        return reply

    def _start(self, deadline: float) -> None:
        if self._host is None:
            self._host = _Host()
            self._exchange(self._host, (self.backend, self.problem), deadline)

    def _call(self, deadline: float, method: str, *arguments: object) -> Any:
        if time.monotonic() >= deadline:
            raise TimeoutError
        self._start(deadline)
        assert self._host is not None
        return self._exchange(self._host, (method, arguments), deadline)

    def _exchange(self, host: _Host, message: object, deadline: float) -> Any:
        """Any fault or interruption ends the process, whose state is then unknown."""
        answered = False
        try:
            host.line.send(message)
            while not host.line.poll(min(max(deadline - time.monotonic(), 0), 1)):
                if time.monotonic() >= deadline:
                    raise TimeoutError
            answered, reply = host.line.recv()
        except (EOFError, ConnectionError):
            reply = f"crashed: {host.log.read_text(errors='replace').strip()[-200:] or 'no output'}"
        finally:
            if not answered:
                self.close()
        if not answered:
            raise SolverError(f"solver {self.backend.name!r} {reply}")
        return reply
