"""What must be shown of a pair, over its whole region, for a property to hold."""

from itertools import permutations
from typing import NamedTuple, TypeAlias

from xenc_encoder.decision import LOWER, REJECTED, UPPER, class_claim
from xenc_runner.audit.pair import Pair
from xenc_schemas.audit import Property
from xenc_schemas.claim import DOWN, UP, Atom, Direction
from xenc_schemas.model import Decision

#: A score of the first model and one of the second, to be added.
Directions: TypeAlias = tuple[Direction, Direction]


class Crossing(NamedTuple):
    """One way for the predictions to differ. Any one of these atoms rules it out.

    `first` are about the first model and `second` about the second. The sum of the two leading
    atoms is a change of score.
    """

    first: tuple[Atom, ...]
    second: tuple[Atom, ...]

    @property
    def directions(self) -> Directions:
        return self.first[0].direction, self.second[0].direction


def opposite(direction: Direction) -> Direction:
    return Direction(direction.minus, direction.plus)


def compares_classes(asked: Property, decision: Decision) -> bool:
    """Whether the property is about predicted classes, and not about scores."""
    monotone = asked.increasing is not None or asked.decreasing is not None
    return asked.within is None and decision.task != "regression" and not monotone


def changes(pair: Pair, asked: Property, *, halved: bool) -> list[Directions]:
    """The sums that are negative where a score moves as the property forbids.

    If `halved`, those are left out that follow from others by exchanging the two sides.
    """
    rules = [side.problem.model.decision for side in pair.sides]
    if all(rule.task == "multiclass" for rule in rules):
        classes = enumerate(rules[0].classes)
        scores = [(Direction(k, None),) * 2 for k, label in classes if asked.of in (None, label)]
    else:  # of two classes with a score each, the upper one's lead is the binary score
        own, other = (Direction(1, 0) if rule.task == "multiclass" else UP for rule in rules)
        scores = [(own, other)]
    falls = [(opposite(first), second) for first, second in scores]
    rises = [(first, opposite(second)) for first, second in scores]
    if asked.increasing is not None:
        return falls
    if asked.decreasing is not None or halved:
        return rises
    return falls + rises


def crossings(pair: Pair, *, halved: bool) -> list[Crossing]:
    """Every way for the two predictions to differ. `halved` is as in `changes`."""
    first, second = (side.problem.model.decision for side in pair.sides)
    if len(first.classes) > 2:
        beating, other_beating = _beating(first), _beating(second)
        return [
            Crossing(_led_by(beating[own], other), _led_by(other_beating[other], own))
            for own, other in permutations(range(len(first.classes)), 2)
            if own < other or not halved
        ]
    found = []
    for (at_least, below), (other_at_least, other_below) in zip(
        _edges(first), _edges(second), strict=True
    ):
        found.append(Crossing((at_least,), (other_below,)))
        if not halved:
            found.append(Crossing((below,), (other_at_least,)))
    return list(dict.fromkeys(found))


def _beating(decision: Decision) -> list[dict[int, Atom]]:
    """For each class, by each other class, the atom by which that other one beats it."""
    found: list[dict[int, Atom]] = [{} for _ in decision.classes]
    for rival in range(len(found)):
        for atom in class_claim(decision, rival):
            assert atom.direction.minus is not None
            found[atom.direction.minus][rival] = atom
    return found


def _led_by(atoms: dict[int, Atom], leader: int) -> tuple[Atom, ...]:
    return atoms[leader], *(atom for rival, atom in atoms.items() if rival != leader)


def _edges(decision: Decision) -> list[tuple[Atom, Atom]]:
    """For the lower and the upper edge of any reject band, the atoms for above it and below it."""
    (lower,), (upper,) = class_claim(decision, LOWER), class_claim(decision, UPPER)
    if decision.reject is None:
        return [(upper, lower), (upper, lower)]
    inside = {atom.direction: atom for atom in class_claim(decision, REJECTED)}
    return [(inside[UP], lower), (upper, inside[DOWN])]
