"""The variables of the encodings, and the way back from their values to cells.

Names are generated, because no quoting is portable. Users' text appears only in comments.
"""

import json
from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from xenc_encoder.cells import Grid
from xenc_schemas.base import Ints, Mask
from xenc_schemas.claim import Box
from xenc_schemas.manifest import Variable


def quoted(text: object, most: int = 60) -> str:
    """Users' text as short one-line ASCII, safe in any comment or quoted symbol."""
    escaped = json.dumps(text)
    return escaped if len(escaped) <= most else escaped[: most - 4] + '..."'


class Variables:
    """Names the features and scores of one model. `used` marks the features that it reads."""

    def __init__(self, grid: Grid, used: Mask, outputs: int) -> None:
        self.grid, self.used = grid, used
        self.scores = ["score"] if outputs == 1 else [f"score{k}" for k in range(outputs)]

    def value(self, feature: int) -> str:
        return f"x{feature}"

    def missing(self, feature: int) -> str:
        return f"m{feature}"

    def below(self, feature: int, cut: int) -> str:
        """The Boolean for "present, and below this cut"."""
        return f"z{feature}_{cut}"

    def category(self, feature: int, code: int) -> str:
        """The Boolean for "this category". The code after the last stands for any other label."""
        return f"c{feature}_{code}"

    def test(self, test: int) -> str:
        return f"t{test}"

    def leaf(self, leaf: int) -> str:
        return f"y{leaf}"

    def tree_outputs(self, tree: int, width: int) -> list[str]:
        return [f"o{tree}"] if width == 1 else [f"o{tree}_{column}" for column in range(width)]

    def cost(self, cap: int, feature: int) -> str:
        """What a feature's value costs, under one of a goal's caps."""
        return f"k{cap}_{feature}"

    def move(self, feature: int, way: str) -> str:
        """One of the variables by which a number changes from the row's."""
        return f"d{feature}_{way}"

    def scaled(self, name: str) -> str:
        """A MILP column that holds another variable in larger or smaller units."""
        return f"u_{name}"

    def literals(self, feature: int) -> list[str]:
        """The Boolean of each of a feature's cuts or categories."""
        described = self.grid.features[feature]
        if described.categories is None:
            return [self.below(feature, cut) for cut in range(len(described.cuts))]
        return [self.category(feature, code) for code in range(len(described.categories) + 1)]

    def booleans(self, feature: int) -> list[str]:
        """A feature's literals, and then its "missing" if the model accepts that."""
        names = self.literals(feature)
        if self.grid.features[feature].missing:
            names.append(self.missing(feature))
        return names

    def described(self) -> list[Variable]:
        """Every feature's variables, as a manifest lists them."""
        return [
            Variable(
                feature.name,
                self.value(index),
                self.missing(index) if feature.missing else None,
                feature.cuts if feature.categories is None else None,
                feature.categories,
                self.literals(index),
                feature.formula,
            )
            for index, feature in enumerate(self.grid.features)
        ]

    def legend(self) -> list[str]:
        lines = []
        for index, feature in enumerate(self.grid.features):
            line = f"feature {index}: {quoted(feature.name)}"
            if feature.formula:
                steps = ", then ".join(operation.name for operation in feature.formula)
                line += f", after {steps}"
            lines.append(line)
        return lines

    def open_features(self, box: Box) -> Ints:
        """The features that the model reads, and to which the box leaves several cells."""
        counts = np.add.reduceat(box.cells.astype(np.int64), self.grid.start[:-1])
        return np.flatnonzero(self.used & (counts > 1))

    def needed(self, box: Box) -> list[str]:
        """The Booleans that `decode` may ask about."""
        return [name for index in self.open_features(box).tolist() for name in self.booleans(index)]

    def decode(self, box: Box, truth: Callable[[str], bool]) -> Ints:
        """A cell for each feature, from a solver's values for the Booleans."""
        grid = self.grid
        cells = grid.first_cells(box.cells)
        for index in self.open_features(box).tolist():
            feature, names = grid.features[index], self.literals(index)
            if feature.missing and truth(self.missing(index)):
                cells[index] = grid.missing[index]
            elif feature.categories is None:
                cells[index] = grid.start[index] + bisect_left(names, True, key=truth)
            else:
                chosen = (code for code, name in enumerate(names) if truth(name))
                cells[index] = grid.start[index] + next(chosen, 0)
        return cells
