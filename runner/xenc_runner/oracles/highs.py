"""HiGHS, through highspy."""

from typing import Any

import highspy
import numpy as np

from xenc_encoder.formats.milp import Milp
from xenc_runner.core.answers import Holds, Unknown
from xenc_runner.oracles.milp import MilpOracle
from xenc_schemas.base import Floats
from xenc_schemas.errors import SolverError


def load(program: Milp, **options: float | bool | str) -> Any:
    """A quiet, single-threaded HiGHS that holds the program."""
    highs = highspy.Highs()
    settings = {"output_flag": False, "threads": 1, **options}
    statuses = [highs.setOptionValue(*setting) for setting in settings.items()]
    statuses.append(
        highs.passModel(
            len(program.cost),
            len(program.rhs),
            len(program.value),
            int(highspy.MatrixFormat.kColwise),
            int(highspy.ObjSense.kMinimize),
            0.0,  # the objective's offset
            program.cost,
            program.low,
            program.high,
            np.where(program.equality, program.rhs, -np.inf),
            program.rhs,
            program.column_start.astype(np.int32),
            program.row.astype(np.int32),
            program.value,
            program.binary.astype(np.int32),
        )
    )
    if highspy.HighsStatus.kError in statuses:
        raise SolverError("refused the program; its numbers may span too wide a range")
    return highs


class HighsOracle(MilpOracle):
    precision = 1e-7

    def solve(self, program: Milp) -> Floats | Holds | Unknown:
        highs = load(
            program,
            mip_max_improving_sols=1,
            mip_feasibility_tolerance=1e-8,
            small_matrix_value=1e-12,
        )
        highs.run()
        status = highs.getModelStatus().name
        if status == "kInfeasible":
            return Holds()
        if status not in ("kOptimal", "kSolutionLimit"):
            raise SolverError(f"stopped with the status {status}")
        return np.array(highs.getSolution().col_value)
