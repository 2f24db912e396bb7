"""Checks that a certificate's evidence covers the statements of its audit."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from xenc_runner.verify.checker import figures
from xenc_runner.verify.checker.audits.comparisons import Comparison
from xenc_runner.verify.checker.audits.pairs import Pair, Side
from xenc_runner.verify.checker.audits.policies import Policy
from xenc_runner.verify.checker.semantics import Refusal, Spans, Undecided, class_atoms, require
from xenc_schemas.audit import Audit, AuditCertificate
from xenc_schemas.base import Value
from xenc_schemas.claim import Direction
from xenc_schemas.model import ModelRecord, digest
from xenc_schemas.result import Explanation

CASE_FIELDS = {"witness", "other", "prediction", "other_prediction", "score", "other_score"}


@contextmanager
def _refusing_malformed() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise Undecided("a tree is too deep for the checker") from None
    except (ArithmeticError, LookupError, TypeError, ValueError, zlib.error) as cause:
        raise Refusal(f"it is malformed ({type(cause).__name__}: {cause})") from None


def check_audit(
    model: ModelRecord, other: ModelRecord | None, record: Audit, certificate: AuditCertificate
) -> set[str]:
    """The record's fields that the certificate proves. Raises Refusal, with the reason."""
    digests = digest(model), None if other is None else digest(other)
    is_theirs = digests == (certificate.model, certificate.other_model)
    require(is_theirs, "it is for another model, domain or threshold; give the audit's options")
    require(record.status != "unfinished", "an unfinished audit has no certificate")
    with _refusing_malformed():
        pair = Pair(model, other, record.asked, certificate.cuts)
        meaning = _meaning(pair, record)
        _check_case(pair, meaning, record)
        if record.status == "proved":
            meaning.check_holds(certificate)
        is_limited = meaning.check_worst(certificate, [*map(pair.point, certificate.peaks)])
    checked = {"status", "certificate", *CASE_FIELDS}
    return checked | {"worst"} if is_limited and record.worst_bound is None else checked


def check_case(
    model: ModelRecord, other: ModelRecord | None, record: Audit, cuts: list[list[float]]
) -> None:
    """Check a refutation's witness, which needs no certificate."""
    with _refusing_malformed():
        pair = Pair(model, other, record.asked, cuts)
        _check_case(pair, _meaning(pair, record), record)


def _meaning(pair: Pair, record: Audit) -> Comparison | Policy:
    return Comparison(pair, record) if record.asked.then is None else Policy(pair, record)


def _check_case(pair: Pair, meaning: Comparison | Policy, record: Audit) -> None:
    if record.status != "refuted":
        has_case = any(getattr(record, field) is not None for field in CASE_FIELDS)
        require(not has_case, "only a refutation has a case")
        return
    names = [feature.name for feature in pair.first.model.features]
    witness, other = record.witness or {}, record.other or record.witness or {}
    require(witness.keys() == other.keys() == set(names), "its case needs one value a feature")
    for feature, name in enumerate(names):
        may_differ = feature in pair.twins
        require(may_differ or other[name] == witness[name], f"its two cases differ in {name!r}")
    point = pair.point([*map(witness.get, names), *(other[names[own]] for own in pair.twins)])
    _check_outcome(pair.first, point, record.prediction, record.score)
    if record.asked.then is None:
        _check_outcome(pair.second, point, record.other_prediction, record.other_score)
    else:
        require(record.other_prediction is record.other_score is None, "it has only one case")
    require(meaning.breaks(point), "its case does not break the property")


def _check_outcome(
    side: Side, point: Spans, prediction: Value, score: float | list[float] | None
) -> None:
    decision, family, own = side.model.decision, side.family, side.box(point)
    if decision.task != "regression":
        labels: list[Value] = [*decision.classes]
        if decision.reject is not None:
            labels.append("reject")
        atoms = class_atoms(decision, labels.index(prediction))
        require(family.meets(own, atoms), "its prediction is not the model's")
    outputs = range(len(side.model.body.bias))
    scores = [float(family.least(own, Direction(k, None))) for k in outputs]
    stated = Explanation(0, prediction, score, [], [], "proved")
    figures.check_row(decision, stated, scores, family.library_score(own), {})
