"""The checker's cells, rounding allowances and bounds, against brute force and worked values."""

import itertools
import math
import random
import tracemalloc
import zlib
from fractions import Fraction

import numpy as np
import pytest
from msgspec.structs import replace

from handmade import BINARY, POSITIVE, ensemble, goes_right, leaf_at, model_of, packed
from xenc_runner.verify.checker import semantics
from xenc_runner.verify.checker.families import family_of, tree_proofs
from xenc_runner.verify.checker.families.tree_proofs import check_proof
from xenc_runner.verify.checker.families.tree_scores import PointScores, Trees
from xenc_runner.verify.checker.semantics import Refusal, Span, Undecided
from xenc_schemas.certificate import Proof
from xenc_schemas.claim import DOWN, UP, Atom, Direction
from xenc_schemas.domain import Limits
from xenc_schemas.model import Decision, Feature, Linear

INF = math.inf
NUMBER = Feature("n", cuts=[1.0, 1.5, 2.0, 3.0], missing=True)  # no whole number is in cell 2
LABEL = Feature("l", categories=["1", "b"], other=True, missing=True)
CODE = Feature("c", categories=[1, 2], spans=[(1.0, 2.0), (2.0, 3.0)])
THREE = Decision("multiclass", [0, 1, 2])
SOFTMAX = replace(THREE, link="softmax", compares_probabilities=True)
LEAD = Atom(Direction(1, 0), Fraction(0), library=True)
SHORT = "a bound in the proof does not reach the threshold"


def test_the_cell_of_a_value():
    assert semantics.point(NUMBER, 1.5) == Span(0b100, 1.5, 1.5)
    assert [semantics.point(LABEL, v).cells for v in ("1", "b", "z", None)] == [1, 2, 4, 8]
    assert [semantics.point(CODE, v).cells for v in (0.9, 1, 1.9, 2, 3)] == [4, 1, 1, 2, 4]
    assert semantics.accepted_cells(CODE) == 0b11
    for feature, label in ((LABEL, 1.0), (CODE, "2"), (Feature("f", categories=[2.0]), "2")):
        with pytest.raises(Refusal, match=r"^a label has the wrong type$"):
            semantics.point(feature, label)


@pytest.mark.parametrize(
    ("feature", "limits", "span"),
    [
        (NUMBER, Limits(), Span(0b111111)),
        (NUMBER, Limits(1.0, 2.0, missing=False), Span(0b1110, 1, 2)),
        (NUMBER, Limits(1.2, 1.2), Span(0b100010, 1.2, 1.2)),
        (NUMBER, Limits(0.5, 2.5, integer=True), Span(0b101010, 1, 2, True)),
        (NUMBER, Limits(integer=True), Span(0b111011, whole=True)),
        (NUMBER, Limits(1.2, 1.8, integer=True), Span(0b100000, 2, 1, True)),
        (NUMBER, Limits(1.0, 3.0, categories=[0, 1, 3, 4]), Span(0b110010, 1, 3)),
        (NUMBER, Limits(categories=[]), Span(0b100000, INF, -INF)),
        (LABEL, Limits(), Span(0b1111)),
        (LABEL, Limits(missing=False), Span(0b111)),
        (LABEL, Limits(categories=["b", "y", "z"]), Span(0b1110)),
        (CODE, Limits(), Span(0b11)),
    ],
)
def test_a_domain(feature, limits, span):
    assert semantics.domain(feature, limits) == span


@pytest.mark.parametrize(
    ("limits", "value", "span"),
    [
        (Limits(1.0, 1.2), None, Span(0b100010, 1, 1.2)),
        (Limits(1.0, 1.2), 3.0, Span(0b11110, 1, 3)),
        (Limits(2.0, 3.0, integer=True), 0.0, Span(0b11011, 0, 3, True)),
        (Limits(1.0, 2.0, integer=True), 1.2, Span(0b1110, 1, 2)),
        (Limits(1.0, 2.0, integer=True), INF, Span(0b11010, 1, INF, True)),
        (Limits(categories=[1, 2]), 3.0, Span(0b11010, 1, 3)),
        (Limits(categories=[0, 3], integer=True), -1.0, Span(0b10001, -1, 3, True)),
    ],
)
def test_a_widened_domain(limits, value, span):
    domain = semantics.domain(NUMBER, replace(limits, missing=False))
    assert semantics.widened(NUMBER, domain, semantics.point(NUMBER, value)) == span


def test_the_numbers_just_beyond_a_range():
    beyond = semantics.just_beyond
    assert beyond(Span(1, -10, 40), Span(1, 0, 32), 0.25, 8) == [(0, -2), (32, 40)]
    assert beyond(Span(1, 0, 9, True), Span(1, 1, 9), 0.25, 8) == [(1, 0)]
    assert beyond(Span(1, 1, 9, True), Span(1, 1, 8), 0.25, 8) == [(8, 9)]
    assert beyond(Span(1), Span(1, 0), 0.5, 0) == [(0, -5e-21)]


@pytest.mark.parametrize(
    ("decision", "outcomes"),
    [
        (replace(BINARY, cutoff=1.0), [0, 0, 1, 1, 1]),
        (replace(BINARY, cutoff=1.0, upper_at_tie=True), [0, 1, 1, 1, 1]),
        (replace(BINARY, reject=(1.0, 3.0)), [0, 2, 2, 2, 1]),
    ],
)
def test_each_score_has_one_binary_outcome(decision, outcomes):
    for score, outcome in itertools.product(range(5), set(outcomes)):
        atoms = semantics.class_atoms(decision, outcome)
        met = all(atom.admits(score if atom.direction == UP else -score) for atom in atoms)
        assert met == (outcome == outcomes[score])
        assert all(atom.library and atom.direction in (UP, DOWN) for atom in atoms)


def test_a_linear_models_least_score_and_sentinel():
    features = [LABEL, Feature("s", missing=True, sentinel=0.0), Feature("unused")]
    constants = [[value, 0.0] for value in (1.0, 2.0, 3.0, -4.0, 0.5, -9.0, 0.0, 0.0)]
    body = Linear([1.0, 0.5], [[0.0, 0.0], [1.0, 0.5], [0.0, 0.0]], constants)
    family = family_of(model_of(features, body, THREE))
    box = [Span(0b110), Span(1, 2, 4), Span(1)]
    assert family.least(box, Direction(0, 1)) == 0.5 + 2 + (0.5 + 1)
    assert family.least(box, DOWN) == -1 - 3 - (0.5 + 4)
    assert family.library_score([Span(8), Span(2), Span(1, 0, 0)]) == 1 - 4 - 9
    for limits, span in (
        (Limits(1.0, 2.0), Span(1, 1, 2)),
        (Limits(1.0, 2.0, integer=True), Span(1, 1, 2, True)),
        (Limits(0.0, 2.0), Span(3, 5e-324, 2)),
        (Limits(-2.0, 0.0), Span(3, -2, -5e-324)),
        (Limits(0.0, 2.0, integer=True), Span(3, 1, 2, True)),
        (Limits(-2.0, 0.0, integer=True), Span(3, -2, -1, True)),
        (Limits(0.0, 0.0), Span(2, 5e-324, -5e-324)),
    ):
        assert family.domain(features[1], replace(limits, missing=False)) == span


def random_tree(rng, leaves, depth=2):
    if depth == 0 or rng.random() < 0.1:
        return rng.choice(leaves)
    runs = rng.choice([[1, 4], [2, 4], [1, 2], [0, 1, 2, 3]])
    return rng.randrange(2), runs, *(random_tree(rng, leaves, depth - 1) for _ in range(2))


@pytest.mark.parametrize("arithmetic", ["float32", "float64"])
def test_library_scores_are_the_librarys_additions_and_within_the_allowance(arithmetic):
    rng, number = random.Random(0), getattr(np, arithmetic)
    for _ in range(20):
        leaves = [float(number(rng.uniform(-1, 1) * 10 ** rng.randint(-2, 2))) for _ in range(9)]
        forest = [random_tree(rng, leaves) for _ in range(8)]
        trees = Trees(THREE, ensemble(forest, leaves[:2], arithmetic, [0, 1] * 4))
        for cells, k in itertools.product(itertools.product(range(4), repeat=2), range(2)):
            own = [leaves[k], *(leaf_at(tree, cells) for tree in forest[k::2])]
            scores = trees.scores([1 << cell for cell in cells])
            assert scores.exact[k] == sum(map(Fraction, own))
            assert scores.library[k] == np.cumsum(own, dtype=number)[-1]
            assert abs(Fraction(scores.library[k]) - scores.exact[k]) <= trees.rounding_error


def stump(left, right):
    return (0, [1, 2], left, right)


TINY = 2.0**-60  # a leaf this fine makes every sum inexact


@pytest.mark.parametrize(
    ("body", "error", "largest"),
    [
        (ensemble([stump(1, 2), 4]), 0, 6),
        (ensemble([stump(TINY, 1), stump(-6, 1)]), 2**-53 + 2**-51, 6 - Fraction(TINY)),
        (ensemble([stump(TINY, 1), 1], [2.0], "float32", divisor=2), (2**-23 + 2**-22) / 2, 2),
        (ensemble([stump(1, 2**23 - 1)], arithmetic="float32"), 0, 2**23 - 1),
        (ensemble([stump(1, 2**23)], arithmetic="float32"), 0.5, 2**23),
        (ensemble([stump(1, 2**24 - 1), 0, 0], arithmetic="float32"), 2, 2**24 - 1),
        (ensemble([stump([TINY, 0], [1, -4]), [1, 1]], [0.0, 0.0], width=2), 3 * 2**-52, 3),
        (ensemble([(0, [1, 2], stump(TINY, 0), stump(0, 4)), -4]), 2**-50, 4),
        (ensemble([[TINY, 1, 0], [0, 1, 1]], [0.0] * 3, outputs=[0, 0], width=3), 3 * 2**-53, 2),
        (ensemble([[TINY, 1, 0]], [0.0, 1.0, 0.0], width=3), 2**-52, 2),
        (ensemble([2**23 + 1, 2**23 + 1], arithmetic="float32"), 1.5, 2**24 + 2),
        (ensemble([0]), 0, 0),
    ],
)
def test_the_allowance_is_half_a_last_place_for_each_addition(body, error, largest):
    trees = Trees(BINARY, body)
    assert trees.rounding_error == error
    assert trees.largest_score == largest + Fraction(error)


def safe_from(trees, atom, **options):
    return Fraction(trees.least_safe(atom, **options), trees.units_per_score)


def test_a_library_atom_must_be_cleared_by_the_allowance():
    step, error = Fraction(TINY), Fraction(2**-53)
    one = Trees(BINARY, ensemble([stump(TINY, 1)]))
    assert safe_from(one, Atom(UP, Fraction(1))) == 1
    assert safe_from(one, Atom(UP, Fraction(1), library=True)) == 1 + error
    assert safe_from(one, Atom(UP, Fraction(1), True, True)) == 1 + error + step

    body = ensemble([stump(TINY, 1), 0], [0.0, 0.0], outputs=[0, 1])
    assert safe_from(Trees(THREE, body), LEAD._replace(library=False)) == 0
    assert safe_from(Trees(THREE, body), LEAD) == 2 * error + step
    halved = replace(SOFTMAX, link_scale=0.5)
    assert safe_from(Trees(halved, body), LEAD) == 2 * error + Fraction(16, 2**52) + step
    single = replace(body, arithmetic="float32")
    assert safe_from(Trees(SOFTMAX, single), LEAD) == Fraction(1 + 8, 2**23) + step
    mean = Trees(THREE, replace(body, divisor=2))
    assert safe_from(mean, LEAD) == error + Fraction(1, 2**53) + step / 2

    votes = Trees(THREE, ensemble([stump(0, 1), 1], [0.0, 0.0], outputs=[0, 1], divisor=2))
    assert safe_from(votes, LEAD) == 0
    assert safe_from(votes, LEAD._replace(strict=True)) == 0.5


def test_a_mean_is_rounded_before_it_is_compared():
    trees = Trees(BINARY, ensemble([stump(TINY, 2 * TINY)], divisor=2))
    step = Fraction(TINY) / 2
    assert safe_from(trees, Atom(UP, Fraction(1), True, True)) == 1 + Fraction(2**-53) + step
    assert safe_from(trees, Atom(UP, Fraction(1), False, True)) == 1 - Fraction(2**-54) + step
    with pytest.raises(Refusal, match=r"^a library atom's bound is not a double$"):
        trees.least_safe(Atom(UP, Fraction(1, 3), library=True))


def test_a_binary_forest_compares_its_two_sums():
    half = Atom(UP, Fraction(1, 2), True, True)
    trees = Trees(BINARY, ensemble([stump(TINY, 0.5)], rival_leaves=[1.0, 0.5]))
    margin = (2 * Fraction(2**-53) + Fraction(TINY) + Fraction(2**-52)) / 2
    assert safe_from(trees, half) == Fraction(1, 2) + margin + Fraction(TINY) / 2
    assert safe_from(trees, half, pure=True) == 0.5 + 2**-20
    assert safe_from(trees, half._replace(strict=False), pure=True) == 0.5
    tie = trees.scores([2])
    assert (trees.meets(half, tie), trees.meets(half._replace(direction=DOWN), tie)) == (
        False,
        True,
    )
    assert trees.meets(half, PointScores([], [0.5, 0.49]))
    whole = Trees(BINARY, ensemble([stump(0, 1)], rival_leaves=[1.0, 0.0]))
    assert safe_from(whole, half._replace(bound=Fraction(1), strict=False)) == 1


def test_which_leaves_are_pure():
    leaves = [1, -1, 2**-20, 2**-21, 2]
    trees = Trees(BINARY, ensemble(leaves))
    assert [trees.is_pure(leaf) for leaf in range(5)] == [True, True, True, False, False]
    trees = Trees(BINARY, ensemble([0.25, 0.25, 0.1], rival_leaves=[0.75, 0.5, 0.9]))
    assert [trees.is_pure(leaf) for leaf in range(3)] == [True, False, False]
    for decision, body in (
        (BINARY, ensemble([1], arithmetic="float32")),
        (BINARY, ensemble([1], [0.1])),
        (SOFTMAX, ensemble([1])),
    ):
        with pytest.raises(Refusal, match=r"^no sum is pure$"):
            Trees(decision, body).least_safe(Atom(UP, Fraction(0)), pure=True)


@pytest.mark.parametrize(("arithmetic", "tied"), [("float32", 1e-8), ("float64", 1e-17)])
def test_probabilities_can_tie_where_scores_do_not(arithmetic, tied):
    def second_wins(decision, lead, base=0.0):
        trees = Trees(decision, ensemble([0], [0.0] * 3, arithmetic))
        return trees.meets(LEAD, PointScores([], [base, base + lead, base - 1]))

    assert second_wins(THREE, tied)
    assert not second_wins(SOFTMAX, tied)
    assert second_wins(SOFTMAX, 100 * tied)
    assert second_wins(SOFTMAX, 1, base=1000.0)
    assert not second_wins(replace(SOFTMAX, link_divisor=100), 100 * tied)


def test_the_softmax_rounds_as_single_precision_does():
    trees = Trees(SOFTMAX, ensemble([0], [0.0] * 3, "float32"))
    found = trees._softmax([0.0, -1.0, -2.0])
    powers = np.exp([0.0, -1.0, -2.0]).astype(np.float32)
    assert found == (powers / np.float32(powers.sum(dtype=float))).tolist()


def refused(trees, box, atom, steps, *prices, grain=-2, **fields):
    proof = replace(Proof(POSITIVE, steps, packed(*prices), grain), **fields)
    try:
        check_proof(trees, box, atom, proof)
    except Refusal as reason:
        return str(reason)
    return None


def priced_bound(forest, box, prices):
    """The bound as docs/certificates.md defines it, for prices in quarters."""
    numbers, collected = itertools.count(), [dict.fromkeys(cells, 0) for cells in box]

    def cheapest(node, reached):
        if not isinstance(node, tuple):
            return Fraction(node)
        split, (feature, runs) = next(numbers), node[:2]
        sides = [[c for c in box[feature] if goes_right(runs, c) == right] for right in (0, 1)]
        paths = []
        for side, cells in enumerate(sides):
            below = cheapest(node[2 + side], reached and cells)
            price = Fraction(prices[2 * split + side], 4) if reached and all(sides) else 0
            for cell in cells:
                collected[feature][cell] += price
            if cells:
                paths.append(below + price)
        return min(paths)

    paid = sum(cheapest(tree, True) for tree in forest)
    return paid - sum(max(own.values()) for own in collected)


def test_a_leaf_proves_its_priced_bound_and_never_more_than_is_true():
    rng, tight = random.Random(1), 0
    for _ in range(150):
        forest = [random_tree(rng, [-1, -0.25, 0, 0.5, 1.75]) for _ in range(3)]
        sign, body = rng.choice([1, -1]), ensemble(forest)
        signed = replace(body, leaves=[sign * leaf for leaf in body.leaves], bias=[sign * 0.5])
        trees, direction = Trees(BINARY, signed), UP if sign > 0 else DOWN
        box = [rng.sample(range(4), rng.randint(1, 4)) for _ in range(2)]
        edges = rng.sample(range(2 * len(body.splits)), 2 * len(body.splits))
        prices = {edge: rng.choice([0, 0, 1, 3]) for edge in edges}
        bound = priced_bound(forest, box, prices) + Fraction(1, 2)
        least = min(sum(leaf_at(t, point) for t in forest) for point in itertools.product(*box))
        masks, leaf = [sum(1 << cell for cell in cells) for cells in box], [-len(prices) - 1]
        listed = {edge: price for edge, price in prices.items() if price}
        assert refused(trees, masks, Atom(direction, bound), [-len(listed) - 1], listed) is None
        assert refused(trees, masks, Atom(direction, Fraction(least + 0.5), True), leaf, prices)
        tight += bound == least + 0.5
    assert tight > 30


OPPOSED = [stump(0, 1), stump(1, 0)]  # the score is always 1, which no single tree shows
ONE = Atom(UP, Fraction(1))


def test_prices_or_branches_close_what_the_trees_alone_cannot():
    trees = Trees(BINARY, ensemble(OPPOSED))
    assert refused(trees, [3], ONE, [-1]) == SHORT
    assert refused(trees, [3], ONE, [-3], {0: 4, 3: 4}) is None
    assert refused(trees, [3], ONE, [-3], {0: 40_000, 3: 40_000}, grain=-16) is None
    assert refused(trees, [3], ONE, [-3], {0: 1, 3: 1}) is None  # a quarter, rounded up to a vote
    assert refused(trees, [3], ONE, [0, -1, -1]) is None
    fine = Trees(BINARY, ensemble([*OPPOSED, (1, [1, 2], 0, 0.25)], [0.125]))
    assert refused(fine, [3, 3], Atom(UP, Fraction(9, 8)), [-3], {0: 1, 3: 1}) is None
    assert refused(fine, [3, 3], Atom(UP, Fraction(9, 8), True), [-3], {0: 1, 3: 1}) == SHORT
    even = Trees(BINARY, ensemble([stump(0, 0.5), stump(0.5, 0)]))
    assert refused(even, [3], Atom(UP, Fraction(1, 2)), [-3], {0: 1, 3: 1}) is None


def test_each_leaf_takes_its_own_prices_in_the_order_of_the_branches():
    trees = Trees(BINARY, ensemble([(1, [1, 2], tree, 1) for tree in OPPOSED]))
    prices = {2: 4, 7: 4}
    assert refused(trees, [3, 3], ONE, [0, -3, -1], prices) is None
    assert refused(trees, [3, 3], ONE, [1, -2, -3], {0: 1}, prices) is None
    assert refused(trees, [3, 3], ONE, [1, -3, -1], prices) == SHORT
    assert refused(trees, [3, 3], ONE, [2, -1, -1]) is None


DECIDED, UNFIT = (
    "a proof branches on a test that is already decided",
    "the multipliers do not fit the steps",
)


@pytest.mark.parametrize(
    ("steps", "fields", "reason"),
    [
        ([], {}, "a branch of the proof is missing"),
        ([0, -1], {}, "a branch of the proof is missing"),
        ([0, -1, -1, -1], {}, "a proof has steps after its last leaf"),
        ([0, 0, -1, -1, -1], {}, DECIDED),
        ([0, -1, 0, -1, -1], {}, DECIDED),
        ([-30_000_002], {}, "a proof is too large"),
        ([-1], {"grain": -200}, "a proof's grain is out of range"),
        ([-1], {"grain": 5000}, "a proof's grain is out of range"),
        ([-2], {}, UNFIT),
        ([-1], {"multipliers": zlib.compress(bytes(6))}, UNFIT),
        ([-1], {"multipliers": packed() + b"x"}, UNFIT),
        ([-1], {"multipliers": packed()[:-1]}, UNFIT),
    ],
)
def test_a_misshapen_proof_is_refused(steps, fields, reason):
    assert refused(Trees(BINARY, ensemble(OPPOSED)), [3], ONE, steps, **fields) == reason


def test_near_the_threshold_the_librarys_additions_decide():
    # In float32, 1 + 2**-30 is 1. So the library's sum is 0 though the exact one is positive.
    trees = Trees(BINARY, ensemble([1, 2.0**-30, -1], arithmetic="float32"))
    assert refused(trees, [1], Atom(UP, Fraction(0), strict=True), [-1]) is None
    assert "breaks the claim" in refused(trees, [1], Atom(UP, Fraction(0), True, True), [-1])
    assert refused(trees, [1], Atom(DOWN, Fraction(0), library=True), [-1]) is None


def test_a_pure_proof_charges_the_leaves_that_can_round():
    def outcome(right, bound, **fields):
        trees = Trees(BINARY, ensemble([stump(1, right), (1, [1, 2], 0, (1, [2, 3], 1, TINY))]))
        return refused(trees, [3, 3], Atom(UP, Fraction(bound), library=True), [-1], **fields)

    assert outcome(1, 1) == SHORT
    assert outcome(1, 1, pure=True) is None
    assert outcome(1.5, 1, pure=True) is None
    assert outcome(1 + 2**-52, 1, pure=True) == SHORT
    assert outcome(1, 1 + 2**-20, pure=True) == SHORT


def test_a_lead_is_proved_from_its_own_two_classes():
    forest = [stump(9, -9), stump(0, 1), stump(2, 2)]
    by_tree = Trees(THREE, ensemble(forest, [0.5, 0.0, 0.0], outputs=[2, 0, 1]))
    together = ensemble([stump([0, 2, 9], [1, 2, -9])], [0.5, 0.0, 0.0], width=3)
    for trees in (by_tree, Trees(THREE, together)):
        assert refused(trees, [3], Atom(LEAD.direction, Fraction(1, 2)), [-1]) is None
        assert refused(trees, [3], Atom(LEAD.direction, Fraction(1)), [-1]) == SHORT


def test_classes_whose_probabilities_may_tie_are_left_undecided():
    def check(lead, atom=LEAD._replace(direction=Direction(0, 1))):  # noqa: B008
        body = ensemble([1 + lead, 1, stump(-1, -2)], [0.0] * 3, "float32", [0, 1, 2])
        check_proof(Trees(SOFTMAX, body), [3], atom, Proof(POSITIVE, [-1], packed()))

    check(0)
    check(9 * 2**-23)
    for lead in (2**-23, 8 * 2**-23):
        with pytest.raises(Undecided, match=r"^two classes' probabilities may tie$"):
            check(lead)


def test_a_proof_may_be_as_large_as_the_limits_and_no_larger(monkeypatch):
    trees, prices = Trees(BINARY, ensemble(OPPOSED)), {0: 0, 3: 0}
    for shift in (0, tree_proofs.MOST_SHIFT):
        assert refused(trees, [3], ONE, [0, -1, -1], grain=shift - trees.bits) is None
    for steps, multipliers in ((3, 2), (2, 2), (3, 1)):
        monkeypatch.setattr(tree_proofs, "MOST_STEPS", steps)
        monkeypatch.setattr(tree_proofs, "MOST_MULTIPLIERS", multipliers)
        expected = None if (steps, multipliers) == (3, 2) else "a proof is too large"
        assert refused(trees, [3], ONE, [0, -3, -1], prices) == expected


def test_multipliers_are_unpacked_no_further_than_the_steps_need():
    trees, huge = Trees(BINARY, ensemble(OPPOSED)), zlib.compress(bytes(4_000_000))
    tracemalloc.start()
    found = refused(trees, [3], ONE, [-1], multipliers=huge)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == UNFIT
    assert peak < 1_000_000
