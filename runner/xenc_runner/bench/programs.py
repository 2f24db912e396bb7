"""The solvers that `bench` can run, and how to read what they print."""

import re
from fractions import Fraction
from typing import Literal, NamedTuple

from xenc_encoder.documents import FORMATS
from xenc_runner.oracles import replies
from xenc_runner.oracles.backends import BACKENDS, not_installed, split_command
from xenc_schemas.errors import SolverError
from xenc_schemas.manifest import SuiteFile

Outcome = Literal["correct", "wrong", "timeout", "memout", "error"]
_NUMBER = r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?)"
_OBJECTIVE = re.compile(
    rf"^\s*(?:optimal\W+)?objective(?: value)?\b[^\d\n+.-]*{_NUMBER}", re.I | re.M
)


class Program(NamedTuple):
    """`words` start the solver; without `{file}`, the file comes on standard input."""

    name: str
    format: str
    words: tuple[str, ...]


def program(spec: str) -> Program:
    """A known name, or NAME=COMMAND, where NAME may end in :mps or :wcnf."""
    if "=" in spec:
        name, words = split_command(spec)
        short, _, kind = name.rpartition(":")
        if short and kind in FORMATS:
            return Program(short, kind, words)
        return Program(name, "smt2", words)
    if spec not in BACKENDS:
        raise SolverError(
            f"unknown solver {spec!r}; give NAME=COMMAND, or one of {', '.join(BACKENDS)}"
        )
    if (found := BACKENDS[spec].command()) is None:
        raise not_installed(spec)
    return Program(spec, BACKENDS[spec].format, found)


def installed() -> list[Program]:
    return [program(name) for name, backend in BACKENDS.items() if backend.command()]


def judge(entry: SuiteFile, output: str, *, finished: bool) -> tuple[Outcome, str]:
    """The verdict and its detail. A wrong answer is wrong even if the solver did not finish."""
    if entry.answers is not None:
        return _judge_statuses(entry.answers, output)
    expected = Fraction(entry.optimum or 0)
    if not finished:
        return "error", "no answer"
    if entry.format == "wcnf":
        found = []
        if re.search("^s OPTIMUM FOUND", output, re.M):
            found = re.findall(r"^o +(\d{1,40})\s*$", output, re.M)
        infeasible, tolerance = "s UNSATISFIABLE" in output, 0.0
    else:
        found = _OBJECTIVE.findall(output)
        infeasible = bool(re.search(r"\binfeasible\b|NO (PRIMAL|INTEGER) FEASIBLE", output, re.I))
        tolerance = 1e-6 * max(10, abs(float(expected)))
    if not found:
        return ("wrong", "said infeasible") if infeasible else ("error", "printed no optimum")
    if abs(Fraction(found[-1]) - expected) > tolerance:
        return "wrong", f"gave {found[-1]}, not {float(expected) if tolerance else expected}"
    return "correct", ""


def _judge_statuses(expected: list[Literal["sat", "unsat"]], output: str) -> tuple[Outcome, str]:
    count = 0
    try:
        for count, reply in enumerate(replies.replies(output.splitlines(keepends=True)), 1):
            if count > len(expected) or replies.status(reply) == "unknown":
                return "error", f"printed {reply!r:.80} as answer {count}"
            if reply != expected[count - 1]:
                return "wrong", f"said {reply} at check {count}, not {expected[count - 1]}"
    except SolverError as cause:
        # Solvers that compare their answer with the file's :status report a mismatch as an error.
        mismatch = re.search(r"check annotation that says|Expected result \w+ but got", output)
        return "wrong" if mismatch else "error", str(cause)
    if count != len(expected):
        return "error", f"gave {count} of {len(expected)} answers"
    return "correct", ""
