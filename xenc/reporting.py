"""One HTML page for a batch of explanations."""

import math
from collections import Counter
from pathlib import Path
from typing import Any

from xenc import pages, results
from xenc.model import Model, PathLike, as_model
from xenc.rules import Names
from xenc.verifying import as_record
from xenc_encoder.files import write_file
from xenc_runner.verify.checker.semantics import Refusal
from xenc_schemas import phrases
from xenc_schemas.domain import Limits
from xenc_schemas.errors import TableError, UsageError
from xenc_schemas.result import Explanation


def report(model: Any, records: Any, path: PathLike | None = None) -> str:
    """The page's text, also written to `path` if given. `records` are in a file or memory."""
    loaded, read = as_model(model), _read(records)
    reasons = [record for record in read if record.features or record.status == "proved"]
    counts = Counter(name for record in reasons for name in record.features)
    positions = {name: position for position, name in enumerate(counts)}
    chances = [
        [r.probability, r.confidence]
        for r in reasons
        if r.probability is not None and r.confidence is not None
    ]
    scores = [
        [r.score, r.mct] for r in reasons if isinstance(r.score, float) and isinstance(r.mct, float)
    ]
    data = {
        "rows": [_row(record, positions) for record in read],
        "extents": [_extent(loaded, name, reasons) for name in counts],
        "sizes": Counter(len(record.features) for record in reasons),
        "measure": "confidence" if chances else "score",
        "pairs": [[float(f"{number:.4g}") for number in pair] for pair in chances or scores],
    }
    page = pages.render(
        "report.html",
        data=data,
        source=loaded.record.source,
        domains=sorted({record.domain or loaded.domain for record in read}),
        statuses=Counter(record.status for record in read).most_common(),
        mean_size=f"{counts.total() / max(len(reasons), 1):.1f}",
        feature_count=len(loaded.features),
        frequencies=[
            (name, round(100 * count / len(reasons))) for name, count in counts.most_common()
        ],
    )
    if path is not None:
        write_file(Path(path), page)
    return page


def _read(records: Any) -> list[Explanation]:
    read = []
    source = records if isinstance(records, str | Path) else "the results"
    for number, data in enumerate(
        results.records([records] if isinstance(records, Explanation) else records), 1
    ):
        try:
            if not (isinstance(data, dict) and "attribution" in data):
                read.append(
                    as_record({**data, "certificate": None} if isinstance(data, dict) else data)
                )
                _row(read[-1], dict.fromkeys(read[-1].features, 0))
        except (Refusal, ArithmeticError, LookupError, TypeError, ValueError) as cause:
            raise TableError(
                f"{source}: record {number}: {cause}; give the output of `xenc explain`"
            ) from None
    if not read:
        raise TableError(f"{source}: there are no records; give the output of `xenc explain`")
    return read


def _number(value: object) -> float | None:
    return float(value) if isinstance(value, int | float) else None


def _row(record: Explanation, positions: dict[str, int]) -> list[Any]:
    conditions = []
    for words, name, own in zip(record.conditions, record.features, record.values, strict=True):
        drawn: list[Any] = [words, positions[name], _number(own)]
        if record.ranges is not None and "low" in record.ranges[name]:
            drawn += [record.ranges[name]["low"], record.ranges[name]["high"]]
        elif (
            record.kind == "contrastive"
            and (moved := _number((record.witness or {})[name])) is not None
        ):
            drawn += [None, None, moved]
        conditions.append(drawn)
    return [
        f"Row {record.row}: predicted {phrases.value(record.prediction)}",
        record.status,
        _summary(record),
        conditions,
    ]


def _summary(record: Explanation) -> str:
    if not record.features:
        return phrases.reason(record)
    if record.status == "refuted":
        return "These values do not force the prediction:"
    if record.status == "unknown":
        return "It is not known whether these values force the prediction:"
    if record.kind == "contrastive":
        return "The decision no longer stands if these change:"
    own = (
        ""
        if record.probability is None
        else f"The row's confidence is {phrases.percent(record.probability)}. "
    )
    covers = "" if record.coverage is None else f" ({record.coverage} rows of the table)"
    promise = phrases.guarantee(record)
    promised = promise and f", with {promise}"
    return f"{own}Every case like this{covers} gets the same decision{promised}:"


def _extent(model: Model, name: str, records: list[Explanation]) -> list[Any] | None:
    """The ends of a numeric feature's bar, and their labels."""
    try:
        feature = model.record.features[Names(model.record.features, model.features).find(name)]
    except UsageError as cause:
        if model.record.named:
            raise TableError(f"the results are for another model: {cause}") from None
        return None
    if feature.categories is not None:
        return None
    limits = model.record.domain.get(feature.name, Limits())
    seen = [_number(r.values[r.features.index(name)]) for r in records if name in r.features]
    known = [
        n
        for n in (*feature.cuts[:1], *feature.cuts[-1:], *seen, limits.low, limits.high)
        if n is not None and abs(n) < 1e30
    ]
    if not known:
        return None
    margin = (max(known) - min(known)) / 12 or 1
    low = min(known) - margin if limits.low is None else limits.low
    high = max(known) + margin if limits.high is None else limits.high
    ends = ((limits.low, "\u2212\u221e"), (limits.high, "\u221e"))
    return [
        low,
        high,
        *(sign if end is None or math.isinf(end) else f"{end:.6g}" for end, sign in ends),
    ]
