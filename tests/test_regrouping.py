"""A second domain, given to a model that has one, is followed or refused, and never ignored."""

import json

import pytest

import xenc

FIRST, SECOND = {"columns": ["a", "b"]}, {"columns": ["c", "d"]}
FROZEN = {"up": 0, "down": 0}
ROW = {"a": 1, "b": 0, "c": 0, "d": 1}


@pytest.fixture
def trained(tmp_path):
    """The score is a + 2b + c + 2d - 2.5, so d suffices only if one of a and b must be 1."""
    path = tmp_path / "linear.json"
    linear = {"features": list(ROW), "weights": [1, 2, 1, 2], "bias": -2.5, "bounds": [[0, 1]] * 4}
    path.write_text(json.dumps({"kind": "linear", **linear}))
    return xenc.load(path)


@pytest.mark.parametrize(("none", "reason"), [(False, ["second"]), (True, ["first", "second"])])
def test_a_group_cannot_be_restated_with_another_none(trained, none, reason):
    domain = {"groups": {"first": FIRST | {"none": none}, "second": SECOND}}
    grouped = xenc.load(trained, domain=domain)
    assert xenc.Explainer(xenc.load(grouped, domain=domain)).explain(ROW).features == reason
    with pytest.raises(xenc.DomainError, match="'first' with none set to"):
        xenc.load(grouped, domain={"groups": {"first": FIRST | {"none": not none}}})


def test_a_new_group_leaves_the_limits_of_an_earlier_one(trained):
    once = xenc.load(trained, domain={"groups": {"first": FIRST}, "features": {"first": FROZEN}})
    twice = xenc.load(once, domain={"groups": {"second": SECOND}})
    assert twice.record.domain == {"first": once.record.domain["first"]}


@pytest.mark.parametrize("joining", ["groups", "ties"])
def test_joining_columns_does_not_free_one_that_may_not_move(trained, joining):
    frozen = xenc.load(trained, domain={"a": FROZEN})
    with pytest.raises(xenc.DomainError, match="'a' has up or down"):
        xenc.load(frozen, domain={joining: {"first": FIRST}}, data=[ROW, ROW | {"a": 0, "b": 1}])
