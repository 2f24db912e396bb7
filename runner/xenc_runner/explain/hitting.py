"""Cheapest hitting sets of a growing list of sets, and a map of the subsets not yet explored."""

import math
import time
from abc import ABC, abstractmethod
from fractions import Fraction
from typing import Any

import numpy as np

from xenc_schemas.base import Floats, Mask

_CONFLICTS = 5000  # between looks at the clock


class OutOfTime(Exception):
    pass


def _solve(solver: Any, assumptions: list[int], count: int, deadline: float) -> Mask | None:
    while time.monotonic() < deadline:
        solver.conf_budget(_CONFLICTS)
        satisfiable = solver.solve_limited(assumptions, expect_interrupt=True)
        if satisfiable is not None:
            return np.array(solver.get_model()[:count]) > 0 if satisfiable else None
    raise OutOfTime


def _clause(members: Mask) -> list[int]:
    return (np.flatnonzero(members) + 1).tolist()


def _new_solver(count: int) -> Any:
    from pysat.solvers import Solver

    # A clause that always holds makes the solver give a value to every variable up to `count`.
    return Solver(name="glucose4", bootstrap_with=[[count, -count]])


class Unexplored:
    """Subsets that hold no known abductive set and hit every known contrastive one."""

    def __init__(self, used: Mask) -> None:
        self.count, self.solver = len(used), _new_solver(len(used))
        self.solver.append_formula([[-variable] for variable in _clause(~used)])

    def block(self, members: Mask, *, abductive: bool) -> None:
        self.solver.add_clause([-v if abductive else v for v in _clause(members)])

    def next(self, deadline: float) -> Mask | None:
        return _solve(self.solver, [], self.count, deadline)


class HittingSets(ABC):
    """`lower_bound` is a cost that no hitting set is under."""

    lower_bound: float = 0

    @abstractmethod
    def add(self, members: Mask) -> None: ...

    @abstractmethod
    def cheaper_than(self, cost: Fraction, deadline: float) -> Mask | None:
        """Some hitting set under this cost, or None if there is none."""


class FewestMembers(HittingSets):
    """A SAT solver with a bound on the count, raised each time that it proves too low."""

    def __init__(self, used: Mask) -> None:
        from pysat.card import ITotalizer

        self.count, self.solver, self.lower_bound = len(used), _new_solver(len(used)), 0
        self.solver.append_formula([[-variable] for variable in _clause(~used)])
        self.counter = ITotalizer(_clause(used), ubound=1, top_id=len(used))
        self.solver.append_formula(self.counter.cnf.clauses)

    def add(self, members: Mask) -> None:
        self.solver.add_clause(_clause(members))

    def cheaper_than(self, cost: Fraction, deadline: float) -> Mask | None:
        while (size := int(self.lower_bound)) < cost:
            if size > self.counter.ubound:
                self.counter.increase(ubound=size)
                self.solver.append_formula(
                    self.counter.cnf.clauses[len(self.counter.cnf.clauses) - self.counter.nof_new :]
                )
            at_most = [-literal for literal in self.counter.rhs[size : size + 1]]
            if (found := _solve(self.solver, at_most, self.count, deadline)) is not None:
                return found
            self.lower_bound += 1
        return None


class LeastCost(HittingSets):
    """A MILP, for costs that differ. It is exact to a billionth of the largest cost."""

    def __init__(self, costs: Floats) -> None:
        import highspy

        self.costs, self.scale = costs, 1e3 / costs.max()
        self.highs = highspy.Highs()
        for option, value in (("output_flag", False), ("mip_rel_gap", 0.0), ("mip_abs_gap", 1e-7)):
            self.highs.setOptionValue(option, value)
        for cost in costs:
            self.highs.addBinary(obj=cost * self.scale)

    def add(self, members: Mask) -> None:
        columns = np.flatnonzero(members).astype(np.int32)
        self.highs.addRow(1, math.inf, len(columns), columns, np.ones(len(columns)))

    def add_weighted(self, weights: Floats, needed: float) -> None:
        """Require that the members' weights add up to `needed`."""
        columns = np.arange(len(weights), dtype=np.int32)
        self.highs.addRow(needed, math.inf, len(columns), columns, weights)

    def cheaper_than(self, cost: Fraction, deadline: float) -> Mask | None:
        self.highs.setOptionValue("time_limit", max(deadline - time.monotonic(), 0.0))
        self.highs.run()
        if self.highs.getModelStatus().name != "kOptimal" or time.monotonic() >= deadline:
            raise OutOfTime
        found: Mask = np.array(self.highs.getSolution().col_value) > 0.5
        self.lower_bound = math.fsum(self.costs[found])
        return found if total(self.costs, found) < cost else None


def total(costs: Floats, members: Mask) -> Fraction:
    return sum(map(Fraction, costs[members].tolist()), Fraction(0))
