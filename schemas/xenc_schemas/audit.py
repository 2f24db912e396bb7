"""The record of an audit, one a property, and its certificate."""

from typing import Literal, TypeAlias

from xenc_schemas.base import Label, Record, Value
from xenc_schemas.certificate import Proof, Rational, StatedAtom
from xenc_schemas.domain import Limits
from xenc_schemas.ranges import StatedRange

AuditStatus: TypeAlias = Literal["proved", "refuted", "unfinished"]
StepRule: TypeAlias = Literal["split", "cut", "same", "first", "second", "sum", "direct"]
#: A value for each of the model's features, by name.
Input: TypeAlias = dict[str, Value]


class Property(Record, frozen=True):
    """What is asked of every case that meets `when`. Features are spelt as the model spells them.

    It has one of `then`, `ignores`, `increasing`, `decreasing` and `against`. For a regression,
    `then` is a range of predictions. `against` is the other model's fingerprint. `of` is the one
    class, among several, whose score counts.
    """

    when: dict[str, StatedRange] = {}
    then: Label | StatedRange | None = None
    ignores: list[str] = []
    increasing: str | None = None
    decreasing: str | None = None
    against: str | None = None
    within: float | None = None
    tau: float | None = None
    confidence: float | None = None
    of: Label | None = None


class AuditStep(Record, frozen=True):
    """One node of a tree of boxes, in pre-order. docs/certificates.md gives each rule.

    "split" takes first the `runs` of a joint `feature`'s cells, and then the rest. "cut" takes its
    numbers up to the first of `at`, and then those from the second. The other rules close a box.
    """

    rule: StepRule
    feature: int | None = None
    runs: list[int] = []
    at: tuple[float, float] | None = None
    proof: Proof | None = None
    factor: Rational | None = None


class AuditCertificate(Record, frozen=True):
    """Evidence for one audit.

    `holds` has a tree of steps for each obligation of a proved property. `peaks` are the cases that
    reach `worst`, and `limits` has a tree for each measured score, to show that none goes further.
    `cuts` are those of each joint feature, and `claim` the inequalities of a `then`.
    """

    version: Literal[1]
    model: str
    domain: dict[str, Limits]
    cuts: list[list[float]]
    other_model: str | None = None
    other_domain: dict[str, Limits] = {}
    claim: list[StatedAtom] = []
    holds: list[list[AuditStep]] = []
    peaks: list[list[Value]] = []
    limit: Rational | None = None
    limits: list[list[AuditStep]] = []


class Audit(Record, frozen=True, kw_only=True):
    """Whether a property holds over the whole domain.

    `worst` is reached by some case. If the search for it did not finish, the true figure lies
    between `worst` and `worst_bound`. A refutation has a `witness`, and an `other` where the two
    inputs differ; `other_prediction` and `other_score` are that input's, or the other model's.
    """

    name: str | None = None
    property: str
    status: AuditStatus
    worst: float | list[float] | None = None
    worst_bound: float | list[float] | None = None
    witness: Input | None = None
    other: Input | None = None
    prediction: Value = None
    other_prediction: Value = None
    score: float | list[float] | None = None
    other_score: float | list[float] | None = None
    rows_checked: int | None = None
    rows_outside: int | None = None
    rows_failing: int | None = None
    failing_rows: list[int] | None = None
    failing_ids: list[Value] | None = None
    message: str | None = None
    asked: Property
    domain: str
    model: str
    version: Literal[1]
    certificate: AuditCertificate | None = None
