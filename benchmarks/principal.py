"""Principal reasons against SHAP's top four, the best subset and Anchors, and by reference size.

    python benchmarks/principal.py MODELS DATA

MODELS holds XGBoost files such as `adult-100x6.json` with `adult.rows.csv`, and DATA holds the
tables that they were trained on, such as `adult.tsv.gz`. Every precision is counted with
XGBoost's own prediction, on one thread. Times are CPU time.
"""

import itertools
import statistics
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
import xgboost

import xenc
from timing import Subject, Table, processor_time, subjects

SIZE, PRECISION, REFERENCE_ROWS = 4, 0.95, 10_000
MOST_FOR_SUBSETS = 14  # features
MOST_LABELS = 10  # Anchors takes a column with no more values than this for categorical


class Study:
    """A model, its library's booster, and the table from which references are drawn."""

    def __init__(self, subject: Subject, models: Path, data: Path) -> None:
        self.name, self.model, self.frame = subject.name, subject.model, subject.frame
        self.names = list(self.frame.columns)
        self.booster = xgboost.Booster({"nthread": 1}, model_file=models / f"{self.name}.json")
        self.table = pd.read_csv(data / f"{self.name.partition('-')[0]}.tsv.gz", sep="\t")
        self.table = self.table.drop(columns="target").astype(float).set_axis(self.names, axis=1)

    def reference(self, rows: int) -> Any:
        """A table that is too small is drawn from with replacement."""
        return self.table.sample(rows, replace=rows > len(self.table), random_state=0)

    def classify(self, rows: Any) -> Any:
        return (self.booster.inplace_predict(rows, validate_features=False) > 0.5).astype(int)

    def precision(self, row: Any, kept: Sequence[int], reference: Any) -> float:
        mixed = reference.copy()
        mixed[:, kept] = row[list(kept)]
        return float(np.mean(self.classify(mixed) == self.classify(row[None])))

    def effect(self, row: Any, feature: int, reference: Any) -> float:
        varied = np.tile(row, (len(reference) + 1, 1))
        varied[1:, feature] = reference[:, feature]
        scores = self.booster.inplace_predict(
            varied, predict_type="margin", validate_features=False
        )
        return float(np.sign(scores[0]) * np.mean(scores[0] - scores[1:]))

    def principal(self, rows: Any, reference: Any, **options: Any) -> xenc.Explanations:
        """A new explainer each time, so that preparing the reference is part of the work."""
        with xenc.Explainer(self.model) as explainer:
            return explainer.explain_many(
                rows, kind="principal", reference=reference, jobs=1, **options
            )

    def checked_precisions(self, records: xenc.Explanations, reference: Any) -> list[float]:
        """The records' precisions, each of which XGBoost must reproduce."""
        table, precisions = reference.to_numpy(), []
        for record, row in zip(records, self.frame.to_numpy(), strict=False):
            kept = [self.names.index(name) for name in record.features]
            precisions.append(self.precision(row, kept, table))
            assert precisions[-1] == record.precision, record
        return precisions


def mean(numbers: Sequence[float]) -> str:
    return f"{statistics.fmean(numbers):.3f}"


def against_shap(study: Study) -> dict[str, object]:
    reference = study.reference(min(REFERENCE_ROWS, len(study.table)))
    seconds, records = processor_time(partial(study.principal, study.frame, reference, size=SIZE))
    rows, table = study.frame.to_numpy(), reference.to_numpy()
    matrix = xgboost.DMatrix(rows, feature_names=study.booster.feature_names)
    shap = study.booster.predict(matrix, pred_contribs=True)[:, :-1]
    toward_decision = np.where(study.classify(rows)[:, None], shap, -shap)

    def of_top(weights: Any) -> str:
        tops = np.argsort(-weights, axis=1)[:, :SIZE]
        return mean([study.precision(*pair, table) for pair in zip(rows, tops, strict=True)])

    return {
        "rows": len(rows),
        "reference": len(table),
        "xenc": mean(study.checked_precisions(records, reference)),
        "SHAP, toward the decision": of_top(toward_decision),
        "SHAP, by size": of_top(np.abs(shap)),
        "xenc's mean size": statistics.fmean(len(record.features) for record in records),
        "xenc, ms a row": 1e3 * seconds / len(rows),
    }


def against_best_subset(study: Study, count: int) -> dict[str, object]:
    """The best of all subsets, and of those with no feature that works against the decision."""
    reference, frame = study.reference(1000), study.frame.head(count)
    ours = study.checked_precisions(study.principal(frame, reference, size=SIZE), reference)
    features, table = range(len(study.names)), reference.to_numpy(np.float32)
    subsets = [own for size in range(SIZE + 1) for own in itertools.combinations(features, size)]
    best, best_supporting = [], []
    for row, found in zip(frame.to_numpy(), ours, strict=True):
        if found == 1:
            best.append(found)
            best_supporting.append(found)
            continue
        precisions = {kept: study.precision(row, kept, table) for kept in subsets}
        supporting = {feature for feature in features if study.effect(row, feature, table) > -1e-6}
        best.append(max(precisions.values()))
        best_supporting.append(max(precisions[own] for own in subsets if supporting >= set(own)))
    return {
        "rows": len(frame),
        "reference": len(table),
        "xenc": mean(ours),
        "best": mean(best),
        "best of the supporting features": mean(best_supporting),
    }


def against_anchors(study: Study, count: int, budget: float) -> dict[str, object]:
    """Anchors has its default settings, and takes up to `count` rows until its budget is spent.

    It estimates its own precision on rows that meet its rule already, which is easier to reach than
    xenc's. So its features are also counted in xenc's way, with the row's values.
    """
    from anchor.anchor_tabular import AnchorTabularExplainer

    reference = study.reference(REFERENCE_ROWS)
    table, rows = reference.to_numpy(copy=True), study.frame.to_numpy()
    labels = {}
    for index, column in enumerate(study.table.to_numpy().T):
        if column.min() >= 0 and column.max() < MOST_LABELS and (column % 1 == 0).all():
            labels[index] = [*map(str, range(MOST_LABELS))]
    anchors = AnchorTabularExplainer(["0", "1"], study.names, table, labels)
    np.random.seed(0)
    times: list[float] = []
    named: list[list[int]] = []
    while len(times) < min(count, len(rows)) and sum(times) < budget:
        row = rows[len(times)]
        seconds, rule = processor_time(
            partial(anchors.explain_instance, row, study.classify, threshold=PRECISION)
        )
        times.append(seconds)
        named.append(sorted(set(rule.features())))

    # Each side prepares its table before the clock starts, and is timed on the same rows.
    with xenc.Explainer(study.model) as explainer:
        options = {"kind": "principal", "precision": PRECISION, "reference": reference, "jobs": 1}
        explain: Any = partial(explainer.explain_many, **options)
        explain(study.frame.tail(1))
        seconds, records = processor_time(partial(explain, study.frame.head(len(times))))
        theirs = [study.precision(*pair, table) for pair in zip(rows, named, strict=False)]
        matched = [
            explain(study.frame[index : index + 1], precision=max(precision, 1e-9))[0]
            for index, precision in enumerate(theirs)
        ]
    precisions = study.checked_precisions(records, reference)
    return {
        "rows": len(times),
        "Anchors, ms a row": 1e3 * statistics.fmean(times),
        "xenc, ms a row": 1e3 * seconds / len(times),
        "times faster": sum(times) / seconds,
        "Anchors' size": statistics.fmean(map(len, named)),
        "xenc's size": statistics.fmean(len(record.features) for record in records),
        "xenc's size for Anchors' precision": statistics.fmean(
            len(own.features) for own in matched
        ),
        f"Anchors' features reach {PRECISION}": sum(own >= PRECISION for own in theirs),
        f"xenc's reach {PRECISION}": sum(precision >= PRECISION for precision in precisions),
    }


def by_reference_size(study: Study) -> dict[str, object]:
    cells: dict[str, object] = {}
    times = []
    for rows in (1_000, 10_000, 100_000):
        work = partial(study.principal, study.frame, study.reference(rows), size=SIZE)
        times.append(processor_time(work)[0] / len(study.frame))
        cells[f"{rows:,} rows, ms a row"] = 1e3 * times[-1]
    steps = [larger / smaller for smaller, larger in itertools.pairwise(times)]
    return cells | {"worst factor for ten times the rows": max(steps)}


FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.argument("models", type=FOLDER)
@click.argument("data", type=FOLDER)
@click.option("--only", default="*-100x6", help="Patterns for the models' names, with commas.")
@click.option("--rows", default=100, show_default=True, help="Rows to explain with each model.")
@click.option("--subset-rows", default=50, show_default=True, help="Rows for the best subset.")
@click.option("--anchors", default=25.0, show_default=True, help="Its seconds a model, or 0.")
def main(models: Path, data: Path, only: str, rows: int, subset_rows: int, anchors: float) -> None:
    studies = [Study(subject, models, data) for subject in subjects([models], only, rows)]
    for study in studies[:1]:  # loads the kernels
        study.principal(study.frame.head(1), study.frame)
    few_features = [study for study in studies if len(study.names) <= MOST_FOR_SUBSETS]
    parts: list[tuple[str, list[Study], Callable[[Study], dict[str, object]]]] = [
        (f"Mean precision of {SIZE} reasons, against SHAP's top {SIZE}", studies, against_shap),
        (
            f"Against the best subset of up to {SIZE}",
            few_features if subset_rows else [],
            partial(against_best_subset, count=subset_rows),
        ),
        (
            f"Against Anchors at a precision of {PRECISION}, on {REFERENCE_ROWS:,} reference rows",
            studies if anchors else [],
            partial(against_anchors, count=rows, budget=anchors),
        ),
        ("By the size of the reference", studies, by_reference_size),
    ]
    for title, chosen, measure in parts:
        table = Table(title)
        for study in chosen:
            table.add({"model": study.name, **measure(study)})


if __name__ == "__main__":
    main()
