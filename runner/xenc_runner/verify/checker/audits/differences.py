"""A sum of one score from each model, bounded from below, as docs/certificates.md constructs it."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

from xenc_runner.verify.checker.audits.joint_trees import (
    JointTrees,
    Tree,
    by_cell,
    ensemble_of,
    side_by_side,
)
from xenc_runner.verify.checker.audits.pairs import Pair, cells_in, numbers_in
from xenc_runner.verify.checker.families.tree_scores import Trees
from xenc_runner.verify.checker.semantics import Spans
from xenc_schemas.claim import Direction
from xenc_schemas.formula import evaluate
from xenc_schemas.model import Decision, Ensemble

LEAF_BITS, MOST_MERGED = 40, 256

#: The least that a feature adds in one cell, and the number at which its slopes give that.
TermBound = tuple[Fraction, float]


class Additive:
    """The first model's score plus `factor` times the second's, without their trees."""

    def __init__(self, pair: Pair, directions: Sequence[Direction], factor: Fraction) -> None:
        self.pair, self.bias = pair, Fraction(0)
        self.constants: dict[tuple[int, int], Fraction] = defaultdict(Fraction)
        self.slopes: dict[tuple[int, int], dict[Any, Fraction]] = defaultdict(dict)
        self._formulas = {}
        for side, direction, scale in zip(
            pair.sides, directions, (Fraction(1), factor), strict=True
        ):
            bias = sum(sign * Fraction(side.model.body.bias[k]) for k, sign in direction.terms())
            self.bias += scale * Fraction(bias, side.family.ensemble.divisor)
            for feature, own in enumerate(side.model.features):
                formula = tuple((step.name, *step.numbers) for step in own.formula)
                self._formulas[formula] = own.formula
                for cell, own_cell in enumerate(side.cell_of[feature]):
                    constant, weight = side.family.term(feature, own_cell, direction)
                    place = side.columns[feature], cell
                    if constant:
                        self.constants[place] += scale * constant
                    if weight:
                        slopes = self.slopes[place]
                        slopes[formula] = slopes.get(formula, 0) + scale * weight
        places = [place for place, constant in self.constants.items() if constant]
        places += [place for place, slopes in self.slopes.items() if any(slopes.values())]
        self.features = sorted({feature for feature, _ in places})

    def options(self, box: Spans) -> dict[int, dict[int, TermBound]]:
        return {
            feature: {
                cell: self._least(box, feature, cell) for cell in cells_in(box[feature].cells)
            }
            for feature in self.features
        }

    def _least(self, box: Spans, feature: int, cell: int) -> TermBound:
        total, number = self.constants[feature, cell], 0.0
        for formula, weight in self.slopes[feature, cell].items():
            if weight:
                low, high = numbers_in(self.pair.features[feature], box[feature], cell)
                values = [
                    weight * Fraction(evaluate(self._formulas[formula], end)) for end in (low, high)
                ]
                total, number = total + min(values), low if values[0] <= values[1] else high
        return total, number

    def climbing(self, options: dict[int, dict[int, TermBound]]) -> dict[tuple[int, int], Fraction]:
        """What the ladder's feature and its twin add, by their cells. All other terms cancel.

        In one cell their slopes are opposite. If their least values lie down the ladder, then no
        point up it has a negative sum.
        """
        ((original, twin),) = self.pair.twins.items()
        rank = {cell: position for position, cell in enumerate(self.pair.ladder or ())}
        found = {}
        for before, (first, start) in options[original].items():
            for after, (second, end) in options[twin].items():
                counts = (rank[before], start) <= (rank[after], end)
                found[before, after] = first + second if counts else Fraction(0)
        return found

    def least(self, box: Spans) -> Fraction:
        options = self.options(box)
        if self.pair.ladder is not None and options:
            return self.bias + min(self.climbing(options).values())
        return self.bias + sum(min(cells.values())[0] for cells in options.values())


def same_layout(first: Ensemble, second: Ensemble) -> bool:
    shared = min(len(first.roots), len(second.roots))
    layouts = [(own.width, own.divisor, own.outputs[:shared]) for own in (first, second)]
    return layouts[0] == layouts[1]


class Difference:
    """Over the region, the sum is at least `offset` plus the score of `trees`, if there are any."""

    def __init__(self, pair: Pair, directions: Sequence[Direction]) -> None:
        self.pair, self.directions = pair, directions
        self.sides = [JointTrees(side) for side in pair.sides]
        self.values = [own.values(d) for own, d in zip(self.sides, directions, strict=True)]
        terms = Additive(pair, directions, Fraction(1))
        options = terms.options(pair.region)
        ensembles = [side.ensemble for side in self.sides]
        self.divisor = math.lcm(*(ensemble.divisor for ensemble in ensembles))
        sizes = [
            max(map(abs, own.leaves), default=0.0) * (self.divisor // own.divisor)
            for own in ensembles
        ]
        for cells in options.values():
            sizes += [float(abs(least) * self.divisor) for least, _ in cells.values()]
        self.exponent = max(math.frexp(max(sizes))[1], -500) - LEAF_BITS
        self.unit = Fraction(2) ** self.exponent / self.divisor

        found = [*self._from_trees(), *self._from_terms(terms, options)]
        self._splitting = [tree for tree in found if isinstance(tree, tuple)]
        constant = sum(tree for tree in found if not isinstance(tree, tuple))
        self.offset = terms.bias + constant * self.unit
        self.tolerance = (len(found) + 1) * self.unit

    @cached_property
    def trees(self) -> Trees | None:
        if not self._splitting:
            return None
        ensemble = ensemble_of(self._splitting, self.exponent, self.divisor)
        return Trees(Decision("regression"), ensemble)

    def _leaves(self, side: int, added: Fraction) -> Callable[[int, list[int]], Tree]:
        return lambda leaf, cells: (self.values[side][leaf] + added) // self.unit

    def _from_trees(self) -> list[Tree]:
        first, second = self.sides
        cells, (direction, other) = [span.cells for span in self.pair.region], self.directions
        paired = 0
        is_opposite = (direction.plus, direction.minus) == (other.minus, other.plus)
        if is_opposite and same_layout(first.ensemble, second.ensemble):
            paired = min(len(first.ensemble.roots), len(second.ensemble.roots))

        def cancel(leaf: int, other_leaf: int) -> bool:
            return self.values[0][leaf] + self.values[1][other_leaf] == 0

        found: list[Tree] = []
        for tree in range(paired):
            if first.counts(tree, direction):
                found += side_by_side(self.pair, first, second, tree, cancel, self._parting)
        for position, side in enumerate(self.sides):
            for tree in range(paired, len(side.ensemble.roots)):
                if side.counts(tree, self.directions[position]):
                    leaves = self._leaves(position, Fraction(0))
                    found.append(side.copy(side.ensemble.roots[tree], cells, leaves))
        return found

    def _parting(self, node: int, other: int, cells: list[int]) -> tuple[Tree, Tree]:
        first, second = self.sides
        own = first.leaves_under(node)

        def below(leaf: int, reached: list[int]) -> Tree:
            return second.copy(other, reached, self._leaves(1, self.values[0][leaf]))

        if len(own) * len(second.leaves_under(other)) <= MOST_MERGED:
            return first.copy(node, cells, below), 0
        handed = min(self.values[0][leaf] for leaf in own)
        return (
            first.copy(node, cells, self._leaves(0, -handed)),
            second.copy(other, cells, self._leaves(1, handed)),
        )

    def _from_terms(self, terms: Additive, options: dict[int, dict[int, TermBound]]) -> list[Tree]:
        if self.pair.ladder is None or not options:
            return [
                by_cell(feature, {cell: least // self.unit for cell, (least, _) in cells.items()})
                for feature, cells in options.items()
            ]
        ((original, twin),), sums = self.pair.twins.items(), terms.climbing(options)
        below = {
            before: by_cell(twin, {cell: sums[before, cell] // self.unit for cell in options[twin]})
            for before in options[original]
        }
        return [by_cell(original, below)]


def parting_trees(pair: Pair) -> list[Tree]:
    """Trees with leaves of 0 and 1. Where all give 0, both models do the very same additions."""
    first, second = (JointTrees(side) for side in pair.sides)
    shapes = [
        (own.bias, len(own.roots), own.arithmetic if own.roots else None)
        for own in (first.ensemble, second.ensemble)
    ]
    if shapes[0] != shapes[1] or not same_layout(first.ensemble, second.ensemble):
        return [1]
    for output in range(len(pair.first.model.body.bias)):
        directions = Direction(output, None), Direction(None, output)
        if Additive(pair, directions, Fraction(1)).features:
            return [1]

    def equal(leaf: int, other: int) -> bool:
        return first.whole_leaf(leaf) == second.whole_leaf(other)

    return [
        side_by_side(pair, first, second, tree, equal, lambda *_: (1, 0))[0]
        for tree in range(len(first.ensemble.roots))
    ]
