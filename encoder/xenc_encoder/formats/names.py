"""The variables of the encodings, and the way back from their values to cells.

Names are generated, because no quoting is portable. Users' text appears only in comments.
"""

import json
from bisect import bisect_left
from collections.abc import Callable

import numpy as np

from xenc_encoder.problem import Problem
from xenc_schemas.base import Ints
from xenc_schemas.claim import Box
from xenc_schemas.manifest import Variable
from xenc_schemas.model import Feature


def quoted(text: object, most: int = 60) -> str:
    """Users' text as short one-line ASCII, safe in any comment or quoted symbol."""
    escaped = json.dumps(text)
    return escaped if len(escaped) <= most else escaped[: most - 4] + '..."'


def scores(problem: Problem) -> list[str]:
    return ["score"] if problem.outputs == 1 else [f"score{k}" for k in range(problem.outputs)]


def literals(index: int, feature: Feature) -> list[str]:
    """`z` is "present and below this cut"; `c` is "this category", the last being any other."""
    if feature.categories is None:
        return [f"z{index}_{cut}" for cut in range(len(feature.cuts))]
    return [f"c{index}_{code}" for code in range(len(feature.categories) + 1)]


def variables(problem: Problem) -> list[Variable]:
    return [
        Variable(
            feature.name,
            f"x{index}",
            f"m{index}" if feature.missing else None,
            feature.cuts if feature.categories is None else None,
            feature.categories,
            literals(index, feature),
        )
        for index, feature in enumerate(problem.model.features)
    ]


def legend(problem: Problem) -> list[str]:
    return [f"feature {index}: {quoted(name)}" for index, name in enumerate(problem.names)]


def open_features(problem: Problem, box: Box) -> Ints:
    """The features that matter and that the box does not fix."""
    counts = np.add.reduceat(box.cells.astype(np.int64), problem.grid.start[:-1])
    return np.flatnonzero(problem.body.used & (counts > 1))


def needed(problem: Problem, box: Box) -> list[str]:
    """The Booleans that `decode` may ask about."""
    features = problem.model.features
    return [
        name
        for index in open_features(problem, box).tolist()
        for name in (*literals(index, features[index]), *[f"m{index}"] * features[index].missing)
    ]


def decode(problem: Problem, box: Box, truth: Callable[[str], bool]) -> Ints:
    """A cell for each feature, from a solver's values for the Booleans."""
    grid = problem.grid
    allowed = np.flatnonzero(box.cells)
    cells = allowed[np.searchsorted(allowed, grid.start[:-1])]
    for index in open_features(problem, box).tolist():
        feature = grid.features[index]
        names = literals(index, feature)
        if feature.missing and truth(f"m{index}"):
            cells[index] = grid.missing[index]
        elif feature.categories is None:
            cells[index] = grid.start[index] + bisect_left(names, True, key=truth)
        else:
            chosen = (code for code, name in enumerate(names) if truth(name))
            cells[index] = grid.start[index] + next(chosen, 0)
    return cells
