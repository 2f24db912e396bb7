"""Questions about a single row, beyond `explain`: check, enumerate, tradeoff and query."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np

from xenc_encoder.cells import Grid
from xenc_encoder.families.trees.forest import Forest
from xenc_encoder.formats.documents import Question
from xenc_encoder.formats.names import quoted
from xenc_encoder.labels import Labels
from xenc_encoder.problem import Problem
from xenc_runner.core.margins import margins
from xenc_runner.explain import check as checking
from xenc_runner.explain import claims, mct
from xenc_runner.explain.case import Case
from xenc_runner.session import records
from xenc_runner.session.engine import Engine
from xenc_runner.session.predictor import Scored
from xenc_runner.session.request import Request
from xenc_runner.session.rows import Rows
from xenc_schemas.base import Mask
from xenc_schemas.claim import DOWN, UP, Atom, Box, Direction
from xenc_schemas.errors import SolverError, UsageError
from xenc_schemas.result import Attribution, Explanation

#: By feature: None for the row's value, or a range in the form that records use.
Rule = Mapping[int, Mapping[str, Any] | None]


class Asked:
    """One row, ready for a question."""

    def __init__(self, engine: Engine, row: Rows, request: Request) -> None:
        self.engine, self.request, self.scored = engine, request, Scored(engine, row)

    def case(self) -> Case:
        if self.scored.faults:
            raise UsageError(f"row {self.scored.rows.positions[0]}: {self.scored.faults[0]}")
        return self.engine.case(self.scored, 0, self.request)

    def _failure(self, cause: Exception) -> Explanation:
        return records.failure(self.scored, 0, self.request, cause)

    def _kept(self, rule: Rule) -> Mask:
        return np.isin(np.arange(self.scored.cells.shape[1]), list(rule))

    def check(self, rule: Rule, *, repair: bool, case: Case | None = None) -> Explanation:
        engine, kept = self.engine, self._kept(rule)
        try:
            case = case or self.case()
            case.anchor = anchor(case, rule)
            finding = checking.check(case, kept)
            if repair:
                found, order = finding, engine.orders(case.group, self.request)[0]
                finding = checking.repair(case, kept, order)
                finding.witness, finding.refuted = found.witness, found.refuted
                finding.fields |= {key: found.fields.get(key) for key in ("sufficient", "minimal")}
            box = case.box(finding.kept)
            finding.box = None if case.anchor is None else box
            sufficient = repair or bool(finding.fields.get("sufficient"))
            worst = mct.worst(case, box, sufficient=sufficient) if self.request.mct else None
            return records.found(self.scored, 0, self.request, case, finding, worst)
        except (claims.Infeasible, SolverError) as cause:
            return self._failure(cause)

    def enumerate(self, limit: int | None) -> Iterator[Explanation | Attribution]:
        from xenc_runner.explain.enumeration import explanations

        engine, names = self.engine, self.scored.names
        counts, sets = np.zeros((2, len(names)), dtype=np.int64), [0, 0]
        necessary, complete = np.zeros(len(names), dtype=bool), False
        try:
            case = self.case()
            for kind, finding in explanations(case, engine.orders(case.group, self.request)[0]):
                if sum(sets) == limit:
                    break
                request, abductive = replace(self.request, kind=kind), kind == "abductive"
                counts[int(abductive)] += finding.kept
                sets[abductive] += 1
                necessary |= finding.kept & (not abductive and finding.kept.sum() == 1)
                worst = (
                    mct.worst(case, case.box(finding.kept)) if abductive and request.mct else None
                )
                yield records.found(self.scored, 0, request, case, finding, worst)
            else:
                complete = case.doubt is None
        except (claims.Infeasible, SolverError) as cause:
            yield self._failure(cause)
        relevant = counts.any(axis=0)
        yield Attribution(
            row=self.scored.rows.positions[0],
            status="proved" if complete else "unfinished",
            version=1,
            abductive=sets[1],
            contrastive=sets[0],
            necessary=names[necessary].tolist(),
            relevant=names[relevant].tolist(),
            irrelevant=names[~relevant & (complete | ~engine.problem.body.used)].tolist(),
            attribution=dict(
                zip(names.tolist(), (counts[1] / max(sets[1], 1)).tolist(), strict=True)
            ),
        )

    def tradeoff(self) -> Iterator[Explanation]:
        from xenc_runner.explain.minimum import frontier

        engine, request = self.engine, replace(self.request, kind="minimum")
        if engine.problem.model.decision.task == "regression":
            raise UsageError("tradeoff weighs size against confidence, which a regression lacks")
        try:
            case = self.case()
            for finding, worst in frontier(case, engine.orders(case.group, request)[0]):
                yield records.found(self.scored, 0, request, case, finding, worst)
        except (claims.Infeasible, SolverError) as cause:
            yield self._failure(cause)

    def question(
        self, rule: Rule, ask: Literal["sufficient", "mct"], only: Direction | None
    ) -> Question:
        try:
            case = self.case()
        except claims.Infeasible as cause:
            raise UsageError(str(cause)) from None
        case.anchor = anchor(case, rule)
        strongest: dict[Direction, Atom] = {}
        for atom in sorted(
            map(partial(_exported, case.problem), case.claim),
            key=lambda atom: (atom.bound, atom.strict),
        ):
            strongest[atom.direction] = atom
        claim = tuple(
            strongest[d]
            for d in claims.edges(case.problem.model.decision, case.outcome)
            if only in (None, d)
        )
        claim += tuple(a for d, a in strongest.items() if only is None and a not in claim)
        if not claim:
            raise UsageError("this row's claim has no such side or rival; leave the option out")
        row, label = self.scored.rows.positions[0], quoted(self.scored.predictions[0])
        about = f"Row {row} is predicted {label}; {len(rule)} features are kept."
        return Question(case.box(self._kept(rule)), claim, ask, about)

    def direction(self, rival: object, side: str | None) -> Direction | None:
        """The one atom that `--rival` or `--side` picks."""
        if rival is None:
            return {None: None, "low": UP, "high": DOWN}[side]
        labels = [str(label) for label in self.engine.problem.model.decision.classes]
        if self.engine.problem.outputs == 1 or str(rival) not in labels:
            raise UsageError(f"--rival names a class of a multiclass model, not {rival!r}")
        return Direction(int(self.scored.outcomes[0]), labels.index(str(rival)))


def _exported(problem: Problem, atom: Atom) -> Atom:
    """A forest's exact mean is rounded before it is compared, which a file can allow for."""
    averaged = isinstance(problem.body, Forest) and problem.body.ensemble.divisor > 1
    return margins(problem, atom)[1] if averaged and not problem.decision_slack else atom


def anchor(case: Case, rule: Rule) -> Box | None:
    """The rule as a box, which must hold the row; None if it has no ranges."""
    if all(limits is None for limits in rule.values()):
        return None
    grid = case.problem.grid
    pinned = np.ones(len(case.cells), dtype=bool)
    pinned[[feature for feature, limits in rule.items() if limits is not None]] = False
    box = case.box(pinned)
    for feature, limits in rule.items():
        if limits is not None:
            box = _limited(grid, box, feature, limits)
            own = case.numbers[feature]
            if (
                not box.cells[case.cells[feature]]
                or own < box.low[feature]
                or own > box.high[feature]
            ):
                raise UsageError(f"the row's {grid.features[feature].name!r} is outside the rule")
    return box


def _limited(grid: Grid, box: Box, index: int, limits: Mapping[str, Any]) -> Box:
    feature, missing = grid.features[index], bool(limits.get("missing"))
    if "categories" not in limits:
        if feature.categories is not None:
            raise UsageError(f"{feature.name!r} is categorical; give its categories, not bounds")
        low, high = limits.get("low"), limits.get("high")
        low, high = -np.inf if low is None else low, np.inf if high is None else high
        missing |= (
            feature.sentinel is not None and not feature.cuts and low <= feature.sentinel <= high
        )
        return grid.narrow(box, index, low, high, missing=missing)
    if feature.categories is None and limits["categories"]:
        raise UsageError(f"{feature.name!r} is numeric; give its bounds, not categories")
    labels = Labels(feature)
    codes = [*map(labels.code, limits["categories"]), *[labels.other] * bool(limits.get("other"))]
    listed = np.isin(np.arange(feature.cell_count), codes)
    listed[-1] = missing
    box.cells[grid.of(index)] &= listed
    return box
