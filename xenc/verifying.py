"""Verifying records: by their certificates where they have them, else by solving again."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

from xenc import results, tables
from xenc.model import Model, as_model
from xenc.references import read_reference
from xenc.rendering.audits import statement
from xenc.rules import names_of
from xenc_runner.audit.auditor import Settings
from xenc_runner.session.engine import Engine
from xenc_runner.session.predictor import Predictor, ScoredRows
from xenc_runner.session.rows import Rows
from xenc_runner.verify.audits import AuditVerifier, is_audit
from xenc_runner.verify.recounting import Recounter
from xenc_runner.verify.roster import Roster
from xenc_runner.verify.solving import Resolver
from xenc_runner.verify.verdicts import Verifier
from xenc_schemas.base import Value
from xenc_schemas.errors import UsageError, naming
from xenc_schemas.model import ModelRecord
from xenc_schemas.result import Explanation, Verdict


class SourceTables(NamedTuple):
    """The tables against which records are checked, as `verify` takes them."""

    rows: tables.Table | None = None
    id: str | None = None
    reference: tables.Table | None = None


def verify(
    model: Any,
    records: Any,
    *,
    solver: str = "native",
    timeout: float | None = None,
    rows: tables.Table | None = None,
    id: str | None = None,
    reference: tables.Table | None = None,
    against: Any = None,
) -> list[Verdict]:
    """One verdict a record. `records` is a result file, or records or mappings in memory.

    A record with no certificate is solved again by `solver`, with `timeout` seconds for each.

    Args:
        rows: The table that was explained. Each record must then fit its own row, and each row
            that has no record gets a further verdict, `missing`.
        id: The column of `rows` that holds the records' ids. By default it is a pandas index.
        reference: The table on which precisions were measured, to count them again.
        against: The other model, or a list of them, for audits that compare two.
    """
    sources = SourceTables(rows, id, reference)
    listed = against if isinstance(against, list | tuple) else [against]
    others = [as_model(other) for other in listed if other is not None]
    return list(
        verdicts(as_model(model), results.records(records), solver, timeout, sources, others)
    )


def verdicts(
    model: Model,
    records: Iterable[Any],
    solver: str,
    timeout: float | None,
    sources: SourceTables,
    others: Sequence[Model] = (),
) -> Iterator[Verdict]:
    with open_verifier(model, solver, timeout, sources) as verifier:
        table = None if verifier.roster is None else verifier.roster.scored.rows
        compared, settings = [other.record for other in others], Settings(solver, timeout=timeout)
        auditing = AuditVerifier(model.record, compared, statement, settings, table)
        kinds = set()
        for record in records:
            judge = auditing if is_audit(record) else verifier
            kinds.add(type(judge))
            yield judge.verdict(record)
        only_audits = kinds == {AuditVerifier}  # which have no record for each row
        if verifier.roster is not None and not only_audits:
            yield from verifier.roster.missing()


@contextmanager
def open_verifier(
    model: Model, solver: str | None, timeout: float | None, sources: SourceTables
) -> Iterator[Verifier]:
    """A verifier that starts the solver when a record first needs it, if it is given one."""
    started: list[tuple[ModelRecord, Resolver]] = []

    def solve(own: ModelRecord, record: Explanation) -> list[str]:
        """`own` is the model, or else the model over a certificate's domain."""
        assert solver is not None
        for known, resolver in started:
            if known is own:
                return resolver.check(record)
        loaded = model if own is model.record else Model(own)
        resolver = _resolver(loaded, stack.enter_context(Engine(loaded.problem, solver)), timeout)
        started.append((own, resolver))
        return resolver.check(record)

    with ExitStack() as stack:
        roster, recounter = _roster(model, sources), _recounter(model, sources)
        yield Verifier(model.record, None if solver is None else solve, roster, recounter)


def _resolver(model: Model, engine: Engine, timeout: float | None) -> Resolver:
    names = names_of(model)
    return Resolver(engine, partial(_read_row, model), names.find, timeout)


def _read_row(model: Model, values: list[Value]) -> Rows:
    return tables.read_one(dict(zip(model.features, values, strict=True)), model.layout)


def _roster(model: Model, sources: SourceTables) -> Roster | None:
    if sources.rows is None:
        if sources.id is not None:
            raise UsageError("`id=` names a column of the table that was explained; add `rows=`")
        return None
    with naming("`rows=`"):
        rows = tables.read_whole(sources.rows, model.layout.with_id(sources.id))
    scored = ScoredRows(Predictor(model.problem), rows)
    return Roster(scored, names_of(model, rows).find)


def _recounter(model: Model, sources: SourceTables) -> Recounter | None:
    if sources.reference is None:
        return None
    with naming("`reference=`"):
        rows = tables.read_whole(sources.reference, model.layout)
    reference = read_reference(rows, model, for_ranks=False)
    names = names_of(model, rows)
    return Recounter(Predictor(model.problem), reference, partial(_read_row, model), names.find)
