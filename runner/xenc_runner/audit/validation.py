"""Checks a property against its model, and against the other model if it has one."""

import math
from collections.abc import Iterator

from msgspec.structs import replace

from xenc_encoder.decision import has_probabilities
from xenc_encoder.labels import listing
from xenc_runner.audit.obligations import compares_classes
from xenc_schemas.audit import Property
from xenc_schemas.errors import UsageError
from xenc_schemas.model import Decision, ModelRecord


def validate(asked: Property, model: ModelRecord, other: ModelRecord | None) -> None:
    for fault in _faults(asked, model.decision):
        raise UsageError(fault)
    if other is not None:
        for fault in _mismatches(model.decision, other.decision):
            raise UsageError(fault)


def _faults(asked: Property, decision: Decision) -> Iterator[str]:
    kinds = (asked.then, asked.ignores or None, asked.increasing, asked.decreasing, asked.against)
    if sum(kind is not None for kind in kinds) != 1:
        yield "a property asks exactly one thing"
    for key, number in (("within", asked.within), ("tau", asked.tau)):
        if number is not None and not 0 <= number < math.inf:
            yield f"`{key}=` is a distance in score: 0 or more"
    has_threshold = asked.tau is not None or asked.confidence is not None
    if asked.then is None:
        if has_threshold:
            yield "`tau=` and `confidence=` go with `then=`; to bound a move, use `within=`"
    elif asked.within is not None or asked.of is not None:
        yield "`within=` and `of=` do not go with `then=`; use `tau=` or `confidence=`"
    elif has_threshold and decision.task == "regression":
        yield "a regression has no class to be confident of; give `then=` a range alone"
    if asked.confidence is not None:
        if asked.tau is not None:
            yield "give only one of `tau=` and `confidence=`"
        if not 0 < asked.confidence <= 1:
            yield "`confidence=` is a probability: 0 to 1"
        if not has_probabilities(decision):
            yield "xenc states no probabilities for this model, so use `tau=` for `confidence=`"
    if asked.of is not None and decision.task != "multiclass":
        yield "`of=` picks one class's score among several, and this model has one score"
    # The next two would leave nothing to prove, so that any such property would seem to hold.
    if asked.of is not None and asked.of not in decision.classes:
        yield f"`of=` is one of {listing(decision.classes)}, not {asked.of!r}"
    if isinstance(asked.then, dict) and "categories" in asked.then:
        yield "`then=` is a class, or for a regression a range of numbers"
    if asked.of is not None and compares_classes(asked, decision):
        yield "`of=` picks the score that `within=` bounds; add `within=`"


def _mismatches(own: Decision, other: Decision) -> Iterator[str]:
    if own.classes != other.classes:
        first, second = (listing(rule.classes) or "none" for rule in (own, other))
        cure = "give two models of the same labels, or two regressions with the same `threshold=`"
        if set(own.classes) == set(other.classes):
            cure = "their scores run in opposite orders, so give both the same `pos_label`"
        yield f"the two models' classes differ: {first} against {second}; {cure}"
    if own.task == "regression" and not same_scale(own, other):
        yield (
            "the two regressions turn scores into predictions differently, by their links or "
            "their targets' scaling, so their scores cannot be compared; audit each with `then=`"
        )


def same_scale(own: Decision, other: Decision) -> bool:
    """Whether equal scores mean the same for both models."""
    if own.task == "regression":
        return replace(own, classes=[]) == replace(other, classes=[])
    return (own.link == "probability") == (other.link == "probability") and own.slope == other.slope
