"""A forest in integers, laid out for the kernels in a family of directions."""

import math
import time
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from xenc_encoder.families.trees.forest import Forest
from xenc_encoder.problem import Problem
from xenc_runner.core.margins import least_mean, margins
from xenc_runner.families.trees.kernels import arena as layout
from xenc_runner.families.trees.kernels.arena import Arena
from xenc_runner.families.trees.kernels.climb import Climber
from xenc_runner.families.trees.kernels.search import Search
from xenc_runner.families.trees.kernels.trees import Trees
from xenc_schemas.base import Array, Ints
from xenc_schemas.claim import Atom, Direction
from xenc_schemas.model import PURE_STEP

_WORK_A_SECOND, _SLICE_SECONDS = 1e8, 0.1


def work_until(deadline: float) -> int:
    """How much a kernel may do before it comes back, in rough counts of nodes visited."""
    return 1 + int(_WORK_A_SECOND * max(0.0, min(deadline - time.monotonic(), _SLICE_SECONDS)))


class Thresholds(NamedTuple):
    """A score under `sure` breaks an atom, and one of `safe` or more meets it."""

    sure: int
    safe: int
    pure: bool  # whether `safe` relies on the lowering of impure leaves


class Bank:
    """Leaves are rounded down to whole multiples of `2**unit`, and each tree's least is taken out.

    The unit is as fine as 64-bit sums allow. `lost[d]` bounds, in units, what the rounding takes
    from a score in direction `d`; for float32 leaves that is usually nothing.

    Forests of mostly pure leaves tie often, and exactly. There each impure leaf is lowered by the
    library's rounding error as well, so that ties of pure leaves need no slack.
    """

    def __init__(
        self, problem: Problem, forest: Forest, trees: Trees, directions: Sequence[Direction]
    ) -> None:
        self.problem, self.forest = problem, forest
        self.impure = None if problem.model.decision.compares_probabilities else forest.impure
        self.index = {direction: position for position, direction in enumerate(directions)}
        weights = [forest.weights(direction) for direction in directions]
        counted = [np.flatnonzero(forest.counted(direction)) for direction in directions]
        low, high = forest.extremes(forest.leaves)
        terms = 4 * len(forest.test) + len(forest)  # leaves, prices paid and prices collected
        largest = max(2 * terms * float((high - low).max()), float(np.abs(forest.leaves).max()))
        self.unit = math.frexp(max(largest, 2.0**-900))[1] - 60
        self.scale = Fraction(2) ** -self.unit

        votes = (forest.leaves % 1 == 0).mean() > 0.5 and -60 < self.unit <= 0
        self.step = 2**-self.unit if votes else 1  # what a level's bound is rounded up to
        gain = np.zeros((len(directions), len(forest.leaves)), dtype=np.int64)
        self.offset: list[Fraction] = []
        self.lost: list[int] = []
        for position, (direction, weight) in enumerate(zip(directions, weights, strict=True)):
            columns = weight.any(axis=0)
            scaled = np.ldexp(
                weight[forest.leaf_tree][:, columns] * forest.leaves[:, columns], -self.unit
            )
            floors = np.floor(scaled).astype(np.int64)
            if self.impure is not None:
                lowered = self.impure & np.isin(forest.leaf_tree, counted[position])
                error = Fraction(problem.decision_slack) * forest.ensemble.divisor * self.scale
                floors[lowered, :1] -= math.ceil(3 * error)
            least = forest.extremes(floors)[0]
            least[np.diff(forest.order.tree_splits) > 0] &= -self.step
            gain[position] = (floors - least[forest.leaf_tree]).sum(axis=1)
            self.lost.append(
                int(forest.extremes(np.ceil(scaled).astype(np.int64) - floors)[1].sum())
            )
            taken_out: int = sum(least.ravel().tolist())
            self.offset.append(forest.bias(direction) * self.scale + taken_out)
        self.cap = int(gain.max())
        self.limits = lru_cache(maxsize=256)(self._limits)
        self.search = self._search(gain, counted)
        self.climber = self._climber(trees, gain, counted)

    def _limits(self, atom: Atom) -> Thresholds:
        clear, safe = margins(self.problem, atom)
        sure, least = self._limit(clear) - self.lost[self.index[atom.direction]], self._limit(safe)
        if atom.library and self.impure is not None:
            mean = least_mean(atom, Fraction(PURE_STEP) / self.forest.ensemble.divisor)
            if (pure := self._limit(Atom(atom.direction, mean))) < least:
                return Thresholds(sure, pure, pure=True)
        return Thresholds(sure, least, pure=False)

    def _limit(self, atom: Atom) -> int:
        """The least integer score that is certain to meet the atom exactly."""
        units = atom.bound * self.forest.ensemble.divisor * self.scale
        units -= self.offset[self.index[atom.direction]]
        least = int(atom._replace(bound=units).least_multiple(Fraction(1)))
        return max(-1, min(least, self.cap * len(self.forest) + 2 * max(self.lost) + 1))

    def grow(self) -> None:
        """Double the stack, and the log if there is one."""
        search = self.search
        arena = Arena(*(_padded(array, 2 * len(array)) for array in search.arena))
        self.search = search._replace(arena=arena, log=_padded(search.log, 2 * len(search.log)))

    def _search(self, gain: Ints, counted: list[Ints]) -> Search:
        forest, grid = self.forest, self.forest.grid
        tests, runs, cells = _tests(forest), _runs(forest), np.zeros(len(grid), layout.CELL)
        cells["origin"], cells["feature"] = np.arange(len(grid)), grid.feature
        nodes, values = zip(*map(self._level, gain, counted), strict=True)
        sizes = [len(level) for level in nodes]
        bases = np.zeros(len(sizes) + 1, layout.FRAME)
        bases["node"], bases["nodes"][:-1] = np.cumsum([0, *sizes]), sizes
        parts = {"test": tests, "run": runs, "cell": cells}
        for name, part in parts.items():
            bases[name + "s"][:-1], bases[name][-1] = len(part), len(part)
        bases["step"] = self.step
        room = sum(sizes) + 8 * max(sizes) + 1024
        arena = Arena(
            np.zeros(256, layout.FRAME),
            _padded(np.concatenate(nodes), room),
            _padded(np.concatenate(values), 2 * room),
            np.zeros(2 * room, dtype=np.int64),
            *(_padded(part, 9 * len(part) + 1024) for part in parts.values()),
        )
        goal = np.zeros(1, layout.GOAL)
        goal["cap"], goal["grain"] = self.cap, 1
        scratch = layout.new_scratch(max(sizes), len(tests), len(grid), len(grid.features))
        return Search(arena, scratch, bases, goal, np.zeros(0, dtype=np.int64))

    def _level(self, gain: Ints, counted: Ints) -> tuple[Array, Ints]:
        """The nodes and edge values of the trees that count. A tree of one leaf is worth 0."""
        forest, order = self.forest, self.forest.order
        in_tree = np.repeat(np.arange(len(forest)), np.diff(order.tree_splits))
        splits = np.flatnonzero(np.isin(in_tree, counted))
        number = np.arange(1, len(splits) + 1)
        children = forest.children[splits]
        nodes = np.zeros(len(splits) + 1, layout.NODE)
        nodes["test"][1:], nodes["origin"][1:] = forest.test[splits], splits
        nodes["after"][1:] = number + order.size[splits]
        edges = 2 * number[:, None] + np.array([0, 1])
        nodes["up"][(children + (number - splits)[:, None])[children >= 0]] = edges[children >= 0]
        values = np.where(children < 0, gain[~np.minimum(children, -1)], 0)
        return nodes, np.concatenate(([0, 0], values.ravel()))

    def _climber(self, trees: Trees, gain: Ints, counted: list[Ints]) -> Climber:
        forest = self.forest
        roots = trees.roots[np.concatenate(counted)]
        return Climber(
            trees,
            gain,
            first=np.cumsum([0, *map(len, counted)]).astype(np.uint32),
            roots=roots,
            held=np.zeros(len(roots), dtype=np.int64),
            uses=np.full(len(roots), -1),
            at=np.full((len(gain), len(forest.grid.features)), -1),
            total=np.zeros(len(gain), dtype=np.int64),
            touched=np.zeros(len(roots) + 1, dtype=np.uint32),
            profile=np.zeros(len(forest.grid) + 1, dtype=np.int64),
            stack=np.zeros((len(forest.order.levels) + 1, 2), dtype=np.int32),
        )


def _padded(array: Array, size: int) -> Array:
    padded = np.zeros(size, array.dtype)
    padded[: len(array)] = array
    return padded


def _runs(forest: Forest) -> Array:
    runs = np.zeros(len(forest.runs), layout.RUN)
    runs["low"], runs["high"] = forest.runs.T
    runs["test"], runs["feature"] = forest.run_test, forest.test_feature[forest.run_test]
    return runs


def _tests(forest: Forest) -> Array:
    tests = np.zeros(len(forest.test_feature), layout.TEST)
    tests["origin"], tests["feature"] = np.arange(len(tests)), forest.test_feature
    by_length = np.argsort(forest.runs[:, 1] - forest.runs[:, 0], kind="stable")
    tests["cut"][forest.run_test[by_length]] = forest.runs[by_length, 0]  # the longest run's start
    tests["cut"][forest.grid.categorical[forest.test_feature]] = layout.UNORDERED
    return tests
