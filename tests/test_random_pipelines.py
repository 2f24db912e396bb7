"""Hundreds of random pipelines, with the loading check off: each is read exactly or refused."""

import os
from collections import Counter

import numpy as np
import pytest

import xenc
from messy import assert_same_predictions, edge_rows, in_range
from random_pipelines import Draw
from xenc_encoder.readers import check

pytestmark = pytest.mark.filterwarnings("ignore")
GROUPS, PIPELINES_A_GROUP = int(os.environ.get("PIPELINE_GROUPS", "6")), 50


def rejects(estimator, table):
    try:
        estimator.predict(table)
    except (TypeError, ValueError):
        return True
    return False


def outcome(draw, estimator, seed):
    try:
        model = xenc.load(estimator)
    except xenc.UnsupportedModelError:
        return "refused"
    rng = np.random.default_rng(seed)
    rows = edge_rows(model, draw.frame, rng, 60)
    # One more row has a value that the estimator may well reject.
    odd = [("income", np.inf), ("change", -1e39), ("income", np.nan), ("job", "astronaut")]
    name, value = odd[seed % len(odd)]
    odd_row = draw.contained(rows[:1].assign(**{name: [value]}))
    try:
        assert_same_predictions(estimator, model, draw.contained(rows))
        feature = model.record.features[draw.frame.columns.get_loc(name)]
        if rejects(estimator, odd_row):
            # To a linear model an empty cell is its sentinel, although the library wants that.
            assert model.predict(odd_row)[0].status == "error" or feature.sentinel is not None
        elif in_range(feature, value) and not feature.formula:  # a linear model takes no infinity
            assert_same_predictions(estimator, model, odd_row)
        pairs = zip(model.record.features, draw.frame, strict=True)
        taken = [[in_range(own, value) for value in draw.frame[name]] for own, name in pairs]
        own_rows = draw.frame[np.all(taken, axis=0)]
        if len(own_rows):
            assert_same_predictions(estimator, model, draw.contained(own_rows))
    except xenc.TableError:
        return "table refused"
    return "read"


@pytest.mark.parametrize("group", range(GROUPS))
def test_no_random_pipeline_is_misread(group, monkeypatch):
    monkeypatch.setattr(check, "require_agreement", lambda *_: None)
    outcomes, seed = Counter(), 1000 * group
    while outcomes.total() < PIPELINES_A_GROUP:
        draw = Draw(seed := seed + 1)
        try:
            estimator = draw.fit()
            estimator.predict(draw.contained(draw.frame))
        except Exception:  # the libraries themselves refuse many combinations
            continue
        try:
            outcomes[outcome(draw, estimator, seed)] += 1
        except Exception as failure:
            raise AssertionError(f"seed {seed}: {estimator}") from failure
    assert outcomes["read"] >= 0.6 * PIPELINES_A_GROUP, outcomes
