"""Reads a record that anyone may have written or edited, and notes which fields it states."""

from typing import Any, NamedTuple

import msgspec

from xenc_encoder.decision import class_claim
from xenc_runner.explain.claims import measured
from xenc_runner.verify.checker.semantics import Refusal, require
from xenc_schemas.claim import Claim
from xenc_schemas.model import Decision
from xenc_schemas.ranges import well_formed
from xenc_schemas.result import Explanation, plans_of

#: Another tool's record needs only `features`, `values` and `prediction`. It is then judged as a
#: claim to be proved.
_DEFAULTS = {"row": 0, "prediction": None, "score": None, "status": "proved"}
_OF_WHOLE_GROUPS = ("abductive", "minimum", "inflated", "principal")


class Stated(NamedTuple):
    """`fields` are those that the data gives a value, known to xenc or not, in its own order."""

    record: Explanation
    fields: list[str]


def is_summary(data: Any) -> bool:
    """Whether this is the last record of an enumeration, which gives no reason."""
    return isinstance(data, dict) and "attribution" in data and "features" not in data


def read(data: Any) -> Stated:
    """Raises Refusal if the data is not a well-formed record. `data` may be a reader's error."""
    if isinstance(data, Exception):
        raise Refusal(str(data))
    require(isinstance(data, dict), "it is not a record")
    fields = {**_DEFAULTS, **data}
    if data.get("certificate") is None:
        known = Explanation.__struct_fields__
        fields = {key: value for key, value in fields.items() if key in known}
        if isinstance(values := fields.get("values"), dict):
            named = fields.get("features", list(values))
            require(named == list(values), "its features are not those of its values")
            fields |= {"features": named, "values": list(values.values())}
    try:
        record = msgspec.convert(fields, Explanation)
        for name in record.ranges or ():
            well_formed(data["ranges"][name])
        for position, plan in enumerate(record.alternatives or ()):
            for name in plan.ranges:
                well_formed(data["alternatives"][position]["ranges"][name])
        for name in record.limits or ():
            well_formed(data["limits"][name])
    except (msgspec.ValidationError, ValueError, RecursionError) as cause:
        raise Refusal(f"it is malformed: {cause}") from None
    _check_shape(record)
    return Stated(record, [str(key) for key, value in data.items() if value is not None])


def _check_measured(record: Explanation) -> None:
    """A measured reason must not pass for a proved one."""
    if record.kind != "principal":
        require(record.status != "measured", "only a principal record is measured")
        return
    claims_proof = record.status not in ("measured", "infeasible", "error")
    proved = (record.certificate, record.mct, record.confidence, record.ranges)
    claims_proof |= any(field is not None for field in proved)
    require(not claims_proof, "a principal record is measured, and proves nothing")
    if record.status == "measured" or record.features:
        require(record.precision is not None, "a principal record needs its precision")
    shares = [own for own in (record.precision, record.base) if own is not None]
    require(all(0 <= share <= 1 for share in shares), "a precision is a share, from 0 to 1")
    effects = record.effects or []
    require(all(effect >= 0 for effect in effects), "one of its reasons works against the decision")
    require(effects == sorted(effects, reverse=True), "its reasons are not in order of effect")


def _check_terms(record: Explanation) -> None:
    """Only recourse has terms, and a contrastive record which says that no change will do."""
    if record.terms is None:
        is_empty = record.status in ("error", "infeasible") and record.witness is None
        require(record.kind != "recourse" or is_empty, "a record of recourse needs its terms")
    elif record.status == "infeasible":
        require(record.kind in ("recourse", "contrastive"), "its kind has no terms")
        require(not record.features and record.witness is None, "it gives a change, and has none")
    else:
        require(record.kind == "recourse" and record.status != "redundant", "its kind has no terms")
        if record.status == "proved" or record.witness is not None or record.features:
            parts = (record.witness, record.cost, record.lower_bound, record.ranges)
            require(None not in parts, "recourse needs its counterfactual, cost, bound and ranges")
        for plan in plans_of(record):
            named = plan.ranges.keys() == set(plan.features) <= plan.witness.keys()
            require(named and len(plan.features) == len(plan.values), "a change is malformed")


def _check_shape(record: Explanation) -> None:
    require(len(record.features) == len(record.values), "it needs one value a feature")
    if record.ranges is not None:
        require(record.ranges.keys() == set(record.features), "its ranges are not its features'")
    if record.effects is not None:
        require(len(record.effects) == len(record.features), "it needs one effect a feature")
    worded = (record.wording or {}).keys()
    require(worded <= set(record.features), "its wording is not for its features")
    _check_measured(record)
    _check_terms(record)
    grouped = [name for group in record.together or () for name in group]
    require(len(set(grouped)) == len(grouped), "a feature is in two of its groups")
    for group in record.together or ():
        named = [name in record.features for name in group]
        whole = all(named) or not any(named)
        require(whole or record.kind not in _OF_WHOLE_GROUPS, "it keeps only part of a group")
    if isinstance(record.mct, list):
        require(len(record.mct) == 2, "it is malformed: an MCT is one score or two")
    if record.kind == "contrastive":
        require(record.status != "redundant", "a contrastive record cannot be redundant")
        require(record.ranges is None, "a contrastive record has no ranges")
        changed = (record.witness or {}).keys() >= set(record.features)
        require(changed, "a contrastive record needs its counterfactual")


def with_class_claim(decision: Decision, outcome: int, stated: Claim) -> Claim:
    """The outcome's own claim, then the stated atoms. Raises Refusal if one is another class's."""
    regression = decision.task == "regression"
    of_class = () if regression else class_claim(decision, outcome)
    directions = measured(decision, outcome)
    for atom in stated:
        if atom.library and not regression:
            require(atom in of_class, "its claim is about another class")
        else:
            require(atom.direction in directions, "its claim is about another class")
    return (*of_class, *stated)
