"""From an atom in the library's arithmetic to atoms on the exact score."""

from fractions import Fraction
from typing import NamedTuple

from xenc_encoder.problem import Problem
from xenc_schemas.claim import Atom


class Margins(NamedTuple):
    """Two exact atoms around a given one.

    A point that breaks `necessary` breaks the given atom, and one that meets `sufficient` meets it.
    Between them, only the library's own arithmetic can tell.
    """

    necessary: Atom
    sufficient: Atom


def margins(problem: Problem, atom: Atom) -> Margins:
    body, direction = problem.body, atom.direction
    if atom.library and body.decision_slack:
        slack = Fraction(body.decision_slack)
        above = Atom(direction, atom.bound + slack, strict=True)
        return Margins(Atom(direction, atom.bound - slack), above)
    if atom.library and body.spacing is not None:
        halfway = Atom(direction, least_mean(atom, body.spacing) - body.spacing / 2)
        return Margins(halfway, halfway)
    exact = atom._replace(library=False)
    return Margins(exact, exact)


def least_mean(atom: Atom, spacing: Fraction) -> Fraction:
    """The least multiple of `spacing` that meets the atom once rounded, as a forest's mean is."""
    least = atom.least_multiple(spacing)
    if not atom.admits(float(least)):
        return least + spacing
    return least - spacing if atom.admits(float(least - spacing)) else least
