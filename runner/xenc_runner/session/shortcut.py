"""The one place that decides when rows go to the batch prover, and so skip the referee."""

from xenc_runner.core.family import Family
from xenc_runner.core.oracle import Oracle
from xenc_runner.core.prover import BatchProver
from xenc_runner.explain.request import Request

_ROWS_ONE_BY_ONE = 32  # a first task, where Python still has work to do on each row


def prover_for(family: Family, oracle: Oracle, request: Request) -> BatchProver | None:
    """The prover is the built-in search, so it may stand in only for the built-in oracle."""
    return family.prover if oracle.built_in and not request.plain else None


def deletes_together(request: Request) -> bool:
    """Whether rows may share one call for their deletions. A row with a clock needs its own."""
    if request.together:  # the shared call drops features one at a time
        return False
    return request.kind == "abductive" and not request.plain and request.timeout is None


def needs_nothing_more(request: Request) -> bool:
    """Whether the prover's set and least scores make a whole record."""
    wants_more = request.refine or request.certify or request.has_threshold or request.ranked
    return not wants_more and request.within is None


def quick_rows(prover: BatchProver | None, request: Request) -> int:
    """How many rows a batch's first task has, before their speed is known."""
    if prover is None or not deletes_together(request):
        return 1
    if needs_nothing_more(request):
        return prover.quick_rows()
    return min(prover.quick_rows(), _ROWS_ONE_BY_ONE)
