"""`verify` and `report` never pass a statement that they have not checked."""

import json
import math
import re

import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import xenc
from conftest import rendered
from tiny import Tiny

EVERYTHING = {"low": None, "high": None, "missing": True}


def shifted(number):
    if isinstance(number, list):
        return [end + 0.5 for end in number]
    return 0.123 if number is None else number + 0.125


def false_values(record, names):
    """For each field, values that would make this true record false or unfounded."""
    first, spare = record["features"][0], names[-1]
    row = dict(zip(names, record["certificate"]["row"], strict=True))
    return {
        "prediction": [int(record["prediction"] != 1), None],
        "score": [shifted(record["score"])],
        "features": [[spare, *record["features"][1:]]],
        "values": [record["values"][1:]],
        "status": ["redundant"],
        "domain": ["stated limits on 9 of 9 features"],
        "model": ["0" * 32],
        "probability": [shifted(record.get("probability"))],
        "mct": [shifted(record.get("mct")), [], [0.0, 1.0, 2.0]],
        "confidence": [shifted(record.get("confidence"))],
        "kind": ["abductive" if record.get("kind") == "contrastive" else "contrastive"],
        "claim": [[{"plus": 0, "minus": None, "bound": "1000"}]],
        "ranges": [dict.fromkeys(record["features"], EVERYTHING), {spare: EVERYTHING}],
        "coverage": [10**6],
        "cost": [0.5],
        "lower_bound": [99],
        "sufficient": [record.get("kind") == "contrastive"],
        "minimal": [False],
        "redundant": [[first]],
        "added": [[first]],
        "removed": [[spare]],
        "witness": [row, record.get("witness", row) | {first.upper(): row[first]}],
        "widened": [[first], [spare], ["no such feature"]],
        "message": ["approved"],
        "a field of the future": [1],
    }


@pytest.mark.parametrize("family", ["binary", "multiclass", "regression", "linear-reject"])
@pytest.mark.parametrize("kind", ["abductive", "minimum", "inflated", "contrastive"])
def test_each_edited_field_is_refused_or_named(family, kind, tmp_path):
    tiny = Tiny(family, 1, tmp_path)
    # A set that is both abductive and contrastive would stay true with its kind changed.
    row = next(
        row
        for row in tiny.rows(40)
        if not any(kept in tiny.contrastive(row) or not kept for kept in tiny.abductive(row))
    )
    with xenc.Explainer(tiny.model) as explainer:
        true = explainer.explain(
            tiny.table([row]), kind=kind, certify=True, **tiny.options
        ).to_dict()
    for record, expected in ((true, "certified"), (true | {"certificate": None}, "re-solved")):
        edits = [(f, own) for f, values in false_values(true, tiny.names).items() for own in values]
        first, *found = xenc.verify(tiny.model, [record, *(record | {f: own} for f, own in edits)])
        assert first.verdict == expected
        for (field, own), verdict in zip(edits, found, strict=True):
            assert verdict.verdict == "refused" or field in verdict.unchecked, (field, own, verdict)
    certified = xenc.verify(tiny.model, true)[0]
    assert len(certified.unchecked) == (kind == "minimum")


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return Tiny("binary", 1, tmp_path_factory.mktemp("tiny"))


def explained(tiny, model=None, **options):
    with xenc.Explainer(model or tiny.model) as explainer:
        records = explainer.explain_many(tiny.table(tiny.points[::50]), jobs=1, **options)
    return next(record for record in records if record.features).to_dict()


@pytest.mark.parametrize("certify", [False, True])
@pytest.mark.parametrize(
    "damage",
    [
        {"low": []},
        {"low": "0"},
        {"hihg": 9},
        {"categories": []},
        {"missing": "no"},
        {"low": math.nan},
        {"low": 2, "high": 1},
    ],
)
def test_a_malformed_range_is_refused(tiny, certify, damage):
    record = explained(tiny, kind="inflated", certify=certify)
    name = next(name for name, own in record["ranges"].items() if "low" in own)
    record["ranges"][name] |= damage
    assert "malformed" in xenc.verify(tiny.model, record)[0].message
    with pytest.raises(xenc.TableError, match="malformed"):
        xenc.report(tiny.model, record)


@pytest.mark.parametrize(("labels", "lookalike"), [([1, 2, 3], "2"), (["1", "2", "3"], 2)])
@pytest.mark.parametrize(("kind", "row"), [("inflated", 0), ("recourse", 1)])
def test_a_label_of_the_wrong_type_cannot_widen_a_range(labels, lookalike, kind, row):
    """Only the first label gives class 1, so a range that shows the second is false."""
    table = pd.DataFrame({"grade": labels})
    pipeline = make_pipeline(OneHotEncoder(), DecisionTreeClassifier()).fit(table, [1, 0, 0])
    model = xenc.load(pipeline)
    record = xenc.Explainer(model).explain(table.iloc[row], kind=kind).to_dict()
    assert [own.verdict for own in xenc.verify(model, [record])] == ["re-solved"]
    record["ranges"]["grade"]["categories"].append(lookalike)
    assert [own.verdict for own in xenc.verify(model, [record])] == ["refused"]


def test_another_model_or_decision_rule_is_refused_whatever_the_status(tiny, tmp_path):
    record = explained(tiny)
    for other in (Tiny("binary", 3, tmp_path).model, xenc.load(tiny.model, reject=(9, 9))):
        for given in (record, record | {"status": "refuted"}):
            assert "another model" in xenc.verify(other, given)[0].message
            with pytest.raises(xenc.TableError, match="record 1 is refused: it is for another"):
                xenc.report(other, given)


def test_a_report_refuses_what_fails_verification(tiny, tmp_path):
    page = tmp_path / "report.html"
    with pytest.raises(xenc.TableError, match="MCT"):
        xenc.report(tiny.model, explained(tiny, certify=True) | {"mct": 99.0}, page)
    with pytest.raises(xenc.TableError, match="refused"):
        xenc.report(tiny.model, explained(tiny) | {"features": [], "values": []}, page, verify=True)
    assert not page.exists()


def cards(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page)[1])["rows"]


def test_a_report_calls_only_verified_records_proved(tiny):
    bare, certified = explained(tiny), explained(tiny, certify=True)
    foreign = {key: bare[key] for key in ("features", "values", "prediction")}
    page = xenc.report(tiny.model, [certified, bare, foreign])
    assert [card[1:3] for card in cards(page)] == [
        ["proved", "certified"],
        ["stated as proved", "not verified"],
        ["no status", "not verified"],
    ]
    assert "2 of these records were not verified" in page
    assert "may be another's: 1." in page
    assert "These records were not verified" in xenc.report(tiny.model, bare)
    page = xenc.report(tiny.model, [certified, bare | {"coverage": 7}], verify=True)
    assert "Every record was verified" in page
    assert cards(page)[1][1:3] == ["proved", "re-solved"]
    assert "coverage" in cards(page)[1][-1]


def test_the_page_shows_thresholds_widening_and_verification(tiny, tmp_path):
    narrow = xenc.load(tiny.model, domain={"spare": [5, 6]})
    record = explained(tiny, narrow, kind="contrastive", alpha=1, certify=True)
    xenc.report(narrow, record, tmp_path / "report.html")
    page = rendered(tmp_path / "report.html", tmp_path)
    card = re.search("<article.*</article>", page, re.S)[0]
    assert "the threshold is no longer met, though the decision may stand" in card
    assert "domain widened for: spare" in card
    assert ">certified<" in card


def test_a_report_never_replaces_its_records(run):
    run("explain", "model.json", "rows.csv", "-o", "out.jsonl")
    with pytest.raises(xenc.UsageError, match="would replace"):
        xenc.report("model.json", "out.jsonl", "out.jsonl")
