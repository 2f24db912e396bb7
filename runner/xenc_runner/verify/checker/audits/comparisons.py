"""An audit of two inputs or two models: `ignores`, `increasing`, `decreasing` or `against`."""

from fractions import Fraction
from functools import partial
from itertools import permutations

from msgspec.structs import replace

from xenc_runner.verify.checker.audits.pairs import Pair
from xenc_runner.verify.checker.audits.steps import Obligation, StepChecker
from xenc_runner.verify.checker.semantics import Spans, class_atoms, require
from xenc_schemas.audit import Audit, AuditCertificate, AuditStep
from xenc_schemas.claim import DOWN, UP, Atom, Direction
from xenc_schemas.model import Decision


def _opposite(direction: Direction) -> Direction:
    return Direction(direction.minus, direction.plus)


class Comparison:
    def __init__(self, pair: Pair, record: Audit) -> None:
        self.pair, self.record, self.asked = pair, record, record.asked
        self.rules = [side.model.decision for side in pair.sides]
        self.steps, asked = StepChecker(pair), record.asked
        self.of_classes = (
            pair.ladder is None and asked.within is None and self.rules[0].task != "regression"
        )
        within = asked.within or 0.0
        self.most = max(Fraction(within), Fraction(str(within)))
        # Exchanging the two copies maps the region onto itself, so half of the cases follow.
        self.halved = bool(asked.ignores)

    def _changes(self) -> list[tuple[Direction, Direction]]:
        """The sums that are negative where a score moves as the property forbids."""
        scores = [[Direction(1, 0) if rule.task == "multiclass" else UP for rule in self.rules]]
        if all(rule.task == "multiclass" for rule in self.rules):
            classes = enumerate(self.rules[0].classes)
            scores = [
                [Direction(k, None)] * 2 for k, own in classes if self.asked.of in (None, own)
            ]
        require(scores, "it names no class")
        falls = [(_opposite(first), second) for first, second in scores]
        rises = [(first, _opposite(second)) for first, second in scores]
        if self.asked.increasing is not None:
            return falls
        return falls + rises if self.asked.against is not None else rises

    def _moves_at_most(self, most: Fraction) -> list[Obligation]:
        return [
            Obligation(
                summed=(Atom(first, -most), Atom(second, Fraction(0))), same_closes=most >= 0
            )
            for first, second in self._changes()
        ]

    def _crossings(self) -> list[tuple[tuple[Atom, ...], ...]]:
        """For each way in which the predictions can differ, each model's atoms that rule it out."""
        first, second = self.rules
        if len(first.classes) > 2:
            claims = [
                [class_atoms(rule, k) for k in range(len(rule.classes))] for rule in self.rules
            ]
            return [
                (_beating(claims[0], own, other), _beating(claims[1], other, own))
                for own, other in permutations(range(len(first.classes)), 2)
                if own < other or not self.halved
            ]
        found: list[tuple[tuple[Atom, ...], ...]] = []
        for own, other in zip(_edges(first), _edges(second), strict=True):
            found.append(((own[0],), (other[1],)))
            if not self.halved:
                found.append(((own[1],), (other[0],)))
        return list(dict.fromkeys(found))

    def _agreements(self) -> list[Obligation]:
        rules = [replace(rule, classes=[]) for rule in self.rules]
        alike = rules[0] == rules[1]
        if rules[0].task == rules[1].task == "binary":
            alike = len({(rule.cutoff, rule.upper_at_tie, rule.reject) for rule in rules}) == 1
        own, other = (side.family for side in self.pair.sides)
        return [
            Obligation(first, second, (own.safe(first[0]), other.safe(second[0])), alike)
            for first, second in self._crossings()
        ]

    def _check_all(self, obligations: list[Obligation], trees: list[list[AuditStep]]) -> None:
        require(len(trees) == len(obligations), "it needs one tree of steps for each obligation")
        for obligation, steps in zip(obligations, trees, strict=True):
            self.steps.check(obligation, steps)

    def check_holds(self, certificate: AuditCertificate) -> None:
        obligations = self._agreements() if self.of_classes else self._moves_at_most(self.most)
        self._check_all(obligations, certificate.holds)

    def _move(self, point: Spans) -> Fraction:
        first, second = (partial(side.family.least, side.box(point)) for side in self.pair.sides)
        moves = [-first(own) - second(other) for own, other in self._changes()]
        return max(abs(move) for move in moves) if self.halved else max(moves)

    def breaks(self, point: Spans) -> bool:
        """The record's predictions for the point have been checked already."""
        if self.of_classes:
            return self.record.prediction != self.record.other_prediction
        return self._move(point) > self.most

    def check_worst(self, certificate: AuditCertificate, peaks: list[Spans]) -> bool:
        """Check that a case reaches `worst`, and say whether none is shown to go further."""
        reached = max([Fraction(0), *map(self._move, peaks)])
        require(self.record.worst == float(reached), "no case is shown to reach its worst figure")
        if certificate.limit is None:
            return False
        limit = Fraction(certificate.limit)
        if self.of_classes or self.record.status != "proved" or limit < self.most:
            self._check_all(self._moves_at_most(limit), certificate.limits)
        if limit > reached:
            rounding = max(self.steps.difference(own).tolerance for own in self._changes())
            require(limit - reached <= rounding, "its worst figure is not the one proved")
        return True


def _beating(claims: list[list[Atom]], outcome: int, leader: int) -> tuple[Atom, ...]:
    """For each other class, from `leader` on, the atom of its claim by which it beats this one."""
    rivals = dict.fromkeys([leader, *range(len(claims))])
    del rivals[outcome]
    return tuple(claims[rival][outcome if outcome < rival else outcome - 1] for rival in rivals)


def _edges(decision: Decision) -> list[tuple[Atom, Atom]]:
    """For each edge of a reject band, or twice for a boundary, the atoms for above and below."""
    (lower,), (upper,) = class_atoms(decision, 0), class_atoms(decision, 1)
    if decision.reject is None:
        return [(upper, lower)] * 2
    inside = {atom.direction: atom for atom in class_atoms(decision, 2)}
    return [(inside[UP], lower), (upper, inside[DOWN])]
