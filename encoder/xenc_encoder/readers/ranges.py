"""Gives a model the limits that a domain states for its features."""

from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from xenc_encoder.cells import Grid
from xenc_encoder.domain import domain_box
from xenc_encoder.families.registry import body_type
from xenc_encoder.labels import find_features
from xenc_schemas.domain import Limits
from xenc_schemas.errors import DomainError
from xenc_schemas.model import Feature, ModelRecord

_OVERFLOW = 1e30  # an end beyond this is only where a number type runs out, and needs no mention


def with_ranges(model: ModelRecord, ranges: Mapping[str, Limits]) -> ModelRecord:
    """Each range replaces what the model had for that feature."""
    names = [feature.name for feature in model.features]
    positions = distinct_positions(names, list(ranges))
    given = {names[i]: limits for i, limits in zip(positions, ranges.values(), strict=True)}
    merged = {**model.domain, **given}
    for feature in model.features:
        merged[feature.name] = _within_range(merged.get(feature.name, Limits()), feature)
    domain = {name: merged[name] for name in names if merged[name] != Limits()}
    domain_box(Grid(model.features), domain, linear=body_type(model).reads_numbers)
    return replace(model, domain=domain)


def _within_range(limits: Limits, feature: Feature) -> Limits:
    """The limits, less numbers that the library refuses, such as zero before a logarithm."""
    least, greatest = feature.least, feature.greatest
    if least is not None and abs(least) < _OVERFLOW:
        limits = replace(limits, low=least if limits.low is None else max(limits.low, least))
    if greatest is not None and abs(greatest) < _OVERFLOW:
        limits = replace(
            limits, high=greatest if limits.high is None else min(limits.high, greatest)
        )
    return limits


def domain_without(model: ModelRecord, members: Sequence[str]) -> dict[str, Limits]:
    """The model's domain, less the columns that are about to join a group or a tie."""
    for name in members:
        if name in model.domain and model.domain[name].limits_moves:
            raise DomainError(
                f"{name!r} has up or down, which its group or tie would lose; join the columns "
                "in the model as it was trained, and limit the moves of the whole"
            )
    return {name: limits for name, limits in model.domain.items() if name not in members}


def distinct_positions(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    positions = find_features(names, wanted, DomainError)
    for position, count in Counter(positions).items():
        if count > 1:
            raise DomainError(f"the domain names {names[position]!r} twice; keep one")
    return positions
