"""Ties: columns that take only the combinations seen in a table, restated as one feature."""

import json
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from xenc_encoder.cells import Grid, locate
from xenc_encoder.combinations import untied, values_of
from xenc_encoder.labels import find_features, name_key
from xenc_encoder.readers.pullback import pull_back
from xenc_encoder.readers.ranges import domain_without
from xenc_encoder.sources import Source
from xenc_schemas import limits
from xenc_schemas.base import Floats, Label, Mask, Value
from xenc_schemas.errors import DomainError
from xenc_schemas.model import Feature, ModelRecord, Tie

_MOST_COMBINATIONS = 4096


class NewTies:
    """The ties that a domain asks for and a model lacks. It learns their combinations from rows."""

    def __init__(self, model: ModelRecord, ties: Mapping[str, Sequence[str]]) -> None:
        self.features = model.features
        #: By the name of each tie, the positions of its members.
        self.members: dict[str, list[int]] = {}
        for name, columns in ties.items():
            if not _has_tie(model, name, columns):
                self.members[name] = self._find_members(name, columns)
        self._seen = {name: np.empty((0, len(own))) for name, own in self.members.items()}

    def _find_members(self, name: str, columns: Sequence[str]) -> list[int]:
        names = [feature.name for feature in self.features]
        members = find_features(names, columns, DomainError)
        if len(members) < 2:
            raise DomainError(f"the tie {name!r} needs two columns or more")
        taken = [member for own in self.members.values() for member in own]
        for member in members:
            if member in taken or members.count(member) > 1 or self.features[member].tie:
                raise DomainError(f"{names[member]!r} is tied twice; put it in one tie")
        if name in names and names.index(name) not in members:
            raise DomainError(f"the tie {name!r} has another feature's name; rename it")
        return members

    def learn(self, rows: Floats) -> Floats:
        """Note the combinations in some rows, which it gives back."""
        for name, members in self.members.items():
            part = rows[:, members]
            for place, member in enumerate(members):
                part = part[_accepts(self.features[member], part[:, place])]
            self._seen[name] = _distinct(np.concatenate([self._seen[name], part]))
            if len(self._seen[name]) > _MOST_COMBINATIONS:
                raise DomainError(
                    f"the tie {name!r} has over {_MOST_COMBINATIONS:,} combinations; "
                    "tie only columns that take few values"
                )
        return rows

    def applied(self, model: ModelRecord) -> ModelRecord:
        """Each tie becomes one categorical feature, where its first column stood."""
        if not self.members:
            return model
        tie_of = {member: name for name, own in self.members.items() for member in own}
        raw: dict[str, Feature] = {}
        sources = []
        for index, feature in enumerate(model.features):
            name = tie_of.get(index, feature.name)
            if name not in raw:
                raw[name] = self._tied(name) if index in tie_of else feature
            position = list(raw).index(name) if index in tie_of else len(raw) - 1
            if index in tie_of:
                column = self._seen[name][:, self.members[name].index(index)]
                # The last two cells, for any other label and for missing, are never reached.
                sources.append(Source.table(position, [*column, column[0], column[0]]))
            else:
                sources.append(Source.identity(position, feature))
        domain = domain_without(model, [model.features[member].name for member in tie_of])
        return replace(pull_back(model, list(raw.values()), sources), domain=domain)

    def _tied(self, name: str) -> Feature:
        if not len(self._seen[name]):
            raise DomainError(f"the tie {name!r} takes its combinations from a table; give `data=`")
        members = [self.features[member] for member in self.members[name]]
        columns = [feature.name for feature in untied(self.features)]
        tie = Tie(
            members,
            positions=[columns.index(member.name) for member in members],
            combinations=[values_of(members, numbers) for numbers in self._seen[name].tolist()],
        )
        return Feature(name, categories=_labels(tie.combinations), tie=tie)


def _has_tie(model: ModelRecord, name: str, columns: Sequence[str]) -> bool:
    for feature in model.features:
        if feature.name == name and feature.tie is not None:
            members = [name_key(member.name) for member in feature.tie.members]
            return members == [name_key(column) for column in columns]
    return False


def _accepts(feature: Feature, numbers: Floats) -> Mask:
    """Which numbers or codes the model gives a prediction for."""
    least = -limits.MAGNITUDE if feature.least is None else feature.least
    greatest = limits.MAGNITUDE if feature.greatest is None else feature.greatest
    beyond = (numbers < least) | (numbers > greatest)
    return np.asarray(Grid([feature]).accepted[locate(feature, numbers)] & ~beyond)


def _distinct(rows: Floats) -> Floats:
    """Each row once, in order. Missing values are alike, and come last."""
    distinct = np.unique(np.where(np.isnan(rows), np.inf, rows + 0.0), axis=0)
    return np.where(np.isinf(distinct), np.nan, distinct)


def _labels(combinations: list[list[Value]]) -> list[Label]:
    """Labels such as "Masters / 14", or else JSON, if those would not all differ."""
    labels: list[Label] = [" / ".join(map(_word, values)) for values in combinations]
    if len(set(labels)) == len(labels):
        return labels
    return [json.dumps(values, ensure_ascii=False) for values in combinations]


def _word(value: Value) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return "missing" if value is None else str(value)
