"""Proofs over the cases near a row: a radius, and `up`, `down` and `order` in the domain."""

import json
import math
from pathlib import Path

import pytest
import z3

import xenc
from near import Near
from tiny import KINDS, Tiny, booster, close, inside, point_of

PROVED_KINDS = ("abductive", "minimum", "inflated", "contrastive")
FIXTURES = Path(__file__).parent / "fixtures/v2/nearby"


def stripped(record):
    return {key: value for key, value in record.to_dict().items() if key != "certificate"}


def assert_verifies(model, records):
    records = [record for record in records if record.status == "proved"]
    for verdict in xenc.verify(model, records):
        assert verdict.verdict == "certified", verdict
    for verdict in xenc.verify(model, [*map(stripped, records)]):
        assert verdict.verdict == "re-solved", verdict


def assert_true(near, row, record):
    tiny, kept = near.tiny, near.tiny.kept(record)
    for feature, name in enumerate(tiny.names):
        limit = (record.limits or {}).get(name)
        stated = [value for value in tiny.values[feature] if not limit or inside(limit, value)]
        assert stated == near.values(row, feature)
    if record.kind == "contrastive":
        changes = near.reasons(row, kind="contrastive")
        assert kept in changes if changes else record.status == "infeasible"
        return
    reasons = near.reasons(row)
    assert record.status == "proved"
    assert kept in reasons
    points = list(near.agreeing(row, kept))
    if record.kind == "minimum":
        assert len(kept) == min(map(len, reasons))
    if record.kind == "inflated":
        for point in near.agreeing(row, ()):
            if all(inside(record.ranges[tiny.names[f]], point[f]) for f in kept):
                assert tiny.meets(row, point)
    else:
        assert close(record.mct, tiny.mct(row, points))


@pytest.mark.parametrize("radius", [None, 0.3])
@pytest.mark.parametrize("family", KINDS)
def test_every_kind_matches_brute_force_and_verifies(family, radius, tmp_path):
    near = Near(tiny := Tiny(family, 1, tmp_path), radius)
    rows = tiny.rows(4)
    with xenc.Explainer(near.model) as explainer:
        for kind in PROVED_KINDS:
            table = tiny.table(rows)
            records = explainer.explain_many(table, kind=kind, certify=True, **near.options)
            for row, record in zip(rows, records, strict=True):
                assert_true(near, row, record)
            assert_verifies(near.model, records)


@pytest.mark.parametrize("solver", ["z3", "cvc5", "highs"])
@pytest.mark.parametrize("family", ["categorical", "linear"])
def test_back_ends_match_brute_force(family, solver, tmp_path):
    near = Near(tiny := Tiny(family, 3, tmp_path), 0.35)
    rows = tiny.rows(3)
    with xenc.Explainer(near.model, solver) as explainer:
        for kind in PROVED_KINDS:
            records = explainer.explain_many(tiny.table(rows), kind=kind, **near.options)
            for row, record in zip(rows, records, strict=True):
                assert_true(near, row, record)


@pytest.mark.parametrize("family", ["categorical", "linear"])
def test_questions_about_one_row_stay_near_it(family, tmp_path):
    near = Near(tiny := Tiny(family, 5, tmp_path), 0.4)
    explainer = xenc.Explainer(near.model)
    for row in tiny.rows(3):
        (given,) = tiny.table([row])
        *found, summary = explainer.enumerate(given, **near.options)
        reasons = [tiny.kept(record) for record in found if record.kind == "abductive"]
        assert sorted(map(sorted, reasons)) == sorted(map(sorted, near.reasons(row)))
        assert summary.limits == found[0].limits
        first = explainer.tradeoff(given, **near.options)[0]
        assert len(first.features) == min(map(len, reasons))
        for kept in tiny.subsets()[:8]:
            keep, suffices = [tiny.names[f] for f in kept], near.suffices(row, kept)
            record = explainer.check(given, keep, **near.options)
            assert record.sufficient == suffices
            if not suffices:
                witness = zip(tiny.names, point_of(tiny, record.witness), strict=True)
                assert all(inside(record.limits[n], v) for n, v in witness if n in record.limits)
            text, solver = explainer.query(given, keep, **near.options), z3.Solver()
            solver.from_string(text)
            assert (solver.check() == z3.unsat) == suffices
            assert "narrowed to limits near the row" in text


def test_a_suite_has_the_answers_of_the_narrowed_questions(tmp_path):
    near = Near(tiny := Tiny("binary", 1, tmp_path), 0.4)
    folder = tmp_path / "suite"
    index = xenc.Explainer(near.model).suite(tiny.table(tiny.rows(4)), folder, **near.options)
    singles = [entry for entry in index.files if entry.kind in ("sufficient", "necessary")]
    assert singles
    for entry in singles:
        text, solver = (folder / entry.file).read_text(), z3.Solver()
        solver.from_string(text)
        assert [str(solver.check())] == entry.answers
        assert "narrowed to limits near the row" in text


def stump(tmp_path, domain, cut=5.0, **options):
    """Predicts 1 from the cut on, and 0 where the value is missing."""
    path = tmp_path / "stump.json"
    path.write_text(json.dumps(booster([(0, cut, True, -1.0, 1.0)], ["x"], "binary:hinge")))
    return xenc.load(path, domain={"features": {"x": domain}}, **options)


def line(domain, **feature):
    """Predicts 1 where x is above 5."""
    return {
        "format": "xenc-model",
        "version": 1,
        "source": "a line",
        "features": [{"name": "x", **feature}],
        "decision": {"task": "binary", "classes": [0, 1]},
        "domain": {"x": domain},
        "importance": [1],
        "body": {"kind": "linear", "bias": [-5], "weights": [[1]]},
    }


def between(low, high, missing=False):
    return {"x": {"low": low, "high": high, "missing": missing}}


@pytest.mark.parametrize(
    ("domain", "value", "limits", "needed"),
    [
        ({"up": 0.1, "down": 0}, 0.7, between(0.7, 0.8), False),
        ({"up": "25%", "down": "25%"}, 4, between(3, 5), True),
        ({"up": "24%", "down": "25%"}, 4, between(3, 4.96), False),
        ({"up": "10%", "down": "10%"}, -10, between(-11, -9), False),
        ({"down": 0}, 6, between(6, None), False),
        ({"up": 1.5, "down": 1.5, "integer": True}, 3, between(2, 4), False),
        ({"up": 1.5, "down": 1.5, "integer": True}, 3.5, between(2, 5), True),
        ({"up": 7, "categories": [0, 1, 10]}, 1, between(0, 1), False),
        ({"up": 2, "down": 2, "low": 0, "high": 3}, 8, between(6, 8), False),
        ({"up": 1, "down": 1}, None, None, True),
        (
            {"up": 0, "down": 0},
            None,
            {"x": {"categories": [], "other": False, "missing": True}},
            False,
        ),
        ({"up": 1, "down": 1}, math.inf, between(1.7976931348623157e308, None), False),
    ],
)
def test_limits_follow_the_rules(domain, value, limits, needed, tmp_path):
    model = stump(tmp_path, domain)
    record = xenc.Explainer(model).explain({"x": value}, certify=True)
    assert (record.limits, bool(record.features)) == (limits, needed)
    assert_verifies(model, [record])


def test_a_sentinel_has_no_rank_and_no_neighbours(tmp_path):
    model = stump(tmp_path, {"up": 9, "down": 9}, missing=-1)
    options = {"radius": 0.5, "reference": {"x": [-1] * 9 + [6, 7, 8]}, "certify": True}
    records = xenc.Explainer(model).explain_many({"x": [7, -1]}, **options)
    assert [record.limits for record in records] == [between(6, 8), None]
    assert_verifies(model, records)


@pytest.mark.parametrize(
    ("down", "limits"), [(1, between(8, 9)), (2, between(8, 9, True)), (3, between(6, 9, True))]
)
def test_a_linear_models_sentinel_within_reach_is_a_way_to_be_missing(down, limits, tmp_path):
    domain = {"low": 0, "high": 9, "integer": True, "missing": False, "down": down}
    (tmp_path / "line.json").write_text(json.dumps(line(domain, missing=True, sentinel=7)))
    model = xenc.load(tmp_path / "line.json")
    record = xenc.Explainer(model).explain({"x": 9}, certify=True)
    assert (record.limits, bool(record.features)) == (limits, down > 1)
    assert_verifies(model, [record])


def test_moves_and_bounds_come_from_different_places(tmp_path):
    model = stump(tmp_path, {"up": 5}, data={"x": [1, 2, 3]})
    again = xenc.load(model, data={"x": [0, 9]})
    assert xenc.Explainer(model).explain({"x": 2}).limits is None  # the data's bounds are nearer
    assert xenc.Explainer(again).explain({"x": 2}).limits == between(0, 7)


@pytest.mark.parametrize("certified", [True, False])
@pytest.mark.parametrize(
    "edit",
    [
        {"limits": None},
        {"limits": between(0, 9)},
        {"limits": {"y": between(0, 9)["x"]}},
        {"limits": {"x": {"low": 3, "hihg": 4}}},
        {"radius": None},
        {"domain": "any value, missing included"},
        {"radius": None, "domain": "any value, missing included"},
    ],
)
def test_a_narrowed_proof_cannot_pass_for_a_wider_one(edit, certified, tmp_path):
    model = stump(tmp_path, {})
    options = {"radius": 0.2, "reference": {"x": [*range(10)]}, "certify": certified}
    record = xenc.Explainer(model).explain({"x": 2}, **options)
    assert (record.features, record.limits) == ([], between(0, 4))
    (honest,) = xenc.verify(model, [record])
    assert "only within its limits" in honest.message
    assert "radius" in honest.unchecked
    assert xenc.verify(model, [record.to_dict() | edit])[0].verdict == "refused"


@pytest.mark.parametrize("limits", [None, between(3, 4), between(2, 4.5), between(1, 4)])
def test_a_certificate_holds_the_limits_to_the_domains_moves(limits, tmp_path):
    model = stump(tmp_path, {"up": 1, "down": 1})
    record = xenc.Explainer(model).explain({"x": 3}, certify=True).to_dict()
    assert xenc.verify(model, [record | {"limits": limits}])[0].verdict == "refused"


def test_a_radius_is_checked_against_its_reference(tmp_path):
    model, reference, rows = stump(tmp_path, {}), {"x": [*range(10)]}, {"x": [2]}
    record = xenc.Explainer(model).explain(rows, radius=0.2, reference=reference, certify=True)
    for data, beside in ((record.to_dict(), {}), (stripped(record), {"rows": rows})):
        (honest,) = xenc.verify(model, [data], reference=reference, **beside)
        (shrunk,) = xenc.verify(
            model, [data | {"limits": between(1, 3)}], reference=reference, **beside
        )
        assert (honest.unchecked, shrunk.message) == ([], "its limits on 'x' are not the row's")


def test_a_reference_row_with_no_score_has_ranks_but_gives_no_effects(tmp_path):
    (tmp_path / "line.json").write_text(json.dumps(line({"low": 0, "high": 9})))
    explainer = xenc.Explainer(tmp_path / "line.json")
    near = {"radius": 1, "reference": {"x": [1, None, 3]}}
    assert explainer.explain({"x": 2}, **near).limits == between(1, 3)
    with pytest.raises(xenc.TableError, match="row 1"):
        explainer.explain({"x": 2}, wording={"feature": ["x"], "phrase": ["size"]}, **near)


def test_stored_files_of_version_2_open_whole():
    for name in ("model.json", "bundle"):
        model, path = xenc.load(FIXTURES / name), FIXTURES / "results.jsonl"
        assert {found.verdict for found in xenc.verify(model, path)} == {"certified"}
        again = xenc.load(model, domain=FIXTURES / "domain.json")
        assert again.record == model.record
        for stored in xenc.results.read(path):
            row = dict(zip(model.features, stored["certificate"]["row"], strict=True))
            if "radius" not in stored:
                assert xenc.Explainer(model).explain(row).limits == stored["limits"]


def test_every_rendering_says_that_the_proof_is_narrowed(run):
    near = ("model.json", "rows.csv", "--data", "train.csv", "--radius", "0.1")
    printed = run("explain", *near)
    assert "the decision survives every change within the limits" in printed
    assert printed.count("only cases within limits near this row") == 6
    assert "within a radius of 0.1" in printed.splitlines()[-1]
    assert "limits near this row" in run("enumerate", *near, "--row", "0").split("explanations")[1]
    run("explain", *near, "--certify", "-o", "near.csv")
    assert "only within its limits" in run("verify", "model.json", "near.csv")
    assert "limits near this row" in xenc.report("model.json", "near.csv")
    record = xenc.Explainer("model.json").explain_many(
        "rows.csv", radius=0.1, reference="train.csv"
    )[0]
    assert "limits near this row" in str(record)
    assert "limits near this row" in record._repr_html_()


def test_coverage_counts_only_rows_within_the_limits(tmp_path):
    table = {"x": [*range(10)]}
    explainer = xenc.Explainer(stump(tmp_path, {"up": 1, "down": 1}))
    assert explainer.explain({"x": 2}, coverage=table).coverage == 3


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--radius", "0.1"], "--radius needs --reference"),
        (["--radius", "10", "--data", "train.csv"], "0.1 is ten percentile points"),
        (["--radius", "0.1", "--reference", "empty.csv"], "no rows"),
        (["--radius", "0.1", "--reference", "short.csv"], "there is no column 'texture'"),
        (["--avoid", "colour"], "'colour' is not a feature"),
    ],
)
def test_bad_options_are_refused_before_any_output(words, message, run):
    Path("empty.csv").write_text(Path("rows.csv").read_text().splitlines()[0] + "\n")
    Path("short.csv").write_text("radius\n1\n")
    assert message in run("explain", "model.json", "rows.csv", *words, "-o", "out.csv", status=2)
    assert not list(Path().glob("*out*"))


@pytest.mark.parametrize(
    ("domain", "message"),
    [
        ({"f2": {"up": -1}}, ">= 0"),
        ({"f2": {"up": "ten"}}, "up"),
        ({"f2": {"up": math.inf}}, "leave that key out"),
        ({"f2": {"order": [1, 2]}}, "in order already"),
        ({"f0": {"up": 1}}, "need its order"),
        ({"f0": {"up": "5%", "order": ["a"]}}, "whole numbers of steps"),
        ({"f0": {"order": ["a", "d"]}}, "'d', which is not a category"),
        ({"f0": {"order": ["a", "a"]}}, "twice"),
    ],
)
def test_bad_moves_are_refused(domain, message, tmp_path):
    with pytest.raises(xenc.XencError, match=message):
        xenc.load(Tiny("categorical", 1, tmp_path).model, domain=domain)
