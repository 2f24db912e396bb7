"""From a solver's solution to a witness.

Solvers give numbers too roughly to be checked, so only cells are read. A family whose scores
depend on numbers supplies the worst point itself, in `Scorer.worst_point`.
"""

from collections.abc import Callable

from xenc_encoder.problem import Problem
from xenc_runner.core.answers import Violated
from xenc_runner.core.point import Point
from xenc_schemas.claim import Box


def witness_variables(problem: Problem, box: Box) -> list[str]:
    return [] if problem.body.reads_numbers else problem.variables.needed(box)


def witness_of(problem: Problem, box: Box, truth: Callable[[str], bool]) -> Violated:
    if problem.body.reads_numbers:
        return Violated()
    return Violated(Point(problem.variables.decode(box, truth)))
