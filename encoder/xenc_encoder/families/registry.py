"""The families, by the type of the record that holds a model's body."""

from xenc_encoder.families.body import Body
from xenc_encoder.families.linear.body import LinearBody
from xenc_encoder.families.trees.body import TreeBody
from xenc_schemas.model import Ensemble, Linear, ModelRecord

BODIES: dict[type, type[Body]] = {
    Ensemble: TreeBody,
    Linear: LinearBody,
}


def body_type(model: ModelRecord) -> type[Body]:
    return BODIES[type(model.body)]
