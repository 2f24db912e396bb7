"""Checks that an atom holds over a box: by a branch tree, or at a linear model's worst corner."""

import math
import sys
import zlib
from array import array
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from itertools import accumulate, islice

from xenc_runner.verify.checker.semantics import Refusal, Span, Trees, require
from xenc_schemas.certificate import Proof
from xenc_schemas.claim import Atom, Direction
from xenc_schemas.model import Linear, Model

ROOT = -1
MOST_STEPS, MOST_MULTIPLIERS = 2_000_000, 30_000_000
# Splits in pre-order as (left edge, edge above, test, feature, right cells), and edges' values.
# Split s has edges 2s and 2s + 1. Roots hang from ROOT, whose value is the constant.
Forest = tuple[list[tuple[int, int, int, int, int]], dict[int, int]]


class Undecided(Refusal):
    """The proof may be true, but replaying two classes cannot show it."""


def linear_least(model: Model, linear: Linear, box: list[Span], direction: Direction) -> Fraction:
    def along(values: list[float]) -> Fraction:
        return sum((sign * Fraction(values[k]) for k, sign in direction.terms()), Fraction(0))

    total, first = along(linear.bias), 0
    for feature, weights, span in zip(model.features, linear.weights, box, strict=True):
        weight = along(weights)
        product = (
            weight * Fraction(span.low if weight > 0 else span.high)
            if weight and span.cells & 1
            else 0
        )
        options = [
            (0 if cell else product)
            + (along(linear.constants[first + cell]) if linear.constants else 0)
            for cell in range(feature.cell_count)
            if span.cells >> cell & 1
        ]
        total, first = total + min(options), first + feature.cell_count
    return total


@lru_cache(maxsize=32)
def _whole_forest(trees: Trees, direction: Direction, charge: int) -> Forest:
    """Each impure leaf is lowered by `charge`."""
    ensemble, splits = trees.ensemble, []
    values = {
        ROOT: sum(sign * trees.leaves[len(trees.values) + k] for k, sign in direction.terms())
    }
    for root, first in zip(ensemble.roots, ensemble.outputs, strict=True):
        terms = [
            (k - first, sign) for k, sign in direction.terms() if 0 <= k - first < ensemble.width
        ]
        stack = [(root, ROOT)] * bool(terms)
        while stack:
            node, above = stack.pop()
            if node < 0:
                values[above] += sum(
                    sign * trees.leaves[~node * trees.width + k] for k, sign in terms
                )
                values[above] -= charge if charge and not trees.is_pure(~node) else 0
                continue
            test = ensemble.splits[node]
            splits.append((2 * node, above, test, ensemble.tests[test].feature, trees.right[test]))
            values[2 * node] = values[2 * node + 1] = 0
            stack += [(ensemble.right[node], 2 * node + 1), (ensemble.left[node], 2 * node)]
    return splits, values


def _restricted(forest: Forest, cells: list[int]) -> Forest:
    """The same scores over the box, without the splits that it decides."""
    splits, old, values, hangs_on = [], forest[1], {ROOT: forest[1][ROOT]}, {ROOT: ROOT}
    for edge, above, test, feature, right in forest[0]:
        if above in hangs_on:
            going_right = cells[feature] & right
            if going_right and going_right != cells[feature]:
                splits.append((edge, hangs_on[above], test, feature, right))
                hangs_on[edge], hangs_on[edge + 1] = edge, edge + 1
                values[edge], values[edge + 1] = old[edge], old[edge + 1]
            else:
                taken = edge + 1 if going_right else edge
                hangs_on[taken] = hangs_on[above]
                values[hangs_on[above]] += old[taken]
    return splits, values


def _bound(trees: Trees, forest: Forest, cells: list[int], prices: dict[int, int]) -> int:
    """What the trees' cheapest paths pay, less the most that the features can collect."""
    below, price, pull = dict(forest[1]), prices.get, defaultdict[int, int](int)
    for edge, above, test, _, _ in reversed(forest[0]):
        left, right = price(edge, 0), price(edge + 1, 0)
        below[above] += min(below[edge] + left, below[edge + 1] + right)
        if left or right:
            below[ROOT] -= left  # every cell collects it; one that goes right swaps it for `right`
            pull[test] += right - left
    changes: dict[int, dict[int, int]] = defaultdict(lambda: defaultdict(int, {0: 0}))
    for test, amount in pull.items():
        own = changes[trees.ensemble.tests[test].feature]
        for cell in trees.ensemble.tests[test].right:
            own[cell], amount = own[cell] + amount, -amount
    for feature, own in changes.items():
        starts = sorted(own)
        ends = [*starts[1:], starts[-1] + cells[feature].bit_length()]
        stretches = zip(accumulate(map(own.__getitem__, starts)), starts, ends, strict=True)
        below[ROOT] -= max(
            amount for amount, a, b in stretches if cells[feature] & (1 << b) - (1 << a)
        )
    return below[ROOT]


def _rounded_up(forest: Forest, bound: int) -> int:
    """The least number from `bound` on that differs from one score as the others can."""
    leftmost, step = dict(forest[1]), 0
    for edge, above, *_ in reversed(forest[0]):
        step = math.gcd(step, leftmost[edge] - leftmost[edge + 1])
        leftmost[above] += leftmost[edge]
    return bound + (leftmost[ROOT] - bound) % step if step else leftmost[ROOT]


def _closed(
    trees: Trees, forest: Forest, cells: list[int], prices: dict[int, int], needed: int
) -> bool:
    """Whether the bound is enough, on the leaves as they are or taken down to whole numbers."""
    bound = _bound(trees, forest, cells, prices)
    if bound >= needed or _rounded_up(forest, bound) >= needed:
        return True
    floors = {edge: value >> trees.bits << trees.bits for edge, value in forest[1].items()}
    whole = forest[0], floors | {ROOT: forest[1][ROOT]}
    return _rounded_up(whole, _bound(trees, whole, cells, prices)) >= needed


def _multipliers(proof: Proof, shift: int) -> Iterator[tuple[int, int]]:
    """Edges and their prices. Prices are unsigned, so none can be negative."""
    count = sum(~step for step in proof.steps if step < 0)
    require(len(proof.steps) <= MOST_STEPS and count <= MOST_MULTIPLIERS, "a proof is too large")
    require(0 <= shift <= 4096, "a proof's grain is out of range")
    stream = zlib.decompressobj()
    planes = stream.decompress(proof.multipliers, 6 * count + 1)
    require(
        len(planes) == 6 * count and stream.eof and not stream.unused_data,
        "the multipliers do not fit the steps",
    )
    gaps, prices = array("i", bytes(4 * count)), array("H", bytes(2 * count))
    for numbers, first in ((gaps, 0), (prices, 4)):
        for byte in range(numbers.itemsize):
            place = byte if sys.byteorder == "little" else numbers.itemsize - 1 - byte
            memoryview(numbers).cast("B")[place :: numbers.itemsize] = planes[
                (first + byte) * count : (first + byte + 1) * count
            ]
    return zip(accumulate(gaps), (price << shift for price in prices), strict=True)


def _replay(trees: Trees, cells: list[int], atom: Atom) -> None:
    """Judge a box in which every tree that bears on the atom is constant."""
    exact, library = trees.scores([*map(Span, cells)])
    require(trees.meets(atom, exact, library), "a point that the reason covers breaks the claim")
    plus, minus = atom.direction
    if atom.library and plus is not None and minus is not None:
        lead = abs(library[plus] - library[minus])
        if 0 < lead <= trees.ties:
            raise Undecided("two classes' probabilities may tie")


def check_tree(trees: Trees, box: list[Span], atom: Atom, proof: Proof) -> None:
    """The branches split the box without remainder, and each leaf must be closed."""
    multipliers = _multipliers(proof, proof.grain + trees.bits)
    needed = trees.least_safe(atom)
    charge = max(needed - trees.least_safe(atom, pure=True), 0) if proof.pure else 0
    needed -= charge
    pending = [(_whole_forest(trees, atom.direction, charge), [span.cells for span in box])]
    for step in proof.steps:
        require(pending, "a proof has steps after its last leaf")
        forest, cells = pending.pop()
        forest = _restricted(forest, cells)
        if step >= 0:
            feature, right = trees.ensemble.tests[step >> 1].feature, trees.right[step >> 1]
            for side in (~right, right) if step & 1 else (right, ~right):
                require(cells[feature] & side, "a proof branches on a test that is already decided")
                pending.append(
                    (forest, [*cells[:feature], cells[feature] & side, *cells[feature + 1 :]])
                )
            continue
        if not _closed(trees, forest, cells, dict(islice(multipliers, ~step)), needed):
            require(not forest[0], "a bound in the proof does not reach the threshold")
            _replay(trees, cells, atom)
    require(not pending, "a branch of the proof is missing")
