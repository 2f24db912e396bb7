"""Every supported estimator, against its own library's `predict`."""

import math
import warnings
from functools import cache

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from sklearn import ensemble, linear_model, preprocessing, svm, tree
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline

import xenc

pytestmark = pytest.mark.filterwarnings("ignore")
COLOURS = ["red", "NA", "blue", "green", "grey"]


@cache
def data(features, target):
    """`features` may name "gaps", "zeros", and "labels", "text" or "codes" for the last column."""
    rng = np.random.default_rng(7)
    frame = pd.DataFrame(
        rng.normal(size=(400, 4)).round(2) * [1, 10, 0.01, 1], columns=["a", "b c", "d", "e"]
    )
    frame["b c"] = frame["b c"].round()
    colour = rng.integers(5, size=400)
    signal = (
        frame["a"] + frame["b c"] / 10 * np.sign(frame["e"]) + colour % 2 + rng.normal(size=400) / 2
    )
    if "zeros" in features:
        frame = frame.mask(rng.random(frame.shape) < 0.15, 0.0)
    frame["colour"] = colour.astype(float)
    if "labels" in features or "text" in features:
        named = pd.Categorical.from_codes(colour, COLOURS, ordered="ordered" in features)
        frame["colour"] = named if "labels" in features else named.astype(object)
    if "gaps" in features:
        frame = frame.mask(rng.random(frame.shape) < 0.1)
    targets = {
        "binary": (signal > 0.4) * 1,
        "multi": np.digitize(signal, [-0.3, 1]),
        "real": np.exp(signal / 3),
    }
    return frame, targets[target]


def boosted(**options):
    kind = (
        xgb.XGBRegressor
        if options.get("objective", "")[:3] in ("reg", "cou")
        else xgb.XGBClassifier
    )
    return kind(**{"n_estimators": 8, "max_depth": 3, "n_jobs": 1, **options})


def light(kind=lgb.LGBMClassifier, **options):
    return kind(n_estimators=8, num_leaves=6, verbose=-1, n_jobs=1, min_data_per_group=5, **options)


def prepared(estimator, encoder=None, scaler=None, **options):
    numbers = make_pipeline(
        SimpleImputer(add_indicator=True), scaler or preprocessing.StandardScaler()
    )
    labels = encoder or preprocessing.OneHotEncoder(handle_unknown="ignore")
    columns = make_column_transformer((numbers, ["a", "b c", "e"]), (labels, ["colour"]), **options)
    return make_pipeline(columns, estimator)


def ordinal():
    encoder = preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    return make_pipeline(SimpleImputer(strategy="most_frequent"), encoder)


FEW = {"n_estimators": 8, "max_depth": 4, "random_state": 0}
SHORT = {"max_iter": 6, "max_depth": 3}
CASES = {
    "xgb": (boosted, "gaps", "binary"),
    "xgb-categories": (lambda: boosted(enable_categorical=True), "gaps labels", "binary"),
    "xgb-codes": (
        lambda: boosted(enable_categorical=True, feature_types=[*"qqqqc"]),
        "array",
        "binary",
    ),
    "xgb-softprob": (boosted, "gaps", "multi"),
    "xgb-softmax": (lambda: boosted(objective="multi:softmax"), "", "multi"),
    "xgb-vector": (lambda: boosted(multi_strategy="multi_output_tree"), "gaps", "multi"),
    "xgb-dart": (lambda: boosted(booster="dart", rate_drop=0.4), "", "binary"),
    "xgb-parallel": (lambda: boosted(num_parallel_tree=2, subsample=0.7), "", "multi"),
    "xgb-pruned": (lambda: boosted(tree_method="exact", gamma=3), "gaps", "binary"),
    "xgb-sentinel": (lambda: boosted(missing=0.0), "zeros", "binary"),
    "xgb-logitraw": (lambda: boosted(objective="binary:logitraw"), "", "binary"),
    "xgb-hinge": (lambda: boosted(objective="binary:hinge"), "", "binary"),
    "xgb-tiny-margins": (
        lambda: boosted(learning_rate=3e-8, base_score=0.5, n_estimators=3),
        "",
        "binary",
    ),
    "xgb-squared": (lambda: boosted(objective="reg:squarederror"), "gaps", "real"),
    "xgb-poisson": (lambda: boosted(objective="count:poisson"), "", "real"),
    "xgb-gamma": (lambda: boosted(objective="reg:gamma"), "", "real"),
    "xgb-logistic": (lambda: boosted(objective="reg:logistic"), "", "binary"),
    "grid-search": (lambda: GridSearchCV(boosted(), {"max_depth": [2, 3]}, cv=2), "", "binary"),
    "lasso-cv": (linear_model.LassoCV, "", "real"),
    "huber": (linear_model.HuberRegressor, "", "real"),
    "sgd-regressor": (linear_model.SGDRegressor, "", "real"),
    "linear-svr": (svm.LinearSVR, "", "real"),
    "ridge-classifier": (linear_model.RidgeClassifierCV, "", "multi"),
    "xgb-linear": (lambda: xgb.XGBClassifier(booster="gblinear", n_jobs=1), "gaps", "binary"),
    "xgb-linear-multi": (lambda: xgb.XGBClassifier(booster="gblinear", n_jobs=1), "gaps", "multi"),
    "lgb": (light, "gaps", "binary"),
    "lgb-never-missing": (light, "zeros", "binary"),
    "lgb-zero-missing": (lambda: light(zero_as_missing=True), "zeros", "binary"),
    "lgb-categories": (light, "gaps labels", "multi"),
    "lgb-ordered": (light, "labels ordered", "binary"),
    "lgb-forest": (
        lambda: light(boosting_type="rf", subsample=0.6, subsample_freq=1),
        "",
        "binary",
    ),
    "lgb-sqrt": (lambda: light(lgb.LGBMRegressor, reg_sqrt=True), "gaps", "real"),
    "lgb-poisson": (lambda: light(lgb.LGBMRegressor, objective="poisson"), "", "real"),
    "tree": (lambda: tree.DecisionTreeClassifier(random_state=0), "gaps", "multi"),
    "tree-real": (lambda: tree.DecisionTreeRegressor(max_depth=5), "", "real"),
    "forest-default": (lambda: ensemble.RandomForestClassifier(random_state=0), "", "binary"),
    "forest-multi": (lambda: ensemble.RandomForestClassifier(10, random_state=0), "gaps", "multi"),
    "forest-shallow": (lambda: ensemble.RandomForestClassifier(**FEW), "gaps", "binary"),
    "forest-real": (lambda: ensemble.RandomForestRegressor(**FEW), "", "real"),
    "extra-trees": (lambda: ensemble.ExtraTreesClassifier(**FEW), "", "multi"),
    "boosting": (lambda: ensemble.GradientBoostingClassifier(**FEW), "", "binary"),
    "boosting-multi": (lambda: ensemble.GradientBoostingClassifier(**FEW), "", "multi"),
    "boosting-real": (lambda: ensemble.GradientBoostingRegressor(**FEW), "", "real"),
    "histogram": (
        lambda: ensemble.HistGradientBoostingClassifier(**SHORT),
        "gaps labels",
        "binary",
    ),
    "histogram-multi": (lambda: ensemble.HistGradientBoostingClassifier(**SHORT), "gaps", "multi"),
    "histogram-real": (
        lambda: ensemble.HistGradientBoostingRegressor(loss="poisson", **SHORT),
        "labels",
        "real",
    ),
    "svc": (lambda: svm.SVC(kernel="linear"), "", "binary"),
    "linear-svc": (svm.LinearSVC, "", "multi"),
    "logistic": (linear_model.LogisticRegression, "", "binary"),
    "logistic-multi": (linear_model.LogisticRegression, "", "multi"),
    "one-vs-rest": (lambda: OneVsRestClassifier(svm.SVC(kernel="linear")), "", "multi"),
    "ridge": (linear_model.Ridge, "", "real"),
    "pipe-logistic": (lambda: prepared(linear_model.LogisticRegression()), "gaps text", "multi"),
    "pipe-sentinel": (
        lambda: make_pipeline(SimpleImputer(missing_values=0), svm.LinearSVC()),
        "zeros",
        "binary",
    ),
    "pipe-sentinel-trees": (
        lambda: make_pipeline(
            SimpleImputer(missing_values=0), preprocessing.RobustScaler(), boosted()
        ),
        "zeros",
        "binary",
    ),
    "pipe-xgb": (lambda: prepared(boosted(), remainder="passthrough"), "gaps text", "binary"),
    "pipe-xgb-sparse": (lambda: prepared(boosted(), sparse_threshold=1), "gaps text", "binary"),
    "pipe-lgb": (
        lambda: prepared(light(), ordinal(), preprocessing.MinMaxScaler(clip=True)),
        "gaps text",
        "binary",
    ),
    "pipe-forest": (
        lambda: prepared(
            ensemble.RandomForestClassifier(**FEW),
            preprocessing.OneHotEncoder(drop="first", max_categories=4),
            preprocessing.MaxAbsScaler(),
        ),
        "gaps text",
        "multi",
    ),
    "pipe-histogram": (
        lambda: prepared(
            ensemble.HistGradientBoostingClassifier(categorical_features=[6], **SHORT),
            preprocessing.OrdinalEncoder(),
        ),
        "gaps text",
        "binary",
    ),
}


def probes(model, frame, rng, count):
    """Rows mixed column by column, with values on and beside the cuts, and missing ones."""
    columns = {}
    for feature, name in zip(model.record.features, frame, strict=True):
        pool = frame[name].sample(count, replace=True, random_state=rng).tolist()
        cuts = [cut for cut in feature.cuts if abs(cut) < 1e30]
        if cuts:
            pool += [
                x for cut in rng.choice(cuts, count) for x in (cut, math.nextafter(cut, -math.inf))
            ]
        if feature.spans is not None:
            pool += [-0.5, 1.5, 77.0] * (count // 20)
        if feature.missing and not model.record.domain:
            pool += [math.nan] * (count // 5)
        columns[name] = [pool[index] for index in rng.integers(len(pool), size=count)]
    return like(frame, columns)


def like(frame, rows):
    return pd.DataFrame(rows, columns=frame.columns).astype(frame.dtypes).fillna(math.nan)


@pytest.mark.parametrize("name", CASES)
def test_the_library_never_contradicts_an_explanation(name, tmp_path):
    make, features, target = CASES[name]
    frame, labels = data(features, target)
    given = (lambda rows: rows.to_numpy()) if "array" in features else (lambda rows: rows)
    estimator = make().fit(given(frame), labels)
    model = xenc.load(estimator)
    if linear := hasattr(model.record.body, "weights"):
        model = xenc.load(estimator, data=frame)
    model.save(tmp_path / "model.json")
    model, rng = xenc.load(tmp_path / "model.json"), np.random.default_rng(0)
    options = {} if model.classes else {"within": 0.15}

    def library(rows):
        return estimator.predict(given(rows))

    def agrees(rows, record):
        if model.classes:
            return library(rows) == record.prediction
        return np.abs(library(rows).astype(float) - record.prediction) <= 0.15 + 1e-9 * linear

    sample = probes(model, frame, rng, 400)
    predicted = [record.prediction for record in model.predict(sample)]
    slack = 1e-12 if linear else 3e-16 * (name == "histogram-real")  # numpy's exp varies by CPU
    assert predicted == pytest.approx(library(sample).tolist(), rel=slack, abs=slack)

    rows = frame.head(5)
    with xenc.Explainer(model) as explainer:
        records = explainer.explain_many(rows, certify=True, jobs=1, **options)
        for (_, row), record in zip(rows.iterrows(), records, strict=True):
            assert record.status == "proved"
            points = like(frame, sample.assign(**{name: row[name] for name in record.features}))
            assert agrees(points, record).all()
            if record.confidence is not None and "logitraw" not in name:
                chances = estimator.predict_proba(given(points))[:, record.prediction]
                assert chances.min() >= record.confidence - 1e-6
            for feature in record.features:
                rest = [other for other in record.features if other != feature]
                witness = explainer.check(row, rest, mct=False, **options).witness
                assert not agrees(like(frame, [witness]), record)[0]
        rules = explainer.explain_many(rows, kind="inflated", certify=True, jobs=1, **options)
    for found in xenc.verify(model, [*records, *rules]):
        assert found.verdict == "certified", found


@pytest.mark.parametrize("suffix", ["json", "ubj"])
def test_early_stopping_follows_the_wrapper_and_otherwise_asks(suffix, tmp_path):
    frame, labels = data("gaps", "binary")
    estimator = boosted(n_estimators=60, learning_rate=1.0, early_stopping_rounds=6)
    estimator.fit(frame[:200], labels[:200], eval_set=[(frame[200:], labels[200:])], verbose=False)
    booster = estimator.get_booster()
    best, every = estimator.predict(frame), booster.predict(xgb.DMatrix(frame)) > 0.5
    assert (best != every).any()
    estimator.save_model(tmp_path / f"wrapper.{suffix}")
    booster.save_model(tmp_path / f"booster.{suffix}")

    def predicted(source, **options):
        return [record.prediction for record in xenc.load(source, **options).predict(frame)]

    assert predicted(estimator) == predicted(tmp_path / f"wrapper.{suffix}") == best.tolist()
    assert (
        predicted(booster)
        == predicted(tmp_path / f"booster.{suffix}", rounds="all")
        == every.tolist()
    )
    with pytest.raises(xenc.UsageError, match="rounds="):
        xenc.load(tmp_path / f"booster.{suffix}")


def test_saved_files_match_their_libraries(tmp_path):
    frame, labels = data("gaps labels zeros", "binary")
    boosted(enable_categorical=True, missing=0.0).fit(frame, labels).save_model(
        tmp_path / "model.ubj"
    )
    estimator = boosted(enable_categorical=True, missing=0.0).fit(frame, labels)
    scores = [
        record.score for record in xenc.load(tmp_path / "model.ubj", missing=0).predict(frame)
    ]
    assert scores == pytest.approx(estimator.predict(frame, output_margin=True), abs=1e-5)

    estimator = light().fit(frame, labels)
    estimator.booster_.save_model(tmp_path / "model.txt")
    frame.to_csv(tmp_path / "rows.csv", index=False)
    scores = [
        record.score for record in xenc.load(tmp_path / "model.txt").predict(tmp_path / "rows.csv")
    ]
    assert scores == pytest.approx(estimator.predict(frame, raw_score=True), abs=1e-12)


@pytest.mark.parametrize("objective", ["rank:ndcg", "rank:map", "rank:pairwise"])
def test_a_ranker_is_a_regression(objective):
    frame, labels = data("", "binary")
    ranker = xgb.XGBRanker(n_estimators=4, objective=objective).fit(frame, labels, group=[20] * 20)
    assert [record.prediction for record in xenc.load(ranker).predict(frame)] == ranker.predict(
        frame
    ).tolist()


def test_importance_order_is_the_librarys():
    estimator = boosted().fit(*data("", "binary"))
    assert (
        np.argsort(xenc.load(estimator).record.importance).tolist()
        == estimator.feature_importances_.argsort().tolist()
    )


def test_a_threshold_on_a_forest_is_exact_at_ties():
    frame, labels = data("", "binary")
    forest = ensemble.RandomForestClassifier(10, random_state=0).fit(frame, labels)
    model, chances = xenc.load(forest, threshold=0.3), forest.predict_proba(frame)[:, 1]
    assert [record.prediction for record in model.predict(frame)] == (chances > 0.3).tolist()
    with xenc.Explainer(model) as explainer:
        records = explainer.explain_many(frame[chances == 0.3], certify=True)
    assert records
    assert all(record.status == "proved" and record.mct <= 0.3 + 1e-15 for record in records)
    assert {found.verdict for found in xenc.verify(model, records)} == {"certified"}


@pytest.mark.parametrize(
    "make",
    [linear_model.LogisticRegression, boosted, lambda: ensemble.RandomForestClassifier(**FEW)],
)
@pytest.mark.parametrize("target", ["binary", "multi"])
def test_confidence_is_met_or_infeasible(make, target):
    frame, labels = data("", target)
    estimator = make().fit(frame, labels)
    with xenc.Explainer(xenc.load(estimator, data=frame)) as explainer:
        records = explainer.explain_many(frame[:40], confidence=0.7, certify=True)
        proved = [record for record in records if record.status == "proved"]
        assert {found.verdict for found in xenc.verify(explainer.model, proved)} == {"certified"}
    feasible = estimator.predict_proba(frame[:40]).max(axis=1) >= 0.7
    assert [record.status for record in records] == np.where(
        feasible, "proved", "infeasible"
    ).tolist()
    assert min(record.confidence for record in proved) >= 0.7 - 1e-12


@pytest.mark.parametrize(
    ("make", "target", "named"),
    [
        (svm.SVC, "binary", "rbf kernel"),
        (lambda: svm.SVC(kernel="linear"), "multi", "votes in pairs"),
        (ensemble.AdaBoostRegressor, "real", "median"),
        (lambda: light(linear_tree=True), "binary", "linear leaves"),
        (
            lambda: boosted(objective="reg:quantileerror", quantile_alpha=[0.1, 0.9]),
            "real",
            "several targets",
        ),
        (
            lambda: make_pipeline(preprocessing.PolynomialFeatures(), boosted()),
            "binary",
            "PolynomialFeatures",
        ),
    ],
)
def test_what_cannot_be_read_exactly_is_refused_by_name(make, target, named):
    with warnings.catch_warnings(action="ignore"):
        estimator = make().fit(*data("", target))
    with pytest.raises(xenc.UnsupportedModelError, match=named):
        xenc.load(estimator)
