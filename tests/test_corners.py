"""Corners where rounding, sentinels, ranges and edited records meet."""

import msgspec
import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import xenc
from solver_answers import statuses
from tiny import Tiny, inside, point_of

GRID = np.array([[a, b, c] for a in range(4) for b in range(4) for c in range(4)], dtype=float)


def test_a_forests_rounded_mean_on_the_edge_of_a_band(tmp_path):
    noisy = GRID.sum(axis=1) + np.random.default_rng(0).normal(size=len(GRID)) * 2 > 4.5
    forest = RandomForestClassifier(10, random_state=0).fit(GRID, noisy)
    chances = forest.predict_proba(GRID)[:, 1]
    decided = np.where(chances > 0.8, 1, np.where(chances < 0.2, 0, -1))
    model = xenc.load(forest, reject=(0.2, 0.8), data=GRID)
    with xenc.Explainer(model) as explainer:
        for row in np.flatnonzero(decided == 0):
            record = explainer.explain(GRID[row], confidence=0.8)
            kept = [model.features.index(name) for name in record.features]
            assert set(decided[(GRID[row, kept] == GRID[:, kept]).all(axis=1)]) == {0}
            (tmp_path / "query.smt2").write_text(explainer.query(GRID[row], ["x0", "x1"]))
            suffices = set(decided[(GRID[row, :2] == GRID[:, :2]).all(axis=1)]) == {0}
            assert statuses("z3", tmp_path / "query.smt2") == ["unsat" if suffices else "sat"]
    assert 0.2 in chances


@pytest.mark.parametrize(("classes", "options"), [(2, {}), (3, {}), (2, {"reject": (0.3, 0.7)})])
def test_forests_with_ties_and_a_few_impure_leaves(classes, options):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        table = np.vstack((GRID, GRID[rng.integers(len(GRID), size=10)]))
        forest = RandomForestClassifier(10, random_state=seed).fit(
            table, rng.integers(classes, size=len(table))
        )
        chances, decided = forest.predict_proba(GRID), forest.predict(GRID)
        if options:
            decided = np.where(chances[:, 1] > 0.7, 1, np.where(chances[:, 1] < 0.3, 0, -1))
        model = xenc.load(forest, data=GRID, **options)
        assert model.problem.body.forest.impure.any()
        with xenc.Explainer(model) as explainer:
            records = explainer.explain_many(GRID, order="column", certify=True, jobs=1)
        for row, record in zip(GRID, records, strict=True):
            kept = [0, 1, 2]
            for feature in range(3):
                rest = [other for other in kept if other != feature]
                kept = (
                    rest
                    if len(set(decided[(row[rest] == GRID[:, rest]).all(axis=1)])) == 1
                    else kept
                )
            assert record.features == [f"x{feature}" for feature in kept]
            covered = chances[(row[kept] == GRID[:, kept]).all(axis=1)]
            assert record.prediction == "reject" or record.confidence == pytest.approx(
                covered[:, record.prediction].min()
            )
        assert {found.verdict for found in xenc.verify(model, records)} == {"certified"}


def test_a_default_forest_on_data_with_conflicting_rows_is_proved():
    table, target = make_classification(400, 14, n_informative=8, random_state=0)
    forest = RandomForestClassifier(random_state=0).fit(
        np.vstack((table, table[:4])), [*target, *(1 - target[:4])]
    )
    with xenc.Explainer(forest) as explainer:
        records = explainer.explain_many(table[10:16], certify=True, jobs=1)
    assert 0.5 in [record.mct for record in records]
    assert {found.verdict for found in xenc.verify(forest, records)} == {"certified"}


def test_a_rule_means_the_same_to_query_check_and_verify(tmp_path):
    refuted = 0
    for seed in (1, 3, 5, 7):
        tiny = Tiny("binary", seed, tmp_path)
        with xenc.Explainer(tiny.model) as explainer:
            for row in tiny.rows(6):
                named, kept = (
                    tiny.table([row])[0],
                    [f for f in tiny.deletion(row) if row[f] is not None],
                )
                rule = {
                    f"f{f}": {"low": row[f] - 0.5, "high": row[f], "missing": f < 2} for f in kept
                }
                record = explainer.check(named, rule)
                (tmp_path / "query.smt2").write_text(explainer.query(named, rule))
                assert statuses("z3", tmp_path / "query.smt2") == [
                    "unsat" if record.sufficient else "sat"
                ]
                if not record.sufficient:
                    refuted += 1
                    assert all(
                        inside(limits, record.witness[name]) for name, limits in rule.items()
                    )
                    assert not tiny.meets(row, point_of(tiny, record.witness))
                repaired = explainer.check(named, rule, repair=True)
                assert xenc.verify(tiny.model, repaired)[0].verdict == "re-solved"
    assert refuted > 5


def test_a_check_that_runs_out_of_time_claims_nothing(tmp_path):
    tiny = Tiny("binary", 1, tmp_path)
    with xenc.Explainer(tiny.model) as explainer:
        record = explainer.check(tiny.table(tiny.rows(1)), [], timeout=1e-9)
    assert (record.status, record.sufficient) == ("unknown", None)
    assert "holds" not in str(record)


@pytest.mark.parametrize("listed", [None, [-3, 1, 5]])
def test_a_linear_models_sentinel_is_not_a_number(listed):
    table = np.array([[-3.0], [-1], [1], [2], [4], [5], [5]])
    pipeline = make_pipeline(SimpleImputer(missing_values=0), LogisticRegression())
    pipeline.fit(table, table[:, 0] > 0)
    model = xenc.load(
        pipeline, domain={"x0": {"low": -3, "high": 5, "integer": True, "categories": listed}}
    )
    with xenc.Explainer(model) as explainer:
        for row in ([-3.0], [5.0]):
            change, rule = (
                explainer.explain(row, kind=kind, certify=True)
                for kind in ("contrastive", "inflated")
            )
            assert pipeline.predict([[change.witness["x0"]]]) != change.prediction
            assert change.witness["x0"] in [0, *(listed or range(-3, 6))]
            covered = np.arange(rule.ranges["x0"]["low"], rule.ranges["x0"]["high"] + 1)
            assert set(pipeline.predict(covered[:, None])) == {rule.prediction}
            assert {found.verdict for found in xenc.verify(model, [change, rule])} == {"certified"}


def test_a_cheapest_set_holds_no_unused_feature(tmp_path):
    for seed in range(12):
        tiny = Tiny("linear-reject", seed, tmp_path)
        with xenc.Explainer(tiny.model) as explainer:
            for row in tiny.rows(5):
                record = explainer.explain(row, kind="minimum", costs={"f0": 1e13})
                assert tiny.kept(record) in tiny.abductive(row)


def _renamed(record):
    record["certificate"]["names"] = ["x1", "x0", "x2"]
    record.update(features=["x1"], ranges={"x1": record["ranges"]["x0"]})


def _hidden_range(record):
    everything = {"low": None, "high": None, "missing": True}
    record.update(certificate=None, ranges={"x0": everything, "X0": record["ranges"]["x0"]})


@pytest.mark.parametrize(
    "edit",
    [
        _renamed,
        _hidden_range,
        lambda record: record["ranges"]["x0"].update(low=2.9),
        lambda record: record.update(certificate=None, domain="stated limits on 1 of 3 features"),
        lambda record: record.update(certificate=None, status="redundant"),
    ],
)
def test_an_edited_record_is_refused(edit):
    model = xenc.load(DecisionTreeClassifier().fit(GRID, GRID[:, 0] > 1))
    with xenc.Explainer(model) as explainer:
        record = msgspec.to_builtins(explainer.explain([3, 0, 0], kind="inflated", certify=True))
    assert xenc.verify(model, record)[0].verdict == "certified"
    edit(record)
    assert xenc.verify(model, record)[0].verdict == "refused"
