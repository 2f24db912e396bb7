"""Whole solver files: the model alone, and self-contained questions about it."""

from fractions import Fraction
from typing import Literal, NamedTuple

from xenc_encoder.families.trees.wcnf import Wcnf
from xenc_encoder.floats import round_down
from xenc_encoder.formats import milp, mps, names, smtlib
from xenc_encoder.formats.smtlib import Encoding, SmtLib
from xenc_encoder.problem import Problem
from xenc_schemas.claim import UP, Box, Claim
from xenc_schemas.errors import UsageError

Format = Literal["smt2", "mps", "wcnf"]
FORMATS: tuple[Format, ...] = ("smt2", "mps", "wcnf")


class Question(NamedTuple):
    """Whether a claim holds over a box, or else the least value of its one atom's direction."""

    box: Box
    claim: Claim
    ask: Literal["sufficient", "mct"]
    about: str


def header(problem: Problem) -> list[str]:
    return [
        f"xenc encoding, version 1, of {names.quoted(problem.model.source)}",
        f"Domain: {problem.domain_summary}.",
        f"Scores are exact; the library's can differ by up to {problem.rounding_bound!r}.",
    ]


def model_file(problem: Problem, kind: Format, encoding: Encoding) -> str:
    """The model over its domain, with the first score as the objective where there is one."""
    comments = [*header(problem), *names.legend(problem)]
    if kind != "smt2":
        comments.append(f"The objective is {names.scores(problem)[0]}, minimised.")
        if kind == "wcnf":
            return Wcnf(problem, UP).text(problem.domain, comments)
        return mps.text(milp.build(problem, problem.domain, UP), comments)
    writer = SmtLib(problem, encoding)
    example = "(= x0 1.5)" if writer.real else "(and (not z0_2) z0_3)"
    if problem.model.features[0].missing:
        example = f"(and (not m0) {example})"
    comments += [
        "Feature i is missing where m<i> is true. Otherwise "
        + ("x<i> is its value or its category's code." if writer.real else _LITERALS),
        "To ask a question, append for example:",
        f"  (assert {example})",
        f"  (assert (< {writer.scores[0]} 0.0))",
        "and the command that checks satisfiability.",
    ]
    return _script(comments, [*writer.model(), *writer.box(problem.domain)])


_LITERALS = "z<i>_<k> says that it is below cut k, and c<i>_<k> that it is category k."


def _script(comments: list[str], commands: list[str]) -> str:
    preamble = ["(set-option :produce-models true)", smtlib.LOGIC]
    return "\n".join([*(f"; {comment}" for comment in comments), *preamble, *commands, ""])


def question_file(problem: Problem, question: Question, kind: Format, encoding: Encoding) -> str:
    box, claim, ask, about = question
    comments = [*header(problem), about, *names.legend(problem)]
    if len(claim) > 1 and (kind != "smt2" or ask == "mct"):
        choice = "--rival CLASS" if problem.outputs > 1 else "--side low or --side high"
        raise UsageError(
            f"this file holds one inequality, and the claim has several; give {choice}"
        )
    atom = claim[0]
    if ask == "mct":
        comments.append(f"The minimum is that of {SmtLib(problem).objective(atom.direction)}.")

    if kind == "smt2":
        writer = SmtLib(problem, encoding)
        asked = [writer.violation(claim), "(check-sat)"]
        if ask == "mct":
            asked = [f"(minimize {writer.objective(atom.direction)})", "(check-sat)"]
            asked.append("(get-objectives)")
        else:
            comments.append("unsat means that the kept features suffice.")
        return _script(comments, [*writer.model(), *writer.box(box), *asked, "(exit)"])

    if kind == "wcnf":
        formula = Wcnf(problem, atom.direction)
        if ask == "sufficient":
            cost = (atom.bound - formula.offset) * formula.scale
            least = atom._replace(bound=cost).least_multiple(Fraction(1))
            comments.append(f"The kept features suffice if the least cost is {least} or more.")
        return formula.text(box, comments)

    at_most = None
    if ask == "sufficient":
        comments.append("Infeasible means that the kept features suffice.")
        comments.append(
            f"So does a minimum {'above' if atom.strict else 'of at least'} {float(atom.bound)!r}."
        )
        halfway = problem.halfway_below(atom)
        at_most = round_down(atom.bound if halfway is None else halfway)
    return mps.text(milp.build(problem, box, atom.direction, at_most=at_most), comments)
