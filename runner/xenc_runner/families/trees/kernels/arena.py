"""The memory of the branch and bound: a stack of ever smaller forests.

A level is a forest restricted to a box, numbered from zero within its slice of each array. Node
`n` owns edges `2n` and `2n + 1`. Node 0 is a placeholder: roots hang from its edge ROOT.
"""

from typing import NamedTuple

import numpy as np

from xenc_schemas.base import Array

ROOT, DEAD = 0, 1
NOTHING = 2**62  # above every score
UNORDERED = 2**32 - 1


def _unsigned(names: str) -> list[tuple[str, str]]:
    return [(name, "u4") for name in names.split()]


# `up` is the parent's edge, and `after` the first node not under this one.
NODE = np.dtype(_unsigned("up test origin after"))
# `cut` is where a numeric test falls among the cells; a categorical one is UNORDERED.
TEST = np.dtype(_unsigned("origin feature cut"))
RUN = np.dtype(_unsigned("low high test feature"))
# One cell stands for its neighbours that no open test tells apart.
CELL = np.dtype(_unsigned("origin feature"))
# A level's bound takes each leaf down to a multiple of `step`, and can then be rounded up.
FRAME = np.dtype(
    [
        ("constant", "i8"),
        ("step", "i8"),
        *_unsigned("node nodes test tests run runs cell cells branch side stage"),
    ],
    align=True,
)
GOAL = np.dtype(
    [
        (name, "i8")
        for name in ("sure", "limit", "gap", "least", "depth", "work", "logged", "cap", "grain")
    ]
)


class Arena(NamedTuple):
    """By edge, `value` is the leaf's, or 0 above a split, and `price` is the multiplier."""

    frames: Array
    nodes: Array
    value: Array
    price: Array
    tests: Array
    runs: Array
    cells: Array


class Scratch(NamedTuple):
    """Working arrays, as long as the largest level's edges, tests, cells or features."""

    below: Array
    drift: Array
    flags: Array
    visits: Array
    slot: Array
    pull: Array
    side: Array
    renumbered: Array
    wanted: Array
    allowed: Array
    rank: Array
    profit: Array
    pick: Array
    point: Array
    best: Array


def new_scratch(nodes: int, tests: int, cells: int, features: int) -> Scratch:
    layout = (
        (2 * nodes, "i8 f4 u1 f4 u4"),
        (tests, "i8 u1 u4"),
        (2 * (tests + cells + 1), "f4"),
        (cells + 1, "u1 u4 i8"),
        (features, "u4 i8 i8"),
    )
    return Scratch(*(np.zeros(size, kind) for size, kinds in layout for kind in kinds.split()))
