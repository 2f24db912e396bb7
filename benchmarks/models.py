"""Trains the models that xenc is not tuned on: `python benchmarks/models.py FOLDER`.

Each gets NAME.json and NAME.rows.csv. The data is seeded, or bundled with scikit-learn. Three
larger models, for hard.py, go in FOLDER/hard.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import datasets
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.model_selection import train_test_split
from xgboost import XGBClassifier

import xenc


def synthetic(
    rows: int, features: int, informative: int, classes: int = 2, noise: float = 0.005
) -> tuple[Any, Any]:
    table, target = datasets.make_classification(
        rows, features, n_informative=informative, n_classes=classes, flip_y=noise, random_state=1
    )
    return pd.DataFrame(table.astype(np.float32).astype(float)).add_prefix("x"), target


def with_categories(table: Any, target: Any) -> tuple[Any, Any]:
    """Half of the columns become twelve shuffled labels."""
    labels = np.random.default_rng(2).permutation([*"abcdefghijkl"]).tolist()
    binned = {
        name: pd.qcut(table[name], 12, labels).cat.as_unordered() for name in table.columns[::2]
    }
    return table.assign(**binned), target


def recipes() -> Iterator[tuple[str, Any, tuple[Any, Any]]]:
    cancer = datasets.load_breast_cancer(return_X_y=True, as_frame=True)
    digits = datasets.load_digits(return_X_y=True, as_frame=True)
    narrow = synthetic(20_000, 12, 8)
    yield "lightgbm", LGBMClassifier(verbose=-1), narrow
    yield "catboost", CatBoostClassifier(verbose=0, allow_writing_files=False), narrow
    yield "histogram", HistGradientBoostingClassifier(random_state=0), cancer
    yield "forest", RandomForestClassifier(random_state=0), cancer
    yield "forest_depth6", RandomForestClassifier(50, max_depth=6, random_state=0), narrow
    yield "wide", XGBClassifier(n_estimators=50, max_depth=4), synthetic(5_000, 250, 12)
    yield "deep_1000x8", XGBClassifier(n_estimators=1000, max_depth=8), synthetic(20_000, 10, 7)
    yield "digits_parity", XGBClassifier(n_estimators=40, max_depth=4), (digits[0], digits[1] % 2)
    yield "multiclass", XGBClassifier(n_estimators=50, max_depth=4), synthetic(10_000, 14, 9, 5)
    yield "categorical", XGBClassifier(enable_categorical=True), with_categories(*narrow)


def hard_recipes() -> Iterator[tuple[str, Any, tuple[Any, Any]]]:
    numbers, target = datasets.make_friedman1(6_000, 50, noise=1.0, random_state=1)
    friedman = pd.DataFrame(numbers).add_prefix("x"), target / target.std()
    boosted = XGBClassifier(n_estimators=250, max_depth=6, learning_rate=0.1, n_jobs=1)
    yield "boosted_80", boosted, synthetic(10_000, 80, 25, noise=0.1)
    yield "extra_trees", ExtraTreesClassifier(random_state=0), synthetic(4_000, 70, 20, 3)
    yield "friedman", LGBMRegressor(n_estimators=400, learning_rate=0.05, verbose=-1), friedman


def save(folder: Path, name: str, estimator: Any, data: tuple[Any, Any], *, missing: bool) -> None:
    table, target = data
    train, test, known, _ = train_test_split(table, target, test_size=100, random_state=0)
    domain = None if missing else {column: {"missing": False} for column in table}
    folder.mkdir(parents=True, exist_ok=True)
    xenc.load(estimator.fit(train, known), domain=domain).save(folder / f"{name}.json")
    test.to_csv(folder / f"{name}.rows.csv", index=False)


def main(folder: Path) -> None:
    for recipe in recipes():
        save(folder, *recipe, missing=False)  # as the peers assume
    for recipe in hard_recipes():
        save(folder / "hard", *recipe, missing=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
