"""Values as text. A bound is rounded to the side on which it stays true."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

from xenc_schemas.base import Value


def value(item: Value) -> str:
    """A value in full, so that it reads back as itself."""
    if item is None:
        return "missing"
    if isinstance(item, float):
        return repr(float(item) + 0.0).removesuffix(".0")  # adding zero drops the sign of -0.0
    return str(item)


def rounded(number: float, digits: int = 4, *, up: bool) -> str:
    """The number with at most so many significant digits, rounded up or down."""
    context = Context(digits, ROUND_CEILING if up else ROUND_FLOOR)
    return value(float(context.plus(Decimal(repr(number)))))


def digits_between(low: float, high: float) -> int:
    """Four significant digits, or as many more as it takes to tell two near numbers apart."""
    if not low < high:
        return 4
    size, width = Decimal(max(abs(low), abs(high))), Decimal(high) - Decimal(low)
    return max(4, size.adjusted() - width.adjusted() + 2)


def percent(probability: float) -> str:
    """Rounded down, so that "at least" stays true."""
    tenths = (Decimal(repr(probability)) * 1000).to_integral_value(ROUND_FLOOR)
    return f"{tenths / 10:.1f}%"


def shortened(number: float, leeway: float, *, up: bool) -> str:
    """The shortest decimal that is no more than `leeway` above the number, or below it."""
    for digits in range(1, 17):
        text = rounded(number, digits, up=up)
        if abs(float(text) - number) <= leeway:
            return text
    return value(number)
