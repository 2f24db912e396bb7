"""Checks that a certificate's evidence covers every statement of its record."""

import math
import zlib
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

from xenc_runner.certificates.checker import semantics
from xenc_runner.certificates.checker.proof import check_tree, linear_least
from xenc_runner.certificates.checker.semantics import Refusal, Span, Trees, require
from xenc_schemas.base import Value
from xenc_schemas.certificate import Certificate, Proof, StatedAtom
from xenc_schemas.claim import DOWN, UP, Atom, Direction
from xenc_schemas.domain import Range
from xenc_schemas.model import Ensemble, Model, digest
from xenc_schemas.result import Explanation

Box = list[Span]


def _atom(stated: StatedAtom, outputs: int) -> Atom:
    direction = Direction(stated.plus, stated.minus)
    require(
        stated.plus != stated.minus and all(0 <= k < outputs for k, _ in direction.terms()),
        "an atom names no output",
    )
    return Atom(direction, Fraction(stated.bound), stated.strict, stated.library)


def _close(stated: Any, true: Any, relative: float = 1e-12) -> bool:
    if isinstance(true, list):
        return (
            isinstance(stated, list) and len(stated) == len(true) and all(map(_close, stated, true))
        )
    return stated == true or (
        isinstance(stated, float) and math.isclose(stated, true, rel_tol=relative, abs_tol=1e-300)
    )


def _with(box: Box, feature: int, span: Span) -> Box:
    return [*box[:feature], span, *box[feature + 1 :]]


class Checker:
    def __init__(self, model: Model) -> None:
        self.model, self.digest, self.rule = model, digest(model), model.decision
        self.trees = Trees(model, model.body) if isinstance(model.body, Ensemble) else None
        limits = [model.domain.get(feature.name, Range()) for feature in model.features]
        self.domain = [
            semantics.domain(*pair, linear=not self.trees)
            for pair in zip(model.features, limits, strict=True)
        ]

    def check(self, record: Explanation, certificate: Certificate) -> None:
        """Raises Refusal, with the reason, unless the record is proved."""
        require(
            certificate.model == self.digest,
            "it is for another model, domain or threshold; give the options that explain had",
        )
        require(certificate.domain == self.model.domain, "its domain is not the model's")
        require(
            record.status == "proved" and False not in (record.sufficient, record.minimal),
            "only a proved record has a certificate",
        )
        try:
            _Audit(self, record, certificate).run()
        except (ArithmeticError, LookupError, TypeError, ValueError, zlib.error) as cause:
            raise Refusal(f"it is malformed ({type(cause).__name__}: {cause})") from None


class _Audit:
    def __init__(self, checker: Checker, record: Explanation, certificate: Certificate) -> None:
        self.model, self.rule, self.trees = checker.model, checker.rule, checker.trees
        self.record, self.certificate, self.features = record, certificate, checker.model.features
        self.names = certificate.names or [feature.name for feature in self.features]
        spelt = [
            ["".join(name.replace("_", " ").casefold().split()) for name in names]
            for names in (self.names, [f.name for f in self.features])
        ]
        require(
            spelt[0] == spelt[1]
            or (not self.model.named and len(set(self.names)) == len(self.features)),
            "its names are not the model's",
        )
        self.row = self.point(certificate.row)
        self.domain = [*map(semantics.widened, self.features, checker.domain, self.row)]
        grown = [
            n
            for n, old, new in zip(self.names, checker.domain, self.domain, strict=True)
            if old != new
        ]
        require(grown == (record.widened or []), "`widened` is not where the row leaves the domain")
        self.kept = [self.names.index(name) for name in record.features]
        require(self.kept == sorted(set(self.kept)), "its features are repeated or out of order")
        require(
            record.values == [certificate.row[f] for f in self.kept], "its values are not the row's"
        )
        self.witnesses = [
            [
                Span(1 << min(cell, f.cell_count))
                for f, cell in zip(self.features, cells, strict=True)
            ]
            for cells in certificate.witnesses
        ]
        self.outcome = self.prediction()
        self.claim = [_atom(atom, len(self.model.body.bias)) for atom in certificate.claim]
        own = semantics.class_atoms(self.model, self.outcome)
        require(
            certificate.claim == record.claim
            or (record.claim is None and own and self.claim == own),
            "its claim is not the record's",
        )
        require(
            all(atom in own or not (own and atom.library) for atom in self.claim),
            "its claim has another class",
        )
        self.claim += own

    def point(self, values: Sequence[Value]) -> Box:
        spans = [
            semantics.point(f, v, linear=not self.trees)
            for f, v in zip(self.features, values, strict=True)
        ]
        for f, span in zip(self.features, spans, strict=True):
            refused = (not f.missing) * 2 + (f.categories is not None and not f.other)
            require(
                not span.cells & refused << f.cell_count - 2, f"the model refuses its {f.name!r}"
            )
        return spans

    def least(self, box: Box, direction: Direction) -> Fraction:
        """The least score of a linear model's box, or the score of a point."""
        if isinstance(self.model.body, Ensemble):
            assert self.trees is not None
            exact = self.trees.scores(box)[0]
            return sum((sign * exact[k] for k, sign in direction.terms()), Fraction(0))
        return linear_least(self.model, self.model.body, box, direction)

    def meets(self, box: Box, atoms: list[Atom]) -> bool:
        if self.trees is None:
            return all(atom.admits(self.least(box, atom.direction)) for atom in atoms)
        scores = self.trees.scores(box)
        return all(self.trees.meets(atom, *scores) for atom in atoms)

    def prediction(self) -> int:
        rule, record = self.rule, self.record
        scores = [
            float(self.least(self.row, Direction(k, None)))
            for k in range(len(self.model.body.bias))
        ]
        require(
            _close(record.score, scores if len(scores) > 1 else scores[0]),
            "its score is not the row's",
        )
        if rule.task == "regression":
            x = (self.trees.scores(self.row)[1] if self.trees else scores)[0] / rule.link_divisor
            value = (
                math.exp(x)
                if rule.link == "exp"
                else 1 / (1 + math.exp(-x))
                if rule.link == "logistic"
                else x * abs(x)
                if rule.link == "square"
                else x
            )
            require(
                _close(record.prediction, value, 0 if rule.link == "none" else 2**-21),
                "its prediction is not the model's",
            )
            return 0
        labels: list[Value] = [*rule.classes, *["reject"] * bool(rule.reject)]
        outcome = labels.index(record.prediction)
        require(
            self.meets(self.row, semantics.class_atoms(self.model, outcome)),
            "its prediction is not the model's",
        )
        if record.probability is not None:
            own = {d: self.least(self.row, d) for d in self.measured(outcome)}
            require(
                _close(record.probability, self.chance(own), 1e-9)
                or abs(record.probability - self.chance(own)) < 1e-12,
                "its probability is not the row's",
            )
        return outcome

    def measured(self, outcome: int) -> list[Direction]:
        directions = [atom.direction for atom in semantics.class_atoms(self.model, outcome)] or [
            UP,
            DOWN,
        ]
        return directions + [Direction(outcome, None)] * (
            self.rule.task == "multiclass" and self.rule.link == "probability"
        )

    def chance(self, least: dict[Direction, Fraction]) -> float:
        require(
            self.rule.task != "regression"
            and self.rule.link != "none"
            and not (UP in least and DOWN in least),
            "there is no probability",
        )
        if self.rule.link == "probability":
            return float((DOWN in least) + [*least.values()][-1])
        return 1 / (1 + sum(math.exp(min(-self.rule.slope * lead, 700)) for lead in least.values()))

    def run(self) -> None:
        record, proofs = self.record, self.certificate.proofs
        require(
            (record.ranges is not None, record.witness is not None)
            == (record.kind == "inflated", record.kind == "contrastive"),
            "its fields do not suit its kind",
        )
        require(self.meets(self.row, self.claim), "the row itself misses the claim")
        if record.witness is not None:
            require(
                record.mct is None and record.confidence is None, "a contrastive record has no MCT"
            )
            free = [self.domain[f] if f in self.kept else own for f, own in enumerate(self.row)]
            witness = self.point([record.witness[name] for name in self.names])
            inside = all(
                semantics.widened(*three) == three[1]
                for three in zip(self.features, free, witness, strict=True)
            )
            require(
                inside and not self.meets(witness, self.claim),
                "its counterfactual does not overturn the claim",
            )
            for feature, own in zip(self.kept, proofs, strict=True):
                self.holds(_with(free, feature, self.row[feature]), own)
            return
        box = fixed = [own if f in self.kept else self.domain[f] for f, own in enumerate(self.row)]
        if record.ranges is not None:
            require(
                record.ranges.keys() == set(record.features), "its ranges are not its features'"
            )
            box = [
                self.range(f, record.ranges[name]) if f in self.kept else self.domain[f]
                for f, name in enumerate(self.names)
            ]
        (own,) = proofs
        self.guarantee(box, self.holds(box, own))
        for feature in self.kept:
            require(
                self.breaks(_with(fixed, feature, self.domain[feature])),
                f"nothing shows that {self.names[feature]!r} is needed",
            )
            for wider in self.widenings(feature, box[feature]) if record.ranges else ():
                require(
                    self.breaks(_with(box, feature, wider)),
                    f"nothing shows that the range of {self.names[feature]!r} is maximal",
                )

    def holds(self, box: Box, proofs: list[Proof]) -> list[Atom]:
        """Check the proofs, and that the atoms which they prove imply the claim."""
        proved = [_atom(proof.atom, len(self.model.body.bias)) for proof in proofs]
        if self.trees is None:
            require(
                self.meets(box, [*self.claim, *proved]),
                "a point that the reason covers breaks the claim",
            )
            return proved
        for atom, proof in zip(proved, proofs, strict=True):
            require(atom in self.claim or not atom.library, "a proof is of another class")
            check_tree(self.trees, box, atom, proof)
        for atom in self.claim:
            floors = [
                self.trees.least_safe(p)
                for p in proved
                if not p.library and p.direction == atom.direction
            ]
            require(
                atom in proved or max(floors, default=-math.inf) >= self.trees.least_safe(atom),
                "no proof covers the claim",
            )
        return proved

    def within(self, box: Box) -> Iterator[Box]:
        if self.trees is None:
            yield box
        yield from (
            w
            for w in self.witnesses
            if self.trees and all(a.cells & b.cells for a, b in zip(w, box, strict=True))
        )

    def breaks(self, box: Box) -> bool:
        return any(not self.meets(witness, self.claim) for witness in self.within(box))

    def guarantee(self, box: Box, proved: list[Atom]) -> None:
        """The MCT is the score of some witness, and a proof shows that no point is under it."""
        record, least = self.record, {}
        for direction in (
            self.measured(self.outcome)
            if record.mct is not None or record.confidence is not None
            else ()
        ):
            found = [self.least(witness, direction) for witness in self.within(box)]
            floors = [p.bound for p in proved if not p.library and p.direction == direction]
            require(found and floors and max(floors) >= min(found), "nothing proves its MCT")
            least[direction] = min(found)
        leads = [
            lead
            for d, lead in least.items()
            if d.minus is not None or self.rule.task != "multiclass"
        ]
        pairs = [(record.mct, min(leads))] if leads else []
        if self.rule.task != "multiclass" and DOWN in least:
            *lower, upper = record.mct if isinstance(record.mct, list) else [record.mct]
            pairs = [*zip(lower, leads[:-1], strict=True), (-upper, least[DOWN])]  # type: ignore[operator]
        for stated, true in pairs:
            require(
                isinstance(stated, float) and stated <= true < math.nextafter(stated, math.inf),
                "its MCT is not the one proved",
            )
        require(
            record.confidence is None or _close(record.confidence, self.chance(least)),
            "its confidence is not the one proved",
        )

    def range(self, index: int, limits: dict[str, Any]) -> Span:
        feature, domain = self.features[index], self.domain[index]
        span = Span(bool(limits["missing"]) << feature.cell_count - 1)
        if "categories" in limits:
            listed = {
                semantics.point(feature, label, linear=False).cells
                for label in limits["categories"]
            }
            require(
                feature.categories is not None or not (listed or limits["other"]),
                "a number has categories",
            )
            span = Span(span.cells | sum(listed) | bool(limits["other"]) << feature.cell_count - 2)
        else:
            require(feature.categories is None, "a category has bounds")
            low, high = (
                default if limits[end] is None else float(limits[end])
                for end, default in (("low", -math.inf), ("high", math.inf))
            )
            span = Span(
                span.cells | semantics.between(feature, low, high, domain.whole) & domain.cells,
                low,
                high,
                domain.whole,
            )
        require(
            semantics.widened(feature, span, self.row[index]) == span, "a range leaves out the row"
        )
        return span

    def widenings(self, index: int, span: Span) -> Iterator[Span]:
        """The least additions that would enlarge a range. A linear one may stop a hair short."""
        feature, domain = self.features[index], self.domain[index]
        missing = 1 << feature.cell_count - 1
        held, spare = (
            span.cells & ~missing,
            [1 << c for c in range(feature.cell_count) if (domain.cells & ~span.cells) >> c & 1],
        )
        if feature.categories is None and held:
            spare = (
                [c for c in spare if c < held][-1:]
                + [c for c in spare if held < c < missing][:1]
                + [c for c in spare if c == missing]
            )
        yield from (domain._replace(cells=cell) for cell in spare)
        if feature.categories is None and held and self.trees is None:
            for end, limit, sign in ((span.low, domain.low, -1), (span.high, domain.high, 1)):
                beyond = end + sign * (
                    1 if domain.whole else max(abs(end), domain.high - domain.low) * 1e-5
                )
                if sign * beyond <= sign * limit:
                    yield Span(1, beyond, beyond)
