"""The decision rules and the claims made of them, against the formulas that they stand for."""

import itertools
import math
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import replace
from scipy.special import expit, softmax

from xenc import UsageError
from xenc_encoder import decision as rules
from xenc_encoder import thresholds
from xenc_runner.explain import claims
from xenc_runner.explain.request import Request
from xenc_schemas.claim import DOWN, UP, Atom, Direction
from xenc_schemas.float32 import libm
from xenc_schemas.formula import Operation, evaluate
from xenc_schemas.model import Decision, Ensemble, Feature, ModelRecord

CALIBRATED = [Operation("scale", [2.0, -1.0]), Operation("logistic")]
CLIPPED = [Operation("clip", [0.25, 0.75])]


def binary(link="none", **more):
    return Decision("binary", ["no", "yes"], link, **more)


def three(link="none", **more):
    return Decision("multiclass", ["a", "b", "c"], link, **more)


def model(decision, arithmetic="float64", rival_leaves=None):
    body = Ensemble([0.0], arithmetic, [], [-1], [0], [], [], [], [0.25], rival_leaves=rival_leaves)
    return ModelRecord(
        format="xenc-model",
        version=1,
        source="",
        features=[Feature("x")],
        decision=decision,
        importance=[0],
        body=body,
    )


def problem(decision, arithmetic="float64", slack=0.0, reads_numbers=False):
    body = SimpleNamespace(
        decision_slack=slack,
        spacing=None,
        reads_numbers=reads_numbers,
        magnitude=lambda region: {"region": 10.0}[region],
    )
    return SimpleNamespace(model=model(decision, arithmetic), body=body)


def outcome(decision, *scores, arithmetic="float64"):
    (found,) = rules.outcomes(model(decision, arithmetic), np.array([scores], dtype=float)).tolist()
    return found


def exact(*scores):
    return lambda direction: sum(sign * Fraction(scores[k]) for k, sign in direction.terms())


def meets(claim, *scores):
    return all(atom.admits(exact(*scores)(atom.direction)) for atom in claim)


def threshold(decision, *scores, **asked):
    return claims.threshold(decision, Request(**asked), outcome(decision, *scores), exact(*scores))


@pytest.mark.parametrize(
    ("decision", "expected"),
    [
        (binary(cutoff=1.0), [0, 0, 0, 1, 1]),
        (binary(cutoff=1.0, upper_at_tie=True), [0, 0, 1, 1, 1]),
        (binary(reject=(0.5, 2.0)), [0, 2, 2, 2, 1]),
    ],
)
def test_a_binary_claim_says_exactly_its_outcome(decision, expected):
    for score, own in zip([0.25, 0.5, 1, 2, 3], expected, strict=True):
        assert outcome(decision, score) == own
        for other in set(expected):
            claim = rules.class_claim(decision, other)
            assert meets(claim, score) == (other == own)
            assert all(atom.library for atom in claim)
    assert rules.labels(decision) == ["no", "yes", "reject"]


@pytest.mark.parametrize("last_wins", [False, True])
def test_a_multiclass_claim_says_exactly_its_outcome(last_wins):
    decision = three(upper_at_tie=last_wins)
    for scores in itertools.product([0, 0.5], repeat=3):
        best = [k for k in range(3) if scores[k] == max(scores)][-1 if last_wins else 0]
        assert outcome(decision, *scores) == best
        assert [k for k in range(3) if meets(rules.class_claim(decision, k), *scores)] == [best]
    assert [atom.library for atom in rules.class_claim(decision, 1)] == [True, True]
    assert rules.labels(decision) == ["a", "b", "c"]


def test_a_forest_compares_its_two_sums():
    assert outcome(binary(cutoff=0.5), 0.6, 0.6) == 0
    assert outcome(binary(cutoff=0.5), 0.5, 0.4) == 1
    assert outcome(Decision("regression"), 7.0) == 0


@pytest.mark.parametrize(
    ("decision", "arithmetic", "level", "tying", "winning"),
    [
        (three("softmax", compares_probabilities=True), "float32", 0.01, 1e-8, 1e-6),
        (three("softmax", compares_probabilities=True), "float64", 0.0, 1e-17, 1e-14),
        (three("softmax", link_divisor=10**13, compares_probabilities=True), "float64", 0, 1e-4, 1),
        (three("sigmoids", compares_probabilities=True), "float64", 36.0, 0.3, 3.0),
        (three("sigmoids", link_scale=0.1, compares_probabilities=True), "float64", 360, 3.0, 30),
        (three(compares_shares_of=3.0), "float64", 1.75, 2**-52, 2**-50),
    ],
)
def test_scores_that_round_to_one_probability_tie(decision, arithmetic, level, tying, winning):
    rows = np.array([[level, level + lead, level - 1e15] for lead in (tying, winning, tying)])
    assert rules.outcomes(model(decision, arithmetic), rows).tolist() == [0, 1, 0]
    assert outcome(three(), *rows[0]) == 1


@pytest.mark.parametrize("score", [-800.0, -100.0, -3.3, 0.0, 0.7, 60.0, 800.0])
def test_a_regressions_link(score):
    def value(link, arithmetic="float64", **more):
        decision = Decision("regression", link=link, **more)
        return rules.regression_value(decision, arithmetic, score)

    with np.errstate(over="ignore"):
        assert value("exp") == pytest.approx(np.exp(score), rel=1e-15, abs=0)
        assert value("exp", "float32") == pytest.approx(
            np.exp(np.float32(score)), rel=1e-6, abs=1e-44
        )
    assert value("none", link_divisor=4) == score / 4
    assert value("square") == score * abs(score)
    assert value("logistic", link_scale=2.0, link_divisor=4) == pytest.approx(
        expit(score / 2), rel=1e-15, abs=0
    )
    assert value("logistic") == pytest.approx(expit(score), rel=1e-15, abs=0)
    single = value("logistic", "float32")
    assert float(np.float32(single)) == single == pytest.approx(expit(score), rel=1e-6, abs=1e-38)
    assert float(np.float32(value("exp", "float32"))) == value("exp", "float32")
    assert value("formula", formula=CALIBRATED) == pytest.approx(expit(2 * score - 1))


def test_probabilities():
    one, several = np.array([[0.25], [900.0]]), np.array([[0.5, -1, 2], [900, 0, 901]])
    for decision, upper in (
        (binary("logistic", link_scale=2.0), expit(2 * one)),
        (binary("probability"), one),
        (binary("formula", formula=CALIBRATED), expit(2 * one - 1)),
    ):
        assert rules.has_probabilities(decision)
        assert rules.probabilities(decision, one) == pytest.approx(np.hstack((1 - upper, upper)))
    halved = {"link_divisor": 2}
    assert rules.probabilities(three("softmax", **halved), several) == pytest.approx(
        softmax(several / 2, 1)
    )
    assert rules.probabilities(three("sigmoids", **halved), several) == pytest.approx(
        expit(several / 2)
    )
    assert rules.probabilities(three("probability"), several) == pytest.approx(several)
    assert not rules.has_probabilities(binary())
    assert not rules.has_probabilities(Decision("regression", link="logistic"))


@pytest.mark.parametrize(
    ("decision", "level", "score"),
    [
        (binary("logistic", link_scale=2.0, upper_at_tie=True), 0.75, math.log(3) / 2),
        (binary("logistic", upper_at_tie=True), 0.5, 0.0),
        (binary("probability"), 0.1, 0.1),
        (binary("probability"), 0.3, 0.3),
        (binary("formula", formula=CLIPPED), 0.25, 0.25),
        (Decision("regression", link="square"), 4.0, 2.0),
    ],
)
def test_the_upper_class_needs_more_than_a_threshold(decision, level, score):
    moved = thresholds.with_threshold(model(decision, rival_leaves=[0.75]), level)
    assert (moved.decision.boundary, moved.body.rival_leaves) == (score, None)
    assert [outcome(moved.decision, own) for own in (score, math.nextafter(score, 9))] == [0, 1]
    assert moved.decision.classes == (decision.classes or ["at most 4", "above 4"])


def test_the_librarys_own_threshold_changes_nothing():
    forest = model(binary("probability", boundary=0.5, cutoff=0.5), rival_leaves=[0.75])
    assert thresholds.with_threshold(forest, 0.5) == forest
    swapped = thresholds.scoring_lower_class(forest)
    assert (swapped.body.leaves, swapped.decision.classes) == ([0.75], ["yes", "no"])
    assert thresholds.with_reject(forest, 1, 1).decision == replace(
        forest.decision, reject=(1.0, 1.0)
    )


@pytest.mark.parametrize(
    ("decision", "option", "said"),
    [
        (three("softmax"), 0.5, "`threshold=` needs a binary"),
        (binary(), 0.5, "states none"),
        (binary("logistic"), 0, "between 0 and 1"),
        (binary("logistic"), 1, "between 0 and 1"),
        (binary("logistic", reject=(0, 1)), 0.5, "has a reject band"),
        (binary("formula", formula=CLIPPED), 0.75, "from 0.25 to 0.75"),
        (binary("formula", formula=CLIPPED), 0.2, "from 0.25 to 0.75"),
        (three(), (0, 1), "`reject=` needs a binary"),
        (binary(), (1, 0), "the lower first"),
        (binary(), (-math.inf, 0), "finite"),
        (binary(), (0, math.inf), "finite"),
    ],
)
def test_a_rule_with_no_meaning_is_refused(decision, option, said):
    with pytest.raises(UsageError, match=said):
        if isinstance(option, tuple):
            thresholds.with_reject(model(decision), *option)
        else:
            thresholds.with_threshold(model(decision), option)


@pytest.mark.parametrize(
    ("decision", "scores", "expected"),
    [
        (binary(boundary=1.0, cutoff=1.0), [5], [Atom(UP, 2)]),
        (binary(boundary=1.0, cutoff=1.0), [-3], [Atom(DOWN, 0)]),
        (binary(reject=(1.0, 11.0)), [7], [Atom(UP, 2), Atom(DOWN, -10)]),
        (three(), [0, 9, 5], [Atom(Direction(1, 0), 1), Atom(Direction(1, 2), 1)]),
    ],
)
def test_a_distance_is_measured_on_the_predicted_side(decision, scores, expected):
    assert [*threshold(decision, *scores, tau=1.0)] == expected
    assert [*threshold(decision, *scores, alpha=0.25)] == expected
    assert meets(threshold(decision, *scores, tau=4.0), *scores)
    with pytest.raises(claims.Infeasible, match=r"only 4 beyond the boundary, not 4\.5"):
        threshold(decision, *scores, tau=4.5)


def test_a_typed_distance_allows_only_for_rounding():
    assert threshold(binary(), 1.0, tau=0.1) == (Atom(UP, Fraction(1, 10)),)
    assert threshold(binary(), 1.0, tau=0.3) == (Atom(UP, Fraction(0.3)),)
    far = binary(boundary=1024.0, cutoff=1024.0)
    for decision, score, step in ((binary(), 1.0, 2**-52), (far, 1025.0, 2**-42)):
        assert threshold(decision, score, tau=1 + step) == (Atom(UP, score),)
        with pytest.raises(claims.Infeasible):
            threshold(decision, score, tau=1 + 3 * step)


@pytest.mark.parametrize(
    ("decision", "scores"),
    [
        *itertools.product([binary("logistic", link_scale=2.0)], [[3.0], [-3.0]]),
        *itertools.product([binary("probability", cutoff=0.5)], [[0.9], [0.1]]),
        *itertools.product([binary("formula", formula=CALIBRATED, cutoff=0.5)], [[3.0], [-3.0]]),
        (three("softmax", link_scale=2.0), [0.0, 3.0, 1.0]),
        (three("sigmoids", link_scale=2.0), [0.0, 3.0, 1.0]),
        (three("probability"), [0.05, 0.9, 0.05]),
    ],
)
def test_a_confidence_is_claimed_and_reported_as_the_probability(decision, scores):
    own, claim = outcome(decision, *scores), threshold(decision, *scores, confidence=0.8)

    def chance(moved):
        return rules.probabilities(decision, np.array([moved]))[0, own]

    for shift in np.linspace(0, 4, 400)[1:] * (1 if own else -1):
        moved = [s - shift if len(scores) == 1 or k == own else s for k, s in enumerate(scores)]
        assert meets(claim, *moved) == (chance(moved) >= 0.8)
    least = {direction: exact(*scores)(direction) for direction in claims.measured(decision, own)}
    stated = claims.guarantee(decision, least)
    assert stated["confidence"] == pytest.approx(chance(scores), rel=1e-12)
    assert stated["mct"] == pytest.approx(scores[0] if len(scores) == 1 else scores[1] - scores[2])
    with pytest.raises(claims.Infeasible, match="own probability is below"):
        threshold(decision, *scores, confidence=chance(scores) + 1e-9)


def test_confidences_that_no_score_or_every_score_has():
    clipped = binary("formula", formula=CLIPPED, cutoff=0.5)
    assert (
        threshold(clipped, 0.9, confidence=0.25) == threshold(clipped, 0.1, confidence=0.25) == ()
    )
    assert threshold(clipped, 0.9, confidence=0.75) == (Atom(UP, 0.75),)
    for decision, wanted, said in (
        (clipped, 0.8, "never reaches"),
        (binary("logistic"), 1, "probability of 1"),
        (binary("logistic", reject=(0, 99)), 0.6, "rejected"),
    ):
        with pytest.raises(claims.Infeasible, match=said):
            threshold(decision, 50.0, confidence=wanted)
    assert claims.guarantee(binary("logistic"), {UP: Fraction(900)})["confidence"] == 1 - 2**-53
    assert claims.guarantee(binary("logistic"), {UP: Fraction(-900)})["confidence"] < 1e-300
    assert threshold(three("probability"), 0, 0, 1, confidence=1) == (Atom(Direction(2, None), 1),)


def test_a_typed_probability_allows_only_for_rounding():
    forest = binary("probability", cutoff=0.5)
    assert meets(threshold(forest, 0.1, confidence=0.8), 0.2)
    assert meets(threshold(forest, 0.9, confidence=0.7), 0.7)
    assert meets(threshold(forest, 0.9, confidence=0.55), Fraction(55, 100))
    assert threshold(forest, 0.75 - 2**-52, confidence=0.75) == (Atom(UP, 0.75 - 2**-52),)
    with pytest.raises(claims.Infeasible):
        threshold(forest, 0.75 - 3 * 2**-53, confidence=0.75)


def test_the_class_stays_in_a_claim_unless_the_threshold_is_safely_beyond_it():
    rounding, (upper,) = problem(binary(), slack=0.5), rules.class_claim(binary(), 1)
    for extra in (Atom(UP, Fraction(1, 2)), Atom(DOWN, Fraction(9))):
        assert claims.with_class(rounding, 1, (extra,)) == (upper, extra)
    assert claims.with_class(rounding, 1, (Atom(UP, Fraction(1)),)) == (Atom(UP, 1),)
    assert claims.beyond(binary(), 1, Fraction(2), strict=True) == (Atom(UP, 2, strict=True),)


@pytest.mark.parametrize("link", ["none", "exp", "square"])
@pytest.mark.parametrize("arithmetic", ["float32", "float64"])
def test_a_band_ends_at_the_last_score_that_is_close(link, arithmetic):
    decision = Decision("regression", link=link)

    def gap(score):
        return abs(
            rules.regression_value(decision, arithmetic, score)
            - rules.regression_value(decision, arithmetic, 2.0)
        )

    low, high = claims.band(problem(decision, arithmetic), "region", 0.5, 2.0, exact(2.0))
    assert (low.direction, high.direction, low.library, high.library) == (UP, DOWN, True, True)
    for end, outward in ((float(low.bound), -9), (-float(high.bound), 9)):
        assert gap(end) <= 0.5 < gap(math.nextafter(end, outward))
    everything = claims.band(problem(decision, arithmetic), "region", 1e30, 2.0, exact(2.0))
    assert meets(everything, 10) and meets(everything, -10)


def test_a_linear_models_band_is_exact_and_holds_its_row():
    third = Fraction(1, 3)
    plain, powered = (
        problem(Decision("regression", link=own), reads_numbers=True) for own in ("none", "square")
    )
    assert claims.band(plain, "region", 1.0, 1 / 3, exact(third)) == (
        Atom(UP, third - 1),
        Atom(DOWN, -third - 1),
    )
    band = claims.band(powered, "region", 0.0, 1 / 3, exact(third))
    assert meets(band, third) and not meets(band, 0.34) and not any(atom.library for atom in band)


def test_an_mct_is_rounded_to_the_safe_side():
    tenth, below = Fraction(1, 10), math.nextafter(0.1, 0)
    regression = Decision("regression")
    assert claims.measured(regression, 0) == [UP, DOWN]
    assert claims.guarantee(binary(), {UP: tenth}) == {"mct": below}
    assert claims.guarantee(binary(), {DOWN: tenth}) == {"mct": -below}
    assert claims.guarantee(regression, {UP: tenth, DOWN: -3 * tenth}) == {
        "mct": [below, math.nextafter(0.3, 1)]
    }


def test_a_float32_softmax_rounds_at_each_step():
    """The reference keeps each step in float32; the third class moves the sum, and so the tie."""
    decision, expf = three("softmax", compares_probabilities=True), np.vectorize(libm("expf"))
    rng = np.random.default_rng(0)
    first = rng.uniform(0.1, 0.9, 600).astype(np.float32)
    rows = np.column_stack(
        (first, np.nextafter(first, np.float32(1)), -rng.random(600, np.float32))
    )
    powers = expf(rows - rows.max(axis=1, keepdims=True)).astype(np.float32)
    total = powers.astype(float).sum(axis=1, keepdims=True).astype(np.float32)
    expected = (powers / total).argmax(axis=1)
    assert set(expected) == {0, 1}
    assert (rules.outcomes(model(decision, "float32"), rows.astype(float)) == expected).all()


def test_sigmoids_tie_in_the_librarys_arithmetic_alone():
    decision = three("sigmoids", compares_probabilities=True)
    assert outcome(decision, 20, 20.5, 0, arithmetic="float32") == 0
    assert outcome(decision, 20, 20.5, 0) == 1


def test_a_float32_link_sets_a_regressions_threshold_and_band():
    decision = Decision("regression", link="exp")
    moved = thresholds.with_threshold(model(decision, "float32"), 4.0).decision
    assert moved.task == "binary"
    assert libm("expf")(moved.cutoff) <= 4 < libm("expf")(math.nextafter(moved.cutoff, 9))
    assert meets(claims.band(problem(decision, "float32"), "region", 0.0, 2.0, exact(2.0)), 2.0)


@pytest.mark.parametrize("link", ["none", "logistic", "exp", "square"])
def test_a_link_as_a_formula(link):
    decision = Decision("regression", link=link, link_divisor=2)
    value = rules.regression_value(decision, "float64", -0.3)
    assert evaluate(rules.link_formula(decision, narrow=False), -0.3) == pytest.approx(
        value, rel=1e-15
    )
    assert evaluate(rules.link_formula(decision, narrow=True), -0.3) == float(
        np.float32(rules.regression_value(decision, "float32", -0.3))
    )
    assert rules.link_formula(Decision("regression"), narrow=True) == []


def test_thresholds_at_their_least():
    assert threshold(binary(boundary=1.0, cutoff=0.5), 5.0, alpha=0.0) == (Atom(UP, 1),)
    nearly = 0.25 + 2**-52
    assert threshold(binary("probability", cutoff=0.5), nearly, confidence=0.75) == (
        Atom(DOWN, -nearly),
    )
    assert claims.edges(Decision("regression"), 0) == {UP: 0, DOWN: 0}
    assert threshold(binary("logistic"), 3.0, confidence=0.75) == (Atom(UP, math.log(3)),)


def test_a_softmax_claim_errs_on_the_confident_side():
    claim = threshold(three("softmax"), 0.0, 3.0, 1.0, confidence=0.8)
    assert 1 / (1 + sum(math.exp(-atom.bound) for atom in claim)) > 0.8


def test_several_classes_mct_is_the_least_lead():
    least = {
        Direction(1, 0): Fraction(5),
        Direction(1, 2): Fraction(4),
        Direction(1, None): Fraction(1),
    }
    assert claims.guarantee(three("sigmoids"), least) == {
        "mct": 4,
        "confidence": pytest.approx(expit(1)),
    }
