"""Each guard of the referee and of the margins, met by an oracle that is scripted to need it."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

from toy_family import MaximumBody, MaximumScorer, register, toy_model
from xenc import Holds, Oracle, Point, Problem, SolverError, Unknown, Violated
from xenc_runner.core import referee as referee_module
from xenc_runner.core.budget import Budget
from xenc_runner.core.margins import least_mean, margins
from xenc_runner.core.referee import Referee
from xenc_schemas.claim import DOWN, UP, Atom, Question

# The first feature sets the score. The second never does, but makes more points.
WORTHS = [[-4, 0, 1, 2, 8], [-8, -8, -8]]
ABOVE_ZERO = Atom(UP, Fraction(0), strict=True, library=True)


class RoundingBody(MaximumBody):
    decision_slack, spacing = 0.0, None


class RoundingScorer(MaximumScorer):
    """`errors` is what the library adds to the score at some points."""

    errors, worst, entangled = None, None, False

    def breaks(self, point, atom):
        error = (self.errors or {}).get(tuple(point.cells), 0) if atom.library else 0
        return not atom.admits(self.value(point, atom.direction) + error)

    def worst_point(self, box, direction):
        assert box.cells.any() and direction in (UP, DOWN)
        return self.worst

    def depends_on_other_classes(self, point, atom):
        return self.entangled and atom.library and point is not None


class Honest(Oracle):
    """Brute force, which gives the breaking point with the greatest score."""

    allowance = Fraction(0)

    def __init__(self, scorer):
        super().__init__(scorer.problem)
        self.scorer, self.asked = scorer, []

    def tolerance(self, direction):
        assert direction in (UP, DOWN)
        return self.allowance

    def check(self, box, atom, deadline):
        assert not atom.library and deadline > 0
        self.asked.append(atom)
        found = [p for p in points_of(box) if not atom.admits(self.scorer.value(p, atom.direction))]
        if not found:
            return Holds()
        return Violated(max(found, key=lambda point: self.scorer.value(point, atom.direction)))


class Scripted(Honest):
    """Gives the answers that it is handed, and then honest ones."""

    def __init__(self, scorer, checks=(), candidates=None, minimizing=()):
        super().__init__(scorer)
        self.checks, self.offered, self.minimizing = list(checks), candidates, minimizing

    def check(self, box, atom, deadline):
        honest = super().check(box, atom, deadline)
        return self.checks.pop(0) if self.checks else honest

    def candidates(self, box, atom, budget):
        assert box.cells.any() and atom.direction and not budget.exhausted
        return None if self.offered is None else iter(self.offered)

    def minimize(self, box, direction, start, budget):
        assert box.cells[start.cells].all() and direction and budget
        return iter(self.minimizing)


def at(first, second=0):
    return Point(np.array([first, 6 + second]))


def points_of(box):
    cells = np.flatnonzero(box.cells)
    return [Point(np.array(own)) for own in itertools.product(cells[cells < 6], cells[cells >= 6])]


@pytest.fixture
def scorer(monkeypatch):
    register(monkeypatch)
    return RoundingScorer(Problem(toy_model(WORTHS).record, RoundingBody))


def region(scorer, *firsts):
    cells = scorer.problem.domain.cells.copy()
    cells[:6] = np.isin(np.arange(6), firsts)
    return scorer.problem.domain._replace(cells=cells)


def check(oracle, firsts, *claim, budget=None):
    question = Question(region(oracle.scorer, *firsts), claim or (ABOVE_ZERO,))
    return Referee(oracle.scorer, oracle, "mock").check(question, budget or Budget())


def minimum(oracle, firsts, start):
    box = region(oracle.scorer, *firsts)
    return Referee(oracle.scorer, oracle, "mock").minimum(box, UP, start, Budget())


def test_margins_bracket_a_library_atom_by_its_slack(scorer):
    scorer.problem.body.decision_slack, scorer.problem.body.spacing = 0.5, Fraction(1)
    atom = Atom(DOWN, Fraction(3), library=True)
    assert margins(scorer.problem, atom) == (Atom(DOWN, 2.5), Atom(DOWN, 3.5, strict=True))
    exact = Atom(DOWN, Fraction(3), strict=True)
    assert margins(scorer.problem, exact) == (exact, exact)


@pytest.mark.parametrize(("strict", "halfway"), [(False, 2.875), (True, 3.125)])
def test_margins_of_evenly_spaced_scores_fall_between_two(scorer, strict, halfway):
    atom = Atom(DOWN, Fraction(3), strict, library=True)
    assert margins(scorer.problem, atom) == (Atom(DOWN, 3, strict),) * 2
    scorer.problem.body.spacing = Fraction(1, 4)
    assert margins(scorer.problem, atom) == (Atom(DOWN, halfway),) * 2


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("tenths", range(1, 10))
def test_a_mean_is_compared_once_it_is_rounded(tenths, strict):
    """The double 0.1 is above a tenth and 0.3 is below three, yet the rounded means equal them."""
    atom = Atom(UP, Fraction(tenths / 10), strict, library=True)
    assert least_mean(atom, Fraction(1, 10)) == Fraction(tenths + strict, 10)


def test_a_claim_holds_only_if_every_atom_does(scorer):
    below_three = Atom(DOWN, Fraction(-3))
    assert check(Honest(scorer), [2, 3], ABOVE_ZERO, below_three) == Holds()
    assert check(Honest(scorer), [2, 4], ABOVE_ZERO, below_three).witness.cells[0] == 4


def test_an_unanswered_atom_is_never_a_proof_but_yields_to_a_witness(scorer):
    claim, gave_up = (ABOVE_ZERO, Atom(DOWN, Fraction(-3))), [Unknown("no idea")]
    assert check(Scripted(scorer, gave_up), [2], *claim) == Unknown("solver 'mock': no idea")
    assert isinstance(check(Scripted(scorer, gave_up), [2, 4], *claim), Violated)


@pytest.mark.parametrize("spent", [{"deadline": 0}, {"work": 0}])
def test_a_spent_budget_proves_nothing(scorer, spent):
    assert "limit was reached" in check(Honest(scorer), [3], budget=Budget(**spent)).reason


@pytest.mark.parametrize(
    ("witness", "fault"),
    [
        (None, "no usable witness"),
        (Point(np.array([0])), "no usable witness"),
        (at(1), "outside the box"),
        (Point(np.array([0, 0])), "outside the box"),
        (Point(np.array([6, 6])), "outside the box"),
        (Point(np.array([0, 10])), "outside the box"),
        (Point(np.array([0, -2])), "outside the box"),
        (at(3), "meets the claim"),
    ],
)
def test_a_false_witness_is_the_solvers_error(scorer, witness, fault):
    for oracle in (
        Scripted(scorer, checks=[Violated(witness)]),
        Scripted(scorer, candidates=[Violated(witness), Holds()]),
    ):
        with pytest.raises(SolverError, match=f"solver 'mock' returned .*{fault}"):
            check(oracle, [0, 3])


def test_a_score_within_the_slack_is_judged_as_the_library_would(scorer):
    scorer.problem.body.decision_slack = 1.5
    assert check(Honest(scorer), [2, 3]) == Holds()
    for second in range(3):  # each is reached only after near misses
        scorer.errors = {tuple(at(2, second).cells): -1}
        assert check(Honest(scorer), [2, 3]).witness.cells.tolist() == at(2, second).cells.tolist()
    scorer.errors = {tuple(at(1, second).cells): 1 for second in range(3)}
    assert check(Honest(scorer), [1, 2]) == Holds()
    assert check(Honest(scorer), [0, 1, 2]).witness.cells[0] == 0


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("seconds", [[0], [0, 1, 2]])
def test_no_point_is_skipped_on_the_way_past_near_misses(scorer, seconds, wide):
    """Some of the parts around a near miss hold, and its cells may reach beyond the box."""
    scorer.problem.body.decision_slack, box = 2.5, region(scorer, 2, 3, 4)
    box.cells[6:] = np.isin(np.arange(4), seconds)
    own_cells = scorer.same_score_cells
    if wide:
        scorer.same_score_cells = lambda point, atom: (
            own_cells(point, atom) | (~box.cells & atom.library)
        )
    referee, question = Referee(scorer, Honest(scorer), "mock"), Question(box, (ABOVE_ZERO,))
    assert referee.check(question, Budget()) == Holds()
    for first, second in itertools.product((2, 3), seconds):
        erring = tuple(at(first, second).cells)
        scorer.errors = {erring: -2}
        assert tuple(referee.check(question, Budget()).witness.cells) == erring


def test_a_part_that_holds_does_not_end_the_search(scorer):
    scorer.problem.body.decision_slack, scorer.errors = 2.5, {tuple(at(2).cells): -2}
    oracle = Scripted(scorer, [Violated(at(3)), Holds()])
    assert check(oracle, [2, 3]).witness.cells.tolist() == at(2).cells.tolist()


def test_each_near_miss_is_asked_about_once(scorer, monkeypatch):
    scorer.problem.body.decision_slack = 2.5
    monkeypatch.setattr(referee_module, "MOST_NEAR_MISSES", 7)
    assert check(Honest(scorer), [2, 3]) == Holds()
    monkeypatch.setattr(referee_module, "MOST_NEAR_MISSES", 6)
    assert "too many points" in check(Honest(scorer), [2, 3]).reason


def test_candidates_that_never_end_prove_nothing(scorer, monkeypatch):
    scorer.problem.body.decision_slack = 1.5
    misses = [Violated(at(2))] * 3
    assert check(Scripted(scorer, candidates=[*misses, Holds()]), [2]) == Holds()
    assert isinstance(check(Scripted(scorer, candidates=misses), [2]), Unknown)
    monkeypatch.setattr(referee_module, "MOST_CANDIDATES", 3)
    assert isinstance(check(Scripted(scorer, candidates=[*misses, Holds()]), [2]), Unknown)


def test_a_tie_that_other_classes_decide_is_asked_about_point_by_point(scorer):
    """One candidate stands for every point with its two outputs, but a softmax sees them all."""
    scorer.problem.body.decision_slack, scorer.entangled = 1.5, True
    scorer.errors = {tuple(at(2, 2).cells): -1}
    answer = check(Scripted(scorer, candidates=[Violated(at(2, 0)), Holds()]), [2])
    assert answer.witness.cells.tolist() == at(2, 2).cells.tolist()


@pytest.mark.parametrize(
    ("spacing", "asked"), [(None, 1.25), (Fraction(1, 2), 1.25), (Fraction(9, 16), 27 / 32)]
)
def test_an_inexact_solver_is_asked_with_room_for_its_tolerance(scorer, spacing, asked):
    oracle = Honest(scorer)
    oracle.allowance, scorer.problem.body.spacing = Fraction(1, 8), spacing
    assert check(oracle, [3], Atom(UP, Fraction(1))) == Holds()
    assert oracle.asked == [Atom(UP, asked)]


@pytest.mark.parametrize(("bound", "honest"), [(Fraction(3, 2), False), (Fraction(25, 16), True)])
def test_an_inexact_solver_may_miss_by_its_tolerance_and_no_more(scorer, bound, honest):
    oracle = Scripted(scorer, [Violated(at(3))])
    oracle.allowance = Fraction(1, 8)
    if honest:
        assert check(oracle, [3], Atom(UP, bound)) == Holds()
    else:
        with pytest.raises(SolverError, match="false witness"):
            check(oracle, [3], Atom(UP, bound))


def test_a_known_worst_point_overrules_a_solver(scorer):
    scorer.worst = at(1)
    assert check(Honest(scorer), [1, 2]).witness is scorer.worst
    with pytest.raises(SolverError, match="false proof"):
        check(Scripted(scorer, [Holds()]), [1, 2])
    assert isinstance(check(Scripted(scorer, [Unknown()]), [1, 2]), Unknown)
    scorer.worst = at(2)
    assert check(Honest(scorer), [2, 3]) == Holds()
    with pytest.raises(SolverError, match="false witness"):
        check(Scripted(scorer, [Violated()]), [2, 3])
    near_miss = Scripted(scorer, [Violated()])
    near_miss.allowance = Fraction(1, 2)
    assert check(near_miss, [2, 3]) == Holds()
    assert minimum(Honest(scorer), [2, 3], at(3)) == (1, scorer.worst, None)


@pytest.mark.parametrize("firsts", [[0, 1, 2, 3, 4], [1, 2, 3, 4], [2, 4], [4]])
def test_the_minimum_is_exact_with_no_short_cut(scorer, firsts):
    least = minimum(Honest(scorer), firsts, at(4))
    assert (least.value, least.point.cells[0], least.unknown) == (
        WORTHS[0][firsts[0]],
        firsts[0],
        None,
    )


def test_a_short_cut_to_the_minimum_counts_only_if_it_ends_in_a_proof(scorer, monkeypatch):
    found = [Violated(at(3)), Violated(at(2)), Violated(at(2, 1))]
    oracle = Scripted(scorer, minimizing=[*found, Holds()])
    least = minimum(oracle, [2, 3, 4], at(4))
    assert (least.value, least.point.cells[0], oracle.asked) == (1, 2, [])
    for unproved in (found, [*found, Unknown()], [Holds()]):
        assert minimum(Scripted(scorer, minimizing=unproved), [1, 2, 3, 4], at(4)).value == 0
    monkeypatch.setattr(referee_module, "MOST_CANDIDATES", 3)
    assert minimum(Scripted(scorer, minimizing=[*found, Holds()]), [1, 2, 3, 4], at(4)).value == 0
    with pytest.raises(SolverError, match="outside the box"):
        minimum(Scripted(scorer, minimizing=[Violated(at(0)), Holds()]), [3, 4], at(4))


@pytest.mark.parametrize("answered", range(4))
def test_an_unfinished_minimum_is_a_true_lower_bound(scorer, answered):
    class Tiring(Honest):
        def check(self, box, atom, deadline):
            return super().check(box, atom, deadline) if len(self.asked) < answered else Unknown()

    least = minimum(Tiring(scorer), [1, 2, 3, 4], at(4))
    assert "'mock'" in least.unknown.reason
    assert -8 <= least.value <= 0 <= scorer.value(least.point, UP)
