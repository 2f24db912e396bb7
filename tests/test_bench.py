"""Verdicts, limits and resuming of `xenc bench`, and its page."""

import csv
from pathlib import Path

import pytest

import xenc
from conftest import fake_solver, gone, rendered


@pytest.fixture
def suite(run):
    run("suite", "model.json", "rows.csv", "--row", 0, "-o", "suite")
    return Path("suite")


@pytest.mark.parametrize(
    ("fault", "limits", "verdict"),
    [
        ("crash", {}, "error"),
        ("error", {}, "error"),
        ("hang", {"timeout": 1}, "timeout"),
        ("hog", {"memory": 128}, "memout"),
    ],
)
def test_each_fault_has_its_verdict(suite, fault, limits, verdict, tmp_path):
    runs = xenc.bench(
        suite, [fake_solver(fault, tmp_path, "{file}")], output="out", jobs=2, **limits
    )
    assert {run.verdict for run in runs} == {verdict}
    assert fault != "hang" or gone(Path("pids").read_text().split())


def test_a_wrong_answer_stands_out(run, suite, tmp_path):
    words = (
        "bench",
        suite,
        "--solver",
        "z3",
        "--solver",
        fake_solver("lie", tmp_path),
        "-o",
        "out",
    )
    assert "WRONG: fake on row00000-sufficient.smt2" in run(*words, status=1)
    with Path("out/results.csv").open() as file:
        table = list(csv.DictReader(file))
    verdicts = {(row["solver"], row["verdict"]) for row in table}
    assert verdicts == {("z3", "correct"), ("fake", "correct"), ("fake", "wrong")}
    assert all(float(row["time"]) > 0 and float(row["peak_memory_mb"]) > 1 for row in table)
    page = rendered(tmp_path / "out/report.html", tmp_path)
    assert "2 wrong answers" in page
    assert page.count("<polyline") == 2
    assert page.count('<circle cx="') == 2 + len(table) // 2


def test_finished_runs_are_not_repeated(suite):
    first = xenc.bench(suite, ["z3"], output="out", jobs=1)
    journal = Path("out/runs.jsonl")
    journal.write_bytes(journal.read_bytes()[:-20])
    counts = []
    second = xenc.bench(suite, ["z3"], output="out", progress=lambda done, _: counts.append(done))
    assert counts == [len(first)]
    assert second[:-1] == first[:-1]


def test_a_changed_file_is_refused(run, suite):
    with next(suite.glob("*.mps")).open("a") as file:
        file.write("* more\n")
    assert "does not match the index" in run(
        "bench", suite, "--solver", "highs", "-o", "out", status=2
    )
