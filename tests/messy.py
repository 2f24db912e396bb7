"""A messy table of applicants, and a judge of whether a loaded model follows its estimator."""

import math
from functools import cache

import numpy as np
import pandas as pd
import pytest

import xenc

JOBS = ["clerk", "NA", "driver", "nurse", "chef", "pilot"]
NUMBERS, LABELS = ["age", "income", "change"], ["job", "region"]


@cache
def applicants(blanks=True, count=300):
    """Whole, skewed and signed numbers; text and numbered categories; a column of noise."""
    rng = np.random.default_rng(11)
    job = rng.choice(len(JOBS), count, p=[0.3, 0.25, 0.2, 0.15, 0.08, 0.02])
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 80, count),
            "income": rng.lognormal(3, 1, count).round(2),
            "change": rng.normal(0, 2, count).round(1),
            "job": pd.Series(np.array(JOBS)[job], dtype=object),
            "region": rng.choice([10, 20, 35], count),
            "noise": rng.normal(size=count),
        }
    )
    risk = np.log(frame["income"]) - 3 - frame["change"] / 2 + job % 2 - 0.5
    risk += (frame["age"] < 35) - (frame["region"] == 20) * 1.0 + rng.normal(0, 0.5, count)
    if blanks:
        for name in ("income", "change", "job"):
            frame[name] = frame[name].mask(rng.random(count) < 0.08)
    targets = {
        "binary": (risk > 0.4).to_numpy().astype(int),
        "named": np.where(risk > 0.4, "bad", "good"),
        "multi": np.digitize(risk, [-0.7, 0.7]),
        "real": np.exp(risk / 2).to_numpy(),
    }
    return frame, targets


def like(frame, rows):
    """Rows as a frame with the kinds of column that `frame` has."""
    table = pd.DataFrame(rows, columns=frame.columns, dtype=object)
    for name, column in frame.items():
        cells = table[name].where(table[name].notna(), math.nan)
        if column.dtype.kind == "f":
            cells = cells.astype(float)
        elif column.dtype.kind == "i":
            cells = pd.to_numeric(cells)
        elif column.dtype != object:
            cells = cells.astype("category" if column.dtype == "category" else column.dtype)
        table[name] = cells
    return table


def in_range(feature, value):
    too_low = feature.least is not None and value < feature.least
    too_high = feature.greatest is not None and value > feature.greatest
    return not (too_low or too_high) or value == feature.sentinel


def edge_rows(model, frame, rng, count):
    """Rows with values on and beside the cuts, and any blanks and unseen labels that it takes."""
    columns = {}
    for feature, name in zip(model.record.features, frame, strict=True):
        pool = frame[name].dropna().sample(count, replace=True, random_state=rng).tolist()
        cuts = [cut for cut in feature.cuts if abs(cut) < 1e30]
        for cut in rng.choice(cuts, count).tolist() if cuts else ():
            pool += [cut, math.nextafter(cut, -math.inf)]
        if feature.missing:
            pool += [math.nan if feature.sentinel is None else feature.sentinel] * (len(pool) // 8)
        if feature.other:
            pool += ["astronaut" if isinstance(pool[0], str) else 99] * (count // 8)
        pool = [value for value in pool if in_range(feature, value)]
        columns[name] = [pool[index] for index in rng.integers(len(pool), size=count)]
    return like(frame, columns)


def assert_same_predictions(estimator, model, rows, given=None):
    """`given` is the same rows in the container that the estimator takes."""
    given = rows if given is None else given
    records = model.predict(given)
    assert [record.message for record in records if record.status] == []
    predicted, expected = [record.prediction for record in records], estimator.predict(given)
    if not model.classes:
        assert predicted == pytest.approx(np.ravel(expected).tolist(), rel=1e-6, abs=1e-6)
        return
    assert predicted == np.ravel(expected).tolist()
    if records[0].probability is not None:
        positions = [list(estimator.classes_).index(label) for label in predicted]
        chances = estimator.predict_proba(given)[np.arange(len(records)), positions]
        assert [record.probability for record in records] == pytest.approx(chances, abs=2e-4)


def saved_and_reloaded(estimator, folder, **options):
    xenc.load(estimator, **options).save(folder / "model.json")
    return xenc.load(folder / "model.json")
