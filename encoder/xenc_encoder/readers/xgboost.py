"""XGBoost's `save_model` document, from 1.7 on, in a file or from a live model."""

import json
import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from xenc_encoder.floats import float32_cuts, to_float32
from xenc_encoder.readers import boosters, ubjson
from xenc_encoder.readers.model_file import ModelFile
from xenc_encoder.readers.pullback import with_sentinel
from xenc_encoder.readers.reading import (
    FLOAT32_MAX,
    FLOAT32_NOISE,
    Context,
    Reading,
    Rounds,
    library_of,
)
from xenc_encoder.readers.trees import CategorySet, Nodes, assemble, by_position, coded_feature
from xenc_encoder.readers.validate import new_model, validated
from xenc_schemas import limits
from xenc_schemas.base import Array, Floats, Label
from xenc_schemas.errors import ModelError, UnsupportedModelError, UsageError
from xenc_schemas.float32 import libm
from xenc_schemas.model import Decision, Feature, Linear, Link, ModelRecord

_REGRESSION: dict[str, Link] = {
    "reg:logistic": "logistic",
    **dict.fromkeys(("count:poisson", "reg:gamma", "reg:tweedie"), "exp"),
    **dict.fromkeys(("survival:cox", "survival:aft"), "exp"),
    **dict.fromkeys(("reg:squarederror", "reg:squaredlogerror", "reg:absoluteerror"), "none"),
    **dict.fromkeys(("reg:pseudohubererror", "reg:quantileerror", "reg:expectileerror"), "none"),
    **dict.fromkeys(("rank:pairwise", "rank:ndcg", "rank:map"), "none"),
}
# The greatest margin whose float32 probability is not above one half.
_LOGISTIC_CUTOFF = 1.5 * 2**-24
_TREE_ARRAYS = ("left_children", "right_children", "split_indices", "default_left")


class Wrapper(NamedTuple):
    """What scikit-learn's wrapper knows of a model. A file records some of it."""

    kind: str | None = None
    classes: list[Label] | None = None
    missing: float | None = None


def recognises(source: object) -> bool:
    if isinstance(source, ModelFile):
        return "learner" in source.document
    return library_of(source) == "xgboost"


def read(source: Any, context: Context) -> Reading:
    if isinstance(source, ModelFile):
        return Reading(validated(_model(source.document, context.rounds, context.missing, None)))
    wrapped = boosters.is_wrapper(source)
    wrapper = Wrapper()
    if wrapped:
        classes = boosters.classes_of(source)
        wrapper = Wrapper("classifier" if classes else "regressor", classes, source.missing)
    document = ubjson.loads(bytes((source.get_booster() if wrapped else source).save_raw("ubj")))
    rounds = context.rounds or ("best" if wrapped else "all")
    model = _model(document, rounds, context.missing, wrapper)
    if context.sparse:  # to XGBoost, an entry that is left out is missing
        model = with_sentinel(model, 0.0, 0.0, math.ulp(0.0))

    def scores(table: Any) -> Any:
        if wrapped:
            return source.predict(table, output_margin=True)
        import xgboost

        rows = xgboost.DMatrix(table, enable_categorical=True)
        return source.predict(rows, output_margin=True)

    learner = document["learner"]
    labelled = (f.categories is not None and f.spans is None for f in model.features)
    return Reading(
        validated(model),
        scores,
        noise=FLOAT32_NOISE if learner["gradient_booster"]["name"] == "gblinear" else 0.0,
        has_predict=wrapped,
        has_probabilities=learner["objective"]["name"] != "binary:logitraw",
        category_columns=frozenset(index for index, own in enumerate(labelled) if own),
    )


def _model(
    document: dict[str, Any], rounds: Rounds | None, missing: float | None, wrapper: Wrapper | None
) -> ModelRecord:
    learner = document["learner"]
    version = tuple(document["version"])
    if version < (1, 7):
        raise UnsupportedModelError("saved by XGBoost before 1.7; load and save it in a newer one")
    parameters = learner["learner_model_param"]
    if int(parameters.get("num_target", 1)) > 1:
        raise UnsupportedModelError("the model has several targets; train one model a target")
    count, outputs = int(parameters["num_feature"]), max(1, int(parameters["num_class"]))
    if not (0 < count <= limits.FEATURES and outputs <= limits.OUTPUTS):
        raise ModelError(
            f"xenc's limits are 1 to {limits.FEATURES:,} features and {limits.OUTPUTS:,} classes"
        )
    names = list(learner.get("feature_names", [])) or [f"f{i}" for i in range(count)]
    wrapper = wrapper or _stored_wrapper(learner["attributes"])
    objective = learner["objective"]["name"]
    decision = _decision(objective, outputs, wrapper)
    bias = _bias(parameters["base_score"], objective, outputs, version)

    booster = learner["gradient_booster"]
    source = f"XGBoost {'.'.join(map(str, version))}, {objective}"
    if booster["name"] == "gblinear":
        model = _linear(source, booster["model"], names, bias, decision)
    else:
        model = _trees(source, learner, version, names, bias, decision, rounds, wrapper)
    model = replace(model, named=len(learner.get("feature_names", [])) > 0)
    sentinel = wrapper.missing if missing is None else missing
    if sentinel is None or math.isnan(sentinel):
        return model
    if not abs(sentinel) <= float(np.finfo(np.float32).max):
        raise UnsupportedModelError("an infinite `missing=` is not supported; use NaN")
    single = to_float32(np.array([sentinel]))
    low, end = (float32_cuts(single, inclusive=inclusive)[0] for inclusive in (True, False))
    return with_sentinel(model, float(sentinel), float(low), float(end))


def _stored_wrapper(attributes: dict[str, str]) -> Wrapper:
    if "scikit_learn" not in attributes:
        return Wrapper()
    stored = json.loads(attributes["scikit_learn"])
    return Wrapper(stored.get("_estimator_type", ""), stored.get("classes_"), stored.get("missing"))


def _decision(objective: str, outputs: int, wrapper: Wrapper) -> Decision:
    classes = wrapper.classes or list(range(max(2, outputs)))
    if objective in ("multi:softprob", "multi:softmax"):
        rounded = objective == "multi:softprob"
        return Decision("multiclass", classes, "softmax", compares_probabilities=rounded)
    classifier = wrapper.kind == "classifier"
    if objective == "binary:logistic" and wrapper.kind == "regressor":
        return Decision("regression", link="logistic")
    if objective == "binary:logistic" or (objective == "reg:logistic" and classifier):
        return Decision("binary", classes, "logistic", cutoff=_LOGISTIC_CUTOFF)
    if objective == "binary:logitraw":
        if wrapper.kind == "regressor":
            return Decision("regression")
        return Decision("binary", classes, "logistic", boundary=0.5, cutoff=0.5)
    if objective == "binary:hinge":
        return Decision("binary", classes)
    if objective not in _REGRESSION or classifier:
        where = " in a classifier" if classifier else ""
        raise UnsupportedModelError(
            f"the objective {objective} is not supported{where}; retrain "
            f"with binary:*, multi:* or, for a regressor, one of {', '.join(_REGRESSION)}"
        )
    return Decision("regression", link=_REGRESSION[objective])


def _bias(base_score: str, objective: str, outputs: int, version: tuple[int, ...]) -> list[float]:
    """`base_score` as a margin, by XGBoost's own float32 steps."""
    scores = _singles([float(part) for part in base_score.strip("[]").split(",")])
    link = "logistic" if objective == "binary:logistic" else _REGRESSION.get(objective)
    if link == "logistic":
        one, chance = np.float32(1), scores.astype(np.float32)
        if version >= (3, 2):
            chance = np.clip(chance, np.float32(1e-6), one - np.float32(1e-6))
        with np.errstate(all="ignore"):
            scores = np.array([0.0 - libm("logf")(float(odds)) for odds in one / chance - one])
    elif link == "exp":
        scores = np.array([*map(libm("logf"), scores.tolist())])
    return np.broadcast_to(scores, outputs).tolist()  # type: ignore[no-any-return]


def _singles(numbers: Any) -> Floats:
    """A file's float32 numbers.

    JSON's were parsed as doubles, and rounding twice goes wrong where the double lies halfway
    between two float32. XGBoost wrote the shortest text of the right one, which picks it out.
    """
    doubles = np.asarray(numbers, dtype=float)
    singles = to_float32(doubles)
    for index in np.flatnonzero(doubles.view(np.int64) & (2**29 - 1) == 2**28):
        other = 2 * doubles[index] - singles[index]
        if float(str(np.float32(other))) == doubles[index]:
            singles[index] = other
    return singles


def _linear(
    source: str, body: dict[str, Any], names: list[str], bias: list[float], decision: Decision
) -> ModelRecord:
    table = _singles(body["weights"]).reshape(len(names) + 1, len(bias))
    # Every class gets the first base score, even where the file holds one for each.
    linear = Linear(to_float32(table[-1] + bias[0]).tolist(), table[:-1].tolist(), None, "float32")
    features = [
        Feature(name, missing=True, least=-FLOAT32_MAX, greatest=FLOAT32_MAX) for name in names
    ]
    exact = replace(decision, cutoff=decision.boundary, compares_probabilities=False)
    return new_model(source, features, exact, np.abs(table[:-1]).sum(axis=1), linear)


def _trees(
    source: str,
    learner: dict[str, Any],
    version: tuple[int, ...],
    names: list[str],
    bias: list[float],
    decision: Decision,
    rounds: Rounds | None,
    wrapper: Wrapper,
) -> ModelRecord:
    booster = learner["gradient_booster"]
    body = booster["gbtree"]["model"] if booster["name"] == "dart" else booster["model"]
    if len(body["trees"]) != int(body["gbtree_model_param"]["num_trees"]):
        raise ModelError("the number of trees is not the one stated; save the model again")
    trees = body["trees"][: _tree_count(body, learner, len(bias), rounds, wrapper)]
    if not trees:
        raise ModelError("the model has no trees; train it first")
    outputs = [int(output) for output in body["tree_info"][: len(trees)]]
    nodes = _nodes(trees)
    if len(weights := _singles(booster.get("weight_drop", body.get("weight_drop", [])))):
        values = nodes.values
        if wrapper.kind is not None and version < (3, 3):  # its `predict` passes through the bias
            bases = np.repeat(np.array(bias)[outputs], nodes.sizes)[:, None]
            values = to_float32(to_float32(values + bases) - bases)
        weights = np.repeat(weights[: len(trees)], nodes.sizes)[:, None]
        nodes = nodes._replace(values=to_float32(values * weights))

    stored = body["cats"]["enc"] if "cats" in body else []
    features = _features(names, learner.get("feature_types", []), stored, nodes, version)
    nodes = nodes._replace(sets=by_position(nodes.sets, nodes.column, features))
    features, ensemble = assemble(nodes, features, bias=bias, outputs=outputs, arithmetic="float32")
    return new_model(source, features, decision, _mean_gain(body["trees"], len(names)), ensemble)


def _tree_count(
    body: dict[str, Any],
    learner: dict[str, Any],
    outputs: int,
    rounds: Rounds | None,
    wrapper: Wrapper,
) -> int:
    """The wrapper predicts with the rounds up to the best one, and a Booster with all."""
    total = len(body["trees"])
    if rounds == "all" or "best_iteration" not in learner["attributes"]:
        return total
    best = int(learner["attributes"]["best_iteration"])
    each = outputs * int(body["gbtree_model_param"]["num_parallel_tree"])
    ends = body.get("iteration_indptr", range(0, total + 1, each))
    if not 0 <= best < len(ends) - 1:
        raise ModelError(f'best_iteration {best} is not one of the rounds; give `rounds="all"`')
    if ends[best + 1] < total and rounds is None and wrapper.kind is None:
        raise UsageError(
            f"training stopped early, after round {best} of {len(ends) - 1}, and the file does not "
            'say how you predict; give `rounds="best"` (as XGBClassifier and XGBRegressor do) or '
            '`rounds="all"` (as Booster.predict does)'
        )
    return int(ends[best + 1])


def _joined(trees: list[dict[str, Any]], key: str) -> Array:
    return np.concatenate([np.asarray(tree[key]) for tree in trees])


def _nodes(trees: list[dict[str, Any]]) -> Nodes:
    sizes = np.array([len(tree["left_children"]) for tree in trees])
    for number, tree in enumerate(trees):
        if any(len(tree[key]) != sizes[number] for key in (*_TREE_ARRAYS, "split_conditions")):
            raise ModelError(f"tree {number}'s arrays differ in length; save the model again")
    left, right, column, default_left = (
        _joined(trees, key).astype(np.int64, casting="safe") for key in _TREE_ARRAYS
    )
    conditions = _singles(_joined(trees, "split_conditions"))
    width = max(1, int(trees[0]["tree_param"]["size_leaf_vector"]))
    values = conditions[:, None]
    if width > 1:
        values = np.concatenate([_vector_leaves(tree, width) for tree in trees])

    sets = {}
    for start, tree in zip((np.cumsum(sizes) - sizes).tolist(), trees, strict=True):
        listed = (tree.get(f"categories_{key}", []) for key in ("nodes", "segments", "sizes"))
        for node, first, size in zip(*listed, strict=True):
            members = frozenset(map(int, tree["categories"][first : first + size]))
            if left[start + int(node)] != -1:
                sets[start + int(node)] = CategorySet(members, go_right=True)
    numeric = left != -1
    numeric[list(sets)] = False
    if np.isnan(conditions[numeric]).any():
        raise ModelError("a split's threshold is NaN; save the model again")
    cut = np.zeros(len(left))
    cut[numeric] = float32_cuts(conditions[numeric], inclusive=True)
    return Nodes(sizes, left, right, column, cut, default_left != 0, values, sets)


def _vector_leaves(tree: dict[str, Any], width: int) -> Floats:
    if "leaf_weights" not in tree:
        return _singles(tree["base_weights"]).reshape(-1, width)
    rows = np.where(np.equal(tree["left_children"], -1), tree["right_children"], 0)
    return np.asarray(_singles(tree["leaf_weights"]).reshape(-1, width)[np.maximum(rows, 0)])


def _features(
    names: list[str], types: list[str], stored: list[Any], nodes: Nodes, version: tuple[int, ...]
) -> list[Feature]:
    codes: dict[int, set[int]] = {i: set() for i, kind in enumerate(types) if kind == "c"}
    for node, split in nodes.sets.items():
        codes.setdefault(int(nodes.column[node]), set()).update(split.members)
    zero_from = float(float32_cuts(np.zeros(1), inclusive=True)[0])
    features = []
    for index, name in enumerate(names):
        if index not in codes:
            features.append(Feature(name, missing=True))
        elif stored and len(stored[index]["values"]):
            labels = _labels(name, stored[index], version)
            features.append(Feature(name, categories=labels, missing=True))
        else:
            features.append(
                coded_feature(name, codes[index], through_float32=True, zero_from=zero_from)
            )
    return features


def _labels(name: str, stored: dict[str, Any], version: tuple[int, ...]) -> list[Label]:
    if "offsets" not in stored:
        return [int(value) for value in stored["values"]]
    text = np.asarray(stored["values"]).astype(np.uint8).tobytes()
    if version < (3, 4) and not text.isascii():
        raise UnsupportedModelError(
            f"XGBoost before 3.4 stores non-ASCII category names wrongly cut, as it did for "
            f"{name!r}; retrain with XGBoost 3.4 or later, or with ASCII names"
        )
    return [text[start:end].decode() for start, end in pairwise(map(int, stored["offsets"]))]


def _mean_gain(trees: list[dict[str, Any]], count: int) -> Floats:
    """The wrapper's `feature_importances_`, before they are scaled to sum to 1."""
    column = _joined(trees, "split_indices").astype(np.int64)
    split = (_joined(trees, "left_children") != -1) & (column >= 0) & (column < count)
    has_gain = all("loss_changes" in tree for tree in trees)
    gain = _joined(trees, "loss_changes")[split] if has_gain else None
    splits = np.bincount(column[split], minlength=count)
    if gain is None:
        return splits.astype(float)
    return np.bincount(column[split], to_float32(gain), count) / np.maximum(splits, 1)
