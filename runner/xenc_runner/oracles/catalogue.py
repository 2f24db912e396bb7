"""Which solvers are here, and how to get the others."""

import importlib.util
import shutil
from importlib import metadata
from typing import NamedTuple

from xenc_runner.oracles import ENTRY_POINTS


class Listing(NamedTuple):
    """`version` is None for an absent solver, and `exact` where that is not known."""

    name: str
    version: str | None
    exact: bool | None
    install: str


def _version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def _cbc_version() -> str | None:
    import re
    import subprocess

    from xenc_runner.oracles.pulp import cbc

    solver = cbc()
    if not solver.available():
        return None
    banner = subprocess.run(
        [solver.path, "-quit"], capture_output=True, text=True, timeout=20, check=False
    )
    found = re.search(r"Version: *(\S+)", banner.stdout)
    return found[1] if found else "installed"


def solvers() -> list[Listing]:
    import pulp
    from pysmt.environment import get_env
    from pysmt.logics import QF_LRA

    mathsat = importlib.util.find_spec("mathsat") or shutil.which("mathsat")
    found = [
        Listing("native", _version("xenc"), True, "built in"),
        Listing("z3", _version("z3-solver"), True, "pip install z3-solver"),
        Listing("cvc5", _version("cvc5"), True, "pip install 'cvc5<1.5'"),
        Listing("highs", _version("highspy"), False, "pip install highspy"),
        Listing("cbc", _cbc_version(), False, "apt install coinor-cbc, or pip install 'pulp[cbc]'"),
        Listing(
            "mathsat",
            "installed" if mathsat else None,
            True,
            "pysmt-install --msat, or put mathsat on the PATH",
        ),
    ]
    others = get_env().factory.all_solvers(logic=QF_LRA).keys() - {"z3", "cvc5", "msat"}
    found += [Listing(name, f"pysmt {_version('pysmt')}", True, "") for name in sorted(others)]
    found += [
        Listing(f"pulp:{name}", f"PuLP {_version('pulp')}", False, "")
        for name in pulp.listSolvers(onlyAvailable=True)
    ]
    for plugin in metadata.entry_points(group=ENTRY_POINTS):
        found.append(
            Listing(plugin.name, plugin.dist.version if plugin.dist else "installed", None, "")
        )
    return found
