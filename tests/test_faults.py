"""A solver that misbehaves never yields `proved`, and never outlives xenc."""

import signal
import subprocess

import pytest

import xenc
from conftest import EXAMPLES, XENC, eventually, fake_solver, gone
from tiny import Tiny


@pytest.mark.parametrize("rest", [(), ("{file}",)], ids=["pipe", "file"])
@pytest.mark.parametrize(
    ("fault", "status", "said"),
    [
        ("crash", "error", "ended with status"),
        ("error", "error", "(error"),
        ("garbage", "error", "'yes'"),
        ("lie", "error", "false witness"),
        ("unknown", "unfinished", "unknown"),
        ("hang", "unfinished", "time limit"),
    ],
)
def test_a_fault_is_named(fault, status, said, rest, tmp_path):
    with xenc.Explainer(EXAMPLES / "model.json", fake_solver(fault, tmp_path, *rest)) as explainer:
        row = next(iter(xenc.tables.read(EXAMPLES / "rows.csv", explainer.model.layout))).numbers[0]
        records = explainer.explain_many([row, row], timeout=2 if fault == "hang" else None, jobs=1)
    for record in records:
        assert record.status == status
        assert "'fake'" in record.message
        assert said in record.message
    if status == "unfinished":
        with xenc.Explainer(EXAMPLES / "model.json") as native:
            truth = native.check(row, records[0].features)
        assert truth.sufficient
        assert records[0].confidence <= truth.confidence
    if fault == "hang":
        eventually(lambda: gone((tmp_path / "pids").read_text().split()))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_stopping_xenc_stops_the_solver(stop, tmp_path):
    pids = tmp_path / "pids"
    words = [
        "explain",
        EXAMPLES / "svc.json",
        EXAMPLES / "rows.csv",
        "--solver",
        fake_solver("hang", tmp_path),
    ]
    with subprocess.Popen([*XENC, *words], stderr=subprocess.PIPE, text=True) as process:
        eventually(lambda: pids.exists() and pids.read_text())
        process.send_signal(stop)
        assert process.wait(30) == (-stop if stop == signal.SIGKILL else 130)
        assert "Traceback" not in process.stderr.read()
    eventually(lambda: gone(pids.read_text().split()))


def test_a_command_never_reaches_a_shell(run, tmp_path):
    solver = f"echo=echo sat; touch {tmp_path}/ran"
    records = run(
        "explain", "svc.json", "rows.csv", "--row", 0, "--solver", solver, "--json", status=1
    )
    assert records[0]["status"] == "error"
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("kind", ["abductive", "minimum", "inflated"])
def test_no_time_at_all_leaves_a_sufficient_set(kind, tmp_path):
    tiny = Tiny("binary", 1, tmp_path)
    rows = tiny.rows(5)
    with xenc.Explainer(tiny.model) as explainer:
        records = explainer.explain_many(tiny.table(rows), kind=kind, timeout=1e-9, jobs=1)
    for row, record in zip(rows, records, strict=True):
        assert record.status == "unfinished"
        assert tiny.suffices(row, tiny.kept(record))
        true = tiny.mct(row, tiny.agreeing(row, tiny.kept(record)))
        assert record.mct <= true if record.prediction else record.mct >= true


def test_an_entry_point_adds_an_oracle(run, tmp_path, monkeypatch):
    """The class is the one in the manual."""
    manual = (EXAMPLES.parent / "docs/solvers.md").read_text()
    (tmp_path / "my_oracle.py").write_text(
        manual.split("```python\n# my_oracle.py\n")[1].split("```")[0]
    )
    (info := tmp_path / "my_oracle-2.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: my-oracle\nVersion: 2.0\n")
    (info / "entry_points.txt").write_text("[xenc.oracles]\nmine = my_oracle:MyOracle\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert {found["name"]: found["version"] for found in run("solvers", "--json")}["mine"] == "2.0"
    asked = ("explain", "model.json", "rows.csv", "--json")
    assert run(*asked, "--solver", "mine") == run(*asked)
