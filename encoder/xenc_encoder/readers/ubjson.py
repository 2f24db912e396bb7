"""The part of UBJSON that XGBoost writes, with its typed arrays read straight into numpy."""

from typing import Any

import numpy as np

from xenc_schemas import limits
from xenc_schemas.errors import ModelError

_NUMBERS = {
    ord(marker): np.dtype(kind)
    for marker, kind in zip("iUIlLdD", ">i1 >u1 >i2 >i4 >i8 >f4 >f8".split(), strict=True)  # noqa: SIM905
}
_CONSTANTS = {ord("Z"): None, ord("T"): True, ord("F"): False}


def loads(data: bytes) -> Any:
    reader = _Reader(data)
    return reader.value(reader.marker(), 0)


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.data, self.position = data, 0

    def fault(self, what: str) -> ModelError:
        return ModelError(f"UBJSON {what} at byte {self.position}; save the model again")

    def take(self, count: int) -> bytes:
        if self.position + count > len(self.data):
            raise self.fault("is truncated")
        self.position += count
        return self.data[self.position - count : self.position]

    def marker(self) -> int:
        return self.take(1)[0]

    def skip(self, marker: bytes) -> bool:
        found = self.data.startswith(marker, self.position)
        self.position += found
        return found

    def length(self) -> int:
        kind = _NUMBERS.get(self.marker())
        if kind is None or kind.kind == "f":
            raise self.fault("has a bad length")
        return int.from_bytes(self.take(kind.itemsize), "big")

    def text(self) -> str:
        return self.take(self.length()).decode()

    def value(self, marker: int, depth: int) -> Any:
        if depth > limits.NESTING:
            raise self.fault(f"is nested beyond xenc's limit of {limits.NESTING}")
        if marker in _NUMBERS:
            kind = _NUMBERS[marker]
            return np.frombuffer(self.take(kind.itemsize), kind).item()
        if marker in _CONSTANTS:
            return _CONSTANTS[marker]
        if marker == ord("S"):
            return self.text()
        if marker == ord("["):
            return self.array(depth + 1)
        if marker != ord("{"):
            raise self.fault("has an unknown marker")
        members = {}
        while not self.skip(b"}"):
            key = self.text()
            members[key] = self.value(self.marker(), depth + 1)
        return members

    def array(self, depth: int) -> Any:
        if self.skip(b"$"):
            kind = _NUMBERS.get(self.marker())
            if kind is None or not self.skip(b"#"):
                raise self.fault("has a bad typed array")
            return np.frombuffer(self.take(self.length() * kind.itemsize), kind)
        if self.skip(b"#"):
            return [self.value(self.marker(), depth) for _ in range(self.length())]
        items = []
        while not self.skip(b"]"):
            items.append(self.value(self.marker(), depth))
        return items
