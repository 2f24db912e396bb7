"""Whole solver files: the model alone, and self-contained questions about it."""

from fractions import Fraction
from typing import Literal, NamedTuple

from xenc_encoder.formats import mps, smtlib
from xenc_encoder.formats.smtlib import Encoding
from xenc_encoder.formats.variables import quoted
from xenc_encoder.formats.wcnf import Wcnf
from xenc_encoder.problem import Problem
from xenc_schemas.claim import UP, Atom, Direction, Question
from xenc_schemas.errors import UsageError

Format = Literal["smt2", "mps", "wcnf"]
FORMATS: tuple[Format, ...] = ("smt2", "mps", "wcnf")
Ask = Literal["sufficient", "mct"]

_LITERALS = "z<i>_<k> says that it is below cut k, and c<i>_<k> that it is category k."


class Query(NamedTuple):
    """A file to write: whether a question holds, or else the least value of its one direction.

    The claim is about the exact score, and to meet it is to get the library's prediction. `about`
    says whose question it is, and `conclusion` what follows if it holds. `may_round` says that a
    point can break the claim and still get that prediction.
    """

    question: Question
    ask: Ask
    about: str
    conclusion: str = "the kept features suffice"
    may_round: bool = False


def header(problem: Problem) -> list[str]:
    return [
        f"xenc encoding, version 1, of {quoted(problem.model.source)}",
        f"Domain: {problem.domain_summary}.",
        f"Scores are exact; the library's can differ by up to {problem.rounding_bound!r}.",
    ]


def model_file(problem: Problem, kind: Format, encoding: Encoding) -> str:
    """The model over its domain, with the first score as the objective where there is one."""
    variables = problem.variables
    comments = [*header(problem), *variables.legend()]
    if kind != "smt2":
        comments.append(f"The objective is {variables.scores[0]}, minimised.")
        if kind == "wcnf":
            return _wcnf(problem, UP).text(problem.domain, comments)
        return mps.text(problem.milp(problem.domain, UP), comments)
    writer = problem.smt_writer(encoding)
    if writer.real:
        example = f"(= {variables.value(0)} 1.5)"
    else:
        example = f"(and (not {variables.below(0, 2)}) {variables.below(0, 3)})"
    if problem.model.features[0].missing:
        example = f"(and (not {variables.missing(0)}) {example})"
    comments += [
        "Feature i is missing where m<i> is true. Otherwise "
        + ("x<i> is its value or its category's code." if writer.real else _LITERALS),
        "To ask a question, append for example:",
        f"  (assert {example})",
        f"  (assert (< {writer.scores[0]} 0.0))",
        "and the command that checks satisfiability.",
    ]
    return script(comments, [*problem.smt_model(writer), *writer.box(problem.domain)])


def script(comments: list[str], commands: list[str]) -> str:
    """An SMT-LIB file."""
    preamble = ["(set-option :produce-models true)", smtlib.LOGIC]
    return "\n".join([*(f"; {comment}" for comment in comments), *preamble, *commands, ""])


def query_file(problem: Problem, query: Query, kind: Format, encoding: Encoding) -> str:
    region, claim = query.question
    if len(claim) > 1 and (kind != "smt2" or query.ask == "mct"):
        choice = "`rival=`" if problem.outputs > 1 else '`side="low"` or `side="high"`'
        raise UsageError(
            f"this file holds one inequality, and the claim has several; give {choice}"
        )
    writer, atom = problem.smt_writer(encoding), claim[0]
    comments = [*header(problem), query.about, *problem.variables.legend()]
    if query.ask == "mct":
        comments.append(f"The minimum is that of {writer.objective(atom.direction)}.")
    else:
        comments += _meaning(problem, query, kind, atom)

    if kind == "wcnf":
        return _wcnf(problem, atom.direction).text(region, comments)
    if kind == "mps":
        at_most = None if query.ask == "mct" else problem.halfway_below(atom)
        return mps.text(problem.milp(region, atom.direction, at_most=at_most), comments)
    asked = [writer.violation(claim), "(check-sat)"]
    if query.ask == "mct":
        asked = [
            f"(minimize {writer.objective(atom.direction)})",
            "(check-sat)",
            "(get-objectives)",
        ]
    return script(comments, [*problem.smt_model(writer), *writer.box(region), *asked, "(exit)"])


def _meaning(problem: Problem, query: Query, kind: Format, atom: Atom) -> list[str]:
    """What a solver's answer means, and when the opposite answer settles nothing."""
    exceptions = []
    if query.may_round:
        exceptions.append("the library's rounding")
    if kind == "smt2":
        lines = [f"unsat means that {query.conclusion}."]
    elif kind == "mps":
        relation = "above" if atom.strict else "of at least"
        lines = [
            f"Infeasible means that {query.conclusion}.",
            f"So does a minimum {relation} {float(atom.bound)!r}.",
        ]
        exceptions.append("the solver's tolerance")
    else:
        formula = _wcnf(problem, atom.direction)
        cost = (atom.bound - formula.offset) * formula.scale
        least = atom._replace(bound=cost).least_multiple(Fraction(1))
        lines = [f"A least cost of {least} or more means that {query.conclusion}."]
        if formula.rounding:
            exceptions.append("the weights' rounding")
    if exceptions:
        lines.append(
            f"The converse can fail where a score is within {' or '.join(exceptions)} "
            "of the threshold; `xenc check` decides those cases."
        )
    return lines


def _wcnf(problem: Problem, direction: Direction) -> Wcnf:
    formula = problem.body.wcnf(direction)
    if formula is None:
        raise UsageError("WCNF is for tree models; use smt2 or mps for this one")
    return formula
