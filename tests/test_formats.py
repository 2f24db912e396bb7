"""Stored files keep opening, and the published schemas describe what xenc writes."""

import json
from pathlib import Path

import jsonschema
import pytest

import xenc
from conftest import ROOT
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
