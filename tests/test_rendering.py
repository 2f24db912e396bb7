"""Whatever is printed of a record is true of it."""

import math
import pickle
import random
import re
from decimal import Decimal

import pytest

from xenc import numerals
from xenc.cli.terminal import Printer
from xenc.records import Explanation
from xenc.rules import Names
from xenc_schemas.certificate import StatedAtom
from xenc_schemas.model import Decision, Feature

BINARY = Decision("binary", [0, 1])


def record(**fields):
    own = {"row": 0, "prediction": 1, "score": 9.0, "features": ["x"], "values": [2.0]}
    return Explanation(**own | {"status": "proved", "domain": "any value"} | fields)


def renderings(shown, decision=BINARY):
    return [str(shown), shown._repr_html_(), "\n".join(Printer(decision).lines(shown))]


def test_a_percentage_is_never_above_the_probability():
    rng = random.Random(0)
    edges = [step / 1000 for step in range(1, 1001)]
    for chance in [*edges, *(math.nextafter(edge, 0) for edge in edges), rng.random()]:
        printed = Decimal(numerals.percent(chance).removesuffix("%")) / 100
        assert 0 <= Decimal(repr(chance)) - printed < Decimal("0.001")


def test_only_a_unanimous_vote_is_called_certain():
    logistic = Decision("binary", [0, 1], "logistic")
    for text in renderings(record(score=50.0, mct=40.0, confidence=1.0), logistic):
        assert "99.9%" in text
    assert "at least 100.0%" in str(record(score=1.0, mct=1.0, confidence=1.0))


@pytest.mark.parametrize("worst", [1.23456, -1.23456])
@pytest.mark.parametrize("room", [0, 1])
@pytest.mark.parametrize("prediction", [0, 1])
def test_a_printed_mct_is_on_the_worse_side(worst, room, prediction):
    side = 1 if prediction else -1
    for text in renderings(record(prediction=prediction, score=worst + side * room, mct=worst)):
        printed = float(re.search(r"-?1\.23\d*", text)[0])
        assert 0 <= side * (worst - printed) < 1e-3


def test_other_bounds_round_outward():
    assert "score within 1.234 to 2.001" in str(record(mct=[1.23456, 2.00001]))
    assert "worst score 1.234)" in str(record(score=[0.0, 1.23456], mct=1.23456))
    lines = renderings(record(lower_bound=1.9999999, coverage=1234567))[2]
    assert "under: 1.99999\n" in lines + "\n"
    assert "1234567" in lines


def test_a_printed_range_is_inside_the_proved_one_and_holds_the_row():
    rng, names = random.Random(0), Names([Feature("x")], ["x"])
    for _ in range(500):
        centre, spread = rng.uniform(-1e3, 1e3), 10 ** rng.uniform(-12, 6)
        low, own, high = sorted(centre + spread * rng.uniform(-1, 1) for _ in range(3))
        own = rng.choice([low, own, high])
        ranges = {"x": {"low": low, "high": rng.choice([high, None]), "missing": False}}
        printed = names.rule(record(values=[own], ranges=ranges).conditions)[0]
        assert low <= printed.low <= own <= printed.high <= (ranges["x"]["high"] or math.inf)
        refuted = record(values=[own], ranges=ranges, status="refuted")
        assert names.rule(refuted.conditions)[0].stated() == ranges["x"]


def test_a_widened_domain_shows_in_every_rendering():
    for text in renderings(record(widened=["age"])):
        assert "domain widened for: age" in text


def test_a_change_that_only_breaks_a_threshold_says_so():
    change = {"kind": "contrastive", "witness": {"x": 3.0}}
    assert "the decision changes" in record(**change)._repr_html_()
    for text in renderings(record(**change, claim=[StatedAtom(0, None, "2")])):
        assert "the decision may stand" in text
    band = [StatedAtom(0, None, "8"), StatedAtom(None, 0, "-10")]
    assert "moves further" in str(record(**change, prediction=9.0, claim=band))


def test_a_notebook_gives_no_refuted_set_as_a_reason():
    assert "do not force" in record(status="refuted")._repr_html_()
    assert "not known" in record(status="unknown")._repr_html_()


def test_a_record_pickles_and_gives_plain_data():
    shown = record(ranges={"x": {"low": 1.0, "high": None, "missing": False}})
    assert pickle.loads(pickle.dumps(shown)).conditions == ["x at least 1"]
    assert Explanation(**shown.to_dict()) == shown
