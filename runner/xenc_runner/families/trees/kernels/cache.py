"""Keeps compiled kernels on disk.

numba's own cache does not serve here. It misses an edit to a callee in another file, raises on a
damaged file, and does not read a folder that it cannot write, such as one in a container image.
"""

import contextlib
import hashlib
import pickle
import re
import sys
import uuid
import zlib
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import caching, compiler, serialize
from numba.misc.appdirs import user_cache_dir

_PACKAGE = Path(__file__).parent
_FAMILY_IMPORT = re.compile(r"^from (xenc_runner\.families\.[\w.]+) import", re.MULTILINE)


def cache_folders() -> list[Path]:
    """Where kernels are looked for. They are saved in the first of these that takes them."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR) / "xenc"]
    return [_PACKAGE / "__pycache__", Path(user_cache_dir("xenc", appauthor=False))]


@cache
def _source_digest(module: str) -> str:
    """A hash of a module's source and of all the family's modules that it builds on."""
    source = Path(str(sys.modules[module].__file__)).read_text(encoding="utf-8")
    imported = [_source_digest(name) for name in _FAMILY_IMPORT.findall(source)]
    return hashlib.sha256(repr((source, imported)).encode()).hexdigest()


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """One file for each version of a kernel. A file that cannot be used counts as absent.

    `cache_path` is the folder that the kernel was last read from or saved in, if any.
    """

    cache_path: Path | None = None

    def __init__(self, module: str, name: str) -> None:
        self._module, self._name = module, name

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would refresh the context here, which loads all that compiling needs, and SciPy.
        file_name = self._file_name(signature, context.codegen())
        for folder in cache_folders():
            try:  # zlib's checksum keeps damaged machine code from being run
                pickled = zlib.decompress((folder / file_name).read_bytes())
            except (OSError, zlib.error):
                continue
            self.cache_path = folder
            return compiler.CompileResult._rebuild(context, *pickle.loads(pickled))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        file_name = self._file_name(signature, compiled.codegen)
        content = zlib.compress(serialize.dumps(compiled._reduce()), 1)
        for folder in cache_folders():
            partial = folder / f"{uuid.uuid4().hex}.partial"
            try:
                folder.mkdir(parents=True, exist_ok=True)
                partial.write_bytes(content)
                partial.replace(folder / file_name)
            except OSError:
                with contextlib.suppress(OSError):
                    partial.unlink()
            else:
                self.cache_path = folder
                return

    def _file_name(self, signature: Any, codegen: Any) -> str:
        versions = (sys.implementation.cache_tag, numba.__version__, llvmlite.__version__)
        settings = (codegen.magic_tuple(), numba.config.BOUNDSCHECK)
        key = repr((_source_digest(self._module), str(signature), versions, settings))
        return f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.nbc"


def saved_in(kernel: Any) -> Path | None:
    """The folder that has this entry point, once it has run. None if no folder would take it."""
    folder: Path | None = kernel.stats.cache_path
    return folder
