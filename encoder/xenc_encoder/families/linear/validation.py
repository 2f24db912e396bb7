"""Checks the shape of a linear model, so that later code can trust it."""

from xenc_encoder.families.requirements import require, require_numbers
from xenc_schemas.model import Feature, Linear


def check_linear(linear: Linear, features: list[Feature]) -> None:
    outputs = len(linear.bias)
    cells = sum(feature.cell_count for feature in features)
    for table, rows, what in (
        (linear.weights, len(features), "weight"),
        (linear.constants, cells, "constant"),
    ):
        if table is not None:
            shaped = len(table) == rows and all(len(row) == outputs for row in table)
            require(shaped, f"needs {rows} {what}s for each output, not {len(table)}")
            require_numbers(table, what)
    first_cell = 0
    for feature, weights in zip(features, linear.weights, strict=True):
        if linear.constants is not None and feature.categories is None:
            require(
                not any(linear.constants[first_cell]), "has a constant that belongs in its bias"
            )
        first_cell += feature.cell_count
        require(not feature.cuts or not any(weights), f"both cuts and weighs {feature.name!r}")
        require(feature.categories is None or not any(weights), f"weighs {feature.name!r}'s codes")
