"""Exported files give brute force's answers through each solver's own parser."""

import re
from pathlib import Path

import pytest

import xenc
from conftest import need
from solver_answers import PARSERS, highs_minimum, rc2_minimum, statuses, z3_minimum
from tiny import KINDS, TREE_KINDS, Tiny
from xenc_runner.bench import programs


def questions(tiny, count):
    for row in tiny.rows(count):
        for kept in (tiny.deletion(row), tiny.random.choice(tiny.subsets())):
            yield row, kept, (tiny.table([row])[0], [tiny.names[f] for f in kept])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("encoding", ["paths", "cells"])
@pytest.mark.parametrize("solver", PARSERS)
def test_a_query_is_unsat_exactly_when_the_features_suffice(kind, encoding, solver, tmp_path):
    tiny, path = Tiny(kind, 1, tmp_path), tmp_path / "query.smt2"
    with xenc.Explainer(tiny.model) as explainer:
        for row, kept, asked in questions(tiny, 3):
            path.write_text(explainer.query(*asked, encoding=encoding, **tiny.options))
            assert statuses(solver, path) == ["unsat" if tiny.suffices(row, kept) else "sat"]


def sides(tiny, row):
    """Each inequality of the row's claim: the option that picks it, and its objective."""
    label = tiny.predict(row)
    if tiny.outputs > 1:
        return [({"rival": k}, lambda s, k=k: s[label] - s[k]) for k in range(3) if k != label]
    if tiny.kind == "regression" or label == "reject":
        return [({"side": "low"}, lambda s: s[0]), ({"side": "high"}, lambda s: -s[0])]
    return [({}, lambda s: s[0] if label else -s[0])]


@pytest.mark.parametrize("kind", KINDS)
def test_optimisation_files_give_the_worst_score(kind, tmp_path):
    tiny, path = Tiny(kind, 3, tmp_path), tmp_path / "query.mps"
    with xenc.Explainer(tiny.model) as explainer:
        for row, kept, asked in questions(tiny, 4):
            feasible = []
            for side, objective in sides(tiny, row):
                options = side | tiny.options
                least = min(objective(tiny.scores(p)[0]) for p in tiny.agreeing(row, kept))
                assert z3_minimum(explainer.query(*asked, ask="mct", **options)) == least
                path.write_text(explainer.query(*asked, ask="mct", format="mps", **options))
                assert highs_minimum(path) == pytest.approx(least)
                if not tiny.linear:
                    assert (
                        rc2_minimum(explainer.query(*asked, ask="mct", format="wcnf", **options))
                        == least
                    )
                    path.write_text(explainer.query(*asked, format="mps", **options))
                    feasible.append(highs_minimum(path) is not None)
            assert tiny.linear or any(feasible) != tiny.suffices(row, kept)


@pytest.mark.parametrize("kind", KINDS)
def test_a_bundle_stands_alone(kind, tmp_path):
    tiny = Tiny(kind, 5, tmp_path)
    formats = "smt2,mps" if tiny.linear else "smt2,mps,wcnf"
    bundle = xenc.compile(tiny.model, formats=formats)
    folder = bundle.save(tmp_path / "bundle")
    assert xenc.compile(xenc.load(folder), formats=formats).files == bundle.files
    lowest = min(tiny.scores(point)[0][0] for point in tiny.points)
    assert highs_minimum(folder / "model.mps") == pytest.approx(lowest)
    assert tiny.linear or rc2_minimum((folder / "model.wcnf").read_text()) == lowest
    text, rows = (folder / "model.smt2").read_text(), tiny.rows(8)
    assert "(check-sat)" not in text
    for row in rows:
        text += "(push 1)\n"
        for variable, value in zip(bundle.manifest.variables, row, strict=True):
            if variable.missing:
                text += f"(assert (= {variable.missing} {str(value is None).lower()}))\n"
            if value is not None:
                number = variable.categories.index(value) if variable.categories else value
                text += f"(assert (= {variable.value} {float(number)}))\n"
        pairs = zip(bundle.manifest.scores, tiny.scores(row)[0], strict=True)
        right = " ".join(f"(= {name} (- {float(s + 100)} 100.0))" for name, s in pairs)
        text += f"(check-sat)\n(assert (not (and true {right})))\n(check-sat)\n(pop 1)\n"
    (tmp_path / "asked.smt2").write_text(text)
    for solver in PARSERS:
        assert statuses(solver, tmp_path / "asked.smt2") == ["sat", "unsat"] * len(rows)


@pytest.mark.parametrize("solver", ["z3", "cvc5", "highs", "cbc", "glpk", "scip", "rc2"])
def test_every_solver_finds_a_suites_known_answers(solver, tmp_path):
    need(solver in {found.name for found in programs.installed()}, solver)
    for seed, kind in enumerate(
        ["categorical", "multiclass", *["linear-reject"] * (solver != "rc2")]
    ):
        tiny = Tiny(kind, seed, tmp_path)
        with xenc.Explainer(tiny.model) as explainer:
            encoding = ["paths", "cells"][seed % 2]
            explainer.suite(tiny.table(tiny.rows(2)), tmp_path / kind, encoding=encoding)
        runs = xenc.bench(tmp_path / kind, [solver], output=tmp_path / f"{kind}-runs", jobs=1)
        assert {(run.verdict, run.detail) for run in runs} == {("correct", "")}


@pytest.mark.parametrize("kind", TREE_KINDS[:2])
def test_a_suite_is_deterministic_and_fit_for_the_library(kind, tmp_path):
    tiny = Tiny(kind, 2, tmp_path)
    rows = tiny.table(tiny.rows(4))
    with xenc.Explainer(tiny.model) as explainer:
        index = explainer.suite(rows + rows, tmp_path / "a", license='CC "BY"')
        assert index == explainer.suite(rows, tmp_path / "b", license='CC "BY"')
    assert len({entry.sha256 for entry in index.files}) == len(index.files)
    assert {entry.kind for entry in index.files} == {"sufficient", "necessary", "deletion", "mct"}
    for entry in (entry for entry in index.files if entry.format == "smt2"):
        text = Path(tmp_path, "a", entry.file).read_text()
        assert text.startswith(
            "(set-info :smt-lib-version 2.6)\n(set-logic QF_LRA)\n(set-info :source |"
        )
        assert '(set-info :license "CC ""BY""")\n(set-info :category "industrial")' in text
        assert re.findall(r":status (\w+)", text) == entry.answers
        assert text.count("(check-sat)") == len(entry.answers)
        assert text.endswith("(exit)\n")
        assert not re.search(r"assuming|minimize|get-value|declare-const|\((push|pop)\)", text)
