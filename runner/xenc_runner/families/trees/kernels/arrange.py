"""An order of deletion that tends to leave few features. It depends on local search alone."""

from typing import Any

from xenc_runner.families.trees.kernels import copy, entry, i64, kernel
from xenc_runner.families.trees.kernels.climb import Climber, best_cell, descend, move, place
from xenc_runner.families.trees.kernels.walk import Walk, one_row
from xenc_schemas.base import Array

BREAKS = 2**40  # the harm of a feature that must stay


@entry
def arrange_rows(climber: Climber, rows: Walk, harm: Array, first: int, work: int) -> int:
    """Reorder the rows from `first` until `work` is spent; return where that stopped."""
    for index in range(first, len(rows.row)):
        _arrange(climber, one_row(rows, index), harm)
        work -= 32 * len(rows.order[index]) * len(climber.roots)
        if work <= 0:
            return index + 1
    return len(rows.row)


@kernel
def _harm(climber: Climber, walk: Walk, targets: Array, feature: int) -> int:
    """The largest share of an atom's room that moving this feature alone would use up."""
    worst = 0
    for target in targets:
        before = climber.total[target.direction]
        score = best_cell(climber, target.direction, feature, walk.domain)[1]
        if score < target.sure:
            return BREAKS
        worst = max(worst, i64((before - score) / (before - target.sure + 1) * 2**30))
    return worst


@kernel
def _free(climber: Climber, walk: Walk, target: Any, free: Array) -> bool:
    """Let the last of these features move too, and say whether the atom seems to survive."""
    direction, feature = target.direction, free[len(free) - 1]
    cell, score = best_cell(climber, direction, feature, walk.domain)
    if score == climber.total[direction]:
        return True
    copy(climber.at[direction], walk.saved)
    move(climber, direction, feature, cell)
    if descend(climber, direction, walk.domain, free, target.sure) >= target.sure:
        return True
    place(climber, direction, walk.saved)
    return False


@kernel
def _arrange(climber: Climber, walk: Walk, harm: Array) -> None:
    """Free the least harmful feature each time. Harm tends to grow, so stale values mostly do."""
    row, targets, order = walk.row, walk.targets, walk.order
    for target in targets:
        place(climber, target.direction, row)
    for feature in order:
        harm[feature] = _harm(climber, walk, targets, feature)
    freed, checked = 0, -1
    while freed < len(order):
        best = freed
        for position in range(freed, len(order)):
            best = position if harm[order[position]] < harm[order[best]] else best
        feature = order[best]
        if harm[feature] == BREAKS:
            break
        if feature != checked:
            harm[feature], checked = _harm(climber, walk, targets, feature), feature
            continue
        for position in range(best, freed, -1):
            order[position] = order[position - 1]
        order[freed] = feature
        for target in targets:
            if harm[feature] != BREAKS and not _free(climber, walk, target, order[: freed + 1]):
                harm[feature] = BREAKS
        if harm[feature] != BREAKS:
            freed += 1
            continue
        for target in targets:
            move(climber, target.direction, feature, row[feature])
