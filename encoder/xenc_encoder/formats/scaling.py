"""Keeps a program's coefficients clear of the size under which a solver takes them for zero.

Every factor is a power of two, so scaling rounds nothing.
"""

import numpy as np

from xenc_encoder.formats.milp import Milp
from xenc_encoder.formats.variables import Variables
from xenc_schemas.base import Floats

SMALL, LARGE = 2.0**-20, 2.0**30  # beyond these, a column or a row is scaled
NEGLIGIBLE = 2.0**-26  # HiGHS and SCIP drop a coefficient under 1e-9
ROW_SIZE = 2.0**7  # a scaled row's greatest coefficient is about this


def power_above(sizes: Floats) -> Floats:
    """The least power of two above each size; 1 for a size of 0."""
    return np.asarray(np.ldexp(1.0, np.clip(np.frexp(sizes)[1], -900, 900)))


def well_scaled(program: Milp, variables: Variables, score_size: float) -> Milp:
    """The program with its extreme columns and rows scaled, and its negligible terms dropped.

    An inequality is relaxed by the most that its dropped terms could add, so whatever was feasible
    stays so. `score_size` bounds the size of the columns that have no bounds of their own.
    """
    reach = np.maximum(np.abs(program.low), np.abs(program.high))
    reach[np.isinf(reach)] = score_size
    owner = np.repeat(np.arange(len(reach)), np.diff(program.column_start))

    faint = (program.cost != 0) & (np.abs(program.cost) < SMALL)
    faint[owner[np.abs(program.value) < SMALL]] = True
    odd = (reach > LARGE) | (reach < SMALL) | (faint & (reach > 1))
    unit = np.where(odd & (reach > 0) & ~program.binary, power_above(reach), 1.0)
    names, notes = list(program.names), []
    for column in np.flatnonzero(unit != 1).tolist():
        names[column] = variables.scaled(program.names[column])
        notes.append(f"{program.names[column]} is {names[column]} times {unit[column].item()!r}.")

    value = program.value * unit[owner]
    largest, least = np.zeros(len(program.rhs)), np.full(len(program.rhs), np.inf)
    np.maximum.at(largest, program.row, np.abs(value))
    np.minimum.at(least, program.row, np.abs(value))
    uneven = ((least < SMALL) & (largest < ROW_SIZE)) | (largest > LARGE)
    factor = np.where(uneven, ROW_SIZE / power_above(largest), 1.0)
    value *= factor[program.row]

    kept = np.abs(value) >= NEGLIGIBLE
    worth = np.abs(value[~kept]) * (reach / unit)[owner[~kept]]
    given_up = np.bincount(program.row[~kept], worth, len(program.rhs))
    return program._replace(
        names=names,
        low=program.low / unit,
        high=program.high / unit,
        cost=program.cost * unit,
        rhs=program.rhs * factor + np.where(program.equality, 0.0, given_up),
        column_start=np.searchsorted(owner[kept], np.arange(len(reach) + 1)),
        row=program.row[kept],
        value=value[kept],
        notes=tuple(notes),
    )
