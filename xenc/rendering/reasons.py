"""A record's features as the reasons of a notice: worded, grouped by phrase, and ranked."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from xenc_schemas.result import Explanation, FeatureWords

#: Gives the model's importance of a feature, from the name that records have for it.
Importance = Callable[[str], float]


class Reason(NamedTuple):
    """`phrase` is the wording's, or else the feature's name. Each feature has a condition."""

    phrase: str
    code: str | None
    features: tuple[str, ...]
    conditions: tuple[str, ...]
    is_worded: bool

    @property
    def heading(self) -> str:
        return self.phrase if self.code is None else f"[{self.code}] {self.phrase}"

    @property
    def detail(self) -> str:
        return ", ".join(self.conditions)

    def __str__(self) -> str:
        return f"{self.heading} ({self.detail})" if self.is_worded else self.detail


def ranked(
    record: Explanation, conditions: Sequence[str], importance: Importance | None = None
) -> list[Reason]:
    """By the record's effects, or else by importance, or else in the record's own order.

    `conditions` has the words for each of the record's features.
    """
    wording = record.wording or {}
    members: dict[tuple[str, bool], list[int]] = {}
    for index, name in enumerate(record.features):
        key = (wording[name].phrase, True) if name in wording else (name, False)
        members.setdefault(key, []).append(index)

    def strength(indices: list[int]) -> float:
        if record.effects is not None:
            return max(record.effects[index] for index in indices)
        if importance is None:
            return 0.0
        return sum(importance(record.features[index]) for index in indices)

    reasons = []
    for (phrase, is_worded), indices in sorted(members.items(), key=lambda own: -strength(own[1])):
        names = tuple(record.features[index] for index in indices)
        details = [
            # A step has its unit already, after the new value.
            with_unit(conditions[index], None if record.kind == "recourse" else wording.get(name))
            for index, name in zip(indices, names, strict=True)
        ]
        code = wording[names[0]].code if is_worded else None
        reasons.append(Reason(phrase, code, names, tuple(details), is_worded))
    return reasons


def count_reasons(record: Explanation) -> int:
    """How many reasons the record gives."""
    wording = record.wording or {}
    return len({own.phrase for own in wording.values()}) + len(record.features) - len(wording)


def with_unit(condition: str, words: FeatureWords | None) -> str:
    """A unit follows a number, and so not "missing"."""
    if words is None or words.unit is None:
        return condition
    numbers, missing, _ = condition.rpartition(" or missing")
    if missing and numbers[-1:].isdigit():
        return f"{numbers} {words.unit}{missing}"
    return f"{condition} {words.unit}" if condition[-1:].isdigit() else condition
