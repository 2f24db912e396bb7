"""What the checker needs of a family of models."""

from fractions import Fraction
from typing import Protocol

from xenc_runner.verify.checker.changes import Changes
from xenc_runner.verify.checker.semantics import Span, Spans
from xenc_schemas.base import Value
from xenc_schemas.certificate import Proof, Refutation
from xenc_schemas.claim import Atom, Direction
from xenc_schemas.domain import Limits
from xenc_schemas.model import Ensemble, Feature


class Family(Protocol):
    """A *probe* is a box that the family can judge without a proof. Every point is one."""

    #: The model's trees, of which it may have none. With its bias and terms, they give its scores.
    ensemble: Ensemble

    def term(self, feature: int, cell: int, direction: Direction) -> tuple[Fraction, Fraction]:
        """What a feature adds in a cell: a constant, and a weight on its formula's value."""

    def safe(self, atom: Atom) -> Atom:
        """An atom on the exact score that no point meets unless it meets this one."""

    def point(self, feature: Feature, value: Value) -> Span:
        """The span that holds one value."""

    def domain(self, feature: Feature, limits: Limits) -> Span:
        """What a free feature may be."""

    def probes(self, box: Spans, witnesses: list[Spans]) -> list[Spans]:
        """The probes inside a box, given a certificate's witnesses."""

    def least(self, probe: Spans, direction: Direction) -> Fraction:
        """The least exact score in a probe."""

    def meets(self, probe: Spans, atoms: list[Atom]) -> bool:
        """Whether every point of a probe meets the atoms."""

    def library_score(self, row: Spans) -> float:
        """A point's first output, in the library's arithmetic."""

    def check_holds(self, box: Spans, claim: list[Atom], proofs: list[tuple[Atom, Proof]]) -> None:
        """Raises Refusal unless the claim, and each proof's own atom, hold over the box."""

    def check_none(self, changes: Changes, atoms: list[Atom], refutation: Refutation) -> None:
        """Raises Refusal unless it is shown that none of the changes meets all the atoms."""

    def check_range(self, feature: Feature, domain: Span, span: Span) -> None:
        """Raises Refusal if a rule's numeric range means other than its span says."""

    def extensions(self, feature: Feature, domain: Span, span: Span) -> list[Span]:
        """Numbers just outside a range that score differently though they share its cells."""
