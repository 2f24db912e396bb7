"""Deletion for many rows of a linear model at once, in doubles, wherever doubles can tell."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from xenc_runner.core.budget import Budget
from xenc_runner.core.heuristics import Deletions, RowGroup
from xenc_runner.core.prover import BatchProver
from xenc_runner.families.linear.scorer import LinearScorer
from xenc_schemas.base import Floats, Ints, Mask
from xenc_schemas.claim import Direction


class Slack(NamedTuple):
    """By direction and row: what freeing each feature can cost, and the room above the bound."""

    losses: Floats
    rooms: Floats
    magnitude: float


def slack_of(scorer: LinearScorer, group: RowGroup) -> Slack:
    distinct = {id(claim): claim for claim in group.claims}
    bounds = {  # of two atoms in one direction, the greater bound stands
        key: {atom.direction: float(atom.bound) for atom in sorted(claim, key=lambda a: a.bound)}
        for key, claim in distinct.items()
    }
    losses, rooms = [], []
    for direction in bounds[id(group.claims[0])]:
        own = scorer.contributions(group.cells, group.numbers, direction)
        corner = scorer.corner(group.region, direction)
        losses.append(own - corner.contributions)
        needed = [bounds[id(claim)][direction] for claim in group.claims]
        rooms.append(own.sum(axis=1) + corner.bias - needed)
    return Slack(np.array(losses), np.array(rooms), corner.magnitude)


def drops(slack: Slack, orders: Ints) -> tuple[Mask, Floats]:
    """Which steps drop their feature, and by how little each row's closest step was decided."""
    steps = slack.losses[:, np.arange(len(orders))[:, None], orders].transpose(2, 0, 1)
    after, room = np.empty(steps.shape), slack.rooms
    for step, loss in enumerate(steps):
        left = np.subtract(room, loss, out=after[step])
        room = np.where(left.min(axis=0) > 0 if len(left) > 1 else left > 0, left, room)
    least = after.min(axis=1).T
    return least > 0, np.abs(least).min(axis=1, initial=np.inf)


def deletions(scorer: LinearScorer, group: RowGroup, orders: Ints) -> Deletions:
    """A row is complete if every step was decided by more than the doubles' error."""
    slack = slack_of(scorer, group)
    dropped, closest = drops(slack, orders)
    size = 4 * slack.magnitude + np.abs(slack.rooms).max(axis=0)
    found = Deletions(np.zeros(group.cells.shape, dtype=bool))
    found.kept[np.arange(len(orders))[:, None], orders] = ~dropped
    found.complete = closest > size * (orders.shape[1] + 8) * 2.0**-50 + 1e-280
    return found


class _ProvedDeletions(Deletions):
    """The least score of a row's reason is at the worst corner of its free features."""

    def __init__(
        self, scorer: LinearScorer, group: RowGroup, orders: Ints, measured: Sequence[Direction]
    ) -> None:
        guessed = deletions(scorer, group, orders)
        super().__init__(guessed.kept)
        self.complete, self.proved = guessed.complete, guessed.complete.copy()
        self._least: dict[Direction, list[Fraction]] = {}
        for direction in measured:
            corner = scorer.corner(group.region, direction)
            cells = np.where(self.kept, group.cells, corner.cells)
            numbers = np.where(self.kept, group.numbers, corner.numbers)
            self._least[direction] = scorer.values(cells, numbers, direction)

    def least_scores(self, row: int) -> dict[Direction, Fraction]:
        return {direction: values[row] for direction, values in self._least.items()}


class LinearProver(BatchProver):
    def __init__(self, scorer: LinearScorer) -> None:
        self.scorer = scorer

    def delete(
        self,
        group: RowGroup,
        orders: Ints,
        budget: Budget,
        *,
        witnesses: bool,
        measured: Sequence[Direction] = (),
    ) -> Deletions:
        return _ProvedDeletions(self.scorer, group, orders, measured)

    def quick_rows(self) -> int:
        return 2048
