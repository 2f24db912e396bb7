"""Column types that the model's library would read otherwise than xenc, and so are refused."""

from collections.abc import Iterable, Sequence

from xenc_schemas.errors import TableError
from xenc_schemas.model import Feature

_NARROW = ("float32", "float16", "float", "halffloat")  # the last two are Arrow's names


def check_precision(feature: Feature, dtype: object) -> None:
    if feature.doubles and str(dtype).lower().removesuffix("[pyarrow]") in _NARROW:
        raise TableError(
            f"{feature.name!r} is {dtype}, in which the pipeline's scaler would round otherwise; "
            "convert it to float64, for the pipeline as well as for xenc"
        )


def check_blanks(feature: Feature, blanks: Iterable[object]) -> None:
    """scikit-learn's imputers and encoders tell None from NaN in a column of text."""
    for blank in blanks if feature.blank else ():
        found = "None" if blank is None else "NaN"
        if found != feature.blank:
            raise TableError(
                f"{feature.name!r} holds {found}, but its pipeline takes only {feature.blank} for "
                f"missing; put {feature.blank} in those cells"
            )


def check_codes(feature: Feature, labels: Sequence[object], cure: str) -> None:
    """Boosters take some numbers for labels and some for positions; only 0, 1, 2, ... are both."""
    if list(labels) != list(range(len(labels))):
        raise TableError(f"the numbers in {feature.name!r} may be labels or their codes; {cure}")
