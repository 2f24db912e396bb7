"""A record in plain words. The terminal, `str`, notebooks and the report all use these."""

import math
from collections.abc import Mapping
from itertools import islice

from xenc import conditions as grammar
from xenc.numerals import digits_between, percent, rounded, shortened, value
from xenc.rendering import steps
from xenc.rendering.reasons import Importance, Reason, ranked
from xenc_schemas.base import Value
from xenc_schemas.claim import DOWN, UP
from xenc_schemas.model import Decision
from xenc_schemas.ranges import Range, StatedRange
from xenc_schemas.result import Explanation, plans_of

_RANGE_LEEWAY = 1e-3  # the share of a range that its printed ends may give up
_LIMITS_SHOWN = 4  # in a line of text; the record has them all
#: The statuses of a record whose features are not known to suffice.
UNPROVED = ("refuted", "unknown", "error")


def conditions(record: Explanation) -> list[str]:
    """The reason, a feature at a time."""
    if record.kind == "recourse":
        plans = plans_of(record)
        return steps.steps(plans[0], record.wording) if plans else []
    return [
        _condition(record, name, own)
        for name, own in zip(record.features, record.values, strict=True)
    ]


def _condition(record: Explanation, name: str, own: Value) -> str:
    if record.kind == "contrastive" and record.witness is not None:
        return f"{name} from {value(own)} to {value(record.witness[name])}"
    if record.ranges is None:
        return grammar.value_words(name, own)
    allowed = Range.from_stated(record.ranges[name])
    if record.status not in UNPROVED:  # part of a refuted rule may hold, so that stays whole
        allowed = _with_short_ends(allowed, own)
    return grammar.range_words(name, allowed)


def _with_short_ends(allowed: Range, own: Value) -> Range:
    """A range just inside this one, with short decimals for ends, that still holds the row."""
    if allowed.categories is not None or not isinstance(own, int | float):
        return allowed

    def inward(end: float, *, up: bool) -> float:
        if math.isinf(end):
            return end
        width = allowed.high - allowed.low
        size = width if math.isfinite(width) else abs(end)
        return float(shortened(end, min(size * _RANGE_LEEWAY, abs(own - end)), up=up))

    low, high = inward(allowed.low, up=True), inward(allowed.high, up=False)
    return Range(low, high, missing=allowed.missing)


def reasons(record: Explanation, importance: Importance | None = None) -> list[Reason]:
    return ranked(record, conditions(record), importance)


def items(record: Explanation) -> list[str]:
    """The conditions as a reader gets them: in the record's wording and rank, if it has those."""
    if record.wording is None and record.effects is None:
        return conditions(record)
    return [str(own) for own in reasons(record)]


def lead(record: Explanation) -> str:
    """What stands before the first of a record's items, in a line of text."""
    if record.kind == "recourse" and record.features:
        return f"to get {steps.aim(record, plans_of(record)[0])}: "
    return "change " if record.kind == "contrastive" and record.features else ""


def reason(record: Explanation) -> str:
    words = ", ".join(items(record))
    if record.status in ("infeasible", "error") and not words:
        return record.message or record.status
    if record.kind == "recourse":
        return f"{lead(record)}{words}" if words else steps.without_steps(record)
    if record.kind == "contrastive":
        return f"{lead(record)}{words}" if words else "no change was found in time"
    if record.status in UNPROVED:
        return words or "no features"
    if is_measured(record) and not words:
        return f"no reason is given: {_precision_words(record, 'anyway')}"
    if record.limits and not words:
        return "the decision survives every change within the limits"
    return words or "holds whatever the features are"


def is_regression(record: Explanation) -> bool:
    sides = {(atom.plus, atom.minus) for atom in record.claim or ()}
    return isinstance(record.prediction, float) and sides == {UP, DOWN}


def _bounds_leads(record: Explanation) -> bool:
    """Whether its threshold is on leads over other classes.

    Such bounds suffice for a confidence, but a case that misses one may still have the confidence.
    """
    beyond_class = (atom for atom in record.claim or () if not atom.library)
    return any(atom.plus is not None and atom.minus is not None for atom in beyond_class)


def is_measured(record: Explanation) -> bool:
    return record.kind == "principal" and record.precision is not None


def counted(record: Explanation) -> str:
    """What the reference rows do that count toward a measured record's precision."""
    if is_regression(record):
        return "get a prediction as close as was asked"
    if record.least_probability is not None:
        return f"get the same decision at a probability of {record.least_probability} or more"
    if record.claim is not None:
        return "get the same decision and meet its threshold"
    return "get the same decision"


def _precision_words(record: Explanation, when: str) -> str:
    """The record's precision in words."""
    return f"{percent(record.precision or 0)} of the reference rows {counted(record)} {when}"


def effect(record: Explanation) -> str:
    """What a contrastive record's change achieves."""
    if record.claim is None:
        return "the decision changes"
    if is_regression(record):
        return "the prediction moves further than was allowed"
    if _bounds_leads(record):
        return (
            "a lead over another class falls below its bound, "
            "though the decision and its probability may stand"
        )
    return "the threshold is no longer met, though the decision may stand"


def introduction(record: Explanation, decision: Decision | None = None) -> str:
    """The sentence that leads a list of the record's conditions."""
    if not record.features:
        return reason(record)
    if record.kind == "recourse":
        best = "The cheapest" if record.status == "proved" else "One"
        return f"{best} way to get {steps.aim(record, plans_of(record)[0])} takes these steps:"
    if record.kind == "contrastive":
        return f"With these changes {effect(record)}:"
    if is_measured(record):
        base = "" if record.base is None else f", against {percent(record.base)} without them"
        return f"{_precision_words(record, 'with these values')}{base}:"
    aim = "the prediction" if record.claim is None else "the prediction and its threshold"
    outcome = "gets the same decision"
    if is_regression(record):
        aim, outcome = "a prediction that close", "gets a prediction as close as was asked"
    elif _bounds_leads(record):
        aim = "the prediction and the bounds on its leads over other classes"
    if record.status == "refuted":
        return f"These conditions do not force {aim}:"
    if record.status in UNPROVED:
        return f"It is not known whether these conditions force {aim}:"
    if promise := guarantee(record, decision):
        outcome += f", with {promise}"
    cases = "Every case like this"
    if record.limits:
        cases = "Within the limits, every case like this"
    if record.coverage is not None:
        return f"{cases} ({record.coverage} rows of the table) {outcome}:"
    return f"{cases} {outcome}:"


def mct(record: Explanation, decision: Decision | None = None) -> str:
    """The worst score, rounded to the worse side, or in full if that side is not known."""
    worst = record.mct
    if worst is None:
        return ""
    if isinstance(worst, list):
        lowest, highest = worst
        digits = digits_between(lowest, highest)
        return f"{rounded(lowest, digits, up=False)} to {rounded(highest, digits, up=True)}"
    if isinstance(record.score, list):  # a lead over the other classes
        return rounded(worst, up=False)
    if decision is not None:
        is_lower_class = decision.task == "binary" and record.prediction == decision.classes[0]
        return rounded(worst, up=is_lower_class)
    if record.score is None or worst == record.score:
        return value(worst)
    return rounded(worst, up=worst > record.score)


def confidence(record: Explanation) -> str:
    """The least probability that the reason allows, rounded down."""
    if record.confidence is None:
        return ""
    # Only a unanimous vote is certain. A logistic or a softmax reaches 1 by rounding alone.
    if record.confidence == 1 and record.mct not in (0, 1):
        return percent(math.nextafter(1, 0))
    return percent(record.confidence)


def guarantee(record: Explanation, decision: Decision | None = None) -> str:
    if is_measured(record):
        return f"precision {percent(record.precision or 0)}"
    if record.confidence is not None:
        return f"confidence at least {confidence(record)}"
    if isinstance(record.mct, list):
        return f"score within {mct(record)}"
    if record.mct is not None:
        return f"worst score {mct(record, decision)}"
    return ""


def widening(record: Explanation) -> str:
    """Where the domain was stretched to hold the row, if anywhere."""
    if not record.widened:
        return ""
    return f"domain widened for: {', '.join(record.widened)}"


def limits(stated: Mapping[str, StatedRange] | None, most: int | None = _LIMITS_SHOWN) -> str:
    """The limits near a row within which a proof holds, if it has any."""
    if not stated:
        return ""
    shown = islice(stated.items(), most)
    words = ", ".join(grammar.range_words(name, Range.from_stated(own)) for name, own in shown)
    if most is not None and len(stated) > most:
        words += f", and {len(stated) - most} more"
    return f"considers only cases within limits near this row: {words}"


def recourse(record: Explanation) -> list[str]:
    """The cost, the alternatives and the terms of a record that has them."""
    if record.terms is None:
        return []
    return [*steps.notes(record), *filter(None, [steps.restrictions(record.terms)])]


def caveats(record: Explanation) -> list[str]:
    """What a reader of the bare conditions would otherwise get wrong."""
    notes = recourse(record)
    if record.kind == "contrastive" and record.features and record.claim is not None:
        notes.append(f"then {effect(record)}")
    has_threshold = record.claim is not None or record.least_probability is not None
    if is_measured(record) and record.features and has_threshold:
        notes.append(f"precision counts the rows that {counted(record)}")
    if record.widened:
        notes.append(widening(record))
    if record.limits:
        notes.append(limits(record.limits))
    if record.avoid and record.kind == "principal":  # a search, which proves no need
        notes.append(f"named only if the search fell short without: {', '.join(record.avoid)}")
    elif record.avoid:
        notes.append(f"named only where needed: {', '.join(record.avoid)}")
    return notes


def row_name(row: int | None, row_id: Value) -> str:
    """Which row a record is about."""
    if row_id is None:
        return f"row {row}"
    return f"row {row} (id {value(row_id)})"


def headline(record: Explanation) -> str:
    notes = ", ".join(filter(None, [record.status, guarantee(record)]))
    return f"{row_name(record.row, record.id)}: {value(record.prediction)} ({notes})"


def sentence(record: Explanation) -> str:
    return "; ".join([f"{headline(record)}: {reason(record)}", *caveats(record)])
