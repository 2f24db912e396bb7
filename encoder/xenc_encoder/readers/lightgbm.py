"""LightGBM's text, from a file or from a live model."""

import math
import re
from typing import Any

import numpy as np
from msgspec.structs import replace

from xenc_encoder.readers import boosters
from xenc_encoder.readers.lightgbm_labels import place_labels
from xenc_encoder.readers.model_file import ModelFile
from xenc_encoder.readers.pullback import pull_back, with_hole
from xenc_encoder.readers.reading import Context, Examples, Reading, library_of
from xenc_encoder.readers.trees import (
    CategorySet,
    Nodes,
    assemble,
    by_position,
    coded_feature,
    set_bits,
)
from xenc_encoder.readers.validate import new_model
from xenc_encoder.sources import Source
from xenc_schemas.base import Array, Floats, Ints, Label
from xenc_schemas.errors import ModelError, UnsupportedModelError
from xenc_schemas.model import Decision, Feature, Link

_ZERO = float(np.float32(1e-35))  # LightGBM reads anything this close to zero as zero
_ZERO_RANGE = (-_ZERO, math.nextafter(_ZERO, math.inf))
_NEVER_MISSING, _ZERO_IS_MISSING = 0, 1
_REGRESSION: dict[str, Link] = {
    **dict.fromkeys(("regression", "regression_l1", "huber", "fair", "quantile", "mape"), "none"),
    **dict.fromkeys(("lambdarank", "rank_xendcg"), "none"),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), "exp"),
    "cross_entropy": "logistic",
}


def recognises(source: object) -> bool:
    if isinstance(source, ModelFile):
        return source.data.removeprefix(b"\xef\xbb\xbf").startswith((b"tree\n", b"tree\r\n"))
    return library_of(source) == "lightgbm"


def read(source: Any, context: Context) -> Reading:
    if isinstance(source, ModelFile):
        return _reading(source.data.decode("utf-8-sig"), None, context.examples)
    wrapped = boosters.is_wrapper(source)
    classes = boosters.classes_of(source)
    booster = source.booster_ if wrapped else source
    reading = _reading(booster.model_to_string(), classes, context.examples)
    if wrapped and bool(classes) == (reading.model.decision.task == "regression"):
        raise UnsupportedModelError(f"the objective does not suit a {type(source).__name__}")
    return reading._replace(
        scores=lambda table: source.predict(table, raw_score=True), has_predict=wrapped
    )


def _reading(text: str, classes: list[Label] | None, examples: Examples | None) -> Reading:
    body, found, tail = text.replace("\r\n", "\n").partition("\nend of trees")
    header, *trees = map(_fields, re.split(r"\nTree=\d+\n", body))
    stated = len(header["tree_sizes"].split()) if "tree_sizes" in header else None
    # LightGBM needs nothing after its last tree, so a file that ends there is whole.
    ends_early = not trees or "shrinkage" not in trees[-1] or len(trees) < (stated or 0)
    if not found and ends_early:
        raise ModelError("the LightGBM file is truncated; save the model again")
    if not trees or stated not in (None, len(trees)):
        raise ModelError("the number of trees is not the one stated; save the model again")
    outputs = int(header["num_tree_per_iteration"])
    if not 0 < outputs <= len(trees) or len(trees) % outputs:
        raise ModelError("the trees do not fill whole rounds; save the model again")
    rounds = len(trees) // outputs if "average_output" in header else 1
    objective = header.get("objective", "custom")
    decision = _decision(objective, classes or list(range(max(2, outputs))), rounds)

    nodes, zero_is_missing = _nodes(trees)
    names = header["feature_names"].split(" ")
    named = names != [f"Column_{index}" for index in range(len(names))]
    infos = header["feature_infos"].split(" ")
    codes = _codes(infos, nodes)
    labels = place_labels(names, infos, codes, tail, examples)
    raw = _features(names, codes, labels)
    split = nodes.left != -1
    importance = np.bincount(nodes.column[split], minlength=len(raw))
    nodes = nodes._replace(sets=by_position(nodes.sets, nodes.column, raw))

    # Splits that take zero for missing read a second copy of their column, in which it is.
    doubled = np.unique(nodes.column[zero_is_missing])
    column = nodes.column.copy()
    column[zero_is_missing] = len(raw) + np.searchsorted(doubled, column[zero_is_missing])
    features, ensemble = assemble(
        nodes._replace(column=column),
        [*raw, *(replace(raw[index], name=f"zero {index}") for index in doubled)],
        bias=[0.0] * outputs,
        outputs=[index % outputs for index in range(len(trees))],
        arithmetic="float64",
    )
    importance = np.concatenate((importance, np.zeros(len(doubled))))
    model = new_model(f"LightGBM, {objective}", features, decision, importance, ensemble)
    if len(doubled):
        raw = features[: len(raw)]
        for copy, index in enumerate(doubled.tolist(), len(raw)):
            cuts = sorted({*raw[index].cuts, *features[copy].cuts})
            raw[index] = with_hole(replace(raw[index], cuts=cuts), *_ZERO_RANGE)
        sources = [Source.identity(index, feature) for index, feature in enumerate(raw)]
        sources += [sources[index].blanked(*_ZERO_RANGE) for index in doubled]
        model = pull_back(model, raw, sources)
    return Reading(replace(model, named=named), category_columns=frozenset(labels))


def _fields(block: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}


def _decision(objective: str, classes: list[Label], rounds: int) -> Decision:
    name, *words = objective.split(" ")
    options = {key: value for key, _, value in (word.partition(":") for word in words)}
    if name == "binary":
        scale = float(options["sigmoid"])
        return Decision("binary", classes, "logistic", scale, rounds, cutoff=_cutoff(scale, rounds))
    if name == "multiclass":
        return Decision("multiclass", classes, "softmax", 1.0, rounds, compares_probabilities=True)
    if name == "multiclassova":
        scale = float(options["sigmoid"])
        return Decision(
            "multiclass", classes, "sigmoids", scale, rounds, compares_probabilities=True
        )
    if name not in _REGRESSION:
        raise UnsupportedModelError(
            f"the objective {name} is not supported; retrain with binary, multiclass or one of "
            + ", ".join(_REGRESSION)
        )
    link = "square" if "sqrt" in options else _REGRESSION[name]
    return Decision("regression", link=link, link_divisor=rounds)


def _cutoff(scale: float, rounds: int) -> float:
    """The greatest margin whose probability, in doubles, is not above one half."""
    low, high = 0.0, 1e-12 * rounds / scale
    while low < (middle := (low + high) / 2) < high:
        above = 1 / (1 + math.exp(-scale * (middle / rounds))) > 0.5
        low, high = (low, middle) if above else (middle, high)
    return low


def _numbers(tree: dict[str, str], key: str, kind: type, count: int) -> Array:
    values: Array = np.array(tree.get(key, "").split(), dtype=kind)
    if len(values) != count:
        raise ModelError(f"a tree's {key} has the wrong length; save the model again")
    return values


def _nodes(trees: list[dict[str, str]]) -> tuple[Nodes, Ints]:
    """Each tree's splits, then its leaves. Also the splits that take zero for missing."""
    columns: list[list[Array]] = []
    sets, start = {}, 0
    for number, tree in enumerate(trees):
        if tree.get("is_linear", "0") != "0":
            raise UnsupportedModelError(
                f"tree {number} has linear leaves (linear_tree=true); retrain with constant leaves"
            )
        leaves = _numbers(tree, "leaf_value", float, int(tree["num_leaves"]))
        splits = len(leaves) - 1
        threshold = _numbers(tree, "threshold", float, splits)
        left, right, column, kind = (
            _numbers(tree, key, np.int64, splits)
            for key in ("left_child", "right_child", "split_feature", "decision_type")
        )
        if splits and max(left.max(), right.max()) >= splits:
            raise ModelError(f"tree {number} has a child out of range; save the model again")
        left, right = (np.where(child < 0, splits + ~child, child) for child in (left, right))
        if (kind & 1).any():
            bounds = _numbers(tree, "cat_boundaries", np.int64, int(tree["num_cat"]) + 1)
            words = _numbers(tree, "cat_threshold", np.int64, bounds[-1])
            for node in np.flatnonzero(kind & 1).tolist():
                which = int(threshold[node])
                members = set_bits(words[bounds[which] : bounds[which + 1]])
                sets[start + node] = CategorySet(members, go_right=False)
        padded = [np.pad(a, (0, splits + 1), constant_values=-1) for a in (left, right)]
        padded += [np.pad(a, (0, splits + 1)) for a in (column, kind, threshold)]
        columns.append([*padded, np.pad(leaves, (splits, 0))])
        start += 2 * splits + 1

    left, right, column, kind, threshold, values = map(np.concatenate, zip(*columns, strict=True))
    if np.isnan(threshold).any():
        raise ModelError("a split's threshold is NaN; save the model again")
    # In `decision_type`, bit 0 is "categorical", bit 1 "missing goes left", and bits 2-3 the mode.
    mode, numeric = kind >> 2 & 3, kind & 1 == 0
    missing_left = numeric & np.where(mode == _NEVER_MISSING, threshold >= 0, kind & 2 != 0)
    sizes = np.array([len(tree[0]) for tree in columns])
    nodes = Nodes(sizes, left, right, column, _cuts(threshold), missing_left, values[:, None], sets)
    return nodes, np.flatnonzero(numeric & (mode == _ZERO_IS_MISSING))


def _cuts(threshold: Floats) -> Floats:
    """The least input that is above each threshold, once snapped to zero."""
    cut = np.where(threshold == np.inf, np.nan, np.nextafter(threshold, np.inf))
    snapped = np.where(threshold < 0, *_ZERO_RANGE)
    return np.where(np.abs(threshold) <= _ZERO, snapped, cut)


def _codes(infos: list[str], nodes: Nodes) -> dict[int, set[int]]:
    """The category codes of each categorical column."""
    codes = {
        index: {int(code) for code in info.split(":")} - {-1}
        for index, info in enumerate(infos)
        if info != "none" and not info.startswith("[")
    }
    for node, split in nodes.sets.items():
        codes.setdefault(int(nodes.column[node]), set()).update(split.members)
    return codes


def _features(
    names: list[str], codes: dict[int, set[int]], labels: dict[int, list[Label]]
) -> list[Feature]:
    features = []
    for index, name in enumerate(names):
        if index in labels:
            feature = Feature(name, categories=labels[index], other=True, missing=True)
        elif index in codes:
            zero_from = math.nextafter(-1, 0)
            feature = coded_feature(name, codes[index], through_float32=False, zero_from=zero_from)
        else:
            feature = Feature(name, missing=True)
        features.append(feature)
    return features
