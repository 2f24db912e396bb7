"""Feature deletion: free each feature in turn, and keep it only if the claim would then fail."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from xenc_runner.core.answers import Answer, Holds, Unknown, witness_in
from xenc_runner.core.budget import Budget
from xenc_runner.core.heuristics import Deletions
from xenc_runner.explain import claims
from xenc_runner.explain.case import Case, without
from xenc_runner.explain.fallback import proved_steps
from xenc_runner.explain.finding import Finding, concluded
from xenc_runner.explain.kind import Kind, RequiredEvidence
from xenc_runner.explain.orders import brought_forward, order_for
from xenc_runner.explain.request import Request
from xenc_schemas.base import Ints, Mask
from xenc_schemas.claim import Direction

#: The options of every kind whose features suffice for the claim.
OPTIONS = frozenset({"refine", "coverage", "radius", "avoid"})


class Guess(NamedTuple):
    """One row of some deletions that have been guessed together."""

    deletions: Deletions
    row: int


def delete(case: Case, sufficient: Mask, order: Ints, *, sharing: bool = False) -> Finding:
    """From a sufficient set, drop each feature in turn if the rest are proved to suffice.

    With `sharing`, a hard question leaves most of the budget's work to those after it.
    """
    kept, undecided = case.with_companions(sufficient), np.zeros_like(sufficient)
    witnesses, unknown = {}, None
    steps = list(case.companions(order[kept[order]]))
    for step, members in enumerate(steps):
        budget = case.budget
        if sharing:
            budget = budget.at_most(budget.work / math.sqrt(len(steps) - step))
        answer = case.suffices(without(kept, members), budget)
        if isinstance(answer, Holds):
            kept[members] = False
        elif isinstance(answer, Unknown):
            undecided[members], unknown = True, answer
        elif answer.witness is not None:
            witnesses[members[0]] = answer.witness
    return replace(concluded(unknown, kept, case.claim), undecided=undecided, witnesses=witnesses)


def abductive(
    case: Case, order: Ints, guess: Guess | None = None, measured: Sequence[Direction] = ()
) -> Finding:
    """The result of `delete` from all features, by guessing it and proving the guess once.

    Part of the budget is held back for a fallback, whose set is sufficient whenever the budget runs
    out. A batch prover may find the least scores in the `measured` directions on the way.
    """
    if case.together:
        return _of_whole_sets(case, order)
    if case.plain or case.rule is not None:
        return delete(case, case.used, order)
    budget = case.budget.before_fallback()
    deletions, row = guess or _guess(case, order, budget, measured)
    budget.spend(deletions.work.item(row))
    while deletions.complete[row]:
        kept = deletions.kept[row]
        answer: Answer = Holds()
        if not deletions.proved[row]:
            answer = case.suffices(kept, budget)
        if isinstance(answer, Holds):
            return Finding(
                status="proved",
                kept=kept,
                claim=case.claim,
                undecided=np.zeros_like(kept),
                witnesses=deletions.witnesses(row),
                worst=deletions.minima(row) if deletions.proved[row] and measured else None,
            )
        if (witness := witness_in(answer)) is None:
            break
        deletions.refute(row, witness, budget)
    return _fall_back(case, order, Guess(deletions, row))


def _guess(case: Case, order: Ints, budget: Budget, measured: Sequence[Direction]) -> Guess:
    group, orders, witnesses = case.group, order[None], case.keeps_witnesses
    if case.prover is None:
        deletions = case.family.heuristics.guess(group, orders, budget, witnesses=witnesses)
    else:
        deletions = case.prover.delete(
            group, orders, budget, witnesses=witnesses, measured=measured
        )
    return Guess(deletions, row=0)


def _fall_back(case: Case, order: Ints, guess: Guess) -> Finding:
    """Prove as much of the guess as the budget allows, and go on from there by plain deletion.

    Another solver starts from the first feature, since to stop it midway is to start it again.
    """
    guessed, done = guess.deletions.kept[guess.row], 0
    if case.prover is not None:
        done = proved_steps(case, order[: guess.deletions.steps[guess.row]], guessed)
    sufficient = case.used.copy()
    sufficient[order[:done]] = guessed[order[:done]]
    return delete(case, sufficient, order[done:], sharing=True)


def _of_whole_sets(case: Case, order: Ints) -> Finding:
    """Companions are dropped at once, which the guesses cannot do. So find a reason of single
    features, complete its sets, and drop what that makes needless.
    """
    allowed = delete(case, case.used, order[np.isin(order, case.avoided)])
    order = brought_forward(order, np.flatnonzero(~allowed.kept))
    finding = single = abductive(replace(case, together=()), order)
    if (case.with_companions(single.kept) != single.kept).any():
        finding = delete(case, single.kept, order)
    for earlier in (allowed, single):
        if earlier.message is not None:
            finding = finding.after(Unknown(earlier.message))
    return finding


def find(case: Case, request: Request) -> Finding:
    measured = claims.measured(case.problem.model.decision, case.outcome) if request.mct else []
    return abductive(case, order_for(case, request), measured=measured)


def evidence(case: Case, finding: Finding) -> RequiredEvidence:
    """The set suffices, and each feature is needed: an avoided one, whatever else is kept."""
    kept, fails, witnesses = finding.kept, [], []
    all_allowed = without(np.ones_like(kept), [f for f in case.avoided if not kept[f]])
    for members in case.companions(np.flatnonzero(kept)):
        if members[0] in case.avoided:
            fails.append(case.box(without(all_allowed, members)))
        elif members[0] in finding.witnesses:
            witnesses.append(finding.witnesses[members[0]])
        else:
            fails.append(case.box(without(kept, members)))
    return RequiredEvidence([case.box(kept)], fails, witnesses)


KIND = Kind(find, evidence, options=OPTIONS, has_mct=True)
