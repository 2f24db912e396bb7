"""How short a radius makes reasons, and how many more rows `coverage=` makes rules cover.

    python benchmarks/nearby.py [--only PATTERNS]

It trains the models of `models.py`. The reference and the coverage table are the first half of
the training rows, and "unseen" coverage is counted on the second half. Times are milliseconds of
processor time a row.
"""

import statistics
from collections.abc import Callable, Iterator
from fnmatch import fnmatch
from functools import partial
from typing import Any, NamedTuple

import click
from sklearn.model_selection import train_test_split

import models
import timing
import xenc
from timing import Table, figure, processor_time, summarise
from xenc import rules, tables

RADII = (None, 0.5, 0.25, 0.1, 0.05)
Batch = Callable[..., xenc.Explanations]


class Subject(NamedTuple):
    name: str
    model: xenc.Model
    batch: Batch
    reference: Any
    unseen: Any


def subjects(patterns: str, rows: int) -> Iterator[Subject]:
    for name, estimator, (table, target) in models.recipes():
        if any(fnmatch(name, pattern) for pattern in patterns.split(",")):
            train, test, known, _ = train_test_split(table, target, test_size=100, random_state=0)
            model = xenc.load(estimator.fit(train, known), data=train)
            batch = partial(xenc.Explainer(model).explain_many, test[:rows], mct=False, jobs=1)
            half = len(train) // 2
            yield Subject(name, model, batch, train[:half], train[half:])


def timed(batch: Batch, **options: Any) -> tuple[float, xenc.Explanations]:
    seconds, records = processor_time(partial(batch, **options))
    return 1e3 * seconds / len(records), records


def sizes(subject: Subject) -> dict[str, object]:
    """For each radius, the mean size of a reason, and the time."""
    cells: dict[str, object] = {"model": subject.name, "features": len(subject.model.features)}
    subject.batch(radius=0, reference=subject.reference)  # loads the search
    for radius in RADII:
        near = {} if radius is None else {"radius": radius, "reference": subject.reference}
        milliseconds, records = timed(subject.batch, **near)
        size = statistics.fmean(len(record.features) for record in records)
        cells[str(radius or "none")] = f"{size:.1f} ({figure(milliseconds)} ms)"
    return cells


def share_covered(subject: Subject, records: xenc.Explanations, table: Any) -> float:
    """The mean percentage of a table's rows that a rule covers."""
    model = subject.model
    names = rules.Names(model.record.features, model.features)
    numbers = tables.read_whole(table, model.layout).numbers
    counts = [rules.coverage(record, names, numbers) for record in records]
    return 100 * statistics.fmean(counts) / len(numbers)


def coverage(subject: Subject) -> dict[str, Any]:
    plain_time, plain = timed(subject.batch, kind="inflated")
    steered_time, steered = timed(subject.batch, kind="inflated", coverage=subject.reference)
    cells: dict[str, Any] = {"model": subject.name}
    for title, table in (("table", subject.reference), ("unseen", subject.unseen)):
        cells[f"{title} %"] = share_covered(subject, plain, table)
        cells[f"{title} %, steered"] = share_covered(subject, steered, table)
    return cells | {"ms": plain_time, "ms, steered": steered_time}


@click.command()
@timing.only
@click.option("--rows", default=30, help="Rows to explain for each model.")
def main(only: str, rows: int) -> None:
    by_radius, covered = Table("Mean size of a reason, by radius"), []
    for subject in subjects(only, rows):
        by_radius.add(sizes(subject))
        covered.append(coverage(subject))
    by_model = Table("Share of rows that an inflated rule covers")
    for cells in covered:
        by_model.add(cells)
    for title in ("table", "unseen"):
        some = [cells for cells in covered if cells[f"{title} %"] and cells[f"{title} %, steered"]]
        ratios = [cells[f"{title} %, steered"] / cells[f"{title} %"] for cells in some]
        summarise(f"Gain in coverage ({title})", ratios)


if __name__ == "__main__":
    main()
