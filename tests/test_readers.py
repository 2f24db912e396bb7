"""Every supported estimator, against its own library's `predict`."""

import math
import subprocess
import sys
import warnings
from functools import cache

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
import xgboost as xgb
from sklearn import ensemble, linear_model, preprocessing, svm, tree
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline

import xenc
from xenc_encoder.readers import sklearn_trees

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
    return kind(
        **{"n_estimators": 8, "max_depth": 3, "n_jobs": 1, "tree_method": "hist", **options}
    )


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


def agrees(estimator, rows, given=None, **options):
    records = xenc.load(estimator, **options).predict(rows if given is None else given)
    assert [record.prediction for record in records] == estimator.predict(rows).tolist()


@pytest.mark.parametrize("wrap", [lambda inner: GridSearchCV(inner, {}, cv=2), make_pipeline])
def test_sparse_zeros_are_missing_to_xgboost_inside_any_wrapper(wrap):
    frame, labels = data("zeros text", "binary")
    agrees(prepared(wrap(boosted()), sparse_threshold=1).fit(frame, labels), frame)


def test_a_zero_that_an_imputer_stores_in_a_sparse_matrix_is_present():
    frame, _ = data("gaps zeros text", "binary")
    encoder = (preprocessing.OneHotEncoder(), ["colour"])
    steps = make_column_transformer(encoder, remainder="passthrough", sparse_threshold=1)
    estimator = make_pipeline(steps, SimpleImputer(strategy="constant"), boosted())
    agrees(estimator.fit(frame, frame["a"].isna()), frame)


def test_none_is_a_category_of_its_own_to_histogram_boosting():
    colours = np.random.default_rng(0).choice(["red", "blue", None], 300).tolist()
    rows = pl.DataFrame({"colour": pl.Series(colours, dtype=pl.Categorical)})
    estimator = ensemble.HistGradientBoostingClassifier(categorical_features=[0], **SHORT)
    estimator.fit(rows, [colour is None for colour in colours])
    agrees(
        estimator, pl.DataFrame({"colour": pl.Series([None, "red", "pink"], dtype=pl.Categorical)})
    )


def test_an_imputer_fitted_on_float32_fills_in_float32():
    frame, _ = data("gaps", "binary")
    estimator = make_pipeline(SimpleImputer(), preprocessing.StandardScaler(), boosted())
    agrees(estimator.fit((frame + 5).astype("f4"), frame["a"].isna()), frame + 5)


def test_lightgbm_labels_go_to_their_own_column_or_the_table_is_asked_for(tmp_path):
    rng = np.random.default_rng(0)
    band, branch = rng.integers(1, 5, 400), rng.integers(0, 4, 400)
    rows = pd.DataFrame({"band": pd.Categorical(band, ordered=True), "branch": branch})
    estimator = light().fit(rows, (band > 2) ^ (branch == 1), categorical_feature=["branch"])
    rows.to_csv(tmp_path / "rows.csv", index=False)
    with pytest.raises(xenc.UnsupportedModelError, match="`data=`"):
        xenc.load(estimator)
    for table in (rows, tmp_path / "rows.csv"):
        agrees(estimator, rows, tmp_path / "rows.csv", data=table)


@pytest.mark.parametrize(
    "make", [linear_model.RidgeClassifier, lambda: OneVsRestClassifier(svm.LinearSVC()), boosted]
)
def test_a_multilabel_model_is_refused(make):
    frame, _ = data("", "binary")
    with pytest.raises(xenc.UnsupportedModelError, match="several targets"):
        xenc.load(make().fit(frame, (frame[["a", "d", "e"]] > 0).to_numpy() * 1))


def test_a_tie_between_one_vs_rest_classes_follows_the_installed_version():
    frame, labels = data("", "multi")
    estimator = OneVsRestClassifier(svm.LinearSVC(fit_intercept=False)).fit(frame, labels)
    model = xenc.load(estimator, data=frame)
    with xenc.Explainer(model) as explainer:
        record = explainer.explain(frame[:1] * 0, certify=True)
    assert record.prediction == estimator.predict(frame[:1] * 0)[0]
    assert xenc.verify(model, [record])[0].verdict == "certified"


@pytest.mark.skipif(
    "multi_class" not in linear_model.LogisticRegression().get_params(),
    reason="scikit-learn 1.8 has no multi_class; the oldest libraries' run covers it",
)
def test_the_links_of_older_logistic_regressions():
    frame, labels = data("", "binary")
    doubled = linear_model.LogisticRegression(multi_class="multinomial").fit(frame, labels)
    chances = [record.probability for record in xenc.load(doubled).predict(frame)]
    assert chances == pytest.approx(doubled.predict_proba(frame).max(axis=1))
    normalised = linear_model.LogisticRegression(multi_class="ovr").fit(*data("", "multi"))
    assert xenc.load(normalised).predict(frame)[0].probability is None


def test_an_older_library_is_refused_by_name(monkeypatch):
    estimator = tree.DecisionTreeClassifier().fit(*data("", "binary"))
    monkeypatch.setattr(sklearn, "__version__", "1.5.2")
    with pytest.raises(
        xenc.UnsupportedModelError, match=r"scikit-learn 1\.5\.2 is older than 1\.6"
    ):
        xenc.load(estimator)


@pytest.mark.parametrize(
    "name", ["forest-shallow", "boosting", "histogram-multi", "pipe-xgb", "lgb"]
)
@pytest.mark.parametrize("number", [math.inf, -math.inf, 1e39, 3.4028235e38])
def test_a_row_is_an_error_just_where_its_library_raises(name, number):
    make, features, target = CASES[name]
    frame, labels = data(features, target)
    estimator, row = make().fit(frame, labels), frame[:1].assign(a=number)
    try:
        expected = estimator.predict(row)[0]
    except ValueError:
        expected = None
    (record,) = xenc.load(estimator).predict(row)
    assert (record.prediction, record.status == "error") == (expected, expected is None)


@pytest.mark.parametrize("name", ["forest-shallow", "boosting-real", "pipe-forest"])
def test_the_loading_check_catches_a_cut_that_is_one_double_off(name, monkeypatch):
    make, features, target = CASES[name]
    estimator, exact = make().fit(*data(features, target)), sklearn_trees.float32_cuts
    monkeypatch.setattr(
        sklearn_trees, "float32_cuts", lambda *a, **k: np.nextafter(exact(*a, **k), np.inf)
    )
    with pytest.raises(xenc.UnsupportedModelError, match=r"would misread.*for the row \{'a': "):
        xenc.load(estimator)


@pytest.mark.parametrize(
    ("method", "altered", "what"),
    [
        ("predict", lambda found: 1 - found, "class"),
        ("predict_proba", lambda found: found**1.01, "probabilities"),
        ("decision_function", lambda found: found + 1e-4, "score"),
    ],
)
def test_the_loading_check_catches_an_altered_estimator(method, altered, what):
    estimator = linear_model.LogisticRegression().fit(*data("", "binary"))
    original = getattr(estimator, method)
    setattr(estimator, method, lambda rows: altered(original(rows)))
    with pytest.raises(xenc.UnsupportedModelError, match=f"gives the {what}"):
        xenc.load(estimator)


def test_loading_a_live_estimator_needs_no_compiled_code():
    script = """
import sys, xenc
from sklearn.tree import DecisionTreeClassifier
xenc.load(DecisionTreeClassifier().fit([[0], [1]], [0, 1]))
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


def test_a_lightgbm_file_is_truncated_only_if_it_lacks_part_of_a_tree(tmp_path):
    frame, labels = data("", "binary")
    estimator = light().fit(frame, labels)
    text, path = estimator.booster_.model_to_string(), tmp_path / "model.txt"
    for last in ("\nend of trees", "\nparameters:", "\nend of parameters"):
        path.write_text(text[: text.index(last)])
        predicted = [record.prediction for record in xenc.load(path).predict(frame)]
        assert predicted == estimator.predict(frame).tolist()
    for last in ("Tree=7", "shrinkage"):
        path.write_text(text[: text.rindex(last)])
        with pytest.raises(xenc.ModelError, match="truncated"):
            xenc.load(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\0\0\0?" + bytes(132) + b"\6" + bytes(7) + b"gbtree\xff", "XGBoost's old binary"),
        (b"CBM1" + bytes(20), "CatBoost's binary"),
        (b"\x89HDF\r\n\x1a\n" + bytes(20), "a binary file in no format"),
    ],
)
def test_a_binary_file_is_named_for_what_it_is(content, cause, tmp_path):
    (tmp_path / "model.bin").write_bytes(content)
    with pytest.raises(xenc.UnsupportedModelError, match=cause):
        xenc.load(tmp_path / "model.bin")


def test_a_single_expectile_is_a_plain_regression(tmp_path):
    """XGBoost 3.3 writes it just as it writes a squared error, under another name."""
    frame, target = data("", "real")
    estimator, path = boosted(objective="reg:squarederror").fit(frame, target), tmp_path / "m.json"
    estimator.save_model(path)
    path.write_text(path.read_text().replace("reg:squarederror", "reg:expectileerror"))
    predicted = [record.prediction for record in xenc.load(path).predict(frame)]
    assert predicted == estimator.predict(frame).tolist()
