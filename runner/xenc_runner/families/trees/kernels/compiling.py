"""The decorators that compile kernels."""

import gc
import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import compiler, event, types
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import CPUDispatcher
from numba.core.types.misc import unliteral

from xenc_runner.families.trees.kernels.cache import KernelCache
from xenc_schemas.base import Array

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "_nrt": False,  # no allocation, so no reference counts
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "no_rewrites": True,  # they are for array expressions, and take time
}

#: Casts as numba compiles them. An unsigned index spares it the test for a negative one.
u32: Callable[[Any], int] = cast(Any, np.uint32)
u64: Callable[[Any], int] = cast(Any, np.uint64)
i64: Callable[[Any], int] = cast(Any, np.int64)
f32: Callable[[Any], float] = cast(Any, np.float32)


class _UnoptimisedLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Holds a kernel's LLVM code until an entry point links it in.

    numba would optimise it and make machine code of it, and again with each caller up the chain.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    """A function that only compiled code can call."""

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """Take every integer as 64 bits, or each width and constant would be compiled apart."""
        widened = [
            numba.int64 if isinstance(argument, types.Integer) else unliteral(argument)
            for argument in arguments
        ]
        return super().get_call_template(widened, keywords)

    def compile(self, arguments: Any) -> None:
        if arguments in self.overloads:
            return
        flags = compiler.Flags()
        self.targetdescr.options.parse_as_flags(flags, self.targetoptions)
        flags.no_compile = flags.no_cpython_wrapper = True
        library = _UnoptimisedLibrary(self.targetctx.codegen(), self.py_func.__name__)
        contexts = (self.typingctx, self.targetctx)
        result = compiler.compile_extra(
            *contexts, self.py_func, arguments, None, flags, {}, library
        )
        self.targetctx.insert_user_function(result.fndesc, result.fndesc, [library])
        self.overloads[arguments] = result._replace(entry_point=result.fndesc)


def kernel(function: Function) -> Function:
    """Compile for use by other kernels."""
    return cast(Function, _Kernel(function, locals={}, targetoptions=dict(_OPTIONS)))


def inexact_kernel(function: Function) -> Function:
    """As `kernel`, but free to reorder sums of floats. Only for what no proof rests on."""
    return cast(Function, _Kernel(function, locals={}, targetoptions=_OPTIONS | {"fastmath": True}))


class _Entry(CPUDispatcher):  # type: ignore[misc]
    """A function that Python can call."""

    def compile(self, signature: Any) -> Any:
        """Compiling makes millions of objects, and to collect them meanwhile only slows it."""
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile(signature)
        finally:
            if was_collecting:
                gc.enable()


def entry(function: Function) -> Function:
    """Compile for use from Python, and keep the result on disk if any folder allows it."""
    compiled = _Entry(function, locals={}, targetoptions=dict(_OPTIONS))
    compiled._cache = KernelCache(function.__module__, function.__name__)
    return cast(Function, compiled)


@kernel
def copy(source: Array, target: Array) -> None:
    """Slice assignment would allocate."""
    for index in range(len(source)):
        target[index] = source[index]


class _Notice(event.Listener):  # type: ignore[misc]
    """Says once why the first call is slow."""

    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and isinstance(started.data["dispatcher"], _Entry):
            self.given = True
            logging.getLogger("xenc").warning("Compiling xenc's search; this happens only once.")

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compile", _Notice())
