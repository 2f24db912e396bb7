"""Output spares the inputs, has one writer, and keeps its finished rows."""

import json
import os
import subprocess
from pathlib import Path

import pytest

import xenc
from conftest import XENC, eventually


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "words",
    [
        "predict svc.json rows.csv -o soft.csv",
        "predict svc.json rows.csv -o hard.csv",
        "predict svc.json rows.csv --data train.csv -o b.xenc/../train.csv",
        "explain svc.json rows.csv --coverage train.csv -o train.csv",
        "predict svc.json in.csv.partial -o in.csv",
        "query b.xenc rows.csv --row 0 --keep radius -o b.xenc/model.smt2",
        "query b.xenc rows.csv --row 0 --keep radius -o inside.smt2",
        "fit-reject b.xenc train.csv --target diagnosis -o b.xenc/model.json",
        "report svc.json rows.csv -o svc.json",
        "compile b.xenc",
        "compile b.xenc/model.json -o b.xenc",
    ],
)
def test_output_never_replaces_an_input(run, words):
    run("compile", "svc.json", "-o", "b.xenc")
    Path("soft.csv").symlink_to("rows.csv")
    Path("inside.smt2").symlink_to("b.xenc/model.smt2")
    os.link("rows.csv", "hard.csv")
    Path("in.csv.partial").write_bytes(Path("rows.csv").read_bytes())
    before = contents()
    assert "would replace the input" in run(*words.split(), status=2)
    assert contents() == before


def test_redirected_streams_count_as_their_files(run):
    before = contents()
    with Path("rows.csv").open() as rows:
        words = [*XENC, "predict", "svc.json", "-", "-o", "rows.csv"]
        assert subprocess.run(words, stdin=rows, capture_output=True).returncode == 2
    with Path("rows.csv").open("a") as rows:
        words = [*XENC, "predict", "svc.json", "rows.csv"]
        assert subprocess.run(words, stdout=rows, stderr=subprocess.PIPE).returncode == 2
    assert contents() == before


def test_python_spares_what_a_model_was_loaded_from(run):
    xenc.compile("svc.json").save("b.xenc")
    before = contents()
    model = xenc.load(xenc.load("b.xenc", data="train.csv"), reject=(-1, 1))
    for save, path in (
        (model.save, "train.csv"),
        (model.save, "b.xenc/model.json"),
        (xenc.compile(model).save, "b.xenc"),
    ):
        with pytest.raises(xenc.UsageError, match="would replace the input"):
            save(path)
    assert contents() == before


def test_a_second_run_is_refused_until_the_first_is_gone(run):
    header, *lines = Path("train.csv").read_text().splitlines(keepends=True)
    Path("link.jsonl").symlink_to("out.jsonl")
    partial = Path("out.jsonl.partial")
    words = [*XENC, "predict", "svc.json", "-", "-o", "out.jsonl"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, text=True) as first:
        first.stdin.writelines([header, *lines[:20]])
        first.stdin.flush()
        kept = eventually(lambda: partial.exists() and partial.read_bytes())
        for name in ("out.jsonl", "link.jsonl"):
            assert "another run" in run("predict", "svc.json", "rows.csv", "-o", name, status=2)
        assert partial.read_bytes() == kept
        first.kill()
    run("predict", "svc.json", "rows.csv", "-o", "out.jsonl")
    assert [path.name for path in Path().glob("*out.jsonl*")] == ["out.jsonl"]


@pytest.mark.parametrize("failure", [MemoryError, xenc.TableError, ZeroDivisionError])
def test_finished_rows_survive_any_failure(run, monkeypatch, failure):
    asked = ("explain", "svc.json", "rows.csv", "--jobs", 1)
    expected = run(*asked, "--json")
    batches = xenc.Explainer.batches

    def failing(*given):
        yield next(batches(*given))[:1]
        raise failure

    with monkeypatch.context() as patch:
        patch.setattr(xenc.Explainer, "batches", failing)
        if failure is ZeroDivisionError:
            with pytest.raises(failure):
                run(*asked, "-o", "out.jsonl")
        else:
            assert "--resume" in run(*asked, "-o", "out.jsonl", status=2)
    kept = Path("out.jsonl.partial").read_text()
    assert json.loads(kept.splitlines()[1]) == expected[0]
    run(*asked, "--tau", -1, "-o", "out.jsonl", status=2)  # a mistyped command does no harm
    assert Path("out.jsonl.partial").read_text() == kept
    run(*asked, "-o", "out.jsonl", "--resume")
    assert list(xenc.results.read(Path("out.jsonl"))) == expected


def test_rows_before_a_pipes_bad_cell_are_kept(run):
    header, *lines = Path("train.csv").read_text().splitlines(keepends=True)
    text = "".join([header, *lines[:16], "tall" + lines[0]])
    message = run("predict", "svc.json", "-", "-o", "new/out.csv", status=2, stdin=text)
    assert "new/out.csv.partial" in message
    assert len(Path("new/out.csv.partial").read_text().splitlines()) == 1 + 16


IDS = ["007", "12345678901234567890123", "1e5", "-5", "A 1", "=1+1", '"x"', " 7", "null"]


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_ids_read_back_from_result_files(tmp_path, suffix):
    path = tmp_path / f"out.{suffix}"
    for ids in (IDS, [2**70, 1]):
        records = [{"row": row, "id": own, "version": 2} for row, own in enumerate(ids)]
        xenc.results.write(path, lambda own=records: (json.dumps(r).encode() for r in own))
        found = [record["id"] for record in xenc.results.read(path)]
        assert found == ([*map(str, ids)] if suffix == "csv" else ids)


def test_ids_stand_bare_in_csv_unless_a_spreadsheet_would_run_them():
    assert [*map(xenc.results.id_cell, IDS[:6])] == [*IDS[:5], '"=1+1"']


def test_results_saved_again_by_a_european_spreadsheet(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text('\ufeffrow;score;features;version\r\n0;-0,5;"[""a""]";2\r\n;;;\r\n')
    assert list(xenc.results.read(path)) == [
        {"row": 0, "score": -0.5, "features": ["a"], "version": 2}
    ]
