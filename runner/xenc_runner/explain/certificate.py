"""Builds a record's certificate. The proofs come from the built-in search, whatever the solver."""

from collections.abc import Sequence

from xenc_encoder.decision import class_claim
from xenc_runner.core.answers import Unknown, witness_in
from xenc_runner.core.margins import margins
from xenc_runner.core.point import Point
from xenc_runner.core.referee import Referee
from xenc_runner.explain.case import Case
from xenc_runner.explain.finding import Finding
from xenc_runner.explain.kind import RequiredEvidence
from xenc_schemas.base import Value
from xenc_schemas.certificate import Certificate, Proof, stated_atom
from xenc_schemas.claim import Atom, Box, Question
from xenc_schemas.domain import version_of
from xenc_schemas.errors import SolverError


def certificate(
    case: Case, finding: Finding, evidence: RequiredEvidence, values: list[Value], names: list[str]
) -> Certificate | Unknown:
    """`values` and `names` are the row's, as the table gives them."""
    problem, worst = case.problem, finding.worst or {}
    floors = [Atom(direction, least.value) for direction, least in worst.items()]
    atoms = _atoms_to_prove(case, floors)
    proofs: list[list[Proof]] = []
    for box, claim in [*((box, atoms) for box in evidence.holds), *evidence.other_claims]:
        proofs.append([])
        for atom in claim:
            if isinstance(proof := case.family.proof(box, atom, case.budget), Unknown):
                return proof
            proofs[-1].append(proof)
    refutations = []
    for refute in evidence.refuters:
        if isinstance(refuted := refute(case.budget), Unknown):
            return refuted
        refutations.append(refuted)
    points: list[Point] = []
    if not problem.body.reads_numbers:  # otherwise the checker finds the worst points for itself
        if isinstance(found := _witnesses(case, evidence.fails), Unknown):
            return found
        points = [*evidence.witnesses, *found, *(least.point for least in worst.values())]
    return Certificate(
        version=2 if refutations else version_of(problem.model.domain),
        model=problem.digest,
        row=values,
        domain=problem.model.domain,
        claim=[*map(stated_atom, case.claim)],
        proofs=proofs,
        witnesses=[(point.cells - problem.grid.start[:-1]).tolist() for point in points],
        tolerance=0.0,
        names=None if names == problem.names else names,
        refutations=refutations,
    )


def _atoms_to_prove(case: Case, floors: list[Atom]) -> list[Atom]:
    """The MCT's floors, then each atom of the claim and the class that they do not settle."""
    decision, required, atoms = case.problem.model.decision, list(case.claim), list(floors)
    if decision.task != "regression":
        required += class_claim(decision, case.outcome)
    for atom in required:
        sufficient = margins(case.problem, atom).sufficient
        exact = [
            known for known in atoms if not known.library and known.direction == atom.direction
        ]
        if atom not in atoms and not any(sufficient.admits(known.bound) for known in exact):
            atoms.append(atom)
    return atoms


def _witnesses(case: Case, boxes: Sequence[Box]) -> list[Point] | Unknown:
    """A point of each box that breaks the claim."""
    referee, found = case.referee, []
    if boxes and not referee.oracle.built_in:
        referee = Referee(case.family.scorer, case.family.oracle(), "native")
    for box in boxes:
        answer = referee.check(Question(box, case.claim), case.budget)
        if isinstance(answer, Unknown):
            return answer
        if (witness := witness_in(answer)) is None:
            raise SolverError(f"solver {case.referee.name!r} and the built-in search disagree")
        found.append(witness)
    return found
