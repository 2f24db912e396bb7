"""Records as lines for a terminal."""

import shutil
import sys
from collections import Counter
from collections.abc import Iterator, Sequence

from xenc import numerals
from xenc.rendering import phrases
from xenc_schemas.model import Decision
from xenc_schemas.result import AnyRecord, Attribution, Explanation, Prediction, Verdict

_LEAST_ID_WIDTH = 10


def printable(text: str) -> str:
    """The text with its control characters escaped, so that the terminal does not obey them."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def aligned(rows: Sequence[Sequence[object]]) -> str:
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


class Printer:
    """A table whose columns are set by its first record, so that rows can stream."""

    def __init__(self, decision: Decision) -> None:
        self.label_width = max([10, *(len(printable(str(label))) for label in decision.classes)])
        if decision.task == "regression":
            self.label_width += 2
        self.decision = decision
        self.has_probabilities = decision.link != "none" and decision.task != "regression"
        self.mct_width = 20 if decision.reject or decision.task == "regression" else 10
        self.width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 10**9
        self.started = False
        self.id_width = 0  # until a first batch has ids

    def prepare(self, batch: Sequence[AnyRecord], *, with_ids: bool) -> None:
        """Make room for the ids of the first batch."""
        if with_ids and not self.started:
            self.id_width = max([_LEAST_ID_WIDTH, *(len(_id(record)) for record in batch)])

    def lines(self, record: AnyRecord) -> Iterator[str]:
        if isinstance(record, Attribution):
            yield from _attribution(record)
        elif isinstance(record, Verdict):
            yield printable(_verdict(record))
        else:
            columns = self._columns(record)
            if not self.started:
                self.started = True
                last = "score" if isinstance(record, Prediction) else "reason"
                yield "".join(title.ljust(width + 2) for title, width, _ in columns) + last
            lead = "".join(printable(cell).ljust(width) + "  " for _, width, cell in columns)
            if isinstance(record, Prediction):
                yield lead + printable(_scores(record))
            else:
                yield from self._reason(lead, record)

    def _columns(self, record: Prediction | Explanation) -> list[tuple[str, int, str]]:
        label = record.prediction
        shown = ""
        if label is not None:
            shown = f"{label:.7g}" if isinstance(label, float) else str(label)
        columns = [("row", 5, str(record.row)), ("prediction", self.label_width, shown)]
        if self.id_width:
            columns.insert(1, ("id", self.id_width, _id(record)))
        if self.has_probabilities:
            columns.append(("own", 6, _percent(record.probability)))
        if isinstance(record, Explanation) and record.kind == "principal":
            precision, base = _percent(record.precision), _percent(record.base)
            return [*columns, ("precision", 9, precision), ("base", 6, base)]
        if self.has_probabilities and isinstance(record, Explanation):
            columns.append(("guaranteed", 10, phrases.confidence(record)))
        if isinstance(record, Explanation):
            columns.append(("MCT", self.mct_width, phrases.mct(record, self.decision)))
        return columns

    def _reason(self, lead: str, record: Explanation) -> Iterator[str]:
        first, *rest = map(printable, phrases.items(record) or [phrases.reason(record)])
        line = lead + printable(phrases.lead(record)) + first
        for words in rest:
            if len(line) + len(words) + 3 > self.width:
                yield line + ","
                line = " " * len(lead) + words
            else:
                line += ", " + words
        yield line
        yield from ("       " + printable(note) for note in _notes(record))


def _id(record: AnyRecord) -> str:
    return "" if record.id is None else printable(numerals.value(record.id))


def _verdict(record: Verdict) -> str:
    subject = phrases.row_name(record.row, record.id)
    if record.row is None and record.id is not None:  # an audit has a name, and no row
        subject = str(record.id)
    line = f"{subject}: {record.verdict}"
    if record.message:
        line += f": {record.message}"
    if record.unchecked:
        line += f" (not checked: {', '.join(record.unchecked)})"
    return line


def _scores(record: Prediction) -> str:
    if record.message:
        return f"error: {record.message}"
    scores = record.score if isinstance(record.score, list) else [record.score]
    return ", ".join(f"{score:.6g}" for score in scores)


def _percent(probability: float | None) -> str:
    return "" if probability is None else numerals.percent(probability)


def _notes(record: Explanation) -> Iterator[str]:
    if record.sufficient is not None:
        minimal = {True: "and minimal", False: "but not minimal", None: "and perhaps minimal"}
        found = f"sufficient {minimal[record.minimal]}" if record.sufficient else "NOT sufficient"
        yield f"the given reason is {found}"
    if record.witness is not None and record.kind not in ("contrastive", "recourse"):
        yield "counterexample: " + ", ".join(
            f"{name} = {numerals.value(value)}" for name, value in record.witness.items()
        )
    lists = (
        (record.redundant, "each could be dropped"),
        (record.undecided, "not shown to be needed"),
        (record.added, "added"),
        (record.removed, "removed"),
    )
    yield from (f"{what}: {', '.join(names)}" for names, what in lists if names)
    yield from phrases.caveats(record)
    if record.coverage is not None:
        yield f"rows covered: {record.coverage}"
    if record.cost is not None and record.kind != "recourse":
        yield f"cost: {numerals.rounded(record.cost, 6, up=True)}"
    if record.lower_bound is not None and record.kind != "recourse":
        yield f"no reason is under: {numerals.rounded(record.lower_bound, 6, up=False)}"
    if record.status == "measured" and record.message:
        yield record.message
    if record.status in ("unfinished", "unknown", "infeasible", "error"):
        # With no features, the message has been printed in place of the reason.
        message_shown = not record.features and record.status in ("infeasible", "error")
        yield record.status if message_shown else f"{record.status}: {record.message}"


def _attribution(record: Attribution) -> Iterator[str]:
    so_far = "" if record.status == "proved" else " so far; there may be more"
    counts = f"{record.abductive} abductive and {record.contrastive} contrastive"
    yield f"\n{counts} explanations{so_far}."
    if record.limits:
        yield printable(f"This {phrases.limits(record.limits)}.")
    shares = sorted(record.relevant, key=lambda name: -record.attribution[name])
    rows = [
        (
            name,
            "every one" if name in record.necessary else "some",
            f"{record.attribution[name]:.1%}",
        )
        for name in shares
    ]
    yield aligned([("feature", "is in", "share"), *rows])
    if record.irrelevant:
        yield printable(f"In none: {', '.join(record.irrelevant)}.")


def tally(statuses: Counter[str]) -> str:
    return ", ".join(f"{count} {status}" for status, count in statuses.most_common())
