"""Feature deletion: Algorithm 1 of both papers, and Algorithm 2 when the claim has a threshold."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from xenc_runner.core.answers import Answer, Holds, Unknown, witness_in
from xenc_runner.core.heuristics import Deletions
from xenc_runner.explain.case import Case, without
from xenc_runner.explain.finding import Finding, concluded
from xenc_runner.explain.kind import Evidence, Kind
from xenc_runner.explain.orders import brought_forward, order_for
from xenc_runner.explain.request import Request
from xenc_schemas.base import Ints, Mask
from xenc_schemas.claim import Question

#: What every kind that forces the claim takes.
OPTIONS = frozenset({"refine", "coverage", "radius", "avoid"})


class Guess(NamedTuple):
    """One row of some deletions that have been guessed together."""

    deletions: Deletions
    row: int


def delete(case: Case, sufficient: Mask, order: Ints) -> Finding:
    """From a sufficient set, drop each feature in turn if the rest are proved to suffice."""
    kept, undecided = case.with_companions(sufficient), np.zeros_like(sufficient)
    witnesses, unknown = {}, None
    for members in case.companions(order[kept[order]]):
        answer = case.suffices(without(kept, members))
        if isinstance(answer, Holds):
            kept[members] = False
        elif isinstance(answer, Unknown):
            undecided[members], unknown = True, answer
        elif answer.witness is not None:
            witnesses[members[0]] = answer.witness
    return replace(concluded(unknown, kept, case.claim), undecided=undecided, witnesses=witnesses)


def abductive(case: Case, order: Ints, guess: Guess | None = None) -> Finding:
    """The result of `delete` from all features, by guessing it and proving the guess once.

    The guess gets half the budget. Plain deletion gets the rest, and its set is sufficient whenever
    the budget runs out.
    """
    if case.together:
        return _of_whole_sets(case, order)
    if case.plain or case.rule is not None:
        return delete(case, case.used, order)
    budget = case.budget.half()
    if guess is None:
        start = case.family.heuristics.guess if case.prover is None else case.prover.delete
        guess = Guess(start(case.group, order[None], budget, witnesses=case.keeps_witnesses), 0)
    deletions, row = guess
    while deletions.complete[row]:
        kept = deletions.kept[row]
        answer: Answer = Holds()
        if not deletions.proved[row]:
            answer = case.referee.check(Question(case.box(kept), case.claim), budget)
        if isinstance(answer, Holds):
            witnesses = deletions.witnesses(row)
            return Finding(status="proved", kept=kept, claim=case.claim, witnesses=witnesses)
        if (witness := witness_in(answer)) is None:
            break
        deletions.refute(row, witness, budget)
    return delete(case, case.used, order)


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
    return abductive(case, order_for(case, request))


def evidence(case: Case, finding: Finding) -> Evidence:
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
    return Evidence([case.box(kept)], fails, witnesses)


KIND = Kind(find, evidence, options=OPTIONS, has_mct=True)
