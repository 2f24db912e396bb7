"""Recourse against OCEAN, against HiGHS on the exported file, and on hard models.

    python benchmarks/recourse.py ocean PYTHON TABLE...   # TABLE has a column `target`
    python benchmarks/recourse.py highs FOLDER... [--domains FOLDER]
    python benchmarks/recourse.py proved FOLDER... [--domains FOLDER]

PYTHON has oceanpy, and the versions of scikit-learn and XGBoost that this one has.
A folder has NAME.json and NAME.rows.csv, as `models.py` writes them. `--domains` has
DATA.domain.json, and may have the known least costs in NAME.costs.jsonl. Without it, the rows
give the domain. Times are processor time, on one thread, after a few first calls.
"""

import json
import pickle
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any

import click
import highspy
import numpy as np
import pandas as pd

import timing
import xenc
from timing import Table, processor_time, summarise

SHAPES = (("xgboost", 4), ("xgboost", 6), ("forest", 6))
domains = click.option("--domains", type=click.Path(True, path_type=Path))
cap = click.option("--cap", default=60, help="Seconds after which a peer's row is cut short.")


def ours(model: xenc.Model, rows: list[Any]) -> tuple[list[float], list[xenc.Explanation]]:
    """Each row's seconds and whole record, ranges included."""
    explain = partial(xenc.Explainer(model).explain, kind="recourse")
    for row in rows[:5]:  # each class's arrays are built once, as a peer's model is
        explain(row, effort=20)
    timed = [processor_time(partial(explain, row)) for row in rows]
    return [seconds for seconds, _ in timed], [record for _, record in timed]


def bounded(
    folders: tuple[Path, ...], only: str, rows: int, known: Path | None
) -> Iterator[tuple[str, xenc.Model, list[Any]]]:
    """A regression is asked to pass the median of its predictions."""
    for name, model, frame, _ in timing.subjects(folders, only, 10**6):
        options: dict[str, Any] = {"data": frame}
        if known is not None:
            options = {"domain": known / f"{name.partition('-')[0]}.domain.json"}
            if not options["domain"].exists():
                continue
        if not model.classes:
            predictions: list[Any] = [own.prediction for own in model.predict(frame)]
            options["threshold"] = statistics.median(predictions)
        yield name, xenc.load(model, **options), frame[:rows].to_dict("records")


@click.group()
def main() -> None:
    pass


@main.command()
@click.argument("python")
@click.argument("tables", nargs=-1, required=True, type=click.Path(True, path_type=Path))
@click.option("--rows", default=2)
@timing.only
@cap
def ocean(python: str, tables: tuple[Path, ...], rows: int, only: str, cap: int) -> None:
    """OCEAN's CP-SAT back end. Both get the same 100 trees, on features with a range of 1."""
    table, ratios = Table("Recourse against OCEAN"), []
    for path in tables:
        data = pd.read_csv(path, sep="\t" if ".tsv" in path.name else ",")
        for kind, depth in SHAPES:
            if not any(fnmatch(f"{kind}{depth}", pattern) for pattern in only.split(",")):
                continue
            with tempfile.TemporaryDirectory() as temporary:
                folder, task = (
                    Path(temporary),
                    {"kind": kind, "depth": depth, "rows": rows, "cap": cap},
                )
                data.sample(frac=1, random_state=0).to_csv(folder / "train.csv", index=False)
                (folder / "task.json").write_text(json.dumps(task))
                script = Path(__file__).with_name("recourse_ocean.py")
                subprocess.run([python, "-P", script, folder], check=True)
                theirs, scaled = (
                    json.loads((folder / "ocean.json").read_text()),
                    np.load(folder / "scaled.npy"),
                )
                model = xenc.load(pickle.loads((folder / "model.pickle").read_bytes()))
                model = xenc.load(model, domain=_ocean_domain(model.features, scaled))
            seconds, records = ours(model, list(scaled[:rows]))
            their_seconds = statistics.mean(own["seconds"] for own in theirs)
            ratios.append(their_seconds / statistics.mean(seconds))
            pairs = zip(theirs, records, strict=True)
            gaps = [
                own["cost"] - our.lower_bound for own, our in pairs if own["status"] == "OPTIMAL"
            ]
            table.add(
                {
                    "model": f"{path.name.partition('.')[0]}, {kind}, depth {depth}",
                    "OCEAN, s": their_seconds,
                    "xenc, ms": 1e3 * statistics.mean(seconds),
                    "ratio": ratios[-1],
                    "OCEAN finished": f"{len(gaps)} of {rows}",
                    "greatest gap in cost": f"{max(gaps, key=abs, default=0):.1e}",
                }
            )
    summarise("Speed against OCEAN", ratios)


def _ocean_domain(names: list[str], scaled: Any) -> dict[str, Any]:
    """OCEAN takes a column with two values for a category."""
    domain: dict[str, Any] = {}
    for name, column in zip(names, scaled.T, strict=True):
        low, high = float(column.min()), float(column.max())
        domain[name] = {"low": low, "high": high, "missing": False}
        if len(np.unique(column)) == 2:
            domain[name] = {"categories": [low, high], "missing": False}
    return domain


@main.command()
@timing.folders
@timing.only
@click.option("--rows", default=3)
@domains
@cap
def highs(folders: tuple[Path, ...], only: str, rows: int, domains: Path | None, cap: int) -> None:
    """HiGHS on the file of `query --ask recourse`. Its reading of the file is not timed."""
    table, ratios = Table("Recourse against HiGHS on the exported file"), []
    for name, model, chosen in bounded(folders, only, rows, domains):
        (seconds, records), theirs, gaps = ours(model, chosen), [], []
        for row, record in zip(chosen, records, strict=True):
            text = xenc.Explainer(model).query(
                row, ask="recourse", format="mps", target=record.target
            )
            solver = highspy.Highs()
            for option in (("output_flag", False), ("threads", 1), ("time_limit", float(cap))):
                solver.setOptionValue(*option)
            with tempfile.TemporaryDirectory() as temporary:
                (path := Path(temporary) / "recourse.mps").write_text(text)
                solver.readModel(str(path))
            theirs.append(processor_time(solver.run)[0])
            if solver.getModelStatus() == highspy.HighsModelStatus.kOptimal:
                gaps.append(solver.getObjectiveValue() - (record.lower_bound or 0))
        ratios.append(sum(theirs) / sum(seconds))
        table.add(
            {
                "model": name,
                "HiGHS, s": statistics.mean(theirs),
                "xenc, ms": 1e3 * statistics.mean(seconds),
                "ratio": ratios[-1],
                "HiGHS finished": f"{len(gaps)} of {len(chosen)}",
                "greatest gap in cost": f"{max(gaps, key=abs, default=0):.1e}",
            }
        )
    summarise("Speed against HiGHS", ratios)


@main.command()
@timing.folders
@timing.only
@click.option("--rows", default=100)
@domains
def proved(folders: tuple[Path, ...], only: str, rows: int, domains: Path | None) -> None:
    """How many rows are settled within the default effort."""
    table = Table("Recourse within the default effort")
    for name, model, chosen in bounded(folders, only, rows, domains):
        seconds, records = ours(model, chosen)
        settled = sum(record.status in ("proved", "infeasible") for record in records)
        line: dict[str, object] = {
            "model": name,
            "proved": f"{settled} of {len(records)}",
            "median, ms": 1e3 * statistics.median(seconds),
            "mean, ms": 1e3 * statistics.mean(seconds),
            "slowest, ms": 1e3 * max(seconds),
        }
        if domains is not None and (path := domains / f"{name}.costs.jsonl").exists():
            known = [json.loads(own)["lower_bound"] for own in path.read_text().splitlines()]
            gaps = (abs(cost - our.lower_bound) for cost, our in zip(known, records, strict=False))
            line["gap to the known costs"] = f"{max(gaps):.1e}"
        table.add(line)


if __name__ == "__main__":
    main()
