"""CatBoost's JSON document, from a file or from a live model."""

import math
import tempfile
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from xenc_encoder.floats import float32_cuts
from xenc_encoder.labels import plain
from xenc_encoder.readers import catboost_categories
from xenc_encoder.readers.model_file import ModelFile
from xenc_encoder.readers.reading import Context, Reading, kind_of, require_fitted
from xenc_encoder.readers.trees import CategorySet, Nodes, assemble, require_few_nodes
from xenc_encoder.readers.validate import new_model
from xenc_schemas import limits
from xenc_schemas.base import Floats, Ints, Label
from xenc_schemas.errors import ModelError, UnsupportedModelError
from xenc_schemas.model import Decision, Feature, Link, ModelRecord

SplitEntry = dict[str, Any]

_REGRESSION: dict[str, Link] = {
    **dict.fromkeys(("RMSE", "MAE", "MAPE", "Quantile", "Expectile", "Huber"), "none"),
    **dict.fromkeys(("Lq", "LogCosh", "LogLinQuantile", "QueryRMSE", "QuerySoftMax"), "none"),
    **dict.fromkeys(("PairLogit", "PairLogitPairwise", "YetiRank", "YetiRankPairwise"), "none"),
    **dict.fromkeys(("Poisson", "Tweedie"), "exp"),
}
_LIVE = ("CatBoost", "CatBoostClassifier", "CatBoostRegressor", "CatBoostRanker")


def recognises(source: object) -> bool:
    if isinstance(source, ModelFile):
        return "features_info" in source.document
    return kind_of(source, "catboost") in _LIVE


def read(source: Any, context: Context) -> Reading:
    if isinstance(source, ModelFile):
        return Reading(_model(source.document, None, context))
    require_fitted(source, source.is_fitted())
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.json"
        source.save_model(str(path), format="json")
        document = msgspec.json.decode(path.read_bytes())
    kind = kind_of(source, "catboost")

    def scores(table: Any) -> Any:
        if kind == "CatBoostRanker":
            return source.predict(table)
        return source.predict(table, prediction_type="RawFormulaVal")

    return Reading(_model(document, source, context), scores, has_predict=kind != "CatBoost")


def _model(document: dict[str, Any], live: Any, context: Context) -> ModelRecord:
    scale, bias = document["scale_and_bias"]
    bias = [float(own) for own in np.atleast_1d(bias)] or [0.0]
    if scale != 1:
        raise UnsupportedModelError(
            f"the model's sum is scaled by {scale}, which rounds it once more; "
            "call set_scale_and_bias with the scale 1"
        )
    loss = _parsed(document["model_info"]["params"])["loss_function"]["type"]
    trees = _Trees(document, len(bias))
    decision = _decision(loss, document["model_info"], trees.width, live)
    if any(bias):  # CatBoost adds it last
        trees.add_oblivious([], np.array(bias))

    described = document["features_info"]
    if described.get("text_features") or described.get("embedding_features"):
        raise UnsupportedModelError("text and embedding features are not supported; drop them")
    numeric = described.get("float_features") or []
    every = sorted([*numeric, *(described.get("categorical_features") or [])], key=_position)
    names = [own.get("feature_id") or str(_position(own)) for own in every]
    named = names != [str(index) for index in range(len(names))]
    features = [Feature(name if named else f"x{name}", missing=True) for name in names]

    splits = list(trees.splits.values())
    column, threshold = np.zeros(len(splits) + 1, dtype=np.int64), np.zeros(len(splits) + 1)
    missing_left = np.ones(len(splits) + 1, dtype=bool)
    for number, split in enumerate(splits):
        if split["split_type"] == "FloatFeature":
            own = numeric[split["float_feature_index"]]
            column[number], threshold[number] = _position(own), split["border"]
            missing_left[number] = own["nan_value_treatment"] != "AsTrue"
    sets: dict[int, CategorySet] = {}
    if len(numeric) < len(every):
        found = catboost_categories.read(document, splits, features, named, live, context.examples)
        features, sets = found.features, found.sets
        column[list(found.columns)] = list(found.columns.values())

    nodes = trees.nodes(column, float32_cuts(threshold, inclusive=False), missing_left, sets)
    features, ensemble = assemble(
        nodes,
        features,
        bias=[0.0] * trees.width,
        outputs=[0] * len(nodes.sizes),
        arithmetic="float64",
    )
    importance = np.bincount(nodes.column[nodes.left != -1], minlength=len(features))
    model = new_model(f"CatBoost, {loss}", features, decision, importance, ensemble)
    return replace(model, named=named)


def _position(described: dict[str, Any]) -> int:
    return int(described["flat_feature_index"])


def _parsed(entry: Any) -> Any:
    """Some versions write an object as the text of its JSON."""
    return msgspec.json.decode(entry) if isinstance(entry, str) else entry


def _decision(loss: str, info: dict[str, Any], outputs: int, live: Any) -> Decision:
    if loss in _REGRESSION and outputs == 1:
        return Decision("regression", link=_REGRESSION[loss])
    if loss not in ("Logloss", "CrossEntropy", "MultiClass", "MultiClassOneVsAll"):
        raise UnsupportedModelError(
            f"the loss {loss} is not supported; retrain with Logloss, MultiClass or one of "
            + ", ".join(_REGRESSION)
        )
    classes = _classes(info, max(2, outputs), live)
    if loss == "MultiClass":
        return Decision("multiclass", classes, "softmax")
    if loss == "MultiClassOneVsAll":
        return Decision("multiclass", classes, "sigmoids")
    probability = float(info.get("binclass_probability_threshold", 0.5))
    if not 0 < probability < 1:
        raise UnsupportedModelError("the probability threshold must lie between 0 and 1; set it")
    cutoff = 0.0 - math.log(1 / probability - 1)
    return Decision("binary", classes, "logistic", boundary=cutoff, cutoff=cutoff)


def _classes(info: dict[str, Any], count: int, live: Any) -> list[Label]:
    stored = _parsed(info.get("class_params", {}))
    classes = stored.get("class_names") or []
    if live is not None:
        classes = [plain(label) for label in live.classes_]
    elif stored.get("class_label_type") == "Float":
        classes = [float(label) for label in classes]
    if max(len(classes), stored.get("classes_count", 0)) > count:
        raise UnsupportedModelError(
            "the model lists classes that training never saw; retrain without classes_count or "
            "class_names"
        )
    return classes or list(range(count))


class _Trees:
    """Node arrays for trees of any shape. `splits` has each distinct one, by CatBoost's index."""

    def __init__(self, document: dict[str, Any], width: int) -> None:
        self.width = width
        self.splits: dict[int, SplitEntry] = {}
        self._numbers: dict[int, int] = {}
        self._trees: list[tuple[Ints, Ints, Ints, Floats]] = []
        if "oblivious_trees" in document:
            require_few_nodes(
                sum(2 << len(own["splits"] or ()) for own in document["oblivious_trees"])
            )
        for tree in document.get("oblivious_trees") or ():
            self.add_oblivious(tree["splits"] or [], np.array(tree["leaf_values"], dtype=float))
        for tree in document.get("trees") or ():
            self._add_nested(tree)
        if not self._trees:
            raise ModelError("the model has no trees; train it first")

    def _number(self, split: SplitEntry) -> int:
        self.splits.setdefault(split["split_index"], split)
        return self._numbers.setdefault(split["split_index"], len(self._numbers))

    def add_oblivious(self, splits: list[SplitEntry], leaves: Floats) -> None:
        """Every level has one split, and split `k` sets bit `k` of the leaf's number."""
        count = 2 ** len(splits)
        by_level = np.array([self._number(split) for split in reversed(splits)], dtype=np.int64)
        no_split = np.full(count, -1)
        left = np.concatenate((2 * np.arange(count - 1) + 1, no_split))
        numbers = np.concatenate((np.repeat(by_level, 2 ** np.arange(len(splits))), no_split))
        values = np.concatenate(
            (np.zeros((count - 1, self.width)), leaves.reshape(count, self.width))
        )
        self._trees.append((left, left + 1, numbers, values))

    def _add_nested(self, root: dict[str, Any]) -> None:
        pending, left, numbers, values = [root], [], [], []
        for node in pending:  # it grows as children are found
            if "split" in node:
                left.append(len(pending))
                numbers.append(self._number(node["split"]))
                values.append(np.zeros(self.width))
                pending += [node["left"], node["right"]]
            else:
                left.append(-1)
                numbers.append(-1)
                values.append(np.reshape(node["value"], self.width))
            if len(pending) > limits.NODES:
                require_few_nodes(len(pending))
        self._trees.append(
            (np.array(left), np.array(left) + 1, np.array(numbers), np.array(values))
        )

    def nodes(
        self, column: Ints, cut: Floats, missing_left: Any, sets: dict[int, CategorySet]
    ) -> Nodes:
        """The arguments describe each distinct split, and have a last entry for the leaves."""
        left, right, numbers, values = map(np.concatenate, zip(*self._trees, strict=True))
        on_categories = np.flatnonzero(np.isin(numbers, list(sets))).tolist()
        return Nodes(
            np.array([len(tree[0]) for tree in self._trees]),
            left,
            right,
            column[numbers],
            cut[numbers],
            missing_left[numbers],
            values.astype(float),
            {node: sets[numbers[node]] for node in on_categories},
        )
