"""Checks that a certificate's evidence covers the statements of its record."""

import zlib

from xenc_runner.verify.checker.evidence import Evidence
from xenc_runner.verify.checker.families import family_of
from xenc_runner.verify.checker.kinds import KINDS
from xenc_runner.verify.checker.semantics import Refusal, require
from xenc_schemas.certificate import Certificate
from xenc_schemas.domain import Limits
from xenc_schemas.model import ModelRecord, digest
from xenc_schemas.result import Explanation

OTHER_MODEL = "it is for another model, domain or threshold; give the options that explain had"


class Checker:
    """Checks the records of one model over one domain."""

    def __init__(self, model: ModelRecord) -> None:
        self.model, self.digest, self.family = model, digest(model), family_of(model)
        self.domain = [
            self.family.domain(feature, model.domain.get(feature.name, Limits()))
            for feature in model.features
        ]

    def check(self, record: Explanation, certificate: Certificate) -> set[str]:
        """The record's fields that the certificate proves. Raises Refusal, with the reason."""
        require(certificate.model == self.digest, OTHER_MODEL)
        require(certificate.domain == self.model.domain, "its domain is not the model's")
        proved = record.status == "proved" and False not in (record.sufficient, record.minimal)
        proved |= record.status == "infeasible" and record.terms is not None
        require(proved, "only a proved record has a certificate")
        try:
            evidence = Evidence(self.model, self.family, self.domain, record, certificate)
            checked = evidence.check_common() | KINDS[record.kind](evidence)
        except (ArithmeticError, LookupError, TypeError, ValueError, zlib.error) as cause:
            raise Refusal(f"it is malformed ({type(cause).__name__}: {cause})") from None
        return checked | {"status", "kind", "certificate"}
