"""Checks anyone's explanation, and repairs it."""

from dataclasses import replace

import numpy as np

from xenc_runner.core.answers import Holds, Unknown, first_unknown, witness_in
from xenc_runner.core.point import changed
from xenc_runner.explain.abductive import delete
from xenc_runner.explain.case import Case, without
from xenc_runner.explain.finding import Finding, concluded
from xenc_runner.explain.mct import with_mct
from xenc_runner.explain.orders import order_for
from xenc_runner.explain.request import Request
from xenc_runner.explain.witnesses import in_table_types, nearest
from xenc_schemas.base import Ints, Mask


def checked(case: Case, given: Mask, request: Request, *, repairing: bool) -> Finding:
    """A repaired finding's `sufficient`, `minimal` and `witness` still speak of the given set."""
    given = case.with_companions(given)
    finding = verdict = check(case, given)
    if repairing:
        case, repaired = repair(case, given, order_for(case, request))
        finding = replace(
            repaired,
            sufficient=verdict.sufficient,
            minimal=verdict.minimal,
            witness=verdict.witness,
            witness_box=verdict.witness_box,
        )
    if case.rule is not None:
        finding = replace(finding, rule=case.box(finding.kept))
    if request.mct:
        finding = with_mct(case, finding, sufficient=repairing or bool(verdict.sufficient))
    return finding


def check(case: Case, kept: Mask) -> Finding:
    """Whether the set suffices and, if it does, which of its features could each be dropped."""
    box, claim = case.box(kept), case.claim
    answer = case.ask(box)
    if isinstance(answer, Unknown):
        return Finding(status="unknown", kept=kept, claim=claim, message=answer.reason)
    if (witness := witness_in(answer)) is not None:
        refuted = Finding(
            status="refuted",
            kept=kept,
            claim=claim,
            sufficient=False,
            minimal=False,
            witness=nearest(case, witness, box),
            witness_box=box,
        )
        return in_table_types(case, refuted, box) or refuted
    spare, undecided, unknown = np.zeros_like(kept), np.zeros_like(kept), None
    for members in case.companions(np.flatnonzero(kept)):
        answer = case.suffices(without(kept, members))
        spare[members], unknown = isinstance(answer, Holds), first_unknown(unknown, answer)
        undecided[members] = isinstance(answer, Unknown)
    finding = replace(concluded(unknown, kept, claim), sufficient=True, undecided=undecided)
    if spare.any():
        return replace(finding, status="redundant", minimal=False, redundant=spare)
    return replace(finding, minimal=True) if unknown is None else finding


def repair(case: Case, given: Mask, order: Ints) -> tuple[Case, Finding]:
    """Fix features that counterexamples change until there is none, then trim, added ones first.

    The case comes back too, since its rule narrows to the row's value for each feature fixed.
    """
    kept, unknown = given.copy(), None
    while unknown is None and not isinstance(answer := case.suffices(kept), Holds):
        unknown = first_unknown(answer)
        fixed = case.used.copy()  # all of them, if the solver could not tell
        if (witness := witness_in(answer)) is not None:
            moved = order[changed(nearest(case, witness), case.row)[order]]
            new = moved[~kept[moved]]
            fixed[:] = False
            fixed[new[-1] if len(new) else moved[-1]] = True
        kept = case.with_companions(kept | fixed)
        if case.rule is not None:
            case = replace(
                case, rule=case.problem.grid.fix(case.rule, case.cells, case.numbers, fixed)
            )
    added_first = np.concatenate((order[~given[order]], order[given[order]]))
    finding = delete(case, kept & case.used, added_first).after(unknown)
    return case, replace(finding, added=finding.kept & ~given, removed=given & ~finding.kept)
