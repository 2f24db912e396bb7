"""Compares xenc with stored answers: `python benchmarks/conformance.py CASES [--solver NAME]`.

CASES has the folders paper-trees, paper-linear, speed and readers; see docs/benchmarks.md.
"""

import csv
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np

import xenc
from xenc import tables

# Facts that these files do not record.
OPTIONS: dict[str, dict[str, Any]] = {
    "xgb30_missing_sentinel": {"missing": -999},
    "xgb32_earlystop_booster": {"rounds": "all"},
}
REFUSABLE = ("legacy_binary", "dump_not_model", "broken_names", "linear_tree_sqrt")


def explanations(path: Path, solver: str, most: int | None) -> Iterator[bool]:
    stem = path.name.removesuffix(".expected.jsonl")
    model = xenc.load(path.with_name(f"{stem}.json"))
    rows = tables.read_whole(path.with_name(f"{stem.partition('-')[0]}.rows.csv"), model.layout)
    order = "importance" if path.parent.name == "paper-trees" else "column"
    with xenc.Explainer(model, solver) as explainer:
        for expected in map(json.loads, path.read_text().splitlines()):
            if most is not None and expected["row"] >= most:
                continue
            row, certify = rows.part(expected["row"], expected["row"] + 1), expected["row"] < 20
            record = explainer.explain(
                row, order=order, alpha=expected.get("alpha"), certify=certify
            )
            yield record.status == "proved" and all(
                np.allclose(getattr(record, key), expected[key], rtol=0, atol=1e-5)
                if key in ("score", "mct")
                else getattr(record, key) == expected[key]
                for key in expected.keys() & {"prediction", "score", "features", "mct"}
            )
            if certify:
                yield xenc.verify(model, [record])[0].verdict == "certified"
            if "minimum_size" in expected and solver == "native":
                yield (
                    len(explainer.explain(row, kind="minimum").features) == expected["minimum_size"]
                )


def predictions(folder: Path) -> Iterator[bool]:
    try:
        model = xenc.load(next(folder.glob("model.*")), **OPTIONS.get(folder.name, {}))
    except xenc.UnsupportedModelError:
        yield folder.name.endswith(REFUSABLE)
        return
    bound = xenc.compile(xenc.load(model, data=folder / "rows.csv")).manifest.rounding_bound
    with (folder / "expected.csv").open() as file:
        for record, expected in zip(
            model.predict(folder / "rows.csv"), csv.DictReader(file), strict=True
        ):
            margins = [float(value) for key, value in expected.items() if key.startswith("margin")]
            close = np.allclose(np.ravel(record.score or 0), margins, rtol=0, atol=bound)
            yield bool(close) and record.prediction == float(expected["prediction"])


@click.command(help=__doc__)
@click.argument("cases", type=click.Path(exists=True, path_type=Path))
@click.option("--solver", default="native")
@click.option("--rows", type=int, help="Only this many rows of each model.")
@click.option("--only", default="*", help="A pattern for the folders to run.")
def main(cases: Path, solver: str, rows: int | None, only: str) -> None:
    checks = {
        path: explanations(path, solver, rows)
        for path in sorted(cases.glob(f"{only}/*.expected.jsonl"))
    }
    checks |= {
        path.parent: predictions(path.parent)
        for path in sorted(cases.glob(f"{only}/*/expected.csv"))
    }
    failed = not checks
    for path, check in checks.items():
        outcomes = list(check)
        failed |= not all(outcomes)
        mark = "" if all(outcomes) else " FAILED"
        print(f"{path.relative_to(cases)}: {sum(outcomes)} of {len(outcomes)}{mark}")
    sys.exit(failed)


if __name__ == "__main__":
    main()
