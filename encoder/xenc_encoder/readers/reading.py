"""What every reader is given, and what it gives back."""

import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from xenc_schemas.base import Array, Floats, Label
from xenc_schemas.errors import UnsupportedModelError
from xenc_schemas.formula import Formula
from xenc_schemas.model import ModelRecord

Rounds = Literal["best", "all"]

FLOAT32_MAX = float(np.nextafter(2.0**128 - 2.0**103, 0))  # any greater double rounds to infinity

#: How far a library's scores may stray from call to call, as a share of their greatest size.
THREAD_NOISE, FLOAT64_NOISE, FLOAT32_NOISE = 1e-13, 1e-9, 2e-6

_OLDEST_VERSIONS = {
    "sklearn": ("scikit-learn", (1, 6)),
    "xgboost": ("XGBoost", (1, 7)),
    "lightgbm": ("LightGBM", (3, 3)),
    "catboost": ("CatBoost", (1, 2)),
    "category_encoders": ("category_encoders", (2, 8)),
    "imblearn": ("imbalanced-learn", (0, 13)),
}


class Examples(Protocol):
    """The table given as `data=`, for what a model does not record about its columns.

    `names` are the model's, and `named` is false if they were made up from positions.
    """

    def labels(self, names: Sequence[str], named: bool, wanted: Sequence[int]) -> list[list[Label]]:
        """The distinct values in each of the wanted columns, without the missing ones."""

    def sample(self, model: ModelRecord) -> Floats | None:
        """Some of the rows, as the model's numbers and category codes."""

    def category_columns(self, names: Sequence[str]) -> list[int] | None:
        """The columns of pandas' category type, if the table is a pandas frame."""


class Context(NamedTuple):
    """The user's options, and whether the steps before the model hand it a sparse matrix."""

    rounds: Rounds | None = None
    missing: float | None = None
    examples: Examples | None = None
    sparse: bool = False


class Reading(NamedTuple):
    """A model, and how to put questions to the live estimator that it was read from.

    `scores` gives the estimator's own raw scores for a table, unless they are its predictions or
    probabilities. `noise` says how far they can stray; at 0 they repeat bit for bit.
    `has_predict` is false for a booster, which gives scores alone. `has_probabilities` is false if
    `predict_proba` does not follow the model's link. `decision_function` gives that method's
    value from the score.

    `labels` has, by feature, the library's own objects for categories that the record holds as
    text. `category_columns` must be of pandas' category type.
    """

    model: ModelRecord
    scores: Callable[[Any], Array] | None = None
    noise: float = 0.0
    has_predict: bool = True
    has_probabilities: bool = True
    decision_function: Formula = ()
    labels: Mapping[int, Sequence[object]] = {}
    category_columns: frozenset[int] = frozenset()


def library_of(estimator: object) -> str:
    return type(estimator).__module__.partition(".")[0]


def kind_of(estimator: object, library: str = "sklearn") -> str:
    """The class's name, if the library defines it. A subclass could predict in any way."""
    return type(estimator).__name__ if library_of(estimator) == library else ""


def installed_version(library: str) -> tuple[int, int]:
    """The major and minor version of a library that is already imported."""
    major, minor = sys.modules[library].__version__.split(".")[:2]
    return int(major), int(minor.partition("rc")[0])


def require_known_version(estimator: object) -> None:
    library = library_of(estimator)
    if library not in _OLDEST_VERSIONS:
        return
    name, oldest = _OLDEST_VERSIONS[library]
    if installed_version(library) < oldest:
        installed = sys.modules[library].__version__
        raise UnsupportedModelError(
            f"{name} {installed} is older than {oldest[0]}.{oldest[1]}, the first that xenc "
            "reads; upgrade it, and fit the model again"
        )


def require_fitted(estimator: object, fitted: bool) -> None:
    if not fitted:
        raise UnsupportedModelError(
            f"this {type(estimator).__name__} is not fitted; call fit first"
        )


def has_names(estimator: Any) -> bool:
    names = getattr(estimator, "feature_names_in_", None)
    return names is not None and all(isinstance(name, str) for name in names)


def input_names(estimator: Any) -> list[str]:
    if has_names(estimator):
        return [str(name) for name in estimator.feature_names_in_]
    return [f"x{index}" for index in range(estimator.n_features_in_)]


@contextmanager
def quietly() -> Iterator[None]:
    """Libraries warn about the extreme and unnamed rows that xenc asks them about."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield


def as_sparse(matrix: Array) -> Any:
    from scipy.sparse import csr_matrix  # present wherever scikit-learn is

    return csr_matrix(matrix)


def accepts(call: Callable[[Any], object], row: Array, *, sparse: bool = False) -> bool:
    """Whether a library's method takes a row, or raises on its values."""
    try:
        with quietly():
            call(as_sparse(row[None]) if sparse else row[None])
    except (TypeError, ValueError):
        return False
    return True
