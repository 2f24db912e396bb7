"""A minimal set of features whose change can overturn the claim, with a counterfactual."""

from dataclasses import replace

import numpy as np

from xenc_runner.core.answers import Holds, Unknown, first_unknown, witness_in
from xenc_runner.core.point import Point, changed
from xenc_runner.explain.case import Case, without
from xenc_runner.explain.finding import Finding, concluded
from xenc_runner.explain.kind import Kind, RequiredEvidence
from xenc_runner.explain.orders import order_for
from xenc_runner.explain.request import Request
from xenc_runner.explain.witnesses import in_table_types, nearest, typed
from xenc_schemas.base import Ints, Mask
from xenc_schemas.claim import Box, Question


def contrastive(case: Case, order: Ints, fixed: Mask, witness: Point) -> Finding:
    """Deletion's dual: fix each feature in turn if some witness then remains.

    It starts from any witness that leaves the `fixed` features alone. The same order gives the
    same set from every solver, because a witness only ever saves a question.
    """
    fixed, unknown = case.with_companions(fixed) | ~case.used, None
    steps = case.companions(order[~fixed[order]])
    # Of the sets that must change, name only the members that must.
    steps += [[feature] for members in steps if len(members) > 1 for feature in members]
    for members in steps:
        if fixed[members].all():
            continue
        fixed[members] = True
        if not changed(witness, case.row)[members].any():
            continue
        answer = Holds() if fixed.all() else case.suffices(fixed)
        unknown = first_unknown(unknown, answer)
        if (found := witness_in(answer)) is None:
            fixed[members] = False
        else:
            witness = nearest(case, found)
    return replace(concluded(unknown, ~fixed, case.claim), witness=nearest(case, witness))


def find(case: Case, request: Request) -> Finding:
    finding = _overturn(case, request)
    fitting = in_table_types(case, finding, case.box(~finding.kept))
    return fitting or _overturn_in_table_types(case, request, finding)


def _overturn(case: Case, request: Request) -> Finding:
    fixed = ~case.used
    fixed[list(request.immutable)] = True
    fixed = case.with_companions(fixed)
    answer, nothing = case.suffices(fixed), np.zeros_like(fixed)
    if isinstance(answer, Unknown):
        return concluded(answer, nothing, case.claim)
    if (witness := witness_in(answer)) is None:
        allowed = "the features that may change" if request.immutable else "any features"
        message = f"no change to {allowed} overturns it"
        if case.limits:
            message = f"within the limits, {message}"
        immutable = case.with_companions(np.isin(np.arange(len(fixed)), request.immutable))
        return Finding(
            status="infeasible",
            kept=nothing,
            claim=case.claim,
            message=message,
            immutable=immutable,
        )
    order = order_for(case, request, shortest=False)
    return contrastive(case, order, fixed, nearest(case, witness))


def _overturn_in_table_types(case: Case, request: Request, untyped: Finding) -> Finding:
    """Search again among the values that the table can hold, as `untyped` needs others."""
    region = typed(case, case.region)
    finding = _overturn(replace(case, question=Question(region, case.claim)), request)
    if finding.witness is None:
        message = "no counterfactual was found among the values that the table's types can hold"
        return replace(untyped, message=untyped.message or message)
    finding = replace(finding, witness_box=region)
    if all(isinstance(case.ask(box), Holds) for box in evidence(case, finding).holds):
        return finding
    return finding.after(
        Unknown(
            "it is minimal only among the values that the table's types can hold; "
            "a domain from the training data says which features are whole numbers"
        )
    )


def evidence(case: Case, finding: Finding) -> RequiredEvidence:
    """Put any one of the features back, and the claim holds. With none, it holds throughout."""
    if finding.immutable is not None:
        return RequiredEvidence([case.box(finding.immutable)])
    changing = np.flatnonzero(finding.kept).tolist()
    boxes = [case.box(~without(finding.kept, feature)) for feature in changing]
    return RequiredEvidence([*boxes, *whole_sets_held(case, finding.kept)])


def whole_sets_held(case: Case, changing: Mask) -> list[Box]:
    """If some changing features have companions: each set held, with the others free in full."""
    sets = case.companions(np.flatnonzero(changing))
    if all(len(members) == 1 for members in sets):
        return []
    return [case.box(~without(case.with_companions(changing), members)) for members in sets]


KIND = Kind(find, evidence, options=frozenset({"immutable", "radius", "avoid"}), has_mct=False)
