"""Mixed points of a tree model."""

import numpy as np

from xenc_runner.core.mixing import Mixer
from xenc_runner.core.point import Point
from xenc_runner.families.trees.mixing.kernel import BLOCK, SLOTS, Mixing, add_mixed
from xenc_runner.families.trees.scorer import TreeScorer
from xenc_schemas.base import Floats, Ints, Mask


class TreeMixer(Mixer):
    def __init__(self, scorer: TreeScorer, cells: Ints, numbers: Floats) -> None:
        super().__init__(scorer, cells, numbers)
        forest = scorer.forest
        narrow = np.uint16 if len(scorer.problem.grid) < 2**16 else np.uint32
        self._mixing = Mixing(
            trees=scorer.trees,
            roots=forest.roots,
            leaves=forest.leaves,
            outputs=forest.outputs,
            columns=np.ascontiguousarray(cells.T, narrow),
            slot_of_row=np.zeros(BLOCK, narrow),
            node_of_slot=np.zeros(SLOTS, np.int64),
            value_of_slot=np.zeros(SLOTS),
        )
        self._bias = np.array(forest.ensemble.bias, dtype=float)[:, None]
        self._divisor = forest.ensemble.divisor
        self._error = (len(forest) + 2) * 2.0**-52 * forest.magnitude / self._divisor

    def estimates(self, row: Point, kept: Mask, counts: Ints) -> Floats:
        sums = self._bias.repeat(counts.sum(), axis=1)
        add_mixed(self._mixing, row.cells, kept, counts, sums)
        if self._divisor != 1:
            sums /= self._divisor
        return sums

    def error(self, row: Point) -> float:
        return self._error
