"""What the search for a goal keeps beside the levels of the branch and bound.

A goal has several conditions, each of which holds a score under a limit, and caps on sums of costs
by cell. The levels have the trees of all the conditions.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from xenc_runner.families.trees.kernels.layout import Objectives, Search, record_type
from xenc_runner.families.trees.kernels.structs import Struct
from xenc_schemas.base import Array

#: The bound mixes the conditions' scores by whole weights that add up to at most this power of two.
WEIGHT_BITS = 10

GOAL_STATE = np.dtype(
    [
        *record_type("i8", "leaves_logged", "most_charge", "levels_bounded"),
        ("cheapest_offered", "f8"),  # under the first cap, of all points reported so far
    ]
)


@dataclass(frozen=True, eq=False)
class GoalSearch(Struct):
    """`objectives` has one objective, with a summand for each tree of any condition."""

    search: Search
    objectives: Objectives
    state: Any
    # The goal.
    parts: Array  # by summand and condition: the SUMMAND that the tree adds to that score
    limits: Array  # by condition: the least score that is certain to miss it
    costs: Array  # by cap and cell of the whole model
    most: Array  # by cap
    # By level. With one condition, `values` is the stack's own array.
    values: Array  # by edge and condition: the leaf's value, or 0 above a split
    constants: Array  # by depth and condition: the sum of the trees that the box decides
    weights: Array  # by depth and condition: its share in the bound
    rates: Array  # by depth and cap: its multiplier, in units of score for each unit of cost
    settled: Array  # by depth and cap: the cost of the features that have dropped out
    # For the level that was last worked on.
    least_cost: Array  # by cap and feature: that of its cheapest cell
    extra_cost: Array  # by cap and cell: its cost above that
    spare_cost: Array  # by cap: what is left once each feature has paid its least
    rate_direction: Array  # by cap: the way in which its multiplier is moving
    room: Array  # by condition: the most that the open trees may add
    excess: Array  # by condition: how far the cheapest paths are over that
    whole_weights: Array  # by condition
    weight_log: Array  # by leaf of the proof: the weights, then the rates
