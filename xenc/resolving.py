"""Checks a record that has no certificate, by solving again."""

from contextlib import ExitStack

import numpy as np

from xenc import tables
from xenc.model import Model
from xenc.rules import Names
from xenc_encoder.decision import class_claim
from xenc_encoder.domain import outside
from xenc_runner import claims
from xenc_runner.certificates.checker.semantics import Refusal, require
from xenc_runner.engine import Engine
from xenc_runner.explain.case import Case
from xenc_runner.oracles.base import Holds
from xenc_runner.questions import Asked
from xenc_runner.request import Request
from xenc_runner.rows import changed
from xenc_runner.scoring import Point
from xenc_schemas.base import Value
from xenc_schemas.errors import SolverError, TableError, UsageError
from xenc_schemas.result import Explanation

_TOLERANCE = 1e-6


class Resolver:
    def __init__(self, model: Model, solver: str, timeout: float | None, stack: ExitStack) -> None:
        self.model, self.engine = model, stack.enter_context(Engine(model.problem, solver))
        self.regression = model.record.decision.task == "regression"
        self.request = Request(timeout=timeout, within=0.0 if self.regression else None)
        grid, domain = model.problem.grid, model.problem.domain
        allowed = np.flatnonzero(domain.cells)
        cells = allowed[np.searchsorted(allowed, grid.start[:-1])]
        numbers = np.clip(0, *grid.spans(domain))[cells]
        self.filler = [self.engine.display.value(*pair) for pair in enumerate(numbers.tolist())]

    def check(self, record: Explanation) -> list[str]:
        """Raises Refusal, or returns the statements that need the whole row to check."""
        try:
            return self._check(record)
        except (TableError, UsageError, SolverError, KeyError, TypeError) as cause:
            raise Refusal(f"it could not be checked: {cause}") from None

    def _asked(self, values: list[Value]) -> Asked:
        row = dict(zip(self.model.features, values, strict=True))
        return Asked(self.engine, tables.read_one(row, self.model.layout), self.request)

    def _check(self, record: Explanation) -> list[str]:
        names = Names(self.model.record.features, self.model.features)
        kept = names.positions(record.features)
        require(len(set(kept)) == len(kept), "it names a feature twice")
        other = self.filler
        if record.kind == "contrastive":
            require(record.witness, "a contrastive record needs its counterfactual")
            given = {names.find(name): value for name, value in (record.witness or {}).items()}
            other = [given[index] for index in range(len(other))]
        own = dict(zip(kept, record.values, strict=True))
        asked = self._asked([own.get(index, value) for index, value in enumerate(other)])
        case = self._case(asked, record)
        if record.kind == "contrastive":
            self._contrastive(case, kept, self._asked(other).case().row)
            return ["score"]

        found = asked.check(dict.fromkeys(kept), repair=False, case=case)
        require(found.status != "error", f"it could not be checked: {found.message}")
        require(
            found.sufficient is not False,
            f"its features do not suffice; a counterexample is {found.witness}",
        )
        complete = record.status == "proved" and not set(record.widened or ()) - set(
            record.features
        )
        require(
            not complete or not found.redundant,
            f"it is not minimal: {found.redundant} can each be dropped",
        )
        if record.ranges is not None:
            found = asked.check(
                {names.find(n): own for n, own in record.ranges.items()}, repair=False, case=case
            )
            require(
                found.sufficient is not False,
                f"its ranges do not suffice; a counterexample is {found.witness}",
            )
        require(case.doubt is None, f"it could not be checked: {case.doubt}")
        unchecked = ["score", *["that its ranges are maximal"] * (record.ranges is not None)]
        if not complete:
            return [*unchecked, "minimality", "mct"]
        for field in ("mct", "confidence"):
            stated, true = getattr(record, field), getattr(found, field)
            alike = true is not None and np.shape(stated) == np.shape(true)
            require(
                stated is None or (alike and np.allclose(stated, true, 1e-12, _TOLERANCE)),
                f"its {field} is {true}, not {stated}",
            )
        return unchecked

    def _case(self, asked: Asked, record: Explanation) -> Case:
        case = asked.case()
        stated = tuple(map(claims.unstated, record.claim or ()))
        require(record.claim or not self.regression, "a regression record needs its claim")
        own = () if self.regression else class_claim(self.model.record.decision, case.outcome)
        require(
            self.regression or asked.scored.predictions[0] == record.prediction,
            f"a point with its values is predicted {asked.scored.predictions[0]!r}",
        )
        known = claims.measured(self.model.record.decision, case.outcome)
        require(all(atom.direction in known for atom in stated), "its claim is about another class")
        case.claim = (*own, *stated)
        require(
            not any(self.engine.scorer.breaks(case.row, atom) for atom in case.claim),
            "a point with its values misses its claim",
        )
        return case

    def _contrastive(self, case: Case, kept: tuple[int, ...], witness: Point) -> None:
        assert witness.numbers is not None
        require(
            not outside(case.problem.grid, case.domain, witness.cells, witness.numbers).any(),
            "its counterfactual is outside the domain",
        )
        require(
            any(self.engine.scorer.breaks(witness, atom) for atom in case.claim),
            "its counterfactual does not overturn the claim",
        )
        for feature in kept:
            fixed = ~changed(witness, case.row)
            fixed[feature] = True
            require(
                isinstance(case.suffices(fixed), Holds),
                f"it is not shown that {self.model.features[feature]!r} must change",
            )
