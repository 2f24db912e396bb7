"""Checks that a certificate's evidence covers every statement of its record."""

import math
import zlib
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from xenc_runner.verify.checker import figures, ranges, semantics
from xenc_runner.verify.checker.proof import check_tree, linear_least
from xenc_runner.verify.checker.semantics import Refusal, Span, Trees, require, widened
from xenc_schemas.base import Value
from xenc_schemas.certificate import Certificate, Proof, StatedAtom
from xenc_schemas.claim import DOWN, UP, Atom, Direction
from xenc_schemas.domain import Limits
from xenc_schemas.model import Ensemble, Linear, Model, digest
from xenc_schemas.result import Explanation

Box = list[Span]


def _with(box: Box, feature: int, span: Span) -> Box:
    return [*box[:feature], span, *box[feature + 1 :]]


def _spelling(name: str) -> str:
    return "".join(name.replace("_", " ").casefold().split())


class Checker:
    def __init__(self, model: Model) -> None:
        self.model, self.digest, self.features = model, digest(model), model.features
        self.trees = Trees(model, model.body) if isinstance(model.body, Ensemble) else None
        self.domain = [
            semantics.domain(f, model.domain.get(f.name, Limits()), linear=not self.trees)
            for f in model.features
        ]

    def check(self, record: Explanation, certificate: Certificate) -> None:
        """Raises Refusal, with the reason, unless the record is proved."""
        other = "it is for another model, domain or threshold; give the options that explain had"
        require(certificate.model == self.digest, other)
        require(certificate.domain == self.model.domain, "its domain is not the model's")
        proved = record.status == "proved" and False not in (record.sufficient, record.minimal)
        require(proved, "only a proved record has a certificate")
        try:
            _Audit(self, record, certificate).run()
        except (ArithmeticError, LookupError, TypeError, ValueError, zlib.error) as cause:
            raise Refusal(f"it is malformed ({type(cause).__name__}: {cause})") from None

    def atom(self, stated: StatedAtom) -> Atom:
        direction, outputs = Direction(stated.plus, stated.minus), len(self.model.body.bias)
        known = all(0 <= output < outputs for output, _ in direction.terms())
        require(known and stated.plus != stated.minus, "an atom names no output")
        return Atom(direction, Fraction(stated.bound), stated.strict, stated.library)

    def point(self, values: Sequence[Value]) -> Box:
        spans = []
        for f, value in zip(self.features, values, strict=True):
            spans.append(semantics.point(f, value, linear=not self.trees))
            refused = (not f.missing) * 2 + (f.categories is not None and not f.other)
            accepted = not spans[-1].cells & refused << f.cell_count - 2
            require(accepted, f"the model refuses its {f.name!r}")
        return spans

    def least(self, box: Box, direction: Direction) -> Fraction:
        """The least score of a linear model's box, or the score of a point."""
        if isinstance(self.model.body, Linear):
            return linear_least(self.model, self.model.body, box, direction)
        assert self.trees is not None
        exact = self.trees.scores(box)[0]
        return sum((sign * exact[k] for k, sign in direction.terms()), Fraction(0))

    def meets(self, box: Box, atoms: list[Atom]) -> bool:
        """Whether all of a linear model's box, or a point, meets the atoms."""
        if self.trees is None:
            return all(atom.admits(self.least(box, atom.direction)) for atom in atoms)
        scores = self.trees.scores(box)
        return all(self.trees.meets(atom, *scores) for atom in atoms)


class _Audit:
    def __init__(self, checker: Checker, record: Explanation, certificate: Certificate) -> None:
        self.checker, self.record, self.certificate = checker, record, certificate
        self.model, self.features, self.trees = checker.model, checker.features, checker.trees
        self.names = certificate.names or [feature.name for feature in self.features]
        self.row = checker.point(certificate.row)
        self.domain = [*map(widened, self.features, checker.domain, self.row)]
        self.kept = [self.names.index(name) for name in record.features]
        self.witnesses = [
            [Span(1 << min(c, f.cell_count)) for f, c in zip(self.features, cells, strict=True)]
            for cells in certificate.witnesses
        ]
        rule = self.model.decision
        labels: list[Value] = [*rule.classes, *["reject"] * bool(rule.reject)]
        self.outcome = labels.index(record.prediction) if labels else 0
        self.stated = [*map(checker.atom, certificate.claim)]
        self.of_class = semantics.class_atoms(self.model, self.outcome)
        self.claim = self.stated + self.of_class

    def run(self) -> None:
        record = self.record
        self.check_names()
        self.check_prediction()
        has = (record.ranges is not None, record.witness is not None)
        suited = has == (record.kind == "inflated", record.kind == "contrastive")
        require(suited, "its fields do not suit its kind")
        if record.witness is None:
            self.check_reason()
        else:
            self.check_counterfactual(record.witness)

    def check_names(self) -> None:
        record, names = self.record, self.names
        own = [feature.name for feature in self.features]
        spelt = Counter(map(_spelling, own))
        for name, true in zip(names, own, strict=True):  # a name must not suggest another feature
            alike = _spelling(name) == _spelling(true) and spelt[_spelling(name)] == 1
            new = not self.model.named and not spelt[_spelling(name)]
            require(name == true or alike or new, "its names are not the model's")
        require(len(set(names)) == len(names), "it repeats a name")
        spans = zip(names, self.checker.domain, self.domain, strict=True)
        grown = [name for name, old, new in spans if old != new]
        require(grown == (record.widened or []), "`widened` is not where the row leaves the domain")
        require(self.kept == sorted(set(self.kept)), "its features are repeated or out of order")
        values = [self.certificate.row[feature] for feature in self.kept]
        require(record.values == values, "its values are not the row's")

    def check_prediction(self) -> None:
        checker, record, own = self.checker, self.record, self.of_class
        require(checker.meets(self.row, own), "its prediction is not the model's")
        outputs = range(len(self.model.body.bias))
        scores = [float(checker.least(self.row, Direction(k, None))) for k in outputs]
        library = self.trees.scores(self.row)[1] if self.trees else scores
        values = {d: checker.least(self.row, d) for d in figures.measured(self.model, self.outcome)}
        figures.check_row(self.model.decision, record, scores, library[0], values)
        implied = record.claim is None and own and self.stated == own
        require(implied or self.certificate.claim == record.claim, "its claim is not the record's")
        foreign = [atom for atom in self.stated if atom.library and own and atom not in own]
        sides = {atom.direction for atom in self.stated}
        require(own or sides == {UP, DOWN}, "a regression's claim needs both sides")
        require(not foreign, "its claim has another class")
        require(checker.meets(self.row, self.claim), "the row itself misses the claim")

    def check_counterfactual(self, given: dict[str, Value]) -> None:
        guarantee = (self.record.mct, self.record.confidence)
        require(guarantee == (None, None), "a contrastive record has no MCT")
        free = [self.domain[f] if f in self.kept else own for f, own in enumerate(self.row)]
        witness = self.checker.point([given[name] for name in self.names])
        inside = [*map(widened, self.features, free, witness)] == free
        overturns = inside and not self.checker.meets(witness, self.claim)
        require(overturns, "its counterfactual does not overturn the claim")
        for feature, proofs in zip(self.kept, self.certificate.proofs, strict=True):
            self.check_holds(_with(free, feature, self.row[feature]), proofs)

    def check_reason(self) -> None:
        record, (proofs,) = self.record, self.certificate.proofs
        fixed = [own if f in self.kept else self.domain[f] for f, own in enumerate(self.row)]
        box = fixed if record.ranges is None else self.checked_ranges(record.ranges)
        proved = self.check_holds(box, proofs)
        for feature in self.kept:
            needed = self.breaks(_with(fixed, feature, self.domain[feature]))
            require(needed, f"nothing shows that {self.names[feature]!r} is needed")
        if record.mct is not None or record.confidence is not None:
            least = {
                d: self.lowest(box, d, proved) for d in figures.measured(self.model, self.outcome)
            }
            figures.check_guarantee(self.model.decision, record, least)

    def checked_ranges(self, stated: dict[str, dict[str, Any]]) -> Box:
        """The rule's box, once each range is shown to hold the row and to be maximal."""
        require(stated.keys() == set(self.record.features), "its ranges are not its features'")
        box = list(self.domain)
        for f in self.kept:
            limits = stated[self.names[f]]
            box[f] = ranges.stated_span(
                self.features[f], self.domain[f], limits, linear=not self.trees
            )
        require([*map(widened, self.features, box, self.row)] == box, "a range leaves out the row")
        for f in self.kept:
            wider = ranges.widenings(
                self.features[f], self.domain[f], box[f], linear=not self.trees
            )
            maximal = all(self.breaks(_with(box, f, span)) for span in wider)
            require(maximal, f"nothing shows that the range of {self.names[f]!r} is maximal")
        return box

    def check_holds(self, box: Box, proofs: list[Proof]) -> list[Atom]:
        """Check the proofs, and that the atoms which they prove imply the claim."""
        proved, trees = [self.checker.atom(proof.atom) for proof in proofs], self.trees
        if trees is None:
            holds = self.checker.meets(box, [*self.claim, *proved])
            require(holds, "a point that the reason covers breaks the claim")
            return proved
        for atom, proof in zip(proved, proofs, strict=True):
            require(atom in self.claim or not atom.library, "a proof is of another class")
            check_tree(trees, box, atom, proof)
        for atom in self.claim:
            floors = map(trees.least_safe, _exact(proved, atom.direction))
            covered = atom in proved or max(floors, default=-math.inf) >= trees.least_safe(atom)
            require(covered, "no proof covers the claim")
        return proved

    def within(self, box: Box) -> list[Box]:
        """The witnesses in a box. A linear model's box is its own."""
        if self.trees is None:
            return [box]
        return [
            w for w in self.witnesses if all(a.cells & b.cells for a, b in zip(w, box, strict=True))
        ]

    def breaks(self, box: Box) -> bool:
        return any(not self.checker.meets(witness, self.claim) for witness in self.within(box))

    def lowest(self, box: Box, direction: Direction, proved: list[Atom]) -> Fraction:
        """The score of some witness, where a proof shows that no point is under it."""
        found = [self.checker.least(witness, direction) for witness in self.within(box)]
        floors = [atom.bound for atom in _exact(proved, direction)]
        require(found and floors and max(floors) >= min(found), "nothing proves its MCT")
        return min(found)


def _exact(atoms: list[Atom], direction: Direction) -> list[Atom]:
    return [atom for atom in atoms if not atom.library and atom.direction == direction]
