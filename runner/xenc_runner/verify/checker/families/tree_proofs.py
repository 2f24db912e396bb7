"""Checks a proof by branching that an atom holds over a box of a tree ensemble.

A box is given as each feature's cells. Scores and prices are whole numbers of the ensemble's units.
"""

import math
import struct
import zlib
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate, islice
from typing import NamedTuple

from xenc_runner.verify.checker.families.tree_scores import Trees
from xenc_runner.verify.checker.semantics import Undecided, require, run_of_cells
from xenc_schemas.certificate import Proof, Refutation
from xenc_schemas.claim import Atom, Direction

MOST_STEPS, MOST_MULTIPLIERS, MOST_SHIFT = 2_000_000, 30_000_000, 4096
ROOT = -1
_GAP_BYTES, _PRICE_BYTES = 4, 2

#: A split's left edge, the edge that leads to it, its test, its feature and the cells going right.
SplitEdges = tuple[int, int, int, int, int]


class EdgeForest(NamedTuple):
    """A score as a sum over edges. Split `s` has the edges `2s` (left) and `2s + 1` (right).

    `splits` are in pre-order. Every tree hangs from the edge ROOT, and a point's score is the sum
    of the `values` of ROOT and of the other edges that it takes.
    """

    splits: list[SplitEdges]
    values: dict[int, int]


def check_proof(trees: Trees, box: list[int], atom: Atom, proof: Proof) -> None:
    """The branches split the box without remainder, and the atom must hold at each leaf."""
    prices = prices_of(proof, proof.grain + trees.bits)
    whole, needed = forest_for(trees, atom, pure=proof.pure)
    pending = [(whole, box)]
    for step in proof.steps:
        require(pending, "a proof has steps after its last leaf")
        forest, cells = pending.pop()
        forest = restricted(forest, cells)
        if step >= 0:
            first, second = _branches(trees, cells, step)
            pending += [(forest, second), (forest, first)]
        elif not _reaches(trees, forest, cells, dict(islice(prices, -step - 1)), needed):
            require(not forest.splits, "a bound in the proof does not reach the threshold")
            _replay(trees, cells, atom)
    require(not pending, "a branch of the proof is missing")


def forest_for(trees: Trees, atom: Atom, *, pure: bool) -> tuple[EdgeForest, int]:
    """A forest, and the score from which the atom holds despite rounding."""
    needed, charge = trees.least_safe(atom), 0
    if pure:  # the leaves that can round pay the allowance, and the threshold does not
        charge = max(needed - trees.least_safe(atom, pure=True), 0)
    return _whole_forest(trees, atom.direction, charge), needed - charge


def _branches(trees: Trees, cells: list[int], step: int) -> tuple[list[int], list[int]]:
    """The two parts of a box, in the order that the proof takes them."""
    test, right_first = divmod(step, 2)
    feature = trees.ensemble.tests[test].feature
    left, right = list(cells), list(cells)
    left[feature] &= ~trees.right_cells[test]
    right[feature] &= trees.right_cells[test]
    require(left[feature] and right[feature], "a proof branches on a test that is already decided")
    return (right, left) if right_first else (left, right)


def prices_of(proof: Proof | Refutation, shift: int) -> Iterator[tuple[int, int]]:
    """Edges and their prices. Prices are stored unsigned, so none can be negative."""
    count = sum(-step - 1 for step in proof.steps if step < 0)
    require(len(proof.steps) <= MOST_STEPS and count <= MOST_MULTIPLIERS, "a proof is too large")
    require(0 <= shift <= MOST_SHIFT, "a proof's grain is out of range")
    size, stream = count * (_GAP_BYTES + _PRICE_BYTES), zlib.decompressobj()
    planes = stream.decompress(proof.multipliers, size + 1)
    fits = len(planes) == size and stream.eof and not stream.unused_data
    require(fits, "the multipliers do not fit the steps")
    gaps = struct.iter_unpack("<i", _interleaved(planes[: count * _GAP_BYTES], _GAP_BYTES))
    prices = struct.iter_unpack("<H", _interleaved(planes[count * _GAP_BYTES :], _PRICE_BYTES))
    edges = accumulate(gap for (gap,) in gaps)
    return zip(edges, (price << shift for (price,) in prices), strict=True)


def _interleaved(planes: bytes, width: int) -> bytearray:
    """Numbers of `width` bytes each, from all their first bytes, then all their second, ..."""
    numbers, count = bytearray(len(planes)), len(planes) // width
    for byte in range(width):
        numbers[byte::width] = planes[byte * count : (byte + 1) * count]
    return numbers


@lru_cache(maxsize=32)
def _whole_forest(trees: Trees, direction: Direction, charge: int) -> EdgeForest:
    """The score along a direction, with each leaf that is not pure lowered by `charge`."""
    ensemble = trees.ensemble
    splits: list[SplitEdges] = []
    values = {ROOT: sum(sign * trees.bias_units[k] for k, sign in direction.terms())}
    for root, first_output in zip(ensemble.roots, ensemble.outputs, strict=True):
        own_outputs = range(first_output, first_output + ensemble.width)
        columns = [(k - first_output, sign) for k, sign in direction.terms() if k in own_outputs]
        if not columns:
            continue
        pending = [(root, ROOT)]
        while pending:
            node, above = pending.pop()
            if node >= 0:
                test, left, right = ensemble.splits[node], 2 * node, 2 * node + 1
                feature = ensemble.tests[test].feature
                splits.append((left, above, test, feature, trees.right_cells[test]))
                values[left] = values[right] = 0
                pending += [(ensemble.right[node], right), (ensemble.left[node], left)]
                continue
            leaf = -node - 1
            for column, sign in columns:
                values[above] += sign * trees.leaf_units[leaf * trees.width + column]
            if charge and not trees.is_pure(leaf):
                values[above] -= charge
    return EdgeForest(splits, values)


def restricted(forest: EdgeForest, cells: list[int]) -> EdgeForest:
    """The same scores over the box, without the splits that it decides or cannot reach."""
    splits: list[SplitEdges] = []
    before, values = forest.values, {ROOT: forest.values[ROOT]}
    merged_into = {ROOT: ROOT}  # for each edge that the box reaches, the one that now stands for it
    for left, above, test, feature, right_cells in forest.splits:
        if above not in merged_into:
            continue
        right, parent = left + 1, merged_into[above]
        going_right = cells[feature] & right_cells
        if going_right and going_right != cells[feature]:
            splits.append((left, parent, test, feature, right_cells))
            merged_into[left], merged_into[right] = left, right
            values[left], values[right] = before[left], before[right]
        else:
            taken = right if going_right else left
            merged_into[taken] = parent
            values[parent] += before[taken]
    return EdgeForest(splits, values)


def _reaches(
    trees: Trees, forest: EdgeForest, cells: list[int], prices: dict[int, int], needed: int
) -> bool:
    """Whether the bound is enough, on the leaves as they are or taken down to whole numbers."""
    bound = _bound(trees, forest, cells, prices)
    if bound >= needed or _next_possible(forest, bound) >= needed:
        return True
    lowered = taken_down(trees, forest)
    return _next_possible(lowered, _bound(trees, lowered, cells, prices)) >= needed


def taken_down(trees: Trees, forest: EdgeForest) -> EdgeForest:
    """The forest with the leaves of its open trees taken down to whole numbers."""
    one = 1 << trees.bits
    floors = {edge: value - value % one for edge, value in forest.values.items() if edge != ROOT}
    return EdgeForest(forest.splits, forest.values | floors)


def _bound(trees: Trees, forest: EdgeForest, cells: list[int], prices: dict[int, int]) -> int:
    """What the trees' cheapest paths pay, less the most that the features can collect."""
    total, extra = paid(forest, prices)
    return total - _most_extra(trees, cells, extra)


def paid(forest: EdgeForest, prices: dict[int, int]) -> tuple[int, dict[int, int]]:
    """What the cheapest paths pay, less what every point collects, and each test's `extra`.

    A cell collects the price of each edge that it agrees with: every left edge's, and for a test
    that sends it right, the `extra` of the right edges over the left.
    """
    cheapest = dict(forest.values)
    collected = 0
    extra: dict[int, int] = defaultdict(int)
    for left, above, test, _, _ in reversed(forest.splits):
        left_price, right_price = prices.get(left, 0), prices.get(left + 1, 0)
        cheapest[above] += min(cheapest[left] + left_price, cheapest[left + 1] + right_price)
        if left_price or right_price:
            collected += left_price
            extra[test] += right_price - left_price
    return cheapest[ROOT] - collected, extra


def _most_extra(trees: Trees, cells: list[int], extra: dict[int, int]) -> int:
    """The sum, over features, of the most that one allowed cell collects by going right."""
    # By feature: how the amount changes at each cell, going up from the first.
    changes: dict[int, dict[int, int]] = defaultdict(lambda: defaultdict(int, {0: 0}))
    for number, amount in extra.items():
        test = trees.ensemble.tests[number]
        for start, end in zip(test.right[::2], test.right[1::2], strict=True):
            changes[test.feature][start] += amount
            changes[test.feature][end] -= amount
    total = 0
    for feature, own in changes.items():
        starts = sorted(own)
        ends = [*starts[1:], max(starts[-1], cells[feature].bit_length())]
        amounts = accumulate(own[start] for start in starts)
        total += max(
            amount
            for amount, start, end in zip(amounts, starts, ends, strict=True)
            if cells[feature] & run_of_cells(start, end)
        )
    return total


def _lattice(forest: EdgeForest) -> tuple[int, int]:
    """One score, that of the leftmost paths, and a step of which any two differ by a multiple."""
    leftmost, step = dict(forest.values), 0
    for left, above, *_ in reversed(forest.splits):
        step = math.gcd(step, leftmost[left] - leftmost[left + 1])
        leftmost[above] += leftmost[left]
    return leftmost[ROOT], step


def _next_possible(forest: EdgeForest, bound: int) -> int:
    """A bound, raised to the next number that could be a score."""
    score, step = _lattice(forest)
    return bound + (score - bound) % step if step else score


def last_possible_below(forest: EdgeForest, limit: int) -> int | None:
    """No score under the limit is greater than this. None says that there is no such score."""
    score, step = _lattice(forest)
    if step == 0:
        return score if score < limit else None
    return limit - 1 - (limit - 1 - score) % step


def _replay(trees: Trees, cells: list[int], atom: Atom) -> None:
    """Judge, by the library's own additions, a box in which the atom's trees are constant."""
    lowest_cells = [own & -own for own in cells]
    scores = trees.scores(lowest_cells)
    require(trees.meets(atom, scores), "a point that the reason covers breaks the claim")
    plus, minus = atom.direction
    if atom.library and plus is not None and minus is not None:
        # Whether two probabilities this close tie depends on the other classes, which may vary.
        lead = abs(scores.library[plus] - scores.library[minus])
        shared = trees.decision.compares_probabilities and trees.decision.link == "softmax"
        if shared and 0 < lead <= trees.tie_gap:
            raise Undecided("two classes' probabilities may tie")
