"""What the reasons of a batch have in common, for each decision."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from typing import Any, NamedTuple

from xenc import numerals
from xenc.extras import optional
from xenc.rendering import phrases
from xenc.rendering.reasons import Importance, ranked
from xenc_schemas.base import Value
from xenc_schemas.result import Explanation

_SETS_SHOWN = 5


class ReasonCount(NamedTuple):
    """In how many of a decision's rows a feature or phrase `appears`, and ranks `first`."""

    reason: str
    code: str | None
    appears: int
    first: int


class SetCount(NamedTuple):
    """Some reasons, and how many rows have just those, in any order."""

    reasons: tuple[str, ...]
    rows: int

    @property
    def words(self) -> str:
        return " + ".join(self.reasons) or "(no features)"


class DecisionSummary(NamedTuple):
    """Both lists start with the commonest. A regression has one, whose `prediction` is None.

    The counts are of the `rows` that have a reason. `unexplained` more got the decision too.
    """

    prediction: Value
    rows: int
    reasons: list[ReasonCount]
    sets: list[SetCount]
    unexplained: int = 0

    @property
    def title(self) -> str:
        rows = _rows(self.rows)
        if self.unexplained:
            rows += f" with a reason, and {self.unexplained:,} without"
        if self.prediction is None:
            return f"All predictions ({rows})"
        return f"Predicted {numerals.value(self.prediction)} ({rows})"

    @property
    def commonest_sets(self) -> list[SetCount]:
        return self.sets[:_SETS_SHOWN]

    def share(self, count: int) -> str:
        if 0 < count / self.rows < 0.005:
            return "<1%"
        if 0.995 <= count / self.rows < 1:
            return ">99%"
        return f"{count / self.rows:.0%}"


class Summary(dict[Value, DecisionSummary]):
    """Each decision's summary, by its prediction. It prints as tables, and renders in notebooks."""

    def to_frame(self) -> Any:
        """A pandas frame, with a line for each decision and reason."""
        lines = [
            (own.prediction, own.rows, *count) for own in self.values() for count in own.reasons
        ]
        columns = ["prediction", "rows", *ReasonCount._fields]
        return optional("pandas", "tables").DataFrame(lines, columns=columns)

    def __str__(self) -> str:
        return "\n\n".join("\n".join(_text_lines(own)) for own in self.values())

    def _repr_html_(self) -> str:
        return "".join(map(_html, self.values()))


def gives_reason(record: Explanation) -> bool:
    """Whether the record counts in a summary."""
    if record.status in phrases.UNPROVED:
        return False
    return bool(record.features) or record.status in ("proved", "measured")


def summarise(records: Sequence[Explanation], importance: Importance | None) -> Summary:
    """A row that the model does not accept has no decision, and is left out."""
    is_regression = any(map(phrases.is_regression, records))
    by_decision: dict[Value, list[Explanation]] = defaultdict(list)
    for record in records:
        if record.prediction is not None:
            by_decision[None if is_regression else record.prediction].append(record)
    return Summary(
        (prediction, _of_decision(prediction, by_decision[prediction], importance))
        for prediction in sorted(by_decision, key=lambda own: -len(by_decision[own]))
    )


def _of_decision(
    prediction: Value, records: list[Explanation], importance: Importance | None
) -> DecisionSummary:
    appears, first, sets = Counter[str](), Counter[str](), Counter[frozenset[str]]()
    codes: dict[str, str | None] = {}
    explained = [record for record in records if gives_reason(record)]
    for record in explained:
        # The counts need no values in words, which are slow to make.
        reasons = ranked(record, record.features, importance)
        listed = [reason.phrase for reason in reasons]
        appears.update(listed)
        first.update(listed[:1])
        sets[frozenset(listed)] += 1
        codes.update((reason.phrase, reason.code) for reason in reasons)
    order = sorted(appears, key=lambda phrase: (-appears[phrase], -first[phrase], phrase))
    place = {phrase: index for index, phrase in enumerate(order)}
    return DecisionSummary(
        prediction,
        len(explained),
        [ReasonCount(phrase, codes[phrase], appears[phrase], first[phrase]) for phrase in order],
        [SetCount(tuple(sorted(own, key=place.__getitem__)), n) for own, n in sets.most_common()],
        len(records) - len(explained),
    )


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def _text_lines(summary: DecisionSummary) -> Iterator[str]:
    yield summary.title
    if not summary.rows:
        return
    yield "  appears  first  reason"
    for own in summary.reasons:
        yield f"  {summary.share(own.appears):>7}  {summary.share(own.first):>5}  {own.reason}"
    yield "  commonest sets:"
    for common in summary.commonest_sets:
        yield f"  {summary.share(common.rows):>7}  {common.words}"


def _html(summary: DecisionSummary) -> str:
    def table(header: tuple[str, ...], lines: Iterable[tuple[str, ...]]) -> str:
        head = "".join(f"<th>{title}</th>" for title in header)
        body = ("".join(f"<td>{escape(cell)}</td>" for cell in line) for line in lines)
        return f"<table><tr>{head}</tr>{''.join(f'<tr>{line}</tr>' for line in body)}</table>"

    share = summary.share
    counts = ((own.reason, share(own.appears), share(own.first)) for own in summary.reasons)
    sets = ((own.words, share(own.rows)) for own in summary.commonest_sets)
    tables = table(("reason", "appears", "first"), counts) + table(("commonest sets", "rows"), sets)
    return f"<div><b>{escape(summary.title)}</b>{tables}</div>"
