"""Verifying records: by their certificates where they have them, else by solving again."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from xenc import results
from xenc.model import Model, as_model
from xenc_runner.verify.verdicts import Verifier
from xenc_schemas import model as schemas
from xenc_schemas.result import Explanation, Verdict

if TYPE_CHECKING:
    from xenc.resolving import Resolver


def verify(
    model: Any, records: Any, *, solver: str = "native", timeout: float | None = None
) -> list[Verdict]:
    """One verdict a record. `records` is a result file, or records or mappings in memory.

    A record with no certificate is solved again by `solver`, with `timeout` seconds for each.
    """
    return list(verdicts(as_model(model), results.records(records), solver, timeout))


def verdicts(
    model: Model, records: Iterable[Any], solver: str, timeout: float | None
) -> Iterator[Verdict]:
    with solving_verifier(model, solver, timeout) as verifier:
        yield from map(verifier.verdict, records)


@contextmanager
def solving_verifier(model: Model, solver: str, timeout: float | None) -> Iterator[Verifier]:
    """A verifier that starts a solver when a record first needs one."""
    started: list[tuple[schemas.Model, Resolver]] = []

    def solve(own: schemas.Model, record: Explanation) -> list[str]:
        from xenc.resolving import Resolver  # it loads the solvers

        for known, resolver in started:
            if known is own:
                return resolver.check(record)
        resolver = Resolver(model if own is model.record else Model(own), solver, timeout, stack)
        started.append((own, resolver))
        return resolver.check(record)

    with ExitStack() as stack:
        yield Verifier(model.record, solve)
