"""SMT-LIB 2 in QF_LRA, in the spellings that every solver accepts. Every number is exact."""

import math
from collections.abc import Iterator, Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from typing import Literal

from xenc_encoder.cells import runs_of, transformed_ends
from xenc_encoder.formats.variables import Variables
from xenc_schemas.claim import Atom, Box, Direction

Encoding = Literal["paths", "cells"]
LOGIC = "(set-logic QF_LRA)"


def number(value: float | Fraction) -> str:
    if value < 0:
        return f"(- {number(-value)})"
    if value == math.inf:
        return f"{2**1024}.0"  # beyond every double
    if isinstance(value, Fraction) and value != float(value):
        return f"(/ {value.numerator} {value.denominator})"
    text = format(Decimal(abs(float(value))), "f")
    return text if "." in text else text + ".0"


def joined(operator: str, terms: Sequence[str]) -> str:
    """An operator on any number of terms: some solvers insist on two or more."""
    if len(terms) > 1:
        return f"({operator} {' '.join(terms)})"
    return terms[0] if terms else {"and": "true", "or": "false", "+": "0.0"}[operator]


class SmtLib:
    """Text about features and scores, on which a family builds its own assertions.

    With `real`, a feature is a real variable. Otherwise it has a Boolean for each cut or category.
    """

    def __init__(self, variables: Variables, *, real: bool) -> None:
        self.variables, self.grid, self.real = variables, variables.grid, real
        self.features, self.scores = variables.grid.features, variables.scores

    def declarations(self) -> Iterator[str]:
        """The features, with what keeps their variables consistent, and the scores."""
        for index in range(len(self.features)):
            yield from self._feature(index)
        yield from (f"(declare-fun {score} () Real)" for score in self.scores)

    def box(self, box: Box, within: Box | None = None) -> Iterator[str]:
        """Assertions that hold the features to a box, less those that `within` implies."""
        grid = self.grid
        base = grid.accepted if within is None else within.cells
        for index, feature in enumerate(self.features):
            cells, value = box.cells[grid.of(index)], self.variables.value(index)
            low, high = float(box.low[index]), float(box.high[index])
            same = within is not None and (low, high) == (within.low[index], within.high[index])
            if self.real and feature.categories is None and cells[:-1].any() and not same:
                low, high = transformed_ends(feature, low, high)
                if low == high:
                    yield f"(assert (= {value} {number(low)}))"
                    if feature.missing and not cells[-1]:
                        yield f"(assert (not {self.variables.missing(index)}))"
                    continue
                if low > -math.inf:
                    yield f"(assert (>= {value} {number(low)}))"
                if high < math.inf:
                    yield f"(assert (<= {value} {number(high)}))"
            if (cells != base[grid.of(index)]).any():
                yield f"(assert {self.among(index, runs_of(cells))})"

    def objective(self, direction: Direction) -> str:
        plus, minus = (None if k is None else self.scores[k] for k in direction)
        if minus is None:
            return plus or "0.0"
        return f"(- {plus} {minus})" if plus else f"(- {minus})"

    def violation(self, atoms: Sequence[Atom]) -> str:
        """The assertion that some atom fails."""
        return f"(assert {joined('or', [*map(self.failure, atoms)])})"

    def failure(self, atom: Atom) -> str:
        """The formula for "the atom is broken"."""
        if atom.direction.plus is None and atom.direction.minus is not None:
            relation, term, bound = ">", self.scores[atom.direction.minus], -atom.bound
        else:
            relation, term, bound = "<", self.objective(atom.direction), atom.bound
        if atom.strict:
            relation += "="
        return f"({relation} {term} {number(bound)})"

    def among(self, index: int, runs: Sequence[int]) -> str:
        """The formula for "the feature lies in one of these runs of cells"."""
        feature, missing = self.features[index], self.variables.missing(index)
        last = feature.cell_count - 1
        ranges = [(a, min(b, last)) for a, b in zip(runs[::2], runs[1::2], strict=True) if a < last]
        if feature.categories is None:
            present = joined("or", [self._between(index, start, end) for start, end in ranges])
        else:
            codes = [code for start, end in ranges for code in range(start, end)]
            present = joined("or", [self._is_category(index, code) for code in codes])
        if not feature.missing:
            return present
        if runs and runs[-1] > last:
            return f"(or {missing} {present})" if ranges else missing
        return f"(not {missing})" if present == "true" else f"(and (not {missing}) {present})"

    def _feature(self, index: int) -> Iterator[str]:
        feature, missing = self.features[index], self.variables.missing(index)
        literals = [] if self.real else self.variables.literals(index)
        booleans = [*literals, missing] if feature.missing else literals
        if self.real:
            yield f"(declare-fun {self.variables.value(index)} () Real)"
        yield from (f"(declare-fun {name} () Bool)" for name in booleans)
        if feature.categories is None:
            chain = [*literals, f"(not {missing})"] if feature.missing else literals
            yield from (f"(assert (=> {lower} {upper}))" for lower, upper in pairwise(chain))
            return
        accepted = self.grid.accepted[self.grid.of(index)]
        yield f"(assert {self.among(index, runs_of(accepted))})"
        for position, choice in enumerate(booleans[:-1]):
            yield f"(assert (not (and {choice} {joined('or', booleans[position + 1 :])})))"

    def _is_category(self, index: int, code: int) -> str:
        if self.real:
            return f"(= {self.variables.value(index)} {code}.0)"
        return self.variables.category(index, code)

    def _is_below(self, index: int, cut: int) -> str:
        if self.real:
            return f"(< {self.variables.value(index)} {number(self.features[index].cuts[cut])})"
        return self.variables.below(index, cut)

    def _between(self, index: int, start: int, end: int) -> str:
        sides = []
        if start > 0:
            sides.append(f"(not {self._is_below(index, start - 1)})")
        if end <= len(self.features[index].cuts):
            sides.append(self._is_below(index, end - 1))
        return joined("and", sides)
