"""Recourse as a kind: the cheapest plan, then the alternatives."""

import math
from dataclasses import replace

import numpy as np

from xenc_encoder.changes import Quota
from xenc_runner.explain.case import Case
from xenc_runner.explain.finding import Finding
from xenc_runner.explain.kind import Kind, RequiredEvidence
from xenc_runner.explain.plans import Recourse, RecoursePlan
from xenc_runner.explain.recourse.steps import plan_of
from xenc_runner.explain.recourse.terms import changes_of, targets_of
from xenc_runner.explain.request import Request
from xenc_schemas.claim import Question


def find(case: Case, request: Request) -> Finding:
    targets, changes = targets_of(case, request), changes_of(case, request)
    claims, features = [target.claim for target in targets], np.arange(len(case.cells))
    plans: list[RecoursePlan] = []
    refuters = []
    while True:
        found = case.family.cheapest(case.referee, changes, claims, case.budget)
        if found.point is not None or not plans:
            refuters.append(found.refute)
        if found.point is None:
            break
        plans.append(plan := plan_of(case, changes, found, targets[found.target]))
        if len(plans) == (request.count or 1) or found.unknown is not None or not plan.steps:
            break
        not_all = Quota(np.isin(features, list(plan.steps)), len(plan.steps) - 1)
        changes = replace(changes, quotas=(*changes.quotas, not_all))

    kept = np.zeros(len(features), dtype=bool)
    recourse = Recourse(targets, plans, refuters)
    finding = Finding(status="proved", kept=kept, claim=case.claim, recourse=recourse)
    if plans:
        kept[list(plans[0].steps)] = True
    elif found.unknown is not None:
        finding = replace(finding, lower_bound=found.lower_bound)
    else:
        assert found.lower_bound == math.inf
        aim = "another decision" if request.target is None else repr(targets[0].label)
        return replace(finding, status="infeasible", message=f"no allowed change reaches {aim}")
    return finding.after(found.unknown)


def evidence(case: Case, finding: Finding) -> RequiredEvidence:
    """Each plan's box reaches its target, and nothing cheaper reaches any."""
    assert finding.recourse is not None
    reached = [Question(plan.box, plan.target.claim) for plan in finding.recourse.plans]
    return RequiredEvidence(holds=[], other_claims=reached, refuters=finding.recourse.refuters)


OPTIONS = frozenset({"immutable", "costs", "max_changes", "target", "slack", "count"})
KIND = Kind(find, evidence, options=OPTIONS, has_mct=False)
