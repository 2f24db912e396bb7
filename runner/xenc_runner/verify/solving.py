"""Checks a record that has no certificate, by solving again."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from xenc_encoder.domain import outside, summarise
from xenc_runner.core.answers import Holds
from xenc_runner.core.point import Point, changed
from xenc_runner.explain.case import Case
from xenc_runner.explain.check import check, checked
from xenc_runner.explain.contrastive import whole_sets_held
from xenc_runner.explain.request import Request
from xenc_runner.explain.rules import kept_by, narrowed, under_rule
from xenc_runner.session.engine import Engine
from xenc_runner.session.questions import RowQuestions
from xenc_runner.session.rows import Rows
from xenc_runner.session.workspace import Workspace
from xenc_runner.verify import standins
from xenc_runner.verify.changes import ChangeResolver
from xenc_runner.verify.checker.semantics import Refusal, require
from xenc_runner.verify.limits import OF_THE_ROW, stated_limits
from xenc_runner.verify.stated import with_class_claim
from xenc_schemas.base import Value
from xenc_schemas.certificate import atom_of
from xenc_schemas.claim import Question
from xenc_schemas.errors import XencError
from xenc_schemas.ranges import Range
from xenc_schemas.result import Explanation

_WIDENED = "anything outside the model's own domain"


class Resolver:
    """`read_row` reads one value for each feature, and `find` gives a name's position."""

    def __init__(
        self,
        engine: Engine,
        read_row: Callable[[list[Value]], Rows],
        find: Callable[[str], int],
        timeout: float | None,
    ) -> None:
        self.engine, self.read_row, self.find = engine, read_row, find
        self.problem, self.decision = engine.problem, engine.problem.model.decision
        self.regression = self.decision.task == "regression"
        self.request = Request(
            timeout=timeout, effort=math.inf, within=0.0 if self.regression else None
        )
        domain = self.problem.domain
        self.tolerance = 1e-6 * min(self.problem.body.magnitude(domain), 1)  # other tools round
        self.filler = standins.any_point(engine.display)

    def check(self, record: Explanation) -> list[str]:
        """Raises Refusal, or returns the statements that need the whole row to check."""
        try:
            with self.engine.workspace() as workspace:
                if record.terms is not None:
                    return self._check_changes(workspace, record)
                return self._check(workspace, record)
        except (XencError, LookupError, TypeError) as cause:
            raise Refusal(f"it could not be checked: {cause}") from None

    def _row(self, values: list[Value]) -> RowQuestions:
        return RowQuestions(self.engine, self.read_row(values), self.request)

    def _check(self, workspace: Workspace, record: Explanation) -> list[str]:
        kept = [*map(self.find, record.features)]
        require(len(set(kept)) == len(kept), "it names a feature twice")
        limits = stated_limits(record, self.find)
        others = list(self.filler)
        for index, limit in limits.items():
            others[index] = standins.value_within(self.engine.display, index, limit, others[index])
        if record.kind == "contrastive":
            require(record.witness, "a contrastive record needs its counterfactual")
            given = {self.find(name): value for name, value in (record.witness or {}).items()}
            others = [given[index] for index in range(len(others))]
        own = dict(zip(kept, record.values, strict=True))
        row = self._row([own.get(index, value) for index, value in enumerate(others)])
        known = range(len(others)) if record.kind == "contrastive" else kept
        case = self._within(workspace, self._case(workspace, row, record), record, limits, known)
        self._require_domain(record)

        unchecked = ["score"]
        if record.probability is not None:
            unchecked.append("probability")
        if self.regression:
            unchecked.append("prediction")
        if not {*limits, *workspace.regions.moves} <= set(known):
            unchecked.append(OF_THE_ROW)
        if self._widened_elsewhere(case, record, kept):
            unchecked.append(_WIDENED)
        if record.kind == "contrastive":
            witness = self._row(others).case(workspace).row
            return unchecked + self._contrastive(case, record, kept, witness)
        return unchecked + self._reason(row, case, record, kept, whole=_WIDENED not in unchecked)

    def _check_changes(self, workspace: Workspace, record: Explanation) -> list[str]:
        """Such a record holds its whole row: in its certificate, or as what its change undoes."""

        def in_order(named: Mapping[str, Value]) -> list[Value]:
            given = {self.find(name): value for name, value in named.items()}
            require(len(given) == len(named), "it names a feature twice")
            return [given[index] for index in range(len(self.filler))]

        def read(named: Mapping[str, Value]) -> Point:
            return self._row(in_order(named)).case(workspace).row

        if record.witness is not None:
            values = in_order(
                record.witness | dict(zip(record.features, record.values, strict=True))
            )
        else:
            values = [] if record.certificate is None else record.certificate.row
        limits = stated_limits(record, self.find)
        case = self._case(workspace, self._row(values), record)
        case = self._within(workspace, case, record, limits, range(len(values)))
        self._require_domain(record)
        ChangeResolver(case, self.find, read).check(record)
        unchecked = ["score"] if record.probability is None else ["score", "probability"]
        return [*unchecked, "prediction"] if self.regression else unchecked

    def _case(self, workspace: Workspace, row: RowQuestions, record: Explanation) -> Case:
        """The case that makes the record's claim, of a point with the record's values."""
        case, predicted = row.case(workspace), row.scored.predictions[0]
        stated = tuple(map(atom_of, record.claim or ()))
        if self.regression:
            require(stated, "a regression record needs its claim")
        else:
            same = predicted == record.prediction
            require(same, f"a point with its values is predicted {predicted!r}")
        case = case.with_claim(with_class_claim(self.decision, case.outcome, stated))
        require(not case.breaks(case.row), "a point with its values misses its claim")
        return case

    def _within(
        self,
        workspace: Workspace,
        case: Case,
        record: Explanation,
        limits: Mapping[int, Range],
        known: Collection[int],
    ) -> Case:
        """The case over the record's own limits, since a stand-in's neighbours are not the row's.

        For the features whose values are `known`, those must agree with the domain.
        """
        grid, box = self.problem.grid, workspace.regions.widened(case.cells, case.numbers)
        if record.domain is None and not limits:  # another tool's record takes the model's word
            limits = {feature: case.limits[feature] for feature in known if feature in case.limits}
        for feature, limit in limits.items():
            limitable = record.radius is not None or feature in workspace.regions.moves
            require(limitable, f"nothing limits {self.problem.names[feature]!r} near a row")
            box = narrowed(self.problem, box, feature, limit)
        holds_row = not outside(grid, box, case.cells, case.numbers).any()
        require(holds_row, "its limits leave out the row")
        for feature in known:
            by_rank = record.radius is not None and not grid.categorical[feature]
            stated, allowed = limits.get(feature), case.limits.get(feature)
            if by_rank and stated is not None:
                allowed = stated if allowed is None else stated.intersection(allowed)
            name = self.problem.names[feature]
            require(stated == allowed, f"its limits on {name!r} are not the row's")
        together = tuple(tuple(map(self.find, group)) for group in record.together or ())
        return replace(case, question=Question(box, case.claim), limits=limits, together=together)

    def _widened_elsewhere(self, case: Case, record: Explanation, kept: list[int]) -> bool:
        """Whether the record says that the domain grew for a feature whose value it leaves out."""
        widened = {*map(self.find, record.widened or ())}
        beyond = outside(self.problem.grid, self.problem.domain, case.cells, case.numbers)
        for feature in widened.intersection(kept):
            require(beyond[feature], "`widened` names a feature that lies within the domain")
        return bool(widened.difference(kept))

    def _reason(
        self, row: RowQuestions, case: Case, record: Explanation, kept: list[int], *, whole: bool
    ) -> list[str]:
        """Unless the `whole` domain is known, only sufficiency over the model's can be checked."""
        rule: dict[int, Range | None] = dict.fromkeys(kept)
        if record.ranges:
            require(
                record.ranges.keys() == set(record.features), "its ranges are not its features'"
            )
            rule = {self.find(name): Range.from_stated(own) for name, own in record.ranges.items()}
        request = replace(self.request, mct=record.status != "unfinished")
        given, ruled = kept_by(rule, len(case.cells)), under_rule(case, rule)
        finding = checked(ruled, given, request, repairing=False)
        found = row.recorder.found(0, request, ruled, finding)
        counterexample = f"it does not suffice; a counterexample is {found.witness}"
        require(found.sufficient is not False, counterexample)
        require(found.message is None, f"it could not be checked: {found.message}")
        unchecked = []
        if record.kind == "inflated":  # it is minimal at the row's values, and then widened
            unchecked.append("that its ranges are maximal")
            finding = check(case, given)
            require(finding.message is None, f"it could not be checked: {finding.message}")
        if record.status == "unfinished" or not whole:
            confidence = [] if record.confidence is None else ["confidence"]
            return [*unchecked, "minimality", "mct", *confidence]
        if finding.redundant is None:
            require(record.status != "redundant", "it is minimal, and says that it is not")
        else:
            spare = row.scored.names[finding.redundant].tolist()
            require(record.status != "proved", f"it is not minimal: {spare} can each be dropped")
        self._require_close("mct", record.mct, found.mct)
        self._require_close("confidence", record.confidence, found.confidence)
        return unchecked

    def _require_domain(self, record: Explanation) -> None:
        model = self.problem.model
        summary = summarise(model.features, model.domain, record.radius)
        require(record.domain in (None, summary), f"its domain is not {summary!r}")

    def _require_close(self, field: str, stated: Any, true: Any) -> None:
        if stated is not None:
            alike = true is not None and np.shape(stated) == np.shape(true)
            close = alike and np.allclose(stated, true, 1e-12, self.tolerance)
            require(close, f"its {field} is {true}, not {stated}")

    def _contrastive(
        self, case: Case, record: Explanation, kept: list[int], witness: Point
    ) -> list[str]:
        require(record.mct is None and record.confidence is None, "a contrastive record has no MCT")
        assert witness.numbers is not None
        beyond = outside(self.problem.grid, case.region, witness.cells, witness.numbers)
        require(not beyond.any(), "its counterfactual is outside the domain")
        require(case.breaks(witness), "its counterfactual does not overturn the claim")
        if record.status != "proved":
            return ["minimality"]
        for feature in kept:
            fixed = ~changed(witness, case.row)
            fixed[feature] = True
            needed = isinstance(case.suffices(fixed), Holds)
            require(needed, f"it is not shown that {self.problem.names[feature]!r} must change")
        for box in whole_sets_held(case, changed(witness, case.row)):
            require(isinstance(case.ask(box), Holds), "one of its groups need not change")
        return []
