"""A minimal set of features whose change can overturn the claim, with a counterfactual."""

from dataclasses import replace

import numpy as np

from xenc_runner.core.answers import Holds, Unknown, first_unknown, witness_in
from xenc_runner.core.point import Point, changed
from xenc_runner.explain.case import Case, without
from xenc_runner.explain.finding import Finding, concluded
from xenc_runner.explain.kind import Evidence, Kind
from xenc_runner.explain.orders import order_for
from xenc_runner.explain.request import Request
from xenc_schemas.base import Ints, Mask
from xenc_schemas.claim import Box


def contrastive(case: Case, order: Ints, fixed: Mask, witness: Point) -> Finding:
    """Deletion's dual: fix each feature in turn if some witness then remains.

    It starts from any witness that leaves the `fixed` features alone. The same order gives the
    same set from every solver, because a witness only ever saves a question.
    """
    fixed, unknown = fixed | ~case.used, None
    for feature in order[~fixed[order]].tolist():
        fixed[feature] = True
        if not changed(witness, case.row)[feature]:
            continue
        answer = Holds() if fixed.all() else case.suffices(fixed)
        unknown = first_unknown(unknown, answer)
        if (found := witness_in(answer)) is None:
            fixed[feature] = False
        else:
            witness = nearest(case, found)
    return replace(concluded(unknown, ~fixed, case.claim), witness=nearest(case, witness))


def nearest(case: Case, witness: Point, box: Box | None = None) -> Point:
    """The witness moved toward the row within a box, for as long as it stays one."""
    numbers = witness.numbers
    if numbers is not None:
        numbers = np.where(case.used, numbers, case.numbers)
    witness = Point(np.where(case.used, witness.cells, case.cells), numbers)
    nearer = case.family.heuristics.approach(case.row, witness, box or case.domain, case.claim)
    return nearer if case.breaks(nearer) else witness


def find(case: Case, request: Request) -> Finding:
    fixed = ~case.used
    fixed[list(request.immutable)] = True
    answer, nothing = case.suffices(fixed), np.zeros_like(fixed)
    if isinstance(answer, Unknown):
        return concluded(answer, nothing, case.claim)
    if (witness := witness_in(answer)) is None:
        allowed = "the features that may change" if request.immutable else "any features"
        message = f"no change to {allowed} overturns it"
        return Finding(status="infeasible", kept=nothing, claim=case.claim, message=message)
    order = order_for(case, request, shortest=False)
    return contrastive(case, order, fixed, nearest(case, witness))


def evidence(case: Case, finding: Finding) -> Evidence:
    """Put any one of the features back, and the claim holds."""
    changing = np.flatnonzero(finding.kept).tolist()
    return Evidence([case.box(~without(finding.kept, feature)) for feature in changing])


KIND = Kind(find, evidence, options=frozenset({"immutable"}), has_mct=False)
