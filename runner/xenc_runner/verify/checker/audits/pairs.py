"""Two models, or two copies of one, over joint features, and the joint box that is audited."""

import math
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from xenc_runner.verify.checker import semantics
from xenc_runner.verify.checker.families import family_of
from xenc_runner.verify.checker.semantics import Span, Spans, missing_cell, require
from xenc_schemas.audit import Property
from xenc_schemas.base import Value
from xenc_schemas.domain import Limits
from xenc_schemas.model import Feature, ModelRecord
from xenc_schemas.ranges import Range


def cells_in(cells: int) -> Iterator[int]:
    return (cell for cell in range(cells.bit_length()) if cells >> cell & 1)


def numbers_in(feature: Feature, span: Span, cell: int) -> tuple[float, float]:
    """The least and greatest number that a span allows in one cell of a numeric feature."""
    low, high = span.low, span.high
    if cell > 0:
        low = max(low, feature.cuts[cell - 1])
    if cell < len(feature.cuts):
        high = min(high, math.nextafter(feature.cuts[cell], -math.inf))
    return _whole_ends(low, high) if span.whole else (low, high)


def _whole_ends(low: float, high: float) -> tuple[float, float]:
    return (
        float(math.ceil(low)) if math.isfinite(low) else low,
        float(math.floor(high)) if math.isfinite(high) else high,
    )


def bounded(feature: Feature, span: Span, low: float, high: float) -> Span:
    """The part of a numeric feature's span that is missing, or lies from `low` to `high`."""
    low, high = max(low, span.low), min(high, span.high)
    if span.whole:
        low, high = _whole_ends(low, high)
    inhabited = semantics.cells_between(feature, low, high, span.whole) | missing_cell(feature)
    return Span(span.cells & inhabited, low, high, span.whole)


def _with_sentinel(feature: Feature, span: Span, own: Span, sentinel: float) -> Span:
    """As `bounded` by a model's own span, but the sentinel counts even if it lies beyond that."""
    edges = {own.low, math.nextafter(own.high, math.inf)} - {-math.inf, math.inf}
    require(edges <= set(feature.cuts), "its joint features lack a cut")
    kept = semantics.cells_of(feature, [sentinel, None])
    kept |= semantics.cells_between(feature, own.low, own.high, whole=False)
    span = span._replace(cells=span.cells & kept)
    return bounded(feature, span, min(own.low, sentinel), max(own.high, sentinel))


class Side:
    """One model. Its feature `f` reads joint feature `columns[f]`.

    `cell_of[f]` gives its own cell for each cell of that joint feature.
    """

    def __init__(
        self, model: ModelRecord, joint: Sequence[Feature], columns: Sequence[int]
    ) -> None:
        self.model, self.family, self.joint, self.columns = model, family_of(model), joint, columns
        self.cell_of = [
            self._own_cells(own, joint[column])
            for own, column in zip(model.features, columns, strict=True)
        ]

    def _own_cells(self, own: Feature, joint: Feature) -> list[int]:
        if joint.categories is not None:
            codes = {label: code for code, label in enumerate(own.categories or ())}
            other = own.cell_count - 2
            return [*(codes.get(label, other) for label in joint.categories), other, other + 1]
        finite = {cut for cut in self._needed_cuts(own) if math.isfinite(cut)}
        require(finite <= set(joint.cuts), "its joint features lack a cut")
        spans = [self.family.point(own, number) for number in (-math.inf, *joint.cuts, None)]
        return [span.cells.bit_length() - 1 for span in spans]

    def _needed_cuts(self, own: Feature) -> list[float]:
        """Wherever the model's own cell changes, and around each number that the domain lists."""
        if own.spans is not None:
            return [edge for span in own.spans for edge in span]
        apart = [float(label) for label in own.categories or self.listed(own) or ()]
        if self.reads_as_missing(own):
            apart.append(own.sentinel or 0.0)
        return [*own.cuts, *apart, *(math.nextafter(number, math.inf) for number in apart)]

    def reads_as_missing(self, own: Feature) -> bool:
        """Whether the feature has a sentinel that shares the cell of missing values."""
        if own.sentinel is None or own.categories is not None:
            return False
        return self.family.point(own, own.sentinel).cells == missing_cell(own)

    def listed(self, own: Feature) -> list[float] | None:
        limits = self.model.domain.get(own.name, Limits())
        if limits.categories is None or own.categories is not None:
            return None
        return [float(number) for number in limits.categories]

    def narrow(self, region: Spans, when: dict[str, Range]) -> None:
        """Hold a joint box to the model's domain and to some conditions on its features."""
        for own, column, cell_of in zip(
            self.model.features, self.columns, self.cell_of, strict=True
        ):
            span = self.family.domain(own, self.model.domain.get(own.name, Limits()))
            if own.name in when:
                span = self._meeting(own, span, when[own.name])
            joint, before = self.joint[column], region[column]
            cells = sum(1 << cell for cell, code in enumerate(cell_of) if span.cells >> code & 1)
            after = before._replace(cells=before.cells & cells, whole=before.whole or span.whole)
            if self.reads_as_missing(own):
                after = _with_sentinel(joint, after, span, own.sentinel or 0.0)
            elif joint.categories is None:
                after = bounded(joint, after, span.low, span.high)
            if (listed := self.listed(own)) is not None:
                kept = [number for number in listed if after.low <= number <= after.high]
                cells = after.cells & semantics.cells_of(joint, [*kept, None])
                after = Span(cells, min(kept, default=0.0), max(kept, default=0.0), after.whole)
            region[column] = after

    def _meeting(self, own: Feature, span: Span, allowed: Range) -> Span:
        if allowed.categories is not None:
            return span._replace(cells=span.cells & semantics.listed_cells(own, allowed))
        require(own.categories is None, "a category has bounds")
        span = bounded(own, span, allowed.low, allowed.high)
        has_sentinel = (
            self.reads_as_missing(own) and allowed.low <= (own.sentinel or 0) <= allowed.high
        )
        if allowed.missing or has_sentinel:
            return span
        return span._replace(cells=span.cells & ~missing_cell(own))

    def box(self, joint: Spans) -> Spans:
        """The least box of the model's own that holds every input from a joint box."""
        found = []
        for own, column, cell_of in zip(
            self.model.features, self.columns, self.cell_of, strict=True
        ):
            span, cells = joint[column], list(cells_in(joint[column].cells))
            own_cells = sum({1 << cell_of[cell] for cell in cells})
            present = [cell for cell in cells if cell_of[cell] != own.cell_count - 1]
            if own.categories is not None or not present:
                found.append(Span(own_cells))
                continue
            low = numbers_in(self.joint[column], span, present[0])[0]
            high = numbers_in(self.joint[column], span, present[-1])[1]
            found.append(Span(own_cells, low, high, span.whole))
        return found


class Pair:
    """`twins` maps each feature in which two copies may differ to its second copy.

    With a `ladder`, which lists cells from low to high, the one twin is no lower than its original.
    """

    def __init__(
        self,
        model: ModelRecord,
        other: ModelRecord | None,
        asked: Property,
        cuts: list[list[float]],
    ) -> None:
        kinds = (asked.then, asked.ignores or None, asked.increasing, asked.decreasing, other)
        require(sum(kind is not None for kind in kinds) == 1, "it must ask exactly one thing")
        names = [feature.name for feature in model.features]
        raised = asked.decreasing if asked.increasing is None else asked.increasing
        free = [names.index(name) for name in (asked.ignores if raised is None else [raised])]
        require(len(set(free)) == len(free), "it names a feature twice")
        self.twins = {feature: len(names) + position for position, feature in enumerate(free)}
        if other is None:
            readers = [[feature] for feature in model.features]
            readers += [readers[feature] for feature in free]
            columns = [self.twins.get(feature, feature) for feature in range(len(names))]
        else:
            columns = _matched(model, other)
            partners = dict(zip(columns, other.features, strict=True))
            readers = [[own, partners[feature]] for feature, own in enumerate(model.features)]
        self.features = [_joint(*own) for own in zip(readers, cuts, strict=True)]
        self.first = Side(model, self.features, range(len(names)))
        self.second = Side(other or model, self.features, columns)
        self.sides = self.first, self.second

        require(asked.when.keys() <= set(names), "its conditions name an unknown feature")
        when = {name: Range.from_stated(own) for name, own in asked.when.items()}
        self.region = [Span(semantics.run_of_cells(0, own.cell_count)) for own in self.features]
        self.first.narrow(self.region, when)
        self.second.narrow(self.region, when if other is None else {})
        self.ladder = None if raised is None else self._ladder(free[0])
        if self.ladder is not None:
            on_ladder = sum(1 << cell for cell in self.ladder)
            for feature in (free[0], self.twins[free[0]]):
                span = self.region[feature]
                self.region[feature] = span._replace(cells=span.cells & on_ladder)
        require(all(span.cells for span in self.region), "no case meets its conditions")

    def _ladder(self, feature: int) -> list[int]:
        own, joint = self.first.model.features[feature], self.features[feature]
        if own.categories is None:
            skipped = semantics.point(joint, own.sentinel).cells | missing_cell(joint)
            return [cell for cell in range(joint.cell_count) if not skipped >> cell & 1]
        if not own.categories:
            return [0]
        order = self.first.model.domain.get(own.name, Limits()).order
        require(order, "its feature has no order")
        cells = (semantics.point(own, label).cells.bit_length() - 1 for label in order or ())
        return list(dict.fromkeys(cells))

    def point(self, values: Sequence[Value]) -> Spans:
        """The joint box of one case, which must lie in the region and not go down the ladder."""
        sources = [*range(len(self.first.columns)), *self.twins]
        found = []
        for feature, span, source, value in zip(
            self.features, self.region, sources, values, strict=True
        ):
            own = self.first.model.features[source]
            if self.first.reads_as_missing(own) and value == own.sentinel:
                is_outside = not span.cells & semantics.point(feature, value).cells
                value = None if is_outside else value
            point = semantics.point(feature, value)
            inside = semantics.widened(feature, span, point) == span
            require(inside, f"its case's {feature.name!r} is outside the domain or the conditions")
            found.append(point)
        if self.ladder is not None:
            ((original, twin),) = self.twins.items()
            before, after = (
                (self.ladder.index(found[own].cells.bit_length() - 1), found[own].low)
                for own in (original, twin)
            )
            require(before <= after, "its case does not raise the feature")
        return found


def _matched(model: ModelRecord, other: ModelRecord) -> list[int]:
    """For each of the other model's features, the first model's that it matches."""
    own, others = ([feature.name for feature in each.features] for each in (model, other))
    require(len(own) == len(others), "the two models' columns differ")
    if not (model.named and other.named):
        return list(range(len(own)))
    if set(own) != set(others):
        own, others = (
            [" ".join(name.replace("_", " ").split()).casefold() for name in names]
            for names in (own, others)
        )
    require(sorted(set(own)) == sorted(others), "the two models' columns differ")
    return [own.index(name) for name in others]


def _joint(readers: list[Feature], cuts: list[float]) -> Feature:
    """Labels stay labels, unless one of two models reads the column as numbers."""
    first = readers[0]
    if len(readers) == 1 and first.categories is not None:
        return first
    if all(own.categories is not None and own.spans is None for own in readers):
        labels = dict.fromkeys(label for own in readers for label in own.categories or ())
        return replace(first, categories=list(labels))
    require(cuts == sorted(set(cuts)), "its cuts are out of order")
    return Feature(first.name, cuts)
