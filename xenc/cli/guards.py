"""Before a command runs: its output must spare its inputs, and no other run may be writing it."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from xenc.tables.files import is_standard_input
from xenc_encoder.files import writing
from xenc_encoder.overwriting import refuse_replacing
from xenc_schemas.errors import OutputError, UsageError


def partial_path(output: Path) -> Path:
    """Where the finished records wait until the output is whole."""
    return output.with_name(output.name + ".partial")


def spare_inputs(output: Path | None, inputs: Iterable[Path]) -> None:
    """Standard input and output count as the files that the shell has redirected them to."""
    paths = list(inputs)
    files = [path for path in paths if not is_standard_input(path)]
    redirected = _regular_file(sys.stdin) if len(files) < len(paths) else None
    if output is not None and output.name:
        for written in (output, partial_path(output)):
            refuse_replacing(written, files)
            if _is_same_file(written, redirected):
                raise UsageError(
                    f"the output {written} would replace the input, "
                    "which standard input is reading; choose another name"
                )
    printed_to = _regular_file(sys.stdout)
    for path in files:
        if _is_same_file(path, printed_to):
            raise UsageError(f"standard output goes to the input {path}; redirect it elsewhere")


def _regular_file(stream: IO[Any] | None) -> os.stat_result | None:
    with suppress(OSError, ValueError):
        if stream is not None and stat.S_ISREG((status := os.fstat(stream.fileno())).st_mode):
            return status
    return None


def _is_same_file(path: Path, file: os.stat_result | None) -> bool:
    with suppress(OSError):
        return file is not None and os.path.samestat(path.stat(), file)
    return False


@contextmanager
def sole_writer(output: Path | None) -> Iterator[None]:
    """Holds a lock beside the output. The system frees it however this process ends."""
    target = None if output is None else Path(os.path.realpath(output))
    if output is None or target is None or _is_device(output) or not target.name:
        yield
        return
    import filelock

    path = target.with_name(f".{target.name}.xenc-lock")
    with ExitStack() as cleanup:
        with writing(output):
            for folder in reversed(target.parents):
                if not folder.exists():
                    folder.mkdir(exist_ok=True)
                    cleanup.callback(_remove, folder)
            try:
                cleanup.enter_context(filelock.FileLock(path, timeout=0))
            except filelock.Timeout:
                raise OutputError(
                    f"another run is writing {output}; wait for it, or choose another name"
                ) from None
        cleanup.callback(_remove, path)
        yield


def _is_device(path: Path) -> bool:
    with suppress(OSError):
        return path.exists() and not (path.is_file() or path.is_dir())
    return False


def _remove(path: Path) -> None:
    """A file, or a folder if nothing was written to it."""
    with suppress(OSError):
        if path.is_dir():
            path.rmdir()
        else:
            path.unlink()
