"""Trees over joint features as nested tuples, which are easy to build, and their ensemble."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from xenc_schemas.model import Ensemble, Test

#: A joint feature, and a bit for each of its cells that goes right.
CellTest: TypeAlias = tuple[int, int]
#: A leaf's value, or a test with the trees to its left and its right.
Tree: TypeAlias = "float | tuple[CellTest, Tree, Tree]"


class Output(NamedTuple):
    """A sum of trees. Their leaves count in units of `2**exponent`."""

    trees: Sequence[Tree]
    exponent: int = 0


def split(test: CellTest, left: Tree, right: Tree) -> Tree:
    """A split, or one leaf in place of two equal ones."""
    if not isinstance(left, tuple) and left == right:
        return left
    return test, left, right


def by_cell(feature: int, cells: Sequence[int], subtree: Callable[[int], Tree]) -> Tree:
    """A balanced tree that tells some ascending cells of a feature apart."""
    if len(cells) == 1:
        return subtree(cells[0])
    middle = len(cells) // 2
    test = feature, (2 << cells[-1]) - (1 << cells[middle])
    lower, upper = cells[:middle], cells[middle:]
    return split(test, by_cell(feature, lower, subtree), by_cell(feature, upper, subtree))


def restricted(tree: Tree, allowed: Sequence[int]) -> Tree:
    """The same tree over some cells, without the splits that they decide."""
    while isinstance(tree, tuple):
        test, left, right = tree
        feature, cells = test
        going_right = allowed[feature] & cells
        if going_right and going_right != allowed[feature]:
            return split(test, restricted(left, allowed), restricted(right, allowed))
        tree = right if going_right else left
    return tree


def least_leaf(tree: Tree) -> int:
    """The least leaf of a tree of whole numbers."""
    return min(map(least_leaf, tree[1:])) if isinstance(tree, tuple) else int(tree)


def cells_in(mask: int) -> Iterator[int]:
    return (cell for cell in range(mask.bit_length()) if mask >> cell & 1)


def runs_in(mask: int) -> list[int]:
    """The start and end of each run of cells."""
    edges, runs = mask ^ (mask << 1), []
    while edges:
        lowest = edges & -edges
        runs.append(lowest.bit_length() - 1)
        edges ^= lowest
    return runs


def ensemble_of(outputs: Sequence[Output], divisor: int = 1) -> Ensemble:
    """The trees as a record. Its tests are sorted by feature, and then by their bits."""
    tests: list[CellTest] = []
    left: list[int] = []
    right: list[int] = []
    leaves: list[float] = []

    def add(tree: Tree, unit: float) -> int:
        if not isinstance(tree, tuple):
            leaves.append(tree * unit)
            return -len(leaves)
        node = len(tests)
        tests.append(tree[0])
        left.append(0)
        right.append(0)
        left[node] = add(tree[1], unit)
        right[node] = add(tree[2], unit)
        return node

    roots, owners = [], []
    for position, output in enumerate(outputs):
        for tree in output.trees:
            roots.append(add(tree, math.ldexp(1, output.exponent)))
            owners.append(position)
    numbers = {test: number for number, test in enumerate(sorted(set(tests)))}
    return Ensemble(
        bias=[0.0] * len(outputs),
        arithmetic="float64",
        tests=[Test(feature, runs_in(mask)) for feature, mask in numbers],
        roots=roots,
        outputs=owners,
        splits=[numbers[test] for test in tests],
        left=left,
        right=right,
        leaves=leaves,
        divisor=divisor,
    )
