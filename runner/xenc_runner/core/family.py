"""What a model family supplies to the runner. `xenc_encoder.families.body` has its other half."""

from collections.abc import Sequence

from xenc_encoder.changes import Changes
from xenc_encoder.problem import Problem
from xenc_runner.core.answers import Unknown
from xenc_runner.core.budget import Budget
from xenc_runner.core.cheapest import Cheapest, cheapest_by_cells
from xenc_runner.core.heuristics import Heuristics
from xenc_runner.core.mixing import Mixer
from xenc_runner.core.oracle import Oracle
from xenc_runner.core.prover import BatchProver
from xenc_runner.core.referee import Referee
from xenc_runner.core.scoring import Scorer
from xenc_schemas.base import Floats, Ints
from xenc_schemas.certificate import Proof, Refutation
from xenc_schemas.claim import Atom, Box, Claim
from xenc_schemas.errors import UsageError
from xenc_schemas.goal import Goal


class Family:
    """One model's tools. A subclass must set `scorer`, and all else is optional.

    The tools hold working memory, so only one thread at a time may search with them.
    """

    scorer: Scorer
    prover: BatchProver | None = None

    def __init__(self, problem: Problem) -> None:
        self.problem, self.heuristics = problem, Heuristics(problem)

    def oracle(self) -> Oracle:
        """The built-in oracle, which `solver="native"` names."""
        raise UsageError('this model has no built-in search; give a solver, as in `solver="z3"`')

    def mixer(self, cells: Ints, numbers: Floats) -> Mixer:
        """What scores a row mixed with each of these rows, for reasons that are measured."""
        return Mixer(self.scorer, cells, numbers)

    def prepare_cheapest(self) -> None:
        """Load or compile whatever `cheapest` needs, so that it is not on a row's clock."""

    def cheapest(
        self, referee: Referee, changes: Changes, claims: Sequence[Claim], budget: Budget
    ) -> Cheapest:
        """The cheapest change that meets one of the claims. This default needs only the oracle."""
        if self.problem.body.reads_numbers:
            raise UsageError('this model has no search for recourse; use `kind="contrastive"`')
        return cheapest_by_cells(referee, changes, claims, budget, self.refutation)

    def proof(self, box: Box, atom: Atom, budget: Budget) -> Proof | Unknown:
        """A certificate's evidence for an atom that holds over the box."""
        raise UsageError("this model has no certificates; leave `certify=` out")

    def refutation(self, goal: Goal, budget: Budget) -> Refutation | Unknown:
        """A certificate's evidence that a goal has no point."""
        raise UsageError("this model has no certificates; leave `certify=` out")
