"""Column types: which kind of number they hold, and those that are refused.

A type is refused where the model's library would read it otherwise than xenc.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from xenc_runner.session.rows import NumberType
from xenc_schemas.base import Array
from xenc_schemas.errors import TableError
from xenc_schemas.model import Feature

_NARROW = ("float32", "float16", "float", "halffloat")  # the last two are Arrow's names


def is_numeric(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "fiub"


def number_types(
    features: Sequence[Feature], columns: Sequence[Sequence[int]], types: Sequence[object]
) -> list[NumberType] | None:
    """Each feature's kind of number, from the `types` of its `columns`; None if all are doubles."""
    if not types:
        return None
    kinds: list[NumberType] = []
    for feature, own in zip(features, columns, strict=True):
        kind: NumberType = "float64"
        if feature.categories is None:
            kind = _number_type(types[own[0]])
        if kind == "float32" and feature.doubles:
            raise TableError(
                f"{feature.name!r} is {types[own[0]]}, in which the pipeline's scaler would round "
                "otherwise; convert it to float64, for the pipeline as well as for xenc"
            )
        kinds.append(kind)
    if any(feature.rounds_integers for feature in features):
        _check_integers(features, columns, types)
    return None if set(kinds) == {"float64"} else kinds


def _check_integers(
    features: Sequence[Feature], columns: Sequence[Sequence[int]], types: Sequence[object]
) -> None:
    pairs = zip(features, columns, strict=True)
    numeric = [(feature, types[own[0]]) for feature, own in pairs if feature.categories is None]
    only_integers = all(_number_type(dtype) == "integer" for _, dtype in numeric)
    for feature, dtype in numeric:
        small = str(dtype).lower().removeprefix("u").startswith(("int8", "int16", "bool"))
        rounding = feature.rounds_integers
        if (rounding == "small" and small) or (rounding == "all" and only_integers):
            raise TableError(
                f"{feature.name!r} is {dtype}, which the pipeline would round to float32 or less; "
                "convert it to float64, for the pipeline as well as for xenc"
            )


def _number_type(dtype: object) -> NumberType:
    if isinstance(dtype, np.dtype):
        return _numpy_number_type(dtype)
    return _named_number_type(str(dtype))


@lru_cache
def _numpy_number_type(dtype: "np.dtype[np.generic]") -> NumberType:
    return _named_number_type(dtype.name)  # numpy takes microseconds to name a type


def _named_number_type(name: str) -> NumberType:
    name = name.lower().removesuffix("[pyarrow]")
    if name in _NARROW:
        return "float32"
    return "integer" if name.startswith(("int", "uint", "bool")) else "float64"


def check_float32_cast(feature: Feature, cells: Array) -> None:
    """LightGBM rounds an array that is not of floats to float32, which may cross a cut."""
    try:
        exact = cells.astype(float)
    except (TypeError, ValueError, OverflowError):
        return  # these are not all numbers, which the converter will report
    with np.errstate(over="ignore"):
        rounded = exact.astype(np.float32).astype(float)
    if feature.categories is not None or np.array_equal(exact, rounded, equal_nan=True):
        return
    exact_cells = np.searchsorted(feature.cuts, exact, "right")
    crosses = exact_cells != np.searchsorted(feature.cuts, rounded, "right")
    if crosses.any():
        raise TableError(
            f"LightGBM rounds an array of {cells.dtype} to float32, which changes how it splits "
            f"{exact[crosses][0]:.17g} in {feature.name!r}; "
            "convert the array to float64, for LightGBM as well as for xenc"
        )


def check_blanks(feature: Feature, blanks: Iterable[object]) -> None:
    """scikit-learn's imputers and encoders tell None, NaN and pandas' NA apart."""
    for blank in blanks:
        found = "NaN" if isinstance(blank, float | np.floating) else str(blank)
        if found != feature.blank:
            raise TableError(
                f"{feature.name!r} holds {found}, but its pipeline takes only {feature.blank} for "
                f"missing; put {feature.blank} in those cells"
            )


def check_nulls(feature: Feature, *, of_numbers: bool) -> None:
    """The nulls of a typed column reach scikit-learn as NaN among numbers, and else as None."""
    check_blanks(feature, [np.nan if of_numbers else None])


def check_codes(feature: Feature, labels: Sequence[object], cure: str) -> None:
    """Boosters take some numbers for labels and some for positions; only 0, 1, 2, ... are both."""
    if list(labels) != list(range(len(labels))):
        raise TableError(f"the numbers in {feature.name!r} may be labels or their codes; {cure}")
