"""Audits as solver files: each solver's own parser gives the answer that the audit gave."""

import json
from fractions import Fraction

import highspy
import pytest
import z3

import xenc
from brute import Whole
from xenc_runner.bench.suite import read_index

# Odd seeds have leaves and weights in quarters, which add up with no rounding.
KINDS = ("binary", "multiclass", "reject", "regression", "categorical", "linear-multiclass")


def smt_answer(text):
    solver = z3.Solver()
    solver.from_string(text)
    return str(solver.check())


def mps_optimum(text, folder):
    """None if it is infeasible."""
    (folder / "question.mps").write_text(text)
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("mip_rel_gap", 0.0)
    assert highs.readModel(str(folder / "question.mps")) == highspy.HighsStatus.kOk
    highs.run()
    status = highs.getModelStatus().name
    assert status in ("kOptimal", "kInfeasible")
    return highs.getObjectiveValue() if status == "kOptimal" else None


def properties(own, other):
    narrow = {"when": "f3 <= 0, f2 = 2"}
    then = "at most 0" if own.kind == "regression" else 1
    yield from ({"then": then}, {"then": then, **narrow}, {"ignores": "spare"})
    yield from ({"ignores": "f0"}, {"ignores": "f1", **narrow}, {"ignores": "f2", "within": 9})
    yield from ({"increasing": "f2"}, {"against": other.model, **narrow}, {"against": own.model})


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_has_the_answer_of_its_audit(kind, tmp_path):
    own, other = Whole(kind, 1, tmp_path), Whole(kind, 3, tmp_path)
    statuses = set()
    for asked in properties(own, other):
        (record,) = xenc.audit(own.model, **asked)
        statuses.add(record.status)
        holds = record.status == "proved"
        assert smt_answer(xenc.audit_query(own.model, **asked)) == ("unsat" if holds else "sat")
        feasible = mps_optimum(xenc.audit_query(own.model, format="mps", **asked), tmp_path)
        assert (feasible is None) == holds or (own.linear and feasible == pytest.approx(0))
        worst = xenc.audit_query(own.model, format="mps", ask="worst", **asked)
        negated = "then" not in asked or kind == "regression"
        expected = -record.worst if negated else record.worst
        assert mps_optimum(worst, tmp_path) == pytest.approx(expected, abs=1e-5)
    assert statuses == {"proved", "refuted"}


@pytest.mark.parametrize(("kind", "other_kind"), [("linear", "binary"), ("linear", "linear")])
def test_two_families_share_their_numbers_in_a_file(kind, other_kind, tmp_path):
    own, other = Whole(kind, 1, tmp_path), Whole(other_kind, 3, tmp_path)
    model, statuses = xenc.load(tmp_path / f"{kind}1.json"), set()
    for point in own.points[::5]:
        when = {name: (value, value + 0.5) for name, value in zip(own.names, point, strict=True)}
        (record,) = xenc.audit(model, against=other.model, when=when)
        answer = smt_answer(xenc.audit_query(model, against=other.model, when=when))
        assert answer == {"proved": "unsat", "refuted": "sat"}[record.status]
        statuses.add(record.status)
    assert statuses == {"proved", "refuted"}


@pytest.mark.parametrize(("kind", "seed"), [("binary", 0), ("multiclass", 0), ("linear", 0)])
def test_a_suite_holds_audits_with_their_known_answers(kind, seed, tmp_path):
    own, other = Whole(kind, seed, tmp_path), Whole(kind, 2, tmp_path)
    with xenc.Explainer(own.model) as explainer:
        index = explainer.suite(None, tmp_path / "suite", spec=list(properties(own, other)))
    assert read_index(tmp_path / "suite") == index and index.version == 2
    assert {entry.answers[0] for entry in index.files if entry.answers} == {"sat", "unsat"}
    assert sum(entry.format == "mps" for entry in index.files) == 9
    for entry in index.files:
        text = (tmp_path / "suite" / entry.file).read_text()
        if entry.answers:
            assert [smt_answer(text)] == entry.answers
        else:
            assert mps_optimum(text, tmp_path) == pytest.approx(
                float(Fraction(entry.optimum)), abs=1e-5
            )


def test_a_name_cannot_end_a_comment_in_a_file(tmp_path):
    name = 'a|"\n(assert false)'
    path = tmp_path / "model.json"
    stated = {"kind": "linear", "features": [name], "weights": [1], "bias": 0, "bounds": [[-1, 1]]}
    path.write_text(json.dumps(stated))
    assert smt_answer(xenc.audit_query(path, ignores=[name])) == "sat"
    with xenc.Explainer(path) as explainer:
        index = explainer.suite(None, tmp_path / "suite", spec=[{"ignores": [name]}])
    assert smt_answer((tmp_path / "suite" / index.files[0].file).read_text()) == "sat"
