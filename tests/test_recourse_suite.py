"""The recourse files of a suite, read and solved by the solvers' own parsers."""

from fractions import Fraction

import highspy
import pandas as pd
import pytest
import z3

import xenc
from conftest import EXAMPLES


@pytest.mark.parametrize("name", ["model.json", "svc.json"])
def test_solvers_confirm_the_answers_in_the_index(name, tmp_path):
    model, folder = xenc.load(EXAMPLES / name, data=EXAMPLES / "train.csv"), tmp_path / "suite"
    index = xenc.Explainer(model).suite(pd.read_csv(EXAMPLES / "rows.csv")[:1], folder)
    optimum, *capped = (entry for entry in index.files if entry.kind == "recourse")
    assert index.version == 2 and [entry.answers for entry in capped] == [["sat"], ["unsat"]]

    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.readModel(str(folder / optimum.file))
    highs.run()
    assert highs.getObjectiveValue() == pytest.approx(float(Fraction(optimum.optimum)), abs=1e-5)
    for entry in capped:
        solver = z3.Solver()
        solver.from_file(str(folder / entry.file))
        assert [str(solver.check())] == entry.answers
