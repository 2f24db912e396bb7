"""Solver files that ask for a point which breaks all the inequalities of any one of some lists."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from xenc_encoder import documents
from xenc_encoder.formats import mps
from xenc_encoder.formats.milp import ONE, Builder, Milp, Sum
from xenc_encoder.formats.scaling import well_scaled
from xenc_encoder.formats.smtlib import SmtLib, joined, number
from xenc_encoder.formats.variables import quoted
from xenc_encoder.problem import Problem
from xenc_schemas.claim import Box


class Number(NamedTuple):
    """A variable that lies, for each cell of a feature, within that cell's closed span."""

    feature: int
    spans: Mapping[int, tuple[float, float]]


class Inequality(NamedTuple):
    """A sum of `scores` and `numbers`, each times its weight, is at least `bound`, or above it."""

    scores: Mapping[int, int]
    numbers: Mapping[int, Fraction]
    bound: Fraction
    strict: bool = False


class Alternatives(NamedTuple):
    """Some `ways` for a property to fail. A point fails in one if it breaks all its inequalities.

    A point's *room* says how far it is from failing. For one way, it is the most by which any of
    its sums exceeds the bound; in all, it is the least of those.

    `least_room` says what the least room over the region stands for, where it has a name.
    """

    problem: Problem
    region: Box
    ways: Sequence[Sequence[Inequality]]
    numbers: Sequence[Number]
    least_room: str


def header(asked: Alternatives, about: str) -> list[str]:
    return [
        f"xenc audit, version 1, of {quoted(asked.problem.model.source, most=200)}",
        f"The property: {quoted(about, most=400)}",
    ]


def alternatives_file(asked: Alternatives, about: str, kind: str, *, minimise: bool) -> str:
    """Whether some way can be broken, or with `minimise`, the least room."""
    problem = asked.problem
    comments = header(asked, about)
    if minimise:
        comments.append(f"The minimum is {asked.least_room}.")
    else:
        answer = "unsat" if kind == "smt2" else "Infeasible"
        comments.append(f"{answer} means that the property holds.")
        comments.append("The converse can fail within rounding; `xenc audit` decides those cases.")
    comments += problem.variables.legend()
    if kind == "mps":
        return mps.text(_program(asked, minimise=minimise), comments)
    ending = ["(check-sat)", "(get-objectives)"] if minimise else ["(check-sat)"]
    return documents.script(comments, [*smt_commands(asked, minimise=minimise), *ending, "(exit)"])


def smt_commands(asked: Alternatives, *, minimise: bool = False) -> Iterator[str]:
    writer = asked.problem.smt_writer("cells")
    yield from asked.problem.smt_model(writer)
    yield from writer.box(asked.region)
    for index, own in enumerate(asked.numbers):
        yield f"(declare-fun v{index} () Real)"
        for cell, (low, high) in own.spans.items():
            inside = f"(and (<= {number(low)} v{index}) (<= v{index} {number(high)}))"
            yield f"(assert (=> {writer.among(own.feature, [cell, cell + 1])} {inside}))"
    if minimise:
        yield "(declare-fun room () Real)"
    ways = [
        joined("and", [_broken(writer, own, minimise=minimise) for own in way])
        for way in asked.ways
    ]
    yield f"(assert {joined('or', ways)})"
    if minimise:
        yield "(minimize room)"


def _broken(writer: SmtLib, inequality: Inequality, *, minimise: bool) -> str:
    weighted = [(weight, writer.scores[k]) for k, weight in inequality.scores.items()]
    terms = [name if weight == 1 else f"(* {number(weight)} {name})" for weight, name in weighted]
    terms += [f"(* {number(weight)} v{index})" for index, weight in inequality.numbers.items()]
    total, bound = joined("+", terms), number(inequality.bound)
    if minimise:
        return f"(<= {total} (+ {bound} room))"
    return f"({'<=' if inequality.strict else '<'} {total} {bound})"


def _program(asked: Alternatives, *, minimise: bool) -> Milp:
    """Minimise the room. A binary for each way lets the rows of the others go slack."""
    problem = asked.problem
    builder = Builder(problem.variables, asked.region)
    sums = problem.body.milp_sums(builder, None)
    columns = [_number_column(builder, index, own) for index, own in enumerate(asked.numbers)]
    reach = [max(abs(end) for span in own.spans.values() for end in span) for own in asked.numbers]
    magnitude = problem.body.magnitude(asked.region)

    def room_of(inequality: Inequality) -> Sum:
        total: dict[int, float] = defaultdict(float, {ONE: -float(inequality.bound)})
        for output, weight in inequality.scores.items():
            for column, own in zip(*(part.tolist() for part in sums[output]), strict=True):
                total[column] += weight * own / problem.body.divisor
        for index, factor in inequality.numbers.items():
            total[columns[index]] += float(factor)
        return Sum(np.array(list(total)), np.array(list(total.values())))

    size = float(problem.body.spacing or 1) + max(
        abs(float(own.bound))
        + len(own.scores) * magnitude
        + sum(abs(float(weight)) * reach[index] for index, weight in own.numbers.items())
        for way in asked.ways
        for own in way
    )
    if minimise and len(asked.ways) == len(asked.ways[0]) == 1:
        return well_scaled(builder.finish(room_of(asked.ways[0][0])), problem.variables, size)

    (room,) = builder.columns(["room"], -size, size if minimise else 0.0)
    chosen = builder.columns([f"way{k}" for k in range(len(asked.ways))], 0, 1, binary=True)
    builder.row(chosen, 1, 1, equality=True)
    for way, switch in zip(asked.ways, chosen, strict=True):
        for inequality in way:
            own = room_of(inequality)
            limit = 2 * size
            if not (minimise or inequality.strict):
                limit -= _shortfall(asked, inequality)
            builder.row([*own.columns, room, switch], [*own.values, -1, 2 * size], limit)
    return well_scaled(builder.finish(Sum(np.array([room]), np.ones(1))), problem.variables, size)


def _shortfall(asked: Alternatives, inequality: Inequality) -> float:
    """How far under its bound a sum must be, so that a tie is not taken for a breach.

    Where scores are evenly spaced, no breach is missed, as that is halfway to the next one.
    """
    spacing = asked.problem.body.spacing
    if spacing is None or inequality.numbers:
        return 0.0
    highest_breach = (math.ceil(inequality.bound / spacing) - 1) * spacing
    return float(inequality.bound - highest_breach) / 2


def _number_column(builder: Builder, index: int, own: Number) -> int:
    lows, highs = zip(*own.spans.values(), strict=True)
    (column,) = builder.columns([f"v{index}"], min(lows), max(highs))
    if own.feature not in builder.first_literal:
        builder.declare(own.feature)
    for sign, ends in ((-1, lows), (1, highs)):
        row: dict[int, float] = defaultdict(float, {column: sign})
        for cell, end in zip(own.spans, ends, strict=True):
            for literal, weight in builder.among(own.feature, [cell, cell + 1]).items():
                row[literal] -= sign * end * weight
        builder.row(list(row), list(row.values()), 0)
    return int(column)
