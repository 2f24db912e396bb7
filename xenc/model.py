"""Loading a model, with the options that shape it."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from xenc import tables
from xenc.tables.columns import Layout, Mark
from xenc_encoder import bundle, decision, readers
from xenc_encoder.domain import infer
from xenc_encoder.files import parse_typed_json, read_bytes, write_file
from xenc_encoder.formats.smtlib import Encoding
from xenc_encoder.problem import Problem
from xenc_encoder.readers import groups, stored
from xenc_runner.session.predictor import Predictor, Scored
from xenc_runner.session.reject import Band, fit_band
from xenc_schemas import model as records
from xenc_schemas.base import Label
from xenc_schemas.domain import Domain, Limits
from xenc_schemas.errors import DomainError, TableError, UsageError, naming
from xenc_schemas.result import Prediction

PathLike = str | os.PathLike[str]


class Model:
    """A predictor with its domain, from `load`. It no longer needs the library that trained it."""

    def __init__(self, record: records.Model, decimal: Mark | None = None) -> None:
        self.record, self.layout = record, Layout(record, decimal=decimal)

    def __repr__(self) -> str:
        return f"<xenc.Model: {self.record.source}; {len(self.features)} features; {self.domain}>"

    def __reduce__(self) -> tuple[type["Model"], tuple[records.Model, Mark | None]]:
        return Model, (self.record, self.layout.decimal)

    @cached_property
    def problem(self) -> Problem:
        return Problem(self.record)

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.problem)

    @property
    def features(self) -> list[str]:
        return [feature.name for feature in self.record.features]

    @property
    def classes(self) -> list[Label]:
        return list(self.record.decision.classes)

    @property
    def reject(self) -> tuple[float, float] | None:
        return self.record.decision.reject

    @property
    def domain(self) -> str:
        """What a free feature may be, in a few words."""
        return self.problem.domain_summary

    def save(self, path: PathLike) -> None:
        """Write a file for `load` and the command line, with the domain and any reject band."""
        write_file(Path(path), stored.file_bytes(self.record))

    def predict(self, rows: tables.Table) -> list[Prediction]:
        chunks = tables.read(rows, self.layout)
        return [record for chunk in chunks for record in self._predictor.predict(chunk)]

    def fit_reject(
        self, data: tables.Table, target: str | Sequence[Label], cost: float = 0.24
    ) -> "Model":
        """This model with the band that minimises error plus `cost` times the share rejected.

        `target` names the column of true classes, or lists them.
        """
        band = self.fit_band(data, target, cost)
        return Model(decision.with_reject(self.record, band.low, band.high), self.layout.decimal)

    def fit_band(self, data: tables.Table, target: str | Sequence[Label], cost: float) -> Band:
        if self.record.decision.task != "binary":
            raise UsageError(
                f"fit-reject needs a binary classifier; this is {self.record.decision.task}"
            )
        name = target if isinstance(target, str) else "target"
        if isinstance(target, str) and target in self.features:
            raise UsageError(
                f"the target {target!r} is one of the model's features; name another column"
            )
        classes = records.Feature(name, categories=self.classes)
        if isinstance(target, str):
            both = tables.read_whole(
                data, Layout(self.record, decimal=self.layout.decimal, extra=classes)
            )
            rows, truth = both._replace(numbers=both.numbers[:, :-1].copy()), both.numbers[:, -1]
        else:
            rows = tables.read_whole(data, self.layout)
            only = Layout(msgspec.structs.replace(self.record, features=[classes], named=True))
            truth = tables.read_whole({name: np.ravel(np.array(target, object))}, only).numbers[
                :, 0
            ]
        if len(truth) != len(rows.positions):
            raise TableError(f"there are {len(rows.positions)} rows, but {len(truth)} classes")
        scored = Scored(self._predictor, rows)
        unknown = dict.fromkeys(
            np.flatnonzero(~(truth < 2)).tolist(),
            f"{name!r} is not one of the model's classes, {self.classes}",
        )
        for row, fault in {**unknown, **scored.faults}.items():
            raise TableError(
                f"{data if tables.is_path(data) else 'the table'}: row {row}: {fault}; correct it"
            )
        return fit_band(scored.library[:, 0], truth == 1, self.record.decision.boundary, cost)


def load(
    source: Any,
    *,
    domain: PathLike | Mapping[str, Any] | None = None,
    data: tables.Table | None = None,
    threshold: float | None = None,
    reject: tuple[float, float] | None = None,
    rounds: Literal["best", "all"] | None = None,
    missing: float | None = None,
    decimal: Mark | None = None,
) -> Model:
    """Read a model file, a bundle, or a fitted estimator or pipeline, exactly or not at all.

    `data` gives the domain that a table spans, and `domain` states one; a feature in both takes
    what `domain` says. `decimal` is the decimal mark of tables in which it is ambiguous.
    """
    if rounds not in (None, "best", "all") or decimal not in (None, ".", ","):
        raise UsageError("rounds is 'best' or 'all', and decimal is '.' or ','")
    if reject is not None and np.shape(reject) != (2,):
        raise UsageError("reject is a pair of scores, (low, high)")
    missing = None if missing is None else float(missing)
    if isinstance(source, Model):
        record, decimal = (
            readers.with_options(source.record, rounds, missing),
            decimal or source.layout.decimal,
        )
    elif tables.is_path(source):
        record = readers.read_file(Path(source), rounds=rounds, missing=missing)
    else:
        record = readers.read_object(source, rounds=rounds, missing=missing)
    if threshold is not None and reject is not None:
        raise UsageError(
            "a reject band replaces the threshold; give one of --threshold and --reject"
        )
    if threshold is not None:
        record = decision.with_threshold(record, float(threshold))
    if reject is not None:
        record = decision.with_reject(record, *reject)

    label = domain if tables.is_path(domain) else "domain"
    with naming(label):
        stated = _domain(domain)
        record = groups.with_groups(record, stated.groups)
    if data is not None:
        chunks = tables.read(data, Layout(record, decimal=decimal))
        readable = (np.delete(chunk.numbers, list(chunk.faults), axis=0) for chunk in chunks)
        record = groups.with_ranges(record, infer(record.features, readable))
    if stated.features:
        with naming(label):
            record = groups.with_ranges(record, stated.features)
    return Model(record, decimal)


def _domain(given: Any) -> Domain:
    """A domain file or mapping. Its features may stand alone, and `[low, high]` is a range."""
    document = (
        parse_typed_json(read_bytes(Path(given), DomainError), DomainError)
        if tables.is_path(given)
        else given
    )
    if document is None:
        return Domain()
    if not isinstance(document, Mapping):
        raise DomainError('a domain maps names to limits, as in {"features": {"age": [18, 90]}}')
    if document.keys() - set(Domain.__struct_fields__):
        document = {"features": document}
    try:
        plain = msgspec.to_builtins(document, enc_hook=lambda value: value.tolist())
        msgspec.json.encode(plain)  # refuses text that is not Unicode
        features = plain.get("features")
        for name, limits in features.items() if isinstance(features, dict) else ():
            if isinstance(limits, list | tuple) and any(isinstance(item, str) for item in limits):
                features[name] = {"categories": limits}
            elif isinstance(limits, list | tuple) and len(limits) == 2:
                features[name] = {"low": limits[0], "high": limits[1]}
            with naming(repr(name)):
                _convert(features[name], Limits)
        stated: Domain = _convert(plain, Domain)
        return stated
    except (AttributeError, TypeError, RecursionError, UnicodeError) as cause:
        raise DomainError(f"it holds something that is not plain data ({cause})") from None


def _convert(document: Any, kind: Any) -> Any:
    try:
        return msgspec.convert(document, kind)
    except msgspec.ValidationError as cause:
        raise DomainError(f"{cause}; see the domain file in docs/formats.md") from None


def compile(
    model: Any, *, formats: str | Sequence[str] = ("smt2", "mps"), encoding: Encoding = "paths"
) -> bundle.Bundle:
    """The model's solver files and manifest, ready to `save`. No solver is loaded."""
    listed = [kind.strip() for kind in formats.split(",")] if isinstance(formats, str) else formats
    return bundle.build(as_model(model).problem, listed, encoding)


def as_model(model: Any) -> Model:
    return model if isinstance(model, Model) else load(model)
