"""What the SMT back ends share: the text of a model and of a question, and reading a witness."""

from collections.abc import Callable

from xenc_encoder.formats.smtlib import LOGIC
from xenc_encoder.goals import goal_smt
from xenc_encoder.problem import Problem
from xenc_runner.core.answers import Violated
from xenc_runner.core.oracle import Oracle
from xenc_runner.oracles.decoding import witness_of, witness_variables
from xenc_schemas.claim import Atom, Box
from xenc_schemas.goal import Goal


class SmtOracle(Oracle):
    """A base for oracles that speak SMT-LIB."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.writer = problem.smt_writer("cells")

    def model_text(self) -> str:
        """The logic and the model, which hold for every question."""
        return "\n".join([LOGIC, *self.problem.smt_model(self.writer), ""])

    def question_text(self, box: Box, atom: Atom) -> str:
        """Assertions that are unsatisfiable exactly when the atom holds over the box."""
        return "\n".join(
            [
                *self.writer.box(box),
                *self.problem.body.smt_hints(self.writer, box),
                self.writer.violation([atom]),
                "",
            ]
        )

    def goal_text(self, goal: Goal) -> str:
        """Commands that are satisfiable exactly when the goal has a point."""
        hints = self.problem.body.smt_hints(self.writer, goal.region)
        return "\n".join([*goal_smt(self.writer, goal), *hints, ""])

    def witness_names(self, box: Box) -> list[str]:
        """The Booleans whose values `witness` may ask for."""
        return witness_variables(self.problem, box)

    def witness(self, box: Box, truth: Callable[[str], bool]) -> Violated:
        """The answer to give when the question is satisfiable, from the solver's Booleans."""
        return witness_of(self.problem, box, truth)
