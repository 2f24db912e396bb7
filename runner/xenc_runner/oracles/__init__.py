"""The back ends by name. A new one is a module and a line here, or an entry point."""

import importlib
import importlib.util
import re
import shlex
import shutil
from typing import NamedTuple

from xenc_encoder.problem import Problem
from xenc_runner.core.oracle import Oracle
from xenc_runner.core.scoring import Scorer
from xenc_schemas.errors import SolverError

ENTRY_POINTS = "xenc.oracles"


class Backend(NamedTuple):
    """`target` is "module:Class", constructed from a problem and `arguments`."""

    name: str
    target: str
    arguments: tuple[str, ...] = ()

    def construct(self, problem: Problem) -> Oracle:
        module, _, name = self.target.partition(":")
        oracle: Oracle = getattr(importlib.import_module(module), name)(problem, *self.arguments)
        return oracle


_PYSMT, _COMMAND, _PULP = (
    f"{__name__}.{target}"
    for target in ("pysmt:PysmtOracle", "command:CommandOracle", "pulp:PulpOracle")
)
_BUILT_IN = {
    backend.name: backend
    for backend in (
        Backend("z3", _PYSMT, ("z3",)),
        Backend("cvc5", _PYSMT, ("cvc5",)),
        Backend("highs", f"{__name__}.highs:HighsOracle"),
        Backend("cbc", _PULP, ("cbc",)),
    )
}


def split_command(spec: str) -> tuple[str, tuple[str, ...]]:
    """NAME=COMMAND as a name and words. No shell ever sees them."""
    name, _, command = spec.partition("=")
    try:
        words = tuple(shlex.split(command))
    except ValueError as cause:
        raise SolverError(f"the command of solver {name!r} cannot be split: {cause}") from None
    if not words or not re.fullmatch(r"[\w.+:-]+", name):
        raise SolverError(f"{spec!r} is not NAME=COMMAND, as in 'myz3=z3 -in'")
    if shutil.which(words[0]) is None:
        raise SolverError(f"solver {name!r}: {words[0]!r} is not an executable; check the path")
    return name, words


def resolve(spec: str) -> Backend:
    if "=" in spec:
        name, words = split_command(spec)
        return Backend(name, _COMMAND, words)
    if spec in _BUILT_IN:
        return _BUILT_IN[spec]
    if spec.startswith("pulp:"):
        return Backend(spec, _PULP, (spec.removeprefix("pulp:"),))
    if spec == "mathsat":
        if importlib.util.find_spec("mathsat") is not None:
            return Backend(spec, _PYSMT, ("msat",))
        if shutil.which("mathsat") is None:
            raise SolverError(
                "solver 'mathsat' is not installed; `xenc solvers` says how to get it"
            )
        return Backend(spec, _COMMAND, ("mathsat", "-input=smt2"))
    from importlib.metadata import entry_points

    for plugin in entry_points(group=ENTRY_POINTS, name=spec):
        return Backend(spec, plugin.value)
    return Backend(spec, _PYSMT, (spec,))


def open_oracle(spec: str, scorer: Scorer) -> Oracle:
    if spec == "native":
        from xenc_runner.oracles.native import native_oracle

        return native_oracle(scorer)
    from xenc_runner.oracles.isolated import Isolated

    return Isolated(scorer.problem, resolve(spec))
