"""Checks a record of recourse by solving again, and one that says that no change will do."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from xenc_encoder.changes import Changes, Quota
from xenc_encoder.domain import outside
from xenc_runner.core.answers import Holds
from xenc_runner.core.point import Point, changed
from xenc_runner.explain.case import Case
from xenc_runner.explain.recourse.terms import changes_of, targets_of
from xenc_runner.explain.request import Request
from xenc_runner.explain.rules import narrowed
from xenc_runner.verify.checker.plans import require_allowed, require_cheapest
from xenc_runner.verify.checker.semantics import Refusal, Span, require
from xenc_schemas.base import Mask, Value
from xenc_schemas.certificate import atom_of
from xenc_schemas.claim import Claim, Question
from xenc_schemas.ranges import Range
from xenc_schemas.recourse import Alternative, RecourseTerms
from xenc_schemas.result import Explanation, plans_of

_TOLERANCE = 1e-6  # of a cost; other tools round
_CURVES = 1e-4  # the share by which a bound may be short where a linear model transforms a number


class ChangeResolver:
    """`case` is the row's. `find` gives a name's position, and `read` a counterfactual's point."""

    def __init__(
        self, case: Case, find: Callable[[str], int], read: Callable[[Mapping[str, Value]], Point]
    ) -> None:
        self.case, self.find, self.read = case, find, read
        self._immutable = np.zeros(len(case.cells), dtype=bool)

    def check(self, record: Explanation) -> None:
        terms, case = record.terms or RecourseTerms(), self.case
        immutable = tuple(map(self.find, terms.immutable))
        self._immutable[list(immutable)] = True
        if record.kind == "contrastive":
            require(isinstance(case.suffices(self._immutable), Holds), "some change overturns it")
            return
        require(terms.targets, "it has no target")
        require(all(cost > 0 for cost in terms.costs.values()), "a cost is not positive")
        request = Request(
            immutable=immutable,
            costs={self.find(name): cost for name, cost in terms.costs.items()},
            max_changes=terms.max_changes,
            slack=terms.slack,
        )
        changes, claims = changes_of(case, request), self._claims(terms)
        if record.status == "infeasible":
            require(self._least_cost(changes, claims) == math.inf, "some change reaches its target")
        for plan in plans_of(record):
            require(plan.target in terms.targets, "its target is not one of those asked for")
            moved = self._check_plan(changes, plan, claims[terms.targets.index(plan.target)])
            if record.status == "proved":
                may_be_shortened = changes.measured & ~changes.region.whole
                steps = zip(changes.weights[moved], may_be_shortened[moved], strict=True)
                require_cheapest(plan, changes.grid.features, steps)
            enough = math.inf if record.status == "proved" else plan.lower_bound
            least = self._least_cost(changes, claims, enough)
            require(plan.lower_bound <= least * (1 + _TOLERANCE), f"a change costs only {least}")
            is_least = record.status != "proved" or plan.lower_bound >= least * (1 - _CURVES)
            require(is_least, f"the least cost is {least}, not its lower bound")
            changes = replace(changes, quotas=(*changes.quotas, Quota(moved, int(moved.sum()) - 1)))

    def _claims(self, terms: RecourseTerms) -> list[Claim]:
        claims = [targets_of(self.case, Request(target=own))[0].claim for own in terms.targets]
        for position, stated in enumerate(terms.claims or ()):
            atoms, of_class = [*map(atom_of, stated)], claims[position]
            decided = {atom for atom in atoms if atom.library}
            require(decided <= set(of_class), "a claim is of another class")
            claims[position] = tuple(dict.fromkeys([*atoms, *of_class]))
        return claims

    def _least_cost(self, changes: Changes, claims: list[Claim], enough: float = math.inf) -> float:
        """A search that does not finish will do, if it has reached a bound that is `enough`."""
        case = self.case
        found = case.family.cheapest(case.referee, changes, claims, case.budget)
        if found.unknown is not None and found.lower_bound < enough:
            raise Refusal(f"it could not be checked: {found.unknown.reason}")
        return found.lower_bound

    def _check_plan(self, changes: Changes, plan: Alternative, claim: Claim) -> Mask:
        """Returns the features that it changes."""
        case, point = self.case, self.read(plan.witness)
        assert point.numbers is not None
        moved, features = changed(point, case.row), [*map(self.find, plan.features)]
        own = self.read(plan.witness | dict(zip(plan.features, plan.values, strict=True)))
        same = (
            np.flatnonzero(moved).tolist() == sorted(features) and not changed(own, case.row).any()
        )
        require(same, "its features are not those that its counterfactual changes")
        beyond = outside(changes.grid, case.region, point.cells, point.numbers)
        is_held = moved & self._immutable
        over = any((moved & quota.features).sum() > quota.most for quota in changes.quotas)
        require(
            not (beyond.any() or is_held.any() or over), "it makes a change that is not allowed"
        )
        cost = math.fsum(changes.costs_of(np.flatnonzero(moved), point.numbers[moved]))
        require(math.isclose(plan.cost, cost, rel_tol=_TOLERANCE), f"its cost is {cost}")

        require(plan.ranges.keys() == set(plan.features), "its ranges are not its features'")
        box = case.box(~moved)
        for name, stated in plan.ranges.items():
            index, works_in = self.find(name), Range.from_stated(stated)
            box = narrowed(case.problem, box, index, works_in)
            require_allowed(changes.grid.features[index], works_in, _allowed(changes, index))
        overshot = changes.overshoot_box(point.cells, point.numbers)
        leaves_out = (overshot.low < box.low) | (overshot.high > box.high)
        is_inside = not leaves_out.any() and box.cells[overshot.cells].all()
        require(is_inside, "a range leaves out its new value")
        works = isinstance(case.referee.check(Question(box, claim), case.budget), Holds)
        require(works, "it is not shown that all of its ranges reach its target")
        return moved


def _allowed(changes: Changes, feature: int) -> Span:
    region = changes.region
    cells = np.flatnonzero(region.cells[changes.grid.of(feature)]).tolist()
    return Span(sum(1 << cell for cell in cells), region.low[feature], region.high[feature])
