"""The tree family, as the runner sees it."""

from xenc_encoder.families.trees.body import TreeBody
from xenc_encoder.problem import Problem
from xenc_runner.core.answers import Unknown
from xenc_runner.core.budget import Budget
from xenc_runner.core.family import Family
from xenc_runner.core.mixing import Mixer
from xenc_runner.core.oracle import Oracle
from xenc_runner.families.trees.goals import GoalSearcher
from xenc_runner.families.trees.heuristics import TreeHeuristics
from xenc_runner.families.trees.mixing.mixer import TreeMixer
from xenc_runner.families.trees.oracle import SearchOracle
from xenc_runner.families.trees.proofs import logged_proof
from xenc_runner.families.trees.prover import TreeProver
from xenc_runner.families.trees.scorer import TreeScorer
from xenc_runner.families.trees.searching import TreeSearch
from xenc_schemas.base import Floats, Ints
from xenc_schemas.certificate import Proof, Refutation
from xenc_schemas.claim import Atom, Box
from xenc_schemas.goal import Goal


class TreeFamily(Family):
    scorer: TreeScorer

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        assert isinstance(problem.body, TreeBody)
        self.scorer = TreeScorer(problem, problem.body)
        self.search = TreeSearch(problem, self.scorer.forest, self.scorer.trees)
        self.goals = GoalSearcher(self.search, self.scorer.trees)
        self.heuristics = TreeHeuristics(self.search, self.scorer)
        self.prover = TreeProver(self.search, self.scorer)

    def oracle(self) -> Oracle:
        return SearchOracle(self.search, self.goals)

    def mixer(self, cells: Ints, numbers: Floats) -> Mixer:
        return TreeMixer(self.scorer, cells, numbers)

    def proof(self, box: Box, atom: Atom, budget: Budget) -> Proof | Unknown:
        return logged_proof(self.search, box, atom, budget)

    def prepare_cheapest(self) -> None:
        self.goals.prepare()

    def refutation(self, goal: Goal, budget: Budget) -> Refutation | Unknown:
        return self.goals.refutation(goal, budget)
