"""xenc beside its peers, on one thread: `python benchmarks/speed.py FOLDER...`.

Times are milliseconds a row, in column order. The exit status is 1 if any explanation differs.
"""

import statistics
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np

import peers
import timing
import xenc
from timing import Capped, Subject, Table, capped, figure, timed
from xenc import tables
from xenc_encoder.decision import labels


class Contest(NamedTuple):
    title: str
    peer: Callable[[xenc.Problem], Any]
    solver: str = "native"
    mct: bool = False
    whole_batch: bool = False  # rows of a linear model all cost alike


CONTESTS = {
    "veritas": Contest("Explanations: native and the Veritas loop", peers.Veritas),
    "mct": Contest("MCT: native and Veritas", peers.Veritas, mct=True),
    "z3": Contest("native and the plain Z3 loop", peers.PlainZ3),
    "solver-z3": Contest("--solver z3 and the plain Z3 loop", peers.PlainZ3, "z3"),
    "solver-highs": Contest("--solver highs and the plain HiGHS loop", peers.PlainHighs, "highs"),
    "pulp": Contest("Linear models: native and the PuLP loop", peers.PlainPulp, whole_batch=True),
}


def run_peer(contest: Contest, subject: Subject, records: xenc.Explanations, cap: float) -> Capped:
    """Raises AssertionError if the peer's answers are not xenc's."""
    model = subject.model
    rows = tables.read_whole(subject.frame, model.layout)
    outcomes = [labels(model.record.decision).index(record.prediction) for record in records]
    sets = [[*map(rows.names.index, record.features)] for record in records]

    def steps() -> list[Callable[[], Any]]:
        peer, asked = contest.peer(model.problem), zip(rows.numbers, outcomes, sets, strict=True)
        return [
            partial(peer.mct, *q) if contest.mct else partial(peer.explain, *q[:2]) for q in asked
        ]

    run = capped(steps, cap)
    for record, kept, theirs in zip(records, sets, run.results, strict=False):
        agreed = np.isclose(theirs, record.mct or 0, atol=1e-4) if contest.mct else theirs == kept
        assert agreed and record.status == "proved", (
            f"{subject.name}: {record}; the peer has {theirs}"
        )
    return run


def spread(seconds: list[float]) -> str:
    return " / ".join(figure(1e3 * pick(seconds)) for pick in (statistics.median, max))


def compete(contest: Contest, subject: Subject, cap: float) -> dict[str, Any]:
    """Where the cap stops the peer, both are timed on the rows that it began."""
    with xenc.Explainer(subject.model, contest.solver) as explainer:

        def explain(rows: slice, mct: bool = contest.mct) -> tuple[float, xenc.Explanations]:
            frame = subject.frame[rows]
            return timed(
                lambda: explainer.explain_many(frame, order="column", mct=mct, jobs=1), 0.2
            )

        def seconds(rows: slice) -> float:
            whole = explain(rows)[0]
            if not contest.mct:
                return whole
            # The proof's own search finds the MCT, so the extra time can drown in the noise.
            return max(whole - explain(rows, mct=False)[0], whole / 10)

        with xenc.Explainer(subject.model) as native:
            records = native.explain_many(subject.frame, order="column", jobs=1)
        run = run_peer(contest, subject, records, cap)
        count, finished = len(run.seconds), len(run.results)
        explain(slice(1))
        ours, own = explain(slice(count))
        assert [r.features for r in own] == [r.features for r in records[:count]], subject.name
        ours = seconds(slice(count)) if contest.mct else ours
        if contest.whole_batch:
            ours = seconds(slice(None)) * count / len(records)
        alone = [seconds(slice(row, row + 1)) for row in range(count)]
    return {
        "model": subject.name,
        "rows": f"{finished}{'+' * (finished < count)}",
        "xenc mean": 1e3 * ours / count,
        "xenc median / worst": spread(alone),
        "peer mean": 1e3 * sum(run.seconds) / count,
        "peer median / worst": spread(run.seconds),
        "ratio": sum(run.seconds) / ours,
    }


def alone(subject: Subject) -> dict[str, Any]:
    """Every model, those that no peer reads included, with what the other tables leave out."""
    first, explainer = timed(partial(xenc.Explainer, subject.model))
    with explainer:
        first += timed(partial(explainer.explain, subject.frame[:1]))[0]
        batch = partial(explainer.explain_many, subject.frame, jobs=1)
        each, mappings = 1e3 / len(subject.frame), subject.frame.to_dict("records")

        def serve() -> list[xenc.Explanation]:
            return [explainer.explain(row) for row in mappings]

        return {
            "model": subject.name,
            "loading": 1e3 * subject.load_seconds,
            "first row": 1e3 * first,
            "column order, no MCT": each * timed(partial(batch, order="column", mct=False), 0.2)[0],
            "default options": each * timed(batch, 0.2)[0],
            "one mapping a call": each * timed(serve, 0.2)[0],
        }


def plot(rows: list[dict[str, Any]], path: Path) -> None:
    import matplotlib.pyplot as plt

    _, axes = plt.subplots(figsize=(8, 1 + len(rows) / 4), layout="constrained")
    names, ours, theirs = (
        [row[key] for row in rows] for key in ("model", "xenc mean", "peer mean")
    )
    axes.hlines(names, ours, theirs, color="#c5ccd6", zorder=0)
    axes.scatter(ours, names, label="xenc", color="#1f66b0")
    axes.scatter(theirs, names, label="Veritas loop", color="#d9730d")
    for row in rows:
        text = f"  {'over ' * row['rows'].endswith('+')}{figure(row['ratio'])}\u00d7"
        axes.annotate(text, (row["peer mean"], row["model"]), va="center", fontsize=8)
    axes.set(xscale="log", xlabel="milliseconds an explanation", xmargin=0.18, ymargin=0.03)
    axes.invert_yaxis()
    axes.legend()
    plt.savefig(path, dpi=100)


@click.command(help=__doc__)
@timing.folders
@timing.only
@click.option("--contest", "chosen", multiple=True, type=click.Choice(["alone", *CONTESTS]))
@click.option("--rows", default=20, show_default=True)
@click.option("--cap", default=20.0, show_default=True, help="Seconds for a peer on one model.")
@click.option("--plot", "picture", type=Path, help="Draw the comparison with Veritas.")
def main(
    folders: list[Path], only: str, chosen: list[str], rows: int, cap: float, picture: Path | None
) -> None:
    subjects = list(timing.subjects(folders, only, rows))
    if not subjects:
        sys.exit("no model matches")
    if "alone" in (chosen or ["alone"]):
        table = Table("xenc alone")
        for subject in subjects:
            table.add(alone(subject))
    for name in (name for name in chosen or CONTESTS if name in CONTESTS):
        contest, results = CONTESTS[name], []
        table = Table(contest.title)
        for subject in subjects:
            if peers.reads(contest.peer, subject.model.problem):
                results.append(compete(contest, subject, cap))
                table.add(results[-1])
        timing.summarise("Ratio", [row["ratio"] for row in results])
        if picture and name == "veritas":
            plot(results, picture)


if __name__ == "__main__":
    main()
