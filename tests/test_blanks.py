"""scikit-learn tells NaN, None and pandas' NA apart. A table gives its answers or is refused."""

from functools import cache

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from category_encoders import TargetEncoder as ContribTargetEncoder
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, TargetEncoder

import xenc

pytestmark = pytest.mark.filterwarnings("ignore")
STEPS = {
    "target": TargetEncoder,
    "contrib": lambda: ContribTargetEncoder(cols=["value"]),
    "imputed-label": lambda: make_pipeline(
        SimpleImputer(strategy="most_frequent"),
        OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    ),
    "imputed-number": lambda: SimpleImputer(strategy="constant", fill_value=99),
    "median": lambda: SimpleImputer(strategy="median"),
}


def table(values, blank=np.nan):
    """One column, of which every fourth value is blank."""
    column = pd.Series([*values, blank] * 40, dtype=object)
    return pd.DataFrame({"value": column.infer_objects() if blank is np.nan else column})


CODES, TEXT = (10, 20, 30), ("a", "b", "c")


@cache
def fitted(step, values, blank=np.nan):
    rows = table(values, blank)
    estimator = make_pipeline(
        make_column_transformer((STEPS[step](), ["value"])),
        lgb.LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1),
    )
    return estimator, xenc.load(estimator.fit(rows, rows["value"].isna()))


def assert_agree(estimator, model, rows):
    found = [record.probability for record in model.predict(rows)]
    assert found == pytest.approx(estimator.predict_proba(rows).max(axis=1))


@pytest.mark.parametrize("blank", [None, pd.NA])
@pytest.mark.parametrize(
    ("step", "values"),
    [("target", TEXT), ("target", CODES), ("imputed-label", CODES), ("imputed-number", CODES)],
)
def test_another_kind_of_blank_is_refused(step, values, blank):
    _, model = fitted(step, values)
    with pytest.raises(xenc.TableError, match=f"holds {blank}, but its pipeline takes only NaN"):
        model.predict(table(values, blank))


def test_nulls_in_typed_text_are_refused():
    rows, model = table(TEXT), fitted("target", TEXT)[1]
    nullable = rows.convert_dtypes()
    for typed in (nullable, nullable.astype("category"), nullable.iloc[3], pa.table(rows)):
        with pytest.raises(xenc.TableError, match="takes only NaN"):
            model.predict(typed)


@pytest.mark.parametrize("step", ["target", "imputed-label", "imputed-number"])
def test_nulls_among_typed_numbers_are_nan(step):
    (estimator, model), rows = fitted(step, CODES), table(CODES).astype("Int64")
    for typed in (rows, pl.from_pandas(rows)):
        assert_agree(estimator, model, typed)
    expected = pytest.approx(estimator.predict_proba(rows)[3].max())
    assert model.predict(rows.iloc[3])[0].probability == expected
    assert model.predict(pa.table(rows))[3].probability == expected


@pytest.mark.parametrize(("step", "values"), [("median", CODES), ("contrib", TEXT)])
def test_a_step_that_takes_none_for_nan_is_given_either(step, values):
    assert_agree(*fitted(step, values), table(values, None))


def test_codes_that_were_none_in_training():
    estimator, model = fitted("target", CODES, None)
    assert_agree(estimator, model, table(CODES, None))
    with pytest.raises(xenc.TableError, match="takes only None"):
        model.predict(table(CODES))


def test_na_in_an_array_or_a_mapping_is_missing():
    estimator, model = fitted("contrib", TEXT)
    rows = table(TEXT, pd.NA)
    expected = estimator.predict(rows).tolist()
    for given in (rows.to_numpy(), {"value": rows["value"].tolist()}):
        assert [record.prediction for record in model.predict(given)] == expected
