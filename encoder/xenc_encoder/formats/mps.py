"""Free-format MPS, within the dialect on which HiGHS, SCIP, GLPK and CBC agree."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from xenc_encoder.formats.milp import Milp

_MARKERS = (" marker 'MARKER' 'INTEND'", " marker 'MARKER' 'INTORG'")


def text(milp: Milp, comments: Iterable[str]) -> str:
    return "\n".join([*(f"* {comment}" for comment in (*comments, *milp.notes)), *_lines(milp), ""])


def _lines(milp: Milp) -> Iterator[str]:
    yield from ("NAME xenc FREE", "ROWS", " N cost")
    rows = np.array([f" r{row}" for row in range(len(milp.rhs))], dtype=object)
    yield from np.where(milp.equality, " E", " L").astype(object) + rows

    yield "COLUMNS"
    distinct, which = np.unique(milp.value, return_inverse=True)
    values = np.array([f" {value!r}" for value in distinct.tolist()], dtype=object)
    entries = (rows[milp.row] + values[which]).tolist()
    starts, in_binaries = milp.column_start.tolist(), False
    described = zip(milp.names, milp.cost.tolist(), milp.binary.tolist(), strict=True)
    for column, (name, cost, binary) in enumerate(described):
        if binary != in_binaries:
            in_binaries = binary
            yield _MARKERS[binary]
        own = entries[starts[column] : starts[column + 1]]
        yield f"\n {name}".join([f" {name} cost {cost!r}", *own])
    if in_binaries:
        yield _MARKERS[False]

    yield "RHS"
    yield from (
        f" rhs r{row} {milp.rhs[row].item()!r}" for row in np.flatnonzero(milp.rhs).tolist()
    )
    yield "BOUNDS"
    for name, low, high in zip(milp.names, milp.low.tolist(), milp.high.tolist(), strict=True):
        if low == high:
            yield f" FX bound {name} {low!r}"
        elif low == -math.inf:
            yield f" FR bound {name}"
        else:
            yield f" LO bound {name} {low!r}\n UP bound {name} {high!r}"
    yield "ENDATA"
