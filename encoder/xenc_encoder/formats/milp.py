"""The mixed-integer program of a model over a box. It has no big-M and no epsilon."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from xenc_encoder.cells import runs_of
from xenc_encoder.families.linear.terms import Terms
from xenc_encoder.families.trees.forest import Forest
from xenc_encoder.formats import names
from xenc_encoder.problem import Problem
from xenc_schemas.base import Array, Floats, Ints, Mask
from xenc_schemas.claim import Box, Direction

ONE = 0  # a column fixed at 1 carries every constant, since readers disagree on other ways
Expression = Mapping[int, float]


class Milp(NamedTuple):
    """Minimise `cost`. Each row is at most `rhs`, or equal to it; the matrix is by column."""

    names: list[str]
    low: Floats
    high: Floats
    binary: Mask
    cost: Floats
    rhs: Floats
    equality: Mask
    column_start: Ints
    row: Ints
    value: Floats


def build(
    problem: Problem,
    box: Box,
    direction: Direction,
    *,
    at_most: float | None = None,
    prune: bool = False,
) -> Milp:
    """Minimise a direction, held to `at_most` if given. `prune` leaves out what the box decides."""
    builder = _Builder(problem, box)
    body = problem.body
    if isinstance(body, Forest):
        sums, divisor = builder.trees(body, direction if prune else None), body.ensemble.divisor
    else:
        sums, divisor = builder.linear(body), 1
    if problem.outputs > 1 or divisor > 1:
        scores = builder.columns(names.scores(problem), -math.inf, math.inf)
        for score, (columns, values) in zip(scores, sums, strict=True):
            builder.row(np.append(columns, score), np.append(values, -divisor), 0, equality=True)
        sums = [(np.array([score]), np.ones(1)) for score in scores]
    columns = np.concatenate([sums[output][0] for output, _ in direction.terms()])
    values = np.concatenate([sign * sums[output][1] for output, sign in direction.terms()])
    if at_most is not None:
        builder.row(columns, values, at_most)
    return builder.finish(columns, values)


def _ranges(starts: Ints, counts: Ints) -> Ints:
    """The ranges with these starts and lengths, end to end."""
    return np.repeat(starts - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())


class _Builder:
    def __init__(self, problem: Problem, box: Box) -> None:
        self.problem, self.box, self.grid = problem, box, problem.grid
        self.names = ["one"]
        self.bounds: list[Array] = [np.array([[1.0, 1.0, False]])]
        self.rhs: list[float] = []
        self.equality: list[bool] = []
        self.entries: list[Sequence[Array]] = []
        self.first_literal: dict[int, int] = {}

    def columns(self, added: list[str], low: float, high: float, *, binary: bool = False) -> Ints:
        self.names += added
        self.bounds.append(np.tile([low, high, binary], (len(added), 1)))
        return np.arange(len(self.names) - len(added), len(self.names))

    def rows(self, count: int, rhs: float, *, equality: bool = False) -> Ints:
        self.rhs += [rhs] * count
        self.equality += [equality] * count
        return np.arange(len(self.rhs) - count, len(self.rhs))

    def put(self, rows: ArrayLike, columns: ArrayLike, values: ArrayLike) -> None:
        self.entries.append(np.broadcast_arrays(rows, columns, values))

    def row(
        self, columns: ArrayLike, values: ArrayLike, rhs: float, *, equality: bool = False
    ) -> None:
        self.put(self.rows(1, rhs, equality=equality), columns, values)

    def finish(self, cost_columns: Ints, cost_values: Floats) -> Milp:
        parts = zip(*self.entries, [np.zeros(0, dtype=np.int64)] * 3, strict=True)
        row, column, value = map(np.concatenate, parts)
        row, column = row.astype(np.int64), column.astype(np.int64)
        order = np.flatnonzero(value)
        order = order[np.argsort(column[order], kind="stable")]
        low, high, binary = np.concatenate(self.bounds).T
        return Milp(
            self.names,
            low,
            high,
            binary != 0,
            np.bincount(cost_columns, cost_values, len(self.names)).astype(float),
            np.array(self.rhs, dtype=float),
            np.array(self.equality, dtype=bool),
            np.searchsorted(column[order], np.arange(len(self.names) + 1)),
            row[order],
            value[order].astype(float),
        )

    def declare(self, index: int) -> None:
        """A feature's binaries, the rows that keep them consistent, and its part of the box."""
        feature = self.grid.features[index]
        own = [*names.literals(index, feature), *[f"m{index}"] * feature.missing]
        self.first_literal[index] = len(self.names)
        columns = self.columns(own, 0, 1, binary=True)
        cuts = len(feature.cuts)
        if feature.categories is not None:
            self.row(columns, 1, 1, equality=True)
        elif cuts:
            rows = self.rows(cuts - 1, 0)
            self.put(rows, columns[: cuts - 1], 1)
            self.put(rows, columns[1:cuts], -1)
            if feature.missing:
                self.row(columns[-2:], 1, 1)
        excluded = runs_of(~self.box.cells[self.grid.of(index)])
        for run in zip(excluded[::2], excluded[1::2], strict=True):
            if expression := self.among(index, run):
                self.row(list(expression), list(expression.values()), 0)

    def among(self, index: int, runs: Sequence[int]) -> Expression:
        """1 where the feature lies in one of these runs of cells, else 0."""
        feature, first = self.grid.features[index], self.first_literal[index]
        last = feature.cell_count - 1
        total: dict[int, float] = defaultdict(float)
        if feature.categories is not None:
            for start, end in zip(runs[::2], runs[1::2], strict=True):
                total.update(
                    dict.fromkeys(range(first + start, first + min(end, last + feature.missing)), 1)
                )
            return total
        for position, edge in enumerate(runs):  # each term is "in a cell before this edge"
            sign = 1 if position % 2 else -1
            if edge:
                total[first + edge - 1 if edge < last else ONE] += sign
            if edge == last and feature.missing:
                total[first + last - 1] -= sign
        return {column: value for column, value in total.items() if value}

    def trees(self, forest: Forest, only: Direction | None) -> list[tuple[Ints, Floats]]:
        """Each output's sum. With `only`, just what can move that direction in the box."""
        order = forest.order
        splits, leaves = np.ones(len(forest.test), bool), np.ones(len(forest.leaves), bool)
        features = np.flatnonzero(forest.used)
        if only is not None:
            counted = forest.counted(only)
            splits, leaves = forest.reachable(self.box.cells)
            splits = splits & np.logical_and(*forest.open_sides(self.box.cells).T)[forest.test]
            splits &= np.repeat(counted, np.diff(order.tree_splits))
            leaves = leaves & counted[forest.leaf_tree]
            features = names.open_features(self.problem, self.box)
        for index in features.tolist():
            self.declare(index)
        kept = np.flatnonzero(leaves)
        weight = self.columns([f"y{leaf}" for leaf in kept.tolist()], 0, 1)
        trees, tree_of = np.unique(forest.leaf_tree[kept], return_inverse=True)
        self.put(self.rows(len(trees), 1, equality=True)[tree_of], weight, 1)

        chosen = np.flatnonzero(splits)
        left_child = forest.children[chosen, 0]
        first = order.first_leaf[chosen]
        middle = first + 1 + np.where(left_child < 0, 0, order.size[np.maximum(left_child, 0)])
        edges = np.searchsorted(kept, (first, middle, first + order.size[chosen] + 1))
        tests, test_of = np.unique(forest.test[chosen], return_inverse=True)
        described = map(forest.ensemble.tests.__getitem__, tests.tolist())
        rights = [self.among(test.feature, test.right) for test in described]
        lefts: list[Expression] = [{**right, ONE: right.get(ONE, 0) - 1} for right in rights]
        # The leaves under a side sum to at most its literal: `right`, or 1 less `right`.
        for side, (literals, sign) in enumerate(((lefts, 1), (rights, -1))):
            rows, counts = self.rows(len(chosen), 0), edges[side + 1] - edges[side]
            self.put(np.repeat(rows, counts), weight[_ranges(edges[side], counts)], 1)
            sizes = np.array([len(literal) for literal in literals], dtype=np.int64)
            flat = np.array([entry for literal in literals for entry in literal.items()])
            picked = flat.reshape(-1, 2)[
                _ranges((np.cumsum(sizes) - sizes)[test_of], sizes[test_of])
            ]
            self.put(np.repeat(rows, sizes[test_of]), picked[:, 0], sign * picked[:, 1])

        sums = []
        for output, bias in enumerate(forest.ensemble.bias):
            values = (
                forest.weights(Direction(output, None))[forest.leaf_tree] * forest.leaves
            ).sum(1)
            sums.append((np.append(weight, ONE), np.append(values[kept], bias)))
        return sums

    def linear(self, terms: Terms) -> list[tuple[Ints, Floats]]:
        columns, values = [ONE], [terms.biases]
        for index in np.flatnonzero(terms.used).tolist():
            feature, cells = self.grid.features[index], self.box.cells[self.grid.of(index)]
            self.declare(index)
            first = self.first_literal[index]
            constants = terms.constants[self.grid.of(index)]
            if feature.categories is not None:
                columns += range(first, len(self.names))
                values += list(constants[: len(self.names) - first])
                continue
            if feature.missing:
                columns.append(first)
                values.append(constants[1])
            if not (terms.weighted[index] and cells[0]):
                continue
            low, high = self.box.low[index], self.box.high[index]
            if feature.missing:  # the number is within its bounds, or else 0 and missing
                (number,) = self.columns([f"x{index}"], min(low, 0), max(high, 0))
                self.row([number, first], [1, high], high)
                self.row([number, first], [-1, -low], -low)
            else:
                (number,) = self.columns([f"x{index}"], low, high)
            columns.append(number)
            values.append(terms.weights[index])
        return [(np.array(columns), output) for output in np.array(values).T]
