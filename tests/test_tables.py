"""Tables as people save them give the clean table's result, or a message that names the cause."""

import gzip
import math
import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from xgboost import XGBClassifier

import xenc
from conftest import EXAMPLES

CLEAN = (EXAMPLES / "rows.csv").read_text()
HEADER, BODY = CLEAN.split("\n", 1)
FRAME = pd.read_csv(EXAMPLES / "rows.csv", dtype=str).map(float)
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
FORMS = {
    "tabs": CLEAN.replace(",", "\t").encode(),
    "gzipped": gzip.compress(CLEAN.replace(",", "\t").encode()),
    "parquet": FRAME.to_parquet(),
    "semicolons and decimal commas": SEMICOLONS.encode(),
    "quoted decimal commas": FRAME.to_csv(decimal=",", index=False).encode(),
    "byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "title": f"Radius study, 2026\nradius;;\n\n{SEMICOLONS}".encode(),
    "separator hint": f"sep=,\n{CLEAN}".encode(),
    "empty rows": CLEAN.replace("\n", "\n,,,,,,,,,\n\n").encode(),
    "case and spaces": f"{HEADER.upper().replace(',', ' , ')}\n{BODY}".encode(),
    "wrapped header": CLEAN.replace("concave points", '"concave\npoints"').encode(),
    "underscores": f"{HEADER.replace(' ', '_')}\n{BODY}".encode(),
    "trailing commas": CLEAN.replace("\n", ",\n").encode(),
    "reordered, with more columns": FRAME.iloc[:, ::-1].assign(note="a, b").to_csv().encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_gives_the_clean_result(run, form):
    Path("form").write_bytes(FORMS[form])
    expected = run("predict", "svc.json", "rows.csv", "--json")
    assert run("predict", "svc.json", "form", "--json") == expected
    assert run("predict", "svc.json", "-", "--json", stdin=FORMS[form]) == expected


def test_tables_in_memory():
    model = xenc.load(EXAMPLES / "svc.json")
    backwards = FRAME.iloc[:, ::-1]
    forms = [backwards, backwards.convert_dtypes(), pl.from_pandas(backwards), FRAME.to_numpy()]
    forms += [backwards.to_dict("list"), backwards.to_dict("records"), FRAME.to_numpy().tolist()]
    forms += [
        backwards.to_dict(),
        pa.Table.from_pandas(backwards),
        backwards.to_records(index=False),
    ]
    forms.append([row for _, row in backwards.iterrows()])
    forms.append([*backwards.rename(columns=lambda name: name.replace(" ", "_")).itertuples()])
    for form in forms:
        assert model.predict(form) == model.predict(EXAMPLES / "rows.csv")
    assert model.predict(backwards.iloc[0]) == model.predict(FRAME[:1])


def first_cell(text, table=CLEAN, delimiter=","):
    return re.sub(f"\n[^{delimiter}]*", lambda _: f"\n{text}", table, count=1).encode()


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (first_cell("tall"), "line 2 (row 0), column 'radius': 'tall' is not a number"),
        (first_cell("1_0"), "is not a number"),
        (first_cell("12,5"), "line 2 has 11 cells"),
        (first_cell('"1,234"'), "--decimal"),
        (first_cell("12.5", SEMICOLONS, ";"), "decimal mark"),
        (BODY.encode(), "no header"),
        (HEADER.encode(), "no rows"),
        (b"", "empty"),
        (CLEAN.replace("radius", "size").encode(), "no column 'radius'"),
        (CLEAN.replace("texture", "radius").encode(), "both 'radius'"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (FORMS["gzipped"][:-30], "check the file"),
        (FORMS["parquet"][:-30], "damaged"),
        (b"PK\x03\x04", "workbook"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_named_with_its_file(run, content, said):
    Path("bad.csv").write_bytes(content)
    message = run("explain", "model.json", "bad.csv", "-o", "out.jsonl", status=2)
    assert said in message
    assert "bad.csv" in message
    assert not list(Path().glob("out.*"))


def test_numbers_are_rounded_correctly(run):
    numbers = np.random.default_rng(0).random(200).tolist()
    pd.concat([FRAME[:1]] * 200).assign(radius=[*map(repr, numbers)]).to_csv("exact.csv")
    records = run("explain", "svc.json", "exact.csv", "--alpha", 1, "--json")
    assert [record["values"][0] for record in records] == numbers


def test_a_category_called_na_stays_a_category(run):
    frame = pd.DataFrame({"region": pd.Categorical(["NA", "EU", None, "007"] * 20), "n": 1.0})
    estimator = XGBClassifier(n_estimators=5, enable_categorical=True).fit(frame, [0, 1, 2, 3] * 20)
    estimator.save_model("regions.json")
    frame[:4].to_csv("regions.csv", index=False)
    records = run("explain", "regions.json", "regions.csv", "--json")
    assert [(r["prediction"], *r["values"]) for r in records] == list(
        enumerate(["NA", "EU", None, "007"])
    )
    Path("regions.csv").write_text("region,n\neu,1\n")
    assert "may be the category 'EU'" in run("predict", "regions.json", "regions.csv", status=2)


def test_spellings_of_missing(run):
    expected = xenc.load("model.json").predict(FRAME[:1].assign(radius=math.nan))[0].score
    for word in ("", "NA", "nan", "#N/A", "NULL"):
        Path("gap.csv").write_bytes(first_cell(word))
        assert run("predict", "model.json", "gap.csv", "--json")[0]["score"] == expected


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_every_result_file_reads_back_whole(run, suffix):
    asked = ("explain", "model.json", "rows.csv", "--kind", "inflated", "--certify")
    run(*asked, "-o", f"out.{suffix}")
    assert list(xenc.results.read(Path(f"out.{suffix}"))) == run(*asked, "--json")
    assert "6 certified" in run("verify", "model.json", f"out.{suffix}")
