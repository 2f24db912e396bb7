"""Groups of arrays that kernels take by reference.

numba passes a named tuple by value, as several words for each array in it, and looks at every
array on each call from Python. A struct is one address, so it is quick to compile and to pass.
"""

import dataclasses
import zlib
from functools import cache
from typing import Any

import numba
import numpy as np
from numba.core import cgutils, types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    register_model,
    unbox,
)

_WORD = cgutils.intp_t


@dataclasses.dataclass(frozen=True, eq=False)
class Struct:
    """A frozen dataclass whose fields are contiguous arrays, numpy records or other structs.

    Kernels read the fields as attributes, and can write into the arrays and the records.
    """

    def __post_init__(self) -> None:
        words: list[int] = []
        members = []
        for field in dataclasses.fields(self):
            member_type, member_words = _describe(getattr(self, field.name))
            members.append((field.name, member_type, len(words)))
            words += member_words
        table = np.array(words, dtype=np.intp)
        vars(self).update(
            _table=table,
            _address=table.ctypes.data,
            _numba_type_=_struct_type(type(self).__name__, tuple(members)),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a struct holds addresses, so it cannot be copied or pickled")


def new_record(layout: np.dtype[Any]) -> Any:
    """A record of zeros that a struct can hold."""
    return np.zeros(1, layout)[0]


def _describe(member: Any) -> tuple[Any, list[int]]:
    """A member's numba type, and the words in which compiled code holds a value of that type."""
    if isinstance(member, Struct):
        return vars(member)["_numba_type_"], [vars(member)["_address"]]
    if isinstance(member, np.void):
        owner: Any = member.base
        return _item_type(member.dtype), [owner.ctypes.data]
    if not member.flags.c_contiguous:
        raise ValueError("a struct's arrays must be contiguous")
    no_owner = [0, 0]
    words = [*no_owner, member.size, member.itemsize, member.ctypes.data]
    return _array_type(member.dtype, member.ndim), [*words, *member.shape, *member.strides]


_item_type = cache(numba.from_dtype)


@cache
def _array_type(item: np.dtype[Any], dimensions: int) -> Any:
    return types.Array(_item_type(item), dimensions, "C")


class StructType(types.Type):
    """`members` has each field's type, and the index of its first word in the struct's table."""

    def __init__(self, name: str, members: tuple[tuple[str, Any, int], ...]) -> None:
        self.members = {field: (member_type, word) for field, member_type, word in members}
        super().__init__(f"{name}_{zlib.crc32(str(members).encode()):08x}")


_struct_type = cache(StructType)


@register_model(StructType)
class _StructModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, struct_type: StructType) -> None:
        super().__init__(manager, struct_type, _WORD.as_pointer())


@infer_getattr
class _StructAttributes(AttributeTemplate):  # type: ignore[misc]
    key = StructType

    def generic_resolve(self, struct_type: StructType, field: str) -> Any:
        return struct_type.members[field][0] if field in struct_type.members else None


@lower_getattr_generic(StructType)  # type: ignore[untyped-decorator]
def _load_member(context: Any, builder: Any, struct_type: Any, table: Any, field: str) -> Any:
    member_type, word = struct_type.members[field]
    pointer_type = context.get_value_type(member_type).as_pointer()
    member = builder.load(builder.bitcast(builder.gep(table, [_WORD(word)]), pointer_type))
    # The table never changes, so this load may be moved out of a loop that writes to the arrays.
    member.set_metadata("invariant.load", builder.module.add_metadata([]))
    return member


@unbox(StructType)  # type: ignore[untyped-decorator]
def _unbox_struct(struct_type: StructType, struct: Any, context: Any) -> Any:
    address = context.pyapi.object_getattr_string(struct, "_address")
    table = context.pyapi.long_as_voidptr(address)
    context.pyapi.decref(address)
    return NativeValue(context.builder.bitcast(table, _WORD.as_pointer()))
