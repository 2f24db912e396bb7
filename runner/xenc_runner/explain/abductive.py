"""Feature deletion: Algorithm 1 of both papers, and Algorithm 2 when the claim has a threshold."""

import time

from xenc_runner.core.guide import Guesses
from xenc_runner.core.oracle import Holds, Violated
from xenc_runner.explain.case import Case, Finding
from xenc_schemas.base import Ints, Mask


def delete(case: Case, kept: Mask, order: Ints) -> Finding:
    """From a sufficient set, drop each feature in turn if the rest are proved to suffice."""
    finding = Finding(kept.copy())
    for feature in order[kept[order]].tolist():
        finding.kept[feature] = False
        answer = case.suffices(finding.kept)
        finding.kept[feature] = not isinstance(answer, Holds)
        if isinstance(answer, Violated) and answer.witness is not None:
            finding.witnesses[feature] = answer.witness
    return finding


def abductive(case: Case, order: Ints, guesses: Guesses | None = None, row: int = 0) -> Finding:
    """The result of `delete` from all features, by guessing it and proving the guess once.

    The guess gets half the time. Plain deletion gets the rest, and its set is sufficient whenever
    time runs out.
    """
    if case.plain or case.anchor is not None:
        return delete(case, case.used, order)
    halfway = (time.monotonic() + case.deadline) / 2
    if guesses is None:
        guesses = case.guide.guess(case.group, order[None], halfway, witnesses=case.keeps_witnesses)
    trusted = case.referee.oracle.accepts_builtin_proofs
    while guesses.complete[row]:
        kept = guesses.kept[row]
        answer = (
            Holds()
            if trusted and guesses.settled[row]
            else case.referee.check(case.box(kept), case.claim, halfway)
        )
        if isinstance(answer, Holds):
            return Finding(kept, witnesses=guesses.witnesses(row))
        if not isinstance(answer, Violated) or answer.witness is None:
            break
        guesses.refute(row, answer.witness, halfway)
    return delete(case, case.used, order)
