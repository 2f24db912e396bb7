"""Models and certificates made by hand, so that the checker is tested without the search."""

import itertools
import struct
import zlib
from fractions import Fraction

from msgspec.structs import replace

from xenc_runner.verify.checker.record import Checker
from xenc_runner.verify.checker.semantics import Refusal
from xenc_schemas.certificate import Certificate, Proof, StatedAtom
from xenc_schemas.model import Decision, Ensemble, ModelRecord, Test, digest
from xenc_schemas.result import Explanation

BINARY = Decision("binary", [0, 1])
POSITIVE = StatedAtom(0, None, "0", strict=True, library=True)


def model_of(features, body, decision=BINARY, **more):
    return ModelRecord(
        format="xenc-model",
        version=1,
        source="by hand",
        features=features,
        decision=decision,
        importance=[0.0] * len(features),
        body=body,
        **more,
    )


def ensemble(trees, bias=(0.0,), arithmetic="float64", outputs=None, **more):
    """A split is (feature, the runs of cells that go right, left, right).

    A leaf is a number, or a list of them.
    """
    tests, splits, left, right, leaves = [], [], [], [], []

    def add(node):
        if not isinstance(node, tuple):
            leaves.append(node if isinstance(node, list) else [node])
            return -len(leaves)
        test, number = Test(node[0], node[1]), len(splits)
        if test not in tests:
            tests.append(test)
        splits.append(tests.index(test))
        left.append(0)
        right.append(0)
        left[number], right[number] = add(node[2]), add(node[3])
        return number

    roots = [add(tree) for tree in trees]
    values = [float(value) for leaf in leaves for value in leaf]
    outputs = outputs or [0] * len(trees)
    return Ensemble(
        list(bias), arithmetic, tests, roots, outputs, splits, left, right, values, **more
    )


def goes_right(runs, cell):
    return any(start <= cell < end for start, end in zip(runs[::2], runs[1::2], strict=True))


def leaf_at(node, cells):
    while isinstance(node, tuple):
        node = node[3] if goes_right(node[1], cells[node[0]]) else node[2]
    return node


def exact_score(trees, cells):
    return sum(Fraction(leaf_at(tree, cells)) for tree in trees)


def packed(*leaves):
    """A proof's multipliers, from each leaf's prices by edge."""
    pairs = [pair for prices in leaves for pair in prices.items()]
    edges = [0, *(edge for edge, _ in pairs)]
    gaps = [after - before for before, after in itertools.pairwise(edges)]
    rows = [struct.pack("<iH", gap, price) for gap, (_, price) in zip(gaps, pairs, strict=True)]
    return zlib.compress(bytes(row[plane] for plane in range(6) for row in rows))


def every_branch(body, box):
    """The steps of a proof that splits a box, given as sets of cells, on every test."""
    for number, test in enumerate(getattr(body, "tests", ())):
        right = {cell for cell in box[test.feature] if goes_right(test.right, cell)}
        if left := set(box[test.feature]) - right:
            if not right:
                continue
            halves = [
                [*box[: test.feature], own, *box[test.feature + 1 :]] for own in (left, right)
            ]
            return [2 * number, *every_branch(body, halves[0]), *every_branch(body, halves[1])]
    return [-1]


def certified(model, row, kept, boxes, claim=(POSITIVE,), floors=(), **fields):
    """A record with the best evidence that there can be, whether or not it is true.

    Each box gets a proof by exhaustion of the claim and the `floors`. Every point is a witness.
    """
    atoms = [*claim, *floors]
    proofs = [[Proof(a, every_branch(model.body, box), packed()) for a in atoms] for box in boxes]
    points = itertools.product(*(range(feature.cell_count) for feature in model.features))
    certificate = Certificate(
        1, digest(model), row, model.domain, list(claim), proofs, [*map(list, points)], 0.0
    )
    names = [model.features[feature].name for feature in kept]
    fields = {"row": 0, "prediction": 1, "status": "proved", "certificate": certificate} | fields
    return Explanation(features=names, values=[row[feature] for feature in kept], **fields)


def edited(record, certificate=None, **fields):
    return replace(record, certificate=replace(record.certificate, **certificate or {}), **fields)


def refusal(model, record):
    """Why the checker refuses a record, or None if it accepts it."""
    try:
        Checker(model).check(record, record.certificate)
    except Refusal as reason:
        return str(reason)
    return None
