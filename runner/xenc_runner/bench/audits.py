"""A property's files for a suite. A file is written only if its own answer is known exactly."""

from collections.abc import Iterator
from fractions import Fraction

from xenc_encoder import alternatives
from xenc_encoder.alternatives import Alternatives
from xenc_encoder.problem import Problem
from xenc_runner.audit.auditor import Auditor, Settings
from xenc_runner.audit.branching import Closed, decide
from xenc_runner.audit.exporting import statement
from xenc_runner.audit.properties import Meaning, SameClass, Then, meaning_of
from xenc_runner.audit.tools import Tools
from xenc_runner.bench.drafts import Draft, SatAnswer, preamble
from xenc_runner.core.answers import Holds, Violated
from xenc_runner.core.budget import Budget
from xenc_runner.core.margins import margins
from xenc_runner.core.point import Point
from xenc_runner.core.referee import Referee
from xenc_schemas.claim import Direction, Question


def audit_drafts(auditor: Auditor, about: str, licence: str) -> Iterator[tuple[Problem, Draft]]:
    """Whether the property holds, in SMT-LIB, and its worst figure, in MPS."""
    with Tools(auditor.pair, "native") as tools:
        meaning = meaning_of(tools, auditor.asked)
        is_linear = not isinstance(meaning, Then) or meaning.policy.confidence is None
        if is_linear and (status := _status(meaning, Settings().budget())) is not None:
            asked = statement(meaning, "holds")
            lines = preamble("formal audit", alternatives.header(asked, about), licence)
            lines += [f"(set-info :status {status})", *alternatives.smt_commands(asked)]
            text = "\n".join([*lines, "(check-sat)", "(exit)", ""])
            yield asked.problem, Draft("holds.smt2", "audit", text, asked.region, [status])
        asked = statement(meaning, "worst")
        if (optimum := _least_room(tools, asked, Settings().budget())) is not None:
            text = alternatives.alternatives_file(asked, about, "mps", minimise=True)
            yield asked.problem, Draft("worst.mps", "audit", text, asked.region, optimum=optimum)


def _status(meaning: Meaning, budget: Budget) -> SatAnswer | None:
    """A witness satisfies the file. A proof refutes it, unless it used what a file leaves out."""
    obligations = meaning.obligations(meaning.pair.region)
    answer = decide(obligations, budget)
    if isinstance(answer, Violated):
        return "sat"
    steps = (step for obligation in obligations for step in obligation.steps)
    if isinstance(answer, Holds) and all(_holds_in_a_file(meaning, own, budget) for own in steps):
        return "unsat"
    return None


def _holds_in_a_file(meaning: Meaning, closed: Closed, budget: Budget) -> bool:
    """A file knows nothing of the library's rounding or of whole numbers."""
    if closed.evidence is not None:
        family, box, atom = closed.evidence
        question = Question(box, (margins(family.problem, atom).sufficient,))
        referee = Referee(family.scorer, family.oracle(), "native")
        return isinstance(referee.check(question, budget), Holds)
    if closed.step.rule == "direct":  # for a bound on a move, a file holds the rounded ensemble
        return isinstance(meaning, SameClass)
    return closed.step.rule != "cut"


def _least_room(tools: Tools, asked: Alternatives, budget: Budget) -> Fraction | None:
    referee, rooms = tools.workspace(asked.problem).referee, []
    start = Point(asked.problem.grid.first_cells(asked.region.cells))
    for (inequality,) in asked.ways:
        outputs = {sign: output for output, sign in inequality.scores.items()}
        direction = Direction(outputs.get(1), outputs.get(-1))
        least = referee.minimum(asked.region, direction, start, budget)
        if least.unknown is not None:
            return None
        rooms.append(least.value - inequality.bound)
    return min(rooms)
