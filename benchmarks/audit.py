"""The greatest effect of each feature: the built-in search against HiGHS on the exported file.

    python benchmarks/audit.py FOLDER... [--only '*-100x6'] [--cap SECONDS]

The file is that of `--ignores FEATURE --ask worst -o FILE.mps`, so both solve the same encoding.
xenc's time is the whole call to `xenc.audit`, which also finds whether the class can change.
HiGHS's is its solve alone, on one thread. Times are seconds of processor time.

Where HiGHS reaches its cap, its time and the ratio are lower bounds, and are marked with ">".
Where xenc does not finish at its default effort, the question counts with a ratio of 1, or less if
HiGHS did finish.
"""

import statistics
import tempfile
from pathlib import Path
from typing import NamedTuple

import click
import highspy

import timing
import xenc
from timing import Table, figure, processor_time

COUNTED_FROM = 1.0  # seconds of HiGHS; on an easier question, a ratio says little


class Solved(NamedTuple):
    """`effect` is the greatest that was found, and `bound` one that none exceeds."""

    seconds: float
    effect: float
    bound: float
    finished: bool


def by_xenc(model: xenc.Model, feature: str) -> Solved:
    seconds, (record,) = processor_time(lambda: xenc.audit(model, ignores=[feature]))
    bound = record.worst_bound or record.worst
    assert isinstance(record.worst, float) and isinstance(bound, float)
    return Solved(seconds, record.worst, bound, record.worst_bound is None)


def by_highs(model: xenc.Model, feature: str, cap: float) -> Solved:
    highs = highspy.Highs()
    options = {"output_flag": False, "threads": 1, "mip_rel_gap": 0.0, "time_limit": cap}
    for option in options.items():
        highs.setOptionValue(*option)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "worst.mps"
        path.write_text(xenc.audit_query(model, ignores=[feature], format="mps", ask="worst"))
        highs.readModel(str(path))
    seconds, info = processor_time(highs.run)[0], highs.getInfo()
    effect, finished = -info.objective_function_value, highs.getModelStatus().name == "kOptimal"
    return Solved(seconds, max(effect, 0.0), effect if finished else -info.mip_dual_bound, finished)


@click.command()
@timing.folders
@click.option("--only", default="adult-100x6,magic-100x6", help="Patterns for the models' names.")
@click.option("--features", help="Only these features, with commas.")
@click.option("--cap", default=12.0, show_default=True, help="HiGHS's seconds for a question.")
def main(folders: list[Path], only: str, features: str | None, cap: float) -> None:
    table, ratios, capped = Table("The greatest effect of one feature"), [], 0
    for name, model, _, _ in timing.subjects(folders, only, 1):
        xenc.audit(model, ignores=model.features[:1], effort=1)  # loads the search
        for feature in model.features if features is None else features.split(","):
            ours, theirs = by_xenc(model, feature), by_highs(model, feature, cap)
            agree = max(ours.effect, theirs.effect) <= min(ours.bound, theirs.bound) + 1e-4
            assert agree, f"{name}, {feature}: {ours} against {theirs}"
            ratio = theirs.seconds / ours.seconds
            if not ours.finished:
                ratio = min(ratio, 1.0) if theirs.finished else 1.0
            if theirs.seconds > COUNTED_FROM:
                ratios.append(ratio)
                capped += not theirs.finished
            over = "" if theirs.finished else ">"
            table.add(
                {
                    "model": name,
                    "feature": feature,
                    "greatest effect": f"{ours.effect:.3f}",
                    "xenc": figure(ours.seconds) if ours.finished else "unfinished",
                    "HiGHS": over + figure(theirs.seconds),
                    "ratio": over + figure(ratio) if ours.finished else "-",
                }
            )
    if ratios:
        print(
            f"\nOver the {len(ratios)} questions that take HiGHS more than a second, xenc is "
            f"{'at least ' if capped else ''}{figure(statistics.geometric_mean(ratios))} times "
            f"faster in geometric mean. HiGHS reached its cap of {cap:g} s on {capped} of them."
        )


if __name__ == "__main__":
    main()
