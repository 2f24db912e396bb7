"""From an atom in the library's arithmetic to atoms on the exact score."""

from fractions import Fraction

from xenc_encoder.problem import Problem
from xenc_schemas.claim import Atom


def margins(problem: Problem, atom: Atom) -> tuple[Atom, Atom]:
    """Two exact atoms: to break the first breaks this one, and to meet the second meets it."""
    exact, direction = atom._replace(library=False), atom.direction
    if not atom.library or problem.spacing is None:
        return exact, exact
    if slack := Fraction(problem.decision_slack):
        return Atom(direction, atom.bound - slack), Atom(direction, atom.bound + slack, True)
    halfway = Atom(direction, least_mean(atom, problem.spacing) - problem.spacing / 2)
    return halfway, halfway


def least_mean(atom: Atom, spacing: Fraction) -> Fraction:
    """The least multiple of `spacing` that meets the atom once rounded, as a forest's mean is."""
    least = atom.least_multiple(spacing)
    if not atom.admits(float(least)):
        return least + spacing
    return least - spacing if atom.admits(float(least - spacing)) else least
