"""Checks anyone's explanation, and repairs it."""

import numpy as np

from xenc_runner.core.oracle import Holds, Violated
from xenc_runner.explain.abductive import delete
from xenc_runner.explain.case import Case, Finding
from xenc_runner.explain.contrastive import nearest
from xenc_runner.session.rows import changed
from xenc_schemas.base import Ints, Mask
from xenc_schemas.claim import Box


def check(case: Case, kept: Mask) -> Finding:
    """Whether the set suffices and, if it does, which of its features could each be dropped."""
    box = case.box(kept)
    answer = case.ask(box)
    if isinstance(answer, Violated) and answer.witness is not None:
        fields = {"status": "refuted", "sufficient": False, "minimal": False}
        return Finding(kept, witness=nearest(case, answer.witness, box), refuted=box, fields=fields)
    if not isinstance(answer, Holds):
        return Finding(kept, fields={"status": "unknown"})
    spare = [
        f for f in np.flatnonzero(kept).tolist() if not delete(case, kept, np.array([f])).kept[f]
    ]
    finding = Finding(kept, fields={"sufficient": True})
    if spare:
        finding.fields |= {"status": "redundant", "minimal": False, "redundant": spare}
    elif case.doubt is None:
        finding.fields["minimal"] = True
    return finding


def repair(case: Case, given: Mask, order: Ints) -> Finding:
    """Fix features that counterexamples change until there is none, then trim, added ones first."""
    kept, grid = given.copy(), case.problem.grid
    while not isinstance(answer := case.suffices(kept), Holds):
        pinned = case.used.copy()  # all of them, if the solver could not tell
        if isinstance(answer, Violated) and answer.witness is not None:
            moved = order[changed(nearest(case, answer.witness), case.row)[order]]
            pinned = np.arange(len(kept)) == [*moved, *moved[~kept[moved]]][-1]
        kept |= pinned
        if case.anchor is not None:
            point = grid.fix(case.anchor, case.cells, case.numbers, pinned)
            case.anchor = Box(point.cells, point.low, point.high, case.anchor.whole)
        if not isinstance(answer, Violated):
            break
    finding = delete(
        case, kept & case.used, np.concatenate((order[~given[order]], order[given[order]]))
    )
    finding.fields = {
        "added": np.flatnonzero(finding.kept & ~given).tolist(),
        "removed": np.flatnonzero(given & ~finding.kept).tolist(),
    }
    return finding
