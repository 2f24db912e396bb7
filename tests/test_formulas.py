"""Formulas, and the decision rules and certificates that rest on them."""

import json
import math

import numpy as np
import pytest
from msgspec.structs import replace

import xenc
from conftest import ROOT
from xenc_schemas.formula import NUMPY_FUNCTIONS, Operation, evaluate
from xenc_schemas.model import Decision, Ensemble, Feature, ModelRecord
from xenc_schemas.model import Test as Split

STORED = ROOT / "tests/fixtures/v2"


@pytest.mark.parametrize("name", NUMPY_FUNCTIONS)
def test_a_curve_is_numpys_even_where_it_overflows_or_is_undefined(name):
    numbers = np.array([-1e300, -2.5, -0.5, 0.25, 3.0, 1e300])
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(numbers)
    found = [evaluate([Operation(name)], number) for number in numbers.tolist()]
    assert found == pytest.approx(expected, rel=1e-14, nan_ok=True)


@pytest.mark.parametrize(
    "operation",
    [
        {"name": "cos"},
        {"name": "scale", "numbers": [-1, 0]},
        {"name": "standardise", "numbers": [0, 0]},
        {"name": "clip", "numbers": [1, 0]},
        {"name": "interpolate", "numbers": [0, 1, 0.9, 0.1]},
        {"name": "rank", "numbers": [0, 2, 1]},
    ],
)
@pytest.mark.parametrize("place", ["feature", "decision"])
def test_a_saved_formula_that_could_fall_is_refused(operation, place, tmp_path):
    document = json.loads((STORED / "scorecard.json").read_text())
    holder = document["features"][1] if place == "feature" else document["decision"]
    holder["formula"] = [operation]
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(xenc.ModelError, match="can fall"):
        xenc.load(tmp_path / "model.json")


def edited_income(record, factor):
    income = record["ranges"]["income"]
    return {"ranges": record["ranges"] | {"income": income | {"high": income["high"] * factor}}}


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda record: {"probability": record["probability"] - 0.01}, "probability"),
        (lambda record: {"confidence": record["confidence"] + 0.01}, "confidence"),
        (lambda record: edited_income(record, 1.1), ""),
        (lambda record: edited_income(record, 0.999), "maximal"),
        (
            lambda record: {
                "ranges": record["ranges"] | {"age": record["ranges"]["age"] | {"high": 75}}
            },
            "maximal",
        ),
    ],
)
def test_the_checker_refuses_an_edited_record_of_a_calibrated_scorecard(edit, reason):
    record = json.loads((STORED / "scorecard.jsonl").read_text().splitlines()[0])
    (found,) = xenc.verify(xenc.load(STORED / "scorecard.json"), [record | edit(record)])
    assert found.verdict == "refused"
    assert reason in found.message


@pytest.mark.parametrize(
    ("rule", "first", "tied", "ahead"),
    [
        ({"link": "sigmoids", "compares_probabilities": True}, 30.0, 30.0 + 1e-4, 31.0),
        ({"link": "softmax", "compares_shares_of": 3.0}, 1.75, math.nextafter(1.75, 2), 1.8),
    ],
)
def test_a_lead_that_the_library_rounds_away_does_not_win(rule, first, tied, ahead):
    """The second class leads on both sides of the cut, but on the left the library sees a tie."""
    if "compares_shares_of" in rule:
        while first / 3 != tied / 3:
            first, tied = tied, math.nextafter(tied, 2)
    else:
        assert 1 / (1 + math.exp(-first)) == 1 / (1 + math.exp(-tied))
    stump = Ensemble(
        bias=[first, 0.0, 0.0],
        arithmetic="float64",
        tests=[Split(0, [1, 2])],
        roots=[0],
        outputs=[1],
        splits=[0],
        left=[-1],
        right=[-2],
        leaves=[tied, ahead],
    )
    model = xenc.Model(
        ModelRecord(
            format="xenc-model",
            version=2,
            source="by hand",
            features=[Feature("x", cuts=[0.0])],
            decision=replace(Decision("multiclass", [0, 1, 2]), **rule),
            importance=[1.0],
            body=stump,
        )
    )
    with xenc.Explainer(model) as explainer:
        records = explainer.explain_many({"x": [-1.0, 1.0]}, certify=True)
    assert [(record.prediction, record.features) for record in records] == [(0, ["x"]), (1, ["x"])]
    assert {found.verdict for found in xenc.verify(model, records)} == {"certified"}
