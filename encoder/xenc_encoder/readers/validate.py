"""Every model passes through here, so later code can trust its shape."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain

import msgspec
import numpy as np

from xenc_encoder.combinations import numbers_of, untied
from xenc_encoder.families.registry import body_type
from xenc_encoder.families.requirements import ascending, require, require_numbers
from xenc_schemas import limits
from xenc_schemas.base import Array
from xenc_schemas.errors import ModelError
from xenc_schemas.formula import rises
from xenc_schemas.model import Decision, Ensemble, Feature, Linear, ModelRecord

_LINKS = {
    "binary": ("none", "logistic", "probability", "formula"),
    "multiclass": ("none", "softmax", "probability", "sigmoids"),
    "regression": ("none", "logistic", "exp", "square", "formula"),
}


@contextmanager
def well_formed(kind: str) -> Iterator[None]:
    """Inside, a lookup or conversion that fails means that the file is malformed."""
    try:
        yield
    except KeyError as cause:
        raise ModelError(f"this {kind} lacks the entry {cause}; save it again") from None
    except (ArithmeticError, AttributeError, IndexError, TypeError, ValueError) as cause:
        raise ModelError(f"this {kind} is malformed ({cause}); save it again") from None


def new_model(
    source: str,
    features: list[Feature],
    decision: Decision,
    importance: Array,
    body: Ensemble | Linear,
) -> ModelRecord:
    return validated(
        ModelRecord(
            format="xenc-model",
            version=1,
            source=source,
            features=features,
            decision=decision,
            importance=np.nan_to_num(np.asarray(importance, dtype=float)).tolist(),
            body=body,
        )
    )


def validated(model: ModelRecord) -> ModelRecord:
    features, outputs = model.features, len(model.body.bias)
    require(0 < len(features) <= limits.FEATURES, f"needs 1 to {limits.FEATURES:,} features")
    require(0 < outputs <= limits.OUTPUTS, f"needs 1 to {limits.OUTPUTS:,} outputs")
    require(len(model.importance) == len(features), "needs one importance a feature")
    for name, count in Counter(feature.name for feature in features).items():
        require(isinstance(name, str) and count == 1, f"needs one feature, named {name!r} in text")
    msgspec.json.encode((model.source, features, model.decision, model.domain))  # only real text
    for feature in features:
        _check_feature(feature)
    _check_ties(features)
    _check_decision(model.decision, outputs)
    require_numbers(model.body.bias, "bias")
    body_type(model).validate(model)
    return model


def _check_feature(feature: Feature) -> None:
    name, categories = repr(feature.name), feature.categories
    require(ascending([-math.inf, *feature.cuts, math.inf]), f"has disordered cuts in {name}")
    require(rises(feature.formula), f"has a formula in {name} that is unknown, or can fall")
    if categories is None:
        require(feature.spans is None and feature.columns is None, f"lacks categories in {name}")
        return
    require(not feature.formula, f"has a formula in categorical {name}")
    require(not feature.cuts and feature.sentinel is None, f"has cuts in categorical {name}")
    require(len(set(categories)) == len(categories), f"repeats a category of {name}")
    if feature.spans is not None:
        edges = list(chain.from_iterable(feature.spans))
        fitting = len(feature.spans) == len(categories) and edges == sorted(edges)
        require(fitting, f"has spans that do not fit the categories of {name}")
    if feature.columns is not None:
        require(categories[: len(feature.columns)] == feature.columns, f"has a bad group {name}")


def _check_ties(features: list[Feature]) -> None:
    ties = [(feature, feature.tie) for feature in features if feature.tie is not None]
    if not ties:
        return
    for feature, tie in ties:
        width = len(tie.members)
        fits = len(tie.positions) == width and {*map(len, tie.combinations)} == {width}
        fits = fits and len(tie.combinations) == len(feature.categories or ())
        closed = not (feature.other or feature.missing or any(own.tie for own in tie.members))
        require(width > 1 and fits and closed, f"has a bad tie {feature.name!r}")
        for member in tie.members:
            _check_feature(member)
        distinct = {row.tobytes() for row in numbers_of(tie) + 0.0}
        require(
            len(distinct) == len(tie.combinations), f"repeats a combination of {feature.name!r}"
        )
    names = [column.name for column in untied(features)]
    for feature, tie in ties:
        places = [names.index(member.name) for member in tie.members]
        placed = places == tie.positions and len(set(names)) == len(names)
        require(placed, f"misplaces the columns of the tie {feature.name!r}")


def _check_decision(decision: Decision, outputs: int) -> None:
    classes = {"binary": 2, "multiclass": max(outputs, 2), "regression": 0}[decision.task]
    require(
        len(set(decision.classes)) == len(decision.classes) == classes, f"needs {classes} classes"
    )
    require((outputs > 1) == (decision.task == "multiclass"), "has the wrong number of outputs")
    require(decision.link in _LINKS[decision.task], f"cannot have the link {decision.link}")
    has_formula = decision.formula is not msgspec.UNSET
    require(has_formula == (decision.link == "formula"), 'needs a formula with the link "formula"')
    require(rises(decision.formula or ()), "has a link whose formula is unknown, or can fall")
    if decision.compares_shares_of is not msgspec.UNSET:
        require(1e-9 < decision.compares_shares_of < 1e9, "needs a positive total for its shares")
        require(decision.task == "multiclass", "compares shares only if it is multiclass")
    require(1e-9 < decision.link_scale < 1e9, "needs a positive link scale")
    require(0 < decision.link_divisor <= limits.NODES, "needs a positive link divisor")
    require_numbers([decision.boundary, decision.cutoff, *(decision.reject or ())], "threshold")
    if decision.reject is not None:
        require(decision.task == "binary", "can reject only if it is binary")
        require(decision.reject[0] <= decision.reject[1], "needs its reject band as [low, high]")
        require("reject" not in decision.classes, 'has a reject band and a class named "reject"')
