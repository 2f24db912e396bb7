"""Tree ensembles. Only a point is judged directly; a box needs a proof by branching."""

from fractions import Fraction

from xenc_runner.verify.checker import semantics
from xenc_runner.verify.checker.changes import Changes
from xenc_runner.verify.checker.families.tree_proofs import check_proof
from xenc_runner.verify.checker.families.tree_refutations import check_refutation
from xenc_runner.verify.checker.families.tree_scores import Trees
from xenc_runner.verify.checker.semantics import Span, Spans, require
from xenc_schemas.base import Value
from xenc_schemas.certificate import Proof, Refutation
from xenc_schemas.claim import Atom, Direction
from xenc_schemas.domain import Limits
from xenc_schemas.model import Ensemble, Feature, ModelRecord


def _cells(box: Spans) -> list[int]:
    return [span.cells for span in box]


class TreeFamily:
    def __init__(self, model: ModelRecord, ensemble: Ensemble) -> None:
        self.trees, self.ensemble = Trees(model.decision, ensemble), ensemble

    def term(self, feature: int, cell: int, direction: Direction) -> tuple[Fraction, Fraction]:
        return Fraction(0), Fraction(0)

    def safe(self, atom: Atom) -> Atom:
        highest_unsafe = self.trees.least_safe(atom) - self.trees.spacing
        bound = Fraction(highest_unsafe, self.trees.units_per_score)
        return Atom(atom.direction, bound, strict=True)

    def point(self, feature: Feature, value: Value) -> Span:
        return semantics.point(feature, value)

    def domain(self, feature: Feature, limits: Limits) -> Span:
        return semantics.domain(feature, limits)

    def probes(self, box: Spans, witnesses: list[Spans]) -> list[Spans]:
        return [
            witness
            for witness in witnesses
            if all(own.cells & span.cells for own, span in zip(witness, box, strict=True))
        ]

    def least(self, probe: Spans, direction: Direction) -> Fraction:
        return self.trees.scores(_cells(probe)).along(direction)

    def meets(self, probe: Spans, atoms: list[Atom]) -> bool:
        scores = self.trees.scores(_cells(probe))
        return all(self.trees.meets(atom, scores) for atom in atoms)

    def library_score(self, row: Spans) -> float:
        return self.trees.scores(_cells(row)).library[0]

    def check_holds(self, box: Spans, claim: list[Atom], proofs: list[tuple[Atom, Proof]]) -> None:
        for atom, proof in proofs:
            require(atom in claim or not atom.library, "a proof is of another class")
            check_proof(self.trees, _cells(box), atom, proof)
        for atom in claim:
            covered = any(self._implies(proved, atom) for proved, _ in proofs)
            require(covered, "no proof covers the claim")

    def check_none(self, changes: Changes, atoms: list[Atom], refutation: Refutation) -> None:
        check_refutation(self.trees, changes, atoms, refutation)

    def _implies(self, proved: Atom, wanted: Atom) -> bool:
        if proved == wanted:
            return True
        if proved.library or proved.direction != wanted.direction:
            return False
        return self.trees.least_safe(proved) >= self.trees.least_safe(wanted)

    def check_range(self, feature: Feature, domain: Span, span: Span) -> None:
        semantics.require_whole_cells(feature, domain, span)

    def extensions(self, feature: Feature, domain: Span, span: Span) -> list[Span]:
        return []
