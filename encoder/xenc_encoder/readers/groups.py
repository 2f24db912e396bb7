"""Groups: ready-made one-hot columns, restated as one categorical feature."""

from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from xenc_encoder.readers.pullback import pull_back
from xenc_encoder.readers.ranges import distinct_positions, domain_without
from xenc_encoder.sources import Source
from xenc_schemas.base import Label
from xenc_schemas.domain import Group
from xenc_schemas.errors import DomainError
from xenc_schemas.model import Feature, ModelRecord

NO_COLUMN = "(none)"


def with_groups(model: ModelRecord, groups: Mapping[str, Group]) -> ModelRecord:
    """Each group becomes one categorical feature, where its first column stood."""
    names = [feature.name for feature in model.features]
    groups = {name: group for name, group in groups.items() if not _has_group(model, name, group)}
    if not groups:
        return model
    columns = [column for group in groups.values() for column in group.columns]
    owners = [name for name, group in groups.items() for _ in group.columns]
    group_of = dict(zip(distinct_positions(names, columns), owners, strict=True))

    own_columns: dict[str, list[str]] = {name: [] for name in groups}
    for member, name in group_of.items():
        own_columns[name].append(names[member])
    codes = {column: code for own in own_columns.values() for code, column in enumerate(own)}

    raw: dict[str, Feature] = {}
    for index, feature in enumerate(model.features):
        if index not in group_of:
            if feature.name in groups:
                raise DomainError(f"the group {feature.name!r} has a feature's name; rename it")
            raw[feature.name] = feature
        elif feature.categories is not None:
            raise DomainError(f"{feature.name!r} is categorical, so it cannot be in a group")
        elif (name := group_of[index]) not in raw:
            labels: list[Label] = list(own_columns[name])
            if groups[name].none:
                labels.append(NO_COLUMN)
            raw[name] = Feature(name, categories=labels, columns=own_columns[name])
    position = {name: index for index, name in enumerate(raw)}
    sources = []
    for index, name in enumerate(names):
        if index in group_of:
            group = raw[group_of[index]]
            cells = np.array([codes[name], group.cell_count - 1])
            sources.append(Source(position[group.name], cells, np.array([1.0, np.nan, 0.0])))
        else:
            sources.append(Source.identity(position[name], raw[name]))
    domain = domain_without(model, [names[member] for member in group_of])
    return replace(pull_back(model, list(raw.values()), sources), domain=domain)


def _has_group(model: ModelRecord, name: str, group: Group) -> bool:
    """Whether the model was saved with this group, which then cannot be stated otherwise."""
    for feature in model.features:
        if feature.name == name and feature.columns == group.columns:
            allows_none = len(feature.categories or ()) > len(group.columns)
            if allows_none != group.none:
                raise DomainError(
                    f"the model has the group {name!r} with none set to "
                    f"{str(allows_none).lower()}; state it so, or give the domain to the model "
                    "as it was trained"
                )
            return True
    return False
