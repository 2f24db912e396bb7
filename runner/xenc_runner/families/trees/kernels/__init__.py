"""The compiled kernels. They allocate nothing, and return to Python after bounded work."""

import contextlib
import logging
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from xenc_schemas.base import Array

Function = TypeVar("Function", bound=Callable[..., Any])

# numba's cache misses an edit to a callee in another file, so every name carries all sources.
_SOURCES = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


#: Casts as numba compiles them. Unsigned indices spare it the test for negative ones.
u32: Callable[[Any], int] = cast(Any, np.uint32)
i64: Callable[[Any], int] = cast(Any, np.int64)
f32: Callable[[Any], float] = cast(Any, np.float32)


def kernel(function: Function) -> Function:
    """Compile for use by other kernels."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def loose_kernel(function: Function) -> Function:
    """As `kernel`, but free to reorder float sums. Only for what no proof rests on."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, fastmath=True, **_OPTIONS)(function))


def entry(function: Function) -> Function:
    """Compile for use from Python, and keep the result on disk if any folder allows it."""
    function.__qualname__ += f"_{_SOURCES:08x}"
    compiled = numba.njit(**_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):
        compiled.enable_caching()
    return cast(Function, compiled)


@kernel
def copy(source: Array, target: Array) -> None:
    """Slice assignment would allocate."""
    for index in range(len(source)):
        target[index] = source[index]


class _Notice(event.Listener):  # type: ignore[misc]
    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"].__module__.startswith(__name__):
            self.given = True
            logging.getLogger("xenc").warning("Compiling xenc's search; this happens only once.")

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compile", _Notice())
