"""Audits of trained models, judged by the libraries' own predictions."""

import copy
import itertools
import math

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from sklearn import datasets, ensemble, linear_model, preprocessing
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import xenc
from messy import applicants, like

NUMBERS = ["age", "income", "change"]
GRID = pd.DataFrame(
    itertools.product([0.0, 1, 2, 3, math.nan], [0.0, 1, 2, 3], ["a", "b", "c"]),
    columns=["x", "y", "kind"],
).astype({"kind": object})
DOMAIN = {
    "x": {"low": 0, "high": 3, "integer": True},
    "y": {"low": 0, "high": 3, "integer": True, "missing": False},
    "kind": {"categories": ["a", "b", "c"], "missing": False},
}


def on_the_grid(final, classes, seed, steps=()):
    """A pipeline fitted to noisy copies of the grid, which is then its whole domain."""
    rng = np.random.default_rng(seed)
    frame = pd.concat([GRID] * 3, ignore_index=True)
    signal = (
        frame["x"].fillna(1) - frame["y"] + (frame["kind"] == "b") + rng.normal(size=len(frame))
    )
    target = np.digitize(signal, np.quantile(signal, np.arange(1, classes) / classes))
    numbers = make_pipeline(SimpleImputer(), *steps)
    columns = make_column_transformer(
        (numbers, ["x", "y"]), (preprocessing.OneHotEncoder(), ["kind"])
    )
    return make_pipeline(columns, final).fit(frame, target)


def estimators(classes):
    bins = preprocessing.KBinsDiscretizer(3, strategy="uniform", encode="onehot-dense")
    logarithm = preprocessing.FunctionTransformer(np.log1p)
    return [
        on_the_grid(xgb.XGBClassifier(n_estimators=5, max_depth=2, n_jobs=1), classes, 0),
        on_the_grid(lgb.LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1), classes, 1),
        on_the_grid(ensemble.RandomForestClassifier(4, random_state=0), classes, 2),
        on_the_grid(ensemble.ExtraTreesClassifier(6, max_depth=3, random_state=0), classes, 3),
        on_the_grid(linear_model.LogisticRegression(), classes, 4, [logarithm]),
        on_the_grid(linear_model.LogisticRegression(), classes, 5),
        on_the_grid(linear_model.LogisticRegression(), classes, 6, [bins]),
    ]


def predicted(estimator, frame, case):
    return estimator.predict(like(frame, [case]))[0]


def certified(model, against=None, **asked):
    (record,) = xenc.audit(model, against=against, certify=True, **asked)
    (verdict,) = xenc.verify(model, [record], against=against)
    assert verdict.verdict == "certified", verdict.message
    return record


@pytest.mark.parametrize("classes", [2, 3])
def test_two_libraries_are_each_judged_in_their_own_arithmetic(classes):
    fitted = estimators(classes)
    models = [xenc.load(estimator, domain=DOMAIN) for estimator in fitted]
    labels, statuses = [estimator.predict(GRID) for estimator in fitted], set()
    conditions = {None: GRID["y"] >= 0, "x >= 2, y <= 1": (GRID["x"] >= 2) & (GRID["y"] <= 1)}
    for own in range(len(fitted)):
        other = (own + 1) % len(fitted)
        for when, meets in conditions.items():
            record = certified(models[own], models[other], when=when, rows=GRID)
            differing = np.flatnonzero(meets & (labels[own] != labels[other])).tolist()
            assert record.failing_rows == differing
            record = certified(models[own], models[other], when=when)
            assert record.status == ("refuted" if differing else "proved")
            statuses.add(record.status)
            if differing:
                assert predicted(fitted[own], GRID, record.witness) == record.prediction
                assert predicted(fitted[other], GRID, record.witness) == record.other_prediction
            record = certified(models[own], when=when, ignores="kind")
            groups = GRID[meets].assign(label=labels[own][meets]).groupby(["x", "y"], dropna=False)
            assert (record.status == "proved") == (groups["label"].nunique() == 1).all()
    assert statuses == {"proved", "refuted"}


@pytest.mark.parametrize(
    "estimator",
    [
        xgb.XGBClassifier(n_estimators=40, max_depth=6, monotone_constraints=(0, 1, -1), n_jobs=1),
        lgb.LGBMRegressor(
            n_estimators=40,
            monotone_constraints=[0, 1, -1],
            min_child_samples=3,
            verbose=-1,
            n_jobs=1,
        ),
        ensemble.HistGradientBoostingClassifier(max_iter=20, monotonic_cst=[0, 1, -1]),
        ensemble.RandomForestClassifier(10, monotonic_cst=[0, 1, -1], random_state=0),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_a_monotone_constraint_is_proved(estimator):
    frame, targets = applicants(blanks=False)
    model = xenc.load(estimator.fit(frame[NUMBERS], targets["binary"]))
    for asked in ({"increasing": "income"}, {"decreasing": "change"}):
        record = certified(model, **asked)
        assert (record.status, record.worst) == ("proved", 0)
    (record,) = xenc.audit(model, increasing="change")
    assert record.status == "refuted" and record.other["change"] > record.witness["change"]
    score = getattr(estimator, "predict_proba", estimator.predict)
    before, after = score(like(frame[NUMBERS], [record.witness, record.other])).reshape(2, -1)[
        :, -1
    ]
    assert after < before


def test_a_feature_that_training_never_saw_is_ignored():
    frame, targets = applicants()
    columns = make_column_transformer((SimpleImputer(), NUMBERS))
    for final in (xgb.XGBClassifier(n_estimators=20, n_jobs=1), linear_model.LogisticRegression()):
        model = xenc.load(make_pipeline(columns, final).fit(frame, targets["binary"]), data=frame)
        for asked in ({"ignores": "job,noise"}, {"increasing": "noise"}):
            record = certified(model, **asked)
            assert (record.status, record.worst) == ("proved", 0)
        assert certified(model, ignores="job,age").status == "refuted"


def test_a_model_equals_its_saved_copy_with_no_search(tmp_path):
    frame, targets = applicants()
    estimator = xgb.XGBClassifier(n_estimators=60, n_jobs=1).fit(frame[NUMBERS], targets["multi"])
    estimator.save_model(tmp_path / "library.json")
    xenc.load(estimator).save(tmp_path / "own.json")
    for name in ("library.json", "own.json"):
        record = certified(estimator, tmp_path / name, effort=1e-6, solver="absent")
        assert (record.status, record.worst) == ("proved", 0)


def test_one_changed_leaf_is_found_and_only_there():
    frame, targets = applicants(blanks=False)
    old = ensemble.GradientBoostingClassifier(n_estimators=30, random_state=0)
    old.fit(frame[NUMBERS], targets["binary"])
    new = copy.deepcopy(old)
    tree = new.estimators_[-1, 0].tree_
    leaf = np.flatnonzero(tree.children_left < 0)[0]
    tree.value[leaf] += 100
    record = certified(new, old)
    assert record.status == "refuted" and record.worst == pytest.approx(10)
    case = like(frame[NUMBERS], [record.witness])
    assert new.predict(case) != old.predict(case)
    assert certified(new, old, within=10.01).status == "proved"
    elsewhere = f"{NUMBERS[tree.feature[0]]} >= {tree.threshold[0] + 0.01}"
    assert certified(new, old, when=elsewhere).status == "proved"


def test_a_multiple_of_a_linear_model_predicts_alike():
    frame, targets = applicants(blanks=False)
    one = linear_model.LogisticRegression().fit(frame[NUMBERS], targets["binary"])
    twice = copy.deepcopy(one)
    twice.coef_, twice.intercept_ = 2 * one.coef_, 2 * one.intercept_
    model = xenc.load(one, data=frame)
    assert certified(model, twice).status == "proved"
    twice.intercept_ = twice.intercept_ + 1e-6
    record = certified(model, twice)
    case = like(frame[NUMBERS], [record.witness])
    assert record.status == "refuted" and one.predict(case) != twice.predict(case)


def test_two_wide_linear_models_that_barely_differ_are_told_apart():
    table, target = datasets.make_classification(400, 120, random_state=0)
    old, new = (linear_model.LogisticRegression(C=C).fit(table, target) for C in (1, 1.001))
    record = certified(xenc.load(new, data=table), old, effort=300)
    case = [list(record.witness.values())]
    assert new.predict(case) != old.predict(case)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_confidence_is_the_librarys_own_probability(classes):
    for estimator in estimators(classes)[::2]:
        model, meets = xenc.load(estimator, domain=DOMAIN), (GRID["x"] == 0) & (GRID["y"] >= 2)
        least = estimator.predict_proba(GRID[meets])[:, 0].min()
        is_class = (estimator.predict(GRID[meets]) == 0).all()
        for confidence in (least - 1e-4, min(least + 1e-4, 1)):
            asked = {"when": "x = 0, y >= 2", "then": 0, "confidence": confidence, "certify": True}
            (record,) = xenc.audit(model, **asked)
            assert (record.status == "proved") == (is_class and confidence <= least)
            assert xenc.verify(model, [record])[0].verdict in ("certified", "re-solved")


def test_an_ordered_category_can_be_raised():
    estimator = estimators(2)[5]
    weights = dict(zip("abc", estimator[-1].coef_[0, 2:], strict=True))
    order = sorted(weights, key=weights.get)
    model = xenc.load(estimator, domain=DOMAIN | {"kind": {"order": order}})
    assert certified(model, increasing="kind").status == "proved"
    record = certified(model, decreasing="kind")
    assert (record.witness["kind"], record.other["kind"]) == (order[0], order[-1])
    assert record.worst == pytest.approx(np.ptp(list(weights.values())))
    with pytest.raises(xenc.UsageError, match="order"):
        xenc.audit(xenc.load(estimator, domain=DOMAIN), increasing="kind")


@pytest.mark.parametrize("limit", [{"effort": 0.01}, {"effort": 0.3}, {"timeout": 1e-4}], ids=str)
def test_a_limit_leaves_true_bounds(limit):
    frame, targets = applicants()
    estimator = xgb.XGBClassifier(n_estimators=60, max_depth=5, min_child_weight=0, n_jobs=1)
    model = xenc.load(estimator.fit(frame[[*NUMBERS, "noise"]], targets["binary"]))
    (whole,) = xenc.audit(model, ignores="noise", effort=math.inf)
    (short,) = xenc.audit(model, ignores="noise", within=whole.worst + 0.01, **limit)
    assert whole.worst_bound is None and short.status == "unfinished"
    assert short.worst <= whole.worst < short.worst_bound
    assert "limit was reached" in short.message


@pytest.mark.parametrize("low", [-1, 0], ids=["at the bound", "beyond the bound"])
def test_a_sentinel_of_one_model_is_a_number_to_the_other(low):
    frame = pd.DataFrame({"x": [-1.0, 0, 1, 2, 3] * 8})
    target = (frame["x"] >= 1).astype(int)
    imputing = make_pipeline(
        SimpleImputer(missing_values=-1), linear_model.LogisticRegression(C=99)
    )
    tree = ensemble.RandomForestClassifier(3, random_state=0).fit(frame, target)
    imputing.fit(frame[frame["x"] >= 0], target[frame["x"] >= 0])
    whole = {"high": 3, "integer": True}
    models = [
        xenc.load(imputing, domain={"x": whole | {"low": low}}),
        xenc.load(tree, domain={"x": whole | {"low": -1, "missing": False}}),
    ]
    differing = np.flatnonzero(imputing.predict(frame) != tree.predict(frame)).tolist()
    assert differing == list(range(0, 40, 5))
    for own, other in (models, models[::-1]):
        assert certified(own, other).witness == {"x": -1}
        assert certified(own, other, rows=frame).failing_rows == differing
        assert certified(own, other, when="x >= 0").status == "proved"


@pytest.mark.parametrize("sentinel", [-9.0, 0.0, 3.0])
def test_borrowed_bounds_hold_the_sentinel(sentinel):
    frame = pd.DataFrame({"x": [sentinel, 0, 1, 2, 3] * 4})
    is_missing = frame["x"] == sentinel
    imputer = SimpleImputer(missing_values=sentinel, add_indicator=True)
    imputing = make_pipeline(imputer, linear_model.LinearRegression())
    imputing.fit(frame, frame["x"] + 9 * is_missing)
    plain = linear_model.LinearRegression().fit(frame, frame["x"])
    models = [xenc.load(imputing, data=frame), xenc.load(plain)]
    for own, other in (models, models[::-1]):
        record = certified(own, other, within=1, rows=frame)
        assert record.witness == {"x": sentinel} and record.worst == pytest.approx(9)
        assert record.failing_rows == np.flatnonzero(is_missing).tolist()


def test_a_verdict_says_when_only_the_certificate_limits_the_other_model():
    frame = pd.DataFrame({"x": [0.0, 1, 2, 3] * 8})
    own, other = (
        ensemble.RandomForestClassifier(3, random_state=0).fit(frame, frame["x"] > cut)
        for cut in (1, 2)
    )
    model = xenc.load(own)
    narrow = xenc.load(other, domain={"x": {"low": 0, "high": 1, "missing": False}})
    records = xenc.audit(model, against=narrow, certify=True)
    assert records.proved and not xenc.audit(model, against=other).proved
    assert xenc.verify(model, records, against=narrow)[0].message is None
    assert "only over its own domain" in xenc.verify(model, records, against=other)[0].message


@pytest.mark.parametrize("objective", ["reg:squarederror", "count:poisson"])
def test_a_record_says_when_scores_are_not_predictions(objective):
    frame = GRID[["y"]]
    fitted = xgb.XGBRegressor(objective=objective, n_estimators=3).fit(frame, 1 + 100 * frame["y"])
    (record,) = xenc.audit(fitted, ignores="y", within=1000)
    is_same = record.worst == pytest.approx(np.ptp(fitted.predict(frame)), rel=1e-4)
    assert is_same == ("not in the prediction's units" not in (record.message or ""))
