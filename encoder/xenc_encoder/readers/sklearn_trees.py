"""scikit-learn's trees and their ensembles, and imbalanced-learn's balanced forms of them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace

from xenc_encoder.floats import first_double, float32_cuts
from xenc_encoder.readers.pipelines.tracing import is_pipeline, transformers_in
from xenc_encoder.readers.reading import (
    FLOAT32_MAX,
    THREAD_NOISE,
    Context,
    Reading,
    accepts,
    input_names,
    kind_of,
)
from xenc_encoder.readers.sklearn_rules import decision_of, named_after, require_one_target
from xenc_encoder.readers.trees import Nodes, assemble
from xenc_encoder.readers.validate import new_model
from xenc_schemas.base import Floats, Ints
from xenc_schemas.errors import UnsupportedModelError
from xenc_schemas.formula import Operation
from xenc_schemas.model import Decision, Ensemble, Feature

_SINGLE_TREES = (
    *("DecisionTreeClassifier", "DecisionTreeRegressor"),
    *("ExtraTreeClassifier", "ExtraTreeRegressor"),
)


def recognises(source: object) -> bool:
    return (kind_of(source) or kind_of(source, "imblearn")) in _READERS


def read(estimator: Any, context: Context) -> Reading:
    require_one_target(estimator)
    reading = _READERS[type(estimator).__name__](estimator, context)
    return named_after(estimator, reading)


def _features(estimator: Any, context: Context) -> list[Feature]:
    """Estimators and versions differ in the numbers that they take, so this asks."""
    takes_nan, takes_infinity = (
        accepts(estimator.predict, np.full(estimator.n_features_in_, odd), sparse=context.sparse)
        for odd in (np.nan, np.inf)
    )
    least, greatest = (None, None) if takes_infinity else (-FLOAT32_MAX, FLOAT32_MAX)
    return [
        Feature(name, missing=takes_nan, least=least, greatest=greatest)
        for name in input_names(estimator)
    ]


def _members(estimator: Any) -> list[Any]:
    """The ensemble's fitted trees."""
    members = []
    for member in getattr(estimator, "estimators_", [estimator]):
        if is_pipeline(member) and len(transformers_in(member)) == 1:  # a sampler, then the tree
            member = member.steps[-1][1]
        if kind_of(member) not in _SINGLE_TREES:
            raise UnsupportedModelError(
                f"{type(estimator).__name__} is read only over single trees, and this one combines "
                f"the outputs of {type(member).__name__}; give it a decision tree"
            )
        members.append(member)
    return members


def _ensemble(
    estimator: Any,
    context: Context,
    members: Sequence[Any],
    values: Sequence[Floats],
    *,
    columns: Sequence[Ints] | None = None,
    bias: Sequence[float] | None = None,
) -> tuple[list[Feature], Ensemble]:
    """`values` has each tree's, by node. `columns` has those that each tree was given."""
    trees = [member.tree_ for member in members]
    left, right, threshold, missing_left = (
        np.concatenate([getattr(tree, key) for tree in trees])
        for key in ("children_left", "children_right", "threshold", "missing_go_to_left")
    )
    split_on = [np.maximum(tree.feature, 0) for tree in trees]
    if columns is not None:
        split_on = [given[own] for given, own in zip(columns, split_on, strict=True)]
    nodes = Nodes(
        np.array([tree.node_count for tree in trees]),
        left,
        right,
        np.concatenate(split_on),
        float32_cuts(threshold, inclusive=False),
        (missing_left != 0) & (not context.sparse),  # in a sparse matrix, NaN always goes right
        np.concatenate(values),
        {},
    )
    width = nodes.values.shape[1]
    bias = bias or [0.0] * width
    outputs = [index % (len(bias) // width) for index in range(len(trees))]
    features = _features(estimator, context)
    return assemble(nodes, features, bias=bias, outputs=outputs, arithmetic="float64")


def _importance(estimator: Any, features: Sequence[Feature], ensemble: Ensemble) -> Floats:
    """The estimator's own measure, or else how many splits test each feature."""
    own = getattr(estimator, "feature_importances_", None)
    if own is not None:
        return np.asarray(own)
    tested = np.array([test.feature for test in ensemble.tests], dtype=np.int64)
    return np.bincount(tested[ensemble.splits], minlength=len(features)).astype(float)


def _forest(estimator: Any, context: Context) -> Reading:
    """The score is the mean of the trees' leaves: probabilities, in a classifier."""
    members = _members(estimator)
    decision = decision_of(estimator, "probability", "probability")
    values = [member.tree_.value[:, 0] for member in members]
    for index, member in enumerate(members):
        if values[index].shape[1] < len(decision.classes):  # its bag lacked some classes
            every = np.zeros((len(values[index]), len(decision.classes)))
            every[:, member.classes_] = values[index]
            values[index] = every
    columns = getattr(estimator, "estimators_features_", None)
    features, ensemble = _ensemble(estimator, context, members, values, columns=columns)
    ensemble = replace(ensemble, divisor=len(members))
    if decision.task == "binary":
        lower, upper = ensemble.leaves[0::2], ensemble.leaves[1::2]
        ensemble = replace(ensemble, bias=[0.0], width=1, leaves=upper, rival_leaves=lower)
    model = new_model("", features, decision, _importance(estimator, features, ensemble), ensemble)
    in_order = getattr(estimator, "n_jobs", None) in (None, 1)
    return Reading(model, noise=0.0 if in_order else THREAD_NOISE)


def _gradient_boosting(estimator: Any, context: Context) -> Reading:
    if estimator.init not in (None, "zero"):
        raise UnsupportedModelError(
            "a custom `init` estimator is not supported; use None or 'zero'"
        )
    members = list(estimator.estimators_.ravel())
    values = [estimator.learning_rate * member.tree_.value[:, 0] for member in members]
    bias = estimator._raw_predict_init(np.zeros((1, estimator.n_features_in_), np.float32))[0]
    features, ensemble = _ensemble(estimator, context, members, values, bias=bias.tolist())
    decision = decision_of(estimator, "logistic", "softmax", upper_at_tie=True)
    if estimator.loss == "exponential":
        decision = replace(decision, link_scale=2.0)
    model = new_model("", features, decision, estimator.feature_importances_, ensemble)
    return Reading(model, getattr(estimator, "decision_function", None))


def _adaboost(estimator: Any, context: Context) -> Reading:
    """Each tree adds its weight to the class that it votes for, and takes it from the others.

    The score is that sum. `decision_function` is the same divided by the total weight.
    """
    members = _members(estimator)
    decision = decision_of(estimator, "logistic", "softmax")
    count, total = len(decision.classes), float(estimator.estimator_weights_.sum())
    values = []
    for member, weight in zip(members, estimator.estimator_weights_, strict=False):
        votes = member.classes_[member.tree_.value[:, 0].argmax(axis=1)]
        shares = np.where(votes[:, None] == estimator.classes_, weight, -1 / (count - 1) * weight)
        values.append(shares[:, 1:] if count == 2 else shares)
    features, ensemble = _ensemble(estimator, context, members, values)
    if count == 2:
        divisor = total / 2
        decision = replace(decision, link_scale=1 / divisor)
    else:
        divisor = total
        decision = replace(decision, link_scale=1 / total / (count - 1), compares_shares_of=total)
    return Reading(
        new_model("", features, decision, _importance(estimator, features, ensemble), ensemble),
        lambda table: estimator.decision_function(table) * divisor,
        decision_function=[Operation("standardise", [0.0, divisor])],
    )


def _isolation_forest(estimator: Any, context: Context) -> Reading:
    """The score is the total length of a row's paths. A short one makes it an outlier, -1."""
    from sklearn.ensemble._iforest import _average_path_length

    lengths = zip(
        estimator._decision_path_lengths, estimator._average_path_length_per_tree, strict=True
    )
    values = [(depth + further - 1.0)[:, None] for depth, further in lengths]
    columns = estimator.estimators_features_
    if estimator._max_features == estimator.n_features_in_:
        columns = None  # with every feature drawn, the trees got the columns in their own order
    features, ensemble = _ensemble(
        estimator, context, estimator.estimators_, values, columns=columns
    )
    usual = len(values) * _average_path_length([estimator._max_samples])
    if not usual > 0:
        raise UnsupportedModelError("the forest's trees saw one row each; raise max_samples")
    cutoff = first_double(lambda total: -(2 ** (-total / usual)) - estimator.offset_ >= 0, 1).item()
    decision = Decision("binary", [-1, 1], boundary=cutoff, cutoff=cutoff, upper_at_tie=True)
    model = new_model("", features, decision, _importance(estimator, features, ensemble), ensemble)
    return Reading(model, lambda table: -np.log2(-estimator.score_samples(table)) * usual)


_READERS: dict[str, Callable[[Any, Context], Reading]] = {
    **dict.fromkeys(_SINGLE_TREES, _forest),
    **dict.fromkeys(("RandomForestClassifier", "RandomForestRegressor"), _forest),
    **dict.fromkeys(("ExtraTreesClassifier", "ExtraTreesRegressor"), _forest),
    **dict.fromkeys(("BaggingClassifier", "BaggingRegressor"), _forest),
    **dict.fromkeys(("BalancedRandomForestClassifier", "BalancedBaggingClassifier"), _forest),
    "GradientBoostingClassifier": _gradient_boosting,
    "GradientBoostingRegressor": _gradient_boosting,
    "AdaBoostClassifier": _adaboost,
    "RUSBoostClassifier": _adaboost,
    "IsolationForest": _isolation_forest,
}
