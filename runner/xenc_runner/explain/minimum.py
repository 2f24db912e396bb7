"""The fewest features, or the least total cost, by implicit hitting sets.

Every sufficient set hits every set of features that some witness changes. So a cheapest hitting
set of the witnesses seen so far is a lower bound, and it is a minimum as soon as it suffices.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction

import numpy as np

from xenc_runner.core.answers import Answer, Holds, Unknown, witness_in
from xenc_runner.core.point import changed
from xenc_runner.explain import mct
from xenc_runner.explain.abductive import OPTIONS, abductive, delete, evidence
from xenc_runner.explain.case import Case, without
from xenc_runner.explain.finding import Finding
from xenc_runner.explain.hitting import FewestMembers, HittingSets, LeastCost, OutOfTime, total
from xenc_runner.explain.kind import Kind
from xenc_runner.explain.orders import brought_forward, order_for
from xenc_runner.explain.request import Request
from xenc_runner.explain.witnesses import nearest
from xenc_schemas.base import Floats, Ints, Mask
from xenc_schemas.claim import Direction


def minimum(
    case: Case, order: Ints, costs: Floats | None = None, sets: HittingSets | None = None
) -> Finding:
    """If the budget runs out, the best set found, with a `lower_bound`.

    Deletion settles which avoided features may be named. Hitting sets hold only leaders, and the
    `costs` of their companions are 0.
    """
    losses = _additive_losses(case)
    if losses is not None and costs is None and len(losses) == 1 and not case.together:
        (own,) = losses.values()  # dropping the cheapest first then leaves the fewest
        cheapest_first = sorted(np.flatnonzero(case.used).tolist(), key=own.__getitem__)
        best = abductive(case, brought_forward(np.array(cheapest_first, np.int64), case.avoided))
        return best if best.status == "proved" else replace(best, lower_bound=0)
    best = abductive(case, order)
    if not best.kept.any():
        return best
    if case.avoided and best.status != "proved":  # it is not settled which may be named
        return replace(best, lower_bound=0)
    choices = case.leaders(without(case.used, [f for f in case.avoided if not best.kept[f]]))
    weights = choices.astype(float) if costs is None else costs
    if losses is not None:
        sets = _knapsack(case, losses, weights, choices)
    elif sets is None:
        sets = FewestMembers(choices) if costs is None else LeastCost(costs)
    best = _improve(case, order, best, sets, weights, choices)
    if best.status == "proved":
        return best
    if case.avoided:  # the sets' bound leaves out reasons that name other avoided features
        return replace(best, lower_bound=0)
    return replace(best, lower_bound=int(sets.lower_bound) if costs is None else sets.lower_bound)


def _improve(
    case: Case, order: Ints, best: Finding, sets: HittingSets, costs: Floats, choices: Mask
) -> Finding:
    """Try hitting sets that are cheaper than the best so far, until there is none."""
    deadline = case.budget.deadline
    try:
        while (kept := sets.cheaper_than(total(costs, best.kept), deadline)) is not None:
            kept &= choices
            answer = _extend(case, kept, sets, costs, choices, total(costs, best.kept))
            if isinstance(answer, Unknown):
                return best.after(answer)
            if isinstance(answer, Holds):
                best = delete(case, kept & case.used, order)
    except OutOfTime:
        return best.after(case.shortfall())
    return best


def _extend(
    case: Case, kept: Mask, sets: HittingSets, costs: Floats, choices: Mask, best: Fraction
) -> Answer:
    """Record witnesses against `kept` and add to it, until it suffices or is no cheaper."""
    spent = total(costs, kept)
    while True:
        answer = case.suffices(case.with_companions(kept))
        if (witness := witness_in(answer)) is None:
            return answer
        moved = case.leaders(changed(nearest(case, witness), case.row)) & choices
        sets.add(moved)
        cheapest = np.flatnonzero(moved)[costs[moved].argmin()]
        kept[cheapest] = True
        spent += Fraction(costs[cheapest])
        if spent >= best:
            return answer


def _additive_losses(case: Case) -> dict[Direction, list[Fraction]] | None:
    """By direction, what freeing each feature can cost, if those costs simply add up."""
    found = {}
    for atom in case.claim:
        losses = case.family.scorer.losses(case.row, case.region, atom.direction)
        if losses is None:
            return None
        found[atom.direction] = losses
    return found


def _knapsack(
    case: Case, losses: Mapping[Direction, list[Fraction]], costs: Floats, choices: Mask
) -> LeastCost:
    """Hitting sets that already know the atoms, slightly relaxed; the referee judges each set."""
    sets = LeastCost(costs)
    for atom in case.claim:
        if whole := sum(losses[atom.direction]):
            needed = 1 - (case.exact(atom.direction) - atom.bound) / whole
            shares = np.array([max(float(loss / whole), 1e-8) for loss in losses[atom.direction]])
            shares = np.where(choices, np.bincount(case.leader, shares, len(shares)), 0.0)
            sets.add_weighted(shares, float(needed) - 1e-7)
    return sets


def frontier(case: Case, order: Ints) -> Iterator[Finding]:
    """For each size at which the guarantee improves, a set with the best MCT of that size.

    Each round asks for the fewest features that beat the last MCT. A witness against a weak claim
    stands against every stronger one, so the hitting sets carry over.
    """
    sets = FewestMembers(case.leaders(case.used)) if case.used.any() else None
    last = None
    while True:
        finding = mct.with_mct(case, minimum(case, order, sets=sets))
        if finding.status != "proved":
            if last is not None:  # a better set of its size may exist
                yield replace(last, status="unfinished", message=finding.message)
            yield finding
            return
        if last is not None and case.leaders(finding.kept).sum() > case.leaders(last.kept).sum():
            yield last
        if (tighter := mct.tightened(case, finding)) is None:
            yield finding
            return
        last, case = finding, tighter


def find(case: Case, request: Request) -> Finding:
    order = order_for(case, request)
    if not request.costs:
        return minimum(case, order)
    costs = np.zeros(len(case.cells))  # companions cost what the dearest of them does
    for members in case.companions(np.arange(len(costs))):
        costs[members[0]] = max(
            (request.costs[f] for f in members if f in request.costs), default=1
        )
    finding = minimum(case, order, costs)
    return replace(finding, cost=math.fsum(costs[finding.kept]))


KIND = Kind(find, evidence, options=OPTIONS | {"costs"}, has_mct=True)
