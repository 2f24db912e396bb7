"""A row's recourse as a solver file must state it, with no appeal to the library's arithmetic."""

from xenc_encoder.formats.variables import quoted
from xenc_encoder.problem import Problem
from xenc_encoder.recourse_files import RecourseQuery
from xenc_runner.core.margins import margins
from xenc_runner.explain.case import Case
from xenc_runner.explain.recourse.terms import changes_of, targets_of
from xenc_runner.explain.request import Request
from xenc_schemas.claim import Atom


def recourse_query(
    case: Case, request: Request, about: str, only: int | None = None
) -> RecourseQuery:
    """`only` picks one of the request's targets, by position."""
    targets = targets_of(case, request)
    if only is not None:
        targets = [targets[only]]
    claims = [tuple(_exact(case.problem, atom) for atom in target.claim) for target in targets]
    aims = " or ".join(quoted(target.label) for target in targets)
    return RecourseQuery(changes_of(case, request), claims, f"{about} The target is {aims}.")


def _exact(problem: Problem, atom: Atom) -> Atom:
    """No margin is added for the library's rounding, since that would raise the least cost."""
    if problem.body.decision_slack:
        return atom._replace(library=False)
    return margins(problem, atom).sufficient
