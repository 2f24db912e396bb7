"""OCEAN's side of recourse.py: `python recourse_ocean.py FOLDER`, in a Python that has oceanpy.

The folder has `task.json` and `train.csv`. The model is trained here, as OCEAN takes only a live
one, and saved as `model.pickle` so that xenc is given the very same trees. Each row's
processor seconds, cost and status go to `ocean.json`.
"""

import json
import pickle
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from ocean import ConstraintProgrammingExplainer
from ocean.feature import parse_features
from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBClassifier


def main(folder: Path) -> None:
    task, table = json.loads((folder / "task.json").read_text()), pd.read_csv(folder / "train.csv")
    target = table.pop("target")
    scaled, mapper = parse_features(table)  # each feature gets a range of 1
    shape = {"n_estimators": 100, "max_depth": task["depth"], "n_jobs": 1, "random_state": 0}
    train, rows = scaled[task["rows"] :], scaled[: task["rows"]]
    library = RandomForestClassifier if task["kind"] == "forest" else XGBClassifier
    model = library(**shape).fit(train, target[task["rows"] :])
    (folder / "model.pickle").write_bytes(pickle.dumps(model))
    np.save(folder / "scaled.npy", scaled.to_numpy(float))

    explainer, results = ConstraintProgrammingExplainer(model, mapper=mapper), []
    for row, own in zip(rows.to_numpy(float), model.predict(rows), strict=True):
        started = time.process_time()
        found = explainer.explain(row, y=1 - int(own), norm=1, num_workers=1, max_time=task["cap"])
        seconds, status = time.process_time() - started, explainer.get_solving_status()
        cost = None if found is None else explainer.get_distance()
        results.append({"seconds": seconds, "cost": cost, "status": status})
    (folder / "ocean.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
