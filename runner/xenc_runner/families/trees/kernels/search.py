"""Depth-first branch and bound for a point that breaks a target, or for the least score.

A point that is certain to break the target is reported at once. Between that and a score that is
certain to meet it, only the caller can judge. The search then narrows to a region of equal score,
reports one of its points as a near miss, and can go on afterwards.

Rounds of annealing take turns with the branching. A witness only ever saves work.
"""

from typing import Any

from xenc_runner.families.trees.kernels.annealing import anneal, schedule_annealing
from xenc_runner.families.trees.kernels.bound import (
    chosen_score,
    features_collect,
    flag_edges,
    move_prices,
    place_chosen_cells,
    rounded_up,
    start_ascent,
    trees_pay,
    update_direction,
)
from xenc_runner.families.trees.kernels.branching import (
    allow_side,
    branch_above_inexact_leaf,
    choose_branch,
    has_room,
    rule_out_cells,
)
from xenc_runner.families.trees.kernels.compiling import copy, entry, kernel
from xenc_runner.families.trees.kernels.evaluation import remainder_at
from xenc_runner.families.trees.kernels.layout import (
    INEXACT_BITS,
    INFINITY,
    LocalSearch,
    Objectives,
    Search,
)
from xenc_runner.families.trees.kernels.local_search import is_witness, place
from xenc_runner.families.trees.kernels.nesting import find_nestings
from xenc_runner.families.trees.kernels.restrict import restrict, restrict_model
from xenc_schemas.base import Array

# Why the search came back.
EXHAUSTED = 0  # every level is closed
FOUND = 1  # `search.best` is a witness
NEAR_MISS = 2  # `search.point` may be one
PAUSED = 3  # the work is spent
FULL = 4  # the stack or the log must grow

UNBOUNDED, FIRST_SIDE, SECOND_SIDE, DONE = range(4)  # a level's stage: what is next for it
CLOSED, SHORT, TIED, TIED_EXACTLY = range(4)  # how an ascent ended; see `_ascend`

# The ascent of the bound. A step is `stride` times Polyak's, aimed past the limit by OVERSHOOT.
ROOT_PATIENCE, CHILD_PATIENCE, MOST_STEPS = 3, 2, 24
STRIDE_DECAY, OVERSHOOT = 0.7, 0.3
# Children take shorter steps if an ascent ended lower than it began, lest the prices run away.
SHORTER, LONGER = 0.95, 1.03


@entry
def advance(
    search: Search,
    local: LocalSearch,
    target: Array,
    box: Array,
    start: Array,
    minimising: bool,
    work: int,
) -> int:
    """Begin on `target[0]`, or go on if `target` is empty. Return after about this much work.

    `start` is any point of the box. With `minimising`, the least score is sought.
    """
    search.work[0] = 0
    if len(target):
        copy(box, search.scratch.allowed)
        place(local, target[0].objective, start)
        begin(search, local, target[0], minimising)
    outcome = run(search, local.objectives, work)
    search.annealer.state.next_round -= search.work[0]  # the next call counts from 0 again
    return outcome


@kernel
def begin(search: Search, local: LocalSearch, target: Any, minimising: bool) -> None:
    """Start on the box in `scratch.allowed`. The local search's point must be in that box."""
    state, objective = search.state, target.objective
    state.objective, state.holds_from = objective, target.holds_from
    state.witness_below, state.likely_below = target.witness_below, target.likely_below
    state.minimising, state.limit = minimising, target.holds_from
    state.depth = state.found = state.log_length = 0
    state.lowest_seen = state.best_units = INFINITY
    restrict_model(search, local.objectives, objective, search.stack.levels[0])
    if len(search.log) == 0:
        find_nestings(search, search.stack.levels[0])
    copy(local.points[objective], search.best)
    if minimising:
        _examine(search, local.objectives, local.scores[objective], local.points[objective])
    schedule_annealing(search)


@kernel
def run(search: Search, objectives: Objectives, until: int) -> int:
    """Go on until there is something to report, or the count of work reaches `until`."""
    state, levels = search.state, search.stack.levels
    while state.depth >= 0 and not state.found:
        level = levels[state.depth]
        if level.stage == DONE:
            state.depth -= 1
        elif search.work[0] >= until and level.stage != UNBOUNDED:
            return PAUSED
        elif not has_room(search, level):
            return FULL
        elif level.stage == UNBOUNDED:
            if _bound_level(search, objectives, level):
                return NEAR_MISS
        elif search.work[0] >= search.annealer.state.next_round and len(search.log) == 0:
            aim = min(state.limit, state.lowest_seen)
            score = anneal(search, aim)
            if score < aim:
                _examine(search, objectives, score, search.annealer.candidate)
        else:
            side = level.branch_side ^ (level.stage == SECOND_SIDE)
            level.stage += 1
            if allow_side(search, level, side):
                state.depth += 1
                restrict(search, level, levels[state.depth])
    if state.found:
        state.found = False
        return FOUND
    return EXHAUSTED


@kernel
def _examine(search: Search, objectives: Objectives, score: int, point: Array) -> None:
    """Keep a point if it is a witness or, while minimising, if its exact score is the least yet."""
    state = search.state
    state.lowest_seen = min(state.lowest_seen, score)
    if is_witness(objectives, state, score, point):
        state.found = True
        copy(point, search.best)
    elif state.minimising:
        remainder, bits = (
            remainder_at(objectives, state.objective, point),
            objectives.fraction_bits[0],
        )
        units, fraction = score + (remainder >> bits), remainder & ((1 << bits) - 1)
        if units < state.best_units or (
            units == state.best_units and fraction < state.best_fraction
        ):
            state.best_units, state.best_fraction = units, fraction
            state.limit = units + (fraction > 0)
            copy(point, search.best)


@kernel
def _bound_level(search: Search, objectives: Objectives, level: Any) -> bool:
    """Close a new level or choose its branch. True if it is closed around a near miss."""
    state, level.stage = search.state, DONE
    if level.nodes == 1:
        if level.constant < state.limit:
            _examine(search, objectives, level.constant, search.point)
        near_miss = level.constant < state.limit
    else:
        ending, bound = _ascend(search, objectives, level)
        near_miss = ending == TIED_EXACTLY
        if ending in (SHORT, TIED) and not state.found:
            gap = rounded_up(level, state.limit) - level.step + 1 - bound
            if len(search.log) or rule_out_cells(search, level, gap):
                level.stage = FIRST_SIDE
                choose_branch(search, level)
                if ending == TIED:
                    branch_above_inexact_leaf(search, level)
    if len(search.log):
        log_level(search, level)
        return False
    return near_miss and not (state.found or state.minimising)


@kernel
def _ascend(search: Search, objectives: Objectives, level: Any) -> tuple[int, int]:
    """Raise the bound by Polyak steps until it stalls. Return how that ended, and the bound.

    CLOSED: the bound reached the limit. SHORT: it did not. TIED: the chosen cells are under the
    limit, yet no witness. TIED_EXACTLY: also, no point of the level has a lower exact score.
    """
    state = search.state
    patience = CHILD_PATIENCE if state.depth else ROOT_PATIENCE
    highest, first_gap, stride = -INFINITY, 0, level.stride
    first_bound = 0
    start_ascent(search, level)
    for step in range(MOST_STEPS + 1):
        search.work[0] += (
            level.nodes + level.cells // 2 + level.runs // 2 + level.nestings // 2 + 20
        )
        bound = level.constant + trees_pay(search, level) - features_collect(search, level)
        if rounded_up(level, bound) >= state.limit:
            return CLOSED, bound
        flag_edges(search, level)
        norm = update_direction(search, level)
        score, coarse, bits = chosen_score(search, level)
        if score < state.limit:
            place_chosen_cells(search, level)
            _examine(search, objectives, score, search.point)
            if rounded_up(level, bound) >= state.limit:
                return CLOSED, bound
        if score < state.limit:
            is_least = rounded_up(level, bound) >= score and bits & INEXACT_BITS == 0
            if is_least and (state.exact_atom or state.minimising):
                return TIED_EXACTLY, bound
            if state.found or rounded_up(level, bound) >= coarse or step == MOST_STEPS:
                return TIED, bound
        elif coarse < state.limit:  # the fractions of a vote matter here, so count them from now on
            level.step = 1
            break
        if bound <= highest:  # the limit may be out of reach, so shorten the steps, then branch
            stride *= STRIDE_DECAY
            patience -= 1
        if norm == 0 or patience == 0 or step == MOST_STEPS:
            break
        gap = rounded_up(level, state.limit) - level.step // 2 - bound
        first_bound = first_bound if step else bound
        highest, first_gap = max(highest, bound), first_gap if step else gap
        move_prices(search, level, stride * max(gap + OVERSHOOT * first_gap, 0) / norm)
    level.stride = min(level.stride * (SHORTER if bound < first_bound else LONGER), 1.0)
    return SHORT, bound


@kernel
def log_level(search: Search, level: Any) -> None:
    """Add a level's branch to the log, or its prices if it is closed."""
    stack, log, state = search.stack, search.log, search.state
    head, end = state.log_length, state.log_length + 2
    log[head + 1] = 0
    if level.stage == FIRST_SIDE:
        log[head] = 2 * stack.tests[level.first_test + level.branch_test].origin + level.branch_side
    else:
        for edge in range(2, 2 * level.nodes):
            price = stack.price[2 * level.first_node + edge]
            if price > 0:
                log[end] = 2 * stack.nodes[level.first_node + (edge >> 1)].origin + (edge & 1)
                log[end + 1] = price
                end += 2
        log[head] = (head - end) >> 1
    state.log_length = end
