"""What an algorithm found, before it becomes a record."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from xenc_runner.core.answers import Unknown
from xenc_runner.core.point import Point
from xenc_runner.core.referee import Minimum
from xenc_runner.explain.plans import Recourse
from xenc_schemas.base import Floats, Ints, Mask
from xenc_schemas.claim import Box, Claim, Direction
from xenc_schemas.result import Status


@dataclass(frozen=True, kw_only=True)
class Finding:
    """The features that the record names, and the claim that it makes of them."""

    status: Status
    kept: Mask
    claim: Claim
    message: str | None = None
    #: The kept features that no witness has shown to be needed.
    undecided: Mask | None = None
    #: For some kept features, a witness that shows that they are needed.
    witnesses: Mapping[int, Point] = field(default_factory=dict)
    #: The points that the reason covers, if not simply those that agree with the row.
    rule: Box | None = None
    #: The least score over those points, in each direction that the MCT measures.
    worst: Mapping[Direction, Minimum] | None = None
    #: A counterexample or counterfactual, and the box from which its values are shown.
    witness: Point | None = None
    witness_box: Box | None = None
    #: Measured on a reference table: two shares of its rows, and an effect for every feature.
    precision: float | None = None
    base: float | None = None
    effects: Floats | None = None
    #: The probability that a row of the table needed to count, where the claim cannot say it.
    least_probability: float | None = None
    #: The kept features in the record's order, if that is not the columns'.
    ranking: Ints | None = None
    recourse: Recourse | None = None
    #: If no change overturns the claim, the features that were not allowed to.
    immutable: Mask | None = None
    cost: float | None = None
    lower_bound: float | None = None
    sufficient: bool | None = None
    minimal: bool | None = None
    redundant: Mask | None = None
    added: Mask | None = None
    removed: Mask | None = None

    @property
    def is_certifiable(self) -> bool:
        """Whether all that it says is proved. That no change will do is such a statement."""
        is_about_changes = self.recourse is not None or self.immutable is not None
        return self.status == "proved" or (self.status == "infeasible" and is_about_changes)

    def after(self, unknown: Unknown | None) -> "Finding":
        """This finding, which is no longer proved if a later question went unanswered."""
        if unknown is None:
            return self
        status = "unfinished" if self.status == "proved" else self.status
        return replace(self, status=status, message=self.message or unknown.reason)


def concluded(unknown: Unknown | None, kept: Mask, claim: Claim) -> Finding:
    """Proved, unless some question went unanswered."""
    return Finding(status="proved", kept=kept, claim=claim).after(unknown)
