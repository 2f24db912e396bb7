"""Reruns the experiment of Chagas et al., arXiv 2606.10347: its Tables 3 to 6 and Figures 3 and 4.

A cell is xenc's value, then the published one in brackets. The published models came from xgboost
2.1.4; later releases train slightly different ones.
"""

from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

import click
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split
from xgboost import XGBClassifier

import xenc
from timing import Table

PMLB = "https://github.com/EpistasisLab/pmlb/raw/master/datasets/{0}/{0}.tsv.gz"
ALPHAS = {"AXp": 0, "25%": 1 / 4, "50%": 1 / 2, "75%": 1 / 1.3333}
# By data and class: the mean sigmoid of the score, then of the MCT and the size at each alpha.
TABLES_5_AND_6 = {
    ("magic", 0): (0.16, 0.44, 6.48, 0.32, 6.94, 0.25, 7.68, 0.18, 8.38),
    ("adult", 0): (0.23, 0.45, 7.35, 0.36, 7.97, 0.30, 8.89, 0.26, 9.89),
    ("mushroom", 0): (0.01, 0.17, 3.21, 0.06, 3.64, 0.03, 4.01, 0.01, 6.13),
    ("spambase", 0): (0.06, 0.48, 12.45, 0.28, 14.78, 0.15, 16.74, 0.09, 18.47),
    ("magic", 1): (0.84, 0.59, 3.52, 0.70, 4.03, 0.77, 4.38, 0.81, 5.29),
    ("adult", 1): (0.87, 0.58, 4.86, 0.71, 5.06, 0.79, 5.60, 0.84, 6.69),
    ("mushroom", 1): (0.99, 0.62, 3.30, 0.91, 4.65, 0.97, 6.03, 0.99, 8.03),
    ("spambase", 1): (0.92, 0.52, 13.25, 0.71, 15.15, 0.83, 17.45, 0.89, 19.12),
}
TABLE_4 = {"magic": (34, 13), "adult": (25, 12), "mushroom": (5, 1), "spambase": (16, 34)}
TABLE_3 = {3829: (0.25, 0.45, 7, 0.35, 8), 30437: (0.98, 0.51, 5, 0.89, 6)}  # by row of adult


class Study(NamedTuple):
    """`rows` has the first 100 test rows that are predicted to be of each class."""

    explainer: xenc.Explainer
    table: Any
    rows: list[Any]

    def explain(self, rows: Any, **options: Any) -> xenc.Explanations:
        return self.explainer.explain_many(rows, order="importance", jobs=1, **options)


def study(name: str, data: Path | None, models: Path | None) -> Study:
    source = data / f"{name}.tsv.gz" if data else PMLB.format(name)
    table = pd.read_csv(source, sep="\t")
    target = table.pop("target")
    train, test, known, _ = train_test_split(
        table, target, test_size=0.3, random_state=42, stratify=target
    )
    fitted = (
        models / f"{name}.json"
        if models
        else XGBClassifier(n_estimators=30, max_depth=3).fit(train, known)
    )
    model = xenc.load(fitted, domain={column: {"missing": False} for column in table})
    predicted = np.array([record.prediction for record in model.predict(test)])
    return Study(xenc.Explainer(model), table, [test[predicted == label][:100] for label in (0, 1)])


def sigmoid(scores: Any) -> Any:
    return 1 / (1 + np.exp(-np.array(scores, dtype=float)))


def measures(own: Study, rows: Any, alphas: dict[str, float]) -> dict[str, Any]:
    """One array a column of the paper's tables."""
    columns = {}
    for title, alpha in alphas.items():
        records = own.explain(rows, alpha=alpha)
        assert all(record.status == "proved" for record in records)
        columns["score"] = sigmoid([record.score for record in records])
        columns[f"{title} MCT"] = sigmoid([record.mct for record in records])
        columns[f"{title} size"] = np.array([len(record.features) for record in records])
    return columns


def table_3(adult: Study) -> None:
    table = Table("Table 3: two rows of adult")
    for row, published in TABLE_3.items():
        found = measures(adult, adult.table.iloc[[row]], {"AXp": 0, "50%": 0.5})
        pairs = zip(found.items(), published, strict=True)
        cells = {title: f"{value[0]:.2g} ({stated})" for (title, value), stated in pairs}
        reason = adult.explain(adult.table.iloc[[row]], alpha=0.5)[0].conditions
        table.add({"row": row, **cells, "reason at 50%": ", ".join(reason)})


def better_at_equal_size(own: Study, rows: Any) -> int:
    """The authors' "strictly better" is the old MCT moved outwards by 0.01."""
    count = 0
    for index, first in enumerate(own.explain(rows)):
        assert isinstance(first.mct, float)
        second = own.explain(rows.iloc[[index]], tau=abs(first.mct) + 0.01)[0]
        count += second.status == "proved" and len(second.features) == len(first.features)
    return count


def table_4(studies: dict[str, Study]) -> None:
    table = Table("Table 4: % of rows with a better MCT at the same size")
    for name, own in studies.items():
        counts = zip(("class -1", "class +1"), own.rows, TABLE_4[name], strict=True)
        cells = {
            title: f"{better_at_equal_size(own, rows)} ({stated})" for title, rows, stated in counts
        }
        table.add({"data": name, **cells})


def table_and_figure(studies: dict[str, Study], label: int, output: Path) -> float:
    """Table 5 and Figure 4, or Table 6 and Figure 3. Returns the largest difference in a mean."""
    title = f"class {2 * label - 1:+}"
    table, worst = Table(f"Table {5 + label}: {title}, with scores and MCTs after the sigmoid"), 0.0
    _, axes = plt.subplots(figsize=(5, 3.6), layout="constrained")
    for index, (name, own) in enumerate(studies.items()):
        found, published = measures(own, own.rows[label], ALPHAS), TABLES_5_AND_6[name, label]
        means = np.array([values.mean() for values in found.values()])
        worst = max(worst, np.abs(means - published).max())
        cells = (
            f"{mean:.2f} ({stated:.2f})" for mean, stated in zip(means, published, strict=True)
        )
        table.add({"data": name, **dict(zip(found, cells, strict=True))})
        for values, style, legend in ((means, ".-", name), (np.array(published), "o", None)):
            growth = 100 * (values[2::2] - values[2]) / own.table.shape[1]
            gain = values[1::2] - values[1]
            axes.plot(growth, gain, style, color=f"C{index}", fillstyle="none", label=legend)
    axes.set(xlabel="growth in size, % of all features", ylabel="change in sigmoid(MCT)")
    axes.set_title(f"Figure {4 - label}: {title}; rings are published")
    axes.legend()
    plt.savefig(output / f"figure{4 - label}.png", dpi=90)
    return float(worst)


@click.command(help=__doc__)
@click.option("--data", type=Path, help="A folder of NAME.tsv.gz. By default, they come from PMLB.")
@click.option("--models", type=Path, help="A folder of NAME.json. By default, they are trained.")
@click.option("-o", "--output", type=Path, required=True, help="A folder for tables and figures.")
def main(data: Path | None, models: Path | None, output: Path) -> None:
    studies = {name: study(name, data, models) for name in TABLE_4}
    output.mkdir(parents=True, exist_ok=True)
    with (output / "trees.md").open("w") as file, redirect_stdout(file):
        table_3(studies["adult"])
        table_4(studies)
        worst = max(table_and_figure(studies, label, output) for label in (0, 1))
        print(f"\nThe largest difference from a published mean is {worst:.4f}.")
    print((output / "trees.md").read_text())


if __name__ == "__main__":
    main()
