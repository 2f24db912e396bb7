"""Audits agree with brute force on tiny models, for every property, task and back end."""

import json
from fractions import Fraction

import pytest

import xenc
from brute import Whole, gap, moves, raised, twins
from tiny import KINDS, LINEAR_KINDS, close

SEEDS = (0, 1)
RIVALS = [
    *((kind, kind) for kind in KINDS),
    ("binary", "reject"),
    ("linear", "binary"),
    ("reject", "linear-reject"),
    ("linear-multiclass", "multiclass"),
]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder, made = tmp_path_factory.mktemp("tiny"), {}
    return lambda *key: made.get(key) or made.setdefault(key, Whole(*key, folder))


def audited(own, other=None, **asked):
    """The one record, once the independent checker has certified all of it."""
    against = other and other.model
    (record,) = xenc.audit(own.model, against=against, certify=True, **asked)
    (verdict,) = xenc.verify(own.model, [json.loads(json.dumps(record.to_dict()))], against=against)
    assert (verdict.verdict, verdict.unchecked) == ("certified", []), verdict.message
    assert record.worst_bound is None
    return record


def assert_status(record, breaches, case):
    assert record.status == ("refuted" if breaches else "proved")
    if breaches:
        assert case(record) in breaches


def check_then(own, when, points, **options):
    if own.kind == "regression":
        scores = sorted(own.predict(point) for point in points)
        for low, high in ((scores[0], scores[-1]), (scores[0] + 1e-9, None), (None, 0.0)):
            record = audited(own, when=when, then=(low, high), **options)
            low, high = (-99 if low is None else low), (99 if high is None else high)
            breaches = [point for point in points if not low <= own.predict(point) <= high]
            assert_status(record, breaches, lambda found: own.case(found.witness))
        return
    for label in {own.predict(point) for point in points}:
        row = next(point for point in points if own.predict(point) == label)
        for tau in (None, 0.25):
            record = audited(own, when=when, then=label, tau=tau, **options)
            breaches = [
                point
                for point in points
                if own.predict(point) != label or (tau and own.distance(row, point) < tau)
            ]
            assert_status(record, breaches, lambda found: own.case(found.witness))
            assert close(record.worst, own.mct(row, points))


def check_ignores(own, when, points, free, **options):
    pairs, names = twins(points, free), [own.names[feature] for feature in free]
    greatest = max(gap(own.exact(a), own.exact(b)) for a, b in pairs)
    for within in (None, 0.5):
        record = audited(own, when=when, ignores=names, within=within, **options)
        if within is None and own.kind != "regression":
            breaches = {(a, b) for a, b in pairs if own.predict(a) != own.predict(b)}
        else:
            breaches = {(a, b) for a, b in pairs if gap(own.exact(a), own.exact(b)) > (within or 0)}
        assert_status(
            record, breaches, lambda found: (*map(own.case, (found.witness, found.other)),)
        )
        assert close(record.worst, greatest)


def check_monotone(own, when, points, feature, **options):
    for key, sign in (("increasing", -1), ("decreasing", 1)):
        wrong = {
            (a, b): max(sign * move for move in moves(own.exact(a), own.exact(b)))
            for a, b in raised(points, feature)
        }
        record = audited(own, when=when, **{key: own.names[feature]}, **options)
        breaches = {pair for pair, move in wrong.items() if move > 0}
        assert_status(
            record, breaches, lambda found: (*map(own.case, (found.witness, found.other)),)
        )
        assert close(record.worst, max(Fraction(0), *wrong.values()))


def check_against(own, other, when, points, **options):
    shared = [point for point in points if point in set(other.points)]
    gaps = {point: gap(own.exact(point), other.exact(point)) for point in shared}
    for within in (None, 2.0):
        record = audited(own, other, when=when, within=within, **options)
        if within is None and own.kind != "regression":
            breaches = [point for point in shared if own.predict(point) != other.predict(point)]
        else:
            breaches = [point for point in shared if gaps[point] > (within or 0)]
        assert_status(record, breaches, lambda found: own.case(found.witness))
        assert close(record.worst, max(gaps.values()))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", KINDS)
def test_one_model_matches_brute_force(tiny, kind, seed):
    own = tiny(kind, seed)
    for when, points in own.conditions():
        check_then(own, when, points)
        check_ignores(own, when, points, [0])
        if kind != "categorical":
            check_monotone(own, when, points, 0)
    check_ignores(own, None, own.points, [1, 3])
    check_monotone(own, None, own.points, 2)


@pytest.mark.parametrize(("kind", "other_kind"), RIVALS)
def test_two_models_match_brute_force(tiny, kind, other_kind):
    seed = RIVALS.index((kind, other_kind)) % 2
    own, other = tiny(kind, seed), tiny(other_kind, seed + 2)
    for when, points in own.conditions():
        check_against(own, other, when, points)


@pytest.mark.parametrize(
    ("solver", "kind"),
    [("z3", "reject"), ("cvc5", "linear"), ("highs", "categorical"), ("cbc", "binary")],
)
def test_every_back_end_gives_the_same_answers(tiny, solver, kind):
    own, other = tiny(kind, 1), tiny(kind, 3)
    when = "f2 = 2 AND f3 <= 1"
    asked = {"then": 1, "ignores": "f0", "increasing": "f3", "against": other.model, "when": when}
    native, external = (xenc.audit(own.model, solver=name, **asked) for name in ("native", solver))
    assert [record.status for record in external] == [record.status for record in native]
    assert all(close(a.worst, b.worst) for a, b in zip(native, external, strict=True))
    verdicts = xenc.verify(own.model, external, against=other.model)
    assert {verdict.verdict for verdict in verdicts} == {"re-solved"}


@pytest.mark.parametrize("kind", ["binary", "categorical", "regression", *LINEAR_KINDS[1:]])
def test_the_failing_rows_are_those_of_brute_force(tiny, kind):
    own, other = tiny(kind, 1), tiny(kind, 3)
    rows = own.points[:: 7 if own.linear else 13]
    table = [row | {"key": f"k{index}"} for index, row in enumerate(own.table(rows))]
    covered = [point for point in own.points if point[3] is not None and point[3] >= 1]
    failing = {
        "ignores": {a for a, b in twins(covered, [0, 1]) if own.predict(a) != own.predict(b)},
        "increasing": {
            a for a, b in raised(covered, 2) if min(moves(own.exact(a), own.exact(b))) < 0
        },
        "against": {point for point in covered if own.predict(point) != other.predict(point)},
    }
    asked = {"ignores": "f0,f1", "increasing": "f2", "against": other.model}
    records = xenc.audit(own.model, when="f3 >= 1", rows=table, id="key", **asked)
    for record, expected in zip(records, failing.values(), strict=True):
        positions = [index for index, row in enumerate(rows) if row in expected]
        assert record.failing_rows == positions and record.rows_failing == len(positions)
        assert record.failing_ids == [f"k{index}" for index in positions]
        may_miss = record.asked.increasing is None
        counted = [row for row in rows if row in covered and (may_miss or row[2] is not None)]
        assert (record.rows_checked, record.rows_outside) == (
            len(counted),
            len(rows) - len(counted),
        )
        if positions:
            assert own.case(record.witness) in {rows[index] for index in positions}
    assert any(record.rows_failing for record in records)


@pytest.mark.parametrize("kind", ["reject", "linear-multiclass"])
def test_rows_are_searched_where_the_combinations_are_too_many(tiny, kind, monkeypatch):
    own = tiny(kind, 0)
    asked = {"ignores": "f0,f1", "rows": own.table(own.points[:: 7 if own.linear else 53])}
    expected = [xenc.audit(own.model, within=within, **asked)[0] for within in (None, 1.0)]
    monkeypatch.setattr("xenc_runner.audit.rows.MOST_COMBINATIONS", 1)
    found = [xenc.audit(own.model, within=within, **asked)[0] for within in (None, 1.0)]
    assert [record.failing_rows for record in found] == [own.failing_rows for own in expected]
    assert expected[0].failing_rows
