"""A goal in each encoding. Its atoms are taken on the exact score, and none may be shifted."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from fractions import Fraction

import numpy as np

from xenc_encoder.cells import runs_of
from xenc_encoder.formats.milp import ONE, Builder, Milp, Sum, merged_sum
from xenc_encoder.formats.scaling import ROW_SIZE, power_above, well_scaled
from xenc_encoder.formats.smtlib import SmtLib, joined, number
from xenc_encoder.problem import Problem
from xenc_schemas.base import Floats
from xenc_schemas.claim import Box
from xenc_schemas.goal import Goal


def goal_smt(writer: SmtLib, goal: Goal) -> Iterator[str]:
    """The commands that, after the model's, are satisfiable exactly at the goal's points."""
    yield from writer.box(goal.region)
    for condition in goal.conditions:
        assert condition.shift is None
        yield writer.violation([condition.atom.negated()])
    for cap, (costs, most) in enumerate(zip(*goal.caps, strict=True)):
        commands, total = smt_cost(writer, goal.region, costs, cap)
        yield from commands
        if np.isfinite(most):
            yield f"(assert (<= {total} {number(float(most))}))"


def smt_cost(writer: SmtLib, region: Box, costs: Floats, cap: int) -> tuple[list[str], str]:
    """Commands, and a term that they hold at or above the sum of the cells' costs."""
    grid, commands, names = writer.grid, [], []
    for feature in range(len(grid.features)):
        allowed, own = region.cells[grid.of(feature)], costs[grid.of(feature)]
        if not own[allowed].any():
            continue
        names.append(name := writer.variables.cost(cap, feature))
        commands.append(f"(declare-fun {name} () Real)")
        for level in np.unique(own[allowed]).tolist():
            cheaper = writer.among(feature, runs_of(allowed & (own < level)))
            commands.append(f"(assert (or (>= {name} {number(level)}) {cheaper}))")
    return commands, joined("+", names)


def goal_milp(
    problem: Problem,
    goal: Goal,
    *,
    prune: bool = False,
    more_costs: Callable[[Builder], list[Sum]] | None = None,
) -> Milp:
    """The goal's points, with the first cap's cost as the objective.

    A strict atom is stated as if it were not. `prune` may drop what the region decides.
    `more_costs` adds columns of its own, and gives what they add to each cap.
    """
    builder = Builder(problem.variables, goal.region)
    directions = {condition.atom.negated().direction for condition in goal.conditions}
    only = directions.pop() if prune and len(directions) == 1 else None
    sums = problem.body.milp_sums(builder, only)
    for condition in goal.conditions:
        assert condition.shift is None
        broken = condition.atom.negated()
        problem.hold_at_most(builder, sums, broken.direction, Fraction(broken.bound))
    totals = [_milp_cost(builder, costs) for costs in goal.caps.costs]
    if more_costs is not None:
        totals = [*map(_added, totals, more_costs(builder))]
    for total, most in zip(totals, goal.caps.most.tolist(), strict=True):
        if np.isfinite(most):
            factor = float(ROW_SIZE / power_above(np.array(most)))
            builder.row(total.columns, total.values * factor, most * factor)
    size = problem.body.magnitude(goal.region)
    return well_scaled(builder.finish(totals[0]), problem.variables, size)


def _added(first: Sum, second: Sum) -> Sum:
    return merged_sum(
        np.append(first.columns, second.columns), np.append(first.values, second.values)
    )


def _milp_cost(builder: Builder, costs: Floats) -> Sum:
    """The sum of the cells' costs. A feature with no columns takes its cheapest cell."""
    grid, allowed = builder.grid, builder.box.cells
    total: dict[int, float] = defaultdict(float, {ONE: 0.0})
    for feature in range(len(grid.features)):
        cells, own = np.flatnonzero(allowed[grid.of(feature)]), costs[grid.of(feature)]
        if feature not in builder.first_literal:
            total[ONE] += own[cells].min()
            continue
        for cell in cells.tolist():
            for column, sign in builder.among(feature, [cell, cell + 1]).items():
                total[column] += sign * own[cell]
    return Sum(np.array(list(total)), np.array(list(total.values())))
