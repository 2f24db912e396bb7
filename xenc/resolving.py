"""Checks a record that has no certificate, by solving again."""

from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from xenc import tables
from xenc.model import Model
from xenc.rules import Names
from xenc_encoder.decision import class_claim
from xenc_encoder.domain import outside
from xenc_encoder.families.trees.forest import Forest
from xenc_runner.core.oracle import Holds
from xenc_runner.core.scoring import Point
from xenc_runner.explain import claims
from xenc_runner.explain.case import Case
from xenc_runner.session.engine import Engine
from xenc_runner.session.questions import Asked
from xenc_runner.session.request import Request
from xenc_runner.session.rows import changed
from xenc_runner.verify.checker.semantics import Refusal, require
from xenc_schemas.base import Value
from xenc_schemas.errors import SolverError, TableError, UsageError
from xenc_schemas.result import Explanation

_WIDENED = "anything outside the model's own domain"


class Resolver:
    def __init__(self, model: Model, solver: str, timeout: float | None, stack: ExitStack) -> None:
        self.model, self.engine = model, stack.enter_context(Engine(model.problem, solver))
        self.regression = model.record.decision.task == "regression"
        self.request = Request(timeout=timeout, within=0.0 if self.regression else None)
        grid, domain = model.problem.grid, model.problem.domain
        body = model.problem.body
        size = body.magnitude if isinstance(body, Forest) else body.magnitude(domain)
        self.tolerance = 1e-6 * min(size, 1)  # other tools round what they print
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
        require(
            record.domain in (None, self.model.domain), f"its domain is not {self.model.domain!r}"
        )
        unchecked = ["score", *["probability"] * (record.probability is not None)]
        unchecked += ["prediction"] * self.regression
        if set(record.widened or ()) - set(record.features):
            unchecked.append(_WIDENED)
        if record.kind == "contrastive":
            require(
                (record.mct, record.confidence) == (None, None), "a contrastive record has no MCT"
            )
            minimal = record.status == "proved"
            self._contrastive(case, kept * minimal, self._asked(other).case().row)
            return unchecked + ["minimality"] * (not minimal)
        return unchecked + self._reason(asked, case, record, kept, _WIDENED not in unchecked)

    def _reason(
        self, asked: Asked, case: Case, record: Explanation, kept: tuple[int, ...], own_domain: bool
    ) -> list[str]:
        ranges = record.ranges or dict.fromkeys(record.features)
        require(ranges.keys() == set(record.features), "its ranges are not its features'")
        rule = dict(zip(kept, map(ranges.get, record.features), strict=True))
        asked.request = replace(self.request, mct=record.status != "unfinished")
        found = asked.check(rule, repair=False, case=case)
        require(
            found.sufficient is not False,
            f"it does not suffice; a counterexample is {found.witness}",
        )
        inflated = record.kind == "inflated"  # minimal at the row's values, and then widened
        spare = (
            asked.check(dict.fromkeys(kept), repair=False, case=case) if inflated else found
        ).redundant
        doubt = found.message if found.status == "error" else case.doubt
        require(doubt is None, f"it could not be checked: {doubt}")
        unchecked = ["that its ranges are maximal"] * inflated
        if record.status == "unfinished" or not own_domain:
            return [*unchecked, "minimality", "mct"]
        require(
            record.status != "proved" or not spare,
            f"it is not minimal: {spare} can each be dropped",
        )
        require(record.status != "redundant" or spare, "it is minimal, and says that it is not")
        for field in ("mct", "confidence"):
            stated, true = getattr(record, field), getattr(found, field)
            alike = true is not None and np.shape(stated) == np.shape(true)
            close = (
                stated is not None and alike and np.allclose(stated, true, 1e-12, self.tolerance)
            )
            require(stated is None or close, f"its {field} is {true}, not {stated}")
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
        fitting = (
            atom in own if atom.library and own else atom.direction in known for atom in stated
        )
        require(all(fitting), "its claim is about another class")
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
