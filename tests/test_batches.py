"""Many rows: in order, on several processes or a cluster, and resumed."""

import itertools
import os
import signal
import subprocess
from pathlib import Path

import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster

import xenc
from conftest import EXAMPLES, XENC, eventually, gone

TABLE = pd.read_csv(EXAMPLES / "train.csv")


@pytest.fixture(scope="module")
def explainer():
    with xenc.Explainer(EXAMPLES / "model.json") as opened:
        yield opened


def test_jobs_and_single_rows_give_the_batchs_records(explainer):
    whole = explainer.explain_many(TABLE, jobs=1)
    assert explainer.explain_many(TABLE, jobs=2) == whole
    assert explainer.explain_many(TABLE, jobs=1, plain=True) == whole
    assert explainer.explain(TABLE.iloc[0]) == whole[0]
    assert whole.to_frame()["features"].tolist() == [record.features for record in whole]


@pytest.mark.parametrize("name", ["model.json", "svc.json"])
def test_certificates_from_other_processes_verify(name):
    with xenc.Explainer(EXAMPLES / name) as explainer:
        records = explainer.explain_many(TABLE[:4], certify=True, jobs=2)
    assert {found.verdict for found in xenc.verify(EXAMPLES / name, records)} == {"certified"}


def test_results_stream_while_rows_still_come():
    header, *lines = (EXAMPLES / "train.csv").read_text().splitlines(keepends=True)
    words = [*XENC, "explain", EXAMPLES / "svc.json", "-", "--json"]
    with subprocess.Popen(
        words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        process.stdin.writelines([header, *lines[:20]])
        process.stdin.flush()
        assert process.stdout.readline().startswith('{"row":0,')
        process.stdin.close()
        assert len(process.stdout.readlines()) == 19


@pytest.mark.parametrize(("stop", "jobs"), [(signal.SIGINT, 1), (signal.SIGKILL, 2)])
def test_an_interrupted_run_resumes(run, stop, jobs):
    pd.concat([TABLE] * 8).to_csv("many.csv")
    words = ["explain", "model.json", "many.csv", "--kind", "inflated", "--jobs", str(jobs)]
    partial = Path("out.jsonl.partial")
    with subprocess.Popen([*XENC, *words, "-o", "out.jsonl"], stderr=subprocess.PIPE) as process:
        eventually(lambda: partial.exists() and partial.read_bytes().count(b"\n") > 20)
        children = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
        process.send_signal(stop)
        assert (b"--resume" in process.stderr.read()) == (stop == signal.SIGINT)
    eventually(lambda: gone(children))
    assert not Path("out.jsonl").exists()
    assert "other" in run(*words, "--alpha", 0.5, "-o", "out.jsonl", "--resume", status=2)
    # Mark a finished row, to see that it is kept and not explained again.
    partial.write_bytes(partial.read_bytes().replace(b'"row":0,', b'"row":-1,') + b'{"row":')
    run(*words, "-o", "out.jsonl", "--resume")
    resumed = pd.read_json("out.jsonl", lines=True)
    assert resumed["row"].tolist() == [-1, *range(1, 8 * len(TABLE))]
    assert resumed["ranges"].tolist() == resumed["ranges"].tolist()[-len(TABLE) :] * 8
    assert not partial.exists()


def test_a_cluster_survives_the_loss_of_a_worker(explainer, run):
    rows = pd.concat([TABLE] * 6)
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        records = explainer.stream(rows, client=client, kind="contrastive")
        early = list(itertools.islice(records, 100))
        os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)
        assert [*early, *records] == explainer.explain_many(rows, kind="contrastive", jobs=1)
        asked = ("explain", "model.json", "rows.csv", "--json")
        assert run(*asked, "--scheduler", cluster.scheduler_address) == run(*asked)


def test_a_row_that_the_model_refuses_is_an_error_and_the_rest_go_on(run):
    TABLE[:3].assign(area=[500, None, 600]).to_csv("gap.csv")
    records = run("explain", "svc.json", "gap.csv", "--json", status=1)
    assert [record["status"] for record in records] == ["proved", "error", "proved"]
    assert "missing value in 'area'" in records[1]["message"]
