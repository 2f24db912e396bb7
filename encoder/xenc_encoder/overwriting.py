"""Output never replaces an input, or a file inside one, by whatever name or link it is reached."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from xenc_schemas.errors import UsageError


def paths_among(*given: object) -> list[Path]:
    """Those arguments that are paths, made proof against a change of the current folder."""
    return [Path(own).absolute() for own in given if isinstance(own, str | os.PathLike)]


def refuse_replacing(output: Path, inputs: Iterable[Path]) -> None:
    """Either may be a folder, such as a bundle."""
    for source in inputs:
        if any(_same(ours, theirs) for ours, theirs in _overlaps(output, source)):
            raise UsageError(
                f"the output {output} would replace the input {source}, or a part of it; "
                "choose another name"
            )


def _overlaps(output: Path, source: Path) -> Iterator[tuple[Path, Path]]:
    """The pairs of paths that must differ."""
    yield output, source
    with suppress(OSError):
        if output.is_dir():
            for folder in Path(os.path.realpath(source)).parents:
                yield output, folder
        if source.is_dir() and output.exists():
            for member in source.iterdir():
                yield output, member


def _same(first: Path, second: Path) -> bool:
    """A device or a pipe holds nothing to lose, so it may be both read and written."""
    with suppress(OSError):
        return (first.is_file() or first.is_dir()) and first.samefile(second)
    return False
