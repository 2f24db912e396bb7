"""Recourse against brute force on tiny models, under every constraint and on every back end."""

import itertools
import math

import pytest

import xenc
from changing import Brute, whole_numbered
from tiny import KINDS, Tiny, inside, point_of
from xenc_schemas.result import plans_of


def random_terms(tiny):
    """Keywords of `explain`, each given half of the time."""
    pick, names = tiny.random, tiny.names[:4]
    targets = list(range(max(tiny.outputs, 2))) + (["reject"] if tiny.band else [])
    terms = {
        "costs": {name: pick.choice([0.5, 2, 7]) for name in pick.sample(names, 2)},
        "immutable": pick.sample(names, 1),
        "max_changes": pick.randint(1, 2),
        "slack": pick.choice([0.5, 0.7]),
        "target": pick.choice(["lower", "higher"] if tiny.options else targets),
    }
    if not tiny.options:
        terms["tau"] = 0.25
    return {key: own for key, own in terms.items() if pick.random() < 0.5}


def assert_matches(brute, record, count):
    tiny, earlier = brute.tiny, []
    assert record.status in ("proved", "infeasible"), record.message
    for plan in plans_of(record):
        point = point_of(tiny, plan.witness)
        assert plan.lower_bound == pytest.approx(brute.least_cost(earlier), rel=1e-8)
        assert plan.cost == pytest.approx(brute.cost(point))
        assert plan.cost == pytest.approx(plan.lower_bound)
        assert brute.works(point) and len(plan.features) <= brute.max_changes
        assert brute.changed(point) == {tiny.names.index(name) for name in plan.features}
        options = [
            [x for x in values if inside(plan.ranges[name], x)] if name in plan.ranges else [own]
            for name, values, own in zip(tiny.names, tiny.values, brute.row, strict=True)
        ]
        assert point in itertools.product(*options)
        for other in itertools.product(*options):
            assert all(itertools.starmap(brute.allows, enumerate(other)))
            assert brute.decision(other) == plan.target
        earlier.append(brute.changed(point))
    if len(earlier) < count:
        assert brute.least_cost(earlier) == math.inf
    assert (record.status == "infeasible") == (not earlier)


def explained(tiny, solver, rows, **options):
    """Yields the model, the brute force and the record of some random questions."""
    moves = {"f2": {"up": 1}, "f3": {"down": 0}} if tiny.random.random() < 0.5 else {}
    model = whole_numbered(tiny, **moves)
    with xenc.Explainer(model, solver) as explainer:
        for row in tiny.rows(rows):
            terms, (table_row,) = random_terms(tiny), tiny.table([row])
            record = explainer.explain(
                table_row, kind="recourse", **tiny.options, **terms, **options
            )
            yield model, Brute(tiny, row, moves=moves, **terms), record


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", KINDS)
def test_it_matches_brute_force_and_is_certified(kind, seed, tmp_path):
    for model, brute, record in explained(
        Tiny(kind, seed, tmp_path), "native", 6, count=3, certify=True
    ):
        assert_matches(brute, record, count=3)
        (verdict,) = xenc.verify(model, [record])
        assert verdict.verdict == "certified", verdict.message
        assert set(verdict.unchecked) <= {"message"}
        if record.status == "proved":
            (verdict,) = xenc.verify(model, [record.to_dict() | {"certificate": None}])
            assert verdict.verdict == "re-solved", verdict.message


@pytest.mark.parametrize("solver", ["z3", "cvc5", "highs"])
@pytest.mark.parametrize("kind", ["categorical", "multiclass"])
def test_other_solvers_give_the_same_cost(kind, solver, tmp_path):
    for model, brute, record in explained(
        Tiny(kind, 1, tmp_path), solver, 4, count=2, certify=True
    ):
        assert_matches(brute, record, count=2)
        assert xenc.verify(model, [record])[0].verdict == "certified"
