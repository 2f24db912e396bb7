"""Feature deletion: Algorithm 1 of both papers, and Algorithm 2 when the claim has a threshold."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from xenc_runner.core.answers import Answer, Holds, Unknown, witness_in
from xenc_runner.core.heuristics import Deletions
from xenc_runner.explain.case import Case, without
from xenc_runner.explain.finding import Finding, concluded
from xenc_runner.explain.kind import Evidence, Kind
from xenc_runner.explain.orders import order_for
from xenc_runner.explain.request import Request
from xenc_schemas.base import Ints, Mask
from xenc_schemas.claim import Question


class Guess(NamedTuple):
    """One row of some deletions that have been guessed together."""

    deletions: Deletions
    row: int


def delete(case: Case, sufficient: Mask, order: Ints) -> Finding:
    """From a sufficient set, drop each feature in turn if the rest are proved to suffice."""
    kept, undecided = sufficient.copy(), np.zeros_like(sufficient)
    witnesses, unknown = {}, None
    for feature in order[sufficient[order]].tolist():
        answer = case.suffices(without(kept, feature))
        if isinstance(answer, Holds):
            kept[feature] = False
        elif isinstance(answer, Unknown):
            undecided[feature], unknown = True, answer
        elif answer.witness is not None:
            witnesses[feature] = answer.witness
    return replace(concluded(unknown, kept, case.claim), undecided=undecided, witnesses=witnesses)


def abductive(case: Case, order: Ints, guess: Guess | None = None) -> Finding:
    """The result of `delete` from all features, by guessing it and proving the guess once.

    The guess gets half the budget. Plain deletion gets the rest, and its set is sufficient whenever
    the budget runs out.
    """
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


def find(case: Case, request: Request) -> Finding:
    return abductive(case, order_for(case, request))


def evidence(case: Case, finding: Finding) -> Evidence:
    """The set suffices, and each of its features is needed."""
    features, known = np.flatnonzero(finding.kept).tolist(), finding.witnesses
    return Evidence(
        holds=[case.box(finding.kept)],
        fails=[case.box(without(finding.kept, f)) for f in features if f not in known],
        witnesses=[known[feature] for feature in features if feature in known],
    )


KIND = Kind(find, evidence, options=frozenset({"refine", "coverage"}), has_mct=True)
