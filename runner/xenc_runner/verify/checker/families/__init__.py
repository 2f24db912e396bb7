"""The families of model that the checker knows. A new one is a module here and a line below."""

from collections.abc import Callable
from typing import Any

from xenc_runner.verify.checker.families.interface import Family
from xenc_runner.verify.checker.families.linear import LinearFamily
from xenc_runner.verify.checker.families.trees import TreeFamily
from xenc_schemas.model import Ensemble, Linear, ModelRecord

#: By the type of a model's body, what is built from the model and that body.
FAMILIES: dict[type, Callable[[ModelRecord, Any], Family]] = {
    Ensemble: TreeFamily,
    Linear: LinearFamily,
}


def family_of(model: ModelRecord) -> Family:
    return FAMILIES[type(model.body)](model, model.body)
