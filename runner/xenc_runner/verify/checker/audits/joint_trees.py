"""Trees over joint features as nested tuples. A box is given as each joint feature's cells."""

import math
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from itertools import groupby
from typing import TypeAlias

from xenc_runner.verify.checker.audits.pairs import Pair, Side, cells_in
from xenc_runner.verify.checker.semantics import run_of_cells
from xenc_schemas.claim import Direction
from xenc_schemas.model import Ensemble, Test

#: A joint feature, and a bit for each of its cells that goes right.
CellTest: TypeAlias = tuple[int, int]
Tree: TypeAlias = "int | tuple[CellTest, Tree, Tree]"
#: Gives some trees for the cells that reach a place.
Grow: TypeAlias = Callable[[list[int]], tuple[Tree, ...]]


def _split(test: CellTest, left: Tree, right: Tree) -> Tree:
    return left if isinstance(left, int) and left == right else (test, left, right)


def _branch(test: CellTest, left: Grow, right: Grow) -> Grow:
    """Split by a test, unless the cells that come to it decide it."""
    feature, going_right = test

    def grow(cells: list[int]) -> tuple[Tree, ...]:
        lefts, rights = list(cells), list(cells)
        lefts[feature] &= ~going_right
        rights[feature] &= going_right
        if not rights[feature]:
            return left(cells)
        if not lefts[feature]:
            return right(cells)
        return tuple(_split(test, *both) for both in zip(left(lefts), right(rights), strict=True))

    return grow


def by_cell(feature: int, subtrees: Mapping[int, Tree]) -> Tree:
    """A balanced tree that tells some ascending cells apart."""
    cells = list(subtrees)
    if len(cells) == 1:
        return subtrees[cells[0]]
    halves = cells[: len(cells) // 2], cells[len(cells) // 2 :]
    left, right = (by_cell(feature, {cell: subtrees[cell] for cell in half}) for half in halves)
    return _split((feature, run_of_cells(halves[1][0], cells[-1] + 1)), left, right)


def reaches_one(tree: Tree, cells: Sequence[int]) -> bool:
    if isinstance(tree, int):
        return tree != 0
    (feature, going_right), left, right = tree
    if cells[feature] & ~going_right and reaches_one(left, cells):
        return True
    return bool(cells[feature] & going_right) and reaches_one(right, cells)


class JointTrees:
    """One model's trees, with their tests restated over the joint features."""

    def __init__(self, side: Side) -> None:
        self.ensemble = side.family.ensemble
        self._tests = []
        for test in self.ensemble.tests:
            own_cells = enumerate(side.cell_of[test.feature])
            cells = sum(1 << cell for cell, own in own_cells if bisect_right(test.right, own) % 2)
            self._tests.append((side.columns[test.feature], cells))

    def test(self, node: int) -> CellTest:
        return self._tests[self.ensemble.splits[node]]

    def children(self, node: int) -> tuple[int, int]:
        return self.ensemble.left[node], self.ensemble.right[node]

    def counts(self, tree: int, direction: Direction) -> bool:
        first = self.ensemble.outputs[tree]
        return any(0 <= k - first < self.ensemble.width for k, _ in direction.terms())

    def leaves_under(self, node: int) -> list[int]:
        if node < 0:
            return [-node - 1]
        return [leaf for child in self.children(node) for leaf in self.leaves_under(child)]

    def whole_leaf(self, leaf: int) -> list[float]:
        """Everything that the library adds for a leaf."""
        ensemble = self.ensemble
        own = ensemble.leaves[leaf * ensemble.width : (leaf + 1) * ensemble.width]
        return own if ensemble.rival_leaves is None else [*own, ensemble.rival_leaves[leaf]]

    def values(self, direction: Direction) -> dict[int, Fraction]:
        """What each leaf adds to the score along a direction."""
        ensemble, found = self.ensemble, {}
        for root, first in zip(ensemble.roots, ensemble.outputs, strict=True):
            columns = [(k - first, sign) for k, sign in direction.terms()]
            columns = [(column, sign) for column, sign in columns if 0 <= column < ensemble.width]
            for leaf in self.leaves_under(root):
                own = self.whole_leaf(leaf)
                total = sum(sign * Fraction(own[column]) for column, sign in columns)
                found[leaf] = Fraction(total, ensemble.divisor)
        return found

    def copy(self, node: int, cells: list[int], leaf: Callable[[int, list[int]], Tree]) -> Tree:
        """A subtree over some cells. `leaf` is given each leaf, and the cells that reach it."""

        def under(node: int) -> Grow:
            if node < 0:
                return lambda reached: (leaf(-node - 1, reached),)
            left, right = self.children(node)
            return _branch(
                self.test(node), lambda own: under(left)(own), lambda own: under(right)(own)
            )

        return under(node)(cells)[0]

    def least(self, cells: list[int], values: Mapping[int, Fraction]) -> Fraction:
        """The sum of each tree's least leaf among those that some cells reach."""
        reached: list[Fraction] = []

        def note(leaf: int, _: list[int]) -> Tree:
            reached.append(values[leaf])
            return 0

        total = Fraction(0)
        for root in self.ensemble.roots:
            reached.clear()
            self.copy(root, cells, note)
            total += min(reached)
        return total


def side_by_side(
    pair: Pair,
    first: JointTrees,
    second: JointTrees,
    tree: int,
    alike: Callable[[int, int], bool],
    parting: Callable[[int, int, list[int]], tuple[Tree, Tree]],
) -> tuple[Tree, ...]:
    """Two trees that are 0 where both models take one path to leaves that are alike.

    Where the paths part, they are what `parting` gives for the two nodes there.
    """

    def apart(node: int, other: int) -> Grow:
        return lambda cells: parting(node, other, cells)

    def together(node: int, other: int) -> Grow:
        return lambda cells: step(node, other)(cells)

    def step(node: int, other: int) -> Grow:
        if node < 0 and other < 0 and alike(-node - 1, -other - 1):
            return lambda cells: (0, 0)
        if node < 0 or other < 0:
            return apart(node, other)
        test, other_test = first.test(node), second.test(other)
        own, others = first.children(node), second.children(other)
        same = [together(own[way], others[way]) for way in (0, 1)]
        crossed = [apart(own[way], others[1 - way]) for way in (0, 1)]
        if test == other_test:
            return _branch(test, *same)
        if not pair.twins:
            return apart(node, other)
        if pair.ladder is not None:
            return _climb(pair.ladder, test, other_test[0], same, crossed)
        going_left = _branch(other_test, same[0], crossed[0])
        return _branch(test, going_left, _branch(other_test, crossed[1], same[1]))

    roots = first.ensemble.roots[tree], second.ensemble.roots[tree]
    return step(*roots)([span.cells for span in pair.region])


def _climb(
    ladder: list[int], test: CellTest, twin: int, same: list[Grow], crossed: list[Grow]
) -> Grow:
    """From a stretch of the ladder that goes one way, the twin can only cross by being above it."""
    original, going_right = test
    *lower, (way, cells) = (
        (way, sum(1 << cell for cell in own))
        for way, own in groupby(ladder, lambda cell: going_right >> cell & 1)
    )
    grow, above = same[way], cells
    for way, cells in reversed(lower):
        crossing = above & (~going_right if way else going_right)
        grow = _branch((original, above), _branch((twin, crossing), same[way], crossed[way]), grow)
        above |= cells
    return grow


def ensemble_of(trees: Sequence[Tree], exponent: int, divisor: int) -> Ensemble:
    """Splits and leaves in pre-order, and tests sorted by feature and then by their bits."""
    tests: list[CellTest] = []
    children: list[list[int]] = []
    leaves: list[float] = []

    def add(tree: Tree) -> int:
        if isinstance(tree, int):
            leaves.append(math.ldexp(tree, exponent))
            return -len(leaves)
        node = len(tests)
        tests.append(tree[0])
        children.append([])
        children[node] = [add(tree[1]), add(tree[2])]
        return node

    roots = [add(tree) for tree in trees]
    numbers = {test: number for number, test in enumerate(sorted(set(tests)))}
    described = [Test(feature, list(cells_in(cells ^ (cells << 1)))) for feature, cells in numbers]
    left, right = ([both[way] for both in children] for way in (0, 1))
    splits, outputs = [numbers[test] for test in tests], [0] * len(roots)
    return Ensemble(
        [0.0], "float64", described, roots, outputs, splits, left, right, leaves, 1, divisor
    )
