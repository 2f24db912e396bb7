"""A record beside its certificate: what every kind states, and the means to check the rest."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction

from xenc_runner.verify.checker import figures, regions, semantics
from xenc_runner.verify.checker.families.interface import Family
from xenc_runner.verify.checker.semantics import Span, Spans, require
from xenc_schemas.base import Value
from xenc_schemas.certificate import Certificate, Proof, StatedAtom
from xenc_schemas.claim import DOWN, UP, Atom, Direction
from xenc_schemas.domain import Limits
from xenc_schemas.model import ModelRecord
from xenc_schemas.ranges import Range
from xenc_schemas.result import Explanation


def _spelling(name: str) -> str:
    return "".join(name.replace("_", " ").casefold().split())


class Evidence:
    """`kept` are the positions of the record's features, and `region` is the row's.

    That is the model's domain, widened to hold `row` and narrowed to the record's limits.
    `claim` has the certificate's atoms and those of the predicted class.
    """

    def __init__(
        self,
        model: ModelRecord,
        family: Family,
        domain: Spans,
        record: Explanation,
        certificate: Certificate,
    ) -> None:
        self.model, self.family, self.features = model, family, model.features
        self.record, self.certificate = record, certificate
        self.names = certificate.names or [feature.name for feature in model.features]
        self.kept = [self.names.index(name) for name in record.features]
        self.row = self.point(certificate.row)
        self._widened = [*map(semantics.widened, model.features, domain, self.row)]
        self.region = [self._narrowed(index, name) for index, name in enumerate(self.names)]
        self._groups = [[*map(self.names.index, group)] for group in record.together or ()]
        self.outcome = self.outcome_of(record.prediction)
        self.models_domain = domain
        self._witnesses = [*map(self._witness, certificate.witnesses)]
        self._stated = [*map(self.atom, certificate.claim)]
        self._class_atoms = semantics.class_atoms(model.decision, self.outcome)
        self.claim = self._stated + self._class_atoms

    def _narrowed(self, index: int, name: str) -> Span:
        """Only a radius, whose reference is not at hand, may narrow more than the domain does."""
        family, feature, own = self.family, self.features[index], self.row[index]
        span, limits = self._widened[index], self.model.domain.get(feature.name, Limits())
        stated = (self.record.limits or {}).get(name)
        if stated is None and not limits.limits_moves:
            return span
        allowed = regions.reachable(family, feature, limits, span, own)
        if stated is not None:
            span = regions.stated_span(family, feature, span, Range.from_stated(stated))
        holds_row = regions.lies_within(feature, own, span)
        fits = holds_row and regions.lies_within(feature, span, allowed)
        if self.record.radius is None or own.low != own.high:
            fits = fits and regions.lies_within(feature, allowed, span)
        require(fits, f"its limits on {name!r} are not the row's")
        return span

    def outcome_of(self, label: Value) -> int:
        decision = self.model.decision
        if decision.task == "regression":
            return 0
        labels: list[Value] = [*decision.classes]
        if decision.reject is not None:
            labels.append("reject")
        require(label in labels, "its prediction is not one of the classes")
        return labels.index(label)

    def atom(self, stated: StatedAtom) -> Atom:
        direction, outputs = Direction(stated.plus, stated.minus), len(self.model.body.bias)
        known = all(0 <= output < outputs for output, _ in direction.terms())
        require(known and stated.plus != stated.minus, "an atom names no output")
        return Atom(direction, Fraction(stated.bound), stated.strict, stated.library)

    def _witness(self, cells: list[int]) -> Spans:
        for feature, cell in zip(self.features, cells, strict=True):
            require(0 <= cell < feature.cell_count, "a witness is in no cell")
        return [Span(1 << cell) for cell in cells]

    def point(self, values: Sequence[Value]) -> Spans:
        spans = []
        for feature, value in zip(self.features, values, strict=True):
            span = self.family.point(feature, value)
            accepted = span.cells & semantics.accepted_cells(feature)
            require(accepted, f"the model refuses its {feature.name!r}")
            spans.append(span)
        return spans

    def check_common(self) -> set[str]:
        """Check what every kind states. Returns the fields that are now checked."""
        self._check_names()
        self._check_values()
        self._check_prediction()
        self._check_claim()
        require(set(self.record.limits or ()) <= set(self.names), "its limits name no feature")
        checked = {"features", "values", "widened", "prediction", "score", "probability", "claim"}
        if self.record.limits is not None:
            checked.add("limits")
        if self.record.together is not None:
            checked.add("together")
        return checked

    def _check_names(self) -> None:
        """A table may spell a name its own way, but never so as to suggest another feature."""
        spellings = Counter(_spelling(feature.name) for feature in self.features)
        for name, feature in zip(self.names, self.features, strict=True):
            namesakes = spellings[_spelling(name)]
            respelt = _spelling(name) == _spelling(feature.name) and namesakes == 1
            given_by_table = not self.model.named and namesakes == 0
            fits = name == feature.name or respelt or given_by_table
            require(fits, "its names are not the model's")
        require(len(set(self.names)) == len(self.names), "it repeats a name")

    def _check_values(self) -> None:
        require(self.kept == sorted(set(self.kept)), "its features are repeated or out of order")
        values = [self.certificate.row[feature] for feature in self.kept]
        require(self.record.values == values, "its values are not the row's")
        spans = zip(self.names, self.models_domain, self._widened, strict=True)
        grown = [name for name, before, after in spans if before != after]
        stated = self.record.widened or []
        require(grown == stated, "`widened` is not where the row leaves the domain")

    def _check_prediction(self) -> None:
        family, decision = self.family, self.model.decision
        require(family.meets(self.row, self._class_atoms), "its prediction is not the model's")
        outputs = range(len(self.model.body.bias))
        scores = [float(family.least(self.row, Direction(k, None))) for k in outputs]
        own = {d: family.least(self.row, d) for d in figures.measured(decision, self.outcome)}
        figures.check_row(decision, self.record, scores, family.library_score(self.row), own)

    def _check_claim(self) -> None:
        if self.record.claim is None:  # the class alone
            same = self._stated == self._class_atoms
        else:
            same = self.record.claim == self.certificate.claim
        require(same, "its claim is not the record's")
        if self.model.decision.task == "regression":
            sides = {atom.direction for atom in self._stated}
            require(sides == {UP, DOWN}, "a regression's claim needs both sides")
        else:
            decided = [atom for atom in self._stated if atom.library]
            require(set(decided) <= set(self._class_atoms), "its claim has another class")
        require(self.family.meets(self.row, self.claim), "the row itself misses the claim")

    def held(self, features: Sequence[int]) -> Spans:
        """The region with these features held to the row's values."""
        box = list(self.region)
        for feature in features:
            box[feature] = self.row[feature]
        return box

    def groups(self) -> list[list[int]]:
        """The record's features as they are freed: each with those that go together with it."""
        found: list[list[int]] = []
        for feature in self.kept:
            group = next((own for own in self._groups if feature in own), [feature])
            if group not in found:
                found.append(group)
        return found

    def freed(self, box: Spans, features: Sequence[int]) -> Spans:
        """The box with these features free in the row's region."""
        box = list(box)
        for feature in features:
            box[feature] = self.region[feature]
        return box

    def check_holds(self, box: Spans, proofs: list[Proof]) -> list[Atom]:
        """Check that the claim holds over a box. Returns the atoms that the proofs show."""
        pairs = [(self.atom(proof.atom), proof) for proof in proofs]
        self.family.check_holds(box, self.claim, pairs)
        return [atom for atom, _ in pairs]

    def breaks(self, box: Spans) -> bool:
        """Whether some point of a box is shown to break the claim."""
        probes = self.family.probes(box, self._witnesses)
        return any(not self.family.meets(probe, self.claim) for probe in probes)

    def lowest(self, box: Spans, direction: Direction, proved: list[Atom]) -> Fraction:
        """A box's least score: some point has it, and a proof shows that none is under it."""
        probes = self.family.probes(box, self._witnesses)
        reached = [self.family.least(probe, direction) for probe in probes]
        floors = [atom.bound for atom in proved if atom.direction == direction and not atom.library]
        require(reached and floors and max(floors) >= min(reached), "nothing proves its MCT")
        return min(reached)
