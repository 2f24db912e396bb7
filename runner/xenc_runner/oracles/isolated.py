"""Runs an oracle in a process group of its own, so that it can always be killed."""

import contextlib
import math
import os
import shutil
import signal
import subprocess
import tempfile
import time
import weakref
from collections.abc import Callable, Iterator
from fractions import Fraction
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle
from pathlib import Path
from typing import Any

from xenc_encoder.problem import Problem
from xenc_runner.core.answers import Answer, Holds, Unknown, Violated
from xenc_runner.core.budget import Budget
from xenc_runner.core.oracle import Oracle
from xenc_runner.core.point import Point
from xenc_runner.oracles.backends import Driver
from xenc_runner.oracles.processes import kill_group, start_group
from xenc_schemas.claim import UP, Atom, Box, Direction
from xenc_schemas.errors import SolverError
from xenc_schemas.goal import Goal


class _Processes:
    """The host and its current worker, our lines to them, and a folder for what they write."""

    def __init__(self) -> None:
        self.host: subprocess.Popen[bytes] | None = None
        self.line: Connection | None = None
        self.worker: int | None = None

    def start_host(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="xenc-"))
        self.control, theirs = Pipe()
        with theirs, (self.folder / "log").open("wb") as log:
            handle = theirs.fileno()
            streams = {"stdout": log, "stderr": log, "pass_fds": [handle]}
            module = "xenc_runner.oracles.host"
            self.host = start_group(module, [str(handle)], str(self.folder), **streams)

    def start_worker(self) -> Connection:
        self.line, theirs = Pipe()
        with theirs:
            send_handle(self.control, theirs.fileno(), None)
        return self.line

    def last_output(self) -> str:
        return (self.folder / "log").read_text(errors="replace").strip()[-200:] or "no output"

    def stop_worker(self) -> None:
        if self.worker is not None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.worker, signal.SIGKILL)
        if self.line is not None:
            self.line.close()
        self.line = self.worker = None

    def stop(self) -> None:
        self.stop_worker()
        if self.host is not None:
            kill_group(self.host)
            shutil.rmtree(self.folder, ignore_errors=True)
        self.disown()

    def disown(self) -> None:
        """Close our ends of the lines, and leave the processes alone."""
        self.worker = None
        self.stop_worker()
        if self.host is not None:
            assert self.host.stdin is not None
            self.control.close()
            self.host.stdin.close()
            self.host.returncode, self.host = 0, None  # so that it is never waited for


_everyone: weakref.WeakSet[_Processes] = weakref.WeakSet()


def _disown_all() -> None:
    """A forked child that used its parent's solvers would take the parent's answers."""
    for processes in list(_everyone):
        processes.disown()


os.register_at_fork(after_in_child=_disown_all)


class Isolated(Oracle):
    def __init__(self, problem: Problem, name: str, driver: Driver) -> None:
        super().__init__(problem)
        self.name, self.driver, self._processes = name, driver, _Processes()
        self._tolerances: dict[Direction, Fraction] = {}
        _everyone.add(self._processes)
        weakref.finalize(self, self._processes.stop)
        self.tolerance(UP)  # so that an absent solver is reported before any row

    def prepare(self) -> None:
        self._line(math.inf)

    def close(self) -> None:
        self._processes.stop()

    def tolerance(self, direction: Direction) -> Fraction:
        if direction not in self._tolerances:
            self._tolerances[direction] = Fraction(self._call(math.inf, "tolerance", direction))
        return self._tolerances[direction]

    def check(self, box: Box, atom: Atom, deadline: float) -> Answer:
        try:
            return self._answer(self._call(deadline, "check", box, atom, deadline))
        except TimeoutError:
            return Unknown()

    def find(self, goal: Goal, deadline: float) -> Answer:
        try:
            return self._answer(self._call(deadline, "find", goal, deadline))
        except TimeoutError:
            return Unknown()

    def minimize(
        self, box: Box, direction: Direction, start: Point, budget: Budget
    ) -> Iterator[Answer]:
        with contextlib.suppress(TimeoutError):
            replies = self._call(budget.deadline, "minimize", box, direction, start, budget)
            yield from map(self._answer, replies)

    def _answer(self, reply: object) -> Answer:
        if not isinstance(reply, Holds | Violated | Unknown):
            raise SolverError(f"solver {self.name!r} returned {reply!r:.80}, not an answer")
        return reply

    def _call(self, deadline: float, method: str, *arguments: object) -> Any:
        if time.monotonic() >= deadline:
            raise TimeoutError
        line = self._line(deadline)
        with self._exchanging(self._processes.stop_worker):
            line.send((method, arguments))
            return self._reply(line, deadline)

    def _line(self, deadline: float) -> Connection:
        """The line to a worker that is ready for a question."""
        processes = self._processes
        if processes.line is not None:
            return processes.line
        with self._exchanging(processes.stop):
            if processes.host is None:
                processes.start_host()
                processes.control.send((self.driver, self.problem))
                self._reply(processes.control, deadline)
            line = processes.start_worker()
            processes.worker = self._reply(line, math.inf)
        with self._exchanging(processes.stop_worker):
            self._reply(line, deadline)
        return line

    @contextlib.contextmanager
    def _exchanging(self, stop: Callable[[], None]) -> Iterator[None]:
        """Any fault or interruption ends the process, whose state is then unknown."""
        try:
            yield
        except (EOFError, ConnectionError):
            output = self._processes.last_output()
            self._processes.stop()
            raise SolverError(f"solver {self.name!r} crashed: {output}") from None
        except BaseException:
            stop()
            raise

    def _reply(self, line: Connection, deadline: float) -> Any:
        while not line.poll(min(max(deadline - time.monotonic(), 0), 1)):
            if time.monotonic() >= deadline:
                raise TimeoutError
        succeeded, reply = line.recv()
        if not succeeded:
            raise SolverError(f"solver {self.name!r} {reply}")
        return reply
