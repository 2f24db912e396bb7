"""A model file's bytes, which every reader can look at, and the files that none reads."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any

from xenc_encoder.files import parse_json
from xenc_encoder.readers import ubjson
from xenc_encoder.readers.trees import require_few_nodes
from xenc_schemas import limits
from xenc_schemas.errors import ModelError, UnsupportedModelError

_PICKLES = (b"\x80", b"\x78", b"\x1f\x8b", b"BZh", b"\xfd7zXZ")  # joblib may compress them
_UBJSON = (b"{L", b"{i", b"{U")

_SAVE_FROM_PYTHON = """this looks like a pickle, which xenc never loads, because that runs code. \
If you trust it, save the model for xenc in Python:
    import joblib, xenc
    xenc.load(joblib.load({path!r})).save("model.json")"""
_CONVERT_CATBOOST = """this is CatBoost's binary format, which only CatBoost reads. \
Convert it in Python, adding data=table to xenc.load if it has categorical features:
    import catboost, xenc
    xenc.load(catboost.CatBoost().load_model({path!r})).save("model.json")"""


class ModelFile:
    def __init__(self, path: Path, data: bytes) -> None:
        self.path, self.data = path, data
        self._refuse_by_signature()
        self._refuse_oversized()

    @cached_property
    def document(self) -> dict[str, Any]:
        """The file's JSON or UBJSON object. It is empty for JSON of another shape."""
        if self.data.startswith(_UBJSON):
            return ubjson.loads(self.data)  # type: ignore[no-any-return]
        if b"\0\0\0\0" in self.data[:4096]:  # no text has these, whatever its character set
            raise UnsupportedModelError(
                "this is a binary file in no format that xenc reads; save the model as JSON or text"
            )
        parsed = parse_json(self.data, ModelError)
        return parsed if isinstance(parsed, dict) else {}

    def _refuse_by_signature(self) -> None:
        if self._is_old_xgboost():
            raise UnsupportedModelError(
                "this is XGBoost's old binary format; load it in XGBoost 3.0 or earlier, "
                "and call save_model('model.json')"
            )
        if self.data.startswith(b"CBM1"):
            raise UnsupportedModelError(_CONVERT_CATBOOST.format(path=str(self.path)))
        if self.data.startswith(_PICKLES):
            raise UnsupportedModelError(_SAVE_FROM_PYTHON.format(path=str(self.path)))

    def _is_old_xgboost(self) -> bool:
        """Most such files lack the signature, but all name their booster after its length."""
        booster = re.search(rb"[\4\6\10]\0{7}(gbtree|gblinear|dart)", self.data[:256])
        return self.data.startswith(b"binf") or booster is not None

    def _refuse_oversized(self) -> None:
        """Go by the sizes that the trees declare, since parsing such a file would take minutes."""
        if len(self.data) > limits.NODES:
            nodes = sum(map(int, re.findall(rb'"num_nodes": ?"(\d{1,18})"', self.data)))
            leaves = sum(map(int, re.findall(rb"num_leaves=(\d{1,18})", self.data)))
            require_few_nodes(nodes + 2 * leaves)
