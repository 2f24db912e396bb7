"""Thresholds, counterfactuals and solver files stay true at the edges of what they cover."""

import itertools
import json
import math

import highspy
import lightgbm
import numpy as np
import pandas as pd
import pytest
import z3
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBClassifier

import xenc
from tiny import booster


def linear(folder, weights, bounds, **more):
    names = [f"v{index}" for index in range(len(weights))]
    document = {
        "kind": "linear",
        "features": names,
        "weights": weights,
        "bias": 0,
        "bounds": bounds,
    }
    (folder / "linear.json").write_text(json.dumps(document | more))
    return folder / "linear.json"


def read_mps(text, folder):
    (folder / "question.mps").write_text(text)
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    assert highs.readModel(str(folder / "question.mps")) == highspy.HighsStatus.kOk  # none dropped
    highs.run()
    return highs


def is_feasible(text, folder):
    return read_mps(text, folder).getModelStatus().name != "kInfeasible"


def is_satisfiable(text):
    solver = z3.Solver()
    solver.from_string(text)
    return solver.check() == z3.sat


@pytest.mark.parametrize("majority", [0, 1])
@pytest.mark.parametrize("votes", [6, 7, 8, 9, 14, 17, 19])
def test_a_row_meets_its_own_probability_in_either_class(majority, votes):
    size = 10 if votes < 10 else 20
    target = [majority] * votes + [1 - majority] * (size - votes)
    tree = DecisionTreeClassifier().fit(
        [[0.0]] * size + [[1.0]] * 2, [*target, *[1 - majority] * 2]
    )
    explainer = xenc.Explainer(tree)
    record = explainer.explain([0.0], confidence=votes / size, certify=True)
    assert record.status == "proved"
    assert record.confidence == pytest.approx(votes / size, abs=2e-16)
    assert xenc.verify(tree, [record])[0].verdict == "certified"
    assert explainer.explain([0.0], confidence=votes / size + 1e-12).status == "infeasible"


@pytest.mark.parametrize("size", [1e-30, 1, 1e40])
def test_a_band_wider_than_the_targets_needs_no_feature(size):
    tree = DecisionTreeRegressor().fit([[0.0], [1.0]], [0, size])
    explainer = xenc.Explainer(tree)
    for within in (2 * size, 1e37 * size, 1e300):
        assert explainer.explain([0.0], within=within).features == []
    if tree.get_n_leaves() > 1:
        assert explainer.explain([0.0], within=size / 2).features == ["x0"]


def test_a_probability_at_the_threshold_is_the_lower_class(tmp_path):
    path = linear(tmp_path, [1], [[-1, 1]], link="logistic", classes=["no", "yes"])
    assert xenc.load(path).predict([[0.0]])[0].prediction == "yes"
    assert xenc.load(path, threshold=0.5).predict([[0.0]])[0].prediction == "no"


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize(
    "estimator",
    [
        lightgbm.LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1),
        XGBClassifier(n_estimators=10, n_jobs=1),
        RandomForestClassifier(3, random_state=0),
        LogisticRegression(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_counterfactual_works_in_the_tables_own_type(estimator, dtype):
    rng = np.random.default_rng(11)
    table = pd.DataFrame(rng.uniform(0, 40, (300, 3)), columns=list("abc")).astype(dtype)
    estimator.fit(table, table["a"] - table["b"] + rng.normal(0, 12, 300) > 0)
    domain = {name: {"low": -0.5, "high": 40.5, "missing": False} for name in table}
    model, rows = xenc.load(estimator, domain=domain), table[:120]
    explainer = xenc.Explainer(model)
    changes = explainer.explain_many(rows, kind="contrastive", certify=True, jobs=1)
    refutations = [explainer.check(rows[i : i + 1], []) for i in range(20)]
    for records in (changes, refutations):
        witnesses = pd.DataFrame([record.witness for record in records]).astype(dtype)
        assert (estimator.predict(witnesses) != estimator.predict(rows[: len(records)])).all()
    assert {found.verdict for found in xenc.verify(model, changes)} <= {"certified", "re-solved"}


def test_a_change_that_no_whole_number_makes_gives_way_to_one_that_works(tmp_path):
    narrow_dip = (0, 2.25, True, 0.0, (0, 2.75, True, -2.0, 0.0))
    document = booster([narrow_dip, (1, 5.0, True, 1.0, -1.0)], ["a", "b"], "binary:hinge")
    (tmp_path / "model.json").write_text(json.dumps(document))
    explainer, row = xenc.Explainer(tmp_path / "model.json"), pd.DataFrame({"a": [1], "b": [1]})
    assert explainer.explain(row.astype(float), kind="contrastive", order="b").features == ["a"]
    record = explainer.explain(row, kind="contrastive", order="b")
    assert (record.status, record.witness) == ("proved", {"a": 1, "b": 5})
    assert "types can hold" in explainer.explain(row, kind="contrastive", immutable="b").message


def test_a_counterfactual_is_a_short_number():
    ages = pd.DataFrame({"age": np.arange(18.0, 91)})
    fitted = XGBClassifier(n_estimators=2, n_jobs=1).fit(ages, ages["age"] >= 39)
    model = xenc.load(fitted, domain={"age": {"low": 18, "high": 90, "missing": False}})
    assert xenc.Explainer(model).explain([50.0], kind="contrastive").witness == {"age": 38.99}


@pytest.mark.parametrize("seed", range(30))
def test_an_unsatisfiable_query_means_that_the_library_agrees(seed, tmp_path):
    """Forests on conflicting rows tie through fractions, where the library's sums round."""
    rng = np.random.default_rng(seed)
    rows, target = rng.integers(0, 2, (18, 2)).astype(float), [0, 1, *rng.integers(0, 2, 16)]
    forest = RandomForestClassifier(2 + seed % 3, random_state=seed).fit(rows, target)
    explainer, points = xenc.Explainer(forest), np.array([*itertools.product((0.0, 1.0), repeat=2)])
    predicted = forest.predict(points)
    for (row, own), kept in itertools.product(zip(points, predicted, strict=True), ([], [0])):
        if (predicted[(points[:, kept] == row[kept]).all(axis=1)] != own).any():
            names = [f"x{index}" for index in kept]
            assert is_satisfiable(explainer.query(row, names))
            assert is_feasible(explainer.query(row, names, format="mps"), tmp_path)


def test_a_query_says_when_its_answer_settles_less(tmp_path):
    rows = np.random.default_rng(0).normal(size=(90, 2))
    explainer = xenc.Explainer(XGBClassifier(n_estimators=2).fit(rows, np.arange(90) % 3))
    assert "converse can fail" in explainer.query(rows[0], [])
    rival = (explainer.explain(rows[0]).prediction + 1) % 3
    assert "suffice" not in explainer.query(rows[0], [], rival=rival, format="mps")
    assert "converse" not in xenc.Explainer(linear(tmp_path, [1], [[0, 1]])).query([1.0], [])


@pytest.mark.parametrize("reach", [1e-12, 1e-4, 1e12, 1e25])
@pytest.mark.parametrize("size", [1e-11, 1, 1e12])
def test_mps_keeps_every_weight_that_matters(reach, size, tmp_path):
    path = linear(tmp_path, [size, -2 * size / reach], [[0, 3], [0, reach]])
    explainer = xenc.Explainer(path)
    assert is_feasible(explainer.query([1.0, 0.0], ["v0"], format="mps"), tmp_path)
    assert not is_feasible(explainer.query([2.5, 0.0], ["v0"], format="mps"), tmp_path)
    if size == 1:
        highs = read_mps(explainer.query([1.0, 0.0], ["v0"], format="mps", ask="mct"), tmp_path)
        assert highs.getObjectiveValue() == pytest.approx(-1)


def test_mps_keeps_tiny_leaves(tmp_path):
    rows = np.array([*itertools.product((0.0, 1.0), repeat=2)] * 10)
    fitted = RandomForestRegressor(4, random_state=0).fit(rows, rows[:, 0] + 1e-10 * rows[:, 1])
    document = json.loads(xenc.compile(fitted, formats="smt2").files["model.json"])
    document["body"]["leaves"] = [leaf * 1e-11 for leaf in document["body"]["leaves"]]
    (tmp_path / "model.json").write_text(json.dumps(document))
    explainer, asked = xenc.Explainer(tmp_path / "model.json"), {"format": "mps", "side": "high"}
    assert is_feasible(explainer.query([0.0, 0.0], [], within=5e-12, **asked), tmp_path)
    assert not is_feasible(explainer.query([0.0, 0.0], ["x0"], within=5e-12, **asked), tmp_path)


@pytest.mark.parametrize("kind", ["abductive", "minimum", "inflated", "contrastive"])
def test_a_linear_model_stops_at_its_time_limit(kind, tmp_path):
    explainer = xenc.Explainer(linear(tmp_path, [1, 1, 1], [[-1, 1]] * 3))
    record = explainer.explain([1.0, 1.0, 0.5], kind=kind, plain=True, timeout=1e-9)
    assert record.status == "unfinished"
    assert explainer.tradeoff([1.0, 1.0, 0.5], timeout=1e-9)[-1].status == "unfinished"


def test_a_tree_too_deep_for_a_solver_file_is_refused_but_explained(tmp_path):
    depth = 6000
    tests = [{"feature": 0, "right": [cut + 1, depth + 2]} for cut in range(depth)]
    body = {
        "kind": "trees",
        "bias": [0],
        "arithmetic": "float64",
        "tests": tests,
        "roots": [0],
        "outputs": [0],
        "splits": [*range(depth)],
        "left": [~leaf for leaf in range(depth)],
        "right": [*range(1, depth), ~depth],
        "leaves": [math.copysign(1, leaf - 99.5) for leaf in range(depth + 1)],
    }
    document = {
        "format": "xenc-model",
        "version": 1,
        "source": "a chain",
        "importance": [1],
        "features": [{"name": "x", "cuts": [*range(depth)]}],
        "decision": {"task": "binary", "classes": [0, 1]},
    }
    (tmp_path / "model.json").write_text(json.dumps(document | {"body": body}))
    for kind in ("smt2", "mps", "wcnf"):
        with pytest.raises(xenc.UnsupportedModelError, match="6,000 deep"):
            xenc.compile(tmp_path / "model.json", formats=kind)
    assert xenc.Explainer(tmp_path / "model.json").explain([500.0]).features == ["x"]


def test_a_narrow_band_far_from_zero_prints_its_width():
    tree = DecisionTreeRegressor().fit([[0.0], [1.0]], [1e7 + 0.26, 1e7 + 1.06])
    assert "10000000.26 to 10000001.06" in str(xenc.Explainer(tree).explain([0.0], within=1))


def test_verify_takes_numpy_values(tmp_path):
    record = {"features": ["v0"], "values": [np.float64(0.5)], "prediction": np.int64(1)}
    assert xenc.verify(linear(tmp_path, [1], [[-1, 1]]), [record])[0].verdict == "re-solved"
