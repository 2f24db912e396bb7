"""Direct methods for the minimum explanation of a linear model."""

import math
from fractions import Fraction

import numpy as np

from xenc_runner.explain.case import Case
from xenc_runner.explain.hitting import LeastCost
from xenc_runner.families.linear.scorer import LinearScorer
from xenc_schemas.base import Floats, Ints
from xenc_schemas.claim import Direction


def _losses(case: Case, scorer: LinearScorer, direction: Direction) -> list[Fraction]:
    """Exactly what freeing each feature can take from the score."""
    corner = scorer.corner(case.domain, direction)
    assert corner.numbers is not None
    columns = (case.cells, case.numbers, corner.cells, corner.numbers)
    return [
        scorer.term(cell, number, direction) - scorer.term(worst_cell, worst, direction)
        for cell, number, worst_cell, worst in zip(*(c.tolist() for c in columns), strict=True)
    ]


def cheapest_first(case: Case, scorer: LinearScorer) -> Ints:
    """With one direction, deleting in this order leaves the fewest features."""
    losses = _losses(case, scorer, case.claim[0].direction)
    return np.array(
        sorted(np.flatnonzero(case.used).tolist(), key=losses.__getitem__), dtype=np.int64
    )


def knapsack(case: Case, scorer: LinearScorer, costs: Floats) -> LeastCost:
    """Hitting sets that already know the atoms, a shade relaxed; the referee judges each set."""
    sets = LeastCost(costs)
    columns = np.arange(len(costs), dtype=np.int32)
    for atom in case.claim:
        losses = _losses(case, scorer, atom.direction)
        if whole := sum(losses):
            needed = 1 - (case.exact(atom.direction) - atom.bound) / whole
            shares = np.array([max(float(loss / whole), 1e-8) for loss in losses])
            sets.highs.addRow(float(needed) - 1e-7, math.inf, len(columns), columns, shares)
    return sets
