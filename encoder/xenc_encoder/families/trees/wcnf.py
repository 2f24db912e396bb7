"""Trees as weighted MaxSAT."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np
from msgspec.structs import replace

from xenc_encoder.cells import runs_of
from xenc_encoder.families.trees.forest import Forest
from xenc_encoder.formats.wcnf import Wcnf
from xenc_schemas.claim import Box, Direction
from xenc_schemas.model import Decision, ModelRecord


class TreeWcnf(Wcnf):
    """One soft clause a leaf, falsified where that leaf is reached.

    Variable `c + 1` says that the feature owning cell `c` lies in that cell or an earlier one.
    """

    def __init__(self, model: ModelRecord, forest: Forest, direction: Direction) -> None:
        forest.require_short_paths()
        self.model, self.forest = model, forest
        signed = forest.weights(direction)[forest.leaf_tree] * forest.leaves
        step, divisor = Fraction(forest.step), forest.ensemble.divisor
        steps = np.array([_multiples(row, forest.step) for row in signed.tolist()], dtype=object)
        least = np.minimum.reduceat(steps, forest.order.tree_leaves[:-1])
        excess = steps - least[forest.leaf_tree]
        # Weights must sum to under 2**63, and each stays exact as a double.
        dropped = max(0, int(excess.sum()).bit_length() - 62, int(excess.max()).bit_length() - 53)
        self.weights: list[int] = (excess >> dropped).tolist()
        cut_off = np.maximum.reduceat(excess & (1 << dropped) - 1, forest.order.tree_leaves[:-1])
        self.scale = divisor / (step * 2**dropped)
        self.offset = (forest.bias(direction) + int(least.sum()) * step) / divisor
        self.rounding = int(cut_off.sum()) * step / divisor

    def cost_model(self) -> ModelRecord:
        ensemble = replace(
            self.forest.ensemble,
            bias=[0.0],
            arithmetic="float64",
            outputs=[0] * len(self.forest),
            leaves=[*map(float, self.weights)],
            width=1,
            divisor=1,
            rival_leaves=None,
        )
        return replace(self.model, body=ensemble, decision=Decision("regression"))

    def _not_in(self, feature: int, start: int, end: int) -> list[int]:
        first = int(self.forest.grid.start[feature])
        if start == 0:
            return [-(first + end)]
        return [first + start, -(first + end)]

    def hard_clauses(self, box: Box) -> Iterator[Sequence[int]]:
        grid = self.forest.grid
        for feature in np.flatnonzero(self.forest.used).tolist():
            first, end = grid.start[feature : feature + 2].tolist()
            yield from ((-cell, cell + 1) for cell in range(first + 1, end))
            yield (end,)
            excluded = runs_of(~box.cells[first:end])
            for run in zip(excluded[::2], excluded[1::2], strict=True):
                yield self._not_in(feature, *run)
        for variable, test in enumerate(self.forest.ensemble.tests, len(grid) + 1):
            edges = [0, *test.right, grid.features[test.feature].cell_count]
            for position in range(len(edges) - 1):
                if edges[position] < edges[position + 1]:
                    side = variable if position % 2 else -variable
                    yield [*self._not_in(test.feature, *edges[position : position + 2]), side]

    def soft_lines(self) -> Iterator[str]:
        ensemble, first = self.forest.ensemble, len(self.forest.grid) + 1
        stack = [(root, "") for root in reversed(ensemble.roots)]
        while stack:
            node, path = stack.pop()
            if node >= 0:
                goes_right = first + ensemble.splits[node]
                stack.append((ensemble.right[node], f"{path} -{goes_right}"))
                stack.append((ensemble.left[node], f"{path} {goes_right}"))
            elif self.weights[~node]:
                yield f"{self.weights[~node]}{path} 0"


def _multiples(values: list[float], step: float) -> int:
    """The exact sum of the values, counted in steps."""
    shift = 1 - math.frexp(step)[1]
    ratios = (value.as_integer_ratio() for value in values if value)
    return sum((top << max(shift, 0)) // (bottom << max(-shift, 0)) for top, bottom in ratios)
