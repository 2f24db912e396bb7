"""Where a column's type changes the library's answer, xenc gives that answer or refuses."""

import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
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
