"""A contrastive record: changing its features can break the claim, and each must change."""

from xenc_runner.verify.checker.evidence import Evidence
from xenc_runner.verify.checker.semantics import holds_point, require, with_span
from xenc_schemas.recourse import RecourseTerms


def check(evidence: Evidence) -> set[str]:
    record, row = evidence.record, evidence.row
    if record.status == "infeasible":
        return _check_none(evidence)
    given = record.witness or {}
    require(given.keys() == set(evidence.names), "its counterfactual needs one value a feature")
    require(record.ranges is None, "its fields do not suit its kind")
    require(record.mct is None and record.confidence is None, "a contrastive record has no MCT")

    changeable = evidence.held([f for f in range(len(row)) if f not in evidence.kept])
    counterfactual = evidence.point([given[name] for name in evidence.names])
    allowed = holds_point(evidence.features, changeable, counterfactual)
    require(allowed, "its counterfactual leaves the domain or changes another feature")
    overturns = not evidence.family.meets(counterfactual, evidence.claim)
    require(overturns, "its counterfactual does not overturn the claim")

    boxes = [with_span(changeable, feature, row[feature]) for feature in evidence.kept]
    if record.together:  # each group must change, even if the others may change in full
        groups = evidence.groups()
        for held in groups:
            boxes.append(evidence.freed(row, [f for own in groups if own != held for f in own]))
    for box, proofs in zip(boxes, evidence.certificate.proofs, strict=True):
        evidence.check_holds(box, proofs)
    return {"witness", "minimal"}


def _check_none(evidence: Evidence) -> set[str]:
    """The claim holds however the features that are not immutable change."""
    terms = evidence.record.terms or RecourseTerms()
    require(terms == RecourseTerms(immutable=terms.immutable), "its terms do not suit its kind")
    (proofs,) = evidence.certificate.proofs
    evidence.check_holds(evidence.held([*map(evidence.names.index, terms.immutable)]), proofs)
    return {"terms"}
