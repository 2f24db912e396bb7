"""Ids, wording, the flat output, summaries, and tying records to their rows."""

import csv
import json
import pickle
import re
from collections import Counter
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

import xenc
from conftest import EXAMPLES, rendered

IDS = ["007", "=1+1", "1e5", "Zoë, 2", "12345678901234567890", "0.10"]
WORDING = """feature;phrase;code;unit
radius;Tumour is large;01;mm
perimeter;Tumour is large;;mm
concave points;=Edge <b>uneven</b>;02;
"""
EXPLAIN = ("explain", "model.json", "cases.csv", "--id", "case")
PRINCIPAL = (*EXPLAIN, "--kind", "principal", "--data", "train.csv")
VERIFY = ("verify", "model.json", "out.jsonl", "--data", "train.csv")
TIED = (*VERIFY, "--rows", "cases.csv", "--id", "case")


@pytest.fixture
def run(run):
    pd.read_csv("rows.csv").assign(case=IDS).to_csv("cases.csv", index=False)
    Path("wording.csv").write_text(WORDING)
    return run


@pytest.fixture(scope="module")
def explainer():
    with xenc.Explainer(EXAMPLES / "model.json") as explainer:
        yield explainer


@pytest.fixture(scope="module")
def train():
    return pd.read_csv(EXAMPLES / "train.csv")


def saved(records):
    Path("out.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))


def test_every_record_has_the_id_as_the_table_spells_it(run):
    for command in (("predict", *EXPLAIN[1:]), EXPLAIN, PRINCIPAL):
        assert [record["id"] for record in run(*command, "--json")] == IDS
        assert all(own in run(*command) for own in IDS)
    for command in (("check", "--keep", "radius", "--repair"), ("enumerate",), ("tradeoff",)):
        records = run(command[0], *EXPLAIN[1:], *command[1:], "--row", 0, "--json")
        assert {record["id"] for record in records} == {"007"}
    for name in ("out.jsonl", "out.csv", "out.parquet"):
        run(*EXPLAIN, "-o", name)
        assert [verdict["id"] for verdict in run("verify", "model.json", name, "--json")] == IDS
    assert "row 0 (id 007): re-solved" in run("verify", "model.json", "out.csv")


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([30, 10, 20], name="applicant"),
        pd.Index(["b", "a", "a"], name="id"),
        pd.date_range("2024-01-01", periods=3),
        pd.MultiIndex.from_tuples([("x", 1), ("x", 2), ("y", 1)]),
    ],
)
def test_a_frame_keeps_its_index(explainer, train, index):
    rows = train[:3].set_axis(index)
    records = explainer.explain_many(rows)
    assert all(record.id is not None for record in records)
    assert records.to_frame().index.equals(index)
    assert records[1:].to_frame(flat=True).index.equals(index[1:])
    verdicts = xenc.verify(explainer.model, records.to_frame(), rows=rows)
    assert [(own.verdict, own.unchecked) for own in verdicts] == [("re-solved", [])] * 3


def test_records_of_another_frame_do_not_take_this_frames_labels(explainer, train):
    records = explainer.explain_many(train[:3].set_axis(["a", "b", "c"]))[:2]
    assert pickle.loads(pickle.dumps(records)).to_frame().index.tolist() == ["a", "b"]
    records.append(explainer.explain_many(train[3:6].set_axis(["d", "e", "f"]))[2])
    frame = records.to_frame()
    assert frame.index.tolist() == [0, 1, 2] and frame.id.tolist() == ["a", "b", "f"]


@pytest.mark.parametrize("options", [(), ("--certify",), ("--kind", "contrastive"), PRINCIPAL[5:7]])
def test_verify_reports_rows_that_are_missing_doubled_or_swapped(run, options):
    records = run(*EXPLAIN, "--data", "train.csv", *options, "--json")
    saved(records)
    assert not any(verdict.get("unchecked") for verdict in run(*TIED, "--json"))

    records[0]["id"], records[1]["id"] = records[1]["id"], records[0]["id"]
    saved([*records[:5], records[2]])
    verdicts = run(*TIED, "--json", status=1)
    assert "swapped: it fits row 0 (id '007')" in verdicts[0]["message"]
    assert "swapped: it fits row 1" in verdicts[1]["message"]
    assert all(own["verdict"] != "refused" for own in verdicts[2:5])
    assert "doubled" in verdicts[5]["message"]
    assert [(own["verdict"], own["row"], own["id"]) for own in verdicts[6:]] == [
        ("missing", 5, "0.10")
    ]


def test_ids_tie_records_to_a_table_in_another_order(run):
    run(*EXPLAIN, "--data", "train.csv", "-o", "out.jsonl")
    pd.read_csv("cases.csv", dtype=str)[::-1].to_csv("cases.csv", index=False)
    assert "its id is at row 5" in run(*TIED, "--json")[0]["message"]
    by_place = run(*VERIFY, "--rows", "cases.csv", "--json", status=1)
    assert {verdict["verdict"] for verdict in by_place} == {"refused"}


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda own: {"precision": own["precision"] - 1 / 426}, "its precision is"),
        (lambda own: {"base": 0.5}, "its base is"),
        (lambda own: {"reference_rows": 425}, "measured on 425 rows"),
        (lambda own: {"effects": [2 * effect for effect in own["effects"]]}, "the effect of"),
        (lambda own: {"effects": own["effects"][::-1]}, "order of effect"),
        (lambda own: {"status": "proved"}, "proves nothing"),
        (lambda own: {"kind": "abductive"}, "only a principal record"),
        (lambda own: {"score": own["score"] + 1e-6}, "its row's score"),
        (lambda own: {"probability": 0.9}, "its row's probability"),
        (lambda own: {"prediction": 1 - own["prediction"]}, "its row is predicted"),
        (lambda own: {"values": [1e-9 + value for value in own["values"]]}, "its row has"),
        (lambda own: {"id": "7"}, "no row of the table has the id '7'"),
    ],
)
def test_an_edited_principal_record_is_refused(run, edit, message):
    record = run(*PRINCIPAL, "--row", 0, "--json")[0]
    saved([record | edit(record)])
    verdict = run(*TIED, "--json", status=1)[0]
    assert verdict["verdict"] == "refused" and message in verdict["message"]


def test_a_precision_is_verified_only_with_its_reference(run):
    records = run(*PRINCIPAL, "--json")
    saved(records)
    assert "needs its reference" in run("verify", "model.json", "out.jsonl", status=1)
    counted = run("verify", "model.json", "out.jsonl", "--reference", "train.csv", "--json")
    assert {verdict["verdict"] for verdict in counted} == {"recounted"}
    assert set(counted[0]["unchecked"]) == {"prediction", "score", "probability", "effects"}
    saved([records[0] | {"values": records[1]["values"][: len(records[0]["values"])]}])
    assert "its precision is" in run(*VERIFY, status=1)


def test_wording_reaches_the_terminal_and_notebooks(run, explainer):
    shown = run(*PRINCIPAL, "--wording", "wording.csv")
    assert "[01] Tumour is large (radius = 15.85 mm, perimeter = 101.6 mm)" in shown
    record = explainer.explain_many("rows.csv", wording="wording.csv")[0]
    assert {"radius", "perimeter"} <= set(record.features)
    assert "[01] Tumour is large (radius = 15.85 mm, perimeter = 101.6 mm)" in str(record)
    assert "=Edge &lt;b&gt;uneven" in record._repr_html_()
    assert "radius = 15.85" in record.conditions
    for command in (("check", "--keep", "radius", "--repair"), ("enumerate",), ("tradeoff",)):
        words = (command[0], *EXPLAIN[1:], *command[1:], "--row", 0, "--wording", "wording.csv")
        assert "[01] Tumour is large (radius" in run(*words)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("feature,phrase\nheight,Tall\n", "line 2: 'height' is not a feature"),
        ("feature,code\nradius,1\n", "no column 'phrase'"),
        ("feature,phrase\n", "no rows"),
        ("feature,phrase\nradius,A\nradius,B\n", "listed twice"),
        ("feature,phrase,code\nradius,A,1\narea,A,2\n", "has the codes '1' and '2'"),
    ],
)
def test_faulty_wording_is_refused(run, table, message):
    Path("wording.csv").write_text(table)
    assert message in run(*EXPLAIN, "--wording", "wording.csv", status=2)


def test_the_flat_output_opens_in_a_spreadsheet(run):
    worded = (*PRINCIPAL, "--wording", "wording.csv")
    records = run(*worded, "--json")
    run(*worded, "--flat", "-o", "notices.csv")
    with Path("notices.csv").open(encoding="utf-8-sig", newline="") as file:
        lines = list(csv.DictReader(file))
    assert [line["id"] for line in lines] == ["007", "'=1+1", *IDS[2:]]
    assert not any(cell.startswith("=") for line in lines for cell in line.values())

    run(*worded, "-o", "notices.xlsx")
    sheet = openpyxl.load_workbook("notices.xlsx").active
    assert not any(cell.data_type == "f" for line in sheet for cell in line)
    header, *cells = sheet.values
    for record, line, own in zip(records, lines, cells, strict=True):
        notice = dict(zip(header, own, strict=True))
        first = record["wording"][record["features"][0]]
        assert (notice["id"], notice["reason_1"]) == (record["id"], first["phrase"])
        assert notice["code_1"] == line["code_1"] == first["code"]
        assert float(line["precision"]) == record["precision"]
    assert "add -o" in run(*worded, "--flat", status=2)


def test_proved_reasons_are_ranked_by_effect_or_else_by_importance(explainer, train):
    importance = dict(zip(explainer.model.features, explainer.model.record.importance, strict=True))
    plain = explainer.explain_many(train[:20])
    firsts = [max(record.features, key=importance.get) for record in plain]
    assert list(plain.to_frame(flat=True).reason_1) == firsts

    ranked = explainer.explain_many(train[:20], reference=train)
    assert [record.features for record in ranked] == [record.features for record in plain]
    for record, first in zip(ranked, ranked.to_frame(flat=True).reason_1, strict=True):
        effects = {}
        for name in record.features:
            varied = train.loc[[record.row] * len(train)].assign(**{name: train[name].to_numpy()})
            mean = sum(own.score for own in explainer.model.predict(varied)) / len(train)
            effects[name] = (record.score - mean) * (1 if record.prediction else -1)
        assert record.effects == pytest.approx(list(effects.values()))
        assert first == max(effects, key=effects.get)


def test_the_summary_counts_each_decision(explainer, train):
    records = explainer.explain_many(train[:80], kind="principal", reference=train)
    summary = records.summary()
    assert set(summary) == {0, 1}
    for prediction, found in summary.items():
        own = [record.features for record in records if record.prediction == prediction]
        assert found.rows == len(own)
        assert {r.reason: r.appears for r in found.reasons} == Counter(n for f in own for n in f)
        firsts = {r.reason: r.first for r in found.reasons if r.first}
        assert firsts == Counter(features[0] for features in own)
        assert {frozenset(s.reasons): s.rows for s in found.sets} == Counter(map(frozenset, own))
        assert found.title in str(summary) and found.title in summary._repr_html_()
    assert summary.to_frame()["first"].sum() == 80


def test_the_report_shows_ids_wording_and_the_summary(run, tmp_path):
    run(*PRINCIPAL, "-o", "out.jsonl")
    report = ("report", *TIED[1:], "--wording", "wording.csv", "-o", "report.html")
    run(*report, "--verify")
    page = rendered(tmp_path / "report.html", tmp_path)
    text = re.sub(r"<script.*?</script>|<style.*?</style>", "", page, flags=re.DOTALL)
    for words in ("id 007,", "Predicted 1 (3 rows)", "Counted again: 6", "[02] =Edge &lt;b&gt;"):
        assert words in text
    assert "proved" not in text.replace("not proved", "")
    saved(run(*PRINCIPAL, "--row", "1:", "--json"))
    assert "row 0 (id 007) has no record" in run(*report, status=2)


def test_every_output_says_that_a_threshold_is_part_of_the_count(explainer, train):
    counted = "get the same decision and meet its threshold"
    for options, is_said in (({"alpha": 0.5}, True), ({}, False)):
        records = explainer.explain_many(train[:1], kind="principal", reference=train, **options)
        page = xenc.report(EXAMPLES / "model.json", records)
        heading = re.search("Their precision is.*", page)[0]
        note = records.to_frame(flat=True).note[0] or ""
        assert [counted in own for own in (str(records[0]), note, heading)] == [is_said] * 3


def test_a_flat_regression_is_not_said_to_be_proved_exactly():
    frame = pd.DataFrame({"a": [0.0, 1, 2, 3], "b": [0.0, 1, 0, 1]})
    model = xenc.load(LinearRegression().fit(frame, 10 * frame.a + frame.b), data=frame)
    with xenc.Explainer(model) as explainer:
        (line,) = explainer.explain_many(frame[:1], within=2).to_frame(flat=True).itertuples()
    assert (line.status, line.reason_1) == ("proved", "a") and "as close as was asked" in line.note


def test_a_search_does_not_say_that_an_avoided_feature_is_needed(explainer, train):
    options = {"avoid": "radius", "wording": {"radius": "Size", "area": "Size"}}
    measured = explainer.explain(train[:1], kind="principal", reference=train, **options)
    proved = explainer.explain(train[:1], **options)
    assert "needed" in str(proved) and "needed" not in str(measured)
    assert set(measured.avoid) == set(proved.avoid) == {"radius", "area"}


def test_a_summary_counts_the_rows_that_have_no_reason(explainer, train):
    records = explainer.explain_many(train[:40], confidence=0.95)
    summary, page = records.summary(), xenc.report(EXAMPLES / "model.json", records)
    assert {own.prediction: own.rows + own.unexplained for own in summary.values()} == Counter(
        record.prediction for record in records
    )
    missed = Counter(record.prediction for record in records if record.status == "infeasible")
    assert missed
    for prediction, count in missed.items():
        assert summary[prediction].unexplained == count
        assert f"and {count} without" in str(summary) and f"and {count} without" in page
    none = explainer.explain_many(train[:3], tau=1000).summary()
    assert sum(own.unexplained for own in none.values()) == 3 and "0 rows with" in str(none)


def test_a_phrase_that_is_another_features_name_is_shared_with_it(explainer, train):
    records = explainer.explain_many(train[:20], wording={"area": "radius"})
    assert any("area" in record.features for record in records)
    for record in records:
        assert ("area" in record.features) == ("radius" in record.features)
    for decision in records.summary().values():
        assert all(reason.appears <= decision.rows for reason in decision.reasons)


@pytest.mark.parametrize("ids", [[7.0, 2.5, 1e22], [True, False, True], ["7", "7.0", "07"]])
def test_an_id_finds_its_row_through_a_text_file(ids, explainer, train, tmp_path):
    rows, table, out = train[:3].assign(case=ids), tmp_path / "rows.csv", tmp_path / "out.csv"
    rows.to_csv(table, index=False)
    records = explainer.explain_many(rows, id="case")
    records.save(out)
    for given, beside in ((out, rows), (records, table)):
        verdicts = xenc.verify(EXAMPLES / "model.json", given, rows=beside, id="case")
        assert [(own.verdict, own.message) for own in verdicts] == [("re-solved", None)] * 3


def test_an_order_without_effects_is_not_passed_in_silence(explainer, train):
    record = explainer.explain(train[:1], kind="principal", reference=train).to_dict()
    assert len(record.pop("effects")) > 1
    record |= {"features": record["features"][::-1], "values": record["values"][::-1]}
    (verdict,) = xenc.verify(EXAMPLES / "model.json", [record], rows=train[:1], reference=train)
    assert verdict.unchecked == ["the order of its reasons"]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "jsonl"])
def test_a_flat_file_is_not_taken_for_records(suffix, explainer, train, tmp_path):
    path = tmp_path / f"notices.{suffix}"
    for options in ({}, {"tau": 1000}):
        explainer.explain_many(train[:2], **options).save(path, flat=True)
        for command in (xenc.verify, xenc.report):
            with pytest.raises(xenc.TableError, match=r"the flat output.*without `flat=`$"):
                command(EXAMPLES / "model.json", path)


def test_a_change_that_keeps_a_confidence_is_not_said_to_lose_it(train):
    frame = train[["radius", "texture", "smoothness"]]
    frame = (frame - frame.mean()) / frame.std()
    estimator = LogisticRegression().fit(frame, pd.qcut(frame.sum(axis=1), 3, labels=False))
    with xenc.Explainer(xenc.load(estimator, data=frame)) as explainer:
        records = explainer.explain_many(frame[:20], kind="contrastive", confidence=0.6)
    changed = [record for record in records if record.witness]
    assert changed
    for record in changed:
        assert "no longer met" not in str(record) and "falls below its bound" in str(record)
