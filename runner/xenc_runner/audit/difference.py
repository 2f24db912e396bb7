"""The sum of one score from each model, as an ensemble that is never above it.

The two scores mostly have opposite signs, so the sum is a difference and much of it cancels.
docs/certificates.md states the construction, which the checker repeats for itself.
"""

import math
from fractions import Fraction
from functools import cached_property, partial

from xenc_encoder.problem import Problem
from xenc_runner.audit.additive import Additive, Weighted
from xenc_runner.audit.lockstep import LockStep, same_layout
from xenc_runner.audit.pair import Pair, cell_masks
from xenc_runner.audit.trees import Output, Tree, by_cell, ensemble_of, least_leaf
from xenc_runner.core.point import Point
from xenc_schemas.claim import Box, Direction
from xenc_schemas.model import Decision, Ensemble, Feature, ModelRecord

#: Leaves keep this many bits below the largest, which the built-in search can hold whole.
LEAF_BITS = 40
#: Where the models part, two subtrees become one if it would have no more leaves than this.
MOST_MERGED = 256


class Difference:
    """The sum is at least `problem`'s score plus `offset`. With no `problem`, that score is 0.

    The bound is short of the least sum in a joint cell by at most `tolerance`, unless the two
    models put one number through different formulas.
    """

    def __init__(self, steps: LockStep, directions: tuple[Direction, Direction]) -> None:
        self.steps, self.pair, self.directions = steps, steps.pair, directions
        self.additive = Additive(self.pair, [*map(Weighted, self.pair.sides, directions)])
        ensembles = steps.first.ensemble, steps.second.ensemble
        self.divisor = math.lcm(*(ensemble.divisor for ensemble in ensembles))
        self._options = self.additive.options(self.pair.region)

        sizes = [
            max(map(abs, own.leaves), default=0.0) * (self.divisor // own.divisor)
            for own in ensembles
        ]
        for cells in self._options.values():
            sizes += [float(abs(least) * self.divisor) for least, _ in cells.values()]
        self.exponent = max(math.frexp(max(sizes))[1], -500) - LEAF_BITS
        self._bits = max(steps.bits, -self.exponent)
        self._shift = self._bits + self.exponent
        self._values = (
            steps.first.values(directions[0], self._bits, self.divisor),
            steps.second.values(directions[1], self._bits, self.divisor),
        )

        trees = [*self._from_trees(), *self._from_terms()]
        unit = Fraction(2) ** self.exponent / self.divisor
        self.trees = [tree for tree in trees if isinstance(tree, tuple)]
        constant = sum(tree for tree in trees if not isinstance(tree, tuple))
        self.offset = self.additive.bias + int(constant) * unit
        self.tolerance = (len(trees) + 1) * unit

    @cached_property
    def problem(self) -> Problem | None:
        if not self.trees:
            return None
        output = Output(self.trees, self.exponent)
        return joint_problem(self.pair, ensemble_of([output], self.divisor))

    def plain_floor(self, box: Box, start: Point) -> tuple[Fraction, Point]:
        """A bound from each tree's least leaf and each term's least value, with nothing rounded.

        The point is like `start`, but makes the terms least.
        """
        least, point = self.additive.least(box, start)
        total, allowed = 0, cell_masks(self.pair.grid, box)
        for trees, values in zip((self.steps.first, self.steps.second), self._values, strict=True):
            for root in trees.ensemble.roots:
                total += least_leaf(trees.copy(root, allowed, values.__getitem__))
        return least + Fraction(total, self.divisor << self._bits), point

    def _from_trees(self) -> list[Tree]:
        steps, (direction, other) = self.steps, self.directions
        first, second = steps.first, steps.second
        counted = first.counted(direction), second.counted(other)
        paired = 0
        if other == direction[::-1] and same_layout(first.ensemble, second.ensemble):
            paired = min(len(first.ensemble.roots), len(second.ensemble.roots))

        keys = self._values[0], [-value for value in self._values[1]]
        found: list[Tree] = []
        for tree in range(paired):
            if counted[0][tree]:
                roots = first.ensemble.roots[tree], second.ensemble.roots[tree]
                found += steps.walk(*roots, keys, self._parting)
        for side, trees in enumerate((first, second)):
            for tree in range(paired, len(trees.ensemble.roots)):
                if counted[side][tree]:
                    leaf = partial(self._leaf, side, 0)
                    found.append(trees.copy(trees.ensemble.roots[tree], steps.allowed, leaf))
        return found

    def _leaf(self, side: int, added: int, leaf: int) -> int:
        return (self._values[side][leaf] + added) >> self._shift

    def _parting(self, node: int, other: int) -> tuple[Tree, Tree]:
        """Two small subtrees as one, with the second under each leaf of the first.

        Large ones stay apart. The first then hands its least leaf to the second, so that if no two
        leaves have a negative sum, neither tree has a negative leaf.
        """
        first, second, allowed = self.steps.first, self.steps.second, self.steps.allowed
        own, others = first.leaves_under(node), second.leaves_under(other)

        def below(leaf: int) -> Tree:
            return second.copy(other, allowed, partial(self._leaf, 1, self._values[0][leaf]))

        if len(own) * len(others) <= MOST_MERGED:
            return first.copy(node, allowed, below), 0
        least = min(self._values[0][own.start : own.stop])
        return (
            first.copy(node, allowed, partial(self._leaf, 0, -least)),
            second.copy(other, allowed, partial(self._leaf, 1, least)),
        )

    def _from_terms(self) -> list[Tree]:
        """A tree for each feature, whose leaves are the least that it adds in each cell."""
        options, scale = self._options, self.divisor / Fraction(2) ** self.exponent
        if self.additive.has_ladder:
            climbing, (original, twin) = self.additive.climbing(options), options

            def after(before: int) -> Tree:
                cells = list(options[twin])
                return by_cell(twin, cells, lambda cell: math.floor(climbing[before, cell] * scale))

            return [by_cell(original, list(options[original]), after)]
        found = []
        for feature, cells in options.items():
            leaves = {cell: math.floor(least * scale) for cell, (least, _) in cells.items()}
            found.append(by_cell(feature, list(leaves), leaves.__getitem__))
        return found


def joint_problem(pair: Pair, ensemble: Ensemble) -> Problem:
    """An ensemble over a pair's joint features, as a model that any back end can search."""
    features: list[Feature] = list(pair.grid.features)
    sources = dict.fromkeys(side.problem.model.source for side in pair.sides)
    model = ModelRecord(
        format="xenc-model",
        version=1,
        source=" against ".join(sources),
        features=features,
        decision=Decision("regression"),
        importance=[0.0] * len(features),
        body=ensemble,
    )
    return Problem(model)
