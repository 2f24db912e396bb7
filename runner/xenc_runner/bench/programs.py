"""The solvers that `bench` can run, and how to read what they print."""

import importlib.util
import re
import shutil
import sys
import sysconfig
from collections.abc import Callable
from fractions import Fraction
from typing import Literal, NamedTuple

from xenc_encoder.formats.documents import FORMATS
from xenc_runner.oracles import replies, split_command
from xenc_runner.oracles.command import FILE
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


def _executable(name: str) -> str | None:
    return shutil.which(name, path=sysconfig.get_path("scripts")) or shutil.which(name)


def _library(name: str, module: str) -> tuple[str, ...] | None:
    found = importlib.util.find_spec(module)
    return (
        (sys.executable, "-P", "-m", "xenc_runner.bench.libraries", name, FILE) if found else None
    )


def _command(name: str, *arguments: str) -> tuple[str, ...] | None:
    path = _executable(name)
    return (path, *arguments) if path else None


def _cbc() -> tuple[str, ...] | None:
    from xenc_runner.oracles.pulp import cbc

    solver = cbc()
    return (
        (solver.path, FILE, "-ratioGap", "0", "-increment", "1e-9", "-solve")
        if solver.available()
        else None
    )


_KNOWN: dict[str, tuple[str, Callable[[], tuple[str, ...] | None]]] = {
    "z3": ("smt2", lambda: _command("z3", "-smt2", FILE)),
    "cvc5": (
        "smt2",
        lambda: (
            _command("cvc5", "--incremental", "--strict-parsing", FILE) or _library("cvc5", "cvc5")
        ),
    ),
    "mathsat": ("smt2", lambda: _command("mathsat", "-input=smt2", FILE)),
    "highs": ("mps", lambda: _library("highs", "highspy")),
    "cbc": ("mps", _cbc),
    "glpk": ("mps", lambda: _command("glpsol", "--freemps", FILE, "-o", "/dev/stderr")),
    "scip": ("mps", lambda: _library("scip", "pyscipopt")),
    "rc2": ("wcnf", lambda: _library("rc2", "pysat")),
}


def program(spec: str) -> Program:
    """A known name, or NAME=COMMAND, where NAME may end in :mps or :wcnf."""
    if "=" in spec:
        name, words = split_command(spec)
        short, _, kind = name.rpartition(":")
        return (
            Program(short, kind, words)
            if short and kind in FORMATS
            else Program(name, "smt2", words)
        )
    if spec not in _KNOWN:
        raise SolverError(
            f"unknown solver {spec!r}; give NAME=COMMAND, or one of {', '.join(_KNOWN)}"
        )
    kind, find = _KNOWN[spec]
    if (found := find()) is None:
        raise SolverError(f"solver {spec!r} is not installed; docs/solvers.md says how to get it")
    return Program(spec, kind, found)


def installed() -> list[Program]:
    return [
        Program(name, kind, words) for name, (kind, find) in _KNOWN.items() if (words := find())
    ]


def judge(entry: SuiteFile, output: str, *, finished: bool) -> tuple[Outcome, str]:
    """The verdict and its detail. A wrong answer is wrong even if the solver did not finish."""
    if entry.answers is not None:
        return _judge_statuses(entry.answers, output)
    expected = Fraction(entry.optimum or 0)
    if not finished:
        return "error", "no answer"
    if entry.format == "wcnf":
        found = (
            re.findall(r"^o +(\d{1,40})\s*$", output, re.M)
            if re.search("^s OPTIMUM FOUND", output, re.M)
            else []
        )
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
    return (
        ("correct", "")
        if count == len(expected)
        else ("error", f"gave {count} of {len(expected)} answers")
    )
