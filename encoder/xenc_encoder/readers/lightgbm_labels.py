"""Matches pandas' label lists, which LightGBM keeps in column order but without their columns."""

import json
import re
from collections.abc import Sequence

import numpy as np

from xenc_encoder.readers.reading import Examples
from xenc_schemas.base import Floats, Label
from xenc_schemas.errors import ModelError, UnsupportedModelError


def place_labels(
    names: Sequence[str],
    infos: Sequence[str],
    codes: dict[int, set[int]],
    tail: str,
    examples: Examples | None,
) -> dict[int, list[Label]]:
    """The labels by column. `infos` and `codes` say what values each column had in training.

    A frame's own types decide. Without one, a column can hold a list if its values are that
    list's codes, and the placings that label the most categorical columns stand. Where those
    disagree, a table's values may rule some out.
    """
    lists = _label_lists(tail)
    if not lists:
        return {}
    declared = re.search(r"^\[categorical_feature: ([\d,]+)\]$", tail, re.MULTILINE)
    categorical = set(codes) | set(map(int, declared[1].split(",")) if declared else ())
    gains = np.array(
        [
            [_gain(labels, info, codes.get(i), i in categorical) for i, info in enumerate(infos)]
            for labels in lists
        ]
    )
    typed = examples.category_columns(names) if examples else None
    if typed is not None and len(typed) == len(lists):
        fitting = np.isfinite(gains[np.arange(len(lists)), typed]).all()
        if fitting:
            return dict(zip(typed, lists, strict=True))

    columns = _best_columns(gains, infos)
    if None in columns and examples is not None:
        candidates = np.flatnonzero(np.isfinite(gains).any(axis=0)).tolist()
        for column, values in zip(
            candidates, examples.labels(names, True, candidates), strict=True
        ):
            gains[[not _among(values, labels) for labels in lists], column] = -np.inf
        columns = _best_columns(gains, infos)
    placed = {}
    for labels, found in zip(lists, columns, strict=True):
        if found is None:
            raise UnsupportedModelError(
                f"the model does not say which column has the pandas categories {labels[:5]}; "
                "give its training table as `data=`"
            )
        placed[found] = labels
    return placed


def _label_lists(tail: str) -> list[list[Label]]:
    stored = re.search(r"^pandas_categorical:(.*)$", tail, re.MULTILINE)
    try:
        return (json.loads(stored[1]) if stored else None) or []
    except json.JSONDecodeError:
        raise ModelError("the LightGBM file is truncated; save the model again") from None


def _gain(labels: list[Label], info: str, codes: set[int] | None, categorical: bool) -> float:
    """1 if the column is likely to hold the labels, 0 if it can, and minus infinity if not."""
    if codes is not None:
        return 1.0 if max(codes, default=0) < len(labels) else -np.inf
    if info == "none":
        return float(categorical)
    low, high = map(float, info.strip("[]").split(":"))
    if not (low.is_integer() and high.is_integer() and 0 <= low <= high < len(labels)):
        return -np.inf
    # An ordered category is split as a number. Text in the wrong column fails as soon as a table
    # is read, but numbers would pass unnoticed, so for them this column is as likely as any.
    silent = not any(isinstance(label, str) for label in labels)
    own_codes = labels == list(range(len(labels)))
    return float(silent and not own_codes and 2 * (high + 1) >= len(labels))


def _best_columns(gains: Floats, infos: Sequence[str]) -> list[int | None]:
    """Each list's column in the best placings, or None if they differ on a column in use."""
    totals = _best_ending_at(gains) + _best_ending_at(gains[::-1, ::-1])[::-1, ::-1]
    totals = totals - np.where(np.isinf(gains), 0, gains)
    columns: list[int | None] = []
    for total in totals:
        best = np.flatnonzero(total == total.max()).tolist()
        in_doubt = len(best) > 1 and any(infos[column] != "none" for column in best)
        columns.append(None if np.isinf(total.max()) or in_doubt else best[0])
    return columns


def _best_ending_at(gains: Floats) -> Floats:
    """The best total for lists up to each one, in ascending columns, with it in each column."""
    best = gains.copy()
    for row in range(1, len(best)):
        best[row] += np.concatenate(([-np.inf], np.maximum.accumulate(best[row - 1])[:-1]))
    return best


def _among(values: Sequence[Label], labels: Sequence[Label]) -> bool:
    """Whether a table's values are all labels. A text file gives its numbers as text."""
    return {*map(_spelt, values)} <= {*map(_spelt, labels)}


def _spelt(label: Label) -> str:
    return str(label).removesuffix(".0")
