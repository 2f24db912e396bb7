"""Gives a model its domain: from a file or a mapping, from a table, or from both."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from xenc import tables
from xenc.tables.columns import Layout
from xenc.tables.dialect import Dialect
from xenc_encoder.cells import Grid
from xenc_encoder.domain import infer
from xenc_encoder.files import parse_typed_json, read_bytes
from xenc_encoder.labels import find_features
from xenc_encoder.readers.groups import with_groups
from xenc_encoder.readers.ranges import with_ranges
from xenc_encoder.readers.tying import NewTies
from xenc_schemas.base import Floats
from xenc_schemas.domain import Domain, Limits
from xenc_schemas.errors import DomainError, naming
from xenc_schemas.model import ModelRecord


def with_domain(
    model: ModelRecord, domain: Any, data: tables.Table | None, dialect: Dialect
) -> ModelRecord:
    """What `domain` states of a feature takes the place of what `data` shows."""
    label = domain if tables.is_path(domain) else "domain"
    with naming(label):
        stated = _domain(domain)
        grouped = with_groups(model, stated.groups)
        if grouped is not model and any(feature.tie for feature in model.features):
            raise DomainError(
                "groups must come before ties; give both to the model as it was trained"
            )
        model, ties = grouped, NewTies(grouped, _tied_columns(stated))
    if data is not None:
        readable = _accepted_rows(model, data, dialect)
        model = _with_limits(model, infer(model.features, map(ties.learn, readable)))
    with naming(label):
        model = ties.applied(model)
        if stated.features:
            model = _with_limits(model, stated.features)
    return model


def _tied_columns(domain: Domain) -> dict[str, list[str]]:
    return {
        name: tie if isinstance(tie, list) else tie.columns for name, tie in domain.ties.items()
    }


def _accepted_rows(model: ModelRecord, data: tables.Table, dialect: Dialect) -> Iterator[Floats]:
    grid = Grid(model.features)
    for chunk in tables.read(data, Layout(model, dialect)):
        numbers = np.delete(chunk.numbers, list(chunk.faults), axis=0)
        yield numbers[~grid.out_of_range(numbers).any(axis=1)]


def _with_limits(model: ModelRecord, given: Mapping[str, Limits]) -> ModelRecord:
    names = [feature.name for feature in model.features]
    for feature in model.features:
        for member in feature.tie.members if feature.tie else ():
            if member.name in given and member.name != feature.name:
                raise DomainError(f"{member.name!r} is in the tie {feature.name!r}; limit that")
    merged = {}
    for name, position in zip(given, find_features(names, list(given), DomainError), strict=True):
        merged[name] = _merged(model.domain.get(names[position], Limits()), given[name])
    return with_ranges(model, merged)


def _merged(old: Limits, new: Limits) -> Limits:
    """A feature's values and its moves are stated apart, so either may leave the other as it is."""
    if new == Limits():  # an empty entry lifts every limit
        return new
    values = replace(new, up=None, down=None, order=None)
    states_moves, states_values = values != new, values != Limits()
    moves = new if states_moves else old
    if not states_values:
        values = old
    return replace(values, up=moves.up, down=moves.down, order=moves.order)


def _domain(given: Any) -> Domain:
    """A domain file or mapping. Its features may stand alone, and `[low, high]` is a range."""
    document = given
    if tables.is_path(given):
        document = parse_typed_json(read_bytes(Path(given), DomainError), DomainError)
    if document is None:
        return Domain()
    if not isinstance(document, Mapping):
        raise DomainError('a domain maps names to limits, as in {"features": {"age": [18, 90]}}')
    names_a_feature = not isinstance(document.get("ties", {}), Mapping)
    if names_a_feature or document.keys() - set(Domain.__struct_fields__):
        document = {"features": document}
    try:
        plain = msgspec.to_builtins(document, enc_hook=lambda value: value.tolist())
        msgspec.json.encode(plain)  # refuses text that is not Unicode
        features = plain.get("features")
        for name, limits in features.items() if isinstance(features, dict) else ():
            if isinstance(limits, list | tuple) and any(isinstance(item, str) for item in limits):
                features[name] = {"categories": limits}
            elif isinstance(limits, list | tuple) and len(limits) == 2:
                features[name] = {"low": limits[0], "high": limits[1]}
            with naming(repr(name)):
                _convert(features[name], Limits)
        stated: Domain = _convert(plain, Domain)
        return stated
    except (AttributeError, TypeError, RecursionError, UnicodeError) as cause:
        raise DomainError(f"it holds something that is not plain data ({cause})") from None


def _convert(document: Any, kind: Any) -> Any:
    try:
        return msgspec.convert(document, kind)
    except msgspec.ValidationError as cause:
        raise DomainError(f"{cause}; see the domain file in docs/formats.md") from None
