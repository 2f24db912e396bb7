"""What each kind of explanation costs, and how short it is: `python benchmarks/kinds.py FOLDER...`.

Times are milliseconds a row, on one thread.
"""

import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click
import msgspec

import peers
import timing
import xenc
from timing import Subject, Table, capped, timed
from xenc import tables

Batch = Callable[..., xenc.Explanations]


def mean_size(records: list[xenc.Explanation]) -> float:
    return statistics.fmean(len(record.features) for record in records)


def costs(subject: Subject, batch: Batch) -> dict[str, Any]:
    plain, contrastive, inflated = (
        timed(partial(batch, kind=kind), 0.5)[0]
        for kind in ("abductive", "contrastive", "inflated")
    )
    return {
        "abductive, with MCT": 1e3 * plain / len(subject.frame),
        "contrastive, ratio": contrastive / plain,
        "inflated, ratio": inflated / plain,
    }


def orders(subject: Subject, batch: Batch) -> dict[str, Any]:
    named = ("column", "importance", "auto")
    return {order: f"{mean_size(batch(order=order, mct=False)):.2f}" for order in named}


def minimum(subject: Subject, batch: Batch) -> dict[str, Any]:
    """Sizes are over the rows that finish within 10 seconds."""
    seconds, records = timed(partial(batch, kind="minimum", timeout=10, mct=False))
    pairs = zip(records, batch(mct=False), strict=True)
    fewest, default = zip(*(pair for pair in pairs if pair[0].status == "proved"), strict=True)
    sizes = [mean_size(list(side)) for side in (fewest, default)]
    return {
        "finished": f"{len(fewest)} of {len(records)}",
        "mean time": 1e3 * seconds / len(records),
        "minimum size": f"{sizes[0]:.2f}",
        "default order": f"{sizes[1]:.2f}",
        "excess": f"{sizes[1] / sizes[0] - 1:.1%}",
    }


def certificates(subject: Subject, batch: Batch) -> dict[str, Any]:
    """Z3 proves sufficiency alone, on the rows that it begins within 30 seconds."""
    model, count = subject.model, len(subject.frame)
    bare, certified = (timed(partial(batch, certify=flag), 0.5) for flag in (False, True))
    records = certified[1]
    sizes = [len(msgspec.json.encode(record.certificate)) / 1000 for record in records]
    rows = tables.read_whole(subject.frame, model.layout)

    def proofs() -> list[Callable[[], bool]]:
        z3 = peers.PlainZ3(model.problem)
        return [
            partial(
                z3.suffices,
                row,
                model.classes.index(r.prediction or 0),
                [*map(rows.names.index, r.features)],
            )
            for row, r in zip(rows.numbers, records, strict=True)
        ]

    run = capped(proofs, 30)
    begun = len(run.seconds)
    verifying, verdicts = timed(lambda: xenc.verify(model, records[:begun]))
    assert all(run.results) and {verdict.verdict for verdict in verdicts} == {"certified"}
    return {
        "explain": 1e3 * bare[0] / count,
        "with --certify, ratio": certified[0] / bare[0],
        "kB, median / worst": " / ".join(
            timing.figure(pick(sizes)) for pick in (statistics.median, max)
        ),
        "verify": 1e3 * verifying / begun,
        "Z3": 1e3 * sum(run.seconds) / begun,
        "Z3's rows": f"{len(run.results)}{'+' * (len(run.results) < begun)}",
        "ratio": sum(run.seconds) / verifying,
    }


MEASURES = {measure.__name__: measure for measure in (costs, orders, minimum, certificates)}


@click.command(help=__doc__)
@timing.folders
@timing.only
@click.option("--measure", "chosen", multiple=True, type=click.Choice([*MEASURES]))
@click.option("--rows", default=100, show_default=True)
def main(folders: list[Path], only: str, chosen: list[str], rows: int) -> None:
    for name in chosen or MEASURES:
        table = Table(name)
        for subject in timing.subjects(folders, only, rows):
            with xenc.Explainer(subject.model) as explainer:
                explainer.explain(subject.frame[:1], timeout=60)  # loads every kernel
                batch = partial(explainer.explain_many, subject.frame, jobs=1)
                table.add({"model": subject.name, **MEASURES[name](subject, batch)})


if __name__ == "__main__":
    main()
