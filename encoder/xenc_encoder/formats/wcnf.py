"""Weighted partial MaxSAT, in the format of the MaxSAT Evaluations since 2022."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction

from xenc_schemas.claim import Box
from xenc_schemas.model import ModelRecord


class Wcnf(ABC):
    """A formula whose objective is `cost / scale + offset`, plus at most `rounding`."""

    scale: Fraction
    offset: Fraction
    rounding: Fraction
    weights: list[int]

    @abstractmethod
    def hard_clauses(self, box: Box) -> Iterator[Sequence[int]]: ...

    @abstractmethod
    def soft_lines(self) -> Iterator[str]: ...

    @abstractmethod
    def cost_model(self) -> ModelRecord:
        """A model whose exact score is this formula's cost, for finding its true optimum."""

    def text(self, box: Box, comments: Iterable[str]) -> str:
        stated = [
            *comments,
            "objective = cost / scale + offset, plus at most the rounding",
            f"scale {self.scale}",
            f"offset {float(self.offset)!r} = {self.offset}",
            f"rounding {float(self.rounding)!r}",
        ]
        hard = (f"h {' '.join(map(str, clause))} 0" for clause in self.hard_clauses(box))
        return "\n".join([*(f"c {line}" for line in stated), *hard, *self.soft_lines(), ""])
