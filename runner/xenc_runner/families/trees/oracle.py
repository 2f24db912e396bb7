"""The built-in branch and bound, as an oracle."""

from collections.abc import Iterator
from fractions import Fraction

from xenc_runner.core.answers import Answer, Holds, Violated
from xenc_runner.core.budget import Budget
from xenc_runner.core.oracle import Oracle
from xenc_runner.core.point import Point
from xenc_runner.families.trees.goals import GoalSearcher
from xenc_runner.families.trees.kernels.search import EXHAUSTED, FOUND, NEAR_MISS
from xenc_runner.families.trees.searching import TreeSearch
from xenc_schemas.claim import Atom, Box, Direction
from xenc_schemas.goal import Goal


class SearchOracle(Oracle):
    built_in = True

    def __init__(self, search: TreeSearch, goals: GoalSearcher) -> None:
        super().__init__(search.problem)
        self.search, self.goals = search, goals

    def tolerance(self, direction: Direction) -> Fraction:
        return self.search.leaves.rounding_loss(direction) / self.search.leaves.scale

    def check(self, box: Box, atom: Atom, deadline: float) -> Answer:
        return next(self.candidates(box, atom, Budget(deadline)))

    def candidates(self, box: Box, atom: Atom, budget: Budget) -> Iterator[Answer]:
        """Merged leaves are equal in one direction, but the library may add them up differently.

        Where that can be, the first near miss starts the search again without merging.
        """
        search, target = self.search, self.search.targets((atom,))
        near_miss_ends_merging = atom.library and not search.leaves.merging_keeps_library_sums
        for merging in (True, False):
            search.configure(exact_atom=not atom.library, merging=merging)
            for outcome in search.outcomes(atom.direction, target, box.cells, budget):
                if outcome == EXHAUSTED:
                    yield Holds()
                elif outcome == FOUND:
                    yield Violated(Point(search.memory.best.copy()))
                elif outcome == NEAR_MISS:
                    yield Violated(Point(search.memory.point.copy()))
                    if merging and near_miss_ends_merging:
                        break
                else:
                    yield budget.shortfall()
            else:
                return

    def points(self, goal: Goal, budget: Budget) -> Iterator[Answer]:
        return self.goals.points(goal, budget)

    def minimize(
        self, box: Box, direction: Direction, start: Point, budget: Budget
    ) -> Iterator[Answer]:
        is_least = self.search.minimise(direction, box.cells, start.cells, budget)
        yield Violated(Point(self.search.memory.best.copy()))
        if is_least:
            yield Holds()
