"""xenc's own model files: the normalised form, and the linear file that people can type."""

from typing import Any

import msgspec
import numpy as np

from xenc_encoder.files import parse_typed_json
from xenc_encoder.readers.model_file import ModelFile
from xenc_encoder.readers.ranges import with_ranges
from xenc_encoder.readers.reading import Context, Reading
from xenc_encoder.readers.validate import new_model, validated
from xenc_schemas.domain import Limits
from xenc_schemas.errors import ModelError
from xenc_schemas.model import (
    Decision,
    Feature,
    Linear,
    LinearFile,
    ModelRecord,
    digest,
    normalised,
)


def recognises(source: object) -> bool:
    return isinstance(source, ModelFile) and bool(source.document.keys() & {"kind", "format"})


def read(source: ModelFile, context: Context) -> Reading:
    typed = "kind" in source.document
    return Reading(_model(parse_typed_json(source.data, ModelError) if typed else source.document))


def _model(document: dict[str, Any]) -> ModelRecord:
    if isinstance(version := document.get("version"), int) and version > 2:
        raise ModelError(f"format version {version} is not known; upgrade xenc")
    try:
        if "kind" in document:
            return _from_linear_file(msgspec.convert(document, LinearFile))
        model = validated(msgspec.convert(document, ModelRecord))
    except msgspec.ValidationError as cause:
        raise ModelError(f"{cause}; see the model formats in docs/formats.md") from None
    return with_ranges(model, model.domain)


def _from_linear_file(file: LinearFile) -> ModelRecord:
    decision = Decision(
        "binary", list(file.classes), file.link, upper_at_tie=file.upper_at_tie, reject=file.reject
    )
    body = Linear([file.bias], [[weight] for weight in file.weights])
    if {len(file.weights), len(file.bounds or file.features)} != {len(file.features)}:
        raise ModelError(
            f"`weights` and `bounds` each need {len(file.features)} entries, one a feature"
        )
    features = [Feature(name) for name in file.features]
    model = new_model("linear", features, decision, np.abs(file.weights), body)
    bounds = zip(file.features, file.bounds or (), strict=False)
    return with_ranges(model, {name: Limits(low, high) for name, (low, high) in bounds})


def file_bytes(model: ModelRecord) -> bytes:
    """The linear file where that loses nothing, else the normalised form."""
    decision, body = model.decision, model.body
    if not isinstance(body, Linear) or decision.task != "binary":
        return normalised(model)
    ranges = [model.domain.get(feature.name, Limits()) for feature in model.features]
    bounds = [(r.low, r.high) for r in ranges if r.low is not None and r.high is not None]
    file = LinearFile(
        kind="linear",
        version=1,
        features=[feature.name for feature in model.features],
        weights=[weights[0] for weights in body.weights],
        bias=body.bias[0],
        bounds=bounds if len(bounds) == len(ranges) else None,
        classes=(decision.classes[0], decision.classes[1]),
        reject=decision.reject,
        upper_at_tie=decision.upper_at_tie,
        link="logistic" if decision.link == "logistic" else "none",
    )
    typed = _from_linear_file(file)
    if digest(typed) != digest(model) or typed.features != model.features:
        return normalised(model)
    return msgspec.json.encode(file) + b"\n"
