"""The built-in branch and bound, as an oracle."""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from xenc_runner.core.answers import Answer, Holds, Violated
from xenc_runner.core.budget import Budget
from xenc_runner.core.oracle import Oracle
from xenc_runner.core.point import Point
from xenc_runner.families.trees.bank import Bank, work_until
from xenc_runner.families.trees.kernels import search as kernel
from xenc_runner.families.trees.scorer import TreeScorer
from xenc_schemas.base import Ints, Mask
from xenc_schemas.claim import Atom, Box, Direction

_NO_START = np.zeros(0, dtype=np.int64)


class SearchOracle(Oracle):
    built_in = True

    def __init__(self, scorer: TreeScorer) -> None:
        super().__init__(scorer.problem)
        self.scorer = scorer

    def tolerance(self, direction: Direction) -> Fraction:
        bank = self.scorer.bank(direction)
        return bank.lost[bank.index[direction]] / bank.scale

    def check(self, box: Box, atom: Atom, deadline: float) -> Answer:
        return next(self.candidates(box, atom, Budget(deadline)))

    def candidates(self, box: Box, atom: Atom, budget: Budget) -> Iterator[Answer]:
        bank = self.scorer.bank(atom.direction)
        sure, safe, _ = bank.limits(atom)
        return answers(bank, bank.index[atom.direction], box.cells, (sure, safe, -1), budget)

    def minimize(
        self, box: Box, direction: Direction, start: Point, budget: Budget
    ) -> Iterator[Answer]:
        """Scores within the rounding of the best are reported too, unless ties would be legion."""
        bank = self.scorer.bank(direction)
        index = bank.index[direction]
        gap = bank.lost[index] if bank.impure is None else 0
        for answer in answers(bank, index, box.cells, (0, 0, gap), budget, start.cells):
            if not isinstance(answer, Violated):
                best, least = Point(bank.search.scratch.best.copy()), bank.search.goal["least"][0]
                yield Violated(best)
                if (
                    gap < bank.lost[index]
                    and bank.limits(Atom(direction, self.scorer.value(best, direction))).safe
                    > least
                ):
                    return  # the best has an impure leaf, so the referee must look closer
            yield answer


class Logged(NamedTuple):
    """A branch tree: its steps, priced edges, prices and their exponent."""

    steps: list[int]
    edges: Ints
    prices: Ints
    grain: int
    pure: bool


def answers(
    bank: Bank,
    index: int,
    cells: Mask,
    goal: tuple[int, int, int],
    budget: Budget,
    start: Ints = _NO_START,
) -> Iterator[Answer]:
    """Run one search in slices short enough for the deadline and for Ctrl-C."""
    fresh = True
    while not budget.exhausted or (fresh and len(start)):
        search, work = bank.search, work_until(budget.deadline)
        outcome = kernel.advance(search, bank.climber, fresh, index, cells, start, *goal, work)
        fresh = False
        if outcome == kernel.EXHAUSTED:
            yield Holds()
            return
        if outcome == kernel.FULL:
            bank.grow()
        elif outcome != kernel.PAUSED:
            found = search.scratch.best if outcome == kernel.FOUND else search.scratch.point
            yield Violated(Point(found.copy()))
    yield budget.shortfall()


def exact_least(bank: Bank, index: int, cells: Mask, start: Ints) -> Fraction:
    """The least score over some cells, in a bank that has lost nothing to rounding."""
    (answer,) = answers(bank, index, cells, (0, 0, 0), Budget(), start)
    assert isinstance(answer, Holds)
    units = bank.offset[index] + int(bank.search.goal["least"][0])
    return units / (bank.scale * bank.forest.ensemble.divisor)


def logged_proof(scorer: TreeScorer, box: Box, atom: Atom, budget: Budget) -> Logged | None:
    """The proof of an atom that holds, unless time runs out.

    Prices are kept to 16 bits as the search runs, so the logged ones are those that closed it.
    """
    bank = scorer.bank(atom.direction)
    limits = bank.limits(atom)
    shift, quiet = max(bank.cap.bit_length() - 16, 0), bank.search.log
    bank.search = bank.search._replace(log=np.empty(2**20, dtype=np.int64))
    bank.search.goal["grain"] = 1 << shift
    try:
        answer = next(
            answers(bank, bank.index[atom.direction], box.cells, (-1, limits.safe, -1), budget)
        )
        log = bank.search.log[: bank.search.goal["logged"][0]].reshape(-1, 2)
    finally:
        bank.search = bank.search._replace(log=quiet)
        bank.search.goal["grain"] = 1
    if not isinstance(answer, Holds):
        return None
    priced = log[:, 1] > 0
    edges, prices = log[priced].T
    return Logged(log[~priced, 0].tolist(), edges, prices >> shift, bank.unit + shift, limits.pure)
