"""Decimal marks, character sets, words for missing, workbooks and side tables."""

import datetime
import json
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from lightgbm import LGBMClassifier

import xenc
from xenc import tables
from xenc.costs import read_costs
from xenc.tables.dialect import Dialect
from xenc.tables.side import Field, read_side

#: The score is the income.
INCOME = {"kind": "linear", "features": ["income", "age"], "weights": [1, 0], "bias": 0}
MANY = 5000  # rows, which is more than a chunk


@pytest.fixture(autouse=True)
def models(run):
    Path("income.json").write_text(json.dumps(INCOME))


@pytest.fixture(scope="module")
def cities():
    """A model that gives each city, and a missing one, a class of its own."""
    frame = pd.DataFrame({"city": pd.Categorical(["Zürich", "New York", "007", None] * 20)})
    estimator = LGBMClassifier(n_estimators=5, min_child_samples=1, verbose=-1)
    return xenc.load(estimator.fit(frame.assign(n=1.0), [0, 1, 2, 3] * 20))


def incomes(cells, delimiter="\t"):
    return f"income{delimiter}age\n" + "".join(f"{cell}{delimiter}30\n" for cell in cells)


def scores(table, **options):
    return [record.score for record in xenc.load("income.json", **options).predict(table)]


def classes(model, table, **options):
    return [record.prediction for record in xenc.load(model, **options).predict(table)]


@pytest.mark.parametrize("form", ["tsv", "semicolons", "parquet", "mapping"])
@pytest.mark.parametrize(
    ("early", "late", "expected"),
    [
        ("45.000", "1.250,50", [45_000, 1250.5]),
        ("45.000", "0.5", [45, 0.5]),
        ("45,000", "1,250.50", [45_000, 1250.5]),
        ("45,000", "0,5", [45, 0.5]),
    ],
)
def test_the_last_cell_settles_the_first(form, early, late, expected):
    cells = [early] * MANY + [late]
    table = {"income": cells, "age": [30] * len(cells)}
    if form == "parquet":
        pd.DataFrame(table).to_parquet("rows")
    else:
        Path("rows").write_text(incomes(cells, "\t" if form == "tsv" else ";"))
    found = scores(table if form == "mapping" else "rows")
    assert (set(found[:-1]), found[-1]) == ({expected[0]}, expected[1])


def test_one_row_is_read_as_in_its_whole_file(run):
    Path("rows").write_text(incomes(["45.000"] * MANY + ["1.250,50"]))
    assert run("predict", "income.json", "rows", "--row", 0, "--json")[0]["score"] == 45_000


@pytest.mark.parametrize(("early", "late"), [("0.5", "0,5"), ("0,5", "0.5"), ("0.5", "1.250,50")])
def test_two_marks_are_refused_however_far_apart(run, early, late):
    text = incomes([early] * MANY + [late])
    Path("rows").write_text(text)
    for source in ("rows", "-"):
        message = run("predict", "income.json", source, status=2, stdin=text)
        assert f"line {MANY + 2}" in message
        assert f"as in '{early}'" in message


def test_a_pipe_that_contradicts_what_was_assumed_keeps_no_results(run):
    text = incomes(["45.000"] * MANY + ["1.250,50"])
    message = run("predict", "income.json", "-", "-o", "out.csv", status=2, stdin=text)
    assert "--decimal ," in message
    assert not list(Path().glob("*out.csv*"))
    records = run("predict", "income.json", "-", "--decimal", ",", "--json", stdin=text)
    assert records[0]["score"] == 45_000


def test_odd_bytes_and_long_cells_do_not_matter_in_other_columns():
    text = f"Übersicht\nPrénom,income,age,note\nRenée,1,2,{'x' * 140_000}\n"
    Path("rows").write_bytes(text.encode("cp1252"))
    assert scores("rows") == [1]


@pytest.mark.parametrize("charset", ["cp1252", "utf-16", "utf-16-be"])
def test_a_needed_cell_asks_for_its_character_set(run, cities, charset):
    cities.save("cities.json")
    Path("rows").write_bytes("city,n\nZürich,1\n".encode(charset))
    assert "--charset" in run("predict", "cities.json", "rows", status=2)
    (record,) = run("predict", "cities.json", "rows", "--charset", charset, "--json")
    assert record["prediction"] == 0


def test_a_needed_name_asks_for_its_character_set():
    Path("income.json").write_text(json.dumps({**INCOME, "features": ["Größe", "age"]}))
    Path("rows").write_bytes("Größe,age\n3,4\n".encode("cp1252"))
    with pytest.raises(xenc.TableError, match="`charset="):
        scores("rows")
    assert scores("rows", charset="cp1252") == [3]
    for unknown in ("klingon", "hex"):
        with pytest.raises(xenc.UsageError, match="not a character set"):
            scores("rows", charset=unknown)


@pytest.mark.parametrize("word", ["NA", "?", "NaN", "n_a"])
def test_a_word_for_missing(run, cities, word):
    cities.save("cities.json")
    Path("rows").write_text(f"city,n\n{word},{word}\n007,1\n")
    assert "--missing" in run("predict", "cities.json", "rows", status=2)
    records = run("predict", "cities.json", "rows", "--missing", word, "--json")
    assert [record["prediction"] for record in records] == [3, 2]
    assert classes(cities, {"city": word, "n": 1}, missing=word) == [3]


def test_labels_as_people_and_spreadsheets_change_them(cities):
    Path("rows").write_text("city,n\nNew\u00a0York,1\n Zu\u0308rich ,1\n")
    assert classes(cities, "rows") == [1, 0]
    for cell, meant in (("7", "007"), ("New York\u200b", "New York")):
        Path("rows").write_text(f"city,n\n{cell},1\n")
        with pytest.raises(xenc.TableError, match=f"may be the category '{meant}'"):
            classes(cities, "rows")


def workbook(**sheets):
    book = openpyxl.Workbook()
    for title, lines in sheets.items():
        sheet = book.create_sheet(title)
        for line in lines:
            sheet.append(line)
    return book


def test_a_workbook_with_a_title_a_margin_and_other_sheets(run):
    lines = [["Export"], [], [None, "Age", "Income"], [None, 30, 1250.5], [], [None, 31, "0,5"]]
    workbook(notes=[["income", "is yearly"]], data=lines).save("rows.xlsx")
    assert scores("rows.xlsx") == [1250.5, 0.5]
    piped = run("predict", "income.json", "-", "--json", stdin=Path("rows.xlsx").read_bytes())
    assert [record["score"] for record in piped] == [1250.5, 0.5]


@pytest.mark.parametrize(
    ("cell", "said"),
    [
        ("#DIV/0!", "line 2 .* not a number"),
        (datetime.datetime(2026, 3, 1), "line 2 .* not a number"),
        ("=1+1", "line 2 .* formula without its value"),
    ],
)
def test_a_workbooks_cell_that_is_no_number_is_not_missing_either(cell, said):
    workbook(data=[["income", "age", "unused"], [cell, 30, "=2+2"]]).save("rows.xlsx")
    with pytest.raises(xenc.TableError, match=said):
        scores("rows.xlsx")


def test_a_formula_gives_its_stored_value():
    workbook(data=[["income", "age"], [1, 30], ["=2+3", 30], [7, 30]]).save("plain.xlsx")
    with zipfile.ZipFile("plain.xlsx") as source, zipfile.ZipFile("rows.xlsx", "w") as computed:
        for name in source.namelist():
            content = source.read(name).replace(b"<v />", b"<v></v>").replace(b"<v/>", b"<v></v>")
            computed.writestr(name, content.replace(b"<v></v>", b"<v>5</v>"))
    assert scores("rows.xlsx") == [1, 5, 7]


def test_two_sheets_that_both_fit_are_refused_unless_one_is_hidden():
    book = workbook(old=[["income", "age"], [1, 30]], new=[["income", "age"], [2, 30]])
    book.save("rows.xlsx")
    with pytest.raises(xenc.TableError, match="'old', 'new'"):
        scores("rows.xlsx")
    book["old"].sheet_state = "hidden"
    book.save("rows.xlsx")
    assert scores("rows.xlsx") == [2]


def test_a_workbook_keeps_the_zeros_that_it_shows(cities):
    book = workbook(data=[["id", "city", "n"], [42, 7, 1]])
    book["data"]["A2"].number_format, book["data"]["B2"].number_format = "00000", "000"
    book.save("rows.xlsx")
    assert classes(cities, "rows.xlsx") == [2]
    assert tables.read_whole("rows.xlsx", cities.layout.with_id("id")).ids == ["00042"]


FIND = ["age", "weight"].index


@pytest.mark.parametrize(
    "text",
    [
        "feature,cost\nage,2.5\nweight,3\n",
        "Prices\n\nnote;Cost;Feature\nx;2,5;age\n;3;weight\n",
        "\ufeffvariable,weight\r\nage,2.5\r\nweight,3\r\n",
        "age,2.5\nweight,3\n",
        '\n        {"age": 2.5, "weight": 3}',
    ],
)
def test_costs_as_people_save_them(text):
    Path("costs").write_text(text)
    assert read_costs("costs", FIND) == {0: 2.5, 1: 3}
    assert read_costs("costs", FIND, Dialect(decimal=",")) == {0: 2.5, 1: 3}


def test_costs_in_other_containers():
    frame = pd.DataFrame({"cost": [2.5, 3], "feature": ["age", "weight"]})
    frame.to_excel("costs.xlsx", index=False)
    frame.to_parquet("costs.parquet")
    series = frame.set_index("feature")["cost"]
    for given in ("costs.xlsx", "costs.parquet", frame, series, {"age": 2.5, "weight": np.int8(3)}):
        assert read_costs(given, FIND) == {0: 2.5, 1: 3}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("feature,cost\n", "no rows"),
        ("feature,cost\nage,\n", "line 2, column 'cost'"),
        ("feature,cost\nage,1\nage,2\n", "two costs"),
        ("feature;cost\nage;1.200\n", "`decimal="),
        ("feature,price,note\nage,1,x\n", "no column 'cost'"),
    ],
)
def test_faulty_costs_are_named(text, said):
    Path("costs.csv").write_text(text)
    with pytest.raises(xenc.XencError, match=f"costs.csv: .*{said}"):
        read_costs("costs.csv", FIND)


def test_a_side_table_keeps_text_and_leaves_optional_fields_empty():
    fields = [Field("feature"), Field("phrase")]
    fields += [Field("code", required=False), Field("unit", required=False)]
    Path("wording.csv").write_text('Code,Feature,Phrase\n007,age,"Too young, sorry"\n,income,NA\n')
    assert read_side("wording.csv", fields) == [
        ("line 2", {"feature": "age", "phrase": "Too young, sorry", "code": "007", "unit": None}),
        ("line 3", {"feature": "income", "phrase": "NA", "code": None, "unit": None}),
    ]
