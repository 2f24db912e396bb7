"""The minimum confidence threshold: the worst score that a reason still allows."""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction

from xenc_runner.core.margins import margins
from xenc_runner.core.referee import Minimum
from xenc_runner.explain import claims
from xenc_runner.explain.case import Case
from xenc_runner.explain.finding import Finding
from xenc_schemas.claim import Direction


def with_mct(case: Case, finding: Finding, *, sufficient: bool = True) -> Finding:
    """Add the least value of each measured direction, or a safe bound if the budget runs out.

    Those that the finding has already are kept.
    """
    box, worst = finding.rule or case.box(finding.kept), {}
    for direction in claims.measured(case.problem.model.decision, case.outcome):
        if finding.worst is not None and direction in finding.worst:
            worst[direction] = finding.worst[direction]
            continue
        start = case.row
        if not (case.plain or case.referee.oracle.built_in):
            start = case.family.heuristics.lowest(box, direction, start, case.budget)
        least = case.referee.minimum(box, direction, start, case.budget)
        if least.unknown is not None and sufficient:  # the claim itself is a bound
            own = [atom for atom in finding.claim if atom.direction == direction]
            bounds = [margins(case.problem, atom).necessary.bound for atom in own]
            least = least._replace(value=max([least.value, *bounds]))
        worst[direction], finding = least, finding.after(least.unknown)
    return replace(finding, worst=worst)


def least_scores(worst: Mapping[Direction, Minimum]) -> dict[Direction, Fraction]:
    return {direction: least.value for direction, least in worst.items()}


def tightened(case: Case, finding: Finding) -> Case | None:
    """The case that asks for a strictly better MCT than this one, unless the row has none."""
    assert finding.worst is not None
    decision, outcome = case.problem.model.decision, case.outcome
    reached = claims.distance(decision, outcome, least_scores(finding.worst).__getitem__)
    if reached >= claims.distance(decision, outcome, case.exact):
        return None
    better = claims.beyond(decision, outcome, reached, strict=True)
    asked = [atom for atom in case.claim if not atom.library and not atom.strict]
    return case.with_claim(claims.with_class(case.problem, outcome, (*asked, *better)))
