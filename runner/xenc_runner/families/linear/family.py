"""The linear family, as the runner sees it."""

from collections.abc import Sequence

from xenc_encoder.changes import Changes
from xenc_encoder.families.linear.body import LinearBody
from xenc_encoder.problem import Problem
from xenc_runner.core.answers import Answer, Holds, Violated
from xenc_runner.core.budget import Budget
from xenc_runner.core.cheapest import Cheapest
from xenc_runner.core.family import Family
from xenc_runner.core.mixing import Mixer
from xenc_runner.core.oracle import Oracle
from xenc_runner.core.referee import Referee
from xenc_runner.families.linear.deletion import LinearProver
from xenc_runner.families.linear.heuristics import LinearHeuristics
from xenc_runner.families.linear.mixer import LinearMixer
from xenc_runner.families.linear.scorer import LinearScorer
from xenc_schemas.base import Floats, Ints
from xenc_schemas.certificate import Proof, stated_atom
from xenc_schemas.claim import Atom, Box, Claim


class LinearFamily(Family):
    scorer: LinearScorer

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        assert isinstance(problem.body, LinearBody)
        self.scorer = LinearScorer(problem, problem.body.coefficients)
        self.heuristics = LinearHeuristics(self.scorer)
        self.prover = LinearProver(self.scorer)

    def oracle(self) -> Oracle:
        return CornerOracle(self.scorer)

    def mixer(self, cells: Ints, numbers: Floats) -> Mixer:
        return LinearMixer(self.scorer, cells, numbers)

    def cheapest(
        self, referee: Referee, changes: Changes, claims: Sequence[Claim], budget: Budget
    ) -> Cheapest:
        from xenc_runner.families.linear.recourse import branching  # HiGHS is slow to import

        return branching.cheapest(self.scorer, changes, claims, budget)

    def proof(self, box: Box, atom: Atom, budget: Budget) -> Proof:
        """The checker finds the worst corner for itself."""
        return Proof(stated_atom(atom))


class CornerOracle(Oracle):
    built_in = True

    def __init__(self, scorer: LinearScorer) -> None:
        super().__init__(scorer.problem)
        self.scorer = scorer

    def check(self, box: Box, atom: Atom, deadline: float) -> Answer:
        corner = self.scorer.worst_point(box, atom.direction)
        return Violated(corner) if self.scorer.breaks(corner, atom) else Holds()
