"""The tree family, as the runner sees it."""

import zlib

import numpy as np

from xenc_encoder.families.trees.body import TreeBody
from xenc_encoder.problem import Problem
from xenc_runner.core.answers import Unknown
from xenc_runner.core.budget import Budget
from xenc_runner.core.family import Family
from xenc_runner.core.oracle import Oracle
from xenc_runner.families.trees.heuristics import TreeHeuristics
from xenc_runner.families.trees.oracle import SearchOracle, logged_proof
from xenc_runner.families.trees.prover import TreeProver
from xenc_runner.families.trees.scorer import TreeScorer
from xenc_schemas.base import Ints
from xenc_schemas.certificate import Proof, stated_atom
from xenc_schemas.claim import Atom, Box


class TreeFamily(Family):
    scorer: TreeScorer

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        assert isinstance(problem.body, TreeBody)
        self.scorer = TreeScorer(problem, problem.body)
        self.heuristics = heuristics = TreeHeuristics(self.scorer)
        self.prover = TreeProver(heuristics)

    def oracle(self) -> Oracle:
        return SearchOracle(self.scorer)

    def proof(self, box: Box, atom: Atom, budget: Budget) -> Proof | Unknown:
        logged = logged_proof(self.scorer, box, atom, budget)
        if logged is None:
            return budget.shortfall()
        steps, edges, prices, grain, pure = logged
        packed = pack_multipliers(edges, prices)
        return Proof(stated_atom(atom), steps, packed, grain if len(prices) else 0, pure)


def pack_multipliers(edges: Ints, prices: Ints) -> bytes:
    """The byte planes that docs/certificates.md describes, compressed."""
    gaps = np.diff(edges, prepend=0).astype("<i4")
    planes = (
        gaps.view(np.uint8).reshape(-1, 4).T,
        prices.astype("<u2").view(np.uint8).reshape(-1, 2).T,
    )
    return zlib.compress(np.concatenate(planes).tobytes(), 1)
