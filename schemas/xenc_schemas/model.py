"""The normalised model, which no longer depends on the library that trained it."""

import hashlib
from typing import Literal, TypeAlias

import msgspec
from msgspec.structs import replace

from xenc_schemas.base import Label, Record
from xenc_schemas.domain import Limits

Link: TypeAlias = Literal["none", "logistic", "softmax", "probability", "exp", "square"]
Blank: TypeAlias = Literal["NaN", "None"]
Arithmetic: TypeAlias = Literal["float32", "float64"]

#: Leaves from -1 to 1 that are multiples of this are "pure": doubles add them without rounding.
PURE_STEP = 2.0**-20


class Feature(Record, frozen=True):
    """One input and its cells.

    A numeric feature has a cell below its first cut and one from each cut on. A categorical one
    has a cell a category, then one for any other label. The last cell of both is "missing".
    `other` and `missing` say whether the model accepts those.

    `spans` gives, where categories are bare codes, the half-open range of numbers that the library
    reads as each. `sentinel` is a number that stands for missing. `columns` are the table's
    one-hot columns behind a group. Behind a pipeline, `blank` is the one Python value that it takes
    for missing text, and `doubles` says that the cuts hold only for float64 input.
    """

    name: str
    cuts: list[float] = []
    categories: list[Label] | None = None
    spans: list[tuple[float, float]] | None = None
    other: bool = False
    missing: bool = False
    sentinel: float | None = None
    columns: list[str] | None = None
    blank: Blank | None = None
    doubles: bool = False

    @property
    def cell_count(self) -> int:
        return len(self.cuts if self.categories is None else self.categories) + 2


class Test(Record, frozen=True, gc=False):
    """The cells of a feature that go right, as half-open runs: start, end, start, end, ..."""

    feature: int
    right: list[int]


class Ensemble(Record, frozen=True, tag="trees", tag_field="kind"):
    """Trees whose leaves are added to `bias`, and the total divided by `divisor`.

    Splits and leaves are each numbered in pre-order, tree after tree. A root or child `c` is split
    `c`, or leaf `-c - 1` if negative. A leaf holds `width` values, for the outputs from
    `outputs[tree]` on. The library adds them in tree order, in `arithmetic`.

    `rival_leaves` are a binary forest's probabilities of the lower class, which the library sums
    separately and compares with the score.
    """

    bias: list[float]
    arithmetic: Arithmetic
    tests: list[Test]
    roots: list[int]
    outputs: list[int]
    splits: list[int]
    left: list[int]
    right: list[int]
    leaves: list[float]
    width: int = 1
    divisor: int = 1
    rival_leaves: list[float] | None = None


class Linear(Record, frozen=True, omit_defaults=False, tag="linear", tag_field="kind"):
    """`bias`, plus weight times value for each number present, plus a constant for each cell.

    `weights` has a row a feature, and `constants` a row a cell; both have a column an output.
    """

    bias: list[float]
    weights: list[list[float]]
    constants: list[list[float]] | None = None
    arithmetic: Arithmetic = "float64"


class Decision(Record, frozen=True, omit_defaults=False):
    """How scores become a prediction.

    Binary: the upper class needs a score above `cutoff`, or equal to it if `upper_at_tie`.
    Distances are measured from `boundary`, which differs from `cutoff` only by the library's
    rounding. A closed `reject` band replaces both. Multiclass: the first maximum of the scores, or
    of the rounded probabilities. `link` is applied to the score times `slope`.
    """

    task: Literal["binary", "multiclass", "regression"]
    classes: list[Label] = []
    link: Link = "none"
    link_scale: float = 1.0
    link_divisor: int = 1
    boundary: float = 0.0
    cutoff: float = 0.0
    upper_at_tie: bool = False
    reject: tuple[float, float] | None = None
    compares_probabilities: bool = False

    @property
    def slope(self) -> float:
        return self.link_scale / self.link_divisor


class Model(Record, frozen=True, kw_only=True):
    """A predictor with its domain. `named` is false when the names were made up from positions."""

    format: Literal["xenc-model"]
    version: Literal[1]
    source: str
    features: list[Feature]
    named: bool = True
    decision: Decision
    domain: dict[str, Limits] = {}
    importance: list[float]
    body: Ensemble | Linear


class LinearFile(Record, frozen=True, kw_only=True):
    """A binary linear classifier as people type it."""

    kind: Literal["linear"]
    version: Literal[1] | None = None
    features: list[str]
    weights: list[float]
    bias: float
    bounds: list[tuple[float, float]] | None = None
    classes: tuple[Label, Label] = (-1, 1)
    reject: tuple[float, float] | None = None
    upper_at_tie: bool = True
    link: Literal["none", "logistic"] = "none"


def normalised(model: Model) -> bytes:
    """Equal models give equal bytes.

    msgspec knows a default by identity, which floats and text lose when copied, so the records that
    have such defaults write every field.
    """
    return msgspec.json.encode(model) + b"\n"


def digest(model: Model) -> str:
    """Identifies what the model computes and over which domain, whatever its file or source."""
    return hashlib.sha256(normalised(replace(model, source="", importance=[]))).hexdigest()


def fingerprint(model: Model) -> str:
    """Identifies the model and its decision rule, whatever the domain. Every record holds it."""
    return digest(replace(model, domain={}))[:32]
