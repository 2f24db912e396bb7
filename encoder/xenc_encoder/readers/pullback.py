"""Restates a model over the raw features from which its own are computed."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from xenc_encoder.families.registry import body_type
from xenc_encoder.sources import Source
from xenc_schemas.errors import UnsupportedModelError
from xenc_schemas.model import Feature, ModelRecord


def with_sentinel(model: ModelRecord, sentinel: float, low: float, end: float) -> ModelRecord:
    """The model with every number from `low` to below `end` read as missing."""
    reads_numbers = body_type(model).reads_numbers  # then a table's reader blanks the sentinel
    raw, sources = [], []
    for index, old in enumerate(model.features):
        new = _with_sentinel_code(old, sentinel, low, end)
        if old.spans is not None:
            kept = {code: position for position, code in enumerate(old.categories or [])}
            codes = [np.nan if c == sentinel else kept[c] for c in new.categories or []]
            sources.append(Source.table(index, [*codes, len(kept), np.nan]))
        elif reads_numbers and old.categories is None:
            sources.append(Source.identity(index, new))
        else:
            new = with_hole(new, low, end)
            sources.append(Source.identity(index, new).blanked(low, end))
        raw.append(new)
    return pull_back(model, raw, sources)


def with_hole(feature: Feature, low: float, end: float) -> Feature:
    """A numeric feature with cuts at `low` and at `end`. Any other stays as it is."""
    if feature.categories is not None:
        return feature
    return replace(feature, cuts=sorted({*feature.cuts, low, end}))


def _with_sentinel_code(feature: Feature, sentinel: float, low: float, end: float) -> Feature:
    if feature.categories is None:
        return replace(feature, sentinel=sentinel)
    if feature.spans is None:
        return feature
    spans = dict(zip(feature.categories, feature.spans, strict=True))
    if not float(sentinel).is_integer():
        raise UnsupportedModelError("with categorical features, `missing=` must be a whole number")
    spans.setdefault(int(sentinel), (low, end))
    codes = sorted(spans, key=float)
    return replace(feature, categories=codes, spans=[spans[code] for code in codes])


def pull_back(model: ModelRecord, raw: Sequence[Feature], sources: Sequence[Source]) -> ModelRecord:
    """`raw` has every cut that the model needs, and `sources` an entry for each of its features."""
    importance = np.bincount([source.raw for source in sources], model.importance, len(raw))
    body = body_type(model).pull_back(model, raw, sources)
    return replace(model, features=list(raw), body=body, importance=importance.tolist())
