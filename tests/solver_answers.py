"""What outside solvers make of an exported file, each through its own parser."""

import re
import subprocess
from fractions import Fraction

import highspy
import z3
from pysat.examples.rc2 import RC2
from pysat.formula import WCNF

from conftest import program

PARSERS = {"z3": ["-smt2"], "cvc5": ["--strict-parsing", "--incremental", "--lang=smt2"]}


def statuses(solver, path):
    done = subprocess.run([program(solver), *PARSERS[solver], path], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split()


def highs_minimum(path):
    solver = highspy.Highs()
    solver.setOptionValue("output_flag", False)
    assert solver.readModel(str(path)) != highspy.HighsStatus.kError
    solver.run()
    return solver.getObjectiveValue() if solver.getModelStatus().name == "kOptimal" else None


def rc2_minimum(text):
    scale = Fraction(re.search(r"^c scale (\S+)", text, re.M)[1])
    offset = Fraction(re.search(r"^c offset \S+ = (\S+)", text, re.M)[1])
    assert not re.search("^p ", text, re.M)
    with RC2(WCNF(from_string=text)) as solver:
        solver.compute()
        return solver.cost / scale + offset


def z3_minimum(text):
    optimiser = z3.Optimize()
    optimiser.from_string(text)
    assert optimiser.check() == z3.sat
    value = optimiser.model().eval(optimiser.objectives()[0], model_completion=True)
    return Fraction(value.as_string())
