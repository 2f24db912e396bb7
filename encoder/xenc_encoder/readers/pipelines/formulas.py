"""What a raw number goes through before a linear model's weights multiply it."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from xenc_encoder.labels import is_missing
from xenc_encoder.readers.pipelines.columns import TracedColumn
from xenc_encoder.sources import UNCHANGED, Affine
from xenc_schemas.base import Floats, Mask
from xenc_schemas.errors import UnsupportedModelError
from xenc_schemas.formula import Formula, Operation, evaluate
from xenc_schemas.model import Feature


def split(
    name: str, outputs: Sequence[tuple[TracedColumn, Feature]]
) -> tuple[Formula, list[Affine | None]]:
    """The one formula that a raw column's outputs share, and each one's exact rescaling of it.

    An output that is constant between cuts has no rescaling.
    """
    shared: list[list[Operation]] = []
    affines: list[Affine | None] = []
    for column, feature in outputs:
        formula = _formula_of(name, column, feature)
        if formula is None:
            affines.append(None)
            continue
        slope, intercept = UNCHANGED
        while formula and formula[-1].name in ("scale", "standardise"):
            own_slope, own_intercept = _affine(formula.pop())
            slope, intercept = slope * own_slope, slope * own_intercept + intercept
        affines.append((slope, intercept))
        shared.append(formula)
    if any(formula != shared[0] for formula in shared):
        raise UnsupportedModelError(
            f"{name!r} reaches the linear model through two different curves, whose sum may both "
            "rise and fall; keep one, or use KBinsDiscretizer"
        )
    return shared[0] if shared else [], affines


def _formula_of(name: str, output: TracedColumn, feature: Feature) -> list[Operation] | None:
    formula: list[Operation] = []
    marked_after_arithmetic = False
    for column in reversed(list(output.lineage())):
        assert column.step is not None
        if column.copies:
            blanks = column.step.blanks(column.origin)
            marked_after_arithmetic |= bool(formula) and not all(map(is_missing, blanks))
        elif (own := column.step.formula(column.origin)) is not None:
            formula += own
        else:
            return None
    if marked_after_arithmetic or (formula and feature.sentinel):
        raise UnsupportedModelError(
            f"{name!r} is transformed before a number in it is taken for missing; impute it first"
        )
    return formula


def _affine(operation: Operation) -> Affine:
    first, second = map(Fraction, operation.numbers)
    if operation.name == "scale":
        return first, second
    return 1 / second, -first / second


def undefined(formula: Formula, numbers: Floats) -> Mask:
    """Where a formula has no value, so that no weight can multiply it."""
    if not formula:
        return np.zeros(len(numbers), dtype=bool)
    return np.array([math.isnan(evaluate(formula, number)) for number in numbers.tolist()])
