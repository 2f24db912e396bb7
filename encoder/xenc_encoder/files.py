"""Reading whole files within limits, and writing so that output appears whole or not at all."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from xenc_schemas import limits
from xenc_schemas.errors import OutputError, XencError


def read_bytes(path: Path, error: type[XencError]) -> bytes:
    try:
        if path.stat().st_size > limits.FILE_BYTES:
            raise error(f"the file is over {limits.FILE_BYTES:,} bytes, xenc's limit")
        return path.read_bytes()
    except OSError as cause:
        raise error(f"{cause.strerror}; check the path") from None


def parse_json(data: bytes, error: type[XencError], **options: Any) -> Any:
    try:
        return json.loads(data, **options)
    except json.JSONDecodeError as cause:
        raise error(
            f"not valid JSON at line {cause.lineno}, column {cause.colno} ({cause.msg}); "
            "correct it there or, if the file is truncated, save it again"
        ) from None
    except RecursionError:
        raise error("the JSON is nested beyond xenc's limit; no real file is") from None
    except ValueError as cause:
        raise error(f"not readable as JSON ({cause}); save it again as UTF-8") from None


def parse_typed_json(data: bytes, error: type[XencError]) -> Any:
    """JSON that a person typed, where a repeated key would silently replace the first."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        result: dict[str, Any] = {}
        for key, value in pairs:
            if key in result:
                raise error(f"the key {key!r} appears twice; keep one")
            result[key] = value
        return result

    return parse_json(data, error, object_pairs_hook=unique)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Name the output in any error from the file system."""
    try:
        yield
    except OSError as cause:
        raise OutputError(f"cannot write {path}: {cause.strerror or cause}") from None


@contextmanager
def _staging(path: Path) -> Iterator[Path]:
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".xenc-", dir=path.parent) as folder:
            yield Path(folder)


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """A path to write to, which replaces `path` if the block succeeds."""
    if path.exists() and not path.is_file():  # a device or a pipe must not be replaced
        with writing(path):
            yield path
        return
    path = path.resolve()
    with _staging(path) as folder:
        yield folder / path.name
        (folder / path.name).replace(path)


def write_file(path: Path, content: str | bytes) -> None:
    with new_file(path) as staged:
        staged.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def new_folder(path: Path, written_before: set[str]) -> Iterator[Path]:
    """A folder to fill, which replaces `path` if that holds nothing but the files named."""
    with writing(path):
        present = set(os.listdir(path)) if path.exists() else set()  # noqa: PTH208
    if foreign := present - written_before:
        raise OutputError(
            f"{path} holds {min(foreign)!r}, which xenc did not write there; choose another folder"
        )
    path = path.resolve()
    if path == Path.cwd():
        raise OutputError("the output would replace the current folder; name a folder inside it")
    with _staging(path) as folder:
        (folder / "new").mkdir()
        yield folder / "new"
        if path.exists():
            shutil.move(path, folder / "old")
        (folder / "new").replace(path)
