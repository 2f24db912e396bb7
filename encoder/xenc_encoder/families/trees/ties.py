"""How close two classes' scores must be for the library to round them to a tie."""

import math

import numpy as np

from xenc_encoder.families.trees.forest import Forest
from xenc_schemas.base import Floats
from xenc_schemas.claim import Direction
from xenc_schemas.errors import UnsupportedModelError
from xenc_schemas.model import Decision

#: Past these scores a logistic is so near 1 or 0 that doubles no longer keep scores apart.
_SATURATED, _VANISHED = 32.0, -700.0


def widest_tie(decision: Decision, forest: Forest) -> float:
    """Scores further apart than this never tie."""
    unit = float(np.finfo(forest.ensemble.arithmetic).eps)
    if not decision.rounds_scores:
        return 0.0
    if decision.link == "softmax" and decision.compares_probabilities:
        return 8 * unit / decision.slope
    gap = 8 * unit * forest.magnitude  # from dividing or scaling the scores
    if decision.link == "sigmoids":  # the lower of two scores is at most the second highest
        second = np.sort(_score_ranges(forest)[1])[-2]
        gap += 8 * unit * (1 + math.exp(decision.slope * second)) / decision.slope
    return gap


def require_rare_ties(decision: Decision, forest: Forest) -> None:
    lowest, highest = decision.slope * _score_ranges(forest)
    if np.sort(highest)[-2] > _SATURATED or lowest.max() < _VANISHED:
        raise UnsupportedModelError(
            "the trees' leaves are so large that two classes' probabilities could both round to 1 "
            "or to 0, and tie; retrain with objective='multiclass', or with fewer rounds"
        )


def _score_ranges(forest: Forest) -> Floats:
    """Bounds on each output: the sums of its trees' least leaves, and of their greatest."""
    ends = forest.extremes(forest.leaves)
    ranges = []
    for output, bias in enumerate(forest.ensemble.bias):
        own = forest.weights(Direction(output, None))
        ranges.append([bias + (own * end).sum() for end in ends])
    return np.array(ranges).T
