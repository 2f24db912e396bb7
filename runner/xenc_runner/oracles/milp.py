"""What the MILP back ends share: a well-scaled program for each question, and reading a witness."""

import math
from abc import abstractmethod
from fractions import Fraction

import numpy as np
from msgspec.structs import replace

from xenc_encoder.families.trees.forest import Forest
from xenc_encoder.formats import milp, names
from xenc_encoder.problem import Problem
from xenc_runner.core.oracle import Answer, Holds, Oracle, Unknown, Violated
from xenc_runner.core.scoring import Point
from xenc_schemas.base import Floats
from xenc_schemas.claim import Atom, Box, Direction


class MilpOracle(Oracle):
    """A base for floating-point solvers, whose error is `precision` times the largest score."""

    precision = 1e-6

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        body, self.scaled, self.scale = problem.body, problem, 1.0
        if isinstance(body, Forest):  # tolerances are absolute, so bring the scores to about 100
            self.scale = math.ldexp(128.0, -math.frexp(max(body.magnitude, 1e-100))[1])
            ensemble = body.ensemble
            bias = [value * self.scale for value in ensemble.bias]
            scaled = replace(
                ensemble, leaves=(body.leaves.ravel() * self.scale).tolist(), bias=bias
            )
            self.scaled = Problem(replace(problem.model, body=scaled))
            self.size = max(body.magnitude, 1e-100) / ensemble.divisor
        else:
            self.size = max(body.magnitude(problem.domain), 1.0)

    @abstractmethod
    def solve(self, program: milp.Milp) -> Floats | Holds | Unknown:
        """The columns of any feasible point, or Holds if there is none."""

    def tolerance(self, direction: Direction) -> Fraction:
        return Fraction(self.precision * self.size)

    def check(self, box: Box, atom: Atom, deadline: float) -> Answer:
        at_most = float(np.clip(float(atom.bound) * self.scale, -1e15, 1e15))
        program = milp.build(self.scaled, box, atom.direction, at_most=at_most, prune=True)
        solution = self.solve(program)
        if isinstance(solution, Holds | Unknown):
            return solution
        if not isinstance(self.problem.body, Forest):
            return Violated()
        truths = dict(zip(program.names, (solution > 0.5).tolist(), strict=True))
        return Violated(Point(names.decode(self.problem, box, truths.__getitem__)))
