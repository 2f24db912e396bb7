"""Applies a domain to a model: its one-hot groups, then its ranges."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from xenc_encoder.cells import Grid
from xenc_encoder.domain import domain_box
from xenc_encoder.labels import find_features
from xenc_encoder.readers.pullback import Source, pull_back
from xenc_schemas.base import Label
from xenc_schemas.domain import Group, Limits
from xenc_schemas.errors import DomainError
from xenc_schemas.model import Feature, Linear, Model

NO_COLUMN = "(none)"


def with_ranges(model: Model, ranges: Mapping[str, Limits]) -> Model:
    """Each range replaces what the model had for that feature."""
    names = [feature.name for feature in model.features]
    positions = _positions(names, list(ranges))
    given = {names[i]: limits for i, limits in zip(positions, ranges.values(), strict=True)}
    merged = {**model.domain, **given}
    domain = {name: merged[name] for name in names if merged.get(name, Limits()) != Limits()}
    domain_box(Grid(model.features), domain, linear=isinstance(model.body, Linear))
    return replace(model, domain=domain)


def with_groups(model: Model, groups: Mapping[str, Group]) -> Model:
    """Each group becomes one categorical feature, where its first column stood."""
    names = [feature.name for feature in model.features]
    present = {feature.name: feature.columns for feature in model.features}
    groups = {name: group for name, group in groups.items() if present.get(name) != group.columns}
    if not groups:
        return model
    columns = [column for group in groups.values() for column in group.columns]
    members = iter(_positions(names, columns))
    group_of = {next(members): name for name, group in groups.items() for _ in group.columns}

    raw: dict[str, Feature] = {}
    for index, feature in enumerate(model.features):
        if index not in group_of:
            if feature.name in groups:
                raise DomainError(f"the group {feature.name!r} has a feature's name; rename it")
            raw[feature.name] = feature
        elif feature.categories is not None:
            raise DomainError(f"{feature.name!r} is categorical, so it cannot be in a group")
        else:
            name = group_of[index]
            own = [names[member] for member, group in group_of.items() if group == name]
            labels: list[Label] = [*own, *[NO_COLUMN] * groups[name].none]
            raw.setdefault(name, Feature(name, categories=labels, columns=own))
    position = {name: index for index, name in enumerate(raw)}
    sources = []
    for index, name in enumerate(names):
        if index in group_of:
            hot = [float(label == name) for label in raw[group_of[index]].categories or []]
            sources.append(Source.table(position[group_of[index]], [*hot, 0.0, np.nan]))
        else:
            sources.append(Source.identity(position[name]))
    kept = {n: r for n, r in model.domain.items() if n in raw and raw[n].columns is None}
    return replace(pull_back(model, list(raw.values()), sources), domain=kept)


def _positions(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    positions = find_features(names, wanted, DomainError)
    for position, count in Counter(positions).items():
        if count > 1:
            raise DomainError(f"the domain names {names[position]!r} twice; keep one")
    return positions
