"""Runs the compiled search for a goal's points, or for the proof that it has none."""

import dataclasses
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from xenc_runner.core.answers import Answer, Holds, Unknown, Violated
from xenc_runner.core.budget import Budget
from xenc_runner.core.point import Point
from xenc_runner.families.trees import goal_memory, memory
from xenc_runner.families.trees.goal_memory import ShiftedForest
from xenc_runner.families.trees.kernels.goal_layout import GoalSearch
from xenc_runner.families.trees.kernels.goal_search import pursue
from xenc_runner.families.trees.kernels.layout import STATE, FlatTrees, Search
from xenc_runner.families.trees.kernels.search import EXHAUSTED, FOUND, FULL
from xenc_runner.families.trees.kernels.structs import new_record
from xenc_runner.families.trees.proofs import FIRST_LOG_SIZE, PRICE_BITS, packed_log
from xenc_runner.families.trees.searching import TreeSearch, as_count, slice_work
from xenc_schemas.base import Ints, Mask
from xenc_schemas.certificate import Refutation, stated_atom
from xenc_schemas.claim import UP, Direction
from xenc_schemas.goal import Goal

_GO_ON = np.zeros(0, dtype=bool)


class GoalSearcher:
    """It has a stack of its own, so other questions may be asked while it waits at a point."""

    def __init__(self, search: TreeSearch, trees: FlatTrees) -> None:
        self._search, self._trees = search, trees
        self._memory: Search | None = None
        self._unshifted = lru_cache(maxsize=max(64, 2 * search.problem.outputs))(
            self._new_unshifted
        )
        self._last_shifted: tuple[Goal, GoalSearch] | None = None

    def prepare(self) -> None:
        """Run the kernel once, on a search that has ended."""
        arrays = self._unshifted((UP,), 1)
        arrays.search.state["depth"] = -1
        pursue(arrays, _GO_ON, 0)

    def points(self, goal: Goal, budget: Budget) -> Iterator[Answer]:
        arrays, leaves = self._arrays(goal), self._search.leaves
        merging = leaves.has_votes and leaves.merging_keeps_library_sums
        arrays.search.state["merging"] = merging and len(goal.conditions) == 1
        for outcome, latest in self._outcomes(arrays, goal, budget):
            if outcome == FOUND:
                yield Violated(Point(latest.search.best.copy()))
            else:
                yield Holds() if outcome == EXHAUSTED else budget.shortfall()

    def refutation(self, goal: Goal, budget: Budget) -> Refutation | Unknown:
        """The proof for a goal that has no point."""
        leaves, shifts = self._search.leaves, [own.shift for own in goal.conditions]
        arrays, grain_bits = self._arrays(goal), max(leaves.cap.bit_length() - PRICE_BITS, 0)
        state = new_record(STATE)  # its own, since only this search logs
        state["price_cap"], state["price_grain"] = arrays.search.state["price_cap"], 1 << grain_bits
        log = np.empty(FIRST_LOG_SIZE, dtype=np.int64)
        logging = dataclasses.replace(arrays.search, state=state, log=log)
        arrays = goal_memory.new_goal_search(
            logging, arrays.objectives, arrays.parts, len(goal.caps.most)
        )
        ((outcome, arrays),) = self._outcomes(arrays, goal, budget)
        if outcome != EXHAUSTED:
            return budget.shortfall()
        pairs = arrays.search.log[: state["log_length"]].reshape(-1, 2)
        if any(shift is not None for shift in shifts):
            _renumber(pairs, ShiftedForest(leaves.forest, shifts))
        steps, multipliers = packed_log(pairs, grain_bits)
        weights = arrays.weight_log[: arrays.state["leaves_logged"]]
        weights[:, len(shifts) :] = np.ldexp(weights[:, len(shifts) :], leaves.exponent)
        atoms = [own.atom for own in goal.conditions]
        return Refutation(
            atoms=[*map(stated_atom, atoms)],
            steps=steps,
            weights=weights.tolist(),
            multipliers=multipliers,
            grain=leaves.exponent + grain_bits if pairs[:, 1].any() else 0,
            pure=[leaves.thresholds(atom.negated()).relies_on_lowering for atom in atoms],
            shifts=[[] if shift is None else shift.tolist() for shift in shifts],
        )

    def _outcomes(
        self, arrays: GoalSearch, goal: Goal, budget: Budget
    ) -> Iterator[tuple[int, GoalSearch]]:
        """Each FOUND, then EXHAUSTED or PAUSED, with the arrays as they have grown."""
        for position, condition in enumerate(goal.conditions):
            thresholds = self._search.leaves.thresholds(condition.atom.negated())
            arrays.limits[position] = thresholds.holds_from
        arrays.costs[:] = goal.caps.costs
        box: Mask = goal.region.cells
        while True:
            arrays.most[:] = goal.caps.most
            outcome = pursue(arrays, box, min(slice_work(budget.deadline), as_count(budget.work)))
            budget.spend(arrays.search.work.item())
            box = _GO_ON
            if outcome == FULL:
                arrays = goal_memory.grown(arrays)
            elif outcome == FOUND:
                yield outcome, arrays
            elif outcome == EXHAUSTED or budget.exhausted:
                yield outcome, arrays
                return

    def _arrays(self, goal: Goal) -> GoalSearch:
        directions = tuple(own.atom.negated().direction for own in goal.conditions)
        shifts = [own.shift for own in goal.conditions]
        if all(shift is None for shift in shifts):
            return self._unshifted(directions, len(goal.caps.most))
        if self._last_shifted is None or not _same_layout(self._last_shifted[0], goal):
            leaves = self._search.leaves
            forest = ShiftedForest(leaves.forest, shifts)
            shifted = np.array([shift is not None for shift in shifts])
            copies = np.where(shifted, np.cumsum(shifted), 0).tolist()
            joint = goal_memory.joint_objective(
                leaves, memory.flat_trees(forest), directions, copies
            )
            search = memory.new_search(leaves, forest)
            search.state["price_cap"] //= max(copies) + 1  # or sums over all copies could overflow
            self._last_shifted = (
                goal,
                goal_memory.new_goal_search(search, *joint, len(goal.caps.most)),
            )
        return self._last_shifted[1]

    def _new_unshifted(self, directions: tuple[Direction, ...], caps: int) -> GoalSearch:
        leaves = self._search.leaves
        self._memory = self._memory or memory.new_search(leaves)
        joint = goal_memory.joint_objective(leaves, self._trees, directions, [0] * len(directions))
        return goal_memory.new_goal_search(self._memory, *joint, caps)


def _same_layout(first: Goal, second: Goal) -> bool:
    same_conditions = [*map(id, first.conditions)] == [*map(id, second.conditions)]
    return same_conditions and len(first.caps.most) == len(second.caps.most)


def _renumber(pairs: Ints, forest: ShiftedForest) -> None:
    """Give the log's tests and edges the numbers that they have in a certificate."""
    first, priced = pairs[:, 0], pairs[:, 1] > 0
    for chosen, numbers in (
        (priced, forest.split_number),
        (~priced & (first >= 0), forest.test_number),
    ):
        first[chosen] = 2 * numbers[first[chosen] >> 1] + (first[chosen] & 1)
