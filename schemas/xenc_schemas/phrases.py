"""A record in plain words."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from html import escape
from typing import TYPE_CHECKING, Any

from xenc_schemas.base import Value

if TYPE_CHECKING:
    from xenc_schemas.result import Explanation


def value(item: Value) -> str:
    if isinstance(item, float):
        return repr(item + 0.0).removesuffix(".0")
    return "missing" if item is None else str(item)


def rounded(number: float, digits: int = 4, *, up: bool) -> str:
    """Few digits, rounded to a chosen side so that a bound stays true."""
    context = Context(digits, ROUND_CEILING if up else ROUND_FLOOR)
    return value(float(context.plus(Decimal(repr(number)))))


def percent(probability: float) -> str:
    return f"{math.floor(probability * 1000 + 1e-9) / 10:.1f}%"


def _end(edge: float, own: Value, spare: float, *, up: bool) -> str:
    """The shortest decimal inside a range that gives up little of it, and none of the row."""
    inner = own if isinstance(own, int | float) else edge
    for digits in range(1, 17):
        text = rounded(edge, digits, up=up)
        if abs(float(text) - edge) <= min(spare, abs(inner - edge)):
            return text
    return value(edge)


def range_words(name: str, own: Value, limits: Any) -> str:
    also = ["missing"] * bool(limits["missing"])
    if "categories" in limits:
        options = [
            *map(value, limits["categories"]),
            *["any unseen label"] * limits["other"],
            *also,
        ]
        return f"{name} {' or '.join(options)}"
    low, high = limits["low"], limits["high"]
    if low is None and high is None:
        words = "any number"
    elif low is None:
        words = f"at most {_end(high, own, abs(high) / 1000, up=False)}"
    elif high is None:
        words = f"at least {_end(low, own, abs(low) / 1000, up=True)}"
    else:
        first, last = (
            _end(edge, own, (high - low) / 1000, up=up) for edge, up in ((low, True), (high, False))
        )
        words = f"= {first}" if first == last else f"{first} to {last}"
    return f"{name} {' or '.join([words, *also])}"


def conditions(record: "Explanation") -> list[str]:
    pairs = zip(record.features, record.values, strict=True)
    if record.ranges is not None:
        return [range_words(name, own, record.ranges[name]) for name, own in pairs]
    if record.kind == "contrastive" and record.witness is not None:
        return [f"{name} from {value(own)} to {value(record.witness[name])}" for name, own in pairs]
    return [f"{name} = {value(own)}" for name, own in pairs]


def reason(record: "Explanation") -> str:
    words = ", ".join(conditions(record))
    if record.status in ("infeasible", "error") and not words:
        return record.message or record.status
    if record.kind == "contrastive":
        return f"change {words}" if words else "no change was found in time"
    if record.status in ("refuted", "unknown"):
        return words or "no features"
    return words or "holds whatever the features are"


def mct(record: "Explanation") -> str:
    """The worst score, rounded away from the row's own."""
    worst = record.mct
    if isinstance(worst, list):
        return f"{rounded(worst[0], up=False)} to {rounded(worst[1], up=True)}"
    if worst is None:
        return ""
    above = isinstance(record.score, float) and worst > record.score
    return rounded(worst, up=above or (worst == record.score and worst < 0))


def guarantee(record: "Explanation") -> str:
    if record.confidence is not None:
        return f"confidence at least {percent(record.confidence)}"
    if record.mct is None:
        return ""
    return f"{'score within' if isinstance(record.mct, list) else 'worst score'} {mct(record)}"


def headline(record: "Explanation") -> str:
    notes = ", ".join(filter(None, [record.status, guarantee(record)]))
    return f"row {record.row}: {value(record.prediction)} ({notes})"


def sentence(record: "Explanation") -> str:
    return f"{headline(record)}: {reason(record)}"


def html(record: "Explanation") -> str:
    items = "".join(f"<li>{escape(words)}</li>" for words in conditions(record) or [reason(record)])
    lead = "It changes with:" if record.kind == "contrastive" else "Because:"
    domain = escape(f"Domain: {record.domain}.")
    title = escape(headline(record))
    return f"<div><b>{title}</b> {lead}<ul>{items}</ul><small>{domain}</small></div>"
