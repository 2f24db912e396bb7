"""Checks a request against its model and its kind."""

import math
from collections.abc import Iterator

from xenc_encoder.decision import has_probabilities
from xenc_runner.explain.kinds import KINDS
from xenc_runner.explain.recourse.terms import outcome_named
from xenc_runner.explain.request import Request
from xenc_schemas.errors import UsageError
from xenc_schemas.model import Decision

# Any kind may have a reference, for its radius.
_OF_SOME_KINDS = sorted(
    set[str]().union(*(kind.options for kind in KINDS.values())) - {"reference"}
)
_DEFAULTS = Request()


def validate(request: Request, decision: Decision) -> None:
    for faults in (
        _kind_faults(request),
        _range_faults(request),
        _reference_faults(request),
        _measuring_faults(request),
        _recourse_faults(request, decision),
        _task_faults(request, decision),
    ):
        for fault in faults:
            raise UsageError(fault)


def _kind_faults(request: Request) -> Iterator[str]:
    if request.kind not in KINDS:
        yield f"`kind=` is one of {', '.join(KINDS)}"
    for option in _OF_SOME_KINDS:
        given = getattr(request, option) != getattr(_DEFAULTS, option)
        if given and option not in KINDS[request.kind].options:
            suited = [f'`kind="{name}"`' for name, kind in KINDS.items() if option in kind.options]
            yield f"`{option}=` needs {' or '.join(suited)}"


def _range_faults(request: Request) -> Iterator[str]:
    if not 0 <= (request.tau or 0) < math.inf:
        yield "`tau=` is a distance beyond the boundary: 0 or more"
    if not 0 <= (request.alpha or 0) < math.inf:
        yield "`alpha=` is a fraction of the row's distance: 0 to 1"
    if request.confidence is not None and not 0 < request.confidence <= 1:
        yield "`confidence=` is a probability: above 0 and up to 1"
    if request.timeout is not None and not request.timeout > 0:
        yield "`timeout=` is a positive number of seconds"
    if not request.effort > 0:
        yield "`effort=` is a positive number, about milliseconds a row, or inf for no limit"
    if not all(0 < cost < 1e15 for cost in request.costs.values()):
        yield "every cost must be positive, and under 1e15"


def needs_reference(kind: str, radius: float | None) -> bool:
    return radius is not None or (kind in KINDS and "reference" in KINDS[kind].options)


def _reference_faults(request: Request) -> Iterator[str]:
    if request.radius is not None and not 0 <= request.radius <= 1:
        yield "`radius=` is a share of the reference's rows, 0 to 1: 0.1 is ten percentile points"
    needed = needs_reference(request.kind, request.radius)
    if needed and request.reference is None:
        option = f'`kind="{request.kind}"`' if request.radius is None else "`radius=`"
        yield f"{option} needs `reference=`: a table of cases, such as the training rows"
    if request.reference is not None and not needed and not request.ranked:
        yield "nothing here reads `reference=`; add `radius=`, or leave it out"


def _measuring_faults(request: Request) -> Iterator[str]:
    if request.size is not None and request.size < 1:
        yield "`size=` is the most reasons to give: 1 or more"
    if request.precision is not None and not 0 < request.precision <= 1:
        yield "`precision=` is a share of the reference's rows: above 0 and up to 1, as in 0.95"
    if "precision" in KINDS[request.kind].options:
        measured = f'`kind="{request.kind}"` is measured and not proved'
        if request.certify:
            yield f"{measured}, so it has no certificate; leave `certify=` out"
        if request.radius is not None:
            yield f"{measured}, on every reference row; leave `radius=` out"


def _recourse_faults(request: Request, decision: Decision) -> Iterator[str]:
    if request.kind != "recourse":
        return
    if request.max_changes is not None and request.max_changes < 1:
        yield "`max_changes=` is the most features that may change: 1 or more"
    if request.count is not None and request.count < 1:
        yield "`count=` is how many changes to give, the cheapest included: 1 or more"
    if not 0 <= (request.slack or 0) <= 1:
        yield "`slack=` is a share of each feature's range: 0 to 1, as in 0.02"
    if request.alpha is not None:
        yield "a target has no distance of its own for `alpha=`; use `tau=` or `confidence=`"
    if decision.task == "regression" and request.within is None:
        yield "recourse for a regression needs `threshold=`: the value to pass"
    if request.target is not None:
        outcome_named(decision, request.target)


def _task_faults(request: Request, decision: Decision) -> Iterator[str]:
    thresholds = [v for v in (request.tau, request.alpha, request.confidence) if v is not None]
    if len(thresholds) > 1:
        yield "give only one of `tau=`, `alpha=` and `confidence=`"
    if decision.task == "regression":
        if thresholds or request.refine:
            yield "a regression has no class to be confident of; use `within=` alone"
        if request.within is None or not 0 <= request.within < math.inf:
            yield "a regression needs `within=`: how far, 0 or more, the prediction may move"
    elif request.within is not None:
        yield "`within=` is for regression; use `tau=` or `alpha=`"
    if request.confidence is not None and not has_probabilities(decision):
        yield (
            "`confidence=` needs probabilities, and xenc states none for this model; "
            "use `tau=` or `alpha=`"
        )
