"""Finds the column types for which a pipeline computes otherwise than it does for float64.

The steps are asked in float64, so a table of such a type is refused.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from xenc_encoder.readers.pipelines.columns import FittedStep, TracedColumn
from xenc_encoder.sources import Source
from xenc_schemas.errors import UnsupportedModelError
from xenc_schemas.model import Feature

_WHOLE_IN_FLOAT32 = 2**24
#: A scaler that takes this many spreads off a number leaves five of float32's seven digits.
_MOST_CANCELLATION = 100


def steps_to(column: TracedColumn) -> list[FittedStep]:
    """In the order in which they run."""
    return [own.step for own in column.lineage() if own.step is not None][::-1]


def can_give_integers(outputs: Sequence[TracedColumn]) -> bool:
    """Whether a table of integers and labels leaves the steps as a matrix of integers."""
    return all(step.keeps_integers for column in outputs for step in steps_to(column))


def require_doubles(name: str, outputs: Sequence[TracedColumn]) -> None:
    """Refuse a float32 output that reaches a step which would round it.

    Whether it is first widened to float64 depends on the types of the columns beside it.
    """
    for output in outputs:
        for column in output.lineage():
            if column.step and column.step.rounds and column.step.inputs[column.origin].narrow:
                raise UnsupportedModelError(
                    f"{name!r} reaches {column.step.name} in float32; give the step before it "
                    "dtype=np.float64"
                )


def marked(
    feature: Feature,
    outputs: Sequence[TracedColumn],
    sources: Sequence[Source],
    *,
    reads_numbers: bool,
    casts_integers: bool,
) -> Feature:
    """A numeric feature with its sensitive types. `casts_integers` is for LightGBM's cast."""
    chains = [steps_to(column) for column in outputs]
    doubles = any(step.rounds for chain in chains for step in chain)
    if reads_numbers and not (feature.cuts or feature.formula):
        # A rescaling in float32 moves a linear score only by its last bits, unless digits cancel.
        shifts = [abs(source.affine[1]) for source in sources if source.affine is not None]
        doubles = max(shifts, default=0) > _MOST_CANCELLATION
    feature = replace(feature, doubles=doubles)
    if casts_integers and any(_WHOLE_IN_FLOAT32 <= abs(cut) < 2**64 for cut in feature.cuts):
        return replace(feature, rounds_integers="all")
    for chain in chains:
        first = next((step for step in chain if not step.keeps_integers), None)
        if first is not None and first.narrows_small_integers:
            return replace(feature, rounds_integers="small")
    return feature
