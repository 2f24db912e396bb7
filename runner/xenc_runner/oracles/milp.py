"""What the MILP back ends share: a program for each question, and reading a witness."""

from abc import abstractmethod
from fractions import Fraction

import numpy as np

from xenc_encoder.formats.milp import Milp
from xenc_encoder.formats.scaling import ROW_SIZE, power_above
from xenc_encoder.goals import goal_milp
from xenc_runner.core.answers import Answer, Holds, Unknown
from xenc_runner.core.oracle import Oracle
from xenc_runner.oracles.decoding import witness_of
from xenc_schemas.base import Floats
from xenc_schemas.claim import Atom, Box, Direction
from xenc_schemas.goal import Goal


class MilpOracle(Oracle):
    """A base for floating-point solvers, whose error is `precision` times the largest score."""

    precision = 1e-6

    @abstractmethod
    def solve(self, program: Milp) -> Floats | Holds | Unknown:
        """The columns of any feasible point, or Holds if there is none."""

    def tolerance(self, direction: Direction) -> Fraction:
        size = self.problem.body.magnitude(self.problem.domain)
        return Fraction(self.precision * max(size, 1e-100))

    def check(self, box: Box, atom: Atom, deadline: float) -> Answer:
        program = self.problem.milp(box, atom.direction, at_most=atom.bound, prune=True)
        return self._answer(program, box, self.problem.body.magnitude(box))

    def find(self, goal: Goal, deadline: float) -> Answer:
        program = goal_milp(self.problem, goal, prune=True)
        return self._answer(program, goal.region, float(np.abs(program.cost).max()))

    def _answer(self, program: Milp, box: Box, objective_size: float) -> Answer:
        # The objective only guides the solver, which it does best at a moderate size.
        factor = ROW_SIZE / power_above(np.array(objective_size))
        solution = self.solve(program._replace(cost=program.cost * factor))
        if isinstance(solution, Holds | Unknown):
            return solution
        truths = dict(zip(program.names, (solution > 0.5).tolist(), strict=True))
        return witness_of(self.problem, box, truths.__getitem__)
