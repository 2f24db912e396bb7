"""A condition means what it says, whether it was typed or printed."""

import math
import random

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import xenc
from xenc.conditions import range_words, value_words
from xenc.rules import Names
from xenc_runner.session.rows import Rows
from xenc_schemas.model import Feature
from xenc_schemas.ranges import Range

INF = math.inf
PIECES = [
    *("a", "b", "A", "é", "1", "2.5", "-3", "inf", "True", "", " ", "\n", ",", '"', "'", "|"),
    *("=", "<", ">=", "≤", "and", "AND", "or", "to", "at", "at least", "at most", "missing"),
    *("any number", "any unseen label"),
]
NUMBERS = [-1e300, -2.5, -1e-7, 0.0, 0.1, 1 / 3, 1.0, 7.0, 1e22]


def awkward_texts(rng, count):
    """Later texts often extend earlier ones, which is what makes a reading ambiguous."""
    texts = []
    while len(texts) < count:
        pieces = rng.choices(PIECES, k=rng.randint(1, 3))
        if texts and rng.random() < 0.5:
            pieces.insert(0, rng.choice(texts))
        text = rng.choice(["", " ", " "]).join(pieces)
        if text not in texts:
            texts.append(text)
    return texts


def some_feature(rng, name):
    labels = rng.choice([None, None, awkward_texts(rng, 4), [0, 1, 2**60 + 1], [0.5, 2.0], [False]])
    return Feature(name, categories=labels, other=labels is not None, missing=True)


def some_range(rng, feature):
    missing = rng.random() < 0.4
    if rng.random() < 0.1:
        return Range(categories=(), missing=True)
    if feature.categories is not None:
        listed = tuple(label for label in feature.categories if rng.random() < 0.5)
        return Range(categories=listed, other=not listed or rng.random() < 0.3, missing=missing)
    low, high = sorted(rng.choices(NUMBERS, k=2))
    return Range(rng.choice([low, -INF]), rng.choice([high, INF]), missing=missing)


def test_whatever_is_printed_reads_back_as_itself():
    rng, read = random.Random(0), 0
    for _ in range(1500):
        spelt = awkward_texts(rng, 4)
        features = [some_feature(rng, name) for name in spelt]
        names = Names(features, spelt)
        rule = {index: some_range(rng, feature) for index, feature in enumerate(features)}
        printed = [range_words(spelt[index], allowed) for index, allowed in rule.items()]
        if labels := features[0].categories:
            rule[0] = Range(categories=(rng.choice(labels),))
            printed[0] = value_words(spelt[0], rule[0].categories[0])
        try:
            for typed in (printed, ", ".join(printed), " AND ".join(printed)):
                assert names.rule(typed) == rule, (features, typed)
            read += 1
        except xenc.UsageError as refusal:
            assert "both a feature's name and a condition" in str(refusal), (features, printed)
    assert read > 1490


FEATURES = [
    Feature("x", missing=True),
    Feature("r", categories=["n", "e", "s", "R and D", "<5", "a or b"], other=True, missing=True),
    Feature("size, cm"),
    Feature("p<0.05"),
    Feature("job", categories=["missing", "cook"]),
    Feature("pet", categories=["missing", "cat"], missing=True),
    Feature("code", categories=[1, 2], spans=[(1, 2), (2, 3)], other=True),
    Feature("x=1"),
]
NAMES = Names(FEATURES, [feature.name for feature in FEATURES])


@pytest.mark.parametrize(
    ("typed", "rule"),
    [
        ("x, r", {0: None, 1: None}),
        ("X and r", {0: None, 1: None}),
        ("1 <= x <= 2 or missing", {0: Range(1, 2, missing=True)}),
        ("2 >= x > 1", {0: Range(math.nextafter(1, 2), 2)}),
        ("3 <= x or missing", {0: Range(3, INF, missing=True)}),
        ("x ≤ 2 or missing AND x >= 1", {0: Range(1, 2)}),
        ("x < 1 or missing, x > 2 or missing", {0: Range(categories=(), missing=True)}),
        ("x missing", {0: Range(categories=(), missing=True)}),
        ("x = missing AND x > 1", {0: Range(categories=())}),
        ("x == true", {0: Range(1, 1)}),
        ("r = n|e AND r = e|s", {1: Range(categories=("e",))}),
        ("r n or e or missing", {1: Range(categories=("n", "e"), missing=True)}),
        ("r = n|any unseen label, r = n|e", {1: Range(categories=("n",))}),
        ("r = R and D", {1: Range(categories=("R and D",))}),
        ("r = a or b", {1: Range(categories=("a or b",))}),
        ("r = <5", {1: Range(categories=("<5",))}),
        ('"size, cm" > 1e-400, x', {2: Range(5e-324), 0: None}),
        ('"size, cm >= 1", "size, cm"', {2: None}),
        (["size, cm <= 1"], {2: Range(high=1)}),
        ("0 <= p<0.05 <= 1", {3: Range(0, 1)}),
        ("job = missing", {4: Range(categories=("missing",))}),
        ('pet = "missing"', {5: Range(categories=("missing",))}),
        ("pet = cat or missing", {5: Range(categories=("cat",), missing=True)}),
        ("code = 2.0|7", {6: Range(categories=(2,), other=True)}),
        ({"x": (None, np.float32(2)), "X": [1, INF]}, {0: Range(1, 2)}),
        (
            {"r": ["e", None], "code": 1},
            {1: Range(-INF, INF, ("e",), False, True), 6: Range(categories=(1,))},
        ),
    ],
)
def test_typed_rules(typed, rule):
    assert NAMES.rule(typed) == rule


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("r = e|South", "no label 'South'"),
        ({"r": ["e", "South"]}, "no label 'South'"),
        ({"r": {"categories": ["South"]}}, "no label 'South'"),
        ("y > 1", "'y' is not a feature"),
        ("1 < y <= 2", "'y' is not a feature"),
        ("x > 1 or x < 0", "numeric"),
        ("x != 1", "numeric"),
        ("x = 1|2", "numeric"),
        ("r > 1", "categorical"),
        ("r != n", "categorical"),
        ("pet = cat|missing", "also a label"),
        ("x=1", "double quotes"),
        ({"x": {"low": 1, "hihg": 2}}, "hihg"),
        ({"x": (math.nan, 2)}, "cannot run"),
        ({"x": ("a", "b")}, "malformed"),
        ({"x": 3}, "low, high"),
    ],
)
def test_what_is_unclear_is_refused(typed, said):
    with pytest.raises(xenc.UsageError, match=said):
        NAMES.rule(typed)


def test_the_row_settles_its_own_value_and_its_unseen_label():
    row = Rows([0], np.array([[2.0, 6, 0, 0, 0, 0, 0, 0]]), NAMES.spelt, {(0, 1): "new"}, {})
    assert NAMES.rule("r = new", row) == {1: Range(categories=(), other=True)}
    assert NAMES.rule("x AND x > 1", row) == {0: None}
    with pytest.raises(xenc.UsageError, match="outside the rule"):
        NAMES.rule("x AND x > 5", row)


def test_check_proves_the_rule_that_was_typed():
    rows = pd.DataFrame({"x": [0, 1, 2, 3, np.nan]})
    with xenc.Explainer(DecisionTreeClassifier().fit(rows, [0, 1, 1, 0, 0])) as explainer:
        assert explainer.check({"x": 2.0}, "1 <= x <= 2").sufficient
        assert not explainer.check({"x": 2.0}, "1 <= x <= 2 or missing").sufficient
