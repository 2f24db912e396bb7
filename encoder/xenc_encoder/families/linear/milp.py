"""A linear model in a MILP: an LP, with binaries only for categories, bins and missing values."""

import numpy as np

from xenc_encoder.cells import transformed_ends
from xenc_encoder.families.linear.coefficients import Coefficients
from xenc_encoder.formats.milp import ONE, Builder, Sum, merged_sum


def sums(coefficients: Coefficients, builder: Builder) -> list[Sum]:
    grid, box = builder.grid, builder.box
    columns, values = [ONE], [coefficients.biases]
    for index in np.flatnonzero(coefficients.used).tolist():
        feature, constants = grid.features[index], coefficients.constants[grid.of(index)]
        builder.declare(index)
        first = builder.first_literal[index]
        if feature.categories is not None:
            columns += range(first, len(builder.names))
            values += list(constants[: len(builder.names) - first])
            continue
        if feature.cuts:
            for cell in np.flatnonzero(constants.any(axis=1)).tolist():
                for column, sign in builder.among(index, [cell, cell + 1]).items():
                    columns.append(column)
                    values.append(sign * constants[cell])
            continue
        if feature.missing:
            columns.append(first)
            values.append(constants[1])
        if not (coefficients.weighted[index] and box.cells[grid.start[index]]):
            continue
        name = builder.variables.value(index)
        low, high = transformed_ends(feature, box.low[index], box.high[index])
        if feature.missing:  # the number is within its bounds, or else 0 and missing
            (number,) = builder.columns([name], min(low, 0), max(high, 0))
            builder.row([number, first], [1, high], high)
            builder.row([number, first], [-1, -low], -low)
        else:
            (number,) = builder.columns([name], low, high)
        columns.append(number)
        values.append(coefficients.weights[index])
    # Adjacent bins share a column.
    return [merged_sum(columns, own) for own in np.array(values).T]
