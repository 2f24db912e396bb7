"""A row's claim as a solver file must state it, with no appeal to the library's arithmetic."""

from xenc_runner.core.margins import margins
from xenc_runner.explain import claims
from xenc_runner.explain.case import Case
from xenc_schemas.claim import Atom, Claim, Direction


def exact_claim(case: Case) -> Claim:
    """One atom a direction, on the exact score. Whatever meets these meets the case's claim."""
    strongest: dict[Direction, Atom] = {}
    exact = (margins(case.problem, atom).sufficient for atom in case.claim)
    for atom in sorted(exact, key=lambda atom: (atom.bound, atom.strict)):
        strongest[atom.direction] = atom
    of_the_class = claims.edges(case.problem.model.decision, case.outcome)
    return tuple(strongest[direction] for direction in dict.fromkeys([*of_the_class, *strongest]))


def may_round(case: Case) -> bool:
    """Whether a point can break `exact_claim` and still meet the case's claim."""
    return bool(case.problem.body.decision_slack) and any(atom.library for atom in case.claim)


def narrowing(case: Case) -> str:
    """A sentence to add to a file's comment, if its question covers only cases near the row."""
    if not case.limits:
        return ""
    return f" The domain is narrowed to limits near the row on {len(case.limits)} features."
