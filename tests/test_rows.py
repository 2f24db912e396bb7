"""What rows carry beside their numbers, and the quick reader of one row."""

import json
import math

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import xenc
from conftest import EXAMPLES
from xenc import tables
from xenc.tables import frames, single

MODEL = xenc.load(EXAMPLES / "svc.json")
FRAME = pd.read_csv(EXAMPLES / "rows.csv")[:3]
IDS = ["007", "12345678901234567890123", "NA"]


def ids(table, column=None, model=MODEL):
    return tables.read_whole(table, model.layout.with_id(column)).ids


def test_an_id_is_spelt_as_in_its_table(tmp_path):
    frame = FRAME.assign(Applicant=IDS)
    frame.to_csv(tmp_path / "rows.csv")
    frame.to_parquet(tmp_path / "rows.parquet")
    frame.to_excel(tmp_path / "rows.xlsx")
    forms = [*tmp_path.iterdir(), frame, pl.from_pandas(frame), pa.Table.from_pandas(frame)]
    for form in (*forms, frame.to_dict("list"), frame.to_dict("records")):
        assert ids(form, "applicant") == IDS
        assert ids(form) is None
        with pytest.raises(xenc.TableError, match="no column 'case' for `id=`"):
            ids(form, "case")
    assert ids(frame.iloc[0].to_dict(), "applicant") == IDS[:1]
    assert ids(frame.set_index("Applicant"), "Applicant") == IDS
    with pytest.raises(xenc.TableError, match="no names"):
        ids(FRAME.to_numpy(), "case")


def test_long_whole_ids_are_not_rounded():
    long = [2**62 + 1, None, 2**62 + 3]
    frame = FRAME.assign(case=pd.array(long, "Int64"))
    for form in (frame, pl.from_pandas(frame), pa.Table.from_pandas(frame)):
        assert json.dumps(ids(form, "case")) == json.dumps(long)


def test_a_pandas_index_is_the_default_id():
    assert ids(FRAME) is None
    assert ids(FRAME[1:]) == [1, 2]
    assert ids(FRAME.set_axis(IDS)) == IDS
    assert ids(FRAME.set_axis(IDS).iloc[1]) == IDS[1:2]
    assert ids(FRAME.rename_axis("case")) == [0, 1, 2]
    assert ids(FRAME.set_axis(pd.date_range("2026-01-01", periods=3)))[0].startswith("2026-01-01")
    assert ids(FRAME.assign(a="x", b=[1, 2, 3]).set_index(["a", "b"]))[0] == "('x', 1)"
    many = FRAME.iloc[[0] * 5000].set_axis(range(7, 5007))
    assert ids(many) == ids(many.astype(object)) == list(range(7, 5007))


def test_number_types_follow_the_columns():
    frame = FRAME.astype({MODEL.features[0]: "float32", MODEL.features[1]: "int32"})
    for form in (frame, pl.from_pandas(frame), pa.Table.from_pandas(frame), frame.assign(x="a")):
        types = tables.read_whole(form, MODEL.layout).number_types
        assert types[:3] == ["float32", "integer", "float64"]


def test_a_model_without_names_takes_columns_in_order():
    rows = np.random.default_rng(0).normal(size=(50, 3))
    tree = DecisionTreeClassifier(random_state=0).fit(rows, rows[:, 0] > 0)
    model = xenc.load(tree)
    for names in (["a", "b", "c"], ["x1", "x2", "x3"]):
        frame = pd.DataFrame(rows, columns=names)
        assert [found.prediction for found in model.predict(frame)] == tree.predict(rows).tolist()
        assert ids(frame.assign(case="z"), "case", model) == ["z"] * 50
        with xenc.Explainer(model) as explainer:
            assert explainer.check(frame[:1], keep=names[0]).sufficient
            record = explainer.explain(frame[:1], certify=True)
        assert record.features[0].startswith(names[0])
        assert xenc.verify(model, record)[0].verdict == "certified"
    with pytest.raises(xenc.TableError, match="no column 'x2'"):
        model.predict(pd.DataFrame(rows, columns=["x0", "x1", "target"]))


def test_two_levels_of_names():
    names = pd.MultiIndex.from_tuples([("a", "mean"), ("a", "max"), ("b", "")])
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3)), columns=names)
    estimator = XGBClassifier(n_estimators=2).fit(frame, frame.iloc[:, 1] > 0)
    model, expected = xenc.load(estimator), estimator.predict(frame).tolist()
    for form in (frame.iloc[:, ::-1], frame.to_dict("records")):
        assert [found.prediction for found in model.predict(form)] == expected


@pytest.fixture(scope="module")
def mixed():
    frame = pd.DataFrame(
        {"city": pd.Categorical(["a", "1"] * 9), "grade": pd.Categorical([2, 5] * 9), "x": 1.0}
    )
    estimator = XGBClassifier(n_estimators=1, enable_categorical=True).fit(frame, [0, 1] * 9)
    return xenc.load(estimator, missing="?").layout.with_id("case")


CELLS = st.sampled_from(
    [None, math.nan, math.inf, True, 1, 2, 5.0, 0.1, 10**400, np.float64(2), "a", "1", "?", "0,5"]
)


@given(city=CELLS, grade=CELLS, x=CELLS, case=CELLS)
def test_the_quick_reader_agrees_with_the_general_one(mixed, city, grade, x, case):
    row = {"X": x, "case": case, "grade": grade, "city": city}
    quick = single.read(row, mixed)
    if quick is not None:
        (general,) = frames.read(row, mixed)
        np.testing.assert_array_equal(quick.numbers, general.numbers)
        assert quick._replace(numbers=None) == general._replace(numbers=None)


def test_plain_values_take_the_quick_reader(mixed):
    rows = single.read({"x": None, "case": "k", "grade": 5, "city": "new"}, mixed)
    np.testing.assert_array_equal(rows.numbers, [[2, 1, math.nan]])
    assert (rows.originals, rows.ids) == ({(0, 0): "new"}, ["k"])
