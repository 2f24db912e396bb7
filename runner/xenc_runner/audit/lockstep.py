"""Walks the two models' trees side by side, to find the few places where they part.

Where both take the same path to equal leaves, their difference is 0 and the subtree is dropped.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from xenc_encoder.floats import lowest_bit
from xenc_runner.audit.pair import Pair, Side, cell_masks
from xenc_runner.audit.trees import CellTest, Tree, split
from xenc_schemas.claim import Direction
from xenc_schemas.model import Ensemble

#: Given the two nodes at which the models part, the trees that stand for what lies under them.
Parting = Callable[[int, int], tuple[Tree, Tree]]
_NOTHING = (0, 0)


class JointTrees:
    """One side's trees, with each split's test restated over the joint features."""

    def __init__(self, side: Side) -> None:
        self.ensemble = ensemble = side.addends.trees
        self.left, self.right = ensemble.left, ensemble.right
        tests = [_joint_test(side, test.feature, test.right) for test in ensemble.tests]
        self.tests = [tests[number] for number in ensemble.splits]

    def counted(self, direction: Direction) -> list[bool]:
        """The trees that bear on a direction."""
        width = self.ensemble.width
        return [
            any(first <= output < first + width for output, _ in direction.terms())
            for first in self.ensemble.outputs
        ]

    def values(self, direction: Direction, bits: int, divisor: int) -> list[int]:
        """What each leaf adds along a direction, exactly, in units of `2**-bits / divisor`."""
        ensemble, width = self.ensemble, self.ensemble.width
        factor = (divisor // ensemble.divisor) << bits
        found: list[int] = []
        for root, first in zip(ensemble.roots, ensemble.outputs, strict=True):
            leaves = self.leaves_under(root)
            total = [0] * len(leaves)
            for output, sign in direction.terms():
                if first <= output < first + width:
                    start = leaves.start * width + output - first
                    own = ensemble.leaves[start : leaves.stop * width : width]
                    ratios = zip(total, map(float.as_integer_ratio, own), strict=True)
                    total = [so_far + sign * top * factor // low for so_far, (top, low) in ratios]
            found += total
        return found

    def copy(self, node: int, allowed: list[int], leaf: Callable[[int], Tree]) -> Tree:
        """A subtree over the allowed cells, with whatever `leaf` gives for each leaf's number.

        While `leaf` runs, `allowed` holds only the cells that lead there.
        """
        while node >= 0:
            test = self.tests[node]
            feature = test[0]
            before = allowed[feature]
            going_right = before & test[1]
            if going_right and going_right != before:
                allowed[feature] = before ^ going_right
                left = self.copy(self.left[node], allowed, leaf)
                allowed[feature] = going_right
                right = self.copy(self.right[node], allowed, leaf)
                allowed[feature] = before
                return split(test, left, right)
            node = self.right[node] if going_right else self.left[node]
        return leaf(~node)

    def leaves_under(self, node: int) -> range:
        """Leaves are numbered in pre-order, so those under a node are consecutive."""
        first = last = node
        while first >= 0:
            first = self.left[first]
        while last >= 0:
            last = self.right[last]
        return range(~first, ~last + 1)


def _joint_test(side: Side, feature: int, runs: Sequence[int]) -> CellTest:
    if side.keeps_cells[feature]:
        mask = sum(1 << end for end in runs[1::2]) - sum(1 << start for start in runs[::2])
        return side.columns[feature], mask
    right = np.searchsorted(runs, side.cell_of[feature], side="right") % 2 == 1
    packed = np.packbits(right, bitorder="little").tobytes()
    return side.columns[feature], int.from_bytes(packed, "little")


def same_layout(first: Ensemble, second: Ensemble) -> bool:
    """Whether trees in the same position add to the same outputs, on the same scale."""
    same_outputs = all(a == b for a, b in zip(first.outputs, second.outputs, strict=False))
    return same_outputs and (first.width, first.divisor) == (second.width, second.divisor)


class LockStep:
    def __init__(self, pair: Pair) -> None:
        self.pair = pair
        self.first, self.second = JointTrees(pair.first), JointTrees(pair.second)
        self.allowed = cell_masks(pair.grid, pair.region)

    @cached_property
    def bits(self) -> int:
        """Every leaf is a multiple of `2**-bits`."""
        leaves = np.array([*self.first.ensemble.leaves, *self.second.ensemble.leaves])
        return max(0, 1 - math.frexp(lowest_bit(leaves))[1])

    @cached_property
    def _above_twin(self) -> list[bool]:
        """For two copies, the splits that test a twinned feature or have such a split below."""
        trees = self.first
        found = [feature in self.pair.twins for feature, _ in trees.tests]
        for node in reversed(range(len(found))):
            left, right = trees.left[node], trees.right[node]
            if (left >= 0 and found[left]) or (right >= 0 and found[right]):
                found[node] = True
        return found

    def walk(
        self, first: int, second: int, keys: tuple[Sequence[Any], Sequence[Any]], parting: Parting
    ) -> tuple[Tree, Tree]:
        """Two trees that are 0 wherever the models reach leaves with equal keys by the same path.

        Elsewhere they are what `parting` gives. While it runs, `allowed` holds only the cells
        that lead there.
        """
        if first < 0 and second < 0 and keys[0][~first] == keys[1][~second]:
            return _NOTHING
        if first < 0 or second < 0:
            return parting(first, second)
        if self.pair.twins and not self._above_twin[first]:
            return _NOTHING
        lefts = self.first.left[first], self.second.left[second]
        rights = self.first.right[first], self.second.right[second]
        test, other = self.first.tests[first], self.second.tests[second]

        def both_left() -> tuple[Tree, Tree]:
            return self.walk(*lefts, keys, parting)

        def both_right() -> tuple[Tree, Tree]:
            return self.walk(*rights, keys, parting)

        def left_then_right() -> tuple[Tree, Tree]:
            return parting(lefts[0], rights[1])

        def right_then_left() -> tuple[Tree, Tree]:
            return parting(rights[0], lefts[1])

        if test == other:
            return self._branch(test, both_left, both_right)
        if not self.pair.twins:
            return parting(first, second)
        if self.pair.ladder is not None:
            steps = list(self._steps(test[1]))
            return self._climb(steps, (both_left, both_right), (left_then_right, right_then_left))
        return self._branch(
            test,
            lambda: self._branch(other, both_left, left_then_right),
            lambda: self._branch(other, right_then_left, both_right),
        )

    def _branch(
        self,
        test: CellTest,
        left: Callable[[], tuple[Tree, Tree]],
        right: Callable[[], tuple[Tree, Tree]],
    ) -> tuple[Tree, Tree]:
        feature, before = test[0], self.allowed[test[0]]
        going_right = before & test[1]
        if not going_right:
            return left()
        if going_right == before:
            return right()
        self.allowed[feature] = before ^ going_right
        lefts = left()
        self.allowed[feature] = going_right
        rights = right()
        self.allowed[feature] = before
        return split(test, lefts[0], rights[0]), split(test, lefts[1], rights[1])

    def _steps(self, going_right: int) -> Iterator[tuple[int, int, int]]:
        """Each stretch of the ladder that a test sends one way.

        It comes as that way, the cells above it, and those of them that go the other way.
        """
        assert self.pair.ladder is not None
        above, way = self._ladder_mask, None
        for cell in self.pair.ladder:
            if way is not None and going_right >> cell & 1 != way:
                yield way, above, above & (~going_right if way else going_right)
            way = going_right >> cell & 1
            above ^= 1 << cell
        assert way is not None
        yield way, 0, 0

    @cached_property
    def _ladder_mask(self) -> int:
        return sum(1 << cell for cell in self.pair.ladder or ())

    def _climb(
        self,
        steps: Sequence[tuple[int, int, int]],
        together: Sequence[Callable[[], tuple[Tree, Tree]]],
        apart: Sequence[Callable[[], tuple[Tree, Tree]]],
    ) -> tuple[Tree, Tree]:
        """A twinned split on a ladder, where the copies part only if the second is higher up.

        At a point that goes down the ladder they never part, so its value is 0.
        """
        ((original, twin),) = self.pair.twins.items()
        way, above, crossing = steps[0]
        if not above:
            return together[way]()
        return self._branch(
            (original, above),
            lambda: self._branch((twin, crossing), together[way], apart[way]),
            lambda: self._climb(steps[1:], together, apart),
        )
