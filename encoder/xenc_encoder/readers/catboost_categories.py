"""CatBoost's categorical features. It keeps only hashes of their labels, so a table supplies them.

Which way each label goes at each split is asked of CatBoost, with a model of one-split trees.
"""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from xenc_encoder.labels import Labels
from xenc_encoder.readers.reading import Examples
from xenc_encoder.readers.trees import CategorySet
from xenc_schemas.base import Label
from xenc_schemas.errors import UnsupportedModelError
from xenc_schemas.model import Feature

_HASH_FACTOR = 0x4906BA494954CB65  # a statistic's table is keyed by a label's hash times its square
_EMPTY_KEY = 2**64 - 1


class CategorySplits(NamedTuple):
    """All features, and by the number of each categorical split, its column and its labels."""

    features: list[Feature]
    columns: dict[int, int]
    sets: dict[int, CategorySet]


def read(
    document: dict[str, Any],
    splits: Sequence[dict[str, Any]],
    features: list[Feature],
    named: bool,
    live: Any,
    examples: Examples | None,
) -> CategorySplits:
    described = document["features_info"]
    positions = [own["flat_feature_index"] for own in described["categorical_features"]]
    tested = _tested_features(described)
    if live is None or examples is None:
        raise UnsupportedModelError(
            "CatBoost keeps only hashes of its categories; in Python, give the live model and its "
            "training table, as in xenc.load(model, data=table), and save that"
        )
    features = list(features)
    found = examples.labels([feature.name for feature in features], named, positions)
    for position, labels in zip(positions, found, strict=True):
        features[position] = Feature(
            features[position].name, categories=_hashable(labels), other=True
        )

    numbers = [number for number, own in enumerate(splits) if own["split_type"] != "FloatFeature"]
    columns = {number: positions[tested[splits[number]["split_index"]]] for number in numbers}
    sets = {}
    if numbers:
        sides, hashes = _ask(document, [splits[number] for number in numbers], features)
        _require_every_label(document, features, hashes)
        for number, right in zip(numbers, sides.T, strict=True):
            count = len(features[columns[number]].categories or [])
            members = frozenset(np.flatnonzero(right[:count]).tolist())
            sets[number] = CategorySet(members, go_right=True, unseen_right=bool(right[count]))
    return CategorySplits(features, columns, sets)


def _hashable(labels: Sequence[Label]) -> list[Label]:
    """CatBoost takes only text and whole numbers."""
    whole = [int(own) if isinstance(own, float) and own.is_integer() else own for own in labels]
    return sorted({label for label in whole if not isinstance(label, float)}, key=_sort_key)


def _spelt(label: Label) -> str:
    """The text that CatBoost hashes."""
    return str(int(label)) if isinstance(label, bool) else str(label)


def _sort_key(label: Label) -> tuple[bool, Label]:
    return isinstance(label, str), label


def _tested_features(described: dict[str, Any]) -> dict[int, int]:
    """By CatBoost's index of a split, the categorical feature that it tests."""
    index = sum(len(own.get("borders") or ()) for own in described.get("float_features") or ())
    owners = [
        own["feature_index"]
        for own in described["categorical_features"]
        for _ in own.get("values", ())
    ]
    for statistic in described.get("ctrs") or ():
        if len(statistic["elements"]) > 1:
            raise UnsupportedModelError(
                "a split tests a statistic of several features combined; "
                "retrain with max_ctr_complexity=1"
            )
        owners += [statistic["elements"][0]["cat_feature_index"]] * len(statistic["borders"])
    return dict(enumerate(owners, index))


def _ask(
    document: dict[str, Any], splits: Sequence[dict[str, Any]], features: Sequence[Feature]
) -> tuple[Any, dict[str, int]]:
    """Whether each label goes right at each split, and each label's hash.

    Row `k` holds every feature's label `k`, or an unseen one after its last.
    """
    import catboost

    count = 1 + max(len(feature.categories or ()) for feature in features)
    rows = np.zeros((count, len(features)), dtype=object)
    categorical = [i for i, feature in enumerate(features) if feature.categories is not None]
    for index in categorical:
        labels = Labels(features[index])
        rows[:, index] = "".join(map(str, ["unseen ", *labels.categories[-1:], "\t"]))
        rows[: labels.other, index] = [*map(_spelt, labels.categories)]
    pool = catboost.Pool(rows, cat_features=categorical)

    described = dict(document["features_info"])
    for kind in ("float_features", "categorical_features"):  # the pool goes by position
        described[kind] = [own | {"feature_id": ""} for own in described.get(kind) or ()]
    stumps = [
        {"splits": [split], "leaf_values": [0, 1], "leaf_weights": [1, 1]} for split in splits
    ]
    asked = {"features_info": described, "oblivious_trees": stumps, "scale_and_bias": [1, [0]]}
    if "ctr_data" in document:
        asked["ctr_data"] = document["ctr_data"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "stumps.json"
        path.write_text(json.dumps(asked | {"model_info": {}}))
        model = catboost.CatBoost().load_model(str(path), format="json")
        model.save_model(str(path), format="json", pool=pool)
        listed = json.loads(path.read_bytes())["features_info"]["cat_features_hash"]
    return model.calc_leaf_indexes(pool), {own["value"]: own["hash"] for own in listed}


def _require_every_label(
    document: dict[str, Any], features: Sequence[Feature], hashes: dict[str, int]
) -> None:
    """A label that training saw and the table lacks would pass for an unseen one."""
    for own in document["features_info"]["categorical_features"]:
        feature = features[own["flat_feature_index"]]
        known = {
            (hashes[_spelt(label)] + 2**31) % 2**32 - 2**31 for label in feature.categories or ()
        }
        absent = len(set(own.get("values", ())) - known)
        keys = {value * _HASH_FACTOR**2 % 2**64 for value in known} | {_EMPTY_KEY}
        for identifier, table in document.get("ctr_data", {}).items():
            if json.loads(identifier)["identifier"][0]["cat_feature_index"] == own["feature_index"]:
                stored = set(map(int, table["hash_map"][:: table["hash_stride"]]))
                absent = max(absent, len(stored - keys))
        if absent:
            raise UnsupportedModelError(
                f"the table lacks {absent} of the labels that {feature.name!r} had in training; "
                "give the training table as `data=`"
            )
