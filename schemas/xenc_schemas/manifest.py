"""The indexes of the folders that xenc writes."""

from typing import Literal

from xenc_schemas.base import Label, Record
from xenc_schemas.domain import Limits
from xenc_schemas.formula import Operation
from xenc_schemas.model import Decision


class Variable(Record, frozen=True):
    """How one feature is spelt in the solver files.

    `literals` names the Boolean of each cut ("present and below it") or of each category; a
    category's code in `value` is its position, and the code after the last is any other label.
    With a `formula`, `value` is not the feature's number, but the formula's value at it.
    """

    feature: str
    value: str
    missing: str | None = None
    cuts: list[float] | None = None
    categories: list[Label] | None = None
    literals: list[str] = []
    formula: list[Operation] = []


class Manifest(Record, frozen=True, kw_only=True):
    """A bundle's index. The library's score is within `rounding_bound` of the exact one."""

    format: Literal["xenc-bundle"]
    version: Literal[1, 2]
    source: str
    files: dict[str, str]
    encoding: str
    scores: list[str]
    variables: list[Variable]
    domain_summary: str
    domain: dict[str, Limits]
    decision: Decision
    rounding_bound: float


class SuiteFile(Record, frozen=True, kw_only=True):
    """One benchmark: `answers` has one word a `check-sat`, and `optimum` is an exact fraction."""

    file: str
    format: Literal["smt2", "mps", "wcnf"]
    kind: Literal["sufficient", "necessary", "deletion", "mct", "recourse", "audit"]
    row: int | None
    bytes: int
    sha256: str
    free_features: int
    live_leaves: int
    difficulty: Literal["easy", "medium", "hard"]
    answers: list[Literal["sat", "unsat"]] | None = None
    optimum: str | None = None


class SuiteIndex(Record, frozen=True):
    """A benchmark suite's index."""

    format: Literal["xenc-suite"]
    version: Literal[1, 2]
    source: str
    files: list[SuiteFile]
