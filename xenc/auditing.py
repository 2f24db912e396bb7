"""Auditing a whole model: what must hold of every input, and not only of some rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from xenc import tables
from xenc.audits import Audit, Audits
from xenc.model import Model, PathLike, as_model
from xenc.properties import Asked, Keywords, PropertyReader
from xenc.rendering.audits import statement
from xenc.rules import FeatureNames, Keep, names_of
from xenc_encoder.overwriting import paths_among
from xenc_runner.audit.auditor import Auditor, Settings
from xenc_runner.audit.exporting import AuditAsk, question_file
from xenc_runner.core.budget import DEFAULT_EFFORT
from xenc_runner.session.rows import Rows
from xenc_schemas.base import Label
from xenc_schemas.errors import UsageError, naming

#: A TOML file, or a list with the keywords of each property.
Spec = PathLike | Sequence[Mapping[str, Any]]


def audit(
    model: Any,
    *,
    when: Keep | None = None,
    then: Label | tuple[float | None, float | None] | None = None,
    ignores: FeatureNames | None = None,
    increasing: FeatureNames | None = None,
    decreasing: FeatureNames | None = None,
    against: Any = None,
    within: float | None = None,
    tau: float | None = None,
    confidence: float | None = None,
    of: Label | None = None,
    spec: Spec | None = None,
    rows: tables.Table | None = None,
    id: str | None = None,
    solver: str = "native",
    effort: float = DEFAULT_EFFORT,
    timeout: float | None = None,
    certify: bool = False,
) -> Audits:
    """Prove or refute properties over the model's whole domain. There is one record for each.

    Args:
        model: A `Model`, or anything that `xenc.load` reads.
        when: Conditions such as "income > 50000 AND region = north". Only cases that meet them
            count.
        then: The class that every case must get. For a regression, a range such as "at most 5".
        ignores: Features whose change alone must never change the prediction.
        increasing: Features, each of which must never lower the score when it is raised.
        decreasing: Features, each of which must never raise the score when it is raised.
        against: Another model of the same raw columns, which must always predict the same.
        within: Bound how far the score may move, in place of comparing predictions.
        tau: With `then`, also stay this far beyond the decision boundary.
        confidence: With `then`, also keep the class's probability at this or more.
        of: Among several classes, the one whose score counts. By default, each one's does.
        spec: A TOML file of named properties, or a list of mappings with these keywords.
        rows: A table, whose rows that fail are listed. The witness is then one of them, or near.
        id: The column that identifies the rows. By default it is a pandas index.
        solver: The built-in search, or another solver by name.
        effort: The most work on each property, in counted units of about a millisecond.
        timeout: Seconds for each property.
        certify: Add a certificate, which `xenc.verify` checks.
    """
    keywords = locals()
    plan = AuditPlan(as_model(model), keywords)
    return plan.collect(list(plan.run(settings_from(keywords))))


def audit_query(
    model: Any,
    *,
    format: Literal["smt2", "mps"] = "smt2",
    ask: AuditAsk = "holds",
    when: Keep | None = None,
    then: Label | tuple[float | None, float | None] | None = None,
    ignores: FeatureNames | None = None,
    increasing: str | None = None,
    decreasing: str | None = None,
    against: Any = None,
    within: float | None = None,
    tau: float | None = None,
    confidence: float | None = None,
    of: Label | None = None,
) -> str:
    """Give one property as the text of a self-contained file for an outside solver.

    Args:
        format: "smt2" or "mps".
        ask: Whether the property "holds", or what its "worst" figure is.

    The other keywords are those of `audit`.
    """
    keywords = locals()
    return AuditPlan(as_model(model), keywords).question(format, ask)


def settings_from(keywords: Keywords) -> Settings:
    for key, unit in (("effort", "units of about a millisecond"), ("timeout", "seconds")):
        own = keywords[key]
        if own is not None and not (isinstance(own, int | float) and own > 0):
            raise UsageError(f"`{key}=` is a positive number of {unit}, not {own!r}")
    effort = keywords["effort"] or DEFAULT_EFFORT
    return Settings(keywords["solver"], effort, keywords["timeout"], keywords["certify"])


class AuditPlan:
    """The properties that some keywords ask for. All are checked before any is searched."""

    def __init__(
        self, model: Model, keywords: Keywords, load_other: Callable[[Any], Model] = as_model
    ) -> None:
        self.model, self.table = model, _table(model, keywords)
        reader = PropertyReader(model, names_of(model, self.table), load_other)
        self.asked = reader.read(keywords, keywords.get("spec"))
        self.auditors = [self._auditor(asked) for asked in self.asked]
        self.models = [model, *(asked.other for asked in self.asked if asked.other is not None)]
        #: The files that were read, which no output may replace.
        self.inputs: list[Path] = [path for own in self.models for path in own.inputs]
        self.inputs += paths_among(keywords.get("spec"), keywords.get("rows"))

    def _auditor(self, asked: Asked) -> Auditor:
        other = None if asked.other is None else asked.other.problem
        if asked.name is None:
            return Auditor(self.model.problem, asked.property, other)
        with naming(repr(asked.name)):
            return Auditor(self.model.problem, asked.property, other)

    def run(self, settings: Settings) -> Iterator[Audit]:
        for asked, auditor in zip(self.asked, self.auditors, strict=True):
            fields = auditor.fields(settings, self.table)
            yield Audit(name=asked.name, property=statement(asked.property), **fields)

    def collect(self, records: Sequence[Audit]) -> Audits:
        distinct = {own.problem.digest: own for own in self.models}
        return Audits(records, list(distinct.values()), self.inputs)

    def worded(self) -> list[tuple[Auditor, str]]:
        return [(auditor, statement(auditor.asked)) for auditor in self.auditors]

    def question(self, kind: str, ask: str) -> str:
        if len(self.auditors) > 1:
            raise UsageError(
                f"a solver file holds one property, and there are {len(self.auditors)}; "
                "ask for one, or write them all as a suite"
            )
        if kind not in ("smt2", "mps") or ask not in ("holds", "worst"):
            raise UsageError("`format=` is smt2 or mps, and `ask=` is holds or worst")
        return question_file(*self.worded()[0], kind, ask)


def _table(model: Model, keywords: Keywords) -> Rows | None:
    if keywords.get("rows") is None:
        if keywords.get("id") is not None:
            raise UsageError("`id=` names a column of a table; add `rows=`")
        return None
    rows = tables.read_whole(keywords["rows"], model.layout.with_id(keywords.get("id")))
    if rows.faults:
        row, fault = min(rows.faults.items())
        raise UsageError(f"`rows=`: row {rows.positions[row]}: {fault}; correct it")
    return rows
