"""What to salvage from a guessed deletion whose proof the budget did not cover."""

import numpy as np

from xenc_runner.core.answers import Holds
from xenc_runner.explain.case import Case, without
from xenc_schemas.base import Ints, Mask


def proved_steps(case: Case, steps: Ints, guessed: Mask) -> int:
    """How many of the first steps of a guessed deletion can be proved, within part of the budget.

    Each further drop makes the proof harder, so this bisects on the number of drops. The features
    that the guess kept on the way have witnesses, which stand as long as the earlier drops do.
    """
    drops = np.flatnonzero(~guessed[steps])
    budget = case.budget.at_most(0.8 * case.budget.work)
    proved, too_many = 0, len(drops) + 1
    while proved + 1 < too_many and not budget.exhausted:
        count = (proved + too_many) // 2
        kept = without(case.used, steps[drops[:count]].tolist())
        if isinstance(case.suffices(kept, budget.half()), Holds):
            proved = count
        else:
            too_many = count
    return len(steps) if proved == len(drops) else int(drops[proved])
