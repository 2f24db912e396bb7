"""Exact work on floating-point numbers."""

import math
from collections.abc import Callable, Iterable
from decimal import Decimal
from fractions import Fraction

import numpy as np

from xenc_schemas.base import Array, Floats, Ints, Mask
from xenc_schemas.claim import Direction

_SIGN = np.int64(-(2**63))


def exact_sum(values: Iterable[float]) -> Fraction:
    """The sum with no rounding, as the sum of `fsum`'s successive remainders."""
    terms = list(values)
    total, scale = 0, 1
    while part := math.fsum(terms):
        top, bottom = part.as_integer_ratio()  # each remainder is finer than the last
        total, scale = total * (bottom // scale) + top, bottom
        terms.append(-part)
    return Fraction(total, scale)


def round_down(value: Fraction) -> float:
    """The greatest double that is at most `value`."""
    nearest = float(value)
    top, bottom = nearest.as_integer_ratio()  # far quicker than comparing with a Fraction
    below = top * value.denominator <= value.numerator * bottom
    return nearest if below else math.nextafter(nearest, -math.inf)


def round_up(value: Fraction) -> float:
    return 0.0 - round_down(-value)


def lowest_bit(values: Floats) -> float:
    """The greatest power of two that divides every value; 1 if all are zero."""
    fractions, exponents = np.frexp(values[values != 0])
    if not fractions.size:
        return 1.0
    digits = np.ldexp(fractions, 53).astype(np.int64)
    return float(np.ldexp((digits & -digits).astype(float), exponents - 53).min())


def to_float32(values: Array) -> Floats:
    with np.errstate(over="ignore"):
        return values.astype(np.float32).astype(np.float64)


def _rank(values: Floats) -> Ints:
    bits = values.view(np.int64)
    return np.where(bits < 0, _SIGN - bits, bits)


def _unrank(ranks: Ints) -> Floats:
    return np.where(ranks < 0, _SIGN - ranks, ranks).view(np.float64)


def place_of(values: Floats) -> Array:
    """Each double's place among all doubles, unsigned so that any distance between two fits."""
    return (_rank(values) ^ _SIGN).view(np.uint64)


def double_at(places: Array) -> Floats:
    return _unrank(places.view(np.int64) ^ _SIGN)


def last_meeting(meets: Callable[[float], bool], start: float, limit: float) -> float:
    """The furthest double from `start` toward `limit` that meets a monotone condition.

    `start` is taken to meet it.
    """
    if meets(limit):
        return limit
    while start != (middle := start / 2 + limit / 2) != limit:
        if meets(middle):
            start = middle
        else:
            limit = middle
    return start


def first_double(reached: Callable[[Floats], Mask], count: int) -> Floats:
    """For `count` monotone conditions, the least double that meets each; NaN where none does."""
    top = np.full(count, np.inf)
    low, high = _rank(-top), _rank(top)
    with np.errstate(all="ignore"):
        for _ in range(64):
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            met = reached(_unrank(middle))
            low, high = (
                np.where(met, low, np.minimum(middle + 1, high)),
                np.where(met, middle, high),
            )
        return np.where(reached(top), _unrank(high), np.nan)


def float32_cuts(thresholds: Floats, *, inclusive: bool) -> Floats:
    """The least double whose float32 is above each threshold, or equal to it if `inclusive`."""
    distinct, position = np.unique(thresholds, return_inverse=True)
    compare = np.greater_equal if inclusive else np.greater
    return first_double(lambda x: compare(to_float32(x), distinct), len(distinct))[position]


def shortest_between(near: float, far: float) -> float:
    """The number with the fewest digits from `near` to `far` inclusive, then the nearest `near`."""
    if near == far or math.isinf(near):
        return near
    low, high = min(near, far), max(near, far)
    if low <= 0 <= high:
        return 0.0
    exact = Decimal(near)
    rounding = "ROUND_CEILING" if near < far else "ROUND_FLOOR"
    for digits in range(17):
        place = Decimal(1).scaleb(exact.adjusted() - digits)
        for candidate in (exact.quantize(place), exact.quantize(place, rounding)):
            if low <= float(candidate) <= high:
                return float(candidate)
    return near


def inward(edge: float, limit: float) -> float:
    """The shortest decimal at `edge`, or within a float32 step of it toward `limit`."""
    if math.isinf(edge):
        return edge
    reach = max(abs(edge) * 2.0**-23, 1e-30)
    return shortest_between(edge, min(max(limit, edge - reach), edge + reach))


def last_inside(edge: Fraction, sign: int, start: float, *, strict: bool, whole: bool) -> float:
    """The furthest short number from `start` that `edge`, measured along `sign`, allows."""
    if whole:
        return float(sign * (math.ceil(edge) - 1 if strict else math.floor(edge)))
    last = math.nextafter(round_up(edge), -math.inf) if strict else round_down(edge)
    return inward(sign * last, start)


def float32_safe(low: float, high: float) -> tuple[float, float]:
    """The part of a range whose numbers stay in it as float32s, or all of it if it holds none."""
    first, last = map(float, float32_within(np.array(low), np.array(high)))
    return (first, last) if first <= last else (low, high)


def float32_within(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """The least and greatest float32 of each closed range. They cross where it holds none."""
    with np.errstate(over="ignore"):
        first, last = low.astype(np.float32), high.astype(np.float32)
    first = np.where(first < low, np.nextafter(first, np.float32(np.inf)), first)
    last = np.where(last > high, np.nextafter(last, np.float32(-np.inf)), last)
    return first.astype(float), last.astype(float)


def exact_along(values: Floats, direction: Direction) -> Fraction:
    """One value an output, combined exactly."""
    return sum((sign * Fraction(values[k]) for k, sign in direction.terms()), Fraction(0))
