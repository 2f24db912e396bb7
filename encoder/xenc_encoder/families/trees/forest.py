"""An ensemble as arrays, checked to be a set of trees."""

from fractions import Fraction
from functools import cached_property
from itertools import chain

import numpy as np

from xenc_encoder.cells import Grid
from xenc_encoder.floats import lowest_bit
from xenc_schemas import limits
from xenc_schemas.base import Array, Floats, Ints, Mask
from xenc_schemas.claim import Direction
from xenc_schemas.errors import ModelError, UnsupportedModelError
from xenc_schemas.model import PURE_STEP, Ensemble


def levels_of(roots: Ints, children: Ints) -> list[Ints]:
    """The splits at each depth. A negative root or child is a leaf."""
    seen = np.zeros(len(children), dtype=bool)
    levels: list[Ints] = []
    level = roots[roots >= 0]
    while level.size:
        if len(levels) == limits.DEPTH:
            raise ModelError(f"a tree is deeper than {limits.DEPTH:,}, xenc's limit")
        if level.max() >= len(children):
            raise ModelError("a child index is out of range; save the model again")
        ordered = np.sort(level)
        if seen[level].any() or (ordered[1:] == ordered[:-1]).any():
            raise ModelError("a node has two parents or lies on a cycle; save the model again")
        seen[level] = True
        levels.append(level)
        below = children[level].ravel()
        level = below[below >= 0]
    return levels


class PreOrder:
    """Numbers splits and leaves in pre-order, tree after tree.

    `size[s]` counts the splits under `s`, itself included, and `first_leaf[s]` numbers the first
    leaf under it. `roots` and `children` are the given ones, renumbered.
    """

    def __init__(self, roots: Ints, children: Ints) -> None:
        self.levels = levels_of(roots, children)
        leaf = len(children)  # one spare entry stands for every leaf
        below = np.where(children < 0, leaf, children)
        top = np.where(roots < 0, leaf, roots)
        self.size, self.number, self.first_leaf = np.zeros((3, leaf + 1), dtype=np.int64)
        for level in reversed(self.levels):
            self.size[level] = 1 + self.size[below[level]].sum(axis=1)
        self.tree_splits: Ints = np.concatenate(([0], np.cumsum(self.size[top])))
        self.tree_leaves: Ints = self.tree_splits + np.arange(len(roots) + 1)
        self.number[top], self.first_leaf[top] = self.tree_splits[:-1], self.tree_leaves[:-1]
        self.roots: Ints = np.where(roots < 0, ~self.tree_leaves[:-1], self.tree_splits[:-1])
        self.children = np.zeros_like(children)
        for level in self.levels:
            skipped = self.size[below[level, 0], None] * np.array([0, 1])
            numbers = self.number[level, None] + 1 + skipped
            leaves = self.first_leaf[level, None] + skipped + np.array([0, 1])
            self.number[below[level]], self.first_leaf[below[level]] = numbers, leaves
            self.children[level] = np.where(children[level] < 0, ~leaves, numbers)


class Forest:
    """Test `t` sends right the cells in runs `run_start[t]` to `run_start[t + 1]`."""

    def __init__(self, ensemble: Ensemble, grid: Grid) -> None:
        self.ensemble, self.grid = ensemble, grid
        self.roots: Ints = np.array(ensemble.roots, dtype=np.int64)
        self.outputs: Ints = np.array(ensemble.outputs, dtype=np.int64)
        self.test: Ints = np.array(ensemble.splits, dtype=np.int64)
        self.children: Ints = np.array([ensemble.left, ensemble.right], dtype=np.int64).T.copy()
        self.leaves: Floats = np.array(ensemble.leaves, dtype=float).reshape(-1, ensemble.width)
        self.order = PreOrder(self.roots, self.children)
        self.leaf_tree: Ints = np.repeat(np.arange(len(self)), np.diff(self.order.tree_leaves))

        tests = ensemble.tests
        self.test_feature: Ints = np.array([test.feature for test in tests], dtype=np.int64)
        counts = np.array([len(test.right) // 2 for test in tests], dtype=np.int64)
        self.run_start: Ints = np.concatenate(([0], np.cumsum(counts)))
        self.run_test: Ints = np.repeat(np.arange(len(tests)), counts)
        local = np.fromiter(chain.from_iterable(test.right for test in tests), dtype=np.int64)
        self.runs: Ints = local.reshape(-1, 2) + grid.start[self.test_feature[self.run_test], None]

    def __len__(self) -> int:
        return len(self.roots)

    def weights(self, direction: Direction) -> Floats:
        """For each tree, the sign with which each of a leaf's values counts in a direction."""
        outputs = self.outputs[:, None] + np.arange(self.ensemble.width)
        return sum(
            (sign * (outputs == output) for output, sign in direction.terms()),
            np.zeros(outputs.shape),
        )

    def counted(self, direction: Direction) -> Mask:
        """The trees that bear on a direction."""
        return np.asarray(self.weights(direction).any(axis=1))

    def bias(self, direction: Direction) -> Fraction:
        biases = self.ensemble.bias
        return sum((sign * Fraction(biases[k]) for k, sign in direction.terms()), Fraction(0))

    def open_sides(self, cells: Mask) -> Mask:
        """For each test, whether some allowed cell goes left, and whether one goes right."""
        before = np.concatenate(([0], np.cumsum(cells)))
        inside = before[self.runs[:, 1]] - before[self.runs[:, 0]]
        right = np.bincount(self.run_test, inside, minlength=len(self.test_feature))
        total = np.diff(before[self.grid.start])[self.test_feature]
        return np.stack((right < total, right > 0), axis=1)

    def reachable(self, cells: Mask) -> tuple[Mask, Mask]:
        """The splits and the leaves that no single test closes off from the allowed cells."""
        sides = self.open_sides(cells)
        splits = len(self.test)
        reached = np.zeros(splits + len(self.leaves), dtype=bool)  # leaves index from the end
        reached[self.roots] = True
        for level in self.order.levels:
            reached[self.children[level]] = reached[level, None] & sides[self.test[level]]
        return reached[:splits], reached[splits:][::-1]

    def extremes(self, values: Array) -> tuple[Array, Array]:
        """The least and greatest of each tree's values, given one a leaf. NaN is passed over."""
        starts = self.order.tree_leaves[:-1]
        return np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)

    def require_short_paths(self) -> None:
        """A solver file repeats a split for each leaf under it, so it grows with depth squared."""
        deep = self.order.levels[limits.USUAL_DEPTH :]
        repeats = sum(int(self.order.size[level].sum()) + len(level) for level in deep)
        if repeats > limits.DEEP_PATH_SPLITS:
            raise UnsupportedModelError(
                f"a tree is {len(self.order.levels):,} deep, too deep for a solver file or an "
                "external solver; explain it with the built-in search, or limit its depth"
            )

    @property
    def small(self) -> bool:
        """Whether Python's work on a row is likely to outweigh the search's."""
        return len(self.test) <= 1500

    @cached_property
    def used(self) -> Mask:
        return np.bincount(self.test_feature[self.test], minlength=len(self.grid.features)) > 0

    @cached_property
    def magnitude(self) -> float:
        """No sum of leaves, with or without the bias, is greater in size."""
        largest = self.extremes(np.abs(self.leaves))[1]
        return float(largest.sum() + np.abs(self.ensemble.bias).sum())

    @cached_property
    def step(self) -> float:
        """Every sum of leaves and biases is a multiple of this."""
        rivals = self.ensemble.rival_leaves or []
        return lowest_bit(np.concatenate((self.leaves.ravel(), self.ensemble.bias, rivals)))

    @cached_property
    def impure(self) -> Mask | None:
        """In a forest of mostly pure leaves, the few with which the library's sum can round."""
        ensemble = self.ensemble
        if ensemble.arithmetic != "float64" or any(ensemble.bias) or not self.rounding_bound:
            return None
        pure = ((self.leaves % PURE_STEP == 0) & (np.abs(self.leaves) <= 1)).all(axis=1)
        if ensemble.rival_leaves is not None:
            pure &= 1 - self.leaves[:, 0] == ensemble.rival_leaves
        return np.asarray(~pure) if pure.mean() > 0.5 else None

    @cached_property
    def rounding_bound(self) -> float:
        """How far one output, as the library sums it, can be from the exact score."""
        ensemble = self.ensemble
        digits = 24 if ensemble.arithmetic == "float32" else 53
        worst = 0.0
        if self.magnitude >= self.step * 2 ** (digits - 2):  # otherwise every sum is exact
            worst = self._summing_error(digits)
        if ensemble.rival_leaves is not None:
            gaps = np.abs(self.leaves[:, 0] + ensemble.rival_leaves - 1)
            if worst or gaps.any():
                worst += len(self) * (gaps.max() + (len(self) + 2) * 2.0**-52)
        if worst and ensemble.divisor > 1:
            worst += self.magnitude * 2.0**-52
        return float(worst / ensemble.divisor * (1 + 2.0**-20))

    def _summing_error(self, digits: int) -> float:
        """Half a unit in the last place of the greatest possible partial sum, for each addition."""
        low, high = self.extremes(self.leaves)
        worst = 0.0
        for output, bias in enumerate(self.ensemble.bias):
            trees, columns = np.nonzero(self.weights(Direction(output, None)))
            lows, highs = (bias + np.cumsum(end[trees, columns]) for end in (low, high))
            largest = np.maximum(np.abs(lows), np.abs(highs))
            drift = largest.max(initial=0) * np.expm1(len(trees) * 2.0 ** (2 - digits))
            exponents = np.frexp(largest + drift)[1]
            worst = max(worst, float(np.ldexp(0.5, exponents - digits).sum()))
        return worst
