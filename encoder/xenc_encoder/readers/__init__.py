"""Recognises a model by its content, and hands it to its library's reader."""

import math
from pathlib import Path
from typing import Any

from xenc_encoder.bundle import read_bundle
from xenc_encoder.files import read_bytes
from xenc_encoder.readers.model_file import ModelFile
from xenc_encoder.readers.pipelines.folding import fold
from xenc_encoder.readers.pipelines.tracing import Trace
from xenc_encoder.readers.pullback import with_sentinel
from xenc_encoder.readers.ranges import with_ranges
from xenc_encoder.readers.reading import Context, Reading, Rounds, require_known_version
from xenc_encoder.readers.registry import READERS
from xenc_encoder.readers.validate import validated, well_formed
from xenc_encoder.readers.wrappers import behind_steps, unwrap, with_wrappers
from xenc_schemas.errors import ModelError, UnsupportedModelError, UsageError, naming
from xenc_schemas.model import ModelRecord

_CURES = {
    "VotingClassifier": "it takes a vote or a mean of probabilities; load one of its members",
    "StackingClassifier": "it feeds probabilities to another model; load one of its members",
    "AdaBoostRegressor": "it takes a median of its trees, not a sum; use gradient boosting",
    "EasyEnsembleClassifier": "it takes a mean of probabilities; use RUSBoostClassifier",
}


def read_file(path: Path, context: Context) -> ModelRecord:
    """Read a model file or a bundle."""
    with naming(path):
        with well_formed("bundle"):
            data = read_bundle(path) if path.is_dir() else read_bytes(path, ModelError)
        with well_formed("model file"):
            reading = _read(ModelFile(path, data), context)
        if reading is None:
            raise UnsupportedModelError(
                "this is not a model that xenc reads. If it came from dump_model, which leaves out "
                'the base score, use save_model; a linear model file needs "kind": "linear"'
            )
        return reading.model


def read_object(fitted: Any, context: Context) -> Reading:
    """Read a fitted estimator or booster, inside any pipelines and wrappers."""
    parts = unwrap(fitted)
    trace = Trace(parts.transformers) if parts.transformers else None
    if trace is not None:
        examples = context.examples and trace.examples_after(context.examples)
        context = context._replace(sparse=trace.output.sparse, examples=examples)
    require_known_version(parts.estimator)
    reading = _read(parts.estimator, context)
    if reading is None:
        name = type(parts.estimator).__name__
        cure = _CURES.get(name, "docs/models.md lists the estimators that xenc reads")
        raise UnsupportedModelError(f"{name} is not supported; {cure}")
    if trace is not None:
        reading = behind_steps(fold(trace, reading), parts.transformers)
    reading = with_wrappers(reading, parts)
    return reading._replace(model=with_ranges(reading.model, {}))


def _read(source: Any, context: Context) -> Reading | None:
    for reader in READERS:
        if reader.recognises(source):
            reading = reader.read(source, context)
            if reader.takes_options:
                return reading
            model = with_options(reading.model, context.rounds, context.missing)
            return reading._replace(model=model)
    return None


def with_options(model: ModelRecord, rounds: Rounds | None, missing: float | None) -> ModelRecord:
    """Apply the options to a model whose library has no sentinel or rounds of its own."""
    if rounds is not None:
        raise UsageError("`rounds=` is only for models as XGBoost saved them; leave it out")
    if missing is None or math.isnan(missing):
        return model
    if not math.isfinite(missing) or not all(feature.missing for feature in model.features):
        raise UsageError(
            "`missing=` needs a finite number, and a model that accepts missing values"
        )
    if any(feature.sentinel not in (None, missing) for feature in model.features):
        raise UsageError("this model has a sentinel for missing already; leave `missing=` out")
    return validated(with_sentinel(model, missing, missing, math.nextafter(missing, math.inf)))
