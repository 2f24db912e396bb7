"""Stored files keep opening, and the published schemas describe what xenc writes."""

import hashlib
import json
from pathlib import Path

import jsonschema
import pytest

import xenc
from conftest import ROOT
from xenc_runner.bench.suite import read_index
from xenc_schemas.__main__ import FORMATS, schema

STORED = ROOT / "tests/fixtures/v1"


def conforms(document, name):
    jsonschema.validate(
        document, json.loads((ROOT / f"schemas/json/{name}.schema.json").read_text())
    )
    assert document["version"] in (1, 2)


@pytest.mark.parametrize("name", FORMATS)
def test_the_published_schema_is_current(name):
    assert (ROOT / f"schemas/json/{name}.schema.json").read_text() == schema(name)


def test_what_xenc_writes_fits_its_schema(run):
    run("compile", "model.json", "--data", "train.csv")
    run("suite", "model.json", "rows.csv", "--row", 0, "-o", "suite")
    run("explain", "model.json", "rows.csv", "--certify", "--kind", "inflated", "-o", "out.jsonl")
    xenc.load(STORED / "linear.json").save("linear.json")
    files = {
        "manifest": "model.xenc/manifest.json",
        "model": "model.xenc/model.json",
        "suite": "suite/index.json",
        "linear": "linear.json",
    }
    for name, path in (files | {"domain": STORED / "domain.json"}).items():
        conforms(json.loads(Path(path).read_text()), name)
    record = next(xenc.results.read(Path("out.jsonl")))
    conforms(record, "result")
    conforms(record["certificate"], "certificate")
    conforms(run("predict", "model.json", "rows.csv", "--json")[0], "prediction")
    conforms(run("verify", "model.json", "out.jsonl", "--json")[0], "verdict")
    conforms(run("enumerate", "model.json", "rows.csv", "--row", 0, "--json")[-1], "attribution")


@pytest.mark.parametrize(
    ("model", "results"), [("bundle", "trees"), ("model.json", "trees"), ("linear.json", "linear")]
)
def test_version_1_opens_whole(model, results):
    loaded, path = xenc.load(STORED / model), STORED / f"{results}.jsonl"
    assert {found.verdict for found in xenc.verify(loaded, path)} == {"certified"}
    assert "Row 0" in xenc.report(loaded, path)
    with xenc.Explainer(loaded) as explainer:
        for stored in xenc.results.read(path):
            again = explainer.explain(stored["certificate"]["row"], order="column")
            assert (again.prediction, again.features) == (stored["prediction"], stored["features"])


def test_a_later_version_asks_for_an_upgrade(tmp_path):
    document = json.loads((STORED / "model.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps(document | {"version": 3}))
    with pytest.raises(xenc.ModelError, match="upgrade"):
        xenc.load(tmp_path / "model.json")


RECORDS = ROOT / "tests/fixtures/v2/records"


def stored_records(name, schema_name):
    records = list(xenc.results.read(RECORDS / f"{name}.jsonl"))
    for record in records:
        conforms(record, schema_name)
        assert record["version"] == 2
    return records


def test_version_2_recourse_and_its_verdicts_open():
    model = xenc.load(STORED / "model.json", data=RECORDS / "rows.csv")
    records = stored_records("recourse", "result")
    assert all(record["certificate"]["refutations"] for record in records)
    verdicts = [found.to_dict() for found in xenc.verify(model, records)]
    assert [found["verdict"] for found in verdicts] == ["certified"] * 4
    assert verdicts == stored_records("verdicts", "verdict")


def test_version_2_principal_reasons_open():
    records, rows = stored_records("principal", "result"), RECORDS / "rows.csv"
    verdicts = xenc.verify(STORED / "model.json", records, rows=rows, id="case", reference=rows)
    assert [found.verdict for found in verdicts] == ["recounted"] * 4


def test_version_2_predictions_and_attributions_open():
    model = xenc.load(STORED / "model.json")
    predictions = model.predict(RECORDS / "rows.csv", id="case")
    assert [own.to_dict() for own in predictions] == stored_records("predictions", "prediction")
    *reasons, attribution = xenc.results.read(RECORDS / "enumeration.jsonl")
    conforms(attribution, "attribution")
    assert (attribution["version"], attribution["id"]) == (2, "007")
    verdicts = xenc.verify(model, RECORDS / "enumeration.jsonl")
    assert [found.verdict for found in verdicts[: len(reasons)]] == ["re-solved"] * len(reasons)


def test_a_version_2_suite_opens():
    index = read_index(RECORDS / "suite")
    assert index.version == 2
    assert "recourse" in {entry.kind for entry in index.files}
    for entry in index.files:
        content = (RECORDS / "suite" / entry.file).read_bytes()
        assert hashlib.sha256(content).hexdigest() == entry.sha256
