"""The fewest features, or the least total cost, by implicit hitting sets.

Every sufficient set hits every set of features that some witness changes. So a cheapest hitting
set of the witnesses seen so far is a lower bound, and it is a minimum as soon as it suffices.
"""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from xenc_runner.core.oracle import Holds, Unknown, Violated
from xenc_runner.core.referee import Least
from xenc_runner.explain import mct
from xenc_runner.explain.abductive import abductive, delete
from xenc_runner.explain.case import Case, Finding
from xenc_runner.explain.contrastive import nearest
from xenc_runner.explain.hitting import FewestMembers, HittingSets, LeastCost, OutOfTime, total
from xenc_runner.families.linear.scorer import LinearScorer
from xenc_runner.session.rows import changed
from xenc_schemas.base import Floats, Ints, Mask
from xenc_schemas.claim import Direction


def minimum(
    case: Case, order: Ints, costs: Floats | None = None, sets: HittingSets | None = None
) -> Finding:
    """If time runs out, the best set found, with a `lower_bound`."""
    scorer, weights = case.referee.scorer, np.ones(len(case.cells)) if costs is None else costs
    if isinstance(scorer, LinearScorer):
        from xenc_runner.families.linear.minimum import cheapest_first, knapsack

        direct = costs is None and len({atom.direction for atom in case.claim}) == 1
        best = abductive(case, cheapest_first(case, scorer) if direct else order)
        if direct:
            best.fields = {"lower_bound": 0} if case.doubt else {}
            return best
        sets = knapsack(case, scorer, weights)
    else:
        best = abductive(case, order)
    if not best.kept.any():
        return best
    sets = sets or (FewestMembers(case.used) if costs is None else LeastCost(costs))
    try:
        while (kept := sets.cheaper_than(total(weights, best.kept), case.deadline)) is not None:
            found = _extend(case, kept, sets, weights, total(weights, best.kept))
            if found is not None:
                best = delete(case, found & case.used, order)
    except OutOfTime:
        case.doubt = case.doubt or Unknown().reason
    if case.doubt is not None:
        best.fields["lower_bound"] = int(sets.lower_bound) if costs is None else sets.lower_bound
    return best


def _extend(
    case: Case, kept: Mask, sets: HittingSets, costs: Floats, best: Fraction
) -> Mask | None:
    """Record witnesses against a set and hit them, until it suffices or is no cheaper."""
    spent = total(costs, kept)
    while spent < best:
        answer = case.suffices(kept)
        if isinstance(answer, Holds):
            return kept
        if not isinstance(answer, Violated) or answer.witness is None:
            raise OutOfTime
        moved = changed(nearest(case, answer.witness), case.row) & case.used
        sets.add(moved)
        cheapest = np.flatnonzero(moved)[costs[moved].argmin()]
        kept[cheapest] = True
        spent += Fraction(costs[cheapest])
    return None


def frontier(case: Case, order: Ints) -> Iterator[tuple[Finding, dict[Direction, Least]]]:
    """For each size at which the guarantee improves, a set with the best MCT of that size.

    Each round asks for the fewest features that beat the last MCT. A witness against a weak claim
    stands against every stronger one, so the hitting sets carry over.
    """
    sets = FewestMembers(case.used) if case.used.any() else None
    last = None
    while True:
        finding = minimum(case, order, sets=sets)
        found = mct.worst(case, case.box(finding.kept))
        if last is not None and (case.doubt or finding.kept.sum() > last[0].kept.sum()):
            if case.doubt is None:
                last[0].fields["status"] = "proved"
            yield last
        last, claim = (finding, found), case.claim
        finding.fields["claim"] = claim
        if case.doubt is not None or not mct.tighten(case, found):
            yield last
            return
