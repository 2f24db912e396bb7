"""CBC, and any other solver that PuLP drives. Works on PuLP 3.3 and 4."""

import math
import warnings
from typing import Any

import numpy as np
import pulp

from xenc_encoder.formats.milp import Milp
from xenc_encoder.problem import Problem
from xenc_runner.core.answers import Holds, Unknown
from xenc_runner.oracles.milp import MilpOracle
from xenc_schemas.base import Floats
from xenc_schemas.errors import SolverError

_FEASIBLE, _INFEASIBLE = "Optimal", "Infeasible"
# With its presolver on, GLPK calls an infeasible LP "undefined".
_OPTIONS = {"GLPK_CMD": {"options": ["--nopresol"]}}


def cbc() -> Any:
    """The CBC on the path, or else the one that PuLP 3 carries."""
    solver = pulp.COIN_CMD(msg=False)
    if not solver.available() and hasattr(pulp, "PULP_CBC_CMD"):
        with warnings.catch_warnings(action="ignore"):
            return pulp.PULP_CBC_CMD(msg=False)
    return solver


def solved(program: Any, solver: Any) -> bool:
    """Whether the program is feasible. Any other ending raises."""
    result = program.solve(solver)
    status = pulp.LpStatus[result] if isinstance(result, int) else result.status.name
    if status not in (_FEASIBLE, _INFEASIBLE):
        raise SolverError(f"stopped with the status {status}")
    return bool(status == _FEASIBLE)


class PulpOracle(MilpOracle):
    def __init__(self, problem: Problem, name: str) -> None:
        super().__init__(problem)
        if name != "cbc" and name not in pulp.listSolvers():
            raise SolverError(f"is unknown; PuLP knows {', '.join(pulp.listSolvers())}")
        self.solver = (
            cbc() if name == "cbc" else pulp.getSolver(name, msg=False, **_OPTIONS.get(name, {}))
        )
        if not self.solver.available():
            raise SolverError("is not installed; `xenc solvers` says how to get it")

    def solve(self, program: Milp) -> Floats | Holds | Unknown:
        model = pulp.LpProblem("xenc")
        columns = [
            model.add_variable(
                name, _bound(low), _bound(high), "Integer" if binary else "Continuous"
            )
            for name, low, high, binary in zip(
                program.names, program.low, program.high, program.binary, strict=True
            )
        ]
        model += pulp.lpSum(
            cost * column for cost, column in zip(program.cost.tolist(), columns, strict=True)
        )
        rows: list[list[Any]] = [[] for _ in program.rhs]
        owners = np.repeat(np.arange(len(columns)), np.diff(program.column_start))
        for row, owner, value in zip(
            program.row.tolist(), owners.tolist(), program.value.tolist(), strict=True
        ):
            rows[row].append(value * columns[owner])
        for terms, rhs, equality in zip(rows, program.rhs.tolist(), program.equality, strict=True):
            if terms:
                model += pulp.lpSum(terms) == rhs if equality else pulp.lpSum(terms) <= rhs
            elif rhs < 0:
                return Holds()
        if not solved(model, self.solver):
            return Holds()
        return np.array([column.varValue or 0.0 for column in columns])


def _bound(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
