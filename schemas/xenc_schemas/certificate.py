"""Certificates. docs/certificates.md gives their meaning and the argument for soundness."""

from typing import Annotated, Literal

from msgspec import Meta

from xenc_schemas.base import Record, Value
from xenc_schemas.domain import Range

Rational = Annotated[str, Meta(pattern=r"^-?[0-9]{1,1300}(/[1-9][0-9]{0,1300})?$")]


class StatedAtom(Record, frozen=True):
    """Output `plus` less output `minus` is at least `bound`, or above it if strict."""

    plus: int | None
    minus: int | None
    bound: Rational
    strict: bool = False
    library: bool = False


class Proof(Record, frozen=True):
    """A branch tree showing that `atom` holds over a box.

    `steps` lists the tree in pre-order: a test's number for a branch, or `-n - 1` for a leaf with
    `n` multipliers. `multipliers` packs those, in units of `2**grain`; leaf values are rounded
    down to units of `2**unit`. A linear model needs no tree.
    """

    atom: StatedAtom
    steps: list[int] = []
    multipliers: bytes = b""
    unit: int = 0
    grain: int = 0


class Certificate(Record, frozen=True):
    """Evidence for one record. A point lists a value a feature, in model order."""

    version: Literal[1]
    model: str
    row: list[Value]
    domain: dict[str, Range]
    claim: list[StatedAtom]
    proofs: list[list[Proof]]
    witnesses: list[list[Value]]
    worst: list[list[Value]] = []
    tolerance: float = 0.0
