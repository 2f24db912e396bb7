"""Where a column's type changes the library's answer, xenc gives that answer or refuses."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler
from xgboost import XGBClassifier

import xenc

TARGET = [0, 1, 2, 0] * 20


def predicted(model, table):
    return [record.prediction for record in model.predict(table)]


def cities(blank):
    return pd.DataFrame({"city": pd.Series(["a", "b", blank, "a"] * 20, dtype=object)})


@pytest.mark.parametrize(("own", "other"), [(None, math.nan), (math.nan, None)])
@pytest.mark.parametrize("imputed", [False, True])
def test_none_and_nan_in_text(own, other, imputed):
    steps = [SimpleImputer(strategy="most_frequent")] * imputed
    steps.append(OneHotEncoder(handle_unknown="ignore", sparse_output=False))
    pipeline = make_pipeline(*steps, XGBClassifier(n_estimators=3)).fit(cities(own), TARGET)
    model, expected = xenc.load(pipeline), pipeline.predict(cities(own)).tolist()
    assert predicted(model, cities(own)) == expected
    assert predicted(model, {"city": ["a", "b", None, "a"] * 20}) == expected
    for table in (cities(other), cities(other).to_numpy(), cities(other).iloc[2]):
        with pytest.raises(xenc.TableError, match="for missing"):
            model.predict(table)
    if own is None:
        assert predicted(model, pl.DataFrame({"city": ["a", "b", None, "a"] * 20})) == expected


def test_float32_before_a_scaler():
    table = pd.DataFrame({"x": np.linspace(0.1, 3, 80, dtype=np.float32)})
    pipeline = make_pipeline(StandardScaler(), XGBClassifier(n_estimators=9)).fit(table, TARGET)
    model, doubles = xenc.load(pipeline), table.astype(float)
    assert predicted(model, doubles) == pipeline.predict(doubles).tolist()
    for form in (table, table.to_numpy(), pl.from_pandas(table), {"x": table["x"]}, table.iloc[0]):
        with pytest.raises(xenc.TableError, match="float64"):
            model.predict(form)
    steps = (OrdinalEncoder(dtype=np.float32), StandardScaler(), XGBClassifier(n_estimators=2))
    with pytest.raises(xenc.UnsupportedModelError, match="float64"):
        xenc.load(make_pipeline(*steps).fit(cities("c"), TARGET))


def test_numbers_that_may_be_labels_or_codes():
    table = pd.DataFrame({"grade": pd.Categorical([1, 2, 5, 1] * 20)})
    labelled = xenc.load(XGBClassifier(n_estimators=3, enable_categorical=True).fit(table, TARGET))
    numeric = xenc.load(XGBClassifier(n_estimators=3).fit(table.to_numpy(), TARGET))
    assert predicted(labelled, table) == predicted(numeric, table.to_numpy()) == TARGET
    for model, form in ((labelled, table.to_numpy()), (numeric, table)):
        with pytest.raises(xenc.TableError, match="labels or their codes"):
            model.predict(form)


def test_integers_that_lightgbm_would_round_across_a_cut():
    small = np.arange(400).reshape(-1, 1)
    for rows in (small, small + 1_700_000_000):
        estimator = LGBMClassifier(n_estimators=5, verbose=-1)
        model = xenc.load(estimator.fit(rows.astype(float), small[:, 0] // 100 % 2))
        doubles = rows.astype(float)
        assert predicted(model, doubles) == estimator.predict(doubles).tolist()
        if rows is small:
            assert predicted(model, rows) == estimator.predict(rows).tolist()
            continue
        for form in (rows, rows.tolist()):
            with pytest.raises(xenc.TableError, match="float32"):
                model.predict(form)


@pytest.mark.parametrize("start", [2**24, 1_700_000_000])
@pytest.mark.parametrize("step", ["passthrough", SimpleImputer(strategy="most_frequent")])
def test_a_pipeline_that_hands_lightgbm_large_integers(start, step):
    table = pd.DataFrame({"moment": start + np.arange(2000), "kind": ["a", "b"] * 1000})
    steps = make_column_transformer((step, ["moment"]), (OneHotEncoder(dtype=int), ["kind"]))
    pipeline = make_pipeline(steps, LGBMClassifier(n_estimators=5, verbose=-1))
    model = xenc.load(pipeline.fit(table, table["moment"] // 300 % 2))
    with pytest.raises(xenc.TableError, match="round to float32"):
        model.predict(table)
    wide = table.astype({"moment": float})
    assert [record.prediction for record in model.predict(wide)] == pipeline.predict(wide).tolist()


def test_float32_before_a_linear_model_is_refused_only_where_digits_cancel():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"moment": 1.7e9 + rng.integers(0, 3600, 99), "x": rng.normal(size=99)})
    pipeline = make_pipeline(StandardScaler(), LogisticRegression()).fit(table, table["x"] > 0)
    with pytest.raises(xenc.TableError, match="'moment' is float32"):
        xenc.load(pipeline).predict(table.astype("f4"))
    narrow = table.astype({"x": "f4"})
    predicted = [record.prediction for record in xenc.load(pipeline).predict(narrow)]
    assert predicted == pipeline.predict(narrow).tolist()


def test_small_integers_before_a_numpy_function():
    table = pd.DataFrame({"x": np.arange(100)})
    pipeline = make_pipeline(FunctionTransformer(np.log1p), XGBClassifier(n_estimators=2))
    model = xenc.load(pipeline.fit(table, table["x"] > 40))
    assert [record.prediction for record in model.predict(table)] == pipeline.predict(
        table
    ).tolist()
    with pytest.raises(xenc.TableError, match="'x' is int8"):
        model.predict(table.astype("i1"))


def test_text_in_a_frame_is_not_the_category_that_is_a_number():
    table = pd.DataFrame({"branch": [1, 5, 10] * 9})
    pipeline = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression())
    model = xenc.load(pipeline.fit(table, table["branch"] == 5))
    with pytest.raises(xenc.TableError, match="'5' is text"):
        model.predict(pd.DataFrame({"branch": ["5"]}))
