"""Trees in SMT-LIB: each leaf's path implies its tree's output."""

from collections.abc import Iterator

import numpy as np

from xenc_encoder.families.trees.forest import Forest
from xenc_encoder.formats.smtlib import SmtLib, joined, number
from xenc_schemas.claim import Box


def assertions(forest: Forest, writer: SmtLib) -> Iterator[str]:
    forest.require_short_paths()
    ensemble, variables = forest.ensemble, writer.variables
    sides = []
    for position, test in enumerate(ensemble.tests):  # named once, since paths repeat them
        name = variables.test(position)
        yield f"(define-fun {name} () Bool {writer.among(test.feature, test.right)})"
        sides.append((f" (not {name})", f" {name}"))
    values = [*map(number, ensemble.leaves)]
    width, splits, left, right = ensemble.width, ensemble.splits, ensemble.left, ensemble.right
    terms: list[list[str]] = [[] for _ in writer.scores]
    for tree, (root, first) in enumerate(zip(ensemble.roots, ensemble.outputs, strict=True)):
        outputs = variables.tree_outputs(tree, width)
        for column, name in enumerate(outputs):
            terms[first + column].append(name)
            yield f"(declare-fun {name} () Real)"
        stack = [(root, "", 0)]
        while stack:
            node, path, depth = stack.pop()
            if node >= 0:
                goes_left, goes_right = sides[splits[node]]
                stack.append((right[node], path + goes_right, depth + 1))
                stack.append((left[node], path + goes_left, depth + 1))
                continue
            if width == 1:
                leaf = f"(= {outputs[0]} {values[~node]})"
            else:
                own = zip(outputs, values[~node * width : -node * width], strict=True)
                leaf = joined("and", [f"(= {name} {value})" for name, value in own])
            condition = f"(and{path})" if depth > 1 else path[1:]
            yield f"(assert (=> {condition} {leaf}))" if depth else f"(assert {leaf})"
    for score, bias, own_terms in zip(writer.scores, ensemble.bias, terms, strict=True):
        total = score if ensemble.divisor == 1 else f"(* {ensemble.divisor}.0 {score})"
        yield f"(assert (= {total} {joined('+', [number(bias), *own_terms])}))"


def output_bounds(forest: Forest, writer: SmtLib, box: Box) -> Iterator[str]:
    """The least and greatest leaf that the box leaves each tree."""
    reached = forest.reachable(box.cells)[1]
    lows, highs = forest.extremes(np.where(reached[:, None], forest.leaves, np.nan))
    for tree in range(len(forest)):
        outputs = writer.variables.tree_outputs(tree, forest.ensemble.width)
        for name, low, high in zip(outputs, lows[tree], highs[tree], strict=True):
            yield f"(assert (and (<= {number(low)} {name}) (<= {name} {number(high)})))"
