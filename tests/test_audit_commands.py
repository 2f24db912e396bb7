"""`xenc audit` as a validator uses it, and `verify` on records that someone has edited."""

import copy
import json
from pathlib import Path

import jsonschema
import pytest

import xenc
from brute import Whole
from conftest import ROOT

SPEC = """
[[property]]
name = "<b>large</b> is malignant"
when = "radius >= 25, perimeter >= 200, area >= 2000"
then = 0

[[property]]
name = "same as before"
against = "old/model.json"

[[property]]
ignores = ["symmetry"]
within = 50
"""


@pytest.fixture
def spec(run):
    Path("rules/old").mkdir(parents=True)
    xenc.load("model.json").save("rules/old/model.json")
    Path("rules/spec.toml").write_text(SPEC, encoding="utf-8-sig")
    return "rules/spec.toml"


def test_the_status_is_0_only_if_all_is_proved(run, spec):
    narrow = ("--when", "concave points >= 0.2 AND concavity >= 0.4 AND texture >= 30")
    assert "3 proved" in run("audit", "model.json", "--spec", spec, *narrow)
    printed = run("audit", "model.json", "--spec", spec, "--ignores", "radius", status=1)
    assert "refuted    changing only radius never changes the prediction" in printed
    run("audit", "model.json", "--ignores", "area", "--within", 3, "--effort", 1e-6, status=1)


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_saved_records_are_verified(run, spec, suffix):
    asked = ("--spec", spec, "--decreasing", "area,radius", "--rows", "rows.csv", "--certify")
    run("audit", "model.json", *asked, "-o", f"audit.{suffix}", status=1)
    checked = ("verify", "model.json", f"audit.{suffix}", "--json")
    verdicts = run(*checked, "--against", "rules/old/model.json", "--rows", "rows.csv")
    assert [(own["verdict"], own.get("unchecked")) for own in verdicts] == [("certified", None)] * 5
    verdicts = run(*checked, status=1)
    assert verdicts[3]["verdict"] == "skipped" and "rows_checked" in verdicts[0]["unchecked"]


def test_the_page_shows_each_property_as_text(run, spec):
    run("audit", "model.json", "--spec", spec, "--ignores", "radius", "-o", "audit.html", status=1)
    page = Path("audit.html").read_text()
    assert page.count("<section") == 4 and 'class="changed"' in page
    assert "&lt;b&gt;large" in page and "<b>large" not in page
    run("audit", "model.json", "--spec", spec, "--data", "train.csv", "-o", "audit.html", status=1)
    assert "never missing</td>" in Path("audit.html").read_text()


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ((), "--then"),
        (("--ignores", "sex"), "'sex' is not a feature"),
        (("--then", "7"), "is one of 0, 1"),
        (("--then", "1", "--when", "radius > 5, radius < 3"), "no case"),
        (("--then", "1", "--when", "radius > 500", "--data", "train.csv"), "no case"),
        (("--then", "1", "--when", "radius"), "needs a condition"),
        (("--then", "1", "--within", "1"), "do not go with --then"),
        (("--ignores", "radius", "--when", "radius = 3"), "no room to change"),
        (("--ignores", "radius", "--tau", "1"), "go with --then"),
        (("--ignores", "radius", "--within", "-1"), "0 or more"),
        (("--ignores", "radius", "--effort", "0"), "positive"),
        (("--against", "svc.json"), "classes differ"),
        (("--against", "other.json"), "columns differ"),
        (("--against", "other.json", "-o", "other.json"), "replace"),
        (("--spec", "rules/spec.toml", "-o", "rules/old/model.json"), "must end in"),
        (("--spec", "rules/spec.toml", "-o", "one.smt2"), "one property"),
        (("--spec", "bad.toml"), "'ignore' is not a key"),
        (("--spec", "rows.csv"), "not TOML"),
    ],
)
def test_bad_input_is_an_error_and_never_a_proof(run, spec, words, named):
    other = {"kind": "linear", "features": ["a"], "weights": [1], "bias": 0, "classes": [0, 1]}
    Path("other.json").write_text(json.dumps(other))
    Path("bad.toml").write_text('[[property]]\nthen = 1\nignore = "radius"')
    assert named in run("audit", "model.json", *words, status=2)


def test_stored_audits_fit_their_schema_and_are_still_certified():
    folder = ROOT / "tests/fixtures/v2"
    schema = json.loads((ROOT / "schemas/json/audit.schema.json").read_text())
    records = list(xenc.results.read(folder / "audit.jsonl"))
    for record in records:
        jsonschema.validate(record, schema)
    verdicts = xenc.verify(ROOT / "tests/fixtures/v1/model.json", records)
    assert {(own.verdict, *own.unchecked) for own in verdicts} == {("certified",)}
    assert {record["status"] for record in records} == {"proved", "refuted"}


def forgeries(record, honest):
    """Records that state something false. `honest` is a proved one of the same kind."""
    certificate = record["certificate"]
    yield record | {"worst": record["worst"] + 0.01}
    yield record | {"worst": record["worst"] - 0.01}
    yield record | {"property": "everything is fine"}
    yield record | {"domain": "any value at all"}
    yield record | {"score": record["score"] + 0.5}
    yield record | {"prediction": 1 - record["prediction"]}
    yield record | {"certificate": certificate | {"peaks": []}}
    if "other" in record:
        yield record | {"other": record["witness"]}
    claimed = {key: own for key, own in record.items() if key in honest} | {"status": "proved"}
    count = len(honest["certificate"]["holds"])
    yield claimed
    yield claimed | {"certificate": certificate | {"holds": honest["certificate"]["holds"]}}
    for steps in (
        [],
        [{"rule": "same"}],
        [{"rule": "sum"}],
        [{"rule": "first"}],
        [{"rule": "direct", "factor": "1"}],
        [{"rule": "direct", "factor": "-1"}],
        [{"rule": "split", "feature": 0, "runs": [0, 1]}, {"rule": "same"}],
        [{"rule": "cut", "feature": 2, "at": [-9.0, 9.0]}, {"rule": "same"}, {"rule": "same"}],
    ):
        yield claimed | {"certificate": certificate | {"holds": [steps] * count}}


@pytest.mark.parametrize("kind", ["binary", "linear"])
@pytest.mark.parametrize("key", ["then", "ignores", "increasing", "against"])
def test_mutated_certificates_are_refused(kind, key, tmp_path):
    own, other = Whole(kind, 1, tmp_path), Whole(kind, 3, tmp_path)
    values = {"then": [0, 1], "against": [other.model]}.get(key, ["f0", "f1", "f2", "f3"])
    conditions = [None, *(f"f0 = {a}, f1 >= 1, f2 <= 1, f3 = {b}" for a in (0, 2) for b in (0, 2))]
    found = {}
    for value in values:
        for when in conditions if value not in ("f0", "f3") else [None]:
            (record,) = xenc.audit(own.model, when=when, certify=True, **{key: value})
            found.setdefault(record.status, record.to_dict())
    forged = list(forgeries(found["refuted"], found["proved"]))
    if key in ("then", "against"):  # a proof under a condition does not hold without it
        wider = copy.deepcopy(found["proved"])
        del wider["asked"]["when"]
        forged.append(wider | {"property": wider["property"].rpartition(", ")[2]})
    verdicts = xenc.verify(own.model, [*found.values(), *forged], against=other.model)
    assert [own.verdict for own in verdicts] == ["certified"] * 2 + ["refused"] * len(forged)


def test_a_record_without_a_certificate_is_audited_again(tmp_path):
    own = Whole("binary", 1, tmp_path)
    (record,) = xenc.audit(own.model, ignores="f0,f1")
    stated = record.to_dict()
    passed = {key: stated[key] for key in ("property", "asked", "domain", "model", "version")}
    forged = [passed | {"status": "proved"}, stated | {"worst": 0.0}, stated | {"model": "0"}]
    verdicts = xenc.verify(own.model, [stated, *forged])
    assert [own.verdict for own in verdicts] == ["re-solved"] + ["refused"] * 3


def test_a_property_of_no_class_is_not_taken_to_hold(tmp_path):
    """The label "1" is worded as the class 1 is, but it picks no score."""
    model = Whole("linear-multiclass", 1, tmp_path).model
    label = model.classes[1]
    (record,) = xenc.audit(model, ignores="f0,f1", within=0, of=label)
    assert record.status == "refuted"
    stated = record.to_dict()
    forged = {key: stated[key] for key in ("property", "domain", "model", "version")}
    forged |= {"asked": stated["asked"] | {"of": str(label)}, "status": "proved", "worst": 0.0}
    (verdict,) = xenc.verify(model, [forged])
    assert verdict.verdict == "refused" and "`of=` is one of" in verdict.message


def test_no_option_is_silently_dropped(run, spec):
    for twice in (
        ("--then", 1, "--then", 0),
        ("--spec", spec, "--spec", spec),
        ("--against", "model.json", "--against", "model.json"),
        ("--ignores", "area", "--within", 1, "--increasing", "radius", "--within", 99),
    ):
        assert "is given 2 times" in run("audit", "model.json", *twice, status=2)
    printed = run("audit", "model.json", "--spec", spec, "--within", 1, status=2)
    assert "--within does not reach into --spec" in printed
