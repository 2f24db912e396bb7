"""Pipelines, wrappers and models as risk teams deploy them, each judged by its own `predict`."""

import json
import math
import subprocess
import sys
from functools import cache

import catboost
import category_encoders as contrib
import imblearn
import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from sklearn import ensemble, feature_selection, linear_model, preprocessing, svm, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer

import xenc
from conftest import ROOT
from messy import (
    LABELS,
    NUMBERS,
    applicants,
    assert_same_predictions,
    edge_rows,
    like,
    saved_and_reloaded,
)

pytestmark = pytest.mark.filterwarnings("ignore")
FEW = {"n_estimators": 8, "random_state": 0}


def boosted(kind=xgb.XGBClassifier):
    return kind(n_estimators=8, max_depth=3, n_jobs=1)


def light(kind=lgb.LGBMClassifier, **options):
    return kind(n_estimators=8, num_leaves=6, verbose=-1, n_jobs=1, **options)


def cat(kind=catboost.CatBoostClassifier, **options):
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return kind(iterations=8, depth=3, learning_rate=0.5, **quiet, **options)


def logistic():
    return linear_model.LogisticRegression(max_iter=300)


def forest():
    return ensemble.RandomForestClassifier(10, max_depth=4, random_state=0)


def prepared(*later, numbers=(), labels=None, columns=NUMBERS):
    """Imputes, applies `numbers` to `columns` and `labels` to the categories, and goes on."""
    steps = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), *numbers), columns),
        (labels or preprocessing.OneHotEncoder(handle_unknown="ignore"), LABELS),
        (SimpleImputer(), [name for name in NUMBERS if name not in columns]),
        sparse_threshold=0,
    )
    return make_pipeline(steps, *later)


def calibrated(model, method):
    return CalibratedClassifierCV(model, method=method, ensemble=False, cv=2)


NUMERIC_STEPS = {
    "bins": lambda: preprocessing.KBinsDiscretizer(4, strategy="uniform"),
    "ordinal-bins": lambda: preprocessing.KBinsDiscretizer(5, encode="ordinal"),
    "binarizer": lambda: preprocessing.Binarizer(threshold=30.1),
    "yeo-johnson": preprocessing.PowerTransformer,
    "box-cox": lambda: preprocessing.PowerTransformer("box-cox"),
    "uniform": lambda: preprocessing.QuantileTransformer(n_quantiles=40),
    "normal": lambda: preprocessing.QuantileTransformer(
        n_quantiles=40, output_distribution="normal"
    ),
    "log": lambda: FunctionTransformer(np.log),
    "log1p": lambda: FunctionTransformer(np.log1p),
    "sqrt": lambda: FunctionTransformer(np.sqrt, validate=True),
    "clip": lambda: FunctionTransformer(np.clip, kw_args={"a_min": 20, "a_max": 60}),
    "clip-by-column": lambda: FunctionTransformer(
        np.clip, kw_args={"a_min": [30, 15_000], "a_max": np.array([55, np.inf])}
    ),
    "clipping-scaler": lambda: preprocessing.MinMaxScaler(clip=True),
}
ENCODERS = {
    "target": preprocessing.TargetEncoder,
    "woe": lambda: contrib.WOEEncoder(cols=LABELS),
    "contrib-target": lambda: contrib.TargetEncoder(cols=LABELS),
    "count": lambda: contrib.CountEncoder(cols=LABELS, min_group_size=30, normalize=True),
    "contrib-ordinal": lambda: contrib.OrdinalEncoder(cols=LABELS),
    "binary-code": lambda: contrib.BinaryEncoder(cols=LABELS),
}
#: By name, how to make the estimator, and its target.
CASES = {}
for family, final in {"trees": light, "linear": logistic}.items():
    for name, step in NUMERIC_STEPS.items():
        CASES[f"{name}-{family}"] = (
            lambda s=step, f=final: prepared(f(), numbers=[s()], columns=["age", "income"]),
            "binary",
        )
    for name, step in ENCODERS.items():
        CASES[f"{name}-{family}"] = (lambda s=step, f=final: prepared(f(), labels=s()), "binary")
    CASES[f"selector-{family}"] = (
        lambda f=final: prepared(feature_selection.SelectKBest(k=6), f()),
        "multi",
    )
    CASES[f"sampler-{family}"] = (
        lambda f=final: imblearn.pipeline.make_pipeline(
            prepared()[0], imblearn.over_sampling.SMOTE(random_state=0), f()
        ),
        "binary",
    )
    for method in ("sigmoid", "isotonic"):
        CASES[f"{method}-{family}"] = (
            lambda m=method, f=final: calibrated(prepared(f()), m),
            "named",
        )
CASES |= {
    "normal-multiclass": (
        lambda: prepared(logistic(), numbers=[NUMERIC_STEPS["normal"]()]),
        "multi",
    ),
    "woe-of-bins": (
        lambda: prepared(
            logistic(),
            numbers=[NUMERIC_STEPS["ordinal-bins"](), contrib.WOEEncoder(cols=[0, 1, 2])],
        ),
        "binary",
    ),
    "frames-between-steps": (
        lambda: prepared(
            light(),
            numbers=[preprocessing.KBinsDiscretizer(encode="onehot-dense")],
            labels=preprocessing.OneHotEncoder(sparse_output=False),
        ).set_output(transform="pandas"),
        "binary",
    ),
    "encoder-first": (lambda: make_pipeline(contrib.TargetEncoder(), boosted()), "binary"),
    "recursive-selector": (lambda: prepared(feature_selection.RFE(logistic())), "binary"),
    "fixed-threshold": (
        lambda: FixedThresholdClassifier(prepared(boosted()), threshold=0.3),
        "binary",
    ),
    "threshold-on-a-margin": (
        lambda: prepared(FixedThresholdClassifier(svm.LinearSVC(), threshold=0.2, pos_label="bad")),
        "named",
    ),
    "threshold-on-the-lower-class": (
        lambda: prepared(FixedThresholdClassifier(forest(), threshold=0.3, pos_label="bad")),
        "named",
    ),
    "tuned-threshold": (lambda: prepared(TunedThresholdClassifierCV(forest(), cv=2)), "binary"),
    "tuned-calibrated": (
        lambda: TunedThresholdClassifierCV(prepared(calibrated(boosted(), "isotonic")), cv=2),
        "binary",
    ),
    "calibrated-svm": (lambda: prepared(calibrated(svm.LinearSVC(), "sigmoid")), "binary"),
    "calibrated-forest": (lambda: prepared(calibrated(forest(), "isotonic")), "binary"),
    "frozen": (lambda: CalibratedClassifierCV(FrozenEstimator(fitted("adaboost"))), "binary"),
    "log-target": (
        lambda: TransformedTargetRegressor(
            prepared(boosted(xgb.XGBRegressor)), func=np.log, inverse_func=np.exp
        ),
        "real",
    ),
    "log1p-target-linear": (
        lambda: prepared(
            TransformedTargetRegressor(linear_model.Ridge(), func=np.log1p, inverse_func=np.expm1)
        ),
        "real",
    ),
    "adaboost": (lambda: prepared(ensemble.AdaBoostClassifier(**FEW)), "binary"),
    "adaboost-multi": (lambda: prepared(ensemble.AdaBoostClassifier(**FEW)), "multi"),
    "rusboost": (lambda: prepared(imblearn.ensemble.RUSBoostClassifier(**FEW)), "named"),
    "bagging": (lambda: prepared(ensemble.BaggingClassifier(max_features=0.6, **FEW)), "multi"),
    "bagging-real": (
        lambda: prepared(ensemble.BaggingRegressor(tree.DecisionTreeRegressor(max_depth=3), **FEW)),
        "real",
    ),
    "balanced-forest": (
        lambda: prepared(imblearn.ensemble.BalancedRandomForestClassifier(max_depth=4, **FEW)),
        "binary",
    ),
    "balanced-bagging": (
        lambda: prepared(imblearn.ensemble.BalancedBaggingClassifier(**FEW)),
        "named",
    ),
    "isolation": (
        lambda: prepared(ensemble.IsolationForest(max_samples=32, contamination=0.3, **FEW)),
        "binary",
    ),
    "isolation-subspaces": (
        lambda: prepared(ensemble.IsolationForest(max_samples=32, max_features=5, **FEW)),
        "binary",
    ),
    "isolation-sparse": (
        lambda: make_pipeline(
            make_column_transformer(
                (preprocessing.OneHotEncoder(), LABELS), remainder="passthrough", sparse_threshold=1
            ),
            ensemble.IsolationForest(max_samples=32, contamination=0.3, **FEW),
        ),
        "binary",
    ),
    "multiclassova": (lambda: prepared(light(objective="multiclassova")), "multi"),
    "catboost-real": (lambda: prepared(cat(catboost.CatBoostRegressor)), "real"),
    "catboost-one-vs-all": (lambda: prepared(cat(loss_function="MultiClassOneVsAll")), "multi"),
    "catboost-imputed-labels": (
        lambda: make_pipeline(
            make_column_transformer(
                (SimpleImputer(strategy="constant", fill_value="none"), ["job"]),
                remainder="passthrough",
            ),
            cat(cat_features=[0], max_ctr_complexity=1),
        ),
        "binary",
    ),
}


@cache
def fitted(name):
    make, target = CASES[name]
    frame, targets = applicants()
    return make().fit(frame, targets[target])


def assert_explanations_stand(estimator, model, frame):
    """The estimator never contradicts a reason or a rule, and flips on every counterfactual."""
    rows, options = frame.head(3), {} if model.classes else {"within": 0.3}
    rng = np.random.default_rng(1)
    points = frame.apply(lambda column: column.sample(200, replace=True, random_state=rng).array)

    def agrees(table, record, slack=1e-6):
        predicted = np.ravel(estimator.predict(like(frame, table)))
        if model.classes:
            return predicted == record.prediction
        return np.abs(predicted - record.prediction) <= 0.3 + slack

    with xenc.Explainer(model) as explainer:
        reasons, rules, changes = (
            explainer.explain_many(rows, kind=kind, certify=True, jobs=1, **options)
            for kind in ("abductive", "inflated", "contrastive")
        )
    for (_, row), reason, rule, change in zip(
        rows.iterrows(), reasons, rules, changes, strict=True
    ):
        assert agrees(points.assign(**dict(row[reason.features])), reason).all()
        assert agrees(points.assign(**_within(rule, row, rng)), rule).all()
        assert not agrees([change.witness], change, slack=0)[0]
    verdicts = xenc.verify(model, [*reasons, *rules, *changes])
    assert [(found.verdict, found.message) for found in verdicts] == [("certified", None)] * 9


def _within(rule, row, rng):
    """Values at the ends of a rule's ranges, or among its categories."""
    columns = {}
    for name, allowed in rule.ranges.items():
        values = [row[name], *allowed.get("categories", ())]
        for end, inward in (("low", math.inf), ("high", -math.inf)):
            if isinstance(allowed.get(end), int | float):  # a linear score may tie at the very end
                values.append(allowed[end] + math.copysign(1e-9, inward) * (allowed[end] % 1 > 0))
        columns[name] = [values[index] for index in rng.integers(len(values), size=200)]
    return columns


@pytest.mark.parametrize("name", CASES)
def test_a_saved_pipeline_follows_its_estimator(name, tmp_path):
    estimator, frame = fitted(name), applicants()[0]
    model = saved_and_reloaded(estimator, tmp_path, data=frame)
    rows = edge_rows(model, frame, np.random.default_rng(0), 200)
    assert_same_predictions(estimator, model, rows)
    assert_explanations_stand(estimator, model, frame)


@pytest.mark.parametrize("shape", ["SymmetricTree", "Depthwise", "Lossguide"])
@pytest.mark.parametrize(
    ("target", "blanks"), [("named", "Min"), ("multi", "Max"), ("real", "Min")]
)
def test_catboost_live_and_from_its_file(shape, target, blanks, tmp_path):
    frame, targets = applicants()
    frame = frame[NUMBERS]
    kind = catboost.CatBoostRegressor if target == "real" else catboost.CatBoostClassifier
    estimator = cat(kind, grow_policy=shape, nan_mode=blanks).fit(frame, targets[target])
    estimator.save_model(str(tmp_path / "own.json"), format="json")
    model = xenc.load(tmp_path / "own.json")
    assert model.record == xenc.load(estimator).record
    assert_same_predictions(
        estimator, model, edge_rows(model, frame, np.random.default_rng(0), 200)
    )
    assert_explanations_stand(estimator, xenc.load(model, data=frame), frame)


@pytest.mark.parametrize("shape", ["SymmetricTree", "Lossguide"])
@pytest.mark.parametrize("target", ["named", "multi"])
def test_catboost_categories(shape, target, tmp_path):
    frame, targets = applicants(blanks=False)
    estimator = cat(
        cat_features=LABELS, max_ctr_complexity=1, one_hot_max_size=3, grow_policy=shape
    )
    estimator.fit(frame, targets[target])
    frame.to_csv(tmp_path / "train.csv", index=False)
    model = saved_and_reloaded(estimator, tmp_path, data=tmp_path / "train.csv")
    assert model.record == xenc.load(estimator, data=frame).record
    assert_same_predictions(
        estimator, model, edge_rows(model, frame, np.random.default_rng(0), 200)
    )
    assert_explanations_stand(estimator, model, frame)


def test_catboost_categories_that_are_true_or_false():
    frame, targets = applicants(blanks=False)
    rows = frame[["income"]].assign(young=frame["age"] < 35)
    estimator = cat(cat_features=["young"]).fit(rows, targets["binary"])
    assert_same_predictions(estimator, xenc.load(estimator, data=rows), rows)


def test_what_catboost_cannot_tell_is_refused(tmp_path):
    frame, targets = applicants(blanks=False)
    combined = cat(cat_features=LABELS, max_ctr_complexity=4).set_params(iterations=30, depth=5)
    with pytest.raises(xenc.UnsupportedModelError, match="max_ctr_complexity=1"):
        xenc.load(combined.fit(frame, targets["binary"]), data=frame)
    estimator = cat(cat_features=LABELS, max_ctr_complexity=1).fit(frame, frame["job"] < "d")
    with pytest.raises(xenc.UnsupportedModelError, match="training table"):
        xenc.load(estimator)
    with pytest.raises(xenc.UnsupportedModelError, match="lacks 1 of the labels that 'job'"):
        xenc.load(estimator, data=frame[frame["job"] != "pilot"])


def test_the_lines_that_convert_a_cbm_file_work(tmp_path, monkeypatch):
    frame, targets = applicants()
    estimator = cat().fit(frame[NUMBERS], targets["named"])
    estimator.set_probability_threshold(0.3)
    estimator.save_model(str(tmp_path / "model.cbm"))
    monkeypatch.chdir(tmp_path)
    with pytest.raises(xenc.UnsupportedModelError, match="CatBoost's binary") as refusal:
        xenc.load("model.cbm")
    exec("\n".join(line.strip() for line in str(refusal.value).splitlines()[1:]))
    assert_same_predictions(estimator, xenc.load("model.json"), frame[NUMBERS])


@pytest.mark.parametrize(
    "name", ["bins-linear", "normal-multiclass", "box-cox-linear", "isolation"]
)
@pytest.mark.parametrize("solver", ["z3", "highs"])
def test_external_solvers_give_the_same_reasons(name, solver):
    frame = applicants()[0]
    model = xenc.load(fitted(name), data=frame)
    with xenc.Explainer(model) as native, xenc.Explainer(model, solver=solver) as other:
        expected, found = (own.explain_many(frame[:3], order="column") for own in (native, other))
    assert [(r.status, r.features, r.mct) for r in found] == [
        ("proved", r.features, r.mct) for r in expected
    ]


def test_a_scorecard_speaks_of_its_bins_as_ranges():
    estimator, frame = fitted("bins-linear"), applicants()[0]
    edges = estimator[0].transformers_[0][1][-1].bin_edges_[1].tolist()
    with xenc.Explainer(xenc.load(estimator, data=frame)) as explainer:
        rules = explainer.explain_many(frame[:60], kind="inflated")
    ranges = [rule.ranges["income"] for rule in rules if "income" in rule.features]
    ends = {own[end] for own in ranges for end in ("low", "high") if own.get(end) is not None}
    assert ends
    assert all(min(abs(end - edge) for edge in edges) < 1e-4 for end in ends)


def test_a_power_step_fitted_on_float32_keeps_its_rounded_exponents():
    frame, targets = applicants(blanks=False)
    estimator = make_pipeline(preprocessing.PowerTransformer(), svm.LinearSVC())
    rows = frame[NUMBERS] - 20.0
    estimator.fit(rows.astype("f4"), targets["binary"])
    scores = [record.score for record in xenc.load(estimator).predict(rows)]
    assert scores == pytest.approx(estimator.decision_function(rows), abs=1e-10)


def test_a_bundle_says_that_its_variable_is_the_transformed_value(tmp_path):
    model = xenc.load(fitted("log-linear"), data=applicants()[0])
    xenc.compile(model).save(tmp_path / "bundle")
    manifest = json.loads((tmp_path / "bundle/manifest.json").read_text())
    assert (manifest["version"], manifest["variables"][1]["formula"]) == (2, [{"name": "log"}])
    assert '"income", after log' in (tmp_path / "bundle/model.smt2").read_text()
    assert xenc.load(tmp_path / "bundle").record.features == model.record.features


@pytest.mark.parametrize(
    "name", ["sigmoid-trees", "isotonic-linear", "tuned-calibrated", "multiclassova"]
)
def test_confidence_is_in_the_estimators_own_probabilities(name):
    estimator, frame = fitted(name), applicants()[0]
    model, rows = xenc.load(estimator, data=frame), frame[:30]
    with xenc.Explainer(model) as explainer:
        records = explainer.explain_many(rows, confidence=0.55, certify=True)
    positions = [list(estimator.classes_).index(record.prediction) for record in records]
    own = estimator.predict_proba(rows)[np.arange(len(rows)), positions]
    assert [record.status == "proved" for record in records] == (own >= 0.55).tolist()
    proved = [record for record in records if record.status == "proved"]
    assert {found.verdict for found in xenc.verify(model, proved)} == {"certified"}
    for record in proved[:5]:
        points = like(frame, frame.assign(**dict(rows.iloc[record.row][record.features])))
        chances = estimator.predict_proba(points)[:, positions[record.row]]
        assert chances.min() + 1e-6 >= record.confidence >= 0.55


def test_a_threshold_applies_to_the_calibrated_probability():
    estimator, frame = fitted("isotonic-trees"), applicants()[0]
    predicted = [
        record.prediction for record in xenc.load(estimator, threshold=0.81).predict(frame)
    ]
    assert (
        predicted == np.where(estimator.predict_proba(frame)[:, 1] > 0.81, "good", "bad").tolist()
    )


@cache
def steeply_calibrated():
    """An isotonic calibrator over XGBoost, and the rows at its knots. Some knots nearly touch."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(20_000, 4)).round(1)
    target = rows[:, 0] + rows[:, 1] * rows[:, 2] + rng.logistic(size=len(rows)) > 0
    booster = xgb.XGBClassifier(n_estimators=60, max_depth=2, n_jobs=1)
    booster.fit(rows[:1000], target[:1000])
    estimator = CalibratedClassifierCV(FrozenEstimator(booster), method="isotonic")
    (calibrator,) = estimator.fit(rows, target.astype(int)).calibrated_classifiers_[0].calibrators
    at_knots = np.isin(booster.predict_proba(rows)[:, 1], calibrator.X_thresholds_)
    return estimator, np.unique(rows[at_knots], axis=0)


def test_a_steep_calibrator_gives_the_estimators_own_probability():
    estimator, rows = steeply_calibrated()
    found = [record.probability for record in xenc.load(estimator).predict(rows)]
    assert found == pytest.approx(estimator.predict_proba(rows).max(axis=1), abs=2e-7)


def test_a_steep_calibrator_never_falls_below_a_stated_confidence():
    estimator, rows = steeply_calibrated()
    model, own = xenc.load(estimator), estimator.predict_proba(rows).max(axis=1)
    pinned = {name: {"up": 0, "down": 0} for name in model.features}
    with xenc.Explainer(model := xenc.load(model, domain=pinned)) as explainer:
        records = explainer.explain_many(rows, certify=True, jobs=1)
    stated = np.array([record.confidence for record in records])
    assert (stated <= own + 2e-7).all()
    assert np.median(own - stated) < 1e-3
    assert {found.verdict for found in xenc.verify(model, records)} == {"certified"}
    overstated = [record.to_dict() | {"confidence": record.confidence + 0.01} for record in records]
    assert "certified" not in {found.verdict for found in xenc.verify(model, overstated)}


def test_a_threshold_at_a_level_of_an_isotonic_calibrator():
    estimator, rows = steeply_calibrated()
    model, chances = xenc.load(estimator), estimator.predict_proba(rows)[:, 1]
    for level in np.unique(chances)[1:-1].tolist():
        found = [record.prediction for record in xenc.load(model, threshold=level).predict(rows)]
        assert found == (chances > level).tolist()


@pytest.mark.parametrize("positive", [0, 1])
def test_a_threshold_wrapper_gives_its_positive_class_at_a_tie(positive):
    frame, targets = applicants()
    rows, voters = frame[NUMBERS], ensemble.RandomForestClassifier(10, random_state=0)
    estimator = FixedThresholdClassifier(voters, threshold=0.3, pos_label=positive)
    estimator.fit(rows, targets["binary"])
    ties = rows[estimator.predict_proba(rows)[:, positive] == 0.3]
    with xenc.Explainer(model := xenc.load(estimator)) as explainer:
        records = explainer.explain_many(ties, certify=True)
    assert {record.prediction for record in records} == {positive}
    assert {found.verdict for found in xenc.verify(model, records)} == {"certified"}


@pytest.mark.parametrize("name", ["log-target", "log1p-target-linear", "bagging-real"])
def test_a_threshold_asks_why_a_regression_is_above_a_value(name, tmp_path):
    regressor, frame = fitted(name), applicants()[0]

    class Compared:
        def predict(self, rows):
            return np.where(regressor.predict(rows) > 1.2, "above 1.2", "at most 1.2")

    model = saved_and_reloaded(regressor, tmp_path, data=frame, threshold=1.2)
    assert_same_predictions(Compared(), model, frame)
    assert_explanations_stand(Compared(), model, frame)


def test_a_regression_threshold_that_no_prediction_reaches_is_refused():
    with pytest.raises(xenc.UsageError, match="values from 0 to inf"):
        xenc.load(fitted("log-target"), threshold=-1)


def test_numbers_that_a_logarithm_refuses_are_errors_and_outside_the_domain():
    frame, targets = applicants(blanks=False)
    estimator = make_pipeline(FunctionTransformer(np.log), forest())
    model = xenc.load(estimator.fit(frame[["age", "income"]], targets["binary"]))
    assert model.record.domain["income"].low == math.ulp(0)
    (record,) = model.predict({"age": 30, "income": 0})
    assert record.message == "the model does not accept 0.0 in 'income'"


def test_a_logarithm_of_a_negative_number_is_missing_to_a_booster():
    frame, targets = applicants()
    estimator = make_pipeline(FunctionTransformer(np.log1p), boosted())
    rows = pd.concat([frame[NUMBERS], frame[NUMBERS].assign(change=-1.0)])
    estimator.fit(frame[NUMBERS].replace(-1.0, 0.0), targets["binary"])
    assert_same_predictions(estimator, xenc.load(estimator), rows)


@pytest.mark.parametrize(
    ("make", "named"),
    [
        (lambda: prepared(PCA(3), logistic()), "PCA.*feature selector"),
        (lambda: prepared(preprocessing.PolynomialFeatures(), logistic()), "PolynomialFeatures"),
        (lambda: prepared(FunctionTransformer(np.abs), light()), r"FunctionTransformer\(absolute"),
        (lambda: prepared(light(), labels=contrib.HashingEncoder(max_process=1)), "HashingEncoder"),
        (lambda: prepared(CalibratedClassifierCV(logistic(), cv=2)), "ensemble=False"),
        (lambda: prepared(ensemble.BaggingClassifier(logistic(), 2)), "LogisticRegression"),
        (
            lambda: prepared(ensemble.VotingClassifier([("a", logistic()), ("b", forest())])),
            "VotingClassifier.*members",
        ),
        (
            lambda: prepared(make_union("passthrough", FunctionTransformer(np.cbrt)), logistic()),
            "two different curves",
        ),
        (
            lambda: prepared(make_union("passthrough", preprocessing.Binarizer()), logistic()),
            "both as a number and in bins",
        ),
    ],
)
def test_what_mixes_columns_or_outputs_is_refused_with_a_cure(make, named):
    frame, targets = applicants()
    estimator = make().fit(frame, targets["binary"])
    with pytest.raises(xenc.UnsupportedModelError, match=named):
        xenc.load(estimator)


def test_one_vs_all_probabilities_that_could_saturate_are_refused():
    frame, targets = applicants()
    estimator = light(objective="multiclassova", learning_rate=9.0)
    with pytest.raises(xenc.UnsupportedModelError, match="round to 1"):
        xenc.load(estimator.fit(frame[NUMBERS], targets["multi"]))


def test_version_2_opens_whole_without_any_library():
    stored = ROOT / "tests/fixtures/v2"
    script = """
import sys, xenc
verdicts = xenc.verify(xenc.load("scorecard.json"), "scorecard.jsonl")
assert [found.verdict for found in verdicts] == ["certified"] * 3
assert "sklearn" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120, cwd=stored)
