"""An abductive record: its values force the claim, and each is needed."""

from xenc_runner.verify.checker import figures
from xenc_runner.verify.checker.evidence import Evidence
from xenc_runner.verify.checker.semantics import Spans, require


def check(evidence: Evidence) -> set[str]:
    require(evidence.record.ranges is None, "its fields do not suit its kind")
    return check_reason(evidence, evidence.held(evidence.kept))


def check_reason(evidence: Evidence, box: Spans) -> set[str]:
    """`box` holds the points that the reason covers."""
    record, decision = evidence.record, evidence.model.decision
    require(record.witness is None, "its fields do not suit its kind")
    (proofs,) = evidence.certificate.proofs
    proved = evidence.check_holds(box, proofs)
    at_row = evidence.held(evidence.kept)
    for group in evidence.groups():
        needed = evidence.breaks(evidence.freed(at_row, group))
        require(needed, f"nothing shows that {evidence.names[group[0]]!r} is needed")
    checked = {"sufficient", "minimal", "mct", "confidence"}
    if record.avoid is not None:
        checked.add("avoid")
        _check_avoided(evidence, [*map(evidence.names.index, record.avoid)])
    if record.mct is not None or record.confidence is not None:
        directions = figures.measured(decision, evidence.outcome)
        least = {direction: evidence.lowest(box, direction, proved) for direction in directions}
        figures.check_guarantee(evidence.model, evidence.family, record, least)
    return checked


def _check_avoided(evidence: Evidence, avoided: list[int]) -> None:
    """Each avoided feature that is named is needed even with every unavoided one held."""
    most = evidence.freed(evidence.row, [f for f in avoided if f not in evidence.kept])
    for group in evidence.groups():
        if not set(group).isdisjoint(avoided):
            needed = evidence.breaks(evidence.freed(most, group))
            require(needed, f"nothing shows that {evidence.names[group[0]]!r} cannot be avoided")
