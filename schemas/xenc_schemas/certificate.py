"""Certificates. docs/certificates.md gives their meaning and the argument for soundness."""

from fractions import Fraction
from typing import Annotated, Literal

from msgspec import Meta

from xenc_schemas.base import Record, Value
from xenc_schemas.claim import Atom, Direction
from xenc_schemas.domain import Limits

Rational = Annotated[str, Meta(pattern=r"^-?[0-9]{1,1300}(/[1-9][0-9]{0,1300})?$")]

#: Where a linear model's proof splits a feature's numbers, "missing" comes after them, as this.
MISSING_KEY = 1e300


class StatedAtom(Record, frozen=True):
    """Output `plus` less output `minus` is at least `bound`, or above it if strict."""

    plus: int | None
    minus: int | None
    bound: Rational
    strict: bool = False
    library: bool = False


class Proof(Record, frozen=True):
    """A branch tree showing that `atom` holds over a box. A linear model needs no tree.

    `steps` lists the tree in pre-order. A branch is twice a test's number, plus 1 if its right side
    comes first; a leaf is `-n - 1`, and takes the next `n` of the packed `multipliers`, which are
    in units of `2**grain`. If `pure`, only leaves that can round pay the rounding allowance.
    """

    atom: StatedAtom
    steps: list[int] = []
    multipliers: bytes = b""
    grain: int = 0
    pure: bool = False


class Refutation(Record, frozen=True):
    """A branch tree showing that no point of a box meets all of `atoms`, within some caps.

    `steps`, `multipliers` and `grain` are as in a `Proof`, and `pure` has an entry an atom. Each
    leaf has `weights`: one for each atom, then one for each cap.

    An atom whose entry in `shifts` is not empty is judged with each cell moved to the one that it
    lists. The tests and splits of atom `k` are then numbered after `k + 1` copies of the model's.

    For a linear model, a branch is a position in `splits`: a feature, and the number below which
    its first part lies, or for a feature that has no number, that of the cell.
    """

    atoms: list[StatedAtom]
    steps: list[int]
    weights: list[list[float]]
    multipliers: bytes = b""
    grain: int = 0
    pure: list[bool] = []
    shifts: list[list[int]] = []
    splits: list[tuple[int, float]] = []


class Certificate(Record, frozen=True):
    """Evidence for one record. A witness gives each feature's cell, counted within the feature."""

    version: Literal[1, 2]
    model: str
    row: list[Value]
    domain: dict[str, Limits]
    claim: list[StatedAtom]
    proofs: list[list[Proof]]
    witnesses: list[list[int]]
    tolerance: Annotated[float, Meta(ge=0, le=1e-6)]
    names: list[str] | None = None
    refutations: list[list[Refutation]] = []


def stated_atom(atom: Atom) -> StatedAtom:
    return StatedAtom(*atom.direction, str(atom.bound), atom.strict, atom.library)


def atom_of(stated: StatedAtom) -> Atom:
    direction = Direction(stated.plus, stated.minus)
    return Atom(direction, Fraction(stated.bound), stated.strict, stated.library)
