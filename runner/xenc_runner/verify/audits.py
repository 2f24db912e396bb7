"""An audit's verdict: by its certificate where it has one, or else by auditing again."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Literal

import msgspec
import numpy as np

from xenc_encoder.problem import Problem
from xenc_encoder.readers.ranges import with_ranges
from xenc_runner.audit.auditor import Auditor, Settings, domain_words
from xenc_runner.audit.validation import validate
from xenc_runner.session.rows import Rows
from xenc_runner.verify.checker.audits.record import CASE_FIELDS, check_audit, check_case
from xenc_runner.verify.checker.semantics import Refusal, Undecided, require
from xenc_schemas.audit import Audit, Property
from xenc_schemas.domain import Limits
from xenc_schemas.errors import XencError
from xenc_schemas.model import ModelRecord, fingerprint
from xenc_schemas.ranges import well_formed
from xenc_schemas.result import Verdict

#: Checked before anything else, or only labels.
_STATED = {"name", "version", "message", "property", "asked", "model", "domain"}
_ROW_FIELDS = ("rows_checked", "rows_outside", "rows_failing", "failing_rows", "failing_ids")


def is_audit(data: Any) -> bool:
    return isinstance(data, dict) and "property" in data and "features" not in data


class AuditVerifier:
    """`words` gives a property's statement. `others` are the models that audits compare with."""

    def __init__(
        self,
        model: ModelRecord,
        others: list[ModelRecord],
        words: Callable[[Property], str],
        settings: Settings,
        table: Rows | None,
    ) -> None:
        self.model, self.words, self.settings, self.table = model, words, settings, table
        self.fingerprint = fingerprint(model)
        self.others = {fingerprint(other): other for other in others}

    def verdict(self, data: dict[str, Any]) -> Verdict:
        """A verdict's `id` is the property's name, or else its words."""
        label = str(data.get("name") or data["property"])
        try:
            verdict, message, checked = self._judge(_read(data))
        except (Refusal, XencError) as reason:
            return Verdict(None, "refused", 2, str(reason), id=label)
        except (LookupError, ValueError) as cause:  # such as a name that the model lacks
            return Verdict(None, "refused", 2, f"it is malformed: {cause!r}", id=label)
        stated = [key for key, own in data.items() if own is not None]
        unchecked = [key for key in stated if key not in checked | _STATED]
        return Verdict(None, verdict, 2, message, [] if verdict == "skipped" else unchecked, label)

    def _judge(
        self, record: Audit
    ) -> tuple[Literal["certified", "re-solved", "skipped"], str | None, set[str]]:
        asked, certificate = record.asked, record.certificate
        is_own = record.model == self.fingerprint
        require(is_own, "it is for another model or decision rule; give the audit's options")
        require(record.property == self.words(asked), "its words are not what it asks")
        if asked.against is not None and asked.against not in self.others:
            require(not self.others, "it compares with another model than the one given")
            return "skipped", "it compares two models; give the other as `against=`", set()
        if record.status == "unfinished":
            return "skipped", "it is unfinished, so it states neither a proof nor a case", set()
        model, other = given = self.model, self.others.get(asked.against or "")
        validate(asked, model, other)
        if certificate is not None:
            model = _over(model, certificate.domain)
            other = None if other is None else _over(other, certificate.other_domain)
        domain = domain_words(model, other)
        note = None if (model, other) == given else f"only over its own domain: {domain}"

        if certificate is not None:
            require(record.domain == domain, "it misstates its domain")
            try:
                checked = check_audit(model, other, record, certificate)
            except Undecided:
                return "re-solved", note, self._audited_again(model, other, record)
            if self.table is not None and record.rows_checked is not None:
                checked |= self._audited_again(model, other, record) & set(_ROW_FIELDS)
            return "certified", note, checked
        return "re-solved", note, self._audited_again(model, other, record)

    def _audited_again(
        self, model: ModelRecord, other: ModelRecord | None, record: Audit
    ) -> set[str]:
        auditor = Auditor(Problem(model), record.asked, None if other is None else Problem(other))
        table = None if record.rows_checked is None else self.table
        found = auditor.fields(replace(self.settings, certify=False), table)
        require(record.domain == found["domain"], f"its domain is not {found['domain']!r}")
        first, second = (side.problem.model for side in auditor.pair.sides)
        cuts = [feature.cuts for feature in auditor.pair.grid.features]
        check_case(first, None if other is None else second, record, cuts)
        if record.status == "proved":
            require(found["status"] != "refuted", f"it fails at {found.get('witness')}")
            require(found["status"] == "proved", f"it could not be checked: {found['message']}")
        checked = {"status", *CASE_FIELDS}
        if found["worst_bound"] is None and record.worst_bound is None:
            stated, true = np.array(record.worst, dtype=float), np.array(found["worst"])
            close = stated.shape == true.shape and np.allclose(stated, true, 1e-9, 1e-9)
            require(close, f"its worst figure is {found['worst']}, not {record.worst}")
            checked.add("worst")
        for field in _ROW_FIELDS if table is not None else ():
            if found[field] is not None:
                is_same = getattr(record, field) in (None, found[field])
                require(is_same, f"its {field} does not fit the table")
                checked.add(field)
        return checked


def _read(data: dict[str, Any]) -> Audit:
    try:
        record = msgspec.convert(data, Audit)
        for stated in (*data["asked"].get("when", {}).values(), data["asked"].get("then")):
            if isinstance(stated, dict):
                well_formed(stated)
    except (msgspec.ValidationError, ValueError, RecursionError) as cause:
        raise Refusal(f"it is malformed: {cause}") from None
    return record


def _over(model: ModelRecord, domain: Mapping[str, Limits]) -> ModelRecord:
    """A feature for which the model has no limits takes the certificate's, as the verdict says."""
    added = {name: limits for name, limits in domain.items() if name not in model.domain}
    return with_ranges(model, added) if added else model
