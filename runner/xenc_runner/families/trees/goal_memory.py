"""Builds the arrays for a goal's search. kernels/goal_layout.py says what each is for."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from xenc_encoder.families.trees.forest import Forest
from xenc_runner.families.trees import memory
from xenc_runner.families.trees.integers import IntegerLeaves
from xenc_runner.families.trees.kernels import layout
from xenc_runner.families.trees.kernels.goal_layout import GOAL_STATE, WEIGHT_BITS, GoalSearch
from xenc_runner.families.trees.kernels.layout import FlatTrees, Objectives, Search
from xenc_runner.families.trees.kernels.structs import new_record
from xenc_schemas.base import Array, Ints
from xenc_schemas.claim import Direction


class ShiftedForest(Forest):
    """A forest's splits, then a copy of them for each shift, whose tests see the shifted cells.

    The copies share the leaves. `test_number` gives each test's number in a certificate.
    """

    def __init__(self, forest: Forest, shifts: Sequence[Ints | None]) -> None:
        vars(self).update(vars(forest))
        splits, tests = len(forest.test), len(forest.test_feature)
        copies = [0, *(copy for copy, shift in enumerate(shifts, 1) if shift is not None)]
        runs = [(forest.run_test, forest.runs)]
        runs += [_shifted_runs(forest, shift) for shift in shifts if shift is not None]
        self.split_number: Ints = np.add.outer(
            np.multiply(copies, splits), np.arange(splits)
        ).ravel()

        order = np.argsort(np.tile(forest.test_feature, len(copies)), kind="stable")
        place = np.argsort(order).reshape(len(copies), tests)  # tests stay in feature order
        numbers = np.add.outer(np.multiply(copies, tests), np.arange(tests)).ravel()
        self.test_number: Ints = numbers[order]
        self.test_feature = forest.test_feature[order % max(tests, 1)]
        self.test = place[:, forest.test].ravel()
        self.children = np.concatenate(
            [moved(forest.children, copy * splits) for copy in range(len(copies))]
        )
        run_test = np.concatenate([place[copy, own] for copy, (own, _) in enumerate(runs)])
        by_test = np.argsort(run_test, kind="stable")
        self.run_test = run_test[by_test]
        self.runs = np.concatenate([own for _, own in runs])[by_test]
        self.run_start = np.searchsorted(self.run_test, np.arange(len(order) + 1))


def moved(nodes: Ints, splits: int) -> Ints:
    """Roots or children, with each split numbered so many later. Leaves keep their numbers."""
    return np.where(nodes < 0, nodes, nodes + splits)


def _shifted_runs(forest: Forest, shift: Ints) -> tuple[Ints, Ints]:
    """The runs of cells that each test sends right once they are shifted, and whose each is."""
    owners, runs = [], []
    run_feature = forest.test_feature[forest.run_test]
    for feature in np.unique(run_feature).tolist():
        own = np.flatnonzero(run_feature == feature)
        landing = shift[forest.grid.of(feature)]
        inside = (forest.runs[own, :1] <= landing) & (landing < forest.runs[own, 1:])
        tests, first_run = np.unique(forest.run_test[own], return_index=True)
        right = np.logical_or.reduceat(inside, first_run)
        test, edge = np.nonzero(np.diff(right, prepend=False, append=False))
        owners.append(tests[test[::2]])
        runs.append(forest.grid.start[feature] + edge.reshape(-1, 2))
    if not owners:
        return forest.run_test, forest.runs
    return np.concatenate(owners), np.concatenate(runs)


def joint_objective(
    leaves: IntegerLeaves, trees: FlatTrees, directions: Sequence[Direction], copies: Sequence[int]
) -> tuple[Objectives, Array]:
    """The trees of all the directions, each in its copy of the splits, and their `parts`."""
    forest = leaves.forest
    parts = np.zeros((max(copies) + 1, len(forest), len(directions)), layout.SUMMAND)
    for copy in range(len(parts)):
        parts["root"][copy] = moved(forest.roots, copy * len(forest.test))[:, None]
    for position, (direction, copy) in enumerate(zip(directions, copies, strict=True)):
        summands, own = leaves.summands(direction), parts[copy, :, position]
        for field in ("plus", "minus"):
            own[field][forest.counted(direction)] = summands[field]
    parts = parts[(parts["plus"] | parts["minus"]).any(axis=2)]
    objectives = dataclasses.replace(
        memory.new_objectives(leaves, trees, directions[:1]),
        summands=parts[:, 0].copy(),
        first_summand=np.array([0, len(parts)]),
    )
    return objectives, parts


def new_goal_search(search: Search, objectives: Objectives, parts: Array, caps: int) -> GoalSearch:
    conditions, depths = parts.shape[1], len(search.stack.levels)
    cells, features = int(search.whole_model["cells"]), len(search.point)
    values = search.stack.value.reshape(-1, 1)
    if conditions > 1:
        values = np.zeros((len(values), conditions), np.int64)
    state = new_record(GOAL_STATE)
    state["most_charge"] = search.state["price_cap"] * len(parts) // (caps + 1)
    return GoalSearch(
        search=search,
        objectives=objectives,
        state=state,
        parts=parts,
        limits=np.zeros(conditions, np.int64),
        costs=np.zeros((caps, cells)),
        most=np.zeros(caps),
        values=values,
        constants=np.zeros((depths, conditions), np.int64),
        weights=np.zeros((depths, conditions)),
        rates=np.zeros((depths, caps)),
        settled=np.zeros((depths, caps)),
        least_cost=np.zeros((caps, features)),
        extra_cost=np.zeros((caps, cells)),
        spare_cost=np.zeros(caps),
        rate_direction=np.zeros(caps),
        room=np.zeros(conditions, np.int64),
        excess=np.zeros(conditions),
        whole_weights=np.full(conditions, 1 << WEIGHT_BITS),
        weight_log=np.zeros((len(search.log) // 64, conditions + caps)),
    )


def grown(goal: GoalSearch) -> GoalSearch:
    """The same search, with twice the room in its stack and its logs."""
    search = memory.grown(goal.search)
    larger = new_goal_search(search, goal.objectives, goal.parts, len(goal.most))
    for field in dataclasses.fields(GoalSearch):
        if isinstance(old := getattr(goal, field.name), np.ndarray):
            getattr(larger, field.name)[: len(old)] = old
    return dataclasses.replace(larger, state=goal.state)
