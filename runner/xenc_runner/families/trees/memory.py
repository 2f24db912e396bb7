"""Builds the arrays that the kernels work on. kernels/layout.py says what each is for."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from xenc_encoder.families.trees.forest import Forest
from xenc_runner.families.trees.integers import IntegerLeaves
from xenc_runner.families.trees.kernels import layout
from xenc_runner.families.trees.kernels.annealing import NOISE_STARTS
from xenc_runner.families.trees.kernels.layout import (
    Annealer,
    FlatTrees,
    LocalSearch,
    Objectives,
    Scratch,
    Search,
    Stack,
)
from xenc_runner.families.trees.kernels.structs import new_record
from xenc_schemas.base import Array, Ints
from xenc_schemas.claim import Direction

_FIRST_LEVELS = 64


def flat_trees(forest: Forest) -> FlatTrees:
    first, end = forest.run_start[forest.test], forest.run_start[forest.test + 1]
    runs_or_none = np.vstack((forest.runs, [0, 0]))
    low, high = runs_or_none[np.where(first < end, first, -1)].T
    splits = np.zeros(len(forest.test), layout.SPLIT)
    splits["feature"], splits["test"] = forest.test_feature[forest.test], forest.test
    splits["low"], splits["width"] = low, high - low
    splits["first_flip"], splits["end_flip"] = 2 * first, 2 * end
    splits["child"] = forest.children
    return FlatTrees(
        splits=splits,
        flips=forest.runs.ravel().astype(np.uint32),
        cell_start=forest.grid.start.astype(np.uint32),
    )


def new_objectives(
    leaves: IntegerLeaves, trees: FlatTrees, directions: Sequence[Direction]
) -> Objectives:
    """One objective for each direction, in the order given."""
    summands = [leaves.summands(direction) for direction in directions]
    return Objectives(
        trees=trees,
        values=leaves.values.ravel(),
        remainders=leaves.remainders.ravel(),
        fraction_bits=np.array([leaves.fraction_bits], dtype=np.int64),
        summands=np.concatenate(summands),
        first_summand=np.cumsum([0, *map(len, summands)], dtype=np.int64),
    )


def new_local_search(forest: Forest, objectives: Objectives, work: Ints) -> LocalSearch:
    """It has no current points until the first `place`, which then follows every tree."""
    count, features = len(objectives.first_summand) - 1, len(forest.grid.features)
    return LocalSearch(
        objectives=objectives,
        points=np.full((count, features), -1, dtype=np.int64),
        scores=np.zeros(count, np.int64),
        leaf_value=np.zeros(len(objectives.summands), np.int64),
        paths=np.zeros((len(objectives.summands), len(forest.order.levels)), np.uint32),
        path_length=np.zeros(len(objectives.summands), np.uint32),
        path_features=np.full(len(objectives.summands), -1, dtype=np.int64),
        affected=np.zeros(len(forest) + 1, np.uint32),
        profile=np.zeros(len(forest.grid) + 1, np.int64),
        profiled=np.zeros(1, np.int64),
        same_leaf=np.zeros((len(forest), 2), np.uint32),
        forks=np.zeros((len(forest.order.levels) + 1, 2), np.int32),
        movable=np.zeros(features, np.int64),
        saved_point=np.zeros(features, np.int64),
        work=work,
    )


def new_search(leaves: IntegerLeaves, forest: Forest | None = None) -> Search:
    """With room for the trees of `forest`, which is by default that of the leaves."""
    forest, work = leaves.forest if forest is None else forest, np.zeros(1, np.int64)
    whole_model = new_record(layout.LEVEL)
    whole_model["tests"], whole_model["runs"] = len(forest.test_feature), len(forest.runs)
    whole_model["cells"], whole_model["step"] = len(forest.grid), leaves.step
    whole_model["stride"] = 1
    state = new_record(layout.STATE)
    state["price_cap"], state["price_grain"] = leaves.cap, 1
    return Search(
        stack=_new_stack(forest),
        scratch=_new_scratch(forest),
        annealer=_new_annealer(forest, work),
        whole_model=whole_model,
        state=state,
        point=np.zeros(len(forest.grid.features), np.int64),
        best=np.zeros(len(forest.grid.features), np.int64),
        log=np.zeros(0, np.int64),
        work=work,
    )


def grown(search: Search) -> Search:
    """The same search, with twice the room in its stack and its log."""
    arrays = {field.name: getattr(search.stack, field.name) for field in dataclasses.fields(Stack)}
    stack = Stack(**{name: _padded(array, 2 * len(array)) for name, array in arrays.items()})
    return dataclasses.replace(search, stack=stack, log=_padded(search.log, 2 * len(search.log)))


def _padded(array: Array, size: int) -> Array:
    padded = np.zeros(size, array.dtype)
    padded[: len(array)] = array
    return padded


def _new_stack(forest: Forest) -> Stack:
    """There is always room for the first level. The kernels ask for more when they need it."""

    def with_room(array: Array) -> Array:
        return _padded(array, 8 * len(array) + 1024)

    nodes = 8 * len(forest.test) + 1024
    cells = with_room(_model_cells(forest))
    return Stack(
        levels=np.zeros(_FIRST_LEVELS, layout.LEVEL),
        nodes=np.zeros(nodes, layout.NODE),
        value=np.zeros(2 * nodes, np.int64),
        price=np.zeros(2 * nodes, np.int64),
        nestings=np.zeros(2 * nodes, layout.NESTING),
        tests=with_room(_model_tests(forest)),
        runs=with_room(_model_runs(forest)),
        cells=cells,
        viable=np.zeros(len(cells), np.uint8),
    )


def _model_cells(forest: Forest) -> Array:
    cells = np.zeros(len(forest.grid), layout.CELL)
    cells["origin"], cells["feature"] = np.arange(len(cells)), forest.grid.feature
    return cells


def _model_runs(forest: Forest) -> Array:
    runs = np.zeros(len(forest.runs), layout.RUN)
    runs["low"], runs["high"] = forest.runs.T
    runs["test"], runs["feature"] = forest.run_test, forest.test_feature[forest.run_test]
    return runs


def _model_tests(forest: Forest) -> Array:
    tests = np.zeros(len(forest.test_feature), layout.TEST)
    tests["origin"], tests["feature"] = np.arange(len(tests)), forest.test_feature
    by_length = np.argsort(forest.runs[:, 1] - forest.runs[:, 0], kind="stable")
    tests["cut"][forest.run_test[by_length]] = forest.runs[by_length, 0]  # the longest run's start
    tests["cut"][forest.grid.categorical[forest.test_feature]] = layout.UNORDERED
    return tests


def _new_scratch(forest: Forest) -> Scratch:
    nodes, tests = len(forest.test) + 1, len(forest.test_feature)
    edges = 2 * nodes
    cells, features = len(forest.grid) + 1, len(forest.grid.features)
    return Scratch(
        allowed=np.zeros(cells, np.uint8),
        allowed_before=np.zeros(cells, np.uint32),
        allowed_count=np.zeros(features, np.uint32),
        going_right=np.zeros(tests, np.uint32),
        test_state=np.zeros(tests, np.uint8),
        summand_of=np.zeros(nodes, np.uint32),
        new_edge=np.zeros(edges, np.uint32),
        has_split=np.zeros(edges, np.bool_),
        starts_group=np.zeros(cells, np.uint8),
        is_tested=np.zeros(features, np.uint8),
        new_cell=np.zeros(cells, np.uint32),
        new_test=np.zeros(tests, np.uint32),
        path_features=np.zeros(edges, np.int64),
        first_run=np.zeros(tests + 1, np.uint32),
        cell_count=np.zeros(features, np.uint32),
        cost_below=np.zeros(edges, np.int64),
        right_premium=np.zeros(tests, np.int64),
        earnings=np.zeros(cells, np.int64),
        chosen_cell=np.zeros(features, np.uint32),
        chosen_side=np.zeros(tests, np.uint8),
        edge_flags=np.zeros(edges, np.uint8),
        direction=np.zeros(edges, np.float32),
        visits=np.zeros(edges, np.float32),
        step_scale=np.zeros(edges, np.float32),
        highest_below=np.zeros(edges, np.int64),
        regret=np.zeros(edges, np.int64),
        features_above=np.zeros(edges, np.int64),
        side_penalty=np.zeros(2 * tests, np.int64),
        cell_penalty=np.zeros(cells, np.int64),
        test_visits=np.zeros(2 * tests, np.float32),
        cut_visits=np.zeros(2 * cells, np.float32),
    )


def _new_annealer(forest: Forest, work: Ints) -> Annealer:
    nodes = len(forest.test) + 1
    summands = np.zeros(len(forest), layout.SUMMAND)
    summands["minus"] = 2 * nodes
    objectives = Objectives(
        trees=FlatTrees(
            splits=np.zeros(nodes, layout.SPLIT),
            flips=np.zeros(2 * len(forest.runs), np.uint32),
            cell_start=np.zeros(len(forest.grid.start), np.uint32),
        ),
        values=np.zeros(4 * nodes, np.int64),
        remainders=np.zeros(0, np.int64),
        fraction_bits=np.zeros(1, np.int64),
        summands=summands,
        first_summand=np.zeros(2, np.int64),
    )
    widest = int(np.diff(forest.grid.start).max())
    return Annealer(
        local=new_local_search(forest, objectives, work),
        state=new_record(layout.ANNEALING),
        noise=np.random.RandomState(0).gumbel(size=NOISE_STARTS + widest).astype(np.float32),
        test_flips=np.zeros(len(forest.test_feature) + 1, np.uint32),
        candidate=np.zeros(len(forest.grid.features), np.int64),
    )
