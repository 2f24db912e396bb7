"""Any SMT-LIB executable: incrementally over a pipe, or with `{file}`, one file a question."""

import contextlib
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from xenc_encoder.problem import Problem
from xenc_runner.core.answers import Answer, Holds, Unknown
from xenc_runner.oracles import replies
from xenc_runner.oracles.smt import SmtOracle
from xenc_schemas.claim import Atom, Box
from xenc_schemas.errors import SolverError
from xenc_schemas.goal import Goal

FILE = "{file}"
NORMAL_EXITS = (0, 10, 20, 30)  # some solvers keep the SAT and MaxSAT competitions' codes


class _Run:
    """One process of the solver. Its time limit is that of the process group that it is in."""

    def __init__(self, words: list[str]) -> None:
        self.errors = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self.process = subprocess.Popen(
            words,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            errors="replace",
        )
        assert self.process.stdout is not None
        lines = iter(partial(self.process.stdout.readline, replies.LONGEST), "")
        self.replies: Iterator[str] = replies.replies(lines)

    def ask(self, text: str) -> str:
        """Write from a thread, since a solver may fill its output before it has read the rest."""
        writer = threading.Thread(target=self._write, args=(text,), daemon=True)
        writer.start()
        reply = self.reply()
        writer.join()
        return reply

    def _write(self, text: str) -> None:
        assert self.process.stdin is not None
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(text)
            self.process.stdin.flush()

    def reply(self) -> str:
        reply = next(self.replies, None)
        if reply is None:
            raise self._ended()
        return reply

    def finish(self) -> None:
        """Nothing may follow the last reply, and the exit must be a normal one."""
        assert self.process.stdin is not None
        self.process.stdin.close()
        if (reply := next(self.replies, None)) is not None:
            raise SolverError(f"printed {reply!r:.200} after its answer")
        if self.process.wait() not in NORMAL_EXITS:
            raise self._ended()

    def _ended(self) -> SolverError:
        code = self.process.wait()
        self.errors.seek(0)
        return SolverError(
            f"ended with status {code}: {self.errors.read(200).strip() or 'no answer'}"
        )


class CommandOracle(SmtOracle):
    def __init__(self, problem: Problem, *words: str) -> None:
        super().__init__(problem)
        self.words = list(words)
        self.preamble = f"(set-option :produce-models true)\n{self.model_text()}"
        self.session: _Run | None = None

    def check(self, box: Box, atom: Atom, deadline: float) -> Answer:
        return self._answer(self.question_text(box, atom), box)

    def find(self, goal: Goal, deadline: float) -> Answer:
        return self._answer(self.goal_text(goal), goal.region)

    def _answer(self, text: str, box: Box) -> Answer:
        question, names = text + "(check-sat)\n", self.witness_names(box)
        request = f"(get-value ({' '.join(names)}))\n" if names else ""
        by_file = any(FILE in word for word in self.words)
        status, values = (self._by_file if by_file else self._by_pipe)(question, request)
        if status == "sat":
            return self.witness(box, replies.truths(values, names).__getitem__)
        return Holds() if status == "unsat" else Unknown("it answered unknown")

    def _by_pipe(self, question: str, request: str) -> tuple[str, str]:
        before = self.preamble if self.session is None else "(pop 1)\n"
        self.session = self.session or _Run(self.words)
        status = replies.status(self.session.ask(f"{before}(push 1)\n{question}"))
        return status, self.session.ask(request) if status == "sat" and request else ""

    def _by_file(self, question: str, request: str) -> tuple[str, str]:
        """Values are asked for in a second run, since asking after `unsat` is an error."""
        path = Path(tempfile.gettempdir()) / "question.smt2"
        for asked in ("", request):
            path.write_text(f"{self.preamble}{question}{asked}(exit)\n")
            run = _Run([word.replace(FILE, str(path)) for word in self.words])
            status = replies.status(run.reply())
            values = run.reply() if asked else ""
            run.finish()
            if status != "sat" or not request:
                break
        return status, values
