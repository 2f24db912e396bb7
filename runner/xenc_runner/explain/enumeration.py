"""All abductive and contrastive explanations, which are each other's minimal hitting sets."""

from collections.abc import Iterator
from typing import Literal

from xenc_runner.core.oracle import Unknown, Violated
from xenc_runner.explain.abductive import delete
from xenc_runner.explain.case import Case, Finding
from xenc_runner.explain.contrastive import contrastive, nearest
from xenc_runner.explain.hitting import OutOfTime, Unexplored
from xenc_runner.session.rows import changed
from xenc_schemas.base import Ints


def explanations(
    case: Case, order: Ints
) -> Iterator[tuple[Literal["abductive", "contrastive"], Finding]]:
    """MARCO: an unexplored set either suffices and shrinks, or has a witness that does."""
    unexplored = Unexplored(case.used)
    try:
        while (kept := unexplored.next(case.deadline)) is not None:
            answer = case.suffices(kept)
            witness = answer.witness if isinstance(answer, Violated) else None
            if witness is None:
                finding = delete(case, kept, order)
            else:
                witness = nearest(case, witness)
                finding = contrastive(case, order, ~changed(witness, case.row), witness)
            if case.doubt is not None:
                return
            yield "abductive" if witness is None else "contrastive", finding
            unexplored.block(finding.kept, abductive=witness is None)
    except OutOfTime:
        case.doubt = Unknown().reason
