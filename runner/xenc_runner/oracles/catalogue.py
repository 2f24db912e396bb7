"""Which solvers are here, and how to get the others."""

from importlib import metadata
from typing import NamedTuple

from xenc_runner.oracles.backends import BACKENDS, ENTRY_POINTS, package_version


class Listing(NamedTuple):
    """`version` is None for an absent solver, and `exact` where that is not known."""

    name: str
    version: str | None
    exact: bool | None
    install: str = ""


def solvers() -> list[Listing]:
    import pulp
    from pysmt.environment import get_env
    from pysmt.logics import QF_LRA

    found = [Listing("native", package_version("xenc"), True, "built in")]
    for name, backend in BACKENDS.items():
        if backend.driver is not None:
            version = backend.version() if backend.driver() else None
            found.append(Listing(name, version, backend.exact, backend.install))
    for name in sorted(get_env().factory.all_solvers(logic=QF_LRA).keys() - {*BACKENDS, "msat"}):
        found.append(Listing(name, f"pysmt {package_version('pysmt')}", True))
    for name in pulp.listSolvers(onlyAvailable=True):
        found.append(Listing(f"pulp:{name}", f"PuLP {package_version('pulp')}", False))
    for plugin in metadata.entry_points(group=ENTRY_POINTS):
        found.append(
            Listing(plugin.name, plugin.dist.version if plugin.dist else "installed", None)
        )
    return found
