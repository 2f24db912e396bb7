"""An audit in plain words."""

from collections.abc import Iterator

from xenc.conditions import typed_words
from xenc.numerals import rounded, value
from xenc_schemas.audit import Audit, Property
from xenc_schemas.base import Value
from xenc_schemas.domain import Limits
from xenc_schemas.ranges import Range

_ROWS_SHOWN, _SCORES_SHOWN = 10, 8


def statement(asked: Property) -> str:
    """What the property says, as a record's `property` has it."""
    conditions = [typed_words(name, Range.from_stated(own)) for name, own in asked.when.items()]
    words = _claim(asked)
    return f"when {' and '.join(conditions)}, {words}" if conditions else words


def _claim(asked: Property) -> str:
    if isinstance(asked.then, dict):
        return f"every case has {typed_words('prediction', Range.from_stated(asked.then))}"
    if asked.then is not None:
        words = f"the prediction is always {value(asked.then)}"
        if asked.confidence is not None:
            return f"{words}, with a probability of at least {value(asked.confidence)}"
        return words if asked.tau is None else f"{words}, {value(asked.tau)} or more past its edge"
    score = "the score" if asked.of is None else f"the score of {value(asked.of)}"
    by = "" if not asked.within else f" by more than {value(asked.within)}"
    if asked.increasing is not None:
        return f"raising {asked.increasing} never lowers {score}{by}"
    if asked.decreasing is not None:
        return f"raising {asked.decreasing} never raises {score}{by}"
    effect = "changes the prediction" if asked.within is None else f"moves {score}{by}"
    if asked.against is not None:
        return f"switching to the other model never {effect}"
    return f"changing only {', '.join(asked.ignores)} never {effect}"


def worst(record: Audit) -> str:
    """The worst figure, rounded so that no case is worse than it reads."""
    asked, reached, bound = record.asked, record.worst, record.worst_bound
    if reached is None:
        return ""
    if isinstance(reached, list):
        safe = reached if not isinstance(bound, list) else bound
        span = f"{rounded(safe[0], up=False)} to {rounded(safe[1], up=True)}"
        return f"scores run from {span}" if bound is None else f"scores stay within {span}"
    if asked.then is not None:
        name = "worst score"
    elif asked.against is not None:
        name = "greatest gap in score"
    else:
        name = "greatest change of score" if asked.ignores else "greatest move the wrong way"
    if isinstance(bound, float):
        low, high = sorted((reached, bound))
        return f"{name} between {rounded(low, up=False)} and {rounded(high, up=True)}"
    if asked.then is not None:
        # The safe side to round to depends on the class, so the figure is not worded as a bound.
        return f"{name} about {reached:.4g}"
    return f"{name} {rounded(reached, up=True)}"


def limits(own: Limits) -> str:
    """What a domain allows one feature."""
    parts = []
    if own.categories is not None:
        parts.append(" or ".join(map(value, own.categories)))
    if own.low is not None:
        parts.append(f"at least {value(own.low)}")
    if own.high is not None:
        parts.append(f"at most {value(own.high)}")
    if own.integer:
        parts.append("whole numbers")
    if own.missing is not None:
        parts.append("may be missing" if own.missing else "never missing")
    return ", ".join(parts) or "any value"


def headline(record: Audit) -> str:
    return record.property if record.name is None else f"{record.name}: {record.property}"


def changes(record: Audit) -> dict[str, tuple[Value, Value]]:
    """The features in which the other input differs from the witness."""
    witness, other = record.witness or {}, record.other or {}
    return {name: (witness[name], own) for name, own in other.items() if own != witness[name]}


def outcome(prediction: Value, score: float | list[float] | None) -> str:
    scores = score if isinstance(score, list) else [score]
    if len(scores) > _SCORES_SHOWN:
        return value(prediction)
    return f"{value(prediction)} (score {', '.join(f'{own:.7g}' for own in scores)})"


def rows(record: Audit, most: int | None = _ROWS_SHOWN) -> str:
    if record.rows_checked is None:
        return ""
    words = f"{record.rows_failing:,} of {record.rows_checked:,} rows fail"
    failing = record.failing_ids or record.failing_rows or []
    if failing:
        label = "ids" if record.failing_ids else "rows"
        words += f": {label} {', '.join(map(value, failing[:most]))}"
        if most is not None and len(failing) > most:
            words += ", ..."
    if record.rows_outside:
        words += f" ({record.rows_outside:,} more lie outside the conditions or the domain)"
    return words


def details(record: Audit) -> Iterator[str]:
    """The lines under a record's headline."""
    yield from filter(None, (worst(record), rows(record)))
    if record.witness is not None:
        case = ", ".join(f"{name} = {value(own)}" for name, own in record.witness.items())
        yield f"case: {case}"
        yield f"predicted {outcome(record.prediction, record.score)}"
    if record.other_score is not None:
        moved = [f"{name} = {value(after)}" for name, (_, after) in changes(record).items()]
        lead = f"with {', '.join(moved)}" if record.other else "by the other model"
        yield f"{lead}: {outcome(record.other_prediction, record.other_score)}"
    if record.message is not None:
        yield record.message
