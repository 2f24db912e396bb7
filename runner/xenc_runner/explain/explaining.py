"""What every kind shares: find the features, refine them if asked, and add the MCT."""

from dataclasses import replace

from xenc_runner.explain.case import Case
from xenc_runner.explain.finding import Finding
from xenc_runner.explain.kinds import KINDS
from xenc_runner.explain.mct import tightened, with_mct
from xenc_runner.explain.measuring import measurer_for
from xenc_runner.explain.request import Request


def explain(case: Case, request: Request, found: Finding | None = None) -> Finding:
    """`found` is the first step's result, where a batch has given it already."""
    finding = _finding(case, request, found)
    if request.ranked and finding.effects is None:
        measurer = measurer_for(case, request)
        finding = replace(finding, effects=measurer.by_feature(measurer.effects()))
    return finding


def _finding(case: Case, request: Request, found: Finding | None) -> Finding:
    kind = KINDS[request.kind]
    finding = found or kind.find(case, request)
    if request.refine:
        finding = with_mct(case, finding)
        if finding.status != "proved":
            return finding
        if (tighter := tightened(case, finding)) is None:
            message = "its MCT is the row's own score, so no explanation does better"
            return replace(finding, status="infeasible", message=message)
        case, finding = tighter, kind.find(tighter, request)
    return with_mct(case, finding) if request.mct and kind.has_mct else finding
