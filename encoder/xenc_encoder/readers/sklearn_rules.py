"""What the readers of scikit-learn's estimators share."""

from typing import Any

from msgspec.structs import replace

from xenc_encoder.labels import plain
from xenc_encoder.readers.reading import Reading, has_names, library_of, require_fitted
from xenc_schemas.errors import UnsupportedModelError
from xenc_schemas.model import Decision, Link


def require_one_target(estimator: Any) -> None:
    require_fitted(estimator, hasattr(estimator, "n_features_in_"))
    binarizer = getattr(estimator, "_label_binarizer", None)
    multilabel = getattr(binarizer, "y_type_", "").startswith("multilabel")
    multilabel |= bool(getattr(estimator, "multilabel_", False))
    coefficients = getattr(estimator, "coef_", None) if not hasattr(estimator, "classes_") else None
    several_rows = getattr(coefficients, "ndim", 1) == 2 and len(estimator.coef_) > 1
    if multilabel or several_rows or getattr(estimator, "n_outputs_", 1) != 1:
        raise UnsupportedModelError(
            f"this {type(estimator).__name__} has several targets; train one model a target"
        )


def decision_of(
    estimator: Any, binary: Link, multiclass: Link, *, upper_at_tie: bool = False
) -> Decision:
    """The rule of an estimator, given its link if it has two classes and if it has more."""
    if not hasattr(estimator, "classes_"):
        return Decision("regression")
    classes = [plain(label) for label in estimator.classes_]
    if len(classes) < 2:
        raise UnsupportedModelError("the model saw only one class; train it on two or more")
    if len(classes) > 2:
        return Decision("multiclass", classes, multiclass)
    middle = 0.5 if binary == "probability" else 0.0
    return Decision(
        "binary", classes, binary, boundary=middle, cutoff=middle, upper_at_tie=upper_at_tie
    )


def named_after(estimator: Any, reading: Reading) -> Reading:
    library = "imbalanced-learn" if library_of(estimator) == "imblearn" else "scikit-learn"
    source = f"{library} {type(estimator).__name__}"
    return reading._replace(model=replace(reading.model, source=source, named=has_names(estimator)))
