"""All abductive and contrastive explanations, which are each other's minimal hitting sets."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from xenc_runner.core.answers import Unknown, witness_in
from xenc_runner.core.point import changed
from xenc_runner.explain.abductive import delete
from xenc_runner.explain.case import Case
from xenc_runner.explain.contrastive import contrastive
from xenc_runner.explain.finding import Finding
from xenc_runner.explain.hitting import OutOfTime, Unexplored
from xenc_runner.explain.witnesses import in_table_types, nearest
from xenc_schemas.base import Ints


class Enumerated(NamedTuple):
    kind: Literal["abductive", "contrastive"]
    finding: Finding


def explanations(case: Case, order: Ints) -> Iterator[Enumerated | None]:
    """MARCO: an unexplored set either suffices and shrinks, or has a witness that does.

    A last None says that there are no more. Without it, the budget ran out.
    """
    unexplored = Unexplored(case.leaders(case.used))
    try:
        while (kept := unexplored.next(case.budget.deadline)) is not None:
            answer = case.suffices(case.with_companions(kept))
            if isinstance(answer, Unknown):
                return
            if (witness := witness_in(answer)) is None:
                found = Enumerated("abductive", delete(case, kept, order))
            else:
                witness = nearest(case, witness)
                fixed = ~case.with_companions(changed(witness, case.row))
                change = contrastive(case, order, fixed, witness)
                change = in_table_types(case, change, case.box(~change.kept)) or change
                found = Enumerated("contrastive", change)
            if found.finding.status != "proved":
                return
            yield found
            unexplored.block(case.leaders(found.finding.kept), abductive=witness is None)
    except OutOfTime:
        return
    yield None
