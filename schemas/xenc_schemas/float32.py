"""Functions of one number, computed in float32 as XGBoost computes them."""

import ctypes
import sys
from collections.abc import Callable
from functools import cache

_LARGEST_POWER = 88.7  # XGBoost's logistic stops here, before `expf` overflows


@cache
def libm(name: str) -> Callable[[float], float]:
    """The C library's float32 function: numpy's versions round differently from XGBoost's."""
    function = getattr(ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None), name)
    function.argtypes, function.restype = [ctypes.c_float], ctypes.c_float
    return lambda value: float(function(value))


def nearest_float32(number: float) -> float:
    return ctypes.c_float(number).value


def exp_float32(number: float) -> float:
    return libm("expf")(number)


def logistic_float32(score: float) -> float:
    denominator = nearest_float32(exp_float32(min(-score, _LARGEST_POWER)) + 1)
    return nearest_float32(1 / denominator)
