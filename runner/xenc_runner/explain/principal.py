"""A few ranked reasons, whose precision is measured on a reference table and never proved."""

import numpy as np

from xenc_runner.explain.case import Case
from xenc_runner.explain.finding import Finding
from xenc_runner.explain.kind import Kind, RequiredEvidence
from xenc_runner.explain.measuring import measurer_for
from xenc_runner.explain.request import Request
from xenc_runner.explain.subsets import Subset, SubsetSearch
from xenc_schemas.result import Status

DEFAULT_SIZE = 4


def find(case: Case, request: Request) -> Finding:
    measurer = measurer_for(case, request)
    search, effects = SubsetSearch(measurer), measurer.effects()
    # Where the search cannot tell two units apart it takes the first, so the strongest go first.
    supporting = [own for own in np.argsort(-effects, kind="stable").tolist() if effects[own] >= 0]
    is_avoided = np.asarray(search.units[:, list(request.avoid)].any(axis=1))
    candidates = [unit for unit in supporting if not is_avoided[unit]]
    avoided = [unit for unit in supporting if is_avoided[unit]]
    while True:
        subset, is_enough = _search(search, candidates, request)
        if is_enough or not avoided:
            break
        needed = search.best_addition(subset, avoided)
        avoided.remove(needed)
        candidates.append(needed)

    status: Status = "measured"
    message = None
    if request.precision is not None and not is_enough:
        message = f"no reason was found that reaches a precision of {request.precision}"
        if request.size is None:
            status = "infeasible"
    ranked_units = sorted(subset, key=lambda unit: -effects[unit])
    return Finding(
        status=status,
        kept=search.features(subset),
        claim=measurer.claim,
        least_probability=measurer.least_probability,
        message=message,
        ranking=np.nonzero(search.units[ranked_units])[1],
        effects=measurer.by_feature(effects),
        precision=search.precision(subset),
        base=search.precision(()),
    )


def _search(search: SubsetSearch, candidates: list[int], request: Request) -> tuple[Subset, bool]:
    """The best subset of the candidates, and whether it does what was asked.

    With a size alone, a subset does so if it explains anything: if it is better than no reason.
    """
    if request.precision is None:
        subset, base = search.best(candidates, request.size or DEFAULT_SIZE), search.precision(())
        return subset, base == 1 or search.precision(subset) > base
    size = request.size or len(candidates)
    subset = search.shortest(candidates, request.precision, size)
    return subset, search.precision(subset) >= request.precision


def evidence(case: Case, finding: Finding) -> RequiredEvidence:
    """Nothing is proved, so there is nothing to certify."""
    return RequiredEvidence(holds=[])


KIND = Kind(
    find, evidence, options=frozenset({"size", "precision", "avoid", "reference"}), has_mct=False
)
