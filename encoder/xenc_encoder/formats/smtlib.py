"""SMT-LIB 2 in QF_LRA, in the spellings that every solver accepts. Every number is exact."""

import math
from collections.abc import Iterator, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np

from xenc_encoder.cells import runs_of
from xenc_encoder.families.linear.terms import Terms
from xenc_encoder.families.trees.forest import Forest
from xenc_encoder.formats import names
from xenc_encoder.problem import Problem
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
    """Text for one model. `paths` compares real variables; `cells` has a Boolean a cut."""

    def __init__(self, problem: Problem, encoding: Encoding = "paths") -> None:
        self.problem = problem
        self.features = problem.model.features
        self.real = encoding == "paths" or isinstance(problem.body, Terms)
        self.scores = names.scores(problem)

    def model(self) -> Iterator[str]:
        """Declarations and assertions that tie the scores to the features, with no domain."""
        for index in range(len(self.features)):
            yield from self._feature(index)
        yield from (f"(declare-fun {score} () Real)" for score in self.scores)
        body = self.problem.body
        yield from self._trees(body) if isinstance(body, Forest) else self._linear(body)

    def box(self, box: Box, within: Box | None = None) -> Iterator[str]:
        """Assertions that hold the features to a box, less those that `within` implies."""
        grid = self.problem.grid
        base = grid.accepted if within is None else within.cells
        for index, feature in enumerate(self.features):
            cells = box.cells[grid.of(index)]
            low, high = float(box.low[index]), float(box.high[index])
            same = within is not None and (low, high) == (within.low[index], within.high[index])
            if self.real and feature.categories is None and cells[:-1].any() and not same:
                if low == high:
                    yield f"(assert (= x{index} {number(low)}))"
                    if feature.missing and not cells[-1]:
                        yield f"(assert (not m{index}))"
                    continue
                if low > -math.inf:
                    yield f"(assert (>= x{index} {number(low)}))"
                if high < math.inf:
                    yield f"(assert (<= x{index} {number(high)}))"
            if (cells != base[grid.of(index)]).any():
                yield f"(assert {self._among(index, runs_of(cells))})"

    def objective(self, direction: Direction) -> str:
        plus, minus = (None if k is None else self.scores[k] for k in direction)
        return plus or "0.0" if minus is None else f"(- {plus} {minus})" if plus else f"(- {minus})"

    def violation(self, atoms: Sequence[Atom]) -> str:
        """The assertion that some atom fails."""
        failures = []
        for atom in atoms:
            if atom.direction.plus is None and atom.direction.minus is not None:
                relation, term, bound = ">", self.scores[atom.direction.minus], -atom.bound
            else:
                relation, term, bound = "<", self.objective(atom.direction), atom.bound
            failures.append(f"({relation}{'=' * atom.strict} {term} {number(bound)})")
        return f"(assert {joined('or', failures)})"

    def leaf_bounds(self, box: Box) -> Iterator[str]:
        """What the box implies for each tree. Redundant, but a solver then prunes far sooner."""
        forest = self.problem.body
        if isinstance(forest, Forest):
            reached = forest.reachable(box.cells)[1]
            lows, highs = forest.extremes(np.where(reached[:, None], forest.leaves, np.nan))
            for outputs, own_lows, own_highs in zip(self._outputs, lows, highs, strict=True):
                for name, low, high in zip(outputs, own_lows, own_highs, strict=True):
                    yield f"(assert (and (<= {number(low)} {name}) (<= {name} {number(high)})))"

    def _feature(self, index: int) -> Iterator[str]:
        feature, missing = self.features[index], f"m{index}"
        booleans = [] if self.real else names.literals(index, feature)
        if self.real:
            yield f"(declare-fun x{index} () Real)"
        for name in (*booleans, *[missing] * feature.missing):
            yield f"(declare-fun {name} () Bool)"
        if feature.categories is None:
            chain = [*booleans, *[f"(not {missing})"] * feature.missing]
            yield from (f"(assert (=> {lower} {upper}))" for lower, upper in pairwise(chain))
            return
        accepted = self.problem.grid.accepted[self.problem.grid.of(index)]
        yield f"(assert {self._among(index, runs_of(accepted))})"
        if not self.real:
            choices = [*booleans, *[missing] * feature.missing]
            for position, choice in enumerate(choices[:-1]):
                yield f"(assert (not (and {choice} {joined('or', choices[position + 1 :])})))"

    def _among(self, index: int, runs: Sequence[int]) -> str:
        """The feature lies in one of these runs of cells."""
        feature = self.features[index]
        last = feature.cell_count - 1
        ranges = [(a, min(b, last)) for a, b in zip(runs[::2], runs[1::2], strict=True) if a < last]
        if feature.categories is None:
            present = joined("or", [self._between(index, start, end) for start, end in ranges])
        else:
            spelling = "(= x{} {}.0)" if self.real else "c{}_{}"
            codes = [code for start, end in ranges for code in range(start, end)]
            present = joined("or", [spelling.format(index, code) for code in codes])
        if not feature.missing:
            return present
        if runs and runs[-1] > last:
            return f"(or m{index} {present})" if ranges else f"m{index}"
        return f"(not m{index})" if present == "true" else f"(and (not m{index}) {present})"

    def _between(self, index: int, start: int, end: int) -> str:
        cuts = self.features[index].cuts

        def below(cut: int) -> str:
            return f"(< x{index} {number(cuts[cut])})" if self.real else f"z{index}_{cut}"

        lower = [f"(not {below(start - 1)})"] if start else []
        return joined("and", [*lower, below(end - 1)] if end <= len(cuts) else lower)

    @cached_property
    def _outputs(self) -> list[list[str]]:
        forest = self.problem.body
        assert isinstance(forest, Forest)
        width = forest.ensemble.width
        suffixes = [""] if width == 1 else [f"_{column}" for column in range(width)]
        return [[f"o{tree}{suffix}" for suffix in suffixes] for tree in range(len(forest))]

    def _trees(self, forest: Forest) -> Iterator[str]:
        ensemble = forest.ensemble
        sides = []
        for position, test in enumerate(ensemble.tests):  # named once, since paths repeat them
            yield f"(define-fun t{position} () Bool {self._among(test.feature, test.right)})"
            sides.append((f" (not t{position})", f" t{position}"))
        values = [*map(number, ensemble.leaves)]
        width, splits, left, right = ensemble.width, ensemble.splits, ensemble.left, ensemble.right
        terms: list[list[str]] = [[] for _ in self.scores]
        for root, first, outputs in zip(
            ensemble.roots, ensemble.outputs, self._outputs, strict=True
        ):
            for column, name in enumerate(outputs):
                terms[first + column].append(name)
                yield f"(declare-fun {name} () Real)"
            stack = [(root, "", 0)]
            while stack:
                node, path, depth = stack.pop()
                if node >= 0:
                    goes_left, goes_right = sides[splits[node]]
                    stack.append((right[node], path + goes_right, depth + 1))
                    stack.append((left[node], path + goes_left, depth + 1))
                    continue
                if width == 1:
                    leaf = f"(= {outputs[0]} {values[~node]})"
                else:
                    own = zip(outputs, values[~node * width : -node * width], strict=True)
                    leaf = joined("and", [f"(= {name} {value})" for name, value in own])
                condition = f"(and{path})" if depth > 1 else path[1:]
                yield f"(assert (=> {condition} {leaf}))" if depth else f"(assert {leaf})"
        for score, bias, own_terms in zip(self.scores, ensemble.bias, terms, strict=True):
            total = score if ensemble.divisor == 1 else f"(* {ensemble.divisor}.0 {score})"
            yield f"(assert (= {total} {joined('+', [number(bias), *own_terms])}))"

    def _linear(self, body: Terms) -> Iterator[str]:
        grid = self.problem.grid
        for output, score in enumerate(self.scores):
            terms = [number(body.biases[output])]
            for index, feature in enumerate(self.features):
                if weight := float(body.weights[index, output]):
                    term = f"(* {number(weight)} x{index})"
                    terms.append(f"(ite m{index} 0.0 {term})" if feature.missing else term)
                constants = body.constants[grid.of(index), output] * grid.accepted[grid.of(index)]
                terms += [
                    f"(ite {self._among(index, [cell, cell + 1])} {number(constants[cell])} 0.0)"
                    for cell in np.flatnonzero(constants).tolist()
                ]
            yield f"(assert (= {score} {joined('+', terms)}))"
