"""Scores of a tree model."""

from fractions import Fraction
from functools import lru_cache

import numpy as np

from xenc_encoder.decision import outcomes
from xenc_encoder.families.trees.body import TreeBody
from xenc_encoder.floats import exact_sum
from xenc_encoder.problem import Problem
from xenc_runner.core.point import Point
from xenc_runner.core.scoring import Scorer, Scores
from xenc_runner.families.trees.kernels.evaluation import add_leaves, locate
from xenc_runner.families.trees.memory import flat_trees
from xenc_schemas.base import Floats, Ints, Mask
from xenc_schemas.claim import Atom, Box, Direction


class TreeScorer(Scorer):
    def __init__(self, problem: Problem, body: TreeBody) -> None:
        super().__init__(problem)
        self.body, forest = body, body.forest
        self.forest, self.trees = forest, flat_trees(forest)
        ensemble = forest.ensemble
        self._divisor, self._single = ensemble.divisor, ensemble.arithmetic == "float32"
        self._values, bias = forest.leaves, ensemble.bias
        if ensemble.rival_leaves is not None:
            self._values, bias = np.column_stack((forest.leaves, ensemble.rival_leaves)), bias * 2
        self._start = np.array([[[value, value, 0.0] for value in bias]])
        self._reached = np.zeros(len(forest), dtype=np.int64)
        self._weights = lru_cache(maxsize=1024)(forest.weights)

    def locate(self, numbers: Floats) -> Ints:
        cells = np.empty(numbers.shape, dtype=np.int64)
        numbers = np.require(numbers, float, ["C", "W"])  # any other layout would be compiled anew
        locate(self.problem.grid.low, self.trees.cell_start, numbers, cells)
        return cells

    def _sums(self, cells: Ints) -> Floats:
        sums = self._start.repeat(len(cells), axis=0)
        model = (self.trees, self.forest.roots, self._values, self.forest.outputs, self._single)
        add_leaves(*model, cells, self._reached, sums)
        return sums

    def scores(self, cells: Ints, numbers: Floats) -> Scores:
        sums, count = self._sums(cells), self.problem.outputs
        library = sums[:, :, 0] / self._divisor
        exact = (sums[:, :count, 1] + sums[:, :count, 2]) / self._divisor
        return Scores(exact, library[:, :count], outcomes(self.problem.model, library))

    def value(self, point: Point, direction: Direction) -> Fraction:
        self._sums(point.cells[None])
        terms = (self.forest.leaves[self._reached] * self._weights(direction)).ravel().tolist()
        biases = self.forest.ensemble.bias
        total = exact_sum([*terms, *(sign * biases[k] for k, sign in direction.terms())])
        return total if self._divisor == 1 else total / self._divisor

    def breaks(self, point: Point, atom: Atom) -> bool:
        if not atom.library:
            return not atom.admits(self.value(point, atom.direction))
        library = self._sums(point.cells[None])[:, :, 0] / self._divisor
        plus = atom.direction.plus
        if library.shape[1] == 1:
            return not atom.admits(library.item() * (-1 if plus is None else 1))
        expected = plus if self.problem.outputs > 1 else int(plus is not None)
        return bool(outcomes(self.problem.model, library)[0] != expected)

    def depends_on_other_classes(self, point: Point, atom: Atom) -> bool:
        """Whether two classes are so close that the others' scores decide if their softmax ties."""
        plus, minus = atom.direction
        if not (atom.library and self.problem.model.decision.compares_probabilities):
            return False
        library = self._sums(point.cells[None])[0, :, 0]
        return bool(0 < abs(library[plus] - library[minus]) <= self.body.softmax_ties)

    def floor(self, box: Box, direction: Direction) -> Fraction:
        forest = self.forest
        signed = self._weights(direction)[forest.leaf_tree] * forest.leaves
        reached = forest.reachable(box.cells)[1]
        least = forest.extremes(np.where(reached[:, None], signed, np.nan))[0]
        return (forest.bias(direction) + exact_sum(least.ravel().tolist())) / self._divisor

    def same_score_cells(self, point: Point, atom: Atom) -> Mask:
        """The cells in which every tree that bears on the atom stays in the point's leaf."""
        forest, grid = self.forest, self.problem.grid
        only = np.zeros(len(grid), dtype=bool)
        only[point.cells] = True
        splits = forest.reachable(only)[0]
        if not atom.library:
            counted = forest.counted(atom.direction)
            splits = splits & np.repeat(counted, np.diff(forest.order.tree_splits))
        cells = np.ones(len(grid), dtype=bool)
        for test in np.unique(forest.test[splits]).tolist():
            feature = forest.test_feature[test]
            edges = forest.runs[forest.run_start[test] : forest.run_start[test + 1]].ravel()
            own = grid.of(feature)
            sides = np.searchsorted(edges, np.arange(own.start, own.stop), side="right") % 2
            cells[own] &= sides == sides[point.cells[feature] - own.start]
        return cells
