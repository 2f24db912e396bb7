"""Functions of one number that never fall, kept as data so that a saved model needs no library."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from typing import TypeAlias

from xenc_schemas.base import Record
from xenc_schemas.float32 import exp_float32, logistic_float32, nearest_float32


class Operation(Record, frozen=True):
    """One of the functions in `OPERATIONS`, with the numbers that it needs beside its argument."""

    name: str
    numbers: list[float] = []


#: Operations applied one after another, in doubles. The empty formula changes nothing.
Formula: TypeAlias = Sequence[Operation]
Parameters: TypeAlias = Sequence[float]


def evaluate(formula: Formula, number: float) -> float:
    """The formula's value. It is NaN for a number that one of its functions does not take."""
    for operation in formula:
        try:
            number = OPERATIONS[operation.name](number, operation.numbers)
        except OverflowError:
            number = math.copysign(math.inf, number)
        except ValueError:
            number = math.nan
    return number


def _power(logarithm: float, exponent: float) -> float:
    """`(x**exponent - 1) / exponent`, given the logarithm of x."""
    if abs(exponent) < 2.0**-52:
        return logarithm
    if exponent * logarithm > 709:
        return math.copysign(math.inf, exponent)
    return math.expm1(exponent * logarithm) / exponent


def _yeo_johnson(x: float, numbers: Parameters) -> float:
    """The exponents for positive and for negative numbers add up to 2, but for rounding."""
    if x >= 0:
        return _power(math.log1p(x), numbers[0])
    return -_power(math.log1p(-x), numbers[1])


def _logistic(x: float, numbers: Parameters) -> float:
    return 1 / (1 + math.exp(-x)) if x > -709 else 0.0


def _interpolate(x: float, numbers: Parameters) -> float:
    """Straight lines between knots, and level beyond them. Their x come first, then their y."""
    knots = len(numbers) // 2
    if math.isnan(x):
        return x
    above = bisect_right(numbers, x, 0, knots)
    if above == 0:
        return numbers[knots]
    if above == knots:
        return numbers[-1]
    low, high = numbers[knots + above - 1], numbers[knots + above]
    share = (x - numbers[above - 1]) / (numbers[above] - numbers[above - 1])
    return min(low + share * (high - low), high)


def _rank(x: float, numbers: Parameters) -> float:
    """The place among evenly spaced quantiles, from 0 to 1. Equal quantiles share the middle one.

    The quantiles follow a margin: a number that close to either end counts as at the end.
    """
    margin, steps = numbers[0], len(numbers) - 2
    if math.isnan(x):
        return x
    if x <= numbers[1] or x - margin < numbers[1]:
        return 0.0
    if x >= numbers[-1] or x + margin > numbers[-1]:
        return 1.0
    first, end = bisect_left(numbers, x, 1), bisect_right(numbers, x, 1)
    if first < end:
        return (first + end - 3) / 2 / steps
    share = (x - numbers[first - 1]) / (numbers[first] - numbers[first - 1])
    return (first - 2 + share) / steps


def _normal_quantile(x: float, numbers: Parameters) -> float:
    from statistics import NormalDist  # few models need it, and it would slow every start

    return NormalDist().inv_cdf(x)


def _of_one_number(function: Callable[[float], float]) -> Callable[[float, Parameters], float]:
    return lambda x, numbers: function(x)


#: Those that numpy knows by the same name.
NUMPY_FUNCTIONS: dict[str, Callable[[float], float]] = {
    "log": math.log,
    "log1p": math.log1p,
    "log2": math.log2,
    "log10": math.log10,
    "sqrt": math.sqrt,
    "cbrt": math.cbrt,
    "exp": math.exp,
    "expm1": math.expm1,
    "exp2": math.exp2,
    "sinh": math.sinh,
    "arcsinh": math.asinh,
    "tanh": math.tanh,
    "arctan": math.atan,
}
OPERATIONS: dict[str, Callable[[float, Parameters], float]] = {
    **{name: _of_one_number(function) for name, function in NUMPY_FUNCTIONS.items()},
    "scale": lambda x, numbers: x * numbers[0] + numbers[1],
    "standardise": lambda x, numbers: (x - numbers[0]) / numbers[1],
    "clip": lambda x, numbers: min(max(x, numbers[0]), numbers[1]),
    "box-cox": lambda x, numbers: _power(math.log(x), numbers[0]),
    "yeo-johnson": _yeo_johnson,
    "interpolate": _interpolate,
    "rank": _rank,
    "normal-quantile": _normal_quantile,
    "logistic": _logistic,
    "logit": lambda x, numbers: math.log(x) - math.log1p(-x),
    "logistic-float32": _of_one_number(logistic_float32),
    "exp-float32": _of_one_number(exp_float32),
    "signed-square": lambda x, numbers: x * abs(x),
    "float32": _of_one_number(nearest_float32),
}


def is_straight(formula: Formula) -> bool:
    """Whether it is one straight line, but for where a clip keeps it level."""
    return all(operation.name in ("scale", "standardise", "clip") for operation in formula)


def rises(formula: Formula) -> bool:
    """Whether every operation is known, and has numbers with which it never falls."""
    return all(map(_rises, formula))


def _rises(operation: Operation) -> bool:
    name, numbers = operation.name, operation.numbers
    if name not in OPERATIONS or not all(map(math.isfinite, numbers)):
        return False
    if name == "scale":
        return len(numbers) == 2 and numbers[0] > 0
    if name == "standardise":
        return len(numbers) == 2 and numbers[1] > 0
    if name == "clip":
        return len(numbers) == 2 and numbers[0] <= numbers[1]
    if name == "box-cox":
        return len(numbers) == 1
    if name == "yeo-johnson":
        return len(numbers) == 2
    if name == "rank":
        return len(numbers) > 1 and numbers[0] >= 0 and numbers[1:] == sorted(numbers[1:])
    if name == "interpolate":
        inputs, outputs = numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]
        in_order = inputs == sorted(inputs) and outputs == sorted(outputs)
        return len(inputs) == len(outputs) > 0 and in_order
    return not numbers
