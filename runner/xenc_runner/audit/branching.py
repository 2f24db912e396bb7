"""Proves or refutes obligations by splitting the region into boxes that one question can close."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from xenc_runner.audit.splitting import Halves
from xenc_runner.core.answers import Answer, Holds, Unknown, Violated
from xenc_runner.core.budget import Budget
from xenc_runner.core.family import Family
from xenc_schemas.audit import AuditStep
from xenc_schemas.claim import Atom, Box

_WORK_A_BOX = 400_000  # what the Python around each box costs, in the built-in search's counts


class Closed(NamedTuple):
    """A step, and if it rests on a search, what a certificate must then prove."""

    step: AuditStep
    evidence: tuple[Family, Box, Atom] | None = None


BoxResult = Closed | Halves | Violated | Unknown


class Obligation(ABC):
    """`steps` are those taken so far, in pre-order."""

    def __init__(self, region: Box) -> None:
        self.region = region
        self.steps: list[Closed] = []

    @abstractmethod
    def examine(self, box: Box, budget: Budget) -> BoxResult:
        """Close a box, split it, or find a joint point in it that breaks the property."""

    def search(self, budget: Budget) -> Iterator[Answer | None]:
        """None after each box, and at last the answer."""
        pending = [self.region]
        while pending:
            finding = self.examine(pending.pop(), budget)
            budget.spend(_WORK_A_BOX)
            if isinstance(finding, Closed):
                self.steps.append(finding)
            elif isinstance(finding, Halves):
                self.steps.append(Closed(finding.step))
                pending += [finding.second, finding.first]
            else:
                yield finding
                return
            if pending:
                yield budget.shortfall() if budget.exhausted else None
        yield Holds()

    def certified(self, budget: Budget) -> list[AuditStep] | Unknown:
        """The steps of an obligation that holds, each with its proof."""
        found = []
        for step, evidence in self.steps:
            if evidence is not None:
                family, box, atom = evidence
                if isinstance(proof := family.proof(box, atom, budget), Unknown):
                    return proof
                step = replace(step, proof=proof)
            found.append(step)
        return found


def decide(obligations: Sequence[Obligation], budget: Budget) -> Answer:
    """Take a box of each in turn, so that a long proof of one hides no quick witness of another."""
    searches = [obligation.search(budget) for obligation in obligations]
    verdict: Answer = Holds()
    while searches:
        for search in list(searches):
            answer = next(search)
            if isinstance(answer, Violated):
                return answer
            if isinstance(answer, Unknown):
                verdict = answer
            if answer is not None:
                searches.remove(search)
    return verdict
