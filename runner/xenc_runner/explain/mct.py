"""The minimum confidence threshold: the worst score that a box still allows."""

from fractions import Fraction

from xenc_runner.core.margins import margins
from xenc_runner.core.referee import Least
from xenc_runner.explain import claims
from xenc_runner.explain.case import Case
from xenc_schemas.claim import Box, Direction


def worst(case: Case, box: Box, *, sufficient: bool = True) -> dict[Direction, Least]:
    """The least value of each measured direction, or a safe bound if time runs out."""
    found = {}
    for direction in claims.measured(case.problem.model.decision, case.outcome):
        start = case.row
        if not (case.plain or case.referee.oracle.accepts_builtin_proofs):
            start = case.guide.lowest(box, direction, start, case.deadline)
        least = case.referee.least(box, direction, start, case.deadline)
        if least.doubt:
            case.doubt = case.doubt or least.doubt
            own = [atom for atom in case.claim if sufficient and atom.direction == direction]
            bounds = [margins(case.problem, atom)[0].bound for atom in own]
            least = least._replace(value=max([least.value, *bounds]))
        found[direction] = least
    return found


def values(found: dict[Direction, Least]) -> dict[Direction, Fraction]:
    return {direction: least.value for direction, least in found.items()}


def tighten(case: Case, found: dict[Direction, Least]) -> bool:
    """Make the case ask for a strictly better MCT than this one, unless the row has none."""
    model, outcome = case.problem.model, case.outcome
    reached = claims.distance(model.decision, outcome, values(found).__getitem__)
    if reached >= claims.distance(model.decision, outcome, case.exact):
        return False
    better = claims.beyond(model.decision, outcome, reached, strict=True)
    asked = [atom for atom in case.claim if not atom.library and not atom.strict]
    case.claim = claims.with_class(case.problem, outcome, (*asked, *better))
    return True
