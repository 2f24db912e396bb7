"""How long live estimators take to load: `python benchmarks/loading.py`. It trains its own.

Times are seconds of CPU on one thread, and include the loading check.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import click
import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn import preprocessing
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier

import xenc
from timing import Table, processor_time
from xenc_encoder import readers
from xenc_encoder.readers import check
from xenc_encoder.readers.reading import Context


def seconds(work: Callable[[], Any], repeats: int = 2) -> float:
    return min(processor_time(work)[0] for _ in range(repeats))


def mixed(rows: int, numbers: int, categories: int, levels: int) -> tuple[Any, Any]:
    """Skewed numbers with blanks, and text labels, all of which bear on the class."""
    rng = np.random.default_rng(0)
    values = rng.normal(size=(rows, numbers))
    codes = rng.permuted(np.tile(np.arange(rows) % levels, (categories, 1)), axis=1)
    signal = values.sum(axis=1) + rng.normal(size=levels)[codes].sum(axis=0) + rng.normal(size=rows)
    amounts = np.where(rng.random(values.shape) < 0.05, np.nan, np.exp(values))
    labels = {f"c{index}": [f"level {code}" for code in own] for index, own in enumerate(codes)}
    frame = pd.concat([pd.DataFrame(amounts).add_prefix("n"), pd.DataFrame(labels)], axis=1)
    return frame, (signal > 0).astype(int)


def pipeline(frame: Any, curves: list[Any], encoders: list[Any], model: Any) -> Any:
    """The numeric columns are dealt out among the curves, and the others among the encoders."""
    numeric, text = ([name for name in frame if name[0] == kind] for kind in "nc")
    parts = [
        (make_pipeline(SimpleImputer(), curve), numeric[index :: len(curves)])
        for index, curve in enumerate(curves)
    ]
    parts += [(encoder, text[index :: len(encoders)]) for index, encoder in enumerate(encoders)]
    return make_pipeline(make_column_transformer(*parts), model)


def one_hot() -> Any:
    return preprocessing.OneHotEncoder(handle_unknown="ignore")


def wide_pipelines(rows: int) -> None:
    table = Table(f"200 columns before 1,000 trees, beside the library's predict of {rows:,} rows")
    frame, target = mixed(5_000, 160, 40, 12)
    many = frame.sample(rows, replace=True, random_state=0)
    models = {
        "XGBoost": XGBClassifier(n_estimators=1000, learning_rate=0.03, n_jobs=1),
        "LightGBM": LGBMClassifier(n_estimators=1000, learning_rate=0.03, n_jobs=1, verbose=-1),
    }
    for name, model in models.items():
        curves = [
            preprocessing.StandardScaler(),
            preprocessing.PowerTransformer(),
            preprocessing.QuantileTransformer(output_distribution="normal"),
            preprocessing.FunctionTransformer(np.log1p),
        ]
        encoders = [one_hot(), preprocessing.TargetEncoder()]
        fitted = pipeline(frame, curves, encoders, model).fit(frame, target)
        load, predict = (
            seconds(partial(xenc.load, fitted)),
            seconds(partial(fitted.predict, many), 1),
        )
        table.add({"model": name, "load": load, "predict": predict, "ratio": load / predict})


def growth() -> None:
    def with_levels(encoder: Callable[[], Any], model: Callable[[], Any], levels: int) -> Any:
        frame, target = mixed(40_000, 2, 1, levels)
        scaler = preprocessing.StandardScaler()
        return pipeline(frame, [scaler], [encoder()], model()).fit(frame, target)

    def with_cuts(cuts: int) -> Any:
        frame, target = mixed(40_000, 2, 1, 5)
        model = RandomForestClassifier(10, max_leaf_nodes=cuts // 10, random_state=0)
        curve = preprocessing.PowerTransformer()
        return pipeline(frame, [curve], [preprocessing.OrdinalEncoder()], model).fit(frame, target)

    def with_bins(bins: int) -> Any:
        frame, target = mixed(40_000, 2, 1, 5)
        curve = preprocessing.KBinsDiscretizer(bins // 2)
        return pipeline(frame, [curve], [one_hot()], LogisticRegression()).fit(frame, target)

    boosted = partial(XGBClassifier, n_jobs=1)
    makers: dict[str, Callable[[int], Any]] = {
        "one-hot levels, linear": partial(with_levels, one_hot, LogisticRegression),
        "one-hot levels, XGBoost": partial(with_levels, one_hot, boosted),
        "target-encoded levels, XGBoost": partial(
            with_levels, preprocessing.TargetEncoder, boosted
        ),
        "cuts behind a power step, forest": with_cuts,
        "bins, linear": with_bins,
    }
    table = Table("Ten times the levels or cuts")
    for name, make in makers.items():
        few, many = (seconds(partial(xenc.load, make(size))) for size in (2_000, 20_000))
        table.add({"pipeline": name, "2,000": few, "20,000": many, "ratio": many / few})


def the_check() -> None:
    table = Table("The loading check alone, on default models of 30 columns")
    frame, target = mixed(10_000, 25, 5, 12)
    for model in (XGBClassifier(n_jobs=1), RandomForestClassifier(), LogisticRegression()):
        fitted = pipeline(frame, [preprocessing.StandardScaler()], [one_hot()], model)
        reading = readers.read_object(fitted.fit(frame, target), Context())
        checking = seconds(partial(check.require_agreement, fitted, reading))
        loading = seconds(partial(xenc.load, fitted))
        table.add({"model": type(model).__name__, "load": loading, "check": checking})


@click.command(help=__doc__)
@click.option("--rows", default=100_000, show_default=True, help="For the library to predict.")
def main(rows: int) -> None:
    the_check()
    growth()
    wide_pipelines(rows)


if __name__ == "__main__":
    main()
