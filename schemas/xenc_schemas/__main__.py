"""Write the JSON Schema of each file format: `python -m xenc_schemas schemas/json`."""

import json
import sys
from pathlib import Path

import msgspec

from xenc_schemas.audit import Audit
from xenc_schemas.certificate import Certificate
from xenc_schemas.domain import Domain
from xenc_schemas.manifest import Manifest, SuiteIndex
from xenc_schemas.model import LinearFile, ModelRecord
from xenc_schemas.result import Attribution, Explanation, Prediction, Verdict

FORMATS = {
    "attribution": Attribution,
    "audit": Audit,
    "certificate": Certificate,
    "domain": Domain,
    "linear": LinearFile,
    "manifest": Manifest,
    "model": ModelRecord,
    "prediction": Prediction,
    "result": Explanation,
    "suite": SuiteIndex,
    "verdict": Verdict,
}


def schema(name: str) -> str:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | msgspec.json.schema(FORMATS[name]), indent=1) + "\n"


if __name__ == "__main__":
    for name in FORMATS:
        (Path(sys.argv[1]) / f"{name}.schema.json").write_text(schema(name))
