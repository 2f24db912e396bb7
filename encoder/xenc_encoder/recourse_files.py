"""Solver files whose optimum is the least cost of a change that meets one of some claims."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import numpy as np

from xenc_encoder.changes import Changes
from xenc_encoder.documents import Format, header, script
from xenc_encoder.formats import mps
from xenc_encoder.formats.milp import ONE, Builder, Milp, Sum
from xenc_encoder.formats.smtlib import LOGIC, Encoding, SmtLib, joined, number
from xenc_encoder.goals import goal_milp, smt_cost
from xenc_encoder.problem import Problem
from xenc_schemas.claim import Atom, Claim
from xenc_schemas.errors import UsageError
from xenc_schemas.goal import Condition, Goal

#: A MILP has no strict rows, so such a bound moves by this share of the largest score.
_STRICT_MARGIN = Fraction(1, 10**7)


class RecourseQuery(NamedTuple):
    """The claims are about the exact score. `about` says whose question it is."""

    changes: Changes
    claims: Sequence[Claim]
    about: str


def recourse_file(problem: Problem, query: RecourseQuery, kind: Format, encoding: Encoding) -> str:
    if (obstacle := why_not_written(problem, query, kind)) is not None:
        raise UsageError(obstacle)
    comments = [*header(problem), query.about, *problem.variables.legend()]
    comments.append("The minimum is the least cost of a change that reaches the target.")
    if kind == "mps":
        return mps.text(_milp(problem, query), comments)
    commands, cost = smt_commands(problem, problem.smt_writer(encoding), query)
    asked = [f"(minimize {cost})", "(check-sat)", "(get-objectives)", "(exit)"]
    text = script(comments, [*commands, *asked])
    return text.replace(LOGIC, "(set-logic QF_LIRA)") if needs_integers(problem, query) else text


def why_not_written(problem: Problem, query: RecourseQuery, kind: Format) -> str | None:
    if kind == "wcnf":
        return "recourse is written as smt2 or mps, not as wcnf"
    if kind == "mps" and len(query.claims) > 1:
        return "an MPS file aims at one decision, and there are several; give `target=`"
    for feature in _moving_numbers(problem, query.changes):
        if problem.model.features[feature].formula:
            return (
                f"the model transforms {problem.names[feature]!r}, so no linear file can have "
                "both its effect and its cost; hold it with `keep=`, or explain the row instead"
            )
    return None


def needs_integers(problem: Problem, query: RecourseQuery) -> bool:
    return bool(query.changes.region.whole[_moving_numbers(problem, query.changes)].any())


def _moving_numbers(problem: Problem, changes: Changes) -> list[int]:
    """The features whose cost is not settled by their cell."""
    region = changes.region
    return np.flatnonzero(problem.body.continuous & (region.low < region.high)).tolist()


def _counting_caps(changes: Changes, feature: int) -> list[int]:
    """The caps, after the first, that count a change of this feature."""
    return [cap for cap, quota in enumerate(changes.quotas, 1) if quota.features[feature]]


def smt_commands(problem: Problem, writer: SmtLib, query: RecourseQuery) -> tuple[list[str], str]:
    """The model and the changes that reach a target, and a term for their cost."""
    changes, caps = query.changes, query.changes.caps()
    commands = [*problem.smt_model(writer), *writer.box(changes.region)]
    reached = [joined("and", [writer.failure(a.negated()) for a in own]) for own in query.claims]
    commands.append(f"(assert {joined('or', reached)})")
    totals = []
    for cap, costs in enumerate(caps.costs):
        declared, total = smt_cost(writer, changes.region, costs, cap)
        commands += declared
        totals.append([total])
    for feature in _moving_numbers(problem, changes):
        commands += _smt_number(writer, changes, feature, totals)
    for terms, most in zip(totals[1:], caps.most[1:].tolist(), strict=True):
        commands.append(f"(assert (<= {joined('+', terms)} {number(most)}))")
    return commands, joined("+", totals[0])


def _smt_number(
    writer: SmtLib, changes: Changes, feature: int, totals: list[list[str]]
) -> Iterator[str]:
    """Hold a number to the values that it can have, and add its change to each cap's terms."""
    value, own = writer.variables.value(feature), changes.numbers.item(feature)
    if changes.region.whole[feature]:
        yield f"(assert (is_int {value}))"
    if feature in changes.listed:
        codes = changes.listed[feature].tolist()
        if not np.isnan(own):
            codes.append(own)
        yield f"(assert {joined('or', [f'(= {value} {number(code)})' for code in codes])})"
    if np.isnan(own):
        return
    stays = f"(or (= {value} {number(own)}) (not {writer.among(feature, [0, 1])}))"
    for cap in _counting_caps(changes, feature):
        totals[cap].append(f"(ite {stays} 0.0 1.0)")
    if not changes.measured[feature]:
        totals[0].append(f"(ite {stays} 0.0 {number(changes.weights.item(feature))})")
        return
    distance = writer.variables.move(feature, "size")
    yield f"(declare-fun {distance} () Real)"
    for first, second in ((value, number(own)), (number(own), value)):
        yield f"(assert (>= {distance} (- {first} {second})))"
    rate = Fraction(changes.weights.item(feature)) / Fraction(changes.widths.item(feature))
    totals[0].append(f"(* {number(rate)} {distance})")


def _milp(problem: Problem, query: RecourseQuery) -> Milp:
    changes, (claim,) = query.changes, query.claims
    margin = _STRICT_MARGIN * Fraction(problem.body.magnitude(changes.region))
    closed = [Atom(atom.direction, atom.bound + margin) if atom.strict else atom for atom in claim]
    goal = Goal(changes.region, tuple(map(Condition, closed)), changes.caps())
    return goal_milp(problem, goal, more_costs=partial(_milp_numbers, problem, changes))


def _milp_numbers(problem: Problem, changes: Changes, builder: Builder) -> list[Sum]:
    """Add the columns by which each number changes. Return what they add to each cap."""
    totals: list[dict[int, float]] = [{ONE: 0.0} for _ in range(1 + len(changes.quotas))]
    for feature in _moving_numbers(problem, changes):
        if (name := builder.variables.value(feature)) in builder.names:
            _milp_number(builder, changes, feature, builder.names.index(name), totals)
    return [Sum(np.array(list(own)), np.array(list(own.values()))) for own in totals]


def _milp_number(
    builder: Builder, changes: Changes, feature: int, value: int, totals: list[dict[int, float]]
) -> None:
    """Tie the column `value`, which is 0 if missing, to the row's own number plus some moves.

    A number that costs by distance has a continuous move up and one down. Any other has a binary
    move to each of its codes. `switches` are the binaries that the quotas count.
    """
    variables, region = builder.variables, changes.region
    own, weight = changes.numbers.item(feature), changes.weights.item(feature)
    low, high = region.low.item(feature), region.high.item(feature)
    if region.whole[feature]:
        whole = builder.columns(
            [variables.move(feature, "n")], min(low, 0), max(high, 0), binary=True
        )
        builder.row([value, *whole], [1, -1], 0, equality=True)
    if np.isnan(own) and feature not in changes.listed:
        return
    start, present = np.nan_to_num(own), builder.among(feature, [0, 1])
    if changes.measured[feature]:
        names, sizes = ["up", "down"], np.array([high - own, own - low])
        moves = [
            builder.columns([variables.move(feature, n)], 0, size)[0]
            for n, size in zip(names, sizes, strict=True)
        ]
        steps = np.array([1.0, -1.0])
        totals[0].update(dict.fromkeys(moves, weight / changes.widths.item(feature)))
        switches = []
        if changes.quotas:
            switches = builder.columns([variables.move(feature, "any")], 0, 1, binary=True).tolist()
            for move, size in zip(moves, sizes.tolist(), strict=True):
                builder.row([move, *switches], [1, -size], 0)
    else:
        codes = changes.listed[feature] if feature in changes.listed else np.array([low, high])
        steps = codes[(low <= codes) & (codes <= high) & (codes != own)] - start
        names = [variables.move(feature, str(code)) for code in range(len(steps))]
        moves = switches = builder.columns(names, 0, 1, binary=True).tolist()
        signs = [*np.ones(len(moves)), *np.negative(list(present.values()))]
        builder.row([*moves, *present], signs, 0, equality=bool(np.isnan(own)))
    if not np.isnan(own):
        if not changes.measured[feature]:
            totals[0].update(dict.fromkeys(moves, weight))
        for cap in _counting_caps(changes, feature):
            totals[cap].update(dict.fromkeys(switches, 1.0))
    kept = np.multiply(list(present.values()), start)
    builder.row([value, *moves, *present], [-1, *steps, *kept], 0, equality=True)
