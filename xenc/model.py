"""Loading a model, with the options that shape it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from xenc import tables
from xenc.domains import with_domain
from xenc.examples import TableExamples
from xenc.tables.columns import Layout
from xenc.tables.dialect import Dialect, Mark, number_or_word
from xenc_encoder import bundle, readers, thresholds
from xenc_encoder.files import write_file
from xenc_encoder.formats.smtlib import Encoding
from xenc_encoder.overwriting import paths_among, refuse_replacing
from xenc_encoder.problem import Problem
from xenc_encoder.readers import check, stored
from xenc_encoder.readers.reading import Context, Reading
from xenc_runner.session.predictor import Predictor, ScoredRows
from xenc_runner.session.reject import Band, fit_band
from xenc_runner.session.rows import Rows
from xenc_schemas.base import Label
from xenc_schemas.errors import TableError, UsageError
from xenc_schemas.model import Feature, ModelRecord
from xenc_schemas.result import Prediction

PathLike = str | os.PathLike[str]


class Model:
    """A predictor with its domain, from `load`. It no longer needs the library that trained it."""

    def __init__(
        self, record: ModelRecord, dialect: Dialect | None = None, inputs: Sequence[Path] = ()
    ) -> None:
        self.record, self.layout = record, Layout(record, dialect)
        #: The files that it was loaded from, which nothing saved from it may replace.
        self.inputs = tuple(inputs)

    def __repr__(self) -> str:
        return f"<xenc.Model: {self.record.source}; {len(self.features)} features; {self.domain}>"

    def __reduce__(self) -> tuple[type["Model"], tuple[Any, ...]]:
        return Model, (self.record, self.layout.dialect, self.inputs)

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
        refuse_replacing(Path(path), self.inputs)
        write_file(Path(path), stored.file_bytes(self.record))

    def predict(self, rows: tables.Table, *, id: str | None = None) -> list[Prediction]:
        """Predict each row of a table as the model's own library does.

        `id` names the column that identifies each row. By default it is a pandas index.
        """
        chunks = tables.read(rows, self.layout.with_id(id))
        return [record for chunk in chunks for record in self._predictor.predict(chunk)]

    def faults(self, rows: Rows) -> dict[int, str]:
        """By index, why some rows that have been read get no prediction."""
        predictor = self._predictor
        return predictor.faults(rows, predictor.family.scorer.locate(rows.numbers))

    def fit_reject(
        self, data: tables.Table, target: str | Sequence[Label], cost: float = 0.24
    ) -> "Model":
        """This model with the band that minimises error plus `cost` times the share rejected.

        `data` is the table on which both are counted. `target` names its column of true classes,
        or lists them.
        """
        band = self.fit_band(data, target, cost)
        record = thresholds.with_reject(self.record, band.low, band.high)
        return Model(record, self.layout.dialect, [*self.inputs, *paths_among(data)])

    def fit_band(self, data: tables.Table, target: str | Sequence[Label], cost: float) -> Band:
        """The band that `fit_reject` chooses, with its shares of errors and of rejections."""
        if self.record.decision.task != "binary":
            raise UsageError(
                f"a reject band needs a binary classifier; this is {self.record.decision.task}"
            )
        name = target if isinstance(target, str) else "target"
        if isinstance(target, str) and target in self.features:
            raise UsageError(
                f"the target {target!r} is one of the model's features; name another column"
            )
        classes = Feature(name, categories=self.classes)
        if isinstance(target, str):
            both = tables.read_whole(data, Layout(self.record, self.layout.dialect, extra=classes))
            rows, truth = both._replace(numbers=both.numbers[:, :-1].copy()), both.numbers[:, -1]
        else:
            rows = tables.read_whole(data, self.layout)
            only = Layout(msgspec.structs.replace(self.record, features=[classes], named=True))
            listed = {name: np.ravel(np.array(target, object))}
            truth = tables.read_whole(listed, only).numbers[:, 0]
        if len(truth) != len(rows.positions):
            raise TableError(f"there are {len(rows.positions)} rows, but {len(truth)} classes")
        scored = ScoredRows(self._predictor, rows)
        unknown = dict.fromkeys(
            np.flatnonzero(~(truth < 2)).tolist(),
            f"{name!r} is not one of the model's classes, {self.classes}",
        )
        if faults := unknown | scored.faults:
            row, source = min(faults), data if tables.is_path(data) else "the table"
            raise TableError(f"{source}: row {row}: {faults[row]}; correct it")
        return fit_band(scored.library[:, 0], truth == 1, self.record.decision.boundary, cost)


def load(
    source: Any,
    *,
    domain: PathLike | Mapping[str, Any] | None = None,
    data: tables.Table | None = None,
    threshold: float | None = None,
    reject: tuple[float, float] | None = None,
    rounds: Literal["best", "all"] | None = None,
    missing: float | str | None = None,
    decimal: Mark | None = None,
    charset: str | None = None,
) -> Model:
    """Read a model file, a bundle, or a fitted estimator or pipeline, exactly or not at all.

    A live estimator is checked against its own predictions.

    Args:
        source: A path, a fitted estimator or pipeline, or another `Model`.
        domain: What a free feature may be, as a file or a mapping.
        data: A table, whose extremes and labels give the domain. A feature that is also in
            `domain` takes what that says.
        threshold: The probability above which the upper class is predicted, or the value that a
            regression is compared with.
        reject: `(low, high)`, the closed band of scores that are rejected.
        rounds: Whether an early-stopped XGBoost model uses its "best" rounds, or "all".
        missing: A number, or a word in tables, that stands for missing.
        decimal: The decimal mark of tables in which it is ambiguous.
        charset: The character set of text files that are not UTF-8.
    """
    if rounds not in (None, "best", "all"):
        raise UsageError('give `rounds="best"` or `rounds="all"`')
    if reject is not None and np.shape(reject) != (2,):
        raise UsageError("`reject=` is a pair of scores, low and high")
    missing, missing_word = number_or_word(missing)
    dialect = Dialect(decimal, charset, missing_word)
    inputs = paths_among(source, domain, data)
    examples = None if data is None else TableExamples(data, dialect)
    context, reading = Context(rounds, missing, examples), None
    if isinstance(source, Model):
        record = readers.with_options(source.record, rounds, missing)
        dialect, inputs = dialect.over(source.layout.dialect), [*source.inputs, *inputs]
    elif tables.is_path(source):
        record = readers.read_file(Path(source), context)
    else:
        reading = readers.read_object(source, context)
        record = reading.model
    if threshold is not None and reject is not None:
        raise UsageError(
            "a reject band replaces the threshold; give one of `threshold=` and `reject=`"
        )
    if threshold is not None:
        record = thresholds.with_threshold(record, float(threshold))
    if reject is not None:
        record = thresholds.with_reject(record, *reject)

    record = with_domain(record, domain, data, dialect)
    if reading is not None:
        _check_reading(source, reading, context)
    return Model(record, dialect, inputs)


def _check_reading(fitted: Any, reading: Reading, context: Context) -> None:
    """An estimator knows nothing of `rounds=` or `missing=`, so it is checked without them."""
    if context.rounds is not None or context.missing is not None:
        reading = readers.read_object(fitted, Context(examples=context.examples))
    sample = context.examples.sample(reading.model) if context.examples else None
    check.require_agreement(fitted, reading, sample)


def compile(
    model: Any, *, formats: str | Sequence[str] = ("smt2", "mps"), encoding: Encoding = "paths"
) -> bundle.Bundle:
    """The model's solver files and manifest, ready to `save`. No solver is loaded.

    Args:
        model: A `Model`, or anything that `xenc.load` reads.
        formats: Any of "smt2", "mps" and "wcnf", as a list or with commas between them.
        encoding: How SMT-LIB states the splits: "paths" or "cells".
    """
    listed = [kind.strip() for kind in formats.split(",")] if isinstance(formats, str) else formats
    loaded = as_model(model)
    return replace(bundle.build(loaded.problem, listed, encoding), inputs=loaded.inputs)


def as_model(model: Any) -> Model:
    return model if isinstance(model, Model) else load(model)
