"""One contract for every back end, against brute force."""

import pytest

import xenc
from conftest import program
from tiny import KINDS, Tiny, close

EXTERNAL = [
    "z3",
    "cvc5",
    "highs",
    "cbc",
    "pulp:HiGHS",
    "pipe=z3 -in",
    "pipe=cvc5 --incremental --lang smt2",
    "files=z3 {file}",
    "pulp:GLPK_CMD",
]


def contract(tiny, solver, count):
    rows = tiny.rows(count)
    with xenc.Explainer(tiny.model, solver) as explainer:
        for alpha, plain in ((0, False), (0, True), (0.5, False), (1, False), (1, True)):
            if alpha and tiny.kind == "regression":
                continue
            options = {"alpha": alpha} if alpha else tiny.options
            records = explainer.explain_many(
                tiny.table(rows), order="column", plain=plain, jobs=1, **options
            )
            for row, record in zip(rows, records, strict=True):
                assert record.prediction == tiny.predict(row)
                if not tiny.meets(row, row, alpha):
                    assert record.status == "infeasible"
                    continue
                assert record.status == "proved", record
                assert tiny.kept(record) == tiny.deletion(row, alpha)
                assert close(record.mct, tiny.mct(row, tiny.agreeing(row, tiny.kept(record))))


@pytest.mark.parametrize("kind", KINDS)
def test_native_equals_brute_force(kind, tmp_path):
    for seed in range(16):
        contract(Tiny(kind, seed, tmp_path), "native", 10)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("solver", EXTERNAL)
def test_external_solvers_equal_brute_force(solver, kind, tmp_path):
    if "=" in solver:
        program(solver.partition("=")[2].split()[0])
    if "GLPK" in solver:
        program("glpsol")
    contract(Tiny(kind, EXTERNAL.index(solver), tmp_path), solver, 2)


def test_an_answer_is_not_a_boolean():
    with pytest.raises(TypeError):
        bool(xenc.Unknown())
