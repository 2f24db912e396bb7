"""Recourse on fitted models, judged by their own `predict`, and on numbers that are not whole."""

import itertools
import math

import lightgbm as lgb
import numpy as np
import pytest
import xgboost as xgb
from scipy.optimize import linprog
from sklearn import ensemble, linear_model, preprocessing, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import xenc
from messy import LABELS, NUMBERS, applicants, like
from tiny import Tiny
from xenc_schemas.result import plans_of

pytestmark = pytest.mark.filterwarnings("ignore")


def pipeline(model, *numeric_steps):
    labels = preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    numbers = make_pipeline(SimpleImputer(), *numeric_steps)
    return make_pipeline(make_column_transformer((numbers, NUMBERS), (labels, LABELS)), model)


def logistic(*numeric_steps):
    return pipeline(linear_model.LogisticRegression(max_iter=500), *numeric_steps)


def boosted(kind=xgb.XGBClassifier):
    return pipeline(kind(n_estimators=20, max_depth=3, n_jobs=1))


MODELS = {
    "xgboost": (boosted(), "binary"),
    "xgboost-multi": (boosted(), "multi"),
    "lightgbm": (pipeline(lgb.LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1)), "binary"),
    "forest": (pipeline(ensemble.RandomForestClassifier(10, random_state=0)), "binary"),
    "forest-multi": (pipeline(ensemble.RandomForestClassifier(10, random_state=0)), "multi"),
    "logistic": (logistic(preprocessing.StandardScaler()), "binary"),
    "logistic-multi": (logistic(preprocessing.StandardScaler()), "multi"),
    "clipped": (logistic(preprocessing.MinMaxScaler(clip=True)), "binary"),
    "scorecard": (logistic(preprocessing.KBinsDiscretizer(4, encode="onehot-dense")), "multi"),
    "power": (logistic(preprocessing.PowerTransformer()), "binary"),
    "calibrated": (CalibratedClassifierCV(boosted(), cv=2, ensemble=False), "binary"),
}


def points_in_ranges(plan, rng, count=40):
    """The counterfactual, and others at the ends of its ranges and inside them."""
    points = [plan.witness]
    for _ in range(count):
        points.append(point := dict(plan.witness))
        for name, works in plan.ranges.items():
            options = works.get("categories") or [plan.witness[name]]
            if "low" in works:
                options = [works["low"], works["high"], rng.uniform(works["low"], works["high"])]
            point[name] = options[rng.integers(len(options))]
        point["age"] = round(point["age"])
    return points


@pytest.mark.parametrize(
    "terms",
    [{"count": 2}, {"slack": 0.05, "immutable": "job"}, {"confidence": 0.7, "max_changes": 2}],
    ids=str,
)
@pytest.mark.parametrize("name", MODELS)
def test_the_library_reaches_the_target_throughout_the_ranges(name, terms):
    (frame, targets), (estimator, target) = applicants(), MODELS[name]
    if not hasattr(estimator, "classes_"):
        estimator.fit(frame, targets[target])
    model, rng = xenc.load(estimator, data=frame), np.random.default_rng(0)
    rows = frame[1:2] if name == "power" else frame[:3]  # curves are slow to check
    records = xenc.Explainer(model).explain_many(rows, kind="recourse", certify=True, **terms)
    assert {record.status for record in records} <= {"proved", "infeasible"}
    assert any(record.features for record in records)
    for record in records:
        for plan in plans_of(record):
            points = like(frame, points_in_ranges(plan, rng))
            assert set(estimator.predict(points)) == {plan.target} != {record.prediction}
            chances = estimator.predict_proba(points).max(axis=1)
            assert chances.min() >= terms.get("confidence", 0) - 1e-6
            assert 0 <= plan.cost - plan.lower_bound <= 1e-3 * len(plan.features) + 1e-9
    verdicts = xenc.verify(model, records)
    assert {(own.verdict, own.message) for own in verdicts} == {("certified", None)}


def test_a_regression_reaches_its_threshold():
    frame, targets = applicants()
    estimator = boosted(xgb.XGBRegressor).fit(frame, targets["real"])
    model = xenc.load(estimator, data=frame, threshold=1.5)
    records = xenc.Explainer(model).explain_many(frame[:8], kind="recourse")
    after = estimator.predict(like(frame, [record.witness for record in records]))
    assert ((after > 1.5) != (estimator.predict(frame[:8]) > 1.5)).all()
    with pytest.raises(xenc.UsageError, match="needs `threshold=`"):
        xenc.Explainer(xenc.load(estimator, data=frame)).explain(frame[:1], kind="recourse")


def test_a_rejected_case_is_told_what_would_get_it_decided():
    frame, targets = applicants()
    estimator = pipeline(svm.LinearSVC(), preprocessing.StandardScaler())
    scores = estimator.fit(frame, targets["binary"]).decision_function(frame)
    model = xenc.load(estimator, data=frame, reject=(-0.3, 0.3))
    records = xenc.Explainer(model).explain_many(frame[abs(scores) < 0.3][:10], kind="recourse")
    after = estimator.decision_function(like(frame, [record.witness for record in records]))
    assert {record.prediction for record in records} == {"reject"}
    assert [record.target for record in records] == (after > 0).astype(int).tolist()
    assert (abs(after) > 0.3).all() and len({record.target for record in records}) == 2


def least_by_linear_programs(tiny, row, target, most):
    """One program for each set of features that may change. Its columns are the rises and falls."""
    weights, least = np.array(tiny.weights[:4]), math.inf
    leads = np.delete(weights[:, [target]] - weights, target, axis=1).T
    scores = np.array(tiny.bias) + np.array(row[:4]) @ weights
    for free in itertools.combinations(range(4), most):
        rises = [(0, 2 - row[f] if f in free else 0) for f in range(4)]
        falls = [(0, row[f] if f in free else 0) for f in range(4)]
        room = np.delete(scores[target] - scores, target) - 1e-9
        solved = linprog(np.full(8, 0.5), np.hstack((-leads, leads)), room, bounds=rises + falls)
        least = min(least, solved.fun if solved.success else math.inf)
    return least


@pytest.mark.parametrize("seed", range(6))
def test_real_numbers_match_linear_programs(seed, tmp_path):
    tiny = Tiny("linear-multiclass", seed, tmp_path)
    explainer = xenc.Explainer(tiny.model)
    for _ in range(5):
        row = [round(tiny.random.uniform(0, 2), 3) for _ in range(5)]
        target, most = tiny.random.randrange(3), tiny.random.randint(1, 4)
        record = explainer.explain(
            row, kind="recourse", target=target, max_changes=most, certify=True
        )
        least = math.inf if record.status == "infeasible" else record.lower_bound
        assert least == pytest.approx(least_by_linear_programs(tiny, row, target, most), abs=1e-6)
        assert xenc.verify(tiny.model, [record])[0].verdict == "certified"


def test_a_logarithm_is_followed_to_where_its_slope_meets_another_features():
    """The score is log(a) + b - 4. Raising a pays until 1 / a falls to b's gain for that cost."""
    step = preprocessing.FunctionTransformer(np.log)
    estimator = make_pipeline(
        make_column_transformer((step, [0]), remainder="passthrough"),
        linear_model.LogisticRegression(),
    )
    estimator.fit(np.array([[1.0, 0.0], [11.0, 5.0]]), [0, 1])
    estimator[-1].coef_, estimator[-1].intercept_ = np.array([[1.0, 1.0]]), np.array([-4.0])
    model = xenc.load(estimator, domain={"x0": {"low": 1, "high": 11}, "x1": {"low": 0, "high": 5}})
    record = xenc.Explainer(model).explain([1.0, 0.0], kind="recourse", certify=True)
    least = (2 - 1) / 10 + (4 - math.log(2)) / 5
    assert record.status == "proved" and least - 1e-5 <= record.lower_bound <= least
    assert record.witness["x0"] == pytest.approx(2, abs=0.03)
    assert xenc.verify(model, [record])[0].verdict == "certified"
