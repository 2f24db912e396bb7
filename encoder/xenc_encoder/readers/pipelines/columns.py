"""The columns that pass between a pipeline's steps, and what can be asked of a step."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xenc_schemas.base import Array, Floats, Ints, Mask
from xenc_schemas.formula import Formula

NO_CUTS: Floats = np.zeros(0)
_GREATEST = float(np.finfo(float).max)
#: Cuts that set each infinity apart from the finite numbers.
INFINITY_CUTS: Floats = np.array([-_GREATEST, np.inf])


@dataclass(frozen=True, eq=False)
class TracedColumn:
    """A raw column, or else one of a step's outputs, which follows from its input `origin`.

    `copies` says that the step leaves a value as it is, unless it is a blank. `narrow` says that
    the column holds float32 or float16.
    """

    raw: int
    step: "FittedStep | None" = None
    origin: int = 0
    copies: bool = True
    narrow: bool = False

    def lineage(self) -> Iterator["TracedColumn"]:
        """This column and those before it, back to the raw one, which is left out."""
        column = self
        while column.step is not None:
            yield column
            column = column.step.inputs[column.origin]

    @property
    def holds_raw_values(self) -> bool:
        return all(column.copies for column in self.lineage())


class CellValues(NamedTuple):
    """A column's value in each of the listed cells of its raw column, then in all the others."""

    cells: Ints
    values: Array


class StepAnswer(NamedTuple):
    """A table for each of a step's outputs, and for each input the values that make it raise."""

    tables: list[CellValues]
    refused: list[Mask]


class FittedStep(ABC):
    """A fitted transformer, each of whose outputs depends on one of its inputs."""

    #: Whether it does arithmetic, so that its inputs must be numbers.
    computes = False
    #: Whether it would give another result for the same number in float32.
    rounds = False
    #: It gives NaN for a number below this.
    defined = -np.inf
    #: Whether integers come out of it as integers.
    keeps_integers = False
    #: Whether it computes in float32 or float16 for integers of 16 or 8 bits, as numpy does.
    narrows_small_integers = False
    #: Whether it takes None, in a column of objects, for something else than NaN.
    tells_none_from_nan = False

    def __init__(self, name: str, inputs: Sequence[TracedColumn]) -> None:
        self.name, self.inputs = name, list(inputs)
        self.outputs: list[TracedColumn] = []

    def add_output(self, origin: int, *, copies: bool = False, narrow: bool = False) -> None:
        source = self.inputs[origin]
        self.outputs.append(TracedColumn(source.raw, self, origin, copies, narrow or source.narrow))

    @abstractmethod
    def answer(self, tables: Sequence[CellValues]) -> StepAnswer:
        """Run the step on a table for each input."""

    @abstractmethod
    def cuts(self, wanted: Sequence[Floats]) -> list[Floats]:
        """Cuts in each input, between which no output crosses one of its wanted cuts."""

    def formula(self, origin: int) -> Formula | None:
        """What an output that is no copy computes, or None if it is constant between cuts."""
        return None

    def labels(self, origin: int) -> Sequence[object] | None:
        """The labels that it tells apart in an input, if it takes that for a category."""
        return None

    def refuses_other_labels(self, origin: int) -> bool:
        return False

    def blanks(self, origin: int) -> Sequence[object]:
        """The values that stood for missing in an input when the step was fitted."""
        return ()


def as_numbers(values: Array) -> tuple[Floats, Mask]:
    """Values as doubles, with NaN for None, and which of them are no numbers."""
    if values.dtype != object:
        return values.astype(float), np.zeros(len(values), dtype=bool)
    numbers, unreadable = np.full(len(values), np.nan), np.zeros(len(values), dtype=bool)
    for position, value in enumerate(values):
        try:
            numbers[position] = np.nan if value is None else float(value)
        except (TypeError, ValueError):
            unreadable[position] = True
    return numbers, unreadable


def side_by_side(columns: Sequence[Array], fillers: Sequence[object], dtype: type) -> Array:
    """Columns of any lengths as one matrix, so that a step is asked about all of them at once."""
    matrix: Array = np.empty((max(map(len, columns)), len(columns)), dtype=dtype)
    for index, (values, filler) in enumerate(zip(columns, fillers, strict=True)):
        matrix[: len(values), index] = values
        matrix[len(values) :, index] = filler
    return matrix


def tables_from(output: Array, step: FittedStep, given: Sequence[CellValues]) -> list[CellValues]:
    """The inverse of `side_by_side`, for the matrix that a step gave."""
    tables = []
    for index, column in enumerate(step.outputs):
        cells, values = given[column.origin]
        tables.append(CellValues(cells, output[: len(values), index]))
    return tables


def cuts_around(labels: Sequence[object]) -> Floats:
    """Cuts that give each label that is a number a cell of its own."""
    numbers = as_numbers(objects(labels))[0]
    numbers = numbers[np.isfinite(numbers)]
    return np.concatenate((numbers, np.nextafter(numbers, np.inf)))


def objects(values: Sequence[object]) -> Array:
    """An array that holds each value as it is, even a tuple."""
    return np.fromiter(values, dtype=object, count=len(values))
