"""The built-in oracle: interval arithmetic for a linear model, branch and bound for trees."""

from xenc_runner.core.oracle import Answer, Holds, Oracle, Violated
from xenc_runner.core.scoring import Scorer
from xenc_runner.families.linear.scorer import LinearScorer
from xenc_schemas.claim import Atom, Box


def native_oracle(scorer: Scorer) -> Oracle:
    if isinstance(scorer, LinearScorer):
        return CornerOracle(scorer)
    from xenc_runner.families.trees.oracle import SearchOracle
    from xenc_runner.families.trees.scorer import TreeScorer

    assert isinstance(scorer, TreeScorer)
    return SearchOracle(scorer)


class CornerOracle(Oracle):
    accepts_builtin_proofs = True

    def __init__(self, scorer: LinearScorer) -> None:
        super().__init__(scorer.problem)
        self.scorer = scorer

    def check(self, box: Box, atom: Atom, deadline: float) -> Answer:
        corner = self.scorer.corner(box, atom.direction)
        return Violated(corner) if self.scorer.breaks(corner, atom) else Holds()
