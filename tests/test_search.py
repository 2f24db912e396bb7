"""The built-in search, on models that are large enough to make it branch and anneal.

Their features take few values, so the libraries' own predictions at every point are the truth.
"""

import itertools
import math
from fractions import Fraction
from functools import cache

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from msgspec.structs import replace
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from xgboost import XGBClassifier

import xenc
from xenc_runner.core.answers import Violated
from xenc_runner.core.budget import Budget
from xenc_runner.core.point import Point
from xenc_runner.families.registry import family_of
from xenc_runner.families.trees import searching
from xenc_schemas.claim import DOWN, UP, Atom

LEVELS, FEATURES = 5, 6
NAMES = [f"x{feature}" for feature in range(FEATURES)]
GRID = np.array(list(itertools.product(range(LEVELS), repeat=FEATURES)), dtype=float)
ESTIMATORS = {
    "boosted": XGBClassifier(n_estimators=60, max_depth=5, learning_rate=0.1, n_jobs=1),
    "categories": XGBClassifier(
        n_estimators=60, max_depth=5, enable_categorical=True, max_cat_to_onehot=1, n_jobs=1
    ),
    "doubles": LGBMClassifier(n_estimators=50, num_leaves=20, min_child_samples=3, verbose=-1),
    "forest": RandomForestClassifier(24, random_state=0),  # repeated rows leave impure leaves
    "three classes": RandomForestClassifier(18, random_state=0),
}


def framed(name, numbers):
    table = pd.DataFrame(numbers, columns=NAMES)
    if name == "categories":
        for column in NAMES[:3]:
            table[column] = pd.Categorical.from_codes(table[column].astype(int), [*"abcde"])
    return table


@cache
def trained(name):
    """A model on a noisy target, and its library's class and probabilities at every point."""
    random = np.random.default_rng(0)
    numbers = GRID[random.integers(len(GRID), size=1200)]
    signal = np.sin(2 * numbers[:, :3]).sum(axis=1) + 0.3 * (numbers[:, 3:] - 2).sum(axis=1)
    signal += random.normal(size=len(signal))
    target = np.digitize(signal, [-0.7, 0.7] if name == "three classes" else [0])
    estimator, everywhere = ESTIMATORS[name].fit(framed(name, numbers), target), framed(name, GRID)
    domain = {column: {"missing": False, "integer": True} for column in NAMES}
    if name == "categories":
        domain |= {column: {"missing": False, "categories": [*"abcde"]} for column in NAMES[:3]}
    model = xenc.load(estimator, domain=domain)
    return model, estimator.predict(everywhere), estimator.predict_proba(everywhere)


def agreeing(index, kept):
    return (GRID[:, kept] == GRID[index, kept]).all(axis=1)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_reasons_and_their_confidence_are_those_of_enumeration(name):
    model, classes, chances = trained(name)
    indices = np.random.default_rng(1).integers(len(GRID), size=25)
    table = framed(name, GRID[indices])
    records = xenc.Explainer(model).explain_many(table, order="column", jobs=1)
    for index, record in zip(indices, records, strict=True):
        kept = list(range(FEATURES))
        for feature in range(FEATURES):
            fewer = [other for other in kept if other != feature]
            if (classes[agreeing(index, fewer)] == classes[index]).all():
                kept = fewer
        assert (record.status, record.features) == ("proved", [NAMES[own] for own in kept])
        least = chances[agreeing(index, kept), classes[index]].min()
        assert record.confidence == pytest.approx(least, abs=1e-5)


@pytest.mark.parametrize("name", ["boosted", "categories", "doubles", "forest"])
def test_the_least_score_of_a_wide_box_is_exact(name):
    model = trained(name)[0]
    family, grid = family_of(model.problem), model.problem.grid
    random, domain = np.random.default_rng(2), model.problem.domain.cells
    for direction in (UP, DOWN) * 6:
        cells = domain & (random.random(len(grid)) < 0.75)
        cells |= domain & ~np.isin(grid.feature, grid.feature[cells])
        choices = [np.flatnonzero(cells & (grid.feature == own)) for own in range(FEATURES)]
        points = np.array(list(itertools.product(*choices)))
        scores = family.scorer.scores(points, points * 0.0).exact[:, 0]
        scores = scores if direction == UP else -scores
        close = points[scores <= scores.min() + 1e-9]
        least = min(family.scorer.value(Point(point), direction) for point in close)
        assert family.search.minimise(direction, cells, points[0], Budget())
        assert family.scorer.value(Point(family.search.memory.best), direction) == least
        box = model.problem.domain._replace(cells=cells)
        for strict in (False, True):
            atom = Atom(direction, least, strict)
            answers = family.oracle().candidates(box, atom, Budget())
            points_found = (own.witness for own in answers if isinstance(own, Violated))
            assert any(family.scorer.breaks(point, atom) for point in points_found) == strict


@pytest.mark.parametrize("name", ESTIMATORS)
def test_certificates_of_larger_models_are_accepted(name):
    model = trained(name)[0]
    table = framed(name, GRID[np.random.default_rng(3).integers(len(GRID), size=4)])
    records = xenc.Explainer(model).explain_many(table, certify=True, jobs=1)
    assert {verdict.verdict for verdict in xenc.verify(model, records)} == {"certified"}


def regression_forest(values, trees):
    """A forest whose leaves are these values, each on its own corner of a cube."""
    corners = np.array(list(itertools.product((0.0, 1.0), repeat=3)))
    estimator = RandomForestRegressor(trees, bootstrap=False, max_features=1, random_state=0)
    estimator.fit(corners, np.arange(8.0))
    for tree in estimator.estimators_:
        leaves = tree.tree_.children_left < 0
        tree.tree_.value[leaves, 0, 0] = np.take(values, tree.tree_.value[leaves, 0, 0].astype(int))
    return xenc.load(estimator), corners


@pytest.mark.parametrize("trees", [1, 7, 300])
@pytest.mark.parametrize(
    "values",
    [
        [0, 0, 0, 0, 0, 0, 5e-4, 1e-3],  # whole numbers for the most part, yet far under a vote
        [0, 0, 0, 0, 0, 1e-300, 2e-300, 5e-324],
        [1, 1, 1, 1, 1, 1, 1 - 2**-53, 1 - 2**-52],
        [0, 1, 0, 1, 0, 1, 2**40, 2**-40],
        [1e140, -1e140, 0, 0, 0, -1e-300, 1e-300, 1],
        [1e15, 1e15 + 1, 1e15 + 2, 1e15, 1e15, 1e15, 1e15 + 0.5, 1e15],
    ],
)
def test_integer_scores_bound_the_exact_ones_at_the_extremes(values, trees):
    model, corners = regression_forest(values, trees)
    family = family_of(model.problem)
    leaves, forest = family.search.leaves, family.scorer.forest
    assert leaves.values.min() >= 0
    assert 4 * (len(forest) + len(forest.test)) * 2 * int(leaves.values.max()) < 2**61
    cells = family.scorer.locate(corners)
    for direction, sign in ((UP, 1), (DOWN, -1)):
        for point, value in zip(cells, values, strict=True):
            only = np.isin(np.arange(len(model.problem.grid)), point)
            family.search.minimise(direction, only, point, Budget())
            score = leaves.offset(direction) + int(family.search.memory.state["lowest_seen"])
            lost = sign * Fraction(value) * trees * leaves.scale - score
            assert 0 <= lost <= leaves.rounding_loss(direction)
    spread = max(values) - min(values)
    for corner in corners:
        record = xenc.Explainer(model).explain(corner, within=0.3 * spread, timeout=30)
        kept = [model.features.index(name) for name in record.features]
        covered = np.compress((corners[:, kept] == corner[kept]).all(axis=1), values)
        assert record.status == "proved"
        assert record.mct == [covered.min(), covered.max()]


@cache
def hard():
    """A model whose rows take several units of effort, and its first rows."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(2000, 44))).add_prefix("x")
    target = table.iloc[:, :5].sum(axis=1) + random.normal(size=len(table)) > 0
    estimator = XGBClassifier(n_estimators=150, max_depth=5, learning_rate=0.1, n_jobs=1)
    model = xenc.load(estimator.fit(table, target))
    return model, table[:8], xenc.Explainer(model).explain_many(table[:8], effort=math.inf, jobs=1)


def test_a_small_effort_gives_sufficient_reasons_and_names_what_is_undecided():
    model, table, finished = hard()
    explainer = xenc.Explainer(model)
    records = explainer.explain_many(table, effort=1, jobs=1)
    assert sum(record.status == "unfinished" for record in records) >= 3
    for position, (record, whole) in enumerate(zip(records, finished, strict=True)):
        assert (whole.status, whole.undecided) == ("proved", None)
        if record.status == "proved":
            assert record == whole
            continue
        assert "effort" in record.message
        checked = explainer.check(table[position : position + 1], record.features, effort=math.inf)
        assert checked.sufficient
        assert set(checked.redundant or ()) <= set(record.undecided) <= set(record.features)
        assert abs(record.mct) <= abs(checked.mct)
    sizes = [sum(len(record.features) for record in own) for own in (records, finished)]
    assert sizes[0] <= 1.35 * sizes[1]


@pytest.mark.parametrize("effort", [1, 3, 9])
@pytest.mark.parametrize("kind", ["abductive", "inflated", "contrastive"])
def test_effort_gives_the_same_records_however_the_work_is_cut(kind, effort, monkeypatch):
    model, table, _ = hard()
    together = xenc.Explainer(model).explain_many(table, kind=kind, effort=effort, jobs=1)
    monkeypatch.setattr(searching, "_SLICE_SECONDS", 1e-5)
    explainer = xenc.Explainer(model)
    for position in reversed(range(len(table))):
        alone = explainer.explain(table[position : position + 1], kind=kind, effort=effort)
        assert replace(alone, row=position, id=together[position].id) == together[position]


@pytest.mark.parametrize("effort", [0, -1, math.nan, "much"])
def test_an_effort_must_be_a_positive_number(effort):
    model, table, _ = hard()
    with pytest.raises(xenc.UsageError, match="`effort=`"):
        xenc.Explainer(model).explain(table[:1], effort=effort)
