"""What the live objects of XGBoost and LightGBM share."""

from typing import Any

from xenc_encoder.labels import plain
from xenc_encoder.readers.reading import require_fitted
from xenc_schemas.base import Label
from xenc_schemas.errors import UnsupportedModelError


def is_wrapper(fitted: Any) -> bool:
    """Whether this is the library's scikit-learn estimator, and not its Booster."""
    name = type(fitted).__name__
    if not hasattr(type(fitted), "fit"):
        if name != "Booster":
            raise UnsupportedModelError(f"this {name} is not a trained model")
        return False
    require_fitted(fitted, fitted.__sklearn_is_fitted__())
    if callable(fitted.objective):
        raise UnsupportedModelError("a custom objective is not supported; use a built-in one")
    return True


def classes_of(fitted: Any) -> list[Label] | None:
    return [plain(label) for label in getattr(fitted, "classes_", ())] or None
