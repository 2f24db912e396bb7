"""Result records, one a row."""

from typing import Literal, TypeAlias

from xenc_schemas.base import Record, Value
from xenc_schemas.certificate import Certificate, StatedAtom
from xenc_schemas.ranges import StatedRange
from xenc_schemas.recourse import Alternative, RecourseTerms

Status: TypeAlias = Literal[
    "proved", "unfinished", "infeasible", "error", "refuted", "redundant", "unknown", "measured"
]
KindName: TypeAlias = Literal[
    "abductive", "minimum", "inflated", "contrastive", "principal", "recourse"
]


class Prediction(Record, frozen=True):
    """A row's prediction. `probability` is that of the predicted class."""

    row: int
    prediction: Value
    score: float | list[float] | None
    version: Literal[1, 2]
    probability: float | None = None
    status: Literal["error"] | None = None
    message: str | None = None
    id: Value = None


class FeatureWords(Record, frozen=True):
    """What a notice calls a feature, and the unit of its values."""

    phrase: str
    code: str | None = None
    unit: str | None = None


class Explanation(Record, frozen=True):
    """A reason for a row's prediction, and what it guarantees.

    `claim` lists the inequalities proved where the prediction alone does not imply them: with a
    threshold, or for a regression. `probability` is the row's own, and `confidence` the least that
    the reason allows. `model` is the fingerprint of the model and its decision rule, which records
    of version 1 lack. With `limits`, all that the record says holds only while those features stay
    within them. Each list in `together` is kept or freed whole, and counts as one.

    For recourse, `witness` reaches `target`, as does every point of the `ranges`, and no change
    within the `terms` costs less than `lower_bound`.

    `precision` and `base` are shares of a reference table's `reference_rows`, and `effects` has a
    number for each of `features`. They are measured on that table, and not proved. A row of it
    counts only if it meets the `claim`, and gives the class the `least_probability`.
    """

    row: int
    prediction: Value
    score: float | list[float] | None
    features: list[str]
    values: list[Value]
    status: Status
    domain: str | None = None
    version: Literal[1, 2] | None = None
    model: str | None = None
    id: Value = None
    probability: float | None = None
    mct: float | list[float] | None = None
    confidence: float | None = None
    kind: KindName = "abductive"
    claim: list[StatedAtom] | None = None
    ranges: dict[str, StatedRange] | None = None
    precision: float | None = None
    base: float | None = None
    effects: list[float] | None = None
    reference_rows: int | None = None
    least_probability: float | None = None
    wording: dict[str, FeatureWords] | None = None
    coverage: int | None = None
    cost: float | None = None
    lower_bound: int | float | None = None
    sufficient: bool | None = None
    minimal: bool | None = None
    redundant: list[str] | None = None
    undecided: list[str] | None = None
    added: list[str] | None = None
    removed: list[str] | None = None
    witness: dict[str, Value] | None = None
    target: Value = None
    alternatives: list[Alternative] | None = None
    terms: RecourseTerms | None = None
    widened: list[str] | None = None
    radius: float | None = None
    limits: dict[str, StatedRange] | None = None
    avoid: list[str] | None = None
    together: list[list[str]] | None = None
    message: str | None = None
    certificate: Certificate | None = None


def plans_of(record: Explanation) -> list[Alternative]:
    """The changes that a record of recourse gives: its own, then the alternatives."""
    if record.witness is None or record.cost is None:
        return []
    first = Alternative(
        record.features,
        record.values,
        record.witness,
        record.target,
        record.cost,
        record.lower_bound or 0.0,
        record.ranges or {},
    )
    return [first, *(record.alternatives or ())]


class Attribution(Record, frozen=True):
    """What a row's abductive explanations share. Final only if `status` is `proved`."""

    row: int
    status: Status
    version: Literal[1, 2]
    abductive: int
    contrastive: int
    necessary: list[str]
    relevant: list[str]
    irrelevant: list[str]
    attribution: dict[str, float]
    limits: dict[str, StatedRange] | None = None
    id: Value = None


class Verdict(Record, frozen=True):
    """What `verify` found of one record. `unchecked` names statements that it left out."""

    row: int | None
    verdict: Literal["certified", "re-solved", "refused", "skipped", "recounted", "missing"]
    version: Literal[1, 2]
    message: str | None = None
    unchecked: list[str] = []
    id: Value = None


AnyRecord: TypeAlias = Prediction | Explanation | Attribution | Verdict
