"""The model's own ranking of its features, for reasons that have no effects to be ranked by."""

from xenc.rules import Names
from xenc_schemas.errors import UsageError
from xenc_schemas.model import ModelRecord


class Importances:
    """Gives a feature's importance from its name. A name that is not known ranks last."""

    def __init__(self, model: ModelRecord, names: Names) -> None:
        self._importance, self._names = model.importance, names

    def __call__(self, name: str) -> float:
        try:
            return self._importance[self._names.find(name)]
        except UsageError:
            return 0.0
