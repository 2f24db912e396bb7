"""An abductive record: its values force the claim, and each is needed."""

from xenc_runner.verify.checker import figures
from xenc_runner.verify.checker.evidence import Evidence
from xenc_runner.verify.checker.semantics import Box, require, with_span


def check(evidence: Evidence) -> set[str]:
    require(evidence.record.ranges is None, "its fields do not suit its kind")
    return check_reason(evidence, evidence.held(evidence.kept))


def check_reason(evidence: Evidence, box: Box) -> set[str]:
    """`box` holds the points that the reason covers."""
    record, decision = evidence.record, evidence.model.decision
    require(record.witness is None, "its fields do not suit its kind")
    (proofs,) = evidence.certificate.proofs
    proved = evidence.check_holds(box, proofs)
    at_row = evidence.held(evidence.kept)
    for feature in evidence.kept:
        needed = evidence.breaks(with_span(at_row, feature, evidence.domain[feature]))
        require(needed, f"nothing shows that {evidence.names[feature]!r} is needed")
    if record.mct is not None or record.confidence is not None:
        directions = figures.measured(decision, evidence.outcome)
        least = {direction: evidence.lowest(box, direction, proved) for direction in directions}
        figures.check_guarantee(decision, record, least)
    return {"sufficient", "minimal", "mct", "confidence"}
