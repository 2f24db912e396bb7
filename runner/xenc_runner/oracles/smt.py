"""What the SMT back ends share: the text of a model and of a question, and reading a witness."""

from collections.abc import Callable

from xenc_encoder.families.trees.forest import Forest
from xenc_encoder.formats import names
from xenc_encoder.formats.smtlib import LOGIC, SmtLib
from xenc_encoder.problem import Problem
from xenc_runner.core.oracle import Oracle, Violated
from xenc_runner.core.scoring import Point
from xenc_schemas.claim import Atom, Box


class SmtOracle(Oracle):
    """A base for oracles that speak SMT-LIB."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.writer = SmtLib(problem, "cells")

    def model_text(self) -> str:
        """The logic and the model, which hold for every question."""
        return "\n".join([LOGIC, *self.writer.model(), ""])

    def question_text(self, box: Box, atom: Atom) -> str:
        """Assertions that are unsatisfiable exactly when the atom holds over the box."""
        return "\n".join(
            [
                *self.writer.box(box),
                *self.writer.leaf_bounds(box),
                self.writer.violation([atom]),
                "",
            ]
        )

    def witness_names(self, box: Box) -> list[str]:
        """The Booleans whose values `witness` may ask for."""
        return names.needed(self.problem, box) if isinstance(self.problem.body, Forest) else []

    def witness(self, box: Box, truth: Callable[[str], bool]) -> Violated:
        if not isinstance(self.problem.body, Forest):
            return Violated()
        return Violated(Point(names.decode(self.problem, box, truth)))
