"""Recognises a model by its content, and hands it to its library's reader."""

import math
import re
from pathlib import Path
from typing import Any

from xenc_encoder.bundle import read_bundle
from xenc_encoder.files import parse_json, parse_typed_json, read_bytes
from xenc_encoder.labels import plain
from xenc_encoder.readers import lightgbm, pipeline, sklearn, stored, ubjson, xgboost
from xenc_encoder.readers.pullback import with_sentinel
from xenc_encoder.readers.trees import require_few_nodes
from xenc_encoder.readers.validate import validated, well_formed
from xenc_encoder.readers.xgboost import Rounds
from xenc_schemas import limits
from xenc_schemas.errors import ModelError, UnsupportedModelError, UsageError, naming
from xenc_schemas.model import Model

_PICKLES = (b"\x80", b"\x78", b"\x1f\x8b", b"BZh", b"\xfd7zXZ")  # joblib may compress them
_SAVE_FROM_PYTHON = """this looks like a pickle, which xenc never loads, because that runs code. \
If you trust it, save the model for xenc in Python:
    import joblib, xenc
    xenc.load(joblib.load({path!r})).save("model.json")"""


def read_file(path: Path, *, rounds: Rounds | None = None, missing: float | None = None) -> Model:
    """Read a model file or a bundle."""
    with naming(path):
        with well_formed("bundle"):
            data = read_bundle(path) if path.is_dir() else read_bytes(path, ModelError)
        if data.startswith(_PICKLES):
            raise UnsupportedModelError(_SAVE_FROM_PYTHON.format(path=str(path)))
        if data.startswith(b"binf"):
            raise UnsupportedModelError(
                "this is XGBoost's old binary format; load it there and save_model('model.json')"
            )
        _refuse_oversized(data)
        if data.removeprefix(b"\xef\xbb\xbf").startswith((b"tree\n", b"tree\r\n")):
            with well_formed("LightGBM file"):
                return with_options(lightgbm.read(data.decode("utf-8-sig")), rounds, missing)
        with well_formed("model file"):
            binary = data[:2] in (b"{L", b"{i", b"{U")
            document = ubjson.loads(data) if binary else parse_json(data, ModelError)
            if isinstance(document, dict) and "learner" in document:
                return validated(xgboost.read(document, rounds=rounds, missing=missing))
            if isinstance(document, dict) and document.keys() & {"kind", "format"}:
                if "kind" in document:
                    document = parse_typed_json(data, ModelError)
                return with_options(stored.read(document), rounds, missing)
        raise UnsupportedModelError(
            "this is not a model that xenc reads. If it came from dump_model, which leaves out the "
            'base score, use save_model; a linear model file needs "kind": "linear"'
        )


def _refuse_oversized(data: bytes) -> None:
    """Go by the sizes that the trees declare, since parsing such a file would take minutes."""
    if len(data) > limits.NODES:
        nodes = sum(map(int, re.findall(rb'"num_nodes": ?"(\d{1,18})"', data)))
        require_few_nodes(nodes + 2 * sum(map(int, re.findall(rb"num_leaves=(\d{1,18})", data))))


def read_object(
    fitted: Any, *, rounds: Rounds | None = None, missing: float | None = None
) -> Model:
    """Read a fitted estimator, booster or pipeline."""
    if sklearn.kind_of(fitted).endswith("SearchCV") and hasattr(fitted, "best_estimator_"):
        fitted = fitted.best_estimator_
    library = sklearn.library_of(fitted)
    if sklearn.kind_of(fitted) == "Pipeline":
        last = read_object(fitted.steps[-1][1], rounds=rounds, missing=missing)
        return pipeline.fold(fitted, last)
    if library not in ("xgboost", "lightgbm"):
        return with_options(sklearn.read(fitted), rounds, missing)

    wrapped = hasattr(type(fitted), "fit")
    if not wrapped and type(fitted).__name__ != "Booster":
        raise UnsupportedModelError(f"this {type(fitted).__name__} is not a trained model")
    if wrapped and not fitted.__sklearn_is_fitted__():
        raise UnsupportedModelError(f"this {type(fitted).__name__} is not fitted; call fit first")
    if wrapped and callable(fitted.objective):
        raise UnsupportedModelError("a custom objective is not supported; use a built-in one")
    classes = [plain(label) for label in getattr(fitted, "classes_", ())] or None
    if library == "lightgbm":
        text = (fitted.booster_ if wrapped else fitted).model_to_string()
        model = lightgbm.read(text, classes)
        if wrapped and bool(classes) == (model.decision.task == "regression"):
            raise UnsupportedModelError(f"the objective does not suit a {type(fitted).__name__}")
        return with_options(model, rounds, missing)
    document = ubjson.loads(bytes((fitted.get_booster() if wrapped else fitted).save_raw("ubj")))
    wrapper = xgboost.Wrapper()
    if wrapped:
        wrapper = xgboost.Wrapper("classifier" if classes else "regressor", classes, fitted.missing)
    rounds = rounds or ("best" if wrapped else "all")
    return validated(xgboost.read(document, rounds=rounds, missing=missing, wrapper=wrapper))


def with_options(model: Model, rounds: Rounds | None, missing: float | None) -> Model:
    """Apply the options to a model whose library has no sentinel or rounds of its own."""
    if rounds is not None:
        raise UsageError("--rounds is only for models as XGBoost saved them; leave it out")
    if missing is None or math.isnan(missing):
        return model
    if not math.isfinite(missing) or not all(feature.missing for feature in model.features):
        raise UsageError("--missing needs a finite number, and a model that accepts missing values")
    if any(feature.sentinel not in (None, missing) for feature in model.features):
        raise UsageError("this model has a sentinel for missing already; leave --missing out")
    return validated(with_sentinel(model, missing, missing, math.nextafter(missing, math.inf)))
