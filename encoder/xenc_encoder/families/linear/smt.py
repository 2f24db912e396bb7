"""A linear model in SMT-LIB: one sum for each score."""

from collections.abc import Iterator

import numpy as np

from xenc_encoder.families.linear.coefficients import Coefficients
from xenc_encoder.formats.smtlib import SmtLib, joined, number


def assertions(coefficients: Coefficients, writer: SmtLib) -> Iterator[str]:
    grid, variables = coefficients.grid, writer.variables
    for output, score in enumerate(writer.scores):
        terms = [number(coefficients.biases[output])]
        for index, feature in enumerate(grid.features):
            if weight := float(coefficients.weights[index, output]):
                term = f"(* {number(weight)} {variables.value(index)})"
                if feature.missing:
                    term = f"(ite {variables.missing(index)} 0.0 {term})"
                terms.append(term)
            own = grid.of(index)
            constants = np.where(grid.accepted[own], coefficients.constants[own, output], 0.0)
            terms += [
                f"(ite {writer.among(index, [cell, cell + 1])} {number(constants[cell])} 0.0)"
                for cell in np.flatnonzero(constants).tolist()
            ]
        yield f"(assert (= {score} {joined('+', terms)}))"
