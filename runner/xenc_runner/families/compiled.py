"""Where the families' compiled code is kept. Importing this loads numba."""

from pathlib import Path

from xenc_runner.families.trees.kernels.cache import cache_folders, saved_in
from xenc_runner.families.trees.kernels.search import advance
from xenc_schemas.errors import UsageError


def compiled_folder() -> Path:
    """The folder that took the kernels, once they have run."""
    folder = saved_in(advance)
    if folder is None:
        tried = " or ".join(map(str, cache_folders()))
        raise UsageError(f"cannot write to {tried}; set NUMBA_CACHE_DIR to a writable folder")
    return folder
