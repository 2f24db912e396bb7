"""The cost of each feature, from a mapping, a JSON file or a table."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from xenc import tables
from xenc.tables.dialect import Dialect
from xenc.tables.files import can_be_reread
from xenc.tables.side import Field, read_side
from xenc_encoder.files import parse_typed_json, read_bytes
from xenc_schemas.errors import UsageError, naming

_FIELDS = (Field("feature"), Field("cost", numeric=True, synonyms=("costs", "weight")))


def read_costs(
    given: Any, find: Callable[[str], int], dialect: Dialect | None = None
) -> dict[int, float]:
    """Costs by the position that `find` gives each name. Features that are left out cost 1."""
    is_path = tables.is_path(given)
    source = given if is_path else "`costs=`"
    pairs: Iterable[tuple[str, Any]]
    if is_path and _is_json(Path(given)):
        with naming(source):
            pairs = _json_pairs(Path(given))
    elif hasattr(given, "items") and not hasattr(given, "columns"):  # a mapping or a Series
        pairs = given.items()
    else:
        entries = read_side(given, _FIELDS, dialect)
        pairs = [(entry.cells["feature"], entry.cells["cost"]) for entry in entries]

    costs: dict[int, float] = {}
    with naming(source):
        for name, cost in pairs:
            if isinstance(cost, bool) or not isinstance(cost, int | float | np.number):
                raise UsageError(f"give the cost of {name!r} as a number")
            if (feature := find(name)) in costs:
                raise UsageError(f"{name!r} has two costs; keep one")
            costs[feature] = float(cost)
    return costs


def _is_json(path: Path) -> bool:
    if path.suffix.lower() == ".json":
        return True
    if not can_be_reread(path):
        return False
    with naming(path):
        return read_bytes(path, UsageError).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{")


def _json_pairs(path: Path) -> list[tuple[str, Any]]:
    document = parse_typed_json(read_bytes(path, UsageError), UsageError)
    if not isinstance(document, dict):
        raise UsageError('costs map names to numbers, as in {"age": 2}')
    return list(document.items())
