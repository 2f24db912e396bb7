"""Restates a model over the raw features from which its own are computed."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from xenc_encoder.families.registry import body_type
from xenc_encoder.sources import Source
from xenc_schemas.errors import UnsupportedModelError
from xenc_schemas.model import Feature, Model


def with_sentinel(model: Model, sentinel: float, low: float, end: float) -> Model:
    """The model with every number from `low` to below `end` read as missing."""
    raw = [_with_sentinel_code(feature, sentinel, low, end) for feature in model.features]
    sources = []
    for index, (old, new) in enumerate(zip(model.features, raw, strict=True)):
        if old.spans is None:
            sources.append(Source.blanking(index, old, low, end))
        else:
            kept = {code: position for position, code in enumerate(old.categories or [])}
            codes = [np.nan if c == sentinel else kept[c] for c in new.categories or []]
            sources.append(Source.table(index, [*codes, len(kept), np.nan]))
    return pull_back(model, raw, sources)


def _with_sentinel_code(feature: Feature, sentinel: float, low: float, end: float) -> Feature:
    if feature.categories is None:
        return replace(feature, sentinel=sentinel)
    if feature.spans is None:
        return feature
    spans = dict(zip(feature.categories, feature.spans, strict=True))
    if not float(sentinel).is_integer():
        raise UnsupportedModelError("with categorical features, `missing` must be a whole number")
    spans.setdefault(int(sentinel), (low, end))
    codes = sorted(spans, key=float)
    return replace(feature, categories=codes, spans=[spans[code] for code in codes])


def pull_back(model: Model, raw: Sequence[Feature], sources: Sequence[Source]) -> Model:
    """`sources` has one entry for each of the model's features."""
    importance = np.bincount([source.raw for source in sources], model.importance, len(raw))
    features, body = body_type(model).pull_back(model, raw, sources)
    return replace(model, features=features, body=body, importance=importance.tolist())
