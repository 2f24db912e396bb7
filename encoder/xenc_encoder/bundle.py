"""A bundle: a folder with the normalised model, its solver files and their manifest."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

import msgspec

from xenc_encoder.documents import FORMATS, model_file
from xenc_encoder.files import new_folder, read_bytes
from xenc_encoder.formats.smtlib import Encoding
from xenc_encoder.overwriting import refuse_replacing
from xenc_encoder.problem import Problem
from xenc_schemas.domain import version_of
from xenc_schemas.errors import ModelError, UsageError, naming
from xenc_schemas.manifest import Manifest
from xenc_schemas.model import normalised

MANIFEST, MODEL = "manifest.json", "model.json"
_FILES = {MODEL, *(f"model.{kind}" for kind in FORMATS)}


@dataclass(frozen=True)
class Bundle:
    """The files by name, and their manifest. Equal models give equal bytes."""

    manifest: Manifest = field(repr=False)
    files: dict[str, bytes] = field(repr=False)
    inputs: tuple[Path, ...] = field(default=(), repr=False, compare=False)

    def save(self, folder: str | os.PathLike[str]) -> Path:
        """Write the folder whole. It may replace an earlier bundle, and nothing else."""
        path = Path(folder)
        refuse_replacing(path, self.inputs)
        try:
            earlier = {MANIFEST, *_read_manifest(path).files}
        except ModelError:
            earlier = set()
        with new_folder(path, earlier) as staged:
            for name, content in self.files.items():
                (staged / name).write_bytes(content)
            manifest = msgspec.json.format(msgspec.json.encode(self.manifest))
            (staged / MANIFEST).write_bytes(manifest + b"\n")
        return path


def build(problem: Problem, formats: Sequence[str], encoding: Encoding) -> Bundle:
    if unknown := set(formats) - set(FORMATS):
        raise UsageError(f"unknown format {min(unknown)!r}; choose from {', '.join(FORMATS)}")
    if encoding not in get_args(Encoding):
        raise UsageError(f"unknown encoding {encoding!r}; choose paths or cells")
    model = problem.model
    files = {MODEL: normalised(model)}
    for kind in FORMATS:
        if kind in formats:
            files[f"model.{kind}"] = model_file(problem, kind, encoding).encode()
    has_formulas = any(feature.formula for feature in model.features)
    manifest = Manifest(
        format="xenc-bundle",
        version=2 if has_formulas else max(version_of(model.domain), model.decision.version),
        source=model.source,
        files={name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
        encoding=encoding,
        scores=problem.variables.scores,
        variables=problem.variables.described(),
        domain_summary=problem.domain_summary,
        domain=model.domain,
        decision=model.decision,
        rounding_bound=problem.rounding_bound,
    )
    return Bundle(manifest, files)


def _read_manifest(folder: Path) -> Manifest:
    with naming(MANIFEST):
        try:
            manifest = msgspec.json.decode(read_bytes(folder / MANIFEST, ModelError), type=Manifest)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as cause:
            raise ModelError(f"{cause}; compile the model again, or upgrade xenc") from None
        if MODEL not in manifest.files or manifest.files.keys() - _FILES:
            raise ModelError("it does not list a bundle's files; compile the model again")
    return manifest


def read_bundle(folder: Path) -> bytes:
    """The normalised model's bytes, once every file has matched the manifest."""
    manifest = _read_manifest(folder)
    contents = {}
    for name, expected in manifest.files.items():
        with naming(name):
            contents[name] = read_bytes(folder / name, ModelError)
            if hashlib.sha256(contents[name]).hexdigest() != expected:
                raise ModelError("it does not match the manifest; compile the model again")
    stated = msgspec.to_builtins({"domain": manifest.domain, "decision": manifest.decision})
    held = msgspec.json.decode(contents[MODEL], type=dict[str, msgspec.Raw])
    for key, value in stated.items():
        if msgspec.json.encode(value) != bytes(held.get(key, b"{}")):
            raise ModelError(f"the manifest's {key} is not the model's; compile the model again")
    return contents[MODEL]
