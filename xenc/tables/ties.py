"""Joins the columns of each tie into the one feature that the model has for them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from xenc_encoder.combinations import numbers_of, untied, values_of
from xenc_runner.session.rows import NumberType, Rows
from xenc_schemas.model import Feature, Tie


def _key(numbers: Sequence[float]) -> tuple[float | None, ...]:
    return tuple(None if math.isnan(number) else number for number in numbers)


class Ties:
    """`features` are those to give, of which some are tied. Rows come with `untied(features)`."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self._features = features
        columns = {feature.name: index for index, feature in enumerate(untied(features))}
        self._ties = {index: own.tie for index, own in enumerate(features) if own.tie is not None}
        self._codes = {
            index: {_key(row): code for code, row in enumerate(numbers_of(tie).tolist())}
            for index, tie in self._ties.items()
        }
        #: For each feature, its column; for a tie, the first of them.
        self._sources = [
            columns[own.name] if own.tie is None else own.tie.positions[0] for own in features
        ]
        self._plain = {
            column: index for index, column in enumerate(self._sources) if index not in self._ties
        }

    def spelt_out(self, table: Any) -> Any:
        """A mapping, or a list of them, in which a tie's label gives way to its columns.

        A record's `witness` has such labels.
        """
        if isinstance(table, list):
            return [self.spelt_out(row) if isinstance(row, Mapping) else row for row in table]
        if not isinstance(table, Mapping):
            return table
        row = dict(table)
        for index, tie in self._ties.items():
            name, labels = self._features[index].name, self._features[index].categories or []
            members = [member.name for member in tie.members]
            label = row.get(name)
            if isinstance(label, str) and label in labels and not row.keys() >= set(members):
                del row[name]
                row.update(zip(members, tie.combinations[labels.index(label)], strict=True))
        return row

    def joined(self, rows: Rows) -> Rows:
        numbers, faults = rows.numbers.take(self._sources, axis=1), dict(rows.faults)
        names = [rows.names[column] for column in self._sources]
        types: list[NumberType] | None = None
        if rows.number_types is not None:
            types = [rows.number_types[column] for column in self._sources]
        for index, tie in self._ties.items():
            names[index] = self._features[index].name
            for row, own in enumerate(rows.numbers[:, tie.positions].tolist()):
                code = self._codes[index].get(_key(own))
                if code is None:
                    faults.setdefault(row, _unseen(names[index], tie, rows, row))
                numbers[row, index] = code or 0
            if types is not None:
                types[index] = "float64"
        originals = {
            (row, self._plain[column]): value
            for (row, column), value in rows.originals.items()
            if column in self._plain
        }
        return rows._replace(
            numbers=np.ascontiguousarray(numbers),
            names=names,
            originals=originals,
            faults=faults,
            number_types=types,
        )


def _unseen(name: str, tie: Tie, rows: Rows, row: int) -> str:
    values = values_of(tie.members, rows.numbers[row, tie.positions].tolist())
    words = [
        f"{rows.names[column]} = {rows.originals.get((row, column), value)!r}"
        for column, value in zip(tie.positions, values, strict=True)
    ]
    return (
        f"{' with '.join(words)} is no combination of the tie {name!r}; "
        "correct the row, or put it among those of `data=`"
    )
