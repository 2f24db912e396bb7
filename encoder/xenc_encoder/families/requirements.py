"""What the checks of every model's shape share."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from xenc_schemas import limits
from xenc_schemas.errors import ModelError


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ModelError(f"the model {fault}; mend the file or save it again")


def require_numbers(numbers: Sequence[object], what: str) -> None:
    small = np.abs(np.array(numbers, dtype=float)) <= limits.MAGNITUDE
    require(small.all(), f"has a {what} that is NaN, infinite or beyond {limits.MAGNITUDE:g}")


def ascending(numbers: Sequence[float]) -> bool:
    return all(first < second for first, second in pairwise(numbers))
