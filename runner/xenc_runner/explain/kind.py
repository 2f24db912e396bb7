"""What a kind of explanation supplies."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from xenc_runner.core.cheapest import Refute
from xenc_runner.core.point import Point
from xenc_runner.explain.case import Case
from xenc_runner.explain.finding import Finding
from xenc_runner.explain.request import Request
from xenc_schemas.claim import Box, Question


class RequiredEvidence(NamedTuple):
    """What a certificate must show: that the claim `holds` over some boxes, and `fails` in others.

    `witnesses` are points already known to break it, which stand for further such boxes.
    `other_claims` hold too, each over its own box, and `refuters` show that no change will do.
    """

    holds: Sequence[Box]
    fails: Sequence[Box] = ()
    witnesses: Sequence[Point] = ()
    other_claims: Sequence[Question] = ()
    refuters: Sequence[Refute] = ()


class Kind(NamedTuple):
    """`options` are those that it takes beyond the common ones. A kind `has_mct` if its features
    force the claim, and not if they overturn it.
    """

    find: Callable[[Case, Request], Finding]
    evidence: Callable[[Case, Finding], RequiredEvidence]
    options: frozenset[str]
    has_mct: bool
