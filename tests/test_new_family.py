"""A family that only scores and states itself in SMT-LIB gets explanations through Z3."""

import itertools

import numpy as np
import pytest

import toy_family
import xenc

WORTHS = [[-3, -1, 2], [1, -2, -4], [-5, -0.5, -1], [-2, 3, -6]]
POINTS = [*itertools.product(range(3), repeat=4)]


def score(point):
    return max(own[value] for own, value in zip(WORTHS, point, strict=True))


def scores_with(row, kept):
    return [score(point) for point in POINTS if all(point[f] == row[f] for f in kept)]


def deletion(row):
    kept = set(range(4))
    for feature in range(4):
        if all((other > 0) == (score(row) > 0) for other in scores_with(row, kept - {feature})):
            kept.remove(feature)
    return sorted(kept)


@pytest.fixture
def model(monkeypatch):
    toy_family.register(monkeypatch)
    return toy_family.toy_model(WORTHS)


def test_a_toy_family_is_explained_through_z3(model):
    rows = POINTS[::5]
    with xenc.Explainer(model, "z3") as explainer:
        records = explainer.explain_many(np.array(rows, dtype=float), order="column", jobs=1)
        change = explainer.explain([2.0, 1.0, 0.0, 0.0], kind="contrastive")
    assert {record.prediction for record in records} == {0, 1}
    for row, record in zip(rows, records, strict=True):
        kept, worst = deletion(row), min if score(row) > 0 else max
        assert (record.status, record.score) == ("proved", score(row))
        assert record.features == [f"f{feature}" for feature in kept]
        assert record.mct == worst(scores_with(row, kept))
    assert change.features == ["f0"]


def test_what_a_family_lacks_is_refused_by_name(model):
    with pytest.raises(xenc.UsageError, match="no built-in search"):
        xenc.Explainer(model)
    with pytest.raises(xenc.UsageError, match="no MILP"):
        xenc.compile(model, formats="mps")
