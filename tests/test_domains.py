"""What a free feature may be, against brute force over the narrowed domain."""

import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from xgboost import XGBClassifier

import xenc
from solver_answers import statuses
from tiny import Tiny, close

DOMAIN = {
    "f0": {"categories": ["a", "c"]},
    "f1": {"missing": False},
    "f2": {"low": 0.5, "high": 2.5, "integer": True, "missing": False},
    "f3": {"categories": [0, 3]},
}
VALUES = [["a", "c", None], ["a", "b", "c"], [1.0, 2.0], [0.0, 3.0, None], [0.0]]


@pytest.mark.parametrize("solver", ["native", "z3", "highs"])
def test_a_stated_domain(solver, tmp_path):
    for seed in range(1, 12 if solver == "native" else 3, 2):
        tiny = Tiny("categorical", seed, tmp_path)
        tiny.values, model = VALUES, xenc.load(tiny.model, domain={"features": DOMAIN})
        with xenc.Explainer(model, solver) as explainer:
            for row in tiny.random.sample(list(itertools.product(*VALUES)), 4):
                named = tiny.table([row])[0]
                record = explainer.explain(named, order="column", certify=True)
                assert tiny.kept(record) == tiny.deletion(row)
                assert close(record.mct, tiny.mct(row, tiny.agreeing(row, tiny.kept(record))))
                assert (record.widened, record.domain) == (None, model.domain)
                assert xenc.verify(model, record)[0].verdict == "certified"
                for keep, answer in ((record.features, "unsat"), (record.features[1:], "sat")):
                    (tmp_path / "query.smt2").write_text(explainer.query(named, keep))
                    assert not record.features or statuses("z3", tmp_path / "query.smt2") == [
                        answer
                    ]


def test_a_row_outside_the_domain_widens_it(tmp_path):
    for seed in range(8):
        tiny = Tiny("categorical", seed, tmp_path)
        model, row = xenc.load(tiny.model, domain=DOMAIN), ("b", None, 0.0, 3.0, 0.0)
        tiny.values = [list({*own, value}) for own, value in zip(VALUES, row, strict=True)]
        with xenc.Explainer(model) as explainer:
            record = explainer.explain(tiny.table([row]), order="column", certify=True)
        assert record.widened == ["f0", "f1", "f2"]
        assert tiny.kept(record) == tiny.deletion(row)
        assert xenc.verify(model, record)[0].verdict == "certified"


def test_a_domain_from_data_is_in_the_manifest(run):
    pd.read_csv("rows.csv").assign(area=[1, 5, None, 2, 2, 3]).to_csv("seen.csv")
    printed = run("compile", "model.json", "--data", "seen.csv")
    manifest = json.loads(Path("model.xenc/manifest.json").read_text())
    assert manifest["domain"]["area"] == {"low": 1, "high": 5, "integer": True, "missing": True}
    assert manifest["domain"]["radius"]["missing"] is False
    assert manifest["domain_summary"] in printed
    assert manifest["domain_summary"] in run("explain", "model.xenc", "rows.csv")


@pytest.mark.parametrize("estimator", [XGBClassifier(n_estimators=6), LogisticRegression()])
def test_a_one_hot_group_is_one_feature(estimator):
    rng, columns = np.random.default_rng(0), ["is_a", "is_b", "is_c"]
    grid = pd.DataFrame([[*hot, n] for hot in np.eye(3) for n in range(4)], columns=[*columns, "n"])
    table = grid.sample(300, replace=True, random_state=0)
    estimator.fit(table, table.is_b * 4 + table.n + rng.normal(size=300) / 3 > 2.5)
    model = xenc.load(estimator, data=table, domain={"groups": {"kind": {"columns": columns}}})
    truth = estimator.predict(grid).reshape(3, 4)
    with xenc.Explainer(model) as explainer:
        for record in explainer.explain_many(grid, order="column"):
            kind, n = divmod(record.row, 4)
            only_n, only_kind = (len(set(own)) == 1 for own in (truth[:, n], truth[kind]))
            assert record.prediction == truth[kind, n]
            assert record.features == (
                ["n"] if only_n else ["kind"] if only_kind else ["kind", "n"]
            )
        assert "not one-hot" in explainer.explain([1, 1, 0, 2]).message


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"radius": [9, 1]}', "swap"),
        ('{"radius": {"lo": 1}}', "unknown field"),
        ('{"girth": [0, 1]}', "not a feature"),
        ('{"radius": [0, 1], "radius": [0, 2]}', "twice"),
        ('{"radius": {"low": 0.2, "high": 0.8, "integer": true, "missing": false}}', "no value"),
        ('{"radius": [NaN, 1]}', "radius"),
        ('{"radius": [0, 1],}', "line 1"),
    ],
)
def test_a_bad_domain_is_named(run, text, said):
    Path("domain.json").write_text(text)
    message = run("explain", "model.json", "rows.csv", "--domain", "domain.json", status=2)
    assert said in message
    assert "domain.json" in message


def test_a_linear_model_needs_bounds_for_all_but_predict(run):
    Path("open.json").write_text(
        '{"kind": "linear", "features": ["area"], "weights": [1], "bias": -700}'
    )
    assert {
        record["prediction"] for record in run("predict", "open.json", "rows.csv", "--json")
    } == {-1, 1}
    assert "--data" in run("explain", "open.json", "rows.csv", status=2)
    run("explain", "open.json", "rows.csv", "--data", "train.csv")
