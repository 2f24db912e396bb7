"""The usual way to the two solver files: `python benchmarks/rebuild.py MODEL.json FOLDER`.

It builds xenc's encodings of an XGBoost file through pysmt and PuLP, without missing values.
"""

import json
import sys
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Any

import pulp
from pysmt import shortcuts as smt
from pysmt.logics import QF_LRA
from pysmt.smtlib.script import smtlibscript_from_formula


def write_smtlib(trees: list[Any], path: Path) -> None:
    def real(number: float) -> Any:
        return smt.Real(Fraction(number))

    assertions, outputs = [], [smt.Symbol(f"o{index}", smt.REAL) for index in range(len(trees))]
    for tree, output in zip(trees, outputs, strict=True):
        stack: list[tuple[int, list[Any]]] = [(0, [])]
        while stack:
            node, tests = stack.pop()
            number = real(tree["split_conditions"][node])
            if tree["left_children"][node] < 0:
                assertions.append(smt.Implies(smt.And(tests), smt.Equals(output, number)))
                continue
            below = smt.LT(smt.Symbol(f"x{tree['split_indices'][node]}", smt.REAL), number)
            stack.append((tree["left_children"][node], [*tests, below]))
            stack.append((tree["right_children"][node], [*tests, smt.Not(below)]))
    assertions.append(smt.Equals(smt.Symbol("score", smt.REAL), smt.Plus(outputs)))
    with path.open("w") as file:
        smtlibscript_from_formula(smt.And(assertions), QF_LRA).serialize(file, daggify=False)


def write_mps(trees: list[Any], path: Path) -> None:
    program = pulp.LpProblem("model")
    costs: list[tuple[Any, float]] = []
    below: dict[tuple[int, float], Any] = {}

    def leaves(tree: Any, node: int) -> list[Any]:
        number = tree["split_conditions"][node]
        if tree["left_children"][node] < 0:
            costs.append((program.add_variable(f"y{len(costs)}", 0, 1), number))
            return [costs[-1][0]]
        cut = (tree["split_indices"][node], number)
        if cut not in below:
            below[cut] = program.add_variable(f"z{len(below)}", cat="Binary")
        left, right = (leaves(tree, tree[f"{side}_children"][node]) for side in ("left", "right"))
        program.addConstraint(pulp.lpSum(left) <= below[cut])
        program.addConstraint(pulp.lpSum(right) <= 1 - below[cut])
        return left + right

    for tree in trees:
        program.addConstraint(pulp.lpSum(leaves(tree, 0)) == 1)
    for lower, upper in pairwise(sorted(below)):
        if lower[0] == upper[0]:
            program.addConstraint(below[lower] <= below[upper])
    program.setObjective(pulp.LpAffineExpression(costs))
    program.writeMPS(str(path))


if __name__ == "__main__":
    document = json.loads(Path(sys.argv[1]).read_bytes())
    forest = document["learner"]["gradient_booster"]["model"]["trees"]
    write_smtlib(forest, Path(sys.argv[2], "model.smt2"))
    write_mps(forest, Path(sys.argv[2], "model.mps"))
