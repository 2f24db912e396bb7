"""Runs the compiled branch and bound from Python, in slices of work."""

import dataclasses
import time
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from xenc_encoder.families.trees.forest import Forest
from xenc_encoder.problem import Problem
from xenc_runner.core.budget import WORK_OF_AN_EFFORT, Budget
from xenc_runner.families.trees import memory
from xenc_runner.families.trees.integers import IntegerLeaves
from xenc_runner.families.trees.kernels.layout import (
    INFINITY,
    TARGET,
    FlatTrees,
    LocalSearch,
    Search,
)
from xenc_runner.families.trees.kernels.search import EXHAUSTED, FOUND, FULL, PAUSED, advance
from xenc_schemas.base import Array, Ints, Mask
from xenc_schemas.claim import DOWN, UP, Claim, Direction

_WORK_A_SECOND, _SLICE_SECONDS = 1000 * WORK_OF_AN_EFFORT, 0.05
_NO_TARGET = np.zeros(0, dtype=TARGET)
#: The thresholds of a target that no score breaks.
UNBREAKABLE = (-1, -1, -1)


def slice_work(deadline: float) -> int:
    """How much a kernel may do before it comes back, so that time limits and Ctrl-C hold."""
    seconds = min(max(deadline - time.monotonic(), 0.0), _SLICE_SECONDS)
    return 1 + int(_WORK_A_SECOND * seconds)


def as_count(work: float) -> int:
    """Some work as the kernels take it, which is never infinite."""
    return int(min(work, INFINITY // 2))


class ObjectiveSet(NamedTuple):
    """The objectives that a claim about one class can need, and a local search on them."""

    number: dict[Direction, int]
    local: LocalSearch


class TreeSearch:
    """The integers and the memory of one model's search. One thread at a time may use it."""

    def __init__(self, problem: Problem, forest: Forest, trees: FlatTrees) -> None:
        self.problem, self.forest, self._trees = problem, forest, trees
        self._objective_set = lru_cache(maxsize=128)(self._new_objective_set)
        self.targets = lru_cache(maxsize=256)(self._new_targets)

    @cached_property
    def leaves(self) -> IntegerLeaves:
        return IntegerLeaves(self.problem, self.forest)

    @cached_property
    def memory(self) -> Search:
        return memory.new_search(self.leaves)

    def grow(self) -> None:
        """Answer a kernel that came back with FULL."""
        self.memory = memory.grown(self.memory)

    def objectives(self, direction: Direction) -> ObjectiveSet:
        return self._objective_set(direction.plus if self.problem.outputs > 1 else None)

    def _new_objective_set(self, own: int | None) -> ObjectiveSet:
        directions = [DOWN, UP]
        if own is not None:
            rivals = [rival for rival in range(self.problem.outputs) if rival != own]
            directions = [Direction(own, rival) for rival in [*rivals, None]]
        objectives = memory.new_objectives(self.leaves, self._trees, directions)
        return ObjectiveSet(
            number={direction: number for number, direction in enumerate(directions)},
            local=memory.new_local_search(self.forest, objectives, self.memory.work),
        )

    def _new_targets(self, claim: Claim, measured: tuple[Direction, ...] = ()) -> Array:
        """One target for each measured direction, in order, and for each other one of the claim."""
        thresholds: dict[Direction, tuple[int, ...]] = dict.fromkeys(measured, UNBREAKABLE)
        for atom in claim:
            known = thresholds.get(atom.direction, UNBREAKABLE)
            thresholds[atom.direction] = tuple(map(max, known, self.leaves.thresholds(atom)[:3]))
        number = self.objectives(next(iter(thresholds))).number
        return np.array([(number[key], *own) for key, own in thresholds.items()], dtype=TARGET)

    def configure(self, *, exact_atom: bool, merging: bool = True) -> None:
        """Say how the next searches treat near misses. See STATE in kernels/layout.py."""
        state = self.memory.state
        state["exact_atom"], state["merging"] = exact_atom, merging and self.leaves.has_votes

    def outcomes(
        self,
        direction: Direction,
        target: Array,
        cells: Mask,
        budget: Budget,
        start: Ints | None = None,
    ) -> Iterator[int]:
        """Each NEAR_MISS of one search, then EXHAUSTED, FOUND or, if the budget ends, PAUSED.

        With a `start` in the box, it looks for the least score. No other search may run meanwhile.
        """
        local = self.objectives(direction).local
        minimising = start is not None
        if start is None:
            start = self.problem.grid.first_cells(cells)
        while True:
            work = min(slice_work(budget.deadline), as_count(budget.work))
            outcome = advance(self.memory, local, target, cells, start, minimising, work)
            budget.spend(self.memory.work.item())
            target = _NO_TARGET
            if outcome == FULL:
                self.grow()
            elif outcome != PAUSED:
                yield outcome
                if outcome in (EXHAUSTED, FOUND):
                    return
            elif budget.exhausted:
                yield PAUSED
                return

    def minimise(self, direction: Direction, cells: Mask, start: Ints, budget: Budget) -> bool:
        """Put the lowest point that can be found in `memory.best`. True if none is lower."""
        self.configure(exact_atom=True)
        (outcome,) = self.outcomes(direction, self.targets((), (direction,)), cells, budget, start)
        return outcome == EXHAUSTED and self.leaves.is_exact

    def set_log(self, size: int, price_grain: int) -> None:
        """Have searches log their proofs, with prices in multiples of a grain. Size 0 ends that."""
        self.memory = dataclasses.replace(self.memory, log=np.empty(size, dtype=np.int64))
        self.memory.state["price_grain"] = price_grain
