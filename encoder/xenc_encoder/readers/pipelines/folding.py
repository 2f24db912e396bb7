"""Restates a model over the raw columns, from what the steps answer for each of their cells."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from xenc_encoder.cells import locate, runs_of
from xenc_encoder.families.registry import body_type
from xenc_encoder.labels import Labels, is_missing, plain
from xenc_encoder.readers.pipelines import formulas, number_types, raw
from xenc_encoder.readers.pipelines.columns import CellValues, TracedColumn, as_numbers
from xenc_encoder.readers.pipelines.tracing import Trace
from xenc_encoder.readers.pullback import pull_back
from xenc_encoder.readers.reading import FLOAT32_NOISE, Reading
from xenc_encoder.readers.validate import validated
from xenc_encoder.sources import Source
from xenc_schemas import limits
from xenc_schemas.base import Array, Floats, Mask
from xenc_schemas.errors import UnsupportedModelError
from xenc_schemas.model import Feature


def fold(trace: Trace, inner: Reading) -> Reading:
    """`inner` is the model that follows the traced steps."""
    model, columns = inner.model, trace.output.columns
    if len(columns) != len(model.features):
        raise UnsupportedModelError("the pipeline's steps do not fit each other; fit it again")
    uses = raw.find_uses(trace, inner)
    reads_numbers = body_type(model).reads_numbers
    raws = [
        _RawColumn(name, own, reads_numbers) for name, own in zip(trace.names, uses, strict=True)
    ]
    for index, column in enumerate(columns):
        raws[column.raw].outputs.append((index, column, model.features[index]))

    all_cuts = raw.raw_cuts(trace, model.features, uses)
    tables = {
        column: own.first_table(cuts)
        for column, own, cuts in zip(trace.raw, raws, all_cuts, strict=True)
    }
    for step in trace.steps:
        given = [tables[column] for column in step.inputs]
        answer = step.answer(given)
        tables.update(zip(step.outputs, answer.tables, strict=True))
        for column, table, refused in zip(step.inputs, given, answer.refused, strict=True):
            raws[column.raw].refuse(table, refused)

    casts_integers = model.narrows_integers and number_types.can_give_integers(columns)
    features = []
    sources: dict[int, Source] = {}
    for own in raws:
        answers = [tables[column] for _, column, _ in own.outputs]
        features.append(own.finish(answers, casts_integers=casts_integers))
        sources.update(zip((index for index, _, _ in own.outputs), own.sources, strict=True))
    folded = pull_back(model, features, [sources[index] for index in range(len(columns))])
    folded = replace(folded, source=f"{model.source}, in a pipeline", named=trace.named)
    narrow = inner.noise > 0 and any(column.narrow for column in columns)
    typed = [columns[index] for index in inner.category_columns]
    return inner._replace(
        model=validated(folded),
        noise=FLOAT32_NOISE if narrow else inner.noise,
        labels={index: own.library_labels() for index, own in enumerate(raws)},
        category_columns=frozenset(column.raw for column in typed if column.step is None),
    )


class _RawColumn:
    """One raw column on its way to being a feature.

    `outputs` are the model's features that follow from it, each with its position and its column.
    `sources` has their values, and `refused` marks the cells on which the pipeline raises.
    """

    def __init__(self, name: str, uses: raw.Uses, reads_numbers: bool) -> None:
        self.uses, self.reads_numbers = uses, reads_numbers
        self.feature = Feature(name)
        self.outputs: list[tuple[int, TracedColumn, Feature]] = []
        self.sources: list[Source] = []
        self.refused: Mask = np.zeros(0, dtype=bool)

    def first_table(self, cuts: Floats) -> CellValues:
        name = self.feature.name
        if self.uses.categorical:
            self.feature, table = raw.categorical_table(name, self.uses)
        else:
            sentinel = None
            if self.reads_numbers:
                sentinel = raw.linear_sentinel(name, self.uses, self._read_directly())
            self.feature = Feature(name, cuts=cuts.tolist(), sentinel=sentinel)
            table = raw.numeric_table(self.feature)
        self.refused = np.zeros(len(table.values), dtype=bool)
        return table

    def library_labels(self) -> list[object]:
        known = self.feature.categories or []
        return [self.uses.labels.get(label, label) for label in known]

    def _read_directly(self) -> list[Feature]:
        return [feature for _, column, feature in self.outputs if column.holds_raw_values]

    def refuse(self, table: CellValues, refused: Mask) -> None:
        if refused.any():
            self.refused |= _in_every_cell(table.cells, refused, len(self.refused))

    def finish(self, tables: Sequence[CellValues], *, casts_integers: bool) -> Feature:
        """The feature, given what the steps made of its first table."""
        name = self.feature.name
        if not self.uses.read:  # the pipeline drops it, so it may hold anything
            return Feature(name, categories=[], other=True, missing=True)
        if len(self.outputs) == 1 and self.outputs[0][1].step is None:
            _, column, inner = self.outputs[0]
            if inner.spans is not None and not self.uses.as_category:
                self.sources = [Source.identity(column.raw, inner)]
                return replace(inner, name=name)

        for (_, column, inner), table in zip(self.outputs, tables, strict=True):
            values, refused = _as_read_by(inner, table.values)
            self.refuse(table, refused)
            self.sources.append(Source(column.raw, table.cells, values))
        columns = [column for _, column, _ in self.outputs]
        if not self.reads_numbers:
            number_types.require_doubles(name, columns)
        if self.uses.categorical:
            return self._categorical()
        return number_types.marked(
            self._numeric(),
            columns,
            self.sources,
            reads_numbers=self.reads_numbers,
            casts_integers=casts_integers,
        )

    def _categorical(self) -> Feature:
        categories = self.feature.categories or []
        other, missing, other_blank = range(len(categories), len(categories) + 3)
        blanks_differ = self.refused[missing] != self.refused[other_blank] or (
            not self.refused[missing]
            and any(_differs(source, missing, other_blank) for source in self.sources)
        )
        if blanks_differ and self.uses.saw_none and self.uses.saw_nan:
            raise UnsupportedModelError(
                f"{self.feature.name!r} was missing as both None and NaN; use NaN in training"
            )
        kept = ~self.refused
        kept[[other, missing, other_blank]] = True, True, False
        self._keep_cells(kept)
        feature = replace(
            self.feature,
            categories=[label for label, keep in zip(categories, kept, strict=False) if keep],
            other=not self.refused[other],
            missing=not self.refused[missing],
        )
        if blanks_differ:
            feature = replace(feature, blank="None" if self.uses.saw_none else "NaN")
        self.feature = feature
        return feature

    def _numeric(self) -> Feature:
        feature, cuts = self.feature, self.feature.cuts
        if self.reads_numbers:
            feature = self._with_formulas(feature)
        first, end = self._accepted_run()
        changes = np.zeros(len(cuts), dtype=bool)
        for source, (_, _, inner) in zip(self.sources, self.outputs, strict=True):
            if source.affine is None:
                states = source.values if self.reads_numbers else locate(inner, source.values)
                changes[_changing_cuts(source.cells, states, len(cuts))] = True
        kept = np.zeros(len(self.refused), dtype=bool)
        kept[first + 1 : end] = changes[first : end - 1]
        kept_cuts = [cut for cut, keep in zip(cuts, kept[1:], strict=False) if keep]
        if math.inf in kept_cuts:
            raise UnsupportedModelError(f"a split on {feature.name!r} sets infinity apart; retrain")
        kept[[first, -1]] = True
        self._keep_cells(kept)
        least = cuts[first - 1] if first else -math.inf
        greatest = math.nextafter(cuts[end - 1], -math.inf) if end <= len(cuts) else math.inf
        # A linear model refuses greater numbers of its own accord.
        limit = limits.MAGNITUDE if self.reads_numbers else math.inf
        return replace(
            feature,
            cuts=kept_cuts,
            missing=not self.refused[-1],
            blank="NaN" if self.uses.tells_none_from_nan and not self.refused[-1] else None,
            least=least if least > -limit else None,
            greatest=greatest if greatest < limit else None,
        )

    def _with_formulas(self, feature: Feature) -> Feature:
        """Note which of a linear model's features vary with the raw number, and how."""
        formula, affines = formulas.split(feature.name, [own[1:] for own in self.outputs])
        for position, affine in enumerate(affines):
            source = self.sources[position] = self.sources[position]._replace(affine=affine)
            self.refuse(CellValues(source.cells, source.values), np.isinf(source.values))
        lowest = raw.numeric_table(feature).values[:-1]
        self.refused[:-1] |= formulas.undefined(formula, lowest)
        return replace(feature, formula=list(formula))

    def _accepted_run(self) -> tuple[int, int]:
        """The first cell of the numbers that the pipeline takes, and the one after their last.

        A logarithm turns negative numbers into NaN, which may be taken although zero is not. Of
        those two runs, the upper one is the feature's.
        """
        edges = runs_of(~self.refused[:-1])
        steps = [step for _, column, _ in self.outputs for step in number_types.steps_to(column)]
        if len(edges) == 4 and any(step.defined > -math.inf for step in steps):
            edges = edges[2:]
        if len(edges) != 2:
            raise UnsupportedModelError(
                f"the pipeline does not take one whole range of numbers in {self.feature.name!r}; "
                "let its encoders accept unknown values"
            )
        return edges[0], edges[1]

    def _keep_cells(self, kept: Mask) -> None:
        numbers = np.cumsum(kept) - 1
        for position, source in enumerate(self.sources):
            listed = kept[source.cells]
            self.sources[position] = source._replace(
                cells=numbers[source.cells[listed]], values=source.values[np.append(listed, True)]
            )


def _in_every_cell(cells: Array, values: Array, count: int) -> Array:
    every = np.full(count, values[-1])
    every[cells] = values[:-1]
    return every


def _value_in(cells: Array, values: Array, wanted: Array) -> Array:
    """The values of a table in the wanted cells."""
    positions = np.searchsorted(cells, wanted)
    listed = np.append(cells, -1)[positions] == wanted
    return np.asarray(values[np.where(listed, positions, -1)])


def _unequal(first: Array, second: Array) -> Mask:
    return np.asarray((first != second) & ((first == first) | (second == second)))


def _differs(source: Source, cell: int, other: int) -> bool:
    values = _value_in(source.cells, source.values, np.array([cell, other]))
    return bool(_unequal(values[0], values[1]))


def _changing_cuts(cells: Array, values: Array, count: int) -> Array:
    """The cuts across which a table's value changes. Cut `k` lies between cells `k` and `k + 1`."""
    near = np.union1d(cells - 1, cells)
    near = near[(near >= 0) & (near < count)]
    return np.asarray(
        near[_unequal(_value_in(cells, values, near), _value_in(cells, values, near + 1))]
    )


def _as_read_by(feature: Feature, values: Array) -> tuple[Floats, Mask]:
    """The numbers or category codes that the model takes values for, and those that it refuses."""
    if feature.categories is None:
        numbers, refused = as_numbers(values)
        if feature.least is not None:
            refused |= numbers < feature.least
        if feature.greatest is not None:
            refused |= numbers > feature.greatest
        numbers[numbers == feature.sentinel] = np.nan
    else:
        labels = Labels(feature)
        numbers = np.array([_code(feature, labels, value) for value in values], dtype=float)
        refused = (numbers == labels.other) & (not feature.other)
    if not feature.missing:
        refused |= np.isnan(numbers)
    return numbers, refused


def _code(feature: Feature, labels: Labels, value: object) -> float:
    if not is_missing(value):
        return labels.code(plain(value))
    if feature.blank == "None" and value is not None:
        return labels.other  # None is a category there, and NaN counts as an unseen label
    return math.nan
