"""The searches that an audit can call on. Each starts when it is first needed."""

from contextlib import ExitStack
from functools import cached_property

from xenc_encoder.problem import Problem
from xenc_runner.audit.difference import Difference, joint_problem
from xenc_runner.audit.lockstep import LockStep
from xenc_runner.audit.obligations import Directions
from xenc_runner.audit.pair import Pair
from xenc_runner.audit.parting import parting_trees
from xenc_runner.audit.trees import Output, Tree, ensemble_of
from xenc_runner.core.budget import Budget
from xenc_runner.core.point import Point
from xenc_runner.families.registry import family_of
from xenc_runner.session.workspace import Workspace
from xenc_schemas.claim import UP

_MOST_SOLVERS = 6  # running at once; many classes have many differences


class Tools(ExitStack):
    """A workspace for each of a pair's models and differences. Leaving it stops their solvers."""

    def __init__(self, pair: Pair, solver: str) -> None:
        super().__init__()
        self.pair, self.solver = pair, solver
        self._workspaces: dict[Problem, Workspace] = {}
        self._differences: dict[Directions, Difference] = {}

    @cached_property
    def steps(self) -> LockStep:
        return LockStep(self.pair)

    @cached_property
    def parting(self) -> list[Tree]:
        return list(parting_trees(self.steps))

    @cached_property
    def can_part(self) -> bool:
        """Whether `parting` has any tree, which is far quicker to find."""
        return any(True for _ in parting_trees(self.steps))

    def difference(self, directions: Directions) -> Difference:
        if directions not in self._differences:
            self._differences[directions] = Difference(self.steps, directions)
        return self._differences[directions]

    def prepare(self) -> None:
        """Load the built-in search now, so that this is not on the property's clock."""
        problem = joint_problem(self.pair, ensemble_of([Output([((0, 1), 0, 1)])]))
        referee, region = Workspace(family_of(problem), "native").referee, self.pair.region
        referee.minimum(region, UP, Point(self.pair.any_point(region).cells), Budget())

    def workspace(self, problem: Problem) -> Workspace:
        workspace = self._workspaces.pop(problem, None)
        if workspace is None:
            workspace = Workspace(family_of(problem), self.solver)
            self.enter_context(workspace.referee.oracle)
        self._workspaces[problem] = workspace  # so the one used last comes last
        if len(self._workspaces) > _MOST_SOLVERS:  # it starts again if it is needed
            list(self._workspaces.values())[-_MOST_SOLVERS - 1].referee.oracle.close()
        return workspace
