"""Any solver that pysmt finds."""

from io import StringIO

from pysmt.environment import get_env
from pysmt.exceptions import SolverReturnedUnknownResultError
from pysmt.logics import QF_LRA
from pysmt.smtlib.parser import SmtLibParser

from xenc_encoder.problem import Problem
from xenc_runner.core.answers import Answer, Holds, Unknown
from xenc_runner.oracles.smt import SmtOracle
from xenc_schemas.claim import Atom, Box
from xenc_schemas.errors import SolverError
from xenc_schemas.goal import Goal

_OPTIONS: dict[str, dict[str, object]] = {
    "cvc5": {"ite-simp": "false", "simp-ite-compress": "false"},  # cvc5 can abort under these
    "z3": {"arith.propagation_mode": 0},  # propagating bounds along the long sum rarely pays
}


class PysmtOracle(SmtOracle):
    """Alone in its process, so pysmt's global environment is its own."""

    def __init__(self, problem: Problem, name: str) -> None:
        super().__init__(problem)
        self.environment = get_env()
        if name not in self.environment.factory.all_solvers(logic=QF_LRA):
            raise SolverError("is unknown or not installed; `xenc solvers` lists the choices")
        options = _OPTIONS.get(name, {})
        self.solver = self.environment.factory.Solver(
            name=name, logic=QF_LRA, solver_options=options
        )
        self.parser = SmtLibParser(self.environment)
        self._assert(self.model_text())
        self.solver.push()  # Z3 digests its assertions now, and not on the first row's clock
        self.solver.pop()

    def _assert(self, text: str) -> None:
        for command in self.parser.get_command_generator(StringIO(text)):
            if command.name == "assert":
                self.solver.add_assertion(command.args[0])

    def check(self, box: Box, atom: Atom, deadline: float) -> Answer:
        return self._answer(self.question_text(box, atom), box)

    def find(self, goal: Goal, deadline: float) -> Answer:
        return self._answer(self.goal_text(goal), goal.region)

    def _answer(self, text: str, box: Box) -> Answer:
        self.solver.push()
        try:
            self._assert(text)
            if not self.solver.solve():
                return Holds()
            symbol = self.environment.formula_manager.get_symbol
            return self.witness(box, lambda name: bool(self.solver.get_py_value(symbol(name))))
        except SolverReturnedUnknownResultError:
            return Unknown("it answered unknown")
        finally:
            self.solver.pop()
