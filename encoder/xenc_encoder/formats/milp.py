"""Mixed-integer programs, and the rows for features on which a family builds its own."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from xenc_encoder.cells import runs_of
from xenc_encoder.formats.variables import Variables
from xenc_schemas.base import Array, Floats, Ints, Mask
from xenc_schemas.claim import Box

ONE = 0  # a column fixed at 1 carries every constant, since readers disagree on other ways
Expression = Mapping[int, float]


class Milp(NamedTuple):
    """Minimise `cost`. Each row is at most `rhs`, or equal to it; the matrix is by column.

    `notes` say how the columns were scaled, if any were.
    """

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
    notes: tuple[str, ...] = ()


class Sum(NamedTuple):
    """`values` times `columns`, added up."""

    columns: Ints
    values: Floats


def merged_sum(columns: ArrayLike, values: ArrayLike) -> Sum:
    """The sum of some terms, with those of one column added into one."""
    distinct, position = np.unique(np.asarray(columns), return_inverse=True)
    return Sum(distinct, np.bincount(position, np.asarray(values)).astype(float))


class Builder:
    """Collects the columns and rows of a program over a box."""

    def __init__(self, variables: Variables, box: Box) -> None:
        self.variables, self.box, self.grid = variables, box, variables.grid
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

    def finish(self, cost: Sum) -> Milp:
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
            np.bincount(cost.columns, cost.values, len(self.names)).astype(float),
            np.array(self.rhs, dtype=float),
            np.array(self.equality, dtype=bool),
            np.searchsorted(column[order], np.arange(len(self.names) + 1)),
            row[order],
            value[order].astype(float),
        )

    def declare(self, index: int) -> None:
        """A feature's binaries, the rows that keep them consistent, and its part of the box."""
        feature = self.grid.features[index]
        self.first_literal[index] = len(self.names)
        columns = self.columns(self.variables.booleans(index), 0, 1, binary=True)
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
