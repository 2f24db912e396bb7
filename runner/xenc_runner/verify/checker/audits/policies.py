"""An audit with `then`: every case of the region gets one prediction."""

import math
from fractions import Fraction

from xenc_runner.verify.checker import figures
from xenc_runner.verify.checker.audits.pairs import Pair
from xenc_runner.verify.checker.audits.steps import Obligation, StepChecker
from xenc_runner.verify.checker.semantics import Spans, Undecided, class_atoms, require
from xenc_schemas.audit import Audit, AuditCertificate, AuditStep
from xenc_schemas.certificate import atom_of
from xenc_schemas.claim import DOWN, UP, Atom, Direction
from xenc_schemas.ranges import Range

_PROBABILITY_ROUNDING = 1e-12


class Policy:
    """`claim` has the atoms that follow from the property without a link function."""

    def __init__(self, pair: Pair, record: Audit) -> None:
        self.pair, self.record, self.asked, self.side = pair, record, record.asked, pair.first
        self.decision = decision = pair.first.model.decision
        then = self.asked.then
        require(isinstance(then, dict) == (decision.task == "regression"), "it suits another task")
        if isinstance(then, dict):
            self.allowed = Range.from_stated(then)
            ends = ((UP, self.allowed.low), (DOWN, -self.allowed.high))
            self.claim = [
                Atom(d, Fraction(end), library=True) for d, end in ends if end > -math.inf
            ]
            self.measured = [atom.direction for atom in self.claim]
            return
        outcome = [*decision.classes, "reject"].index("reject" if then is None else then)
        require(outcome < len(decision.classes) or decision.reject, "it names no class")
        self.claim, self.measured = (
            class_atoms(decision, outcome),
            figures.measured(decision, outcome),
        )
        if self.asked.tau is not None:
            tau = min(Fraction(self.asked.tau), Fraction(str(self.asked.tau)))
            self.claim += [Atom(own.direction, self._edge(own) + tau) for own in self.claim]

    def _edge(self, atom: Atom) -> Fraction:
        """The score from which a distance is measured."""
        if self.decision.task != "binary" or self.decision.reject is not None:
            return atom.bound
        return Fraction(self.decision.boundary) * (1 if atom.direction == UP else -1)

    def _proved(self, trees: list[list[AuditStep]]) -> list[Atom]:
        """The atoms that some trees of one step each show to hold over the region."""
        found = []
        for (step,) in trees:
            if step.proof is None:
                raise Undecided("a softmax probability needs a search")
            found.append(atom_of(step.proof.atom))
            is_measured = found[-1].direction in self.measured
            require(is_measured, "a proof is of another claim")
            is_known = not found[-1].library or self.decision.task == "regression"
            require(is_known or found[-1] in self.claim, "a proof is of another claim")
            StepChecker(self.pair).check(Obligation(first=found[-1:]), [step])
        return found

    def check_holds(self, certificate: AuditCertificate) -> None:
        decision, trees = self.decision, certificate.holds
        if decision.task == "regression" and (decision.link, decision.link_divisor) != ("none", 1):
            raise Undecided("the checker does not repeat a link's rounding")
        if self.asked.confidence is not None and decision.link == "softmax":
            trees = [*trees[:-1], *certificate.limits]  # the least leads bound the probability
        proved = self._proved(trees)
        for atom in self.claim:
            alike = [own for own in proved if (own[0], own.library) == (atom[0], atom.library)]
            covered = atom in alike or any(atom.admits(own.bound) for own in alike)
            require(covered, "no proof covers the claim")
        if self.asked.confidence is not None:
            floors = sorted((own for own in proved if not own.library), key=lambda own: own.bound)
            least = {own.direction: own.bound for own in floors}
            is_whole = decision.link != "softmax" or least.keys() == set(self.measured)
            if not (least and is_whole and self._is_confident(least)):
                raise Undecided("its proofs do not bound the probability")

    def _is_confident(self, least: dict[Direction, Fraction]) -> bool:
        reached = figures.probability(self.decision, least)
        return reached >= (self.asked.confidence or 0) - _PROBABILITY_ROUNDING

    def _least(self, points: list[Spans]) -> dict[Direction, Fraction]:
        family, boxes = self.side.family, [self.side.box(point) for point in points]
        return {d: min(family.least(box, d) for box in boxes) for d in self.measured}

    def breaks(self, point: Spans) -> bool:
        """The record's prediction for the point has been checked already."""
        if isinstance(self.record.prediction, float) and isinstance(self.asked.then, dict):
            return not self.allowed.low <= self.record.prediction <= self.allowed.high
        if not self.side.family.meets(self.side.box(point), self.claim):
            return True
        if self.asked.confidence is None:
            return False
        reached = figures.probability(self.decision, self._least([point]))
        return reached < self.asked.confidence + _PROBABILITY_ROUNDING

    def check_worst(self, certificate: AuditCertificate, peaks: list[Spans]) -> bool:
        """Check that cases reach `worst`, and say whether none is shown to go further."""
        reached = figures.worst_score(self.decision, self._least(peaks))
        require(self.record.worst == reached, "no case is shown to reach its worst figure")
        if not certificate.limits:
            return False
        floors = {
            own.direction: own.bound for own in self._proved(certificate.limits) if not own.library
        }
        require(floors.keys() == set(self.measured), "a score lacks its limit")
        proved = figures.worst_score(self.decision, floors)
        require(self.record.worst == proved, "its worst figure is not the one proved")
        return True
