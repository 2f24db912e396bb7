"""The one table of external solvers, which `solver=`, `xenc solvers` and `xenc bench` all read.

A new back end is a module and a line in `BACKENDS`, or an entry point in another package.
"""

import importlib.util
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from functools import partial
from pkgutil import resolve_name
from typing import NamedTuple

from xenc_encoder.documents import Format
from xenc_encoder.problem import Problem
from xenc_runner.core.oracle import Oracle
from xenc_runner.oracles.command import FILE
from xenc_schemas.errors import SolverError

ENTRY_POINTS = "xenc.oracles"
CommandWords = tuple[str, ...]


class Driver(NamedTuple):
    """An oracle's class as "module:Class", built from a problem and `arguments`.

    A `forkable` one holds no process or connection until it is asked something, so a copy of the
    new oracle can replace one that was killed.
    """

    target: str
    arguments: CommandWords = ()
    forkable: bool = True

    def construct(self, problem: Problem) -> Oracle:
        oracle: Oracle = resolve_name(self.target)(problem, *self.arguments)
        return oracle


class Backend(NamedTuple):
    """Each function gives None where the solver is absent.

    `command` solves one file in `format`, for benchmarks. A solver with no `driver` serves only
    there.
    """

    format: Format
    exact: bool
    install: str
    command: Callable[[], CommandWords | None]
    driver: Callable[[], Driver | None] | None = None
    version: Callable[[], str | None] = lambda: "installed"


def _driver(target: str, *arguments: str) -> Driver:
    return Driver(f"xenc_runner.oracles.{target}", arguments)


_pysmt = partial(_driver, "pysmt:PysmtOracle")
_pulp = partial(_driver, "pulp:PulpOracle")
_piped = partial(_driver, "command:CommandOracle")


def package_version(distribution: str) -> str | None:
    from importlib import metadata  # slow to import

    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def _executable(name: str, *arguments: str) -> CommandWords | None:
    path = shutil.which(name, path=sysconfig.get_path("scripts")) or shutil.which(name)
    return (path, *arguments) if path else None


def _library(name: str, module: str) -> CommandWords | None:
    if importlib.util.find_spec(module) is None:
        return None
    return sys.executable, "-P", "-m", "xenc_runner.oracles.libraries", name, FILE


def _cvc5_command() -> CommandWords | None:
    return _executable("cvc5", "--incremental", "--strict-parsing", FILE) or _library(
        "cvc5", "cvc5"
    )


def _mathsat_driver() -> Driver | None:
    if importlib.util.find_spec("mathsat") is not None:
        return _pysmt("msat")
    return _piped("mathsat", "-input=smt2") if shutil.which("mathsat") else None


def _cbc_command() -> CommandWords | None:
    from xenc_runner.oracles.pulp import cbc  # PuLP is slow to import

    solver = cbc()
    if not solver.available():
        return None
    return solver.path, FILE, "-ratioGap", "0", "-increment", "1e-9", "-solve"


def _cbc_version() -> str | None:
    if (words := _cbc_command()) is None:
        return None
    ran = subprocess.run([words[0], "-quit"], capture_output=True, text=True, timeout=20)
    found = re.search(r"Version: *(\S+)", ran.stdout)
    return found[1] if found else "installed"


BACKENDS: dict[str, Backend] = {
    "z3": Backend(
        "smt2",
        exact=True,
        install="pip install z3-solver",
        command=partial(_executable, "z3", "-smt2", FILE),
        driver=partial(_pysmt, "z3"),
        version=partial(package_version, "z3-solver"),
    ),
    "cvc5": Backend(
        "smt2",
        exact=True,
        install="pip install 'cvc5<1.5'",
        command=_cvc5_command,
        driver=partial(_pysmt, "cvc5"),
        version=partial(package_version, "cvc5"),
    ),
    "mathsat": Backend(
        "smt2",
        exact=True,
        install="pysmt-install --msat, or put mathsat on the PATH",
        command=partial(_executable, "mathsat", "-input=smt2", FILE),
        driver=_mathsat_driver,
    ),
    "highs": Backend(
        "mps",
        exact=False,
        install="pip install highspy",
        command=partial(_library, "highs", "highspy"),
        driver=partial(_driver, "highs:HighsOracle"),
        version=partial(package_version, "highspy"),
    ),
    "cbc": Backend(
        "mps",
        exact=False,
        install="apt install coinor-cbc, or pip install 'pulp[cbc]'",
        command=_cbc_command,
        driver=partial(_pulp, "cbc"),
        version=_cbc_version,
    ),
    "glpk": Backend(
        "mps",
        exact=False,
        install="apt install glpk-utils",
        command=partial(_executable, "glpsol", "--freemps", FILE, "-o", "/dev/stderr"),
    ),
    "scip": Backend(
        "mps",
        exact=False,
        install="pip install pyscipopt",
        command=partial(_library, "scip", "pyscipopt"),
    ),
    "rc2": Backend(
        "wcnf",
        exact=True,
        install="pip install python-sat",
        command=partial(_library, "rc2", "pysat"),
    ),
}


def not_installed(name: str) -> SolverError:
    return SolverError(f"solver {name!r} is not installed; to get it: {BACKENDS[name].install}")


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


def driver_for(spec: str) -> Driver:
    """The driver of a name in the table, of a plug-in, of PuLP or pysmt, or of NAME=COMMAND."""
    if "=" in spec:
        return _piped(*split_command(spec)[1])
    if spec in BACKENDS and (find := BACKENDS[spec].driver) is not None:
        if (driver := find()) is None:
            raise not_installed(spec)
        return driver
    if spec.startswith("pulp:"):
        return _pulp(spec.removeprefix("pulp:"))
    from importlib import metadata  # slow to import

    for plugin in metadata.entry_points(group=ENTRY_POINTS, name=spec):
        return Driver(plugin.value, forkable=False)
    return _pysmt(spec)
