"""A minimal set of features whose change can overturn the claim, with a counterfactual."""

import numpy as np

from xenc_runner.core.oracle import Violated
from xenc_runner.core.scoring import Point
from xenc_runner.explain.case import Case, Finding
from xenc_runner.session.rows import changed
from xenc_schemas.base import Ints, Mask
from xenc_schemas.claim import Box


def contrastive(case: Case, order: Ints, fixed: Mask, witness: Point) -> Finding:
    """Deletion's dual: fix each feature in turn if some witness then remains.

    It starts from any witness that leaves the `fixed` features alone. The same order gives the
    same set from every solver, because a witness only ever saves a question.
    """
    fixed = fixed | ~case.used
    moved = changed(witness, case.row)
    for feature in order[~fixed[order]].tolist():
        fixed[feature] = True
        if not moved[feature]:
            continue
        answer = case.suffices(fixed) if not fixed.all() else None
        if isinstance(answer, Violated) and answer.witness is not None:
            witness = nearest(case, answer.witness)
            moved = changed(witness, case.row)
        else:
            fixed[feature] = False
    return Finding(~fixed, witness=nearest(case, witness))


def nearest(case: Case, witness: Point, box: Box | None = None) -> Point:
    """The witness moved toward the row within a box, if the referee agrees that it still is one."""
    numbers = (
        None if witness.numbers is None else np.where(case.used, witness.numbers, case.numbers)
    )
    witness = Point(np.where(case.used, witness.cells, case.cells), numbers)
    nearer = case.guide.approach(case.row, witness, box or case.domain, case.claim)
    scorer = case.referee.scorer
    return nearer if any(scorer.breaks(nearer, atom) for atom in case.claim) else witness


def overturn(case: Case, order: Ints, immutable: tuple[int, ...]) -> Finding:
    fixed = ~case.used
    fixed[list(immutable)] = True
    answer = case.suffices(fixed)
    if isinstance(answer, Violated) and answer.witness is not None:
        return contrastive(case, order, fixed, nearest(case, answer.witness))
    finding = Finding(np.zeros_like(fixed))
    if case.doubt is None:
        allowed = "the features that may change" if immutable else "any features"
        finding.fields = {"status": "infeasible", "message": f"no change to {allowed} overturns it"}
    return finding
