"""The worked examples of both papers."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, load_wine
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

import xenc
from tiny import booster

SOLVERS = ["native", "z3", "highs"]
IRIS = ([0.8664049, -1.42027753, 2.18870793, 1.7984087], -0.77064659)
SPINE = ([0.72863148, 1.97781269, 0.85680605, -0.32466632, -3.42937211, 2.43522629], 1.10008469)
SPINE_ROW = [0.25125386, 0.4244373, 0.7214483, 0.20007403, 0.71932466, 0.15363128]


def linear(folder, weights, bias, **fields):
    names = [f"f{index + 1}" for index in range(len(weights))]
    document = {"kind": "linear", "features": names, "weights": weights, "bias": bias, **fields}
    (folder / "linear.json").write_text(json.dumps({**document, "bounds": [[0, 1]] * len(names)}))
    return xenc.load(folder / "linear.json")


def every_reason(explainer, row):
    *records, _ = explainer.enumerate(row)
    return sorted(record.features for record in records if record.kind == "abductive")


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_smaller_weight_can_be_the_reason(solver, tmp_path):
    with xenc.Explainer(linear(tmp_path, [-0.8, 2], 0.05), solver) as explainer:
        record = explainer.explain([0.0526, 0.3])
        assert (record.score, record.mct) == pytest.approx((0.60792, 0.00792))
        assert every_reason(explainer, [0.0526, 0.3]) == [record.features] == [["f1"]]
        assert explainer.check([0.0526, 0.3], ["f2"]).mct == pytest.approx(-0.15)


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_iris_and_vertebral_instances(solver, tmp_path):
    with xenc.Explainer(linear(tmp_path, *IRIS), solver) as explainer:
        row = [0.05555556, 0.05833333, 0.05084746, 0.08333333]
        assert every_reason(explainer, row) == [["f1", "f3", "f4"]]
    with xenc.Explainer(linear(tmp_path, *SPINE, reject=[-0.3334, 0.8396]), solver) as explainer:
        record = explainer.explain(SPINE_ROW, order="column")
        assert (record.prediction, record.features) == ("reject", ["f1", "f2", "f4", "f5", "f6"])
        assert every_reason(explainer, SPINE_ROW) == [
            ["f1", "f2", "f3", "f5", "f6"],
            record.features,
        ]


@pytest.mark.parametrize(
    ("load", "band"), [(load_iris, (-0.0157, 0.0353)), (load_wine, (-0.026, 0.0244))]
)
def test_fit_reject_follows_the_recipe(load, band):
    table, target = load(return_X_y=True)
    table, target = MinMaxScaler().fit_transform(table), np.where(target > 0, 1, -1)
    train, _, known, _ = train_test_split(
        table, target, test_size=0.3, random_state=107, stratify=target
    )
    model = xenc.load(SVC(kernel="linear").fit(train, known)).fit_reject(train, known)
    assert model.reject == pytest.approx(band, abs=1e-4)


def test_a_dear_rejection_gives_a_narrower_band(run):
    table, widths = pd.read_csv("train.csv"), []
    table.assign(y=((table.diagnosis == "benign") ^ (table.index % 9 == 0)) * 1).to_csv(
        "labelled.csv"
    )
    for cost in (0.02, 5):
        words = ("model.json", "labelled.csv", "--target", "y", "--cost", cost, "-o", "band.json")
        (found,) = run("fit-reject", *words, "--json")
        predicted = [
            record["prediction"] for record in run("predict", "band.json", "train.csv", "--json")
        ]
        assert predicted.count("reject") / len(predicted) == pytest.approx(found["rejected"])
        widths.append(found["reject"][1] - found["reject"][0])
    assert widths[0] > widths[1]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("row", "score", "features", "mct", "confidence"),
    [([2, 2, 2.6, 1.1], -5, ["PL", "PW"], -5, 0.9933), ([2, 2, 3.0, 1.9], -3, ["PW"], -3, 0.9526)],
)
def test_the_two_tree_examples(solver, row, score, features, mct, confidence, tmp_path):
    trees = [
        (2, 2.8, True, -3.0, (3, 1.8, True, 3.0, -1.0)),
        (3, 2.2, True, -2.0, (1, 3.0, True, 3.5, 4.0)),
    ]
    document = booster(trees, ["SL", "SW", "PL", "PW"], "binary:logistic", base_score="0.5")
    (tmp_path / "model.json").write_text(json.dumps(document))
    with xenc.Explainer(tmp_path / "model.json", solver) as explainer:
        record = explainer.explain(row)
        assert (record.prediction, record.score, record.features, record.mct) == (
            0,
            score,
            features,
            mct,
        )
        assert record.confidence == pytest.approx(confidence, abs=1e-4)
        assert explainer.explain(row, tau=-score).status == "proved"
        assert explainer.explain(row, tau=1 - score).status == "infeasible"
