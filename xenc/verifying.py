"""Verifying records: by their certificates where they have them, else by solving again."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from xenc import results, tables
from xenc.model import Model, as_model
from xenc.rules import Names
from xenc_runner.session.engine import Engine
from xenc_runner.session.rows import Rows
from xenc_runner.verify.solving import Resolver
from xenc_runner.verify.verdicts import Verifier
from xenc_schemas import model as schemas
from xenc_schemas.base import Value
from xenc_schemas.result import Explanation, Verdict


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
        """`own` is the model, or else the model over a certificate's domain."""
        for known, resolver in started:
            if known is own:
                return resolver.check(record)
        loaded = model if own is model.record else Model(own)
        resolver = _resolver(loaded, stack.enter_context(Engine(loaded.problem, solver)), timeout)
        started.append((own, resolver))
        return resolver.check(record)

    with ExitStack() as stack:
        yield Verifier(model.record, solve)


def _resolver(model: Model, engine: Engine, timeout: float | None) -> Resolver:
    def read_row(values: list[Value]) -> Rows:
        return tables.read_one(dict(zip(model.features, values, strict=True)), model.layout)

    return Resolver(engine, read_row, Names(model.record.features, model.features).find, timeout)
