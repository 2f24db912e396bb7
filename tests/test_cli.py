"""Bad input, safe output, and users' text."""

import csv
import json
import os
import pickle
import re
import resource
import subprocess
from html import escape
from pathlib import Path

import pandas as pd
import pytest

import xenc
from conftest import XENC, need, rendered
from solver_answers import highs_minimum, rc2_minimum, statuses
from tiny import booster
from xenc.cli import cli


@pytest.mark.parametrize("command", cli.commands)
def test_help_has_an_example(run, command):
    assert f"  xenc {command}" in run(command, "--help").partition("Example")[2]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("explain absent.json rows.csv", "absent.json: No such file"),
        ("explain cut.json rows.csv", "cut.json: not valid JSON at line 1"),
        ("explain model.pkl rows.csv", "xenc.load(joblib.load('model.pkl')).save("),
        ("explain rows.csv model.json", "rows.csv"),
        ("explain model.json rows.csv --solver nope", "xenc solvers"),
        ("explain model.json rows.csv --solver x=absent-program", "not an executable"),
        ("explain model.json rows.csv --tau 1 --alpha 1", "only one of"),
        ("explain model.json rows.csv --tau -1", "--tau"),
        ("explain model.json rows.csv --within 1", "regression"),
        ("explain model.json rows.csv --order radius,girth", "'girth' is not a feature"),
        ("explain model.json rows.csv --row 6", "6 rows"),
        ("explain model.json rows.csv -o out.txt", ".jsonl"),
        ("explain model.json rows.csv -o rows.csv", "replace the input"),
        ("explain svc.json rows.csv --confidence 0.9", "probabilities"),
        ("check model.json rows.csv --keep radius", "--row"),
        ("compile svc.json --format wcnf", "tree models"),
        ("fit-reject model.json train.csv --target diagnosis -o out.json", "numbers 0, 1"),
        ("report model.json rows.csv -o out.html", "rows.csv"),
    ],
)
def test_bad_input_gets_one_message_and_no_output(run, words, said):
    Path("cut.json").write_bytes(Path("model.json").read_bytes()[:900])
    Path("model.pkl").write_bytes(pickle.dumps({}))
    before = {path: path.stat().st_mtime_ns for path in Path().iterdir()}
    assert said in run(*words.split(), status=2)
    assert {path: path.stat().st_mtime_ns for path in Path().iterdir()} == before


def test_the_table_shows_the_reason_and_its_guarantee(run):
    (record,) = run("explain", "model.json", "rows.csv", "--row", 1, "--json")
    line = run("explain", "model.json", "rows.csv", "--row", 1).splitlines()[1]
    assert f"{record['features'][0]} = {record['values'][0]}" in line
    assert 0 <= 100 * record["confidence"] - float(re.findall(r"([\d.]+)%", line)[1]) < 0.1
    assert "NOT sufficient" in run(
        "check", "model.json", "rows.csv", "--row", 1, "--keep", "area", status=1
    )


@pytest.mark.parametrize("name", ["model.smt2", "model.mps", "model.json", "manifest.json"])
def test_a_changed_bundle_is_refused(run, name):
    run("compile", "model.json")
    assert run("explain", "model.xenc", "rows.csv") == run("explain", "model.json", "rows.csv")
    path = Path("model.xenc", name)
    path.write_text(path.read_text().replace("logistic", "none"))
    assert "compile the model again" in run("explain", "model.xenc", "rows.csv", status=2)


def test_a_folder_is_replaced_only_if_xenc_wrote_all_of_it(run):
    for words in (("compile", "model.json"), ("suite", "model.json", "rows.csv", "--row", 0)):
        run(*words, "-o", words[0])
        run(*words, "-o", words[0])
        Path(words[0], "notes.txt").write_text("mine")
        assert "notes.txt" in run(*words, "-o", words[0], status=2)
        assert Path(words[0], "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    "words", ["compile model.json -o out", "predict svc.json train.csv -o out.csv"]
)
def test_a_write_that_fails_leaves_nothing(run, words):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    before = set(Path().iterdir())
    quiet = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(
        [*XENC, *words.split()], capture_output=True, text=True, preexec_fn=small_disk, env=quiet
    )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert re.match("xenc: cannot write .*out", done.stderr)
    assert set(Path().iterdir()) == before


def test_a_closed_pipe_and_a_full_device_end_cleanly(run):
    words = [*XENC, "explain", "svc.json", "train.csv", "--json"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)
    need(Path("/dev/full").exists(), "/dev/full")
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(words, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (
        2,
        "xenc: cannot write the output: No space left on device\n",
    )


NAMES = [
    'say "hi", |x| \\',
    "two\nlines (assert false)",
    "=1+1",
    "</script><img src=x>",
    "年齢 \x1b[31m",
]


@pytest.fixture
def awkward(run):
    """A model that needs every one of its awkwardly named features."""
    tree = 1.0
    for feature in range(len(NAMES)):
        tree = (feature, 1, True, -1.0, tree)
    document = booster([tree], NAMES, "binary:hinge")
    document["learner"]["attributes"]["scikit_learn"] = json.dumps(
        {"classes_": ["@no", "=cmd|<b>"]}
    )
    Path("odd.json").write_text(json.dumps(document))
    pd.DataFrame([[2] * len(NAMES)], columns=NAMES).to_csv("odd.csv", index=False)
    return "odd.json", "odd.csv"


def test_names_stay_text_in_solver_files(run, awkward):
    run("compile", awkward[0], "--format", "smt2,mps,wcnf", "-o", "bundle")
    assert (
        highs_minimum("bundle/model.mps")
        == rc2_minimum(Path("bundle/model.wcnf").read_text())
        == -1
    )
    run("query", *awkward, "--keep", "=1+1", "-o", "query.smt2")
    assert statuses("z3", "query.smt2") == statuses("cvc5", "query.smt2") == ["sat"]


def test_names_stay_text_in_tables_and_pages(run, awkward, tmp_path):
    assert "\x1b" not in run("explain", *awkward)
    run("explain", *awkward, "-o", "out.csv")
    with Path("out.csv").open(newline="") as file:
        assert not any(cell.startswith(("=", "@", "+")) for row in csv.reader(file) for cell in row)
    (record,) = xenc.results.read(Path("out.csv"))
    assert (record["prediction"], record["features"]) == ("=cmd|<b>", NAMES)
    run("report", awkward[0], "out.csv", "-o", "report.html")
    page = rendered(tmp_path / "report.html", tmp_path)
    with xenc.Explainer(awkward[0]) as explainer:
        for html in (page, explainer.explain_many(awkward[1])._repr_html_()):
            assert f"{escape(NAMES[3])} = 2" in html
            assert "<img" not in html


def test_a_large_report_draws_one_page_of_rows(run, tmp_path):
    with xenc.Explainer("model.json") as explainer:
        records = explainer.explain_many("rows.csv", kind="inflated")
    xenc.report("model.json", records * 1700, "report.html")
    page = rendered(tmp_path / "report.html", tmp_path)
    assert page.count("<article") == 25
    assert "page 1 of 408" in page
    assert all(escape(words) + "</span>" in page for words in records[0].conditions)
