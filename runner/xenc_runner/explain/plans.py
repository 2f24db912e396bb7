"""What recourse finds, before it becomes a record."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from xenc_runner.core.cheapest import Refute
from xenc_schemas.base import Value
from xenc_schemas.claim import Box, Claim
from xenc_schemas.ranges import Range


class Target(NamedTuple):
    """A decision to be reached, and the claim that says that it has been."""

    label: Value
    claim: Claim


class PlanStep(NamedTuple):
    """One feature's new number or code, and the range in which it works."""

    number: float
    works: Range


class RecoursePlan(NamedTuple):
    """Some `steps` by feature, whose ranges make up the `box`. All of that reaches the target."""

    steps: Mapping[int, PlanStep]
    box: Box
    target: Target
    cost: float
    lower_bound: float


class Recourse(NamedTuple):
    """The plans, cheapest first. There is a `Refute` for each, or one if there is no plan."""

    targets: Sequence[Target]
    plans: Sequence[RecoursePlan]
    refuters: Sequence[Refute]
