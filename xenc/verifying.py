"""Verifying records: by their certificates where they have them, else by solving again."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from xenc import results
from xenc.model import Model, as_model
from xenc_encoder.domain import summarise
from xenc_encoder.readers.groups import with_ranges
from xenc_runner.verify.checker.proof import Undecided
from xenc_runner.verify.checker.record import Checker
from xenc_runner.verify.checker.semantics import Refusal, require
from xenc_schemas.certificate import Certificate
from xenc_schemas.errors import DomainError
from xenc_schemas.result import Explanation, Verdict

if TYPE_CHECKING:
    from xenc.resolving import Resolver

_Finding = tuple[Literal["certified", "re-solved", "skipped"], str | None, list[str]]
_ABSENT = {"row": 0, "prediction": None, "score": None, "status": "proved"}
_WITH_REASONS = ("proved", "unfinished", "redundant")
_CHECK_FIELDS = ("coverage", "cost", "lower_bound", "added", "removed", "redundant")


def verify(
    model: Any, records: Any, *, solver: str = "native", timeout: float | None = None
) -> list[Verdict]:
    """One verdict a record. `records` is a result file, or records or mappings in memory."""
    if isinstance(records, msgspec.Struct):
        records = [records]
    return list(verdicts(as_model(model), results.records(records), solver, timeout))


def verdicts(
    model: Model, records: Iterable[Any], solver: str, timeout: float | None
) -> Iterator[Verdict]:
    with ExitStack() as stack:
        auditor = _Auditor(model, solver, timeout, stack)
        for data in records:
            row = (
                data.get("row")
                if isinstance(data, dict) and isinstance(data.get("row"), int)
                else None
            )
            try:
                verdict, message, unchecked = auditor.audit(data)
                yield Verdict(row, verdict, 1, message, unchecked)
            except Refusal as reason:
                yield Verdict(row, "refused", 1, str(reason))


def as_record(data: Any) -> Explanation:
    """Another tool's record needs only its `features`, `values` and `prediction`."""
    require(
        isinstance(data, dict), str(data) if isinstance(data, Exception) else "it is not a record"
    )
    fields = {**_ABSENT, **data}
    if data.get("certificate") is None:
        fields = {
            key: value for key, value in fields.items() if key in Explanation.__struct_fields__
        }
        if isinstance(values := fields.get("values"), dict):
            fields |= {"features": list(values), "values": list(values.values())}
    try:
        record = msgspec.convert(fields, Explanation)
    except (msgspec.ValidationError, RecursionError) as cause:
        raise Refusal(f"it is malformed: {cause}") from None
    require(len(record.features) == len(record.values), "it needs one value a feature")
    return record


class _Auditor:
    def __init__(self, model: Model, solver: str, timeout: float | None, stack: ExitStack) -> None:
        self.model, self.solver, self.timeout, self.stack = model, solver, timeout, stack
        self._last: Checker | None = None

    @cached_property
    def resolver(self) -> "Resolver":
        return self._resolver(self.model)

    def _resolver(self, model: Model) -> "Resolver":
        from xenc.resolving import Resolver

        return Resolver(model, self.solver, self.timeout, self.stack)

    def audit(self, data: Any) -> _Finding:
        if isinstance(data, dict) and "attribution" in data:
            return "skipped", "a summary is not checked", []
        record = as_record(data)
        nothing_found = (record.kind, record.status, record.features) == (
            "contrastive",
            "unfinished",
            [],
        )
        if record.certificate is None and (record.status not in _WITH_REASONS or nothing_found):
            return "skipped", f"its status is {record.status}, so it states no reason", []
        unchecked = [field for field in _CHECK_FIELDS if getattr(record, field) is not None]
        unchecked += ["that no smaller or cheaper set suffices"] * (record.kind == "minimum")
        if record.certificate is not None:
            checker = self._checker(record.certificate)
            return self._certified(checker, record, record.certificate, unchecked)
        return "re-solved", None, unchecked + self.resolver.check(record)

    def _certified(
        self, checker: Checker, record: Explanation, certificate: Certificate, unchecked: list[str]
    ) -> _Finding:
        model = checker.model
        domain = summarise(model.features, model.domain)
        note = (
            None
            if model.domain == self.model.record.domain
            else f"only over its own domain: {domain}"
        )
        try:
            checker.check(record, certificate)
        except Undecided:
            resolver = self._resolver(Model(model)) if note else self.resolver
            return "re-solved", note, unchecked + resolver.check(record)
        require(record.domain == domain, "it misstates its domain")
        renamed = certificate.names is not None and not model.named
        return "certified", note, unchecked + ["its names for unnamed columns"] * renamed

    def _checker(self, certificate: Certificate) -> Checker:
        """A model with no domain takes the certificate's, which the verdict then states."""
        record = self.model.record
        if self._last is None or self._last.model.domain != (record.domain or certificate.domain):
            try:
                self._last = Checker(
                    record
                    if record.domain or not certificate.domain
                    else with_ranges(record, certificate.domain)
                )
            except DomainError as cause:
                raise Refusal(str(cause)) from None
        return self._last
