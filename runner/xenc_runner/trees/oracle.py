"""The built-in branch and bound, as an oracle."""

import time
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from xenc_runner.kernels import search as kernel
from xenc_runner.oracles.base import Answer, Holds, Oracle, Unknown, Violated
from xenc_runner.scoring import Point, Scorer
from xenc_runner.trees.bank import Bank, work_until
from xenc_runner.trees.scorer import TreeScorer
from xenc_schemas.base import Ints
from xenc_schemas.claim import Atom, Box, Direction

_NO_START = np.zeros(0, dtype=np.int64)


class SearchOracle(Oracle):
    accepts_builtin_proofs = True

    def __init__(self, scorer: TreeScorer) -> None:
        super().__init__(scorer.problem)
        self.scorer = scorer

    def tolerance(self, direction: Direction) -> Fraction:
        bank = self.scorer.bank(direction)
        return bank.lost[bank.index[direction]] / bank.scale

    def check(self, box: Box, atom: Atom, deadline: float) -> Answer:
        return next(self.sweep(box, atom, atom, deadline))

    def sweep(self, box: Box, atom: Atom, clear: Atom, deadline: float) -> Iterator[Answer]:
        bank = self.scorer.bank(atom.direction)
        index = bank.index[atom.direction]
        goal = (bank.limit(clear) - bank.lost[index], bank.limit(atom), -1)
        return answers(bank, index, box, goal, deadline)

    def minimize(
        self, box: Box, direction: Direction, start: Point, deadline: float
    ) -> Iterator[Answer]:
        bank = self.scorer.bank(direction)
        index = bank.index[direction]
        for answer in answers(bank, index, box, (0, 0, bank.lost[index]), deadline, start.cells):
            if not isinstance(answer, Violated):
                yield Violated(Point(bank.search.scratch.best.copy()))
            yield answer


def answers(
    bank: Bank,
    index: int,
    box: Box,
    goal: tuple[int, int, int],
    deadline: float,
    start: Ints = _NO_START,
) -> Iterator[Answer]:
    """Run one search in slices short enough for the deadline and for Ctrl-C."""
    fresh = True
    while time.monotonic() < deadline or (fresh and len(start)):
        search, work = bank.search, work_until(deadline)
        outcome = kernel.advance(search, bank.climber, fresh, index, box.cells, start, *goal, work)
        fresh = False
        if outcome == kernel.EXHAUSTED:
            yield Holds()
            return
        if outcome == kernel.FULL:
            bank.grow()
        elif outcome != kernel.PAUSED:
            found = search.scratch.best if outcome == kernel.FOUND else search.scratch.point
            yield Violated(Point(found.copy()))
    yield Unknown()


def logged_proof(
    scorer: Scorer, box: Box, atom: Atom, deadline: float
) -> tuple[list[int], Ints, Ints, int] | None:
    """The branch tree for an atom that holds: its steps, priced edges, prices and their exponent.

    Prices are kept to 16 bits as the search runs, so the logged ones are those that closed it.
    """
    assert isinstance(scorer, TreeScorer)
    bank = scorer.bank(atom.direction)
    shift, quiet = max(bank.cap.bit_length() - 16, 0), bank.search.log
    bank.search = bank.search._replace(log=np.empty(2**20, dtype=np.int64))
    bank.search.goal["grain"] = 1 << shift
    try:
        answer = next(
            answers(bank, bank.index[atom.direction], box, (-1, bank.limit(atom), -1), deadline)
        )
        log = bank.search.log[: bank.search.goal["logged"][0]].reshape(-1, 2)
    finally:
        bank.search = bank.search._replace(log=quiet)
        bank.search.goal["grain"] = 1
    if not isinstance(answer, Holds):
        return None
    priced = log[:, 1] > 0
    return log[~priced, 0].tolist(), log[priced, 0], log[priced, 1] >> shift, bank.unit + shift
