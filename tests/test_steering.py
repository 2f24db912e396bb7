"""What steers a reason: features to avoid, features that go together, and rows to cover."""

import json

import pytest

import xenc
from near import Near
from tiny import KINDS, Tiny, inside
from xenc_runner.explain import hitting

PROVED_KINDS = ("abductive", "minimum", "inflated", "contrastive")
PAIR = {0, 2}
WORDING = {"feature": ["f0", "f2"], "phrase": ["income", "income"]}


def assert_verifies(model, record):
    data = record.to_dict()
    (certified,) = xenc.verify(model, [data])
    (solved,) = xenc.verify(model, [data | {"certificate": None}])
    assert (certified.verdict, solved.verdict) == ("certified", "re-solved"), (certified, solved)


def whole(kept):
    return kept | PAIR if kept & PAIR else kept


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("family", KINDS)
def test_a_reason_names_what_is_avoided_only_where_it_must(family, paired, tmp_path):
    near = Near(tiny := Tiny(family, 7, tmp_path), moves=False)
    avoided, sets, options = {0, 3}, tiny.subsets(), dict(near.options)
    if paired:
        avoided, sets = whole(avoided), [own for own in sets if own == whole(own)]
        options["wording"] = WORDING
    explainer, rows = xenc.Explainer(tiny.model), tiny.rows(4)
    for kind in PROVED_KINDS:
        table = tiny.table(rows)
        records = explainer.explain_many(table, kind=kind, avoid="f0,f3", certify=True, **options)
        for row, record in zip(rows, records, strict=True):
            reasons = near.reasons(row, sets, kind)
            if not reasons:
                assert record.status == "infeasible"
                continue
            kept = whole(tiny.kept(record)) if paired else tiny.kept(record)
            assert kept in reasons
            assert not any(other & avoided < kept & avoided for other in reasons)
            if kind == "minimum" and not paired:
                assert len(kept) == min(len(own) for own in reasons if own & avoided <= kept)
            assert_verifies(tiny.model, record)


@pytest.mark.parametrize(
    ("family", "solver"),
    [("binary", "z3"), ("multiclass", "native"), ("linear", "native"), ("linear-reject", "native")],
)
def test_features_that_share_a_phrase_count_as_one(family, solver, tmp_path):
    near = Near(tiny := Tiny(family, 9, tmp_path), radius=0.6)
    sets, rows = [own for own in tiny.subsets() if own == whole(own)], tiny.rows(4)
    options = near.options | {"wording": WORDING, "certify": True}
    with xenc.Explainer(near.model, solver) as explainer:
        for kind in PROVED_KINDS:
            records = explainer.explain_many(tiny.table(rows), kind=kind, **options)
            for row, record in zip(rows, records, strict=True):
                reasons, kept = near.reasons(row, sets, kind), whole(tiny.kept(record))
                if reasons:
                    assert kept in reasons
                    assert_verifies(near.model, record)
                if kind == "minimum":
                    assert len(kept - {0}) == min(len(own - {0}) for own in reasons)


def sum_of(tmp_path, weights, bias):
    """Predicts 1 where a weighted sum of numbers from 0 to 1 reaches `-bias`."""
    names = [f"f{index}" for index in range(len(weights))]
    document = {"kind": "linear", "features": names, "weights": weights, "bias": bias}
    path = tmp_path / "sum.json"
    path.write_text(json.dumps(document | {"bounds": [[0, 1]] * len(names)}))
    return xenc.load(path)


def test_a_pair_is_cheaper_than_two_single_features(tmp_path):
    explainer = xenc.Explainer(sum_of(tmp_path, [2, 3, 2, 3], -4))
    record = explainer.explain([1, 1, 1, 1], kind="minimum", wording=WORDING)
    assert (record.features, record.together) == (["f0", "f2"], [["f0", "f2"]])
    costs = {"f0": 2.5, "f2": 1}
    record = explainer.explain([1, 1, 1, 1], kind="minimum", wording=WORDING, costs=costs)
    assert (record.features, record.cost) == (["f1", "f3"], 2)


@pytest.mark.parametrize("certify", [True, False])
@pytest.mark.parametrize("together", [None, [["f0", "f1"]], [["f0", "f2"], ["f2", "f0"]]])
def test_minimality_is_verified_over_the_groups_stated(together, certify, tmp_path):
    model = sum_of(tmp_path, [5, 1, 1], -4)
    record = xenc.Explainer(model).explain([1, 1, 1], wording=WORDING, certify=certify)
    assert record.features == ["f0", "f2"]
    assert xenc.verify(model, [record])[0].verdict != "refused"
    assert xenc.verify(model, [record.to_dict() | {"together": together}])[0].verdict == "refused"


def test_a_certificate_shows_that_an_avoided_feature_was_needed(tmp_path):
    model = sum_of(tmp_path, [5, 3, 3], -4)
    explainer = xenc.Explainer(model)
    assert explainer.explain([1, 1, 1], avoid="f0").features == ["f1", "f2"]
    needed = explainer.explain([1, 1, 0], avoid="f0", certify=True)
    assert (needed.features, needed.avoid) == (["f0"], ["f0"])
    assert "avoid" not in xenc.verify(model, [needed])[0].unchecked
    careless = explainer.explain([1, 1, 1], certify=True).to_dict()
    (verdict,) = xenc.verify(model, [careless | {"avoid": ["f0"]}])
    assert verdict.message == "nothing shows that 'f0' cannot be avoided"


def test_an_unfinished_reason_promises_nothing_of_what_it_avoids(tmp_path, monkeypatch):
    def one_bound_and_no_more(self, cost, deadline):
        self.lower_bound = 2
        raise hitting.OutOfTime

    monkeypatch.setattr(hitting.LeastCost, "cheaper_than", one_bound_and_no_more)
    explainer = xenc.Explainer(sum_of(tmp_path, [5, 3, 3], -4))
    record = explainer.explain([1, 1, 1], kind="minimum", avoid="f0", costs={"f0": 1})
    assert (record.status, record.avoid, record.lower_bound) == ("unfinished", None, 0)


def test_ranges_grow_toward_the_rows_of_a_table(tmp_path):
    model = sum_of(tmp_path, [1, 1], -1.5)
    table = {"f0": [1 - step / 100 for step in range(46)], "f1": [0.99] * 46}
    explainer = xenc.Explainer(model)
    even = explainer.explain([1, 1], kind="inflated")
    steered = explainer.explain([1, 1], kind="inflated", coverage=table, certify=True)
    assert even.ranges["f0"]["low"] == pytest.approx(0.75, abs=1e-3)
    assert steered.coverage == 46
    assert_verifies(model, steered)


@pytest.mark.parametrize("family", KINDS)
def test_steered_ranges_are_true_maximal_and_cover_no_less(family, tmp_path):
    near = Near(tiny := Tiny(family, 11, tmp_path), radius=0.7)
    explainer, table = xenc.Explainer(near.model), tiny.rows(80)

    def covered(record, points):
        ranges = [*(record.limits or {}).items(), *record.ranges.items()]
        return [p for p in points if all(inside(own, p[tiny.names.index(n)]) for n, own in ranges)]

    for row in tiny.rows(3):
        options = near.options | {"kind": "inflated"}
        plain = explainer.explain(tiny.table([row]), **options)
        record = explainer.explain(
            tiny.table([row]), coverage=tiny.table(table), certify=True, **options
        )
        assert record.coverage == len(covered(record, table)) >= len(covered(plain, table))
        assert all(tiny.meets(row, point) for point in covered(record, tiny.points))
        assert xenc.verify(near.model, [record])[0].verdict == "certified"
