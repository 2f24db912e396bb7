"""What all records share."""

from typing import Any, TypeAlias

import msgspec
import numpy as np
from numpy.typing import NDArray

Label: TypeAlias = str | int | float | bool
Value: TypeAlias = Label | None

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
Array: TypeAlias = NDArray[Any]


class Record(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Immutable, and strict about keys: a misspelt one must not pass for an absent one."""

    def to_dict(self) -> dict[str, Any]:
        """The record as plain data, with the keys and values that its JSON has."""
        data: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return data
