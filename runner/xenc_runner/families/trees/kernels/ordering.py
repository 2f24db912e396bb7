"""An order of deletion that tends to leave few features. It depends on local search alone.

The feature that does least harm is freed each time. Harm tends to grow as more are freed, so a
feature's is worked out again only when it seems to be the least.
"""

from typing import Any

import numpy as np

from xenc_runner.families.trees.kernels.compiling import copy, entry, i64, kernel
from xenc_runner.families.trees.kernels.layout import LocalSearch, record_type
from xenc_runner.families.trees.kernels.local_search import (
    best_cell,
    descend,
    move,
    move_along_profile,
    place,
)
from xenc_schemas.base import Array

WHOLE_ROOM = 2**30  # the harm of using up all the room that a target has left
MUST_STAY = 2**40  # the harm of a feature that cannot be freed

#: The first `freed` features of the current row's order are settled. `fresh` is the feature whose
#: harm was last worked out, and `work` is what the row has cost.
ORDERING = np.dtype(record_type("i8", "row", "started", "freed", "fresh", "work"))


@entry
def order_features(
    local: LocalSearch,
    domain: Array,
    rows: Array,
    targets: Array,
    orders: Array,
    harm: Array,
    progress: Array,
    row_work: int,
    slice_work: int,
) -> bool:
    """Rearrange each row's order. False if `slice_work` ran out first; then call it again.

    Once a row has cost `row_work`, the rest of its features go by their last known harm.
    """
    own = progress[0]
    while own.row < len(rows):
        if slice_work <= 0:
            return False
        row, order, row_targets = rows[own.row], orders[own.row], targets[own.row]
        local.work[0] = len(order)
        if not own.started:
            for target in row_targets:
                place(local, target.objective, row)
            for feature in order:
                harm[feature] = _harm(local, domain, row_targets, feature)
            own.started, own.freed, own.fresh, own.work = True, 0, -1, 0
        elif not _free_next(local, domain, row, row_targets, order, harm, own, own.work < row_work):
            own.row, own.started = own.row + 1, False
        own.work += local.work[0]
        slice_work -= local.work[0]
    return True


@kernel
def _harm(local: LocalSearch, domain: Array, targets: Array, feature: int) -> int:
    """The largest share of a target's room that moving this feature alone would use up."""
    worst = 0
    for target in targets:
        before = local.scores[target.objective]
        score = best_cell(local, target.objective, feature, domain)[1]
        if score < target.likely_below:
            return MUST_STAY
        room = before - target.likely_below + 1
        worst = max(worst, i64((before - score) / room * WHOLE_ROOM))
    return worst


@kernel
def _free_next(
    local: LocalSearch,
    domain: Array,
    row: Array,
    targets: Array,
    order: Array,
    harm: Array,
    progress: Any,
    may_search: bool,
) -> bool:
    """One step toward freeing the least harmful feature. False if none can be freed."""
    freed, best = progress.freed, progress.freed
    for position in range(freed, len(order)):
        if harm[order[position]] < harm[order[best]]:
            best = position
    if freed == len(order) or harm[order[best]] == MUST_STAY:
        return False
    feature = order[best]
    if may_search and feature != progress.fresh:
        harm[feature], progress.fresh = _harm(local, domain, targets, feature), feature
        return True
    for position in range(best, freed, -1):
        order[position] = order[position - 1]
    order[freed] = feature
    for target in targets:
        if may_search and not _survives(local, domain, target, order[: freed + 1]):
            harm[feature] = MUST_STAY
            for other in targets:
                move(local, other.objective, feature, row[feature])
            return True
    progress.freed += 1
    return True


@kernel
def _survives(local: LocalSearch, domain: Array, target: Any, free: Array) -> bool:
    """Let the last of these features move too, and say whether the target still seems to hold."""
    objective, feature = target.objective, free[len(free) - 1]
    cell, score = best_cell(local, objective, feature, domain)
    if score == local.scores[objective]:
        return True
    copy(local.points[objective], local.saved_point)
    move_along_profile(local, objective, feature, cell)
    if descend(local, objective, domain, free, target.likely_below) >= target.likely_below:
        return True
    place(local, objective, local.saved_point)
    return False
