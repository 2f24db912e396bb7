"""The parts that a record of recourse has beside the common ones."""

from xenc_schemas.base import Record, Value
from xenc_schemas.certificate import StatedAtom
from xenc_schemas.ranges import StatedRange

#: A regression's targets: a prediction below what `within` allows, and one above it.
REGRESSION_TARGETS = ("lower", "higher")


class RecourseTerms(Record, frozen=True):
    """The changes among which a record's is the cheapest, or among which none will do.

    Any of the `targets` counts as reached. With a threshold, `claims` has each target's atoms.
    Features that `costs` leaves out have a weight of 1.
    """

    targets: list[Value] = []
    claims: list[list[StatedAtom]] | None = None
    immutable: list[str] = []
    costs: dict[str, float] = {}
    max_changes: int | None = None
    slack: float | None = None


class Alternative(Record, frozen=True):
    """A change, with the fields that the record has for its first.

    It is the cheapest of those whose features do not include all of an earlier one's.
    """

    features: list[str]
    values: list[Value]
    witness: dict[str, Value]
    target: Value
    cost: float
    lower_bound: float
    ranges: dict[str, StatedRange]
