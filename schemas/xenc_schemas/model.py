"""The normalised model, which no longer depends on the library that trained it."""

import hashlib
from typing import Literal, TypeAlias

import msgspec
from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from xenc_schemas.base import Label, Record, Value
from xenc_schemas.domain import Limits, version_of
from xenc_schemas.formula import Operation

Link: TypeAlias = Literal[
    "none", "logistic", "softmax", "probability", "exp", "square", "sigmoids", "formula"
]
Blank: TypeAlias = Literal["NaN", "None"]
IntegerRounding: TypeAlias = Literal["small", "all"]
Arithmetic: TypeAlias = Literal["float32", "float64"]

#: Leaves from -1 to 1 that are multiples of this are "pure": doubles add them without rounding.
PURE_STEP = 2.0**-20


class Tie(Record, frozen=True):
    """The columns behind a categorical feature, and their values in each of its categories.

    `positions` are their places among the model's features as those were before any was tied.
    """

    members: list["Feature"]
    positions: list[int]
    combinations: list[list[Value]]


class Feature(Record, frozen=True):
    """One input and its cells.

    A numeric feature has a cell below its first cut and one from each cut on. A categorical one
    has a cell a category, then one for any other label. The last cell of both is "missing".
    `other` and `missing` say whether the model accepts those.

    `spans` gives, where categories are bare codes, the half-open range of numbers that the library
    reads as each. `sentinel` is a number that stands for missing. `columns` are the table's
    one-hot columns behind a group. Behind a pipeline, `blank` is the one Python value that it takes
    for missing text, and `doubles` says that the cuts hold only for float64 input.
    `rounds_integers` says that it computes in float32 or less if the column is of a "small" type
    of 8 or 16 bits, or if "all" the numeric columns are of integers.

    The library refuses a row with a number below `least` or above `greatest`. A linear model's
    weights multiply the value of `formula` at the number, where it has one.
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
    least: float | None = None
    greatest: float | None = None
    formula: list[Operation] = []
    rounds_integers: IntegerRounding | None = None
    tie: Tie | None = None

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
    the last if `upper_at_tie`. The library may first round them, to probabilities if it
    `compares_probabilities`, or by dividing them by `compares_shares_of`.

    `link` is applied to the score times `slope`. "sigmoids" gives each class the logistic of its
    own score. With "formula", `formula` maps the score to the upper class's probability, or to a
    regression's prediction.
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
    compares_shares_of: float | UnsetType = UNSET
    formula: list[Operation] | UnsetType = UNSET

    @property
    def slope(self) -> float:
        return self.link_scale / self.link_divisor

    @property
    def rounds_scores(self) -> bool:
        """Whether two classes with different scores can tie."""
        return self.compares_probabilities or self.compares_shares_of is not UNSET

    @property
    def version(self) -> Literal[1, 2]:
        """The first version of the formats that can hold this rule."""
        last_wins = self.task == "multiclass" and self.upper_at_tie
        if last_wins or self.link in ("sigmoids", "formula"):
            return 2
        return 1 if self.compares_shares_of is UNSET else 2


class ModelRecord(Record, frozen=True, kw_only=True):
    """A predictor with its domain. `named` is false when the names were made up from positions."""

    format: Literal["xenc-model"]
    version: Literal[1, 2]
    source: str
    features: list[Feature]
    named: bool = True
    decision: Decision
    domain: dict[str, Limits] = {}
    importance: list[float]
    body: Ensemble | Linear

    @property
    def narrows_integers(self) -> bool:
        """Whether the library passes an array of integers through float32."""
        return self.source.startswith("LightGBM")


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


def normalised(model: ModelRecord) -> bytes:
    """The model as JSON. Equal models give equal bytes.

    msgspec leaves out a default only if it is the very same object, which a copied float or string
    is not. So the records that have such defaults write every field.
    """
    return msgspec.json.encode(replace(model, version=_version(model))) + b"\n"


def _version(model: ModelRecord) -> Literal[1, 2]:
    """A model is written in the first version that can hold it, so older ones keep their digest."""
    for feature in model.features:
        if feature.formula or feature.least is not None or feature.greatest is not None:
            return 2
        if feature.rounds_integers is not None:
            return 2
        if feature.tie is not None or (feature.cuts and isinstance(model.body, Linear)):
            return 2
    if version_of(model.domain) == 2:
        return 2
    return model.decision.version


def digest(model: ModelRecord) -> str:
    """Identifies what the model computes and over which domain, whatever its file or source."""
    # Which rows the library refuses bears on no proof, except through the domain.
    features = [replace(feature, least=None, greatest=None) for feature in model.features]
    computed = replace(model, source="", importance=[], features=features)
    return hashlib.sha256(normalised(computed)).hexdigest()


def fingerprint(model: ModelRecord) -> str:
    """Identifies the model and its decision rule, whatever the domain. Every record holds it."""
    return digest(replace(model, domain={}))[:32]
