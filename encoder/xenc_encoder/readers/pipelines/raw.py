"""Decides what each raw column holds, and lists a value from each of its cells."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from xenc_encoder.cells import lowest_numbers
from xenc_encoder.labels import Labels, is_missing, plain
from xenc_encoder.readers.pipelines.columns import (
    INFINITY_CUTS,
    NO_CUTS,
    CellValues,
    TracedColumn,
    cuts_around,
    objects,
)
from xenc_encoder.readers.pipelines.tracing import Trace
from xenc_encoder.readers.reading import Reading
from xenc_schemas.base import Floats, Label
from xenc_schemas.errors import UnsupportedModelError
from xenc_schemas.model import Feature


@dataclass
class Uses:
    """What the steps and the model do with the values of one raw column.

    `labels` maps each label, as a record holds it, to the library's own object. `markers` are the
    labels that an imputer takes for missing. `closed` says that some step refuses other labels.
    """

    read: bool = False
    as_number: bool = False
    as_category: bool = False
    closed: bool = False
    labels: dict[Label, object] = field(default_factory=dict)
    markers: list[Label] = field(default_factory=list)
    saw_none: bool = False
    saw_nan: bool = False
    imputes_none: bool = False
    tells_none_from_nan: bool = False

    def add_labels(self, labels: Sequence[object], *, closed: bool) -> None:
        self.as_category = True
        self.closed |= closed
        for label in labels:
            self.labels.setdefault(plain(label), label)

    @property
    def textual(self) -> bool:
        return any(isinstance(label, str) for label in (*self.labels, *self.markers))

    @property
    def categorical(self) -> bool:
        """A column that is both encoded and computed with stays a number, if it can be any."""
        if not self.as_number:
            return self.as_category or self.textual
        return self.as_category and (self.textual or self.closed)


def find_uses(trace: Trace, inner: Reading) -> list[Uses]:
    uses = [Uses() for _ in trace.raw]
    for step in trace.steps:
        for origin, column in enumerate(step.inputs):
            own = uses[column.raw]
            own.read = True
            if column.step is None:
                own.tells_none_from_nan |= step.tells_none_from_nan
            if not column.holds_raw_values:
                continue
            own.as_number |= step.computes
            labels = step.labels(origin)
            if labels is not None:
                own.add_labels(labels, closed=step.refuses_other_labels(origin))
            for blank in step.blanks(origin):
                if blank is None and labels is None:
                    own.imputes_none = True
                elif blank is None:
                    own.saw_none = True
                elif not is_missing(blank):
                    own.markers.append(plain(blank))
                elif labels is not None and _fills_nan(column):
                    own.saw_none = True  # which passed the imputer, and became NaN in a frame
                elif labels is not None:
                    own.saw_nan = True
    for index, column in enumerate(trace.output.columns):
        own, feature = uses[column.raw], inner.model.features[index]
        own.read = True
        if not column.holds_raw_values:
            continue
        if feature.categories is None or feature.spans is not None:
            own.as_number = True
        else:
            own.add_labels(inner.labels.get(index, feature.categories), closed=not feature.other)
            own.saw_none |= feature.blank == "None"
    for own in uses:  # among numbers a blank is NaN, whatever an imputer looks for
        own.saw_none |= own.imputes_none and own.textual
    return uses


def _fills_nan(column: TracedColumn) -> bool:
    """Whether an imputer before this column has replaced every NaN."""
    steps = ((own.step, own.origin) for own in column.lineage() if own.step is not None)
    return any(blank != blank for step, origin in steps for blank in step.blanks(origin))


def raw_cuts(trace: Trace, inner: Sequence[Feature], uses: Sequence[Uses]) -> list[Floats]:
    """Cuts in each raw column, between which no step jumps and the model's cell stays the same."""
    wanted: dict[TracedColumn, list[Floats]] = defaultdict(list)

    def gathered(column: TracedColumn) -> Floats:
        if uses[column.raw].categorical or column not in wanted:
            return NO_CUTS
        cuts = np.unique(np.concatenate(wanted[column]))
        return cuts[cuts > -np.inf]

    for column, feature in zip(trace.output.columns, inner, strict=True):
        wanted[column].append(_own_cuts(feature))
    for step in reversed(trace.steps):
        found = step.cuts([gathered(column) for column in step.outputs])
        for column, cuts in zip(step.inputs, found, strict=True):
            wanted[column].append(cuts)
    return [gathered(column) for column in trace.raw]


def _own_cuts(feature: Feature) -> Floats:
    if feature.spans is not None:
        return np.ravel(feature.spans).astype(float)
    if feature.categories is not None:
        return cuts_around(feature.categories)
    cuts = [*feature.cuts, *INFINITY_CUTS]
    if feature.least is not None:
        cuts.append(feature.least)
    if feature.greatest is not None:
        cuts.append(math.nextafter(feature.greatest, math.inf))
    return np.array(cuts, dtype=float)


def numeric_table(feature: Feature) -> CellValues:
    """The lowest number of each cell. Where a sentinel stands for missing, it is that cell's."""
    numbers = lowest_numbers(feature)
    if feature.sentinel is not None:
        numbers[numbers == feature.sentinel] = math.nextafter(feature.sentinel, math.inf)
        numbers[-1] = feature.sentinel
    return CellValues(np.arange(len(numbers) - 1), numbers)


def categorical_table(name: str, uses: Uses) -> tuple[Feature, CellValues]:
    """Each label, the blank that training had, the other kind of blank, and an unseen label.

    The other kind of blank gets a cell after the feature's last.
    """
    labels = {**uses.labels, **{m: m for m in uses.markers if m not in uses.labels}}
    feature = Feature(name, categories=list(labels))
    count = len(labels)
    blanks: list[object] = [math.nan, None]
    if uses.saw_none:
        blanks.reverse()
    values = objects([*labels.values(), *blanks, Labels(feature).label(count)])
    return feature, CellValues(np.array([*range(count), count + 1, count + 2]), values)


def linear_sentinel(name: str, uses: Uses, read_as: Sequence[Feature]) -> float | None:
    """The number that stands for missing before a linear model, which has no cell for it."""
    markers = {float(marker) for marker in uses.markers if not isinstance(marker, str)}
    markers |= {feature.sentinel for feature in read_as if feature.sentinel}
    if len(markers) > 1:
        raise UnsupportedModelError(f"{name!r} has several numbers for missing; use one")
    return markers.pop() if markers else None
