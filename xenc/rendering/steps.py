"""Recourse as steps that a person can follow."""

from xenc.numerals import rounded, value
from xenc.rendering.reasons import with_unit
from xenc_schemas.base import Value
from xenc_schemas.ranges import Range
from xenc_schemas.recourse import Alternative, RecourseTerms
from xenc_schemas.result import Explanation, FeatureWords, plans_of

_CATEGORIES_SHOWN = 4


def step(plan: Alternative, name: str, own: Value, words: FeatureWords | None = None) -> str:
    """What to do to one feature, and what else would work as well."""
    new, works = plan.witness[name], Range.from_stated(plan.ranges[name])
    verb = "change"
    if works.categories is None and isinstance(own, int | float) and isinstance(new, int | float):
        verb = "raise" if new > own else "lower"
    text = f"{verb} {name} from {value(own)} to {with_unit(value(new), words)}"
    if works.categories is not None:
        others = [value(label) for label in works.categories if label != new]
        if len(others) > _CATEGORIES_SHOWN:
            others[_CATEGORIES_SHOWN:] = [f"{len(others) - _CATEGORIES_SHOWN} more"]
        return f"{text} (or to {', '.join(others)})" if others else text
    if works.low == works.high:
        return text
    if verb == "raise":
        return f"{text} (works up to {value(works.high)})"
    if verb == "lower":
        return f"{text} (works down to {value(works.low)})"
    return f"{text} (works from {value(works.low)} to {value(works.high)})"


def steps(plan: Alternative, wording: dict[str, FeatureWords] | None = None) -> list[str]:
    pairs = zip(plan.features, plan.values, strict=True)
    return [step(plan, name, own, (wording or {}).get(name)) for name, own in pairs]


def aim(record: Explanation, plan: Alternative) -> str:
    """What a plan achieves, to follow "to get"."""
    if record.claim is not None:  # only a regression's own prediction has one
        return f"a prediction {value(plan.target)} than was allowed"
    if (record.terms or RecourseTerms()).claims is not None:
        return f"{value(plan.target)} with the threshold met"
    return value(plan.target)


def without_steps(record: Explanation) -> str:
    """What a record with nothing to do says."""
    if plans := plans_of(record):
        return f"it gets {aim(record, plans[0])} already"
    return "no change was found in time"


def price(cost: float, lower_bound: float) -> str:
    return f"cost {rounded(cost, up=True)}; none is under {rounded(lower_bound, up=False)}"


def notes(record: Explanation) -> list[str]:
    """The cost, and each alternative."""
    plans = plans_of(record)
    if not plans:
        least = record.lower_bound
        return [f"no change costs under {rounded(least, up=False)}"] if least else []
    found = [price(plans[0].cost, plans[0].lower_bound)] if record.features else []
    for plan in plans[1:]:
        doing = ", ".join(steps(plan, record.wording))
        found.append(f"or, to get {aim(record, plan)}: {doing}; cost {rounded(plan.cost, up=True)}")
    return found


def restrictions(terms: RecourseTerms) -> str:
    """The terms that narrow which changes were considered."""
    parts = []
    if terms.immutable:
        parts.append(f"{', '.join(terms.immutable)} may not change")
    if terms.max_changes is not None:
        parts.append(f"at most {terms.max_changes} may change")
    if terms.slack:
        parts.append(f"each number may overshoot by {value(terms.slack)} of its range")
    return "; ".join(parts)
