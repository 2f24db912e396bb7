"""The loops that xenc is compared with, each tuned as far as its library allows."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from xenc_encoder.families.linear.body import LinearBody
from xenc_encoder.families.trees.body import TreeBody
from xenc_encoder.families.trees.forest import Forest
from xenc_encoder.problem import Problem
from xenc_schemas.base import Floats


def reads(peer: object, problem: Problem) -> bool:
    """The tree peers know only thresholds on numbers, and every peer only two classes."""
    features, linear = problem.model.features, isinstance(problem.body, LinearBody)
    numeric = all(f.categories is None and f.sentinel is None for f in features)
    return problem.model.decision.task == "binary" and numeric and linear == (peer is PlainPulp)


def delete(features: list[int], suffices: Callable[[list[int]], bool]) -> list[int]:
    kept = list(features)
    for feature in features:
        rest = [other for other in kept if other != feature]
        if suffices(rest):
            kept = rest
    return kept


def threshold_trees(problem: Problem) -> tuple[Forest, list[tuple[int, float]]]:
    """The forest with each test as a feature and a cut. Missing values are left out."""
    assert isinstance(problem.body, TreeBody)
    forest = problem.body.forest
    tests = []
    for test in forest.ensemble.tests:
        cuts = problem.model.features[test.feature].cuts
        if len(test.right) != 2 or not 0 < test.right[0] <= len(cuts) < test.right[1]:
            raise NotImplementedError("not only threshold splits")
        tests.append((test.feature, cuts[test.right[0] - 1]))
    return forest, tests


class Veritas:
    """Prunes to the box, then searches best-first and stops at the first counterexample."""

    def __init__(self, problem: Problem) -> None:
        import veritas

        self.veritas = veritas
        forest, tests = threshold_trees(problem)
        ensemble = forest.ensemble
        self.used: list[int] = np.flatnonzero(forest.used).tolist()
        self.divisor = ensemble.divisor
        self.cutoff = problem.model.decision.cutoff * self.divisor
        self.trees = veritas.AddTree(1, veritas.AddTreeType.REGR)
        self.trees.set_base_score(0, ensemble.bias[0] - self.cutoff)
        for root in ensemble.roots:
            tree = self.trees.add_tree()
            stack = [(root, tree.root())]
            while stack:
                node, copy = stack.pop()
                if node < 0:
                    tree.set_leaf_value(copy, 0, ensemble.leaves[~node])
                    continue
                tree.split(copy, *tests[ensemble.splits[node]])
                stack += [
                    (ensemble.left[node], tree.left(copy)),
                    (ensemble.right[node], tree.right(copy)),
                ]

    def _pruned(self, row: Floats, kept: list[int]) -> Any:
        interval = self.veritas.Interval
        box = [(f, interval(row[f], math.nextafter(row[f], math.inf))) for f in kept]
        return self.trees.prune(box)

    def _config(self, outcome: int) -> Any:
        kinds = self.veritas.HeuristicType
        return self.veritas.Config(kinds.MIN_OUTPUT if outcome else kinds.MAX_OUTPUT)

    def _run(self, config: Any, trees: Any) -> Any:
        search = config.get_search(trees)
        while search.steps(1000) == self.veritas.StopReason.NONE:
            pass
        return search

    def explain(self, row: Floats, outcome: int) -> list[int]:
        config = self._config(outcome)
        config.focal_eps = 0.0
        config.ignore_state_when_worse_than = 0.0 if outcome else 1e-12  # a tie is the lower class
        config.stop_when_num_solutions_exceeds = 1
        return delete(
            self.used, lambda kept: not self._run(config, self._pruned(row, kept)).num_solutions()
        )

    def mct(self, row: Floats, outcome: int, kept: list[int]) -> float:
        config = self._config(outcome)
        config.focal_eps, config.max_focal_size = 1.0, 1
        search = self._run(config, self._pruned(row, kept))
        return float(search.get_solution(0).output + self.cutoff) / self.divisor


class PlainZ3:
    """The boosted-tree paper's loop: one implication a leaf, and push, check, pop a feature."""

    def __init__(self, problem: Problem) -> None:
        import z3

        self.z3 = z3
        forest, tests = threshold_trees(problem)
        ensemble = forest.ensemble
        self.used: list[int] = np.flatnonzero(forest.used).tolist()
        self.values = z3.RealVector("x", len(problem.names))
        self.solver = z3.SolverFor("QF_LRA")
        outputs = z3.RealVector("o", len(forest))
        below = [self.values[feature] < self._exact(cut) for feature, cut in tests]
        for root, output in zip(ensemble.roots, outputs, strict=True):
            stack: list[tuple[int, list[Any]]] = [(root, [])]
            while stack:
                node, path = stack.pop()
                if node < 0:
                    self.solver.add(
                        z3.Implies(z3.And(path), output == self._exact(ensemble.leaves[~node]))
                    )
                    continue
                test = below[ensemble.splits[node]]
                stack += [
                    (ensemble.left[node], [*path, test]),
                    (ensemble.right[node], [*path, z3.Not(test)]),
                ]
        cutoff = self._exact(problem.model.decision.cutoff * ensemble.divisor)
        self.upper = z3.Sum(outputs) + self._exact(ensemble.bias[0]) > cutoff

    def _exact(self, value: float) -> Any:
        return self.z3.RealVal(str(Fraction(value)))

    def suffices(self, row: Floats, outcome: int, kept: list[int]) -> bool:
        self.solver.push()
        self.solver.add(self.z3.Not(self.upper) if outcome else self.upper)
        self.solver.add(*(self.values[feature] == self._exact(row[feature]) for feature in kept))
        answer = self.solver.check()
        self.solver.pop()
        return bool(answer == self.z3.unsat)

    def explain(self, row: Floats, outcome: int) -> list[int]:
        return delete(self.used, partial(self.suffices, row, outcome))


class PlainHighs:
    """The whole model as one MILP, with bounds changed and solved again for each feature."""

    def __init__(self, problem: Problem) -> None:
        from xenc_runner.oracles.highs import load
        from xenc_schemas.claim import DOWN, UP

        forest, _ = threshold_trees(problem)
        self.used: list[int] = np.flatnonzero(forest.used).tolist()
        self.cuts = [np.array(feature.cuts) for feature in problem.model.features]
        present = problem.domain._replace(cells=problem.domain.cells & ~np.isnan(problem.grid.low))
        cutoff = problem.model.decision.cutoff
        programs = [
            problem.milp(present, DOWN, at_most=-Fraction(cutoff)),
            problem.milp(present, UP, at_most=Fraction(cutoff)),
        ]
        self.solvers = [load(program, mip_max_improving_sols=1) for program in programs]
        names = programs[0].names
        self.columns = np.array([i for i, name in enumerate(names) if name[0] == "z"], np.int32)

    def explain(self, row: Floats, outcome: int) -> list[int]:
        solver = self.solvers[outcome]
        below = np.concatenate([row[f] < self.cuts[f] for f in self.used]).astype(float)
        owner = np.repeat(self.used, [len(self.cuts[f]) for f in self.used])

        def suffices(kept: list[int]) -> bool:
            fixed = np.isin(owner, kept)
            low, high = np.where(fixed, below, 0.0), np.where(fixed, below, 1.0)
            solver.changeColsBounds(len(self.columns), self.columns, low, high)
            solver.run()
            return bool(solver.getModelStatus().name == "kInfeasible")

        return delete(self.used, suffices)


class PlainPulp:
    """The linear paper's loop: one LP through PuLP and CBC for each feature and inequality."""

    def __init__(self, problem: Problem) -> None:
        assert isinstance(problem.body, LinearBody)
        self.weights, self.bias = (
            problem.body.coefficients.weights[:, 0],
            problem.body.coefficients.biases[0],
        )
        self.domain = problem.domain
        self.band = problem.model.decision.reject or (0.0, 0.0)

    def explain(self, row: Floats, outcome: int) -> list[int]:
        import pulp

        from xenc_runner.oracles.pulp import cbc

        low, high = self.band
        sides = [[(-1, low)], [(1, high)], [(1, low), (-1, high)]][outcome]
        solver = cbc()

        def reaches(kept: list[int], sign: int, edge: float) -> bool:
            program = pulp.LpProblem()
            lows, highs = np.minimum(self.domain.low, row), np.maximum(self.domain.high, row)
            lows[kept] = highs[kept] = row[kept]
            values = [program.add_variable(f"x{f}", lows[f], highs[f]) for f in range(len(row))]
            program += sign * (pulp.lpDot(self.weights.tolist(), values) + self.bias - edge) <= 0
            program.solve(solver)
            return bool(program.sol_status == 1)

        features = list(range(len(row)))
        return delete(features, lambda kept: not any(reaches(kept, *side) for side in sides))
