"""Given the best evidence, the checker accepts just the true records; each guard has a case."""

import itertools
import math
from fractions import Fraction

import pytest
from msgspec.structs import replace

from handmade import (
    BINARY,
    POSITIVE,
    certified,
    edited,
    ensemble,
    exact_score,
    model_of,
    refusal,
)
from xenc_runner.verify.checker.record import OTHER_MODEL, Checker
from xenc_schemas.certificate import Proof, StatedAtom
from xenc_schemas.domain import Limits
from xenc_schemas.model import Decision, Feature, Linear

FEATURES = [
    Feature("my a", cuts=[1.0, 2.0, 3.0], missing=True),
    Feature("c", categories=["x", "y"], other=True, missing=True),
    Feature("b", cuts=[1.0]),
]
VALUES = [[0.5, 1.5, 2.5, 3.5, None], ["x", "y", "new", None], [0.0, 1.0]]  # one for each cell
EVERY = [range(len(values)) for values in VALUES]
TREES = [
    (0, [1, 5], -3, (0, [3, 4], (0, [2, 3], 1, 2), -3)),
    (1, [1, 2], (1, [3, 4], 0.5, 0), -2.25),
    (2, [1, 3], 0, 0.5),
]
MODEL = model_of(FEATURES, ensemble(TREES), replace(BINARY, link="logistic"))
ROW, CELLS = [1.5, "x", 0.0], (1, 0, 0)
BELOW_2, BELOW_3 = math.nextafter(2, 0), math.nextafter(3, 0)
SUITS, BREAKS = "its fields do not suit its kind", "a point that the reason covers breaks the claim"


def holding(cells, kept):
    return [[cells[f]] if f in kept else EVERY[f] for f in range(3)]


def suffices(box):
    return all(exact_score(TREES, point) > 0 for point in itertools.product(*box))


def subsets(items):
    return [list(own) for n in range(len(items) + 1) for own in itertools.combinations(items, n)]


def record_at(cells, kept, boxes, **fields):
    row = [VALUES[f][cell] for f, cell in enumerate(cells)]
    return certified(MODEL, row, kept, boxes, score=float(exact_score(TREES, cells)), **fields)


def test_a_reason_is_accepted_if_and_only_if_sufficient_and_minimal():
    accepted = 0
    for cells, kept in itertools.product(itertools.product(*EVERY), subsets(range(3))):
        spare = any(suffices(holding(cells, set(kept) - {f})) for f in kept)
        true = suffices(holding(cells, kept)) and not spare
        record = record_at(cells, kept, [holding(cells, kept)])
        assert (refusal(MODEL, record) is None) == true, (cells, kept)
        accepted += true
    assert accepted > 10


def change(free, target, **fields):
    boxes = [holding(CELLS, set(range(3)) - set(free) | {f}) for f in free]
    witness = {feature.name: own for feature, own in zip(FEATURES, target, strict=True)}
    return record_at(CELLS, free, boxes, kind="contrastive", witness=witness, **fields)


def test_a_counterfactual_is_accepted_if_and_only_if_true_and_minimal():
    accepted = 0
    for free, target in itertools.product(subsets(range(3)), itertools.product(*EVERY)):
        fixed = set(range(3)) - set(free)
        true = all(target[f] == CELLS[f] for f in fixed) and exact_score(TREES, target) <= 0
        true = true and all(suffices(holding(CELLS, fixed | {f})) for f in free)
        record = change(free, [VALUES[f][cell] for f, cell in enumerate(target)])
        assert (refusal(MODEL, record) is None) == true, (free, target)
        accepted += true
    assert accepted == 3


def rule(a_cells, c_cells, cells=CELLS):
    numbers = [cell for cell in a_cells if cell < 4]
    a = {"categories": [], "other": False}
    if numbers:
        a = {"low": [None, 1.0, 2.0, 3.0][numbers[0]]}
        a["high"] = [math.nextafter(1, 0), BELOW_2, BELOW_3, None][numbers[-1]]
    c = {"categories": [VALUES[1][cell] for cell in c_cells if cell < 2], "other": 2 in c_cells}
    ranges = {"my a": a | {"missing": 4 in a_cells}, "c": c | {"missing": 3 in c_cells}}
    return record_at(cells, [0, 1], [[a_cells, c_cells, EVERY[2]]], kind="inflated", ranges=ranges)


@pytest.mark.parametrize("cells", [CELLS, (4, 2, 0)])
def test_only_the_largest_true_rule_is_accepted(cells):
    runs = [list(range(start, end)) for start in range(4) for end in range(start + 1, 5)]
    intervals = [*runs, *([*run, 4] for run in runs), [4]]
    accepted = [
        (a, c)
        for a, c in itertools.product(intervals, subsets(range(4))[1:])
        if refusal(MODEL, rule(a, c, cells)) is None
    ]
    assert accepted == [([1, 2, 4], [0, 2, 3])]


FLOOR = StatedAtom(0, None, "3/2")
REASON = record_at(
    CELLS,
    [0, 1],
    [holding(CELLS, [0, 1])],
    floors=[FLOOR],
    mct=1.5,
    probability=1 / (1 + math.exp(-1.5)),
    confidence=1 / (1 + math.exp(-1.5)),
)
CLASS_PROOF, FLOOR_PROOF = REASON.certificate.proofs[0]
RULE, CHANGE = rule([1, 2, 4], [0, 2, 3]), change([1], [1.5, "y", 0.0])
COMMON = {"features", "values", "widened", "prediction", "score", "probability", "claim"}
COMMON |= {"status", "kind", "certificate"}
OF_REASONS = COMMON | {"sufficient", "minimal", "mct", "confidence"}


@pytest.mark.parametrize(
    ("record", "fields"),
    [
        (REASON, OF_REASONS),
        (edited(REASON, kind="minimum", sufficient=True, minimal=True), OF_REASONS),
        (edited(REASON, {"proofs": [[FLOOR_PROOF]]}, confidence=None), OF_REASONS),
        (edited(REASON, {"names": ["My_A", "c", "b"]}, features=["My_A", "c"]), OF_REASONS),
        (edited(REASON, {"names": ["MyA", "c", "b"]}, features=["MyA", "c"]), OF_REASONS),
        (edited(REASON, probability=REASON.probability * (1 + 5e-10)), OF_REASONS),
        (RULE, OF_REASONS | {"ranges"}),
        (CHANGE, COMMON | {"witness", "minimal"}),
    ],
)
def test_the_checker_says_which_fields_it_proved(record, fields):
    assert Checker(MODEL).check(record, record.certificate) == fields


def claiming(record, *atoms):
    return edited(record, {"claim": list(atoms)}, claim=list(atoms))


def proving(*proofs, **fields):
    return edited(REASON, {"proofs": [list(proofs)]}, **fields)


def ranging(name, **ends):
    return edited(RULE, ranges=RULE.ranges | {name: RULE.ranges[name] | ends})


def weaker(atom):
    return replace(FLOOR_PROOF, atom=atom)


UNPROVED, NAMES = "only a proved record has a certificate", "its names are not the model's"
NO_OUTPUT, NO_MCT = "an atom names no output", "nothing proves its MCT"
UNCOVERED, ORDER = "no proof covers the claim", "its features are repeated or out of order"
ELSEWHERE = "its counterfactual leaves the domain or changes another feature"
FALSE_RECORDS = [
    (edited(REASON, {"model": "0" * 64}), OTHER_MODEL),
    (edited(REASON, {"domain": {"b": Limits(0, 1)}}), "its domain is not the model's"),
    (edited(REASON, status="unfinished"), UNPROVED),
    (edited(REASON, sufficient=False), UNPROVED),
    (edited(REASON, minimal=False), UNPROVED),
    (edited(REASON, {"names": ["c", "my a", "b"]}), NAMES),
    (edited(REASON, {"names": ["my a", "c", "salary"]}), NAMES),
    (edited(REASON, features=["c", "my a"], values=["x", 1.5]), ORDER),
    (edited(REASON, features=["my a", "c", "c"], values=[1.5, "x", "x"]), ORDER),
    (edited(REASON, values=[1.6, "x"]), "its values are not the row's"),
    (edited(REASON, widened=["b"]), "`widened` is not where the row leaves the domain"),
    (edited(REASON, {"row": [1.5, "x", None]}), "the model refuses its 'b'"),
    (edited(REASON, {"row": [1.5, "x", "nan"]}), "a value is NaN"),
    (edited(REASON, prediction=0), "its prediction is not the model's"),
    (edited(REASON, prediction="reject"), "its prediction is not one of the classes"),
    (edited(REASON, score=1.5 + 1e-10), "its score is not the row's"),
    (edited(REASON, score=[1.5, 1.5]), "its score is not the row's"),
    (edited(REASON, score=None), "its score is not the row's"),
    (edited(REASON, probability=REASON.probability + 1e-8), "its probability is not the row's"),
    (edited(REASON, confidence=REASON.confidence + 1e-11), "its confidence is not the one proved"),
    (edited(REASON, mct=math.nextafter(1.5, 2)), "its MCT is not the one proved"),
    (edited(REASON, mct=2.0, confidence=None), "its MCT is not the one proved"),
    (edited(REASON, mct=None), "its MCT is not the one proved"),
    (edited(REASON, claim=[FLOOR]), "its claim is not the record's"),
    (edited(REASON, {"claim": [FLOOR]}), "its claim is not the record's"),
    (claiming(REASON, StatedAtom(0, None, "1", library=True)), "its claim has another class"),
    (claiming(REASON, StatedAtom(0, None, "2")), "the row itself misses the claim"),
    (claiming(REASON, StatedAtom(1, None, "0")), NO_OUTPUT),
    (claiming(REASON, StatedAtom(-1, None, "0")), NO_OUTPUT),
    (claiming(REASON, StatedAtom(0, 0, "0")), NO_OUTPUT),
    (edited(REASON, ranges=RULE.ranges), SUITS),
    (edited(REASON, witness=CHANGE.witness), SUITS),
    (proving(), UNCOVERED),
    (proving(weaker(StatedAtom(0, None, "0"))), UNCOVERED),
    (proving(weaker(StatedAtom(None, 0, "-9"))), UNCOVERED),
    (proving(weaker(StatedAtom(0, None, "1", library=True))), "a proof is of another class"),
    (proving(weaker(StatedAtom(0, None, "2"))), BREAKS),
    (claiming(proving(CLASS_PROOF), StatedAtom(0, None, "0")), UNCOVERED),
    (proving(CLASS_PROOF), NO_MCT),
    (proving(weaker(StatedAtom(0, None, "1"))), NO_MCT),
    (edited(REASON, {"witnesses": [[0, 0, 0], [1, 1, 0]]}), NO_MCT),
    (edited(REASON, {"witnesses": [[0, 0, 0], [1, 1, 0], [1, 0, 1]]}, mct=2.0), NO_MCT),
    (edited(REASON, {"witnesses": [[0, 0, 0], [0, 1, 0]]}), "nothing shows that 'c' is needed"),
    (edited(REASON, {"witnesses": [[5, 0, 0]]}), "a witness is in no cell"),
    (edited(REASON, {"witnesses": [[-1, 0, 0]]}), "a witness is in no cell"),
    (edited(RULE, ranges=None), "its ranges are not its features'"),
    (rule([2, 4], [0, 2, 3]), "a range leaves out the row"),
    (rule([1, 4], [0, 2, 3]), "nothing shows that the range of 'my a' is maximal"),
    (ranging("my a", high=2.999999), "a range is not maximal"),
    (ranging("my a", low=1.000001), "a range is not maximal"),
    (ranging("my a", categories=[1.5]), "a number has categories"),
    (ranging("my a", categories=[], other=True), "a number has categories"),
    (edited(RULE, ranges=RULE.ranges | {"c": {"low": 0.0}}), "a category has bounds"),
    (edited(CHANGE, ranges={"c": RULE.ranges["c"]}), SUITS),
    (edited(CHANGE, mct=1.0), "a contrastive record has no MCT"),
    (edited(CHANGE, confidence=0.9), "a contrastive record has no MCT"),
    (
        edited(CHANGE, witness=CHANGE.witness | {"C": "x"}),
        "its counterfactual needs one value a feature",
    ),
    (change([1], [1.6, "y", 0.0]), ELSEWHERE),
    (change([1], [1.5, "new", 0.0]), "its counterfactual does not overturn the claim"),
    (change([1, 2], [1.5, "y", 0.5]), BREAKS),
]


@pytest.mark.parametrize(("record", "reason"), FALSE_RECORDS)
def test_each_guard_refuses_with_its_reason(record, reason):
    assert refusal(MODEL, record) == reason


@pytest.mark.parametrize(
    "record",
    [
        edited(REASON, features=["my a", "d"]),
        edited(REASON, {"row": [1.5, "x"]}),
        edited(REASON, {"names": ["my a", "c"]}),
        edited(REASON, {"witnesses": [[0, 0]]}),
        edited(REASON, {"proofs": []}),
        edited(CHANGE, {"proofs": []}),
        proving(Proof(POSITIVE, [-1], b"not zlib")),
    ],
)
def test_a_part_of_the_wrong_size_is_malformed(record):
    assert refusal(MODEL, record).startswith(
        ("it is malformed (ValueError: ", "it is malformed (error")
    )


def test_a_range_may_stop_a_float32_short_of_its_edge():
    assert refusal(MODEL, ranging("my a", high=2.9999998)) is None


def test_names_for_unnamed_columns_must_be_new_and_distinct():
    def refused(names, model):
        record = certified(model, ROW, [0, 1], [holding(CELLS, [0, 1])], score=1.5)
        return refusal(model, edited(record, {"names": names}, features=names[:2]))

    unnamed = replace(MODEL, named=False)
    assert refused(["p", "q", "b"], unnamed) is None
    assert refused(["p", "B", "r"], unnamed) == NAMES
    assert refused(["p", "q", "q"], unnamed) == "it repeats a name"
    twins = replace(MODEL, features=[*FEATURES[:2], replace(FEATURES[2], name="C")])
    assert refused(["my a", "c", "C"], twins) is None
    assert refused(["my a", "C", "c"], twins) == NAMES


def test_a_row_outside_the_domain_widens_it_and_must_say_so():
    model = replace(MODEL, domain={"my a": Limits(2.0, 2.5, missing=False)})
    record = certified(model, ROW, [1], [[[1, 2], [0], EVERY[2]]], score=1.5, widened=["my a"])
    assert refusal(model, record) is None
    assert "`widened`" in refusal(model, edited(record, widened=None))
    boxes = [[[1], [0], [0]]]
    outside = {"my a": 0.5, "c": "x", "b": 0.0}
    record = certified(model, ROW, [0], boxes, score=1.5, widened=["my a"], kind="contrastive")
    assert refusal(model, edited(record, witness=outside)) == ELSEWHERE


def test_a_rule_reaches_only_as_far_as_the_domain():
    model = replace(MODEL, domain={"my a": Limits(0.0, 2.0, integer=True, missing=False)})
    for high, reason in ((2.0, None), (9.0, None), (1.0, "is maximal")):
        ranges = RULE.ranges | {"my a": {"low": 1.0, "high": high, "missing": False}}
        box = [[1, 2], [0, 2, 3], EVERY[2]]
        record = certified(model, [1.0, "x", 0.0], [0, 1], [box], score=1.5, kind="inflated")
        found = refusal(model, edited(record, ranges=ranges))
        assert found is None if reason is None else reason in found


def constant(decision, scores, claim, floors, **fields):
    """A model whose scores never vary, and its one record."""
    body = ensemble([list(scores)], [0.0] * len(scores), width=len(scores))
    model = model_of([Feature("a")], body, decision)
    score = scores[0] if len(scores) == 1 else list(scores)
    floors = [StatedAtom(plus, minus, str(Fraction(bound))) for plus, minus, bound in floors]
    return model, certified(model, [0.0], [], [[[0]]], claim, floors, score=score, **fields)


NEGATIVE = StatedAtom(None, 0, "0", library=True)
BAND = [StatedAtom(0, None, "-1", library=True), StatedAtom(None, 0, "-1", library=True)]
MIDDLE = [StatedAtom(1, 0, "0", True, True), StatedAtom(1, 2, "0", False, True)]
BOTH_SIDES, THREE = [(0, None, -0.5), (None, 0, 0.5)], Decision("multiclass", [0, 1, 2])


@pytest.mark.parametrize(
    ("decision", "scores", "claim", "floors", "prediction", "mct", "chance"),
    [
        (
            replace(BINARY, link="logistic", link_scale=2.0),
            [-0.5],
            [NEGATIVE],
            BOTH_SIDES,
            0,
            -0.5,
            1 / (1 + math.exp(-1)),
        ),
        (
            replace(BINARY, link="probability", cutoff=0.5),
            [0.25],
            [replace(NEGATIVE, bound="-1/2")],
            [(None, 0, -0.25)],
            0,
            0.25,
            0.75,
        ),
        (replace(BINARY, link="probability"), [0.75], [POSITIVE], [(0, None, 0.75)], 1, 0.75, 0.75),
        (
            replace(THREE, link="softmax"),
            [0.0, 2.0, 1.0],
            MIDDLE,
            [(1, 0, 2), (1, 2, 1)],
            1,
            1.0,
            1 / (1 + math.exp(-1) + math.exp(-2)),
        ),
        (
            replace(THREE, link="probability"),
            [0.125, 0.5, 0.375],
            MIDDLE,
            [(1, 0, 0.375), (1, 2, 0.125), (1, None, 0.5)],
            1,
            0.125,
            0.5,
        ),
        (
            replace(BINARY, link="logistic", reject=(-1.0, 1.0)),
            [-0.5],
            BAND,
            BOTH_SIDES,
            "reject",
            [-0.5, -0.5],
            None,
        ),
        (BINARY, [-0.5], [NEGATIVE], BOTH_SIDES, 0, -0.5, None),
    ],
)
def test_the_figures_of_each_decision_rule(
    decision, scores, claim, floors, prediction, mct, chance
):
    model, record = constant(decision, scores, claim, floors, prediction=prediction, mct=mct)
    assert refusal(model, edited(record, probability=chance, confidence=chance)) is None
    for field in ("probability", "confidence"):
        found = refusal(model, edited(record, **{field: (chance or 0.6) + 1e-6}))
        assert found == "there is no probability" if chance is None else field in found
    assert "MCT" in refusal(model, edited(record, mct=[-0.5, -0.6]))


def test_an_mct_is_rounded_to_the_safe_side():
    third = Fraction(1, 3)
    for cutoff, claim, floor, prediction, mct, unsafe in (
        (0.0, POSITIVE, StatedAtom(0, None, "1/3"), 1, 1 / 3, math.nextafter(1 / 3, 1)),
        (
            1.0,
            replace(NEGATIVE, bound="-1"),
            StatedAtom(None, 0, "-1/3"),
            0,
            math.nextafter(1 / 3, 1),
            1 / 3,
        ),
    ):
        assert (mct < third) == (prediction == 1)
        model = model_of([Feature("a")], ensemble([1], divisor=3), replace(BINARY, cutoff=cutoff))
        record = certified(model, [0.0], [], [[[0]]], [claim], [floor], score=1 / 3)
        assert refusal(model, edited(record, prediction=prediction, mct=mct)) is None
        assert "MCT" in refusal(model, edited(record, prediction=prediction, mct=unsafe))


@pytest.mark.parametrize(
    ("link", "value", "error"),
    [("none", -0.25, 1e-15), ("exp", math.exp(-0.25), 1e-6), ("square", -0.0625, 1e-6)],
)
def test_a_regression_states_its_value_and_both_sides(link, value, error):
    decision = Decision("regression", link=link, link_divisor=2)
    model, record = constant(decision, [-0.5], BAND, BOTH_SIDES, mct=[-0.5, -0.5])
    record = edited(record, claim=BAND, prediction=value * (1 + error / 100))
    assert refusal(model, record) is None
    wrong = edited(record, prediction=value * (1 + error))
    assert refusal(model, wrong) == "its prediction is not the model's"
    assert refusal(model, claiming(record, BAND[0])) == "a regression's claim needs both sides"


def linear(domain, feature, constants=None):
    """2a - b + 1, with b from 0 to 4."""
    body = Linear([1.0], [[2.0], [-1.0]], constants)
    return model_of([feature, Feature("b")], body, domain={"a": domain, "b": Limits(0.0, 4.0)})


def linear_rule(model, low, high, missing=False):
    ranges = {"a": {"low": low, "high": high, "missing": missing}}
    record = certified(model, [4.0, 1.0], [0], [None], score=8.0, kind="inflated", ranges=ranges)
    return refusal(model, record)


def test_a_linear_reason_is_judged_at_its_worst_corner():
    model = linear(Limits(-10.0, 10.0), Feature("a"))
    floors = [StatedAtom(0, None, "1")]
    record = certified(model, [2.0, 1.0], [0], [None], floors=floors, score=4.0, mct=1.0)
    assert refusal(model, record) is None
    assert refusal(model, certified(model, [1.5, 1.0], [0], [None], score=3.0)) == BREAKS
    assert "'b' is needed" in refusal(
        model, certified(model, [2.0, 1.0], [0, 1], [None], score=4.0)
    )
    floors = [StatedAtom(0, None, "2")]
    assert (
        refusal(model, certified(model, [2.0, 1.0], [0], [None], floors=floors, score=4.0))
        == BREAKS
    )
    assert linear_rule(model, 1.5001, 10.0) is None
    assert linear_rule(model, 1.5, 10.0) == BREAKS
    assert "is maximal" in linear_rule(model, 1.5003, 10.0)
    assert "is maximal" in linear_rule(model, 1.5001, 9.0)


def test_a_linear_range_treats_the_sentinel_as_missing():
    feature, whole = Feature("a", missing=True, sentinel=6.0), Limits(0.0, 9.0, integer=True)
    harmful = linear(whole, feature, [[0.0], [-5.0], [0.0], [0.0]])
    assert linear_rule(harmful, 2.0, 5.0) is None
    assert linear_rule(harmful, 2.0, 9.0) == "a range holds a sentinel"
    assert linear_rule(harmful, 2.0, 6.0) == "a range holds a sentinel"
    assert linear_rule(harmful, 2.0, 9.0, missing=True) == BREAKS
    harmless = linear(whole, feature, [[0.0], [5.0], [0.0], [0.0]])
    assert linear_rule(harmless, 2.0, 9.0, missing=True) is None
    assert "is maximal" in linear_rule(harmless, 2.0, 5.0, missing=True)
    assert refusal(harmless, certified(harmless, [6.0, 1.0], [0], [None], score=5.0)) is None


def test_a_linear_range_must_reach_its_upper_limit_too():
    model = linear(Limits(-10.0, 0.0), Feature("a"))
    model = replace(model, body=replace(model.body, weights=[[-2.0], [-1.0]]))
    for high, maximal in ((-1.50001, True), (-1.6, False)):
        ranges = {"a": {"low": -10.0, "high": high, "missing": False}}
        record = certified(model, [-4.0, 1.0], [0], [None], score=8.0, kind="inflated")
        found = refusal(model, edited(record, ranges=ranges))
        assert found is None if maximal else "is maximal" in found


def test_an_exact_proof_may_just_reach_the_class():
    record = proving(weaker(replace(POSITIVE, library=False)), mct=None, confidence=None)
    assert refusal(MODEL, record) is None


def test_an_mct_needs_an_exact_proof_in_its_own_direction():
    at_tie = replace(BINARY, cutoff=0.5, upper_at_tie=True)
    claim = [StatedAtom(0, None, "1/2", library=True)]
    assert refusal(*constant(at_tie, [0.5], claim, [], mct=0.5)) == NO_MCT
    claim, floors = [replace(NEGATIVE, bound="-1")], [(0, None, 0.5)]
    case = constant(replace(BINARY, cutoff=1.0), [0.5], claim, floors, prediction=0, mct=0.5)
    assert refusal(*case) == NO_MCT


def one_feature_rule(good_cells, value, cell, allowed):
    feature = Feature("a", cuts=[0.001 * step for step in range(1, 7)], missing=True)
    model = model_of([feature], ensemble([(0, good_cells, -1, 1)]))
    record = certified(model, [value], [0], [[[cell]]], score=1.0, kind="inflated")
    return refusal(model, edited(record, ranges={"a": allowed}))


def test_a_range_answers_only_for_the_cells_beside_it():
    stripes, allowed = [1, 2, 3, 4, 5, 6], {"low": 0.003, "high": math.nextafter(0.004, 0)}
    assert one_feature_rule(stripes, 0.0035, 3, allowed) is None
    short = allowed | {"high": 0.00399999}
    assert one_feature_rule(stripes, 0.0035, 3, short) == "a range is not maximal"
    assert one_feature_rule(stripes, 0.0035, 3, allowed | {"high": 0.0039999995}) is None
    assert one_feature_rule([7, 8], None, 7, {"categories": [], "missing": True}) is None
