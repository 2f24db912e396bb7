"""The data that the kernels share.

A *level* is the ensemble restricted to a box. The branch and bound keeps a stack of ever smaller
levels, each numbered from zero within its own slice of the stack's arrays. Node `n` owns edges
`2n` (left) and `2n + 1` (right). Node 0 is a placeholder: every tree's root hangs from its edge
ROOT. A node comes after its parent, in breadth-first order over all trees, which lets the
processor work on several at once.

All scores are integers from 0 up. integers.py shows that none can overflow.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from xenc_runner.families.trees.kernels.structs import Struct
from xenc_schemas.base import Array

ROOT = 0
UNREACHABLE = 1  # the placeholder's other edge, from which nothing hangs
INFINITY = 2**62  # above every score, and every count of work
UNORDERED = 2**32 - 1  # the `cut` of a test on categories
NO_CELL = 2**32 - 1
INEXACT_BITS = 3  # these bits of a leaf's value are 0 if, and only if, it has no remainder


def record_type(kind: str, *names: str) -> list[tuple[str, str]]:
    """Fields of one number type, for `np.dtype`."""
    return [(name, kind) for name in names]


#: A split sends right its first run of cells, `width` cells from `low`, and any later runs. Its
#: side changes at each cell of `flips[first_flip:end_flip]`. A child `c` below 0 is leaf `~c`.
SPLIT = np.dtype(
    [
        *record_type("u4", "feature", "low", "width", "first_flip", "end_flip", "test"),
        ("child", "i4", 2),
    ]
)

#: One tree's part in an objective: leaf `l` is worth `values[plus + l] + values[minus + l]`.
SUMMAND = np.dtype(record_type("i8", "root", "plus", "minus"))

#: In each of these, `origin` is the index that the split, test or cell has in the whole model.
NODE = np.dtype(record_type("u4", "parent_edge", "test", "origin"))
#: `cut` is where a numeric test falls among the level's cells.
TEST = np.dtype(record_type("u4", "origin", "feature", "cut"))
#: The cells from `low` up to, but not including, `high` go right at `test`.
RUN = np.dtype(record_type("u4", "low", "high", "test", "feature"))
#: A level's cell stands for the following ones too, if none of its tests tells them apart.
CELL = np.dtype(record_type("u4", "origin", "feature"))
#: The cells that agree with edge `outer` do not collect the price of `inner`. See nesting.py.
NESTING = np.dtype(record_type("u4", "inner", "outer"))

#: `constant` is the sum of the trees that the box decides. The level's bound takes each other leaf
#: down to a multiple of `step`, a power of two, and may then be rounded up to one. It branches on
#: `branch_test`, or on a `branch_cell`: that category is then side 1, and the rest are side 0.
LEVEL = np.dtype(
    [
        *record_type("i8", "constant", "step"),
        ("stride", "f8"),  # the length of its first price step, as a share of Polyak's
        *record_type("u4", "first_node", "nodes", "first_test", "tests"),
        *record_type("u4", "first_run", "runs", "first_cell", "cells", "nestings"),
        *record_type("u4", "branch_test", "branch_cell", "branch_side", "stage"),
    ],
    align=True,
)

#: An atom in integers. A score under `witness_below` breaks it, and one from `holds_from` meets
#: it. A score under `likely_below` breaks it if the point's leaves have no remainder.
TARGET = np.dtype(record_type("i8", "objective", "witness_below", "likely_below", "holds_from"))

STATE = np.dtype(
    record_type(
        "i8",
        # The question: a target, and how to search.
        *(TARGET.names or ()),
        "minimising",  # whether the least score is wanted, and not only a witness
        "exact_atom",  # whether the exact score decides, whichever leaves it comes from
        "merging",  # whether a split between two equal, exact leaves becomes one leaf
        # How far the search has come.
        "limit",  # a level is closed once its bound reaches this
        "depth",
        "found",  # whether `Search.best` is a witness that is still to be reported
        "lowest_seen",  # the least integer score of any point that was examined
        "best_units",  # with `best_fraction`, the exact score of `Search.best`
        "best_fraction",
        "log_length",
        # Prices are multiples of `price_grain`, from 0 to `price_cap`.
        "price_cap",
        "price_grain",
    )
)

ANNEALING = np.dtype(
    record_type(
        "i8",
        "features",  # how many features the first level has; 0 until the annealer is loaded
        "spread",  # the mean distance between two leaves of one split
        "sweep",  # how many sweeps of this round are done
        "sweeps",  # how many this round has
        "next_round",  # the count of work at which the next round starts
        "work",  # what all rounds have cost so far
        "random",  # the state of the random number generator
    )
)


@dataclass(frozen=True, eq=False)
class FlatTrees(Struct):
    """Trees to be followed from the root down. Feature `f` has the cells from `cell_start[f]`."""

    splits: Array
    flips: Array
    cell_start: Array


@dataclass(frozen=True, eq=False)
class Objectives(Struct):
    """Scores to minimise. Objective `o` adds up `summands[first_summand[o]:first_summand[o + 1]]`.

    `remainders` is laid out as `values` is, and holds what each value lacks of the exact leaf, in
    units of `2**-fraction_bits[0]`. It is empty if all values are exact.
    """

    trees: FlatTrees
    values: Array
    remainders: Array
    fraction_bits: Array
    summands: Array
    first_summand: Array


@dataclass(frozen=True, eq=False)
class LocalSearch(Struct):
    """One current point for each objective, with what it takes to update its score quickly."""

    objectives: Objectives
    points: Array  # by objective and feature: the current cell
    scores: Array  # by objective: the current score
    leaf_value: Array  # by summand: the value of the current leaf
    paths: Array  # by summand: the splits on the way to that leaf
    path_length: Array  # by summand: how many those are
    path_features: Array  # by summand: a bit for each feature that the current path tests
    affected: Array  # the summands that one feature bears on
    profile: Array  # by cell: the score if its feature alone moved there
    profiled: Array  # one number: how many summands the last profile listed in `affected`
    same_leaf: Array  # for each of those: the cells, low and high, between which its leaf stays
    forks: Array  # the splits to come back to, while a profile is made
    movable: Array  # a list of features to descend along
    saved_point: Array  # a point to go back to
    work: Array  # one counter, shared with the branch and bound


@dataclass(frozen=True, eq=False)
class Stack(Struct):
    """The levels. Those of the whole model's tests, runs and cells come first in their arrays."""

    levels: Array
    nodes: Array
    value: Array  # by edge: the leaf's value, or 0 above a split
    price: Array  # by edge: its Lagrange multiplier
    nestings: Array  # at most one an edge, so a level's start where its edges do
    tests: Array
    runs: Array
    cells: Array
    viable: Array  # by cell: 0 once the bound has ruled it out, for all levels below


@dataclass(frozen=True, eq=False)
class Scratch(Struct):
    """Working arrays, each with one use. They describe the level that was last worked on."""

    # For `restrict`.
    allowed: Array  # by cell: whether the new box has it
    allowed_before: Array  # by cell: how many earlier cells are allowed
    allowed_count: Array  # by feature: how many of its cells are allowed
    going_right: Array  # by test: how many allowed cells go right
    test_state: Array  # by test: decided, open or used
    summand_of: Array  # by node of the first level: the summand whose tree it is in
    new_edge: Array  # by edge: where its subtree hangs in the new level
    has_split: Array  # by edge: whether a split hangs from it
    starts_group: Array  # by cell: whether a used test tells it from the cell before
    is_tested: Array  # by feature: whether a used test is on it
    new_cell: Array  # by cell: its index in the new level
    new_test: Array  # by test: its index in the new level
    # For finding nestings.
    path_features: Array  # by edge: a bit for each feature tested on the way to it
    first_run: Array  # by test: where its runs start
    cell_count: Array  # by feature: how many cells it has
    # For the bound.
    cost_below: Array  # by edge: the cost of the cheapest way on to a leaf
    right_premium: Array  # by test: its right edges' prices, less its left edges'
    earnings: Array  # by cell: what it collects, less all left edges' prices
    chosen_cell: Array  # by feature: the cell that collects most
    chosen_side: Array  # by test: where the chosen cell goes
    edge_flags: Array  # by edge: ON_PATH, REACHED and AGREES
    direction: Array  # by edge: the way in which its price is moving
    visits: Array  # by edge: in how many steps it was on a cheapest path
    highest_below: Array  # by edge: the greatest leaf under it
    step_scale: Array  # by edge: the square root of how far the leaves under its split differ
    # For ruling out cells.
    regret: Array  # by edge of a cheapest path: what it costs its tree not to take it
    features_above: Array  # by edge of a cheapest path: a bit for each feature tested so far
    side_penalty: Array  # by test and side: what the trees lose if a cell goes that way
    cell_penalty: Array  # by cell: how its penalty differs from that of the cell before
    # For the choice of a branch.
    test_visits: Array  # by test and side: the visits of all its edges
    cut_visits: Array  # by cell and side: the visits of the edges that a cut there contradicts


@dataclass(frozen=True, eq=False)
class Annealer(Struct):
    """A local search on a copy of the first level, whose cells it numbers as that level does."""

    local: LocalSearch
    state: Any
    noise: Array  # draws from the Gumbel distribution
    test_flips: Array  # by test: where its flips start
    candidate: Array  # the current point, in the whole model's cells


@dataclass(frozen=True, eq=False)
class Search(Struct):
    """All that one branch and bound writes to.

    A `log` that is not empty receives the proof in pairs: a certificate's step and 0, or after a
    leaf's step, an edge and its price.
    """

    stack: Stack
    scratch: Scratch
    annealer: Annealer
    whole_model: Any  # a LEVEL with the model's tests, runs and cells, and no nodes
    state: Any
    point: Array  # by feature: a cell of the current level's box
    best: Array  # by feature: the witness, or the point with the least score so far
    log: Array
    work: Array  # one counter, in rough numbers of nodes visited
