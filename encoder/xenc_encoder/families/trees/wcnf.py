"""Weighted partial MaxSAT, in the format of the MaxSAT Evaluations since 2022."""

import math
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction

import numpy as np
from msgspec.structs import replace

from xenc_encoder.cells import runs_of
from xenc_encoder.families.trees.forest import Forest
from xenc_encoder.problem import Problem
from xenc_schemas.claim import Box, Direction
from xenc_schemas.errors import UsageError
from xenc_schemas.model import Decision


class Wcnf:
    """One soft clause a leaf, falsified where that leaf is reached.

    The objective is `cost / scale + offset`, to within `rounding`. Variable `c + 1` says that the
    feature owning cell `c` lies in that cell or an earlier one.
    """

    def __init__(self, problem: Problem, direction: Direction) -> None:
        if not isinstance(problem.body, Forest):
            raise UsageError("WCNF is for tree models; use smt2 or mps for a linear one")
        self.model = problem.model
        self.forest = forest = problem.body
        signed = forest.weights(direction)[forest.leaf_tree] * forest.leaves
        step, divisor = Fraction(forest.step), forest.ensemble.divisor
        steps = np.array([_multiples(row, forest.step) for row in signed.tolist()], dtype=object)
        least = np.minimum.reduceat(steps, forest.order.tree_leaves[:-1])
        excess = steps - least[forest.leaf_tree]
        # Weights must sum to under 2**63, and each stays exact as a double.
        dropped = max(0, int(excess.sum()).bit_length() - 62, int(excess.max()).bit_length() - 53)
        self.weights: list[int] = (excess >> dropped).tolist()
        lost = np.maximum.reduceat(excess & (1 << dropped) - 1, forest.order.tree_leaves[:-1])
        self.scale = divisor / (step * 2**dropped)
        self.offset = (forest.bias(direction) + int(least.sum()) * step) / divisor
        self.rounding = int(lost.sum()) * step / divisor

    def as_problem(self) -> Problem:
        """A model whose exact score is this formula's cost, for finding its true optimum."""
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
        return Problem(replace(self.model, body=ensemble, decision=Decision("regression")))

    def text(self, box: Box, comments: Iterable[str]) -> str:
        stated = [
            "objective = cost / scale + offset, plus at most the rounding",
            f"scale {self.scale}",
            f"offset {float(self.offset)!r} = {self.offset}",
            f"rounding {float(self.rounding)!r}",
        ]
        hard = (f"h {' '.join(map(str, clause))} 0" for clause in self._hard(box))
        return "\n".join(
            [*(f"c {line}" for line in (*comments, *stated)), *hard, *self._soft(), ""]
        )

    def _not_in(self, feature: int, start: int, end: int) -> list[int]:
        first = int(self.forest.grid.start[feature])
        return [*[first + start] * (start > 0), -(first + end)]

    def _hard(self, box: Box) -> Iterator[Sequence[int]]:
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

    def _soft(self) -> Iterator[str]:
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
