"""A property as a statement about one problem's scores, which a solver file can hold."""

from collections import defaultdict
from fractions import Fraction
from typing import Literal

import numpy as np

from xenc_encoder.alternatives import Alternatives, Inequality, Number, alternatives_file
from xenc_runner.audit.auditor import Auditor
from xenc_runner.audit.difference import joint_problem
from xenc_runner.audit.lockstep import JointTrees
from xenc_runner.audit.obligations import changes, crossings
from xenc_runner.audit.pair import Side, cell_masks
from xenc_runner.audit.parting import EVERYWHERE, decide_alike
from xenc_runner.audit.properties import CloseScores, Meaning, Then, meaning_of
from xenc_runner.audit.tools import Tools
from xenc_runner.audit.trees import Output, Tree, by_cell, cells_in, ensemble_of
from xenc_runner.core.margins import margins
from xenc_schemas.claim import Atom
from xenc_schemas.errors import UsageError
from xenc_schemas.formula import evaluate

AuditAsk = Literal["holds", "worst"]


def question_file(auditor: Auditor, about: str, kind: str, ask: str) -> str:
    meaning = meaning_of(Tools(auditor.pair, "native"), auditor.asked)
    return alternatives_file(statement(meaning, ask), about, kind, minimise=ask == "worst")


def statement(meaning: Meaning, ask: str) -> Alternatives:
    """The ways to break a property, or for its worst figure, the scores to make least."""
    if isinstance(meaning, Then):
        return _of_policy(meaning, ask)
    if ask == "worst" or isinstance(meaning, CloseScores):
        most = meaning.most if ask == "holds" and isinstance(meaning, CloseScores) else Fraction(0)
        return _of_moves(meaning, most)
    return _of_classes(meaning)


def _of_policy(then: Then, ask: str) -> Alternatives:
    side, policy = then.pair.first, then.policy
    if policy.confidence is not None and ask == "holds":
        raise UsageError("a softmax probability is not linear, so no file can hold it; use `tau=`")
    atoms = [margins(side.problem, atom).sufficient for atom in policy.claim]
    if ask == "worst":
        is_several = side.problem.outputs > 1
        leads = [own for own in policy.measured if own.minus is not None or not is_several]
        atoms = [Atom(direction, Fraction(0)) for direction in leads]
    ways = [
        [Inequality(dict(atom.direction.terms()), {}, atom.bound, atom.strict)] for atom in atoms
    ]
    meaning = "the least score, signed toward the prediction, or the least lead"
    return Alternatives(side.problem, side.box(then.pair.region), ways, [], meaning)


def _of_moves(meaning: Meaning, most: Fraction) -> Alternatives:
    """Each sum is an output of its own, with all that cancels left out."""
    pair, ways, divisor = meaning.pair, [], 1
    outputs: list[Output] = []
    for directions in changes(pair, meaning.asked, halved=bool(meaning.asked.ignores)):
        difference = meaning.tools.difference(directions)
        ways.append([Inequality({len(outputs): 1}, {}, -most - difference.offset)])
        outputs.append(Output(difference.trees or [0], difference.exponent))
        divisor = difference.divisor
    problem = joint_problem(pair, ensemble_of(outputs, divisor))
    return Alternatives(problem, pair.region, ways, [], "the greatest move of a score, negated")


def _of_classes(meaning: Meaning) -> Alternatives:
    """Both models in full, and a count of the trees in which they part, which must not be 0."""
    pair, tools = meaning.pair, meaning.tools
    copies = zip(pair.sides, (tools.steps.first, tools.steps.second), strict=True)
    outputs = [output for side, trees in copies for output in _outputs(tools, side, trees)]
    is_alike = decide_alike(*(side.problem.model.decision for side in pair.sides))
    parting = tools.parting if is_alike else EVERYWHERE
    parts = Inequality({len(outputs): -1}, {}, Fraction(-1, 2))
    numbers = _Numbers(tools)
    ways = []
    for crossing in crossings(pair, halved=bool(pair.twins)):
        ways.append([parts])
        for side, first_output, atoms in zip(
            pair.sides, (0, pair.first.problem.outputs), crossing, strict=True
        ):
            ways[-1] += [_failing(side, first_output, atom, numbers) for atom in atoms]
    problem = joint_problem(pair, ensemble_of([*outputs, Output(parting or [0])]))
    return Alternatives(problem, pair.region, ways, numbers.listed, "")


def _outputs(tools: Tools, side: Side, trees: JointTrees) -> list[Output]:
    """Each of a model's sums of leaves and of constants, exactly."""
    ensemble, grid, addends = trees.ensemble, side.problem.grid, side.addends
    allowed = cell_masks(tools.pair.grid, tools.pair.region)
    found: list[list[Tree]] = [[0] for _ in addends.bias]
    for column in range(ensemble.width):
        leaves = ensemble.leaves[column :: ensemble.width]
        for root, first in zip(ensemble.roots, ensemble.outputs, strict=True):
            found[first + column].append(trees.copy(root, allowed, leaves.__getitem__))
    for feature in np.flatnonzero(addends.with_terms(grid)).tolist():
        column = side.columns[feature]
        constants = addends.constants[grid.start[feature] + side.cell_of[feature]]
        for output, own in enumerate(constants.T.tolist()):
            found[output].append(by_cell(column, list(cells_in(allowed[column])), own.__getitem__))
    return [Output(own) for own in found]


class _Numbers:
    """The numbers that the weights multiply. Both models share one that they read alike."""

    def __init__(self, tools: Tools) -> None:
        self.pair = tools.pair
        self.listed: list[Number] = []

    def index(self, side: Side, feature: int) -> int:
        grid, region, own = self.pair.grid, self.pair.region, side.problem.grid
        column, formula = side.columns[feature], own.features[feature].formula
        spans = {}
        for cell in np.flatnonzero(region.cells[grid.of(column)]).tolist():
            spans[cell] = (0.0, 0.0)
            if own.start[feature] + side.cell_of[feature][cell] != own.missing[feature]:
                low, high = grid.span(grid.start[column] + cell, region)
                spans[cell] = evaluate(formula, low), evaluate(formula, high)
        number = Number(column, spans)
        if number not in self.listed:
            self.listed.append(number)
        return self.listed.index(number)


def _failing(side: Side, first_output: int, atom: Atom, numbers: _Numbers) -> Inequality:
    """That an atom is not safely met, in terms of the joint outputs and numbers."""
    addends, safe = side.addends, margins(side.problem, atom).sufficient
    divisor, bound = addends.trees.divisor, safe.bound
    weights: dict[int, Fraction] = defaultdict(Fraction)
    for output, sign in atom.direction.terms():
        bound -= sign * Fraction(addends.bias[output]) / divisor
        for feature in np.flatnonzero(addends.weights[:, output]).tolist():
            weight = Fraction(addends.weights[feature, output])
            weights[numbers.index(side, feature)] += sign * divisor * weight
    scores = {first_output + output: sign for output, sign in atom.direction.terms()}
    return Inequality(scores, weights, bound * divisor, safe.strict)
