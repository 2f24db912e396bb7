"""A record's verdict: by its certificate where it has one, or else by solving again.

Each way of checking says which fields it has checked. Every other field that the record states is
named in the verdict's `unchecked`, so a new field is never passed in silence.
"""

from collections.abc import Callable
from typing import Any, Literal

from msgspec.structs import replace

from xenc_encoder.domain import summarise
from xenc_encoder.labels import find_features
from xenc_encoder.readers.ranges import with_ranges
from xenc_runner.core.point import Point
from xenc_runner.verify import stated
from xenc_runner.verify.checker.record import Checker
from xenc_runner.verify.checker.semantics import Refusal, Undecided, require
from xenc_runner.verify.limits import OF_THE_ROW, LimitsCheck
from xenc_runner.verify.recounting import Recounter
from xenc_runner.verify.roster import OwnRow, Roster
from xenc_runner.verify.stated import Stated
from xenc_schemas.base import Value
from xenc_schemas.certificate import Certificate
from xenc_schemas.errors import DomainError, UsageError
from xenc_schemas.model import ModelRecord, fingerprint
from xenc_schemas.result import Explanation, Verdict

#: Solves a record again on a model. It raises Refusal, or returns what it could not check.
Solve = Callable[[ModelRecord, Explanation], list[str]]

#: These say which row and which format the record is about, and nothing of the model.
_LABELS = {"row", "id", "version"}
#: What solving again answers for, unless it says otherwise.
_SOLVED_FIELDS = {"features", "values", "prediction", "status", "kind", "claim", "domain", "ranges"}
_WITH_REASONS = ("proved", "unfinished", "redundant")


class Verifier:
    """Judges the records of one model. Without `solve`, it checks certificates alone.

    A `roster` ties each record to its row, and a `recounter` measures again on a reference.
    """

    def __init__(
        self,
        model: ModelRecord,
        solve: Solve | None,
        roster: Roster | None = None,
        recounter: Recounter | None = None,
    ) -> None:
        self.roster, self.recounter = roster, recounter
        self.model, self.solve, self.fingerprint = model, solve, fingerprint(model)
        self._last_checker: Checker | None = None
        self._limits: LimitsCheck | None = None
        if recounter is not None:
            self._limits = LimitsCheck(
                recounter.predictor.problem, recounter.find, recounter.reference
            )
        elif roster is not None:
            self._limits = LimitsCheck(roster.scored.problem, roster.find, None)

    def verdict(self, data: Any) -> Verdict:
        """`data` is a record as plain data, or the error met in reading it."""
        row = data.get("row") if isinstance(data, dict) else None
        row = row if isinstance(row, int) else None
        row_id = data.get("id") if isinstance(data, dict) else None
        row_id = row_id if isinstance(row_id, str | int | float) else None
        if stated.is_summary(data):
            return _with_id(Verdict(row, "skipped", 1, "a summary is not checked"), row_id)
        try:
            return self.judge(stated.read(data))
        except Refusal as reason:
            return _with_id(Verdict(row, "refused", 1, str(reason)), row_id)

    def judge(self, given: Stated) -> Verdict:
        """Raises Refusal where `verdict` would say `refused`."""
        record = given.record
        require(
            record.model in (None, self.fingerprint),
            "it is for another model or decision rule; give the options that explain had",
        )
        if self.roster is None:
            verdict = self._with_limits_checked(self._of_reason(given, None), record, None)
            return _with_id(verdict, record.id)
        own_row = self.roster.row_of(given)
        verdict = self._with_limits_checked(self._of_reason(given, own_row), record, own_row.point)
        checked = set(own_row.checked)
        if record.effects is not None and self.recounter is not None and own_row.point is not None:
            self.recounter.effects(record, own_row.point)
            checked.add("effects")
        unchecked = [field for field in verdict.unchecked if field not in checked]
        if record.id is not None and "id" not in checked:
            unchecked.append("id")
        message = "; ".join(filter(None, [verdict.message, own_row.note])) or None
        row_id = own_row.row_id if record.id is None else record.id
        return _with_id(replace(verdict, message=message, unchecked=unchecked), row_id)

    def _with_limits_checked(
        self, verdict: Verdict, record: Explanation, row: Point | None
    ) -> Verdict:
        if self._limits is None or not {"radius", OF_THE_ROW} & set(verdict.unchecked):
            return verdict
        certificate = record.certificate
        if record.domain is None or (certificate and certificate.domain != self.model.domain):
            return verdict  # limits lie within a domain, and the record's is not this model's
        if row is None and certificate is not None and self.recounter is not None:
            row = self.recounter.point(certificate.row)
        if row is None:
            return verdict
        checked = self._limits.check(record, row)
        return replace(verdict, unchecked=[own for own in verdict.unchecked if own not in checked])

    def _of_reason(self, given: Stated, own_row: OwnRow | None) -> Verdict:
        record = given.record
        if record.kind == "principal" and record.precision is not None:
            if self.recounter is None:
                return _verdict(given, "skipped", "it is measured, so it needs its reference table")
            checked = self.recounter.precision(record, None if own_row is None else own_row.point)
            return _verdict(given, "recounted", None, _unchecked(given, checked))
        if record.certificate is not None:
            return self._certified(given, record.certificate)
        if record.status not in _WITH_REASONS or _found_nothing(record):
            return _verdict(
                given, "skipped", f"its status is {record.status}, so it states no reason"
            )
        return self._solved_again(given, self.model)

    def _certified(self, given: Stated, certificate: Certificate) -> Verdict:
        record, checker = given.record, self._checker(certificate)
        model = checker.model
        domain = summarise(model.features, model.domain, record.radius)
        note = None
        if model.domain != self.model.domain:
            note = f"only over its own domain: {domain}"
        try:
            checked = checker.check(record, certificate)
        except Undecided:
            return self._solved_again(given, model, note)
        require(record.domain == domain, "it misstates its domain")
        unchecked = _unchecked(given, checked | {"domain"})
        if certificate.names is not None and not model.named:
            unchecked.append("its names for unnamed columns")
        return _verdict(given, "certified", note, unchecked)

    def _checker(self, certificate: Certificate) -> Checker:
        """A model with no domain takes the certificate's, which the verdict then states."""
        model, domain = self.model, self.model.domain or certificate.domain
        if self._last_checker is None or self._last_checker.model.domain != domain:
            try:
                self._last_checker = Checker(
                    model if domain == model.domain else with_ranges(model, domain)
                )
            except DomainError as cause:
                raise Refusal(str(cause)) from None
        return self._last_checker

    def _solved_again(self, given: Stated, model: ModelRecord, note: str | None = None) -> Verdict:
        record = given.record
        if self.solve is None:
            return _verdict(given, "skipped", "it was not solved again")
        _check_names(model, record)
        left_out = self.solve(model, record)
        checked = _SOLVED_FIELDS | {"limits", "together", "terms"}
        if record.kind == "contrastive":
            _check_changes(record)
            checked.add("witness")
        elif record.kind == "recourse":
            checked |= {"witness", "target", "cost", "lower_bound", "alternatives"}
        elif "mct" not in left_out:
            checked |= {"mct", "confidence"}
        unchecked = list(dict.fromkeys([*_unchecked(given, checked), *left_out]))
        return _verdict(given, "re-solved", note, unchecked)


def _verdict(
    given: Stated,
    verdict: Literal["certified", "re-solved", "recounted", "skipped"],
    message: str | None,
    unchecked: list[str] | None = None,
) -> Verdict:
    row = given.record.row if "row" in given.fields else None
    if given.record.limits and verdict != "skipped":
        message = "; ".join(filter(None, [message, "only within its limits near the row"]))
    return Verdict(row, verdict, 2 if verdict == "recounted" else 1, message, unchecked or [])


def _with_id(verdict: Verdict, row_id: Value) -> Verdict:
    return verdict if row_id is None else replace(verdict, version=2, id=row_id)


def _found_nothing(record: Explanation) -> bool:
    is_about_a_change = record.kind in ("contrastive", "recourse")
    return is_about_a_change and record.status == "unfinished" and record.witness is None


def _unchecked(given: Stated, checked: set[str]) -> list[str]:
    passed = checked | _LABELS | {"model"}
    unchecked = [field for field in given.fields if field not in passed]
    if given.record.kind == "minimum":
        unchecked.append("that no smaller or cheaper set suffices")
    is_ranked = given.record.kind == "principal" and len(given.record.features) > 1
    if is_ranked and given.record.effects is None:
        unchecked.append("the order of its reasons")
    return unchecked


def _check_names(model: ModelRecord, record: Explanation) -> None:
    """A second spelling of a name would be shown to the reader, and hidden from the solver."""
    own = [feature.name for feature in model.features]
    for field in ("witness", "widened", "limits"):
        try:
            positions = find_features(own, list(getattr(record, field) or ()))
        except UsageError as cause:
            raise Refusal(f"in its {field}, {cause}") from None
        require(len(set(positions)) == len(positions), f"its {field} names a feature twice")


def _check_changes(record: Explanation) -> None:
    witness = record.witness or {}
    for name, own in zip(record.features, record.values, strict=True):
        require(witness[name] != own, f"its counterfactual does not change {name!r}")
