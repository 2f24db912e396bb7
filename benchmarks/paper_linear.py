"""Reruns the experiment of Rocha Filho et al., arXiv 2403.16190, and checks Anchors' rules.

Values in brackets are those that the paper's text states.
"""

import statistics
from contextlib import redirect_stdout
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

import xenc
from timing import Table, figure, timed

NAMES = ("iris", "vertebral_column", "pima", "wine", "breast_cancer", "sonar")
OPENML = {"vertebral_column": (1524, 210), "pima": (37, 268), "sonar": (40, 97)}  # id, rows of +1
OUTCOMES = (-1, "reject", 1)
STATED = {
    ("vertebral_column", "t-"): -0.3334,
    ("vertebral_column", "t+"): 0.8396,
    ("sonar", "xenc, ms"): 860,
    ("sonar", "Anchors, ms"): 246_140,
}


class Study(NamedTuple):
    name: str
    svc: Any
    model: xenc.Model
    table: Any
    target: Any
    train: Any
    test: Any

    def predicted(self, rows: Any) -> Any:
        return pd.Series([r.prediction for r in self.model.predict(rows)], rows.index, object)

    def stated(self, cells: dict[str, object]) -> dict[str, object]:
        notes = {
            title: f" ({value:,})" for (name, title), value in STATED.items() if name == self.name
        }
        return {
            "data": self.name,
            **{title: f"{cell}{notes.get(title, '')}" for title, cell in cells.items()},
        }


def raw(name: str, data: Path | None) -> tuple[Any, Any]:
    """The table, and which of its rows are of class +1."""
    if data is not None:
        table = pd.read_csv(data / f"{name}.csv")
        return table.drop(columns="target"), table["target"] > 0
    if name not in OPENML:
        table, target = getattr(datasets, f"load_{name}")(return_X_y=True, as_frame=True)
        return table, target > 0
    table, target = datasets.fetch_openml(data_id=OPENML[name][0], return_X_y=True, as_frame=True)
    return table, target.map(target.value_counts().to_dict()) == OPENML[name][1]


def study(name: str, data: Path | None) -> Study:
    table, upper = raw(name, data)
    table = pd.DataFrame(MinMaxScaler().fit_transform(table)).add_prefix("f")
    target = 2 * upper - 1
    train, test = train_test_split(table, test_size=0.3, random_state=107, stratify=target)
    svc = SVC(kernel="linear").fit(train, target[train.index])
    model = xenc.load(svc, domain=dict.fromkeys(table, (0, 1)))
    return Study(
        name, svc, model.fit_reject(train, target[train.index].tolist()), table, target, train, test
    )


def thresholds(own: Study) -> dict[str, object]:
    assert own.model.reject is not None
    predicted, truth = own.predicted(own.test), own.target[own.test.index]
    accepted = predicted != "reject"
    return {
        "t-": f"{own.model.reject[0]:.4f}",
        "t+": f"{own.model.reject[1]:.4f}",
        "accuracy": f"{own.svc.score(own.test, truth):.4f}",
        "with reject": f"{(predicted == truth)[accepted].mean():.4f}",
        "rejected, test": f"{1 - accepted.mean():.4f}",
        "rejected, train": f"{(own.predicted(own.train) == 'reject').mean():.4f}",
    }


def mean_size(records: list[xenc.Explanation]) -> str:
    return f"{statistics.fmean(len(r.features) for r in records):.2f}" if records else "none"


def sizes(own: Study) -> dict[str, object]:
    with xenc.Explainer(own.model) as explainer:
        batch = partial(explainer.explain_many, own.table, mct=False, jobs=1)
        seconds, records = timed(partial(batch, order="column"), 0.2)
        both = (records, batch(kind="minimum"))
    cells = {
        f"size, {outcome}": " / ".join(
            mean_size([r for r in side if r.prediction == outcome]) for side in both
        )
        for outcome in OUTCOMES
    }
    return {**cells, "xenc, ms": figure(1e3 * seconds / len(records))}


def anchors_for(own: Study) -> Any:
    """Anchors with default settings, whose rules print their quartiles unrounded."""
    from anchor.anchor_tabular import AnchorTabularExplainer

    anchors = AnchorTabularExplainer([*map(str, OUTCOMES)], [*own.table], own.train.to_numpy())
    for index, name in enumerate(own.table):
        cuts = np.unique(np.percentile(own.train[name], [25, 50, 75])).tolist()
        between = [f"{low!r} < {name} <= {high!r}" for low, high in pairwise(cuts)]
        anchors.categorical_names[index] = [
            f"{name} <= {cuts[0]!r}",
            *between,
            f"{name} > {cuts[-1]!r}",
        ]
    return anchors


def against_anchors(own: Study, count: int) -> dict[str, object]:
    assert own.model.reject is not None
    low, high = own.model.reject

    def classify(rows: Any) -> Any:
        scores = rows @ own.svc.coef_[0] + own.svc.intercept_[0]
        return (scores >= low) * 1 + (scores > high)

    np.random.seed(0)
    anchors, sample = anchors_for(own), own.table.sample(count, random_state=0)
    runs = [timed(partial(anchors.explain_instance, row, classify)) for row in sample.to_numpy()]
    with xenc.Explainer(own.model) as explainer:
        checked = [
            explainer.check(row, " AND ".join(rule.names()))
            for (_, row), (_, rule) in zip(sample.iterrows(), runs, strict=True)
        ]
        ours = explainer.explain_many(sample, order="column")
    for record in (record for record in checked if record.witness):
        assert OUTCOMES[classify(np.array([*(record.witness or {}).values()]))] != record.prediction
    return {
        "Anchors, ms": figure(1e3 * statistics.fmean(seconds for seconds, _ in runs)),
        "Anchors' size": mean_size(checked),
        "xenc's size": mean_size(ours),
        "rules refuted": f"{sum(record.status == 'refuted' for record in checked)} of {count}",
    }


@click.command(help=__doc__)
@click.option(
    "--data", type=Path, help="A folder of NAME.csv. By default, scikit-learn and OpenML."
)
@click.option("--anchors", default=20, show_default=True, help="Rows to sample for Anchors, or 0.")
@click.option("-o", "--output", type=Path, required=True, help="A folder for the tables.")
def main(data: Path | None, anchors: int, output: Path) -> None:
    studies = [study(name, data) for name in NAMES]
    parts = {
        "Thresholds and accuracy": thresholds,
        "Mean size in column order / mean minimum size, and time a row": sizes,
    }
    if anchors:
        parts[f"Anchors, on {anchors} rows drawn with seed 0"] = lambda own: against_anchors(
            own, anchors
        )
    output.mkdir(parents=True, exist_ok=True)
    with (output / "linear.md").open("w") as file, redirect_stdout(file):
        for title, measure in parts.items():
            table = Table(title)
            for own in studies:
                table.add(own.stated(measure(own)))
    print((output / "linear.md").read_text())


if __name__ == "__main__":
    main()
