"""One HTML page for a batch of explanations."""

import math
import statistics
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from xenc import numerals, pages, results, tables
from xenc.importances import Importances
from xenc.model import Model, PathLike, as_model
from xenc.rendering import phrases
from xenc.rendering.reasons import count_reasons
from xenc.rules import names_of
from xenc.summaries import gives_reason, summarise
from xenc.verifying import SourceTables, open_verifier
from xenc.wording import read_wording
from xenc_encoder.files import write_file
from xenc_encoder.overwriting import paths_among, refuse_replacing
from xenc_runner.verify import stated
from xenc_runner.verify.checker.semantics import Refusal
from xenc_runner.verify.verdicts import Verifier
from xenc_schemas.domain import Limits
from xenc_schemas.errors import TableError, UsageError
from xenc_schemas.model import Decision
from xenc_schemas.ranges import Range
from xenc_schemas.result import Explanation, Verdict

_LARGEST_DRAWN = 1e30


class _JudgedRecord(NamedTuple):
    """A record, the fields that it states, and what verifying found."""

    record: Explanation
    fields: list[str]
    verdict: Verdict

    @property
    def verified(self) -> bool:
        return self.verdict.verdict in ("certified", "re-solved", "recounted")

    @property
    def status(self) -> str:
        """The status as the page shows it. Only a verified record is called proved."""
        if "status" not in self.fields:
            return "no status"
        if self.verified:
            return self.record.status
        return f"stated as {self.record.status}"


def report(
    model: Any,
    records: Any,
    path: PathLike | None = None,
    *,
    verify: bool = False,
    rows: tables.Table | None = None,
    id: str | None = None,
    reference: tables.Table | None = None,
    wording: tables.Table | None = None,
) -> str:
    """Make one self-contained HTML page for some records, and return its text.

    Certificates are always checked, and the page marks the records that were not verified. A
    record that fails, or that is for another model, raises TableError.

    Args:
        model: A `Model`, or anything that `xenc.load` reads.
        records: A result file, or records or mappings in memory.
        path: Where to write the page as well.
        verify: Also solve again the records that have no certificate.
        wording: Phrases for the features, which replace the records' own.

    `rows`, `id` and `reference` are those of `xenc.verify`.
    """
    loaded = as_model(model)
    if path is not None:
        refuse_replacing(
            Path(path), [*loaded.inputs, *paths_among(records, rows, reference, wording)]
        )
    names = names_of(loaded)
    words = None if wording is None else read_wording(wording, names, loaded.layout.dialect)
    solver = "native" if verify else None
    with open_verifier(loaded, solver, None, SourceTables(rows, id, reference)) as verifier:
        entries = _read(records, verifier)
    if words is not None:
        entries = [entry._replace(record=words.apply(entry.record)) for entry in entries]
    page = _page(loaded, entries, solved_again=verify)
    if path is not None:
        write_file(Path(path), page)
    return page


def _read(records: Any, verifier: Verifier) -> list[_JudgedRecord]:
    source = records if tables.is_path(records) else "the results"
    entries = []
    for number, data in enumerate(results.records(records), 1):
        if stated.is_summary(data):
            continue
        try:
            given = stated.read(data)
        except Refusal as cause:
            raise TableError(
                f"{source}: record {number}: {cause}; give the records that explain wrote"
            ) from None
        try:
            verdict = verifier.judge(given)
        except Refusal as cause:
            raise TableError(f"{source}: record {number} is refused: {cause}") from None
        # A certificate may be large, and the table may have given the row its id.
        record = msgspec.structs.replace(given.record, certificate=None, id=verdict.id)
        entries.append(_JudgedRecord(record, given.fields, verdict))
    if not entries:
        raise TableError(f"{source}: there are no records; give the records that explain wrote")
    missing = next(iter(verifier.roster.missing()), None) if verifier.roster else None
    if missing is not None:
        raise TableError(f"{source}: {phrases.row_name(missing.row, missing.id)} has no record")
    return entries


def _page(model: Model, entries: list[_JudgedRecord], *, solved_again: bool) -> str:
    records = [entry.record for entry in entries]
    reasons = [record for record in records if gives_reason(record)]
    sizes = [count_reasons(record) for record in reasons]
    precisions = [record.precision or 0 for record in reasons if phrases.is_measured(record)]
    is_worded = any(record.wording for record in records)
    importance = Importances(model.record, names_of(model))
    proved = [record for record in records if record.kind != "principal"]
    shown = list(dict.fromkeys(name for record in records for name in record.features))
    positions = {name: position for position, name in enumerate(shown)}
    measure, pairs = _guarantees(reasons)
    decision = model.record.decision
    return pages.render(
        "report.html",
        data={
            "rows": [_card(entry, decision, positions) for entry in entries],
            "extents": _extents(model, shown, records),
            "sizes": Counter(sizes),
            "counted": "reasons" if precisions or is_worded else "features",
            "precisions": Counter(min(int(20 * share), 19) for share in precisions),
            "measure": measure,
            "pairs": pairs,
        },
        source=model.record.source,
        domains=sorted({record.domain or "not stated" for record in proved}),
        widened=sum(bool(record.widened) for record in records),
        statuses=Counter(entry.status for entry in entries).most_common(),
        verdicts=Counter(entry.verdict.verdict for entry in entries),
        solved_again=solved_again,
        unnamed=sum(not entry.verified and entry.record.model is None for entry in entries),
        mean_size=f"{sum(sizes) / max(len(sizes), 1):.1f}",
        mean_precision=numerals.percent(statistics.fmean(precisions)) if precisions else None,
        counted=sorted({phrases.counted(own) for own in reasons if phrases.is_measured(own)}),
        any_proved=bool(proved),
        feature_count=len(model.features),
        decisions=summarise(records, importance).values(),
        by_importance=any(record.features and record.effects is None for record in reasons),
    )


def _guarantees(records: list[Explanation]) -> tuple[str, list[list[float]]]:
    """What the chart measures, and its points: each row's own figure and the guaranteed one."""
    measure, pairs = "confidence", _drawn([(r.probability, r.confidence) for r in records])
    if not pairs:
        measure, pairs = "score", _drawn([(r.score, r.mct) for r in records])
    return measure, pairs


def _drawn(pairs: list[tuple[object, object]]) -> list[list[float]]:
    return [
        [float(f"{own:.4g}"), float(f"{least:.4g}")]
        for own, least in pairs
        if isinstance(own, float) and isinstance(least, float) and math.isfinite(own + least)
    ]


def _finite(value: object) -> float | None:
    if isinstance(value, int | float) and abs(value) < 1e308:
        return float(value)
    return None


def _card(entry: _JudgedRecord, decision: Decision, positions: dict[str, int]) -> list[Any]:
    """One record as the page's script takes it."""
    record = entry.record
    title = f"Row {record.row}:" if "row" in entry.fields else "A row:"
    if record.id is not None:
        title += f" id {numerals.value(record.id)},"
    if record.prediction is not None:
        title += f" predicted {numerals.value(record.prediction)}"
    try:
        summary = phrases.introduction(record, decision)
        if record.probability is not None and record.features:
            summary = f"The row's confidence is {numerals.percent(record.probability)}. {summary}"
        if phrases.is_measured(record):
            bars, ranks = [], _ranks(record)
        else:
            bars, ranks = _bars(record, positions), []
    except (ArithmeticError, ValueError) as cause:
        raise TableError(f"the record of row {record.row} is malformed ({cause})") from None
    if not entry.verified:
        summary = f"The record says: {summary}"
    return [title, entry.status, _verification(entry), summary, bars, ranks, _notes(entry)]


def _bars(record: Explanation, positions: dict[str, int]) -> list[list[Any]]:
    """A line for each feature. A reason's phrase stands before the first of its features."""
    values = dict(zip(record.features, record.values, strict=True))
    bars = []
    for reason in phrases.reasons(record):
        lead = f"{reason.heading}: " if reason.is_worded else ""
        for name, words in zip(reason.features, reason.conditions, strict=True):
            bars.append(
                [lead + words, positions[name], _finite(values[name]), *_marks(record, name)]
            )
            lead = "and " if reason.is_worded else ""
    return bars


def _ranks(record: Explanation) -> list[list[Any]]:
    """A line for each measured reason: its words, and its effect if the record has one."""
    effects = dict(zip(record.features, record.effects or (), strict=False))
    return [[str(own), _finite(effects.get(own.features[0]))] for own in phrases.reasons(record)]


def _verification(entry: _JudgedRecord) -> str:
    return entry.verdict.verdict if entry.verified else "not verified"


def _notes(entry: _JudgedRecord) -> str:
    notes = [phrases.widening(entry.record), phrases.limits(entry.record.limits, most=None)]
    notes += phrases.recourse(entry.record)
    if entry.record.kind == "principal":
        notes.append(entry.record.message or "")
    if entry.verified:
        notes.append(entry.verdict.message or "")
    if entry.verdict.unchecked:
        notes.append(f"not checked: {', '.join(entry.verdict.unchecked)}")
    return "; ".join(filter(None, notes))


def _marks(record: Explanation, name: str) -> list[float | None]:
    """What a bar shows sources the row's value: a range's two ends, or else a counterfactual."""
    if record.ranges is not None:
        allowed = Range.from_stated(record.ranges[name])
        if allowed.categories is None:
            return [_finite(allowed.low), _finite(allowed.high)]
    if record.kind == "contrastive" and record.witness is not None:
        moved = _finite(record.witness[name])
        if moved is not None:
            return [None, None, moved]
    return []


def _extents(model: Model, shown: list[str], records: list[Explanation]) -> list[list[Any] | None]:
    """For each name, the ends of its bar and their labels, or None if it has no bar."""
    names = names_of(model)
    seen: dict[str, list[float | None]] = {name: [] for name in shown}
    for record in records:
        for name, own in zip(record.features, record.values, strict=True):
            seen[name].append(_finite(own))
    extents: list[list[Any] | None] = []
    for name in shown:
        try:
            feature = model.record.features[names.find(name)]
        except UsageError as cause:
            if model.record.named:
                raise TableError(f"the results are for another model: {cause}") from None
            extents.append(None)
            continue
        if feature.categories is None:
            limits = model.record.domain.get(feature.name, Limits())
            extents.append(_extent(limits, [*feature.cuts[:1], *feature.cuts[-1:], *seen[name]]))
        else:
            extents.append(None)
    return extents


def _extent(limits: Limits, marks: list[float | None]) -> list[Any] | None:
    """A bar spans the domain, whose ends are labelled from inside, or else the marks on it."""
    low, high = _finite(limits.low), _finite(limits.high)
    known = [n for n in (*marks, low, high) if n is not None and abs(n) < _LARGEST_DRAWN]
    if not known:
        return None
    margin = (max(known) - min(known)) / 12 or 1
    return [
        min(known) - margin if low is None else low,
        max(known) + margin if high is None else high,
        "\u2212\u221e" if low is None else numerals.rounded(low, 6, up=True),
        "\u221e" if high is None else numerals.rounded(high, 6, up=False),
    ]
