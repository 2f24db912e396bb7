"""An Explainer gives the same records when it is shared by threads, forked or pickled."""

import multiprocessing
import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

import xenc
from conftest import EXAMPLES, fake_solver
from tiny import Tiny
from xenc_runner.session import batch

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
EXTERNAL = ["z3", "cvc5", "highs", "cbc", "pipe=z3 -in"]


def in_forks(work, count):
    """What `work(index)` returns in each of some forked children, which all run at once."""
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    children = [
        context.Process(target=lambda index=index: results.put((index, work(index))), daemon=True)
        for index in range(count)
    ]
    for child in children:
        child.start()
    found = dict(results.get(timeout=120) for _ in children)
    for child in children:
        child.join()
    return [found[index] for index in range(count)]


@pytest.fixture
def eager_switching():
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


@pytest.mark.parametrize("kind", ["abductive", "inflated", "contrastive", "minimum"])
def test_eight_threads_give_the_single_threaded_records(kind, eager_switching):
    rows = np.random.default_rng(5).normal(size=(300, 7))
    forest = RandomForestClassifier(20, max_depth=5, random_state=0).fit(rows, rows.sum(1) > 0)
    explainer = xenc.Explainer(forest)

    def explain(row):
        return explainer.explain(row, kind=kind, certify=kind == "abductive")

    alone = [*map(explain, rows[:64])]
    assert {record.status for record in alone} == {"proved"}
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(explain, rows[:64])) == alone


def test_threads_each_get_an_external_solver(tmp_path):
    tiny = Tiny("binary", 2, tmp_path)
    rows = tiny.table(tiny.rows(12))
    with xenc.Explainer(tiny.model, "z3") as explainer, ThreadPoolExecutor(3) as pool:
        alone = [explainer.explain(row, plain=True) for row in rows]
        assert list(pool.map(lambda row: explainer.explain(row, plain=True), rows)) == alone


def test_an_unfinished_enumeration_survives_other_calls(tmp_path):
    tiny = Tiny("binary", 3, tmp_path)
    first, second = tiny.table(tiny.rows(2))
    explainer, interleaved = xenc.Explainer(tiny.model), []
    for record in explainer.enumerate(first):
        interleaved.append(record)
        explainer.explain(second, kind="inflated")
    assert interleaved == list(explainer.enumerate(first))


@pytest.mark.parametrize("solver", ["native", *EXTERNAL])
def test_forked_children_give_the_parents_records(solver, tmp_path):
    tiny = Tiny("binary", 4, tmp_path)
    rows = tiny.table(tiny.rows(6))
    with xenc.Explainer(tiny.model, solver) as explainer:

        def half(index):
            return explainer.explain_many(rows[index::2], plain=True, timeout=60)

        alone = [half(0), half(1)]
        assert in_forks(half, 2) == alone
        assert half(0) == alone[0]  # the children left the parent's solver running


def test_a_child_that_closes_its_explainer_spares_the_parents_solver():
    with xenc.Explainer(EXAMPLES / "svc.json", "z3") as explainer:
        before = explainer.explain_many(EXAMPLES / "rows.csv", jobs=1)
        in_forks(lambda _: explainer.close(), 1)
        assert explainer.explain_many(EXAMPLES / "rows.csv", jobs=1) == before


@pytest.mark.parametrize("solver", ["native", "z3"])
def test_a_pickled_explainer_gives_the_same_records(solver):
    with xenc.Explainer(EXAMPLES / "model.json", solver) as explainer:
        records = explainer.explain_many(EXAMPLES / "rows.csv", jobs=1)
        with pickle.loads(pickle.dumps(explainer)) as copy:
            assert copy.explain_many(EXAMPLES / "rows.csv", jobs=1) == records
    assert pickle.loads(pickle.dumps(records)) == records


def test_a_batch_in_a_pool_worker_starts_no_processes(monkeypatch):
    explainer = xenc.Explainer(EXAMPLES / "model.json")
    alone = explainer.explain_many(EXAMPLES / "train.csv", jobs=1)
    monkeypatch.setattr(batch, "_WORTH_SECONDS", 0.0)
    monkeypatch.setattr(batch, "start", lambda *_: os._exit(1))
    assert in_forks(lambda _: explainer.explain_many(EXAMPLES / "train.csv"), 1) == [alone]


def test_a_timed_out_solver_is_not_loaded_again(tmp_path):
    with xenc.Explainer(EXAMPLES / "model.json", fake_solver("hang", tmp_path)) as explainer:
        with explainer._engine.workspace() as workspace:
            processes = workspace.referee.oracle._processes
        host, worker = processes.host.pid, processes.worker
        records = explainer.explain_many(EXAMPLES / "rows.csv", timeout=0.1, jobs=1)
        assert {record.status for record in records} == {"unfinished"}
        assert processes.worker != worker
        assert processes.host.pid == host


def test_a_closed_cluster_is_named():
    distributed = pytest.importorskip("distributed")
    client = distributed.Client(
        processes=False, n_workers=1, dashboard_address=None, protocol="inproc://"
    )
    client.close()
    with pytest.raises(xenc.SolverError, match="cluster is closed"):
        xenc.Explainer(EXAMPLES / "model.json").explain_many(EXAMPLES / "rows.csv", client=client)
