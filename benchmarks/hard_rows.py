"""Explains a model's rows one by one for hard.py, with whichever xenc is on the path.

`python hard_rows.py MODEL ROWS COUNT WITHIN [EFFORT]` prints one JSON line when it is ready, and
one after each row. It uses only what the first release had, unless it is given an effort.
"""

import json
import resource
import sys
import time
from typing import Any

import pandas as pd

import xenc


def main(path: str, table: str, count: str, within: str, effort: str | None = None) -> None:
    model, frame = xenc.load(path), pd.read_csv(table, nrows=int(count))
    options: dict[str, Any] = {}
    if model.record.decision.task == "regression":
        options["within"] = float(within)
    if effort is not None:
        options["effort"] = float(effort)
    explainer = xenc.Explainer(model)
    explainer.explain(frame[:1], timeout=0.001, **options)  # loads or compiles the kernels
    print("{}", flush=True)
    for row in range(len(frame)):
        started = time.process_time()
        record = explainer.explain(frame[row : row + 1], **options)
        measured = {
            "seconds": time.process_time() - started,
            "status": record.status,
            "size": len(record.features),
            "megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        }
        print(json.dumps(measured), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
