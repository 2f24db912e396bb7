"""Builds a record's certificate. The proofs come from the built-in search, whatever the solver."""

import zlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from xenc_encoder.decision import class_claim
from xenc_encoder.problem import Problem
from xenc_runner.core.margins import margins
from xenc_runner.core.oracle import Holds, Violated
from xenc_runner.core.referee import Least, Referee
from xenc_runner.core.scoring import Point
from xenc_runner.explain.case import Case, Finding
from xenc_runner.explain.claims import stated
from xenc_runner.explain.inflated import slab
from xenc_runner.families.linear.scorer import LinearScorer
from xenc_runner.oracles.native import native_oracle
from xenc_schemas.base import Mask, Value
from xenc_schemas.certificate import Certificate, Proof
from xenc_schemas.claim import Atom, Box, Claim, Direction
from xenc_schemas.model import digest


class _OutOfTime(Exception):
    pass


@lru_cache(maxsize=1)
def _digest(problem: Problem) -> str:
    return digest(problem.model)


def issue(
    case: Case,
    finding: Finding,
    worst: dict[Direction, Least] | None,
    values: list[Value],
    names: list[str],
) -> dict[str, Any]:
    """The fields to add to a proved record."""
    problem, kept = case.problem, finding.kept
    try:
        if finding.witness is not None:  # contrastive: put any one feature back, and it holds
            boxes = [case.box(~kept | _only(kept, f)) for f in np.flatnonzero(kept).tolist()]
            proofs = [_proofs(case, box, _required(case), []) for box in boxes]
            points: Sequence[Point] = []
        else:
            box, lowest = finding.box or case.box(kept), (worst or {}).items()
            floors = [Atom(direction, least.value) for direction, least in lowest]
            proofs = [_proofs(case, box, _required(case), floors)]
            points = [*_witnesses(case, finding), *(least.point for _, least in lowest)]
    except _OutOfTime:
        return {"status": "unfinished", "message": "the time limit came before its certificate"}
    linear = isinstance(case.referee.scorer, LinearScorer)
    cells = [] if linear else [(point.cells - problem.grid.start[:-1]).tolist() for point in points]
    certificate = Certificate(
        version=1,
        model=_digest(problem),
        row=values,
        domain=problem.model.domain,
        claim=[*map(stated, case.claim)],
        proofs=proofs,
        witnesses=cells,
        tolerance=0.0,
        names=None if names == problem.names else names,
    )
    return {"certificate": certificate}


def _only(like: Mask, feature: int) -> Mask:
    return np.equal(np.arange(len(like)), feature)


def _required(case: Case) -> Claim:
    decision = case.problem.model.decision
    return (
        case.claim
        if decision.task == "regression"
        else (*case.claim, *class_claim(decision, case.outcome))
    )


def _proofs(case: Case, box: Box, claim: Claim, floors: list[Atom]) -> list[Proof]:
    """A proof of the MCT usually settles the claim as well."""
    atoms = list(floors)
    for atom in claim:
        safe = margins(case.problem, atom)[1]
        exact = (
            known for known in atoms if not known.library and known.direction == atom.direction
        )
        if atom not in atoms and not any(safe.admits(known.bound) for known in exact):
            atoms.append(atom)
    return [_proof(case, box, atom) for atom in atoms]


def _proof(case: Case, box: Box, atom: Atom) -> Proof:
    if isinstance(case.referee.scorer, LinearScorer):
        return Proof(stated(atom))
    from xenc_runner.families.trees.oracle import logged_proof

    logged = logged_proof(case.referee.scorer, box, atom, case.deadline)
    if logged is None:
        raise _OutOfTime
    steps, edges, prices, grain, pure = logged
    grain = grain if len(prices) else 0
    gaps = np.diff(edges, prepend=0).astype("<i4")
    planes = (
        gaps.view(np.uint8).reshape(-1, 4).T,
        prices.astype("<u2").view(np.uint8).reshape(-1, 2).T,
    )
    return Proof(
        stated(atom), steps, zlib.compress(np.concatenate(planes).tobytes(), 1), grain, pure
    )


def _witnesses(case: Case, finding: Finding) -> Iterator[Point]:
    """One for each kept feature, and for a rule, one for each way to widen it."""
    scorer, kept = case.referee.scorer, finding.kept
    if isinstance(scorer, LinearScorer):
        return
    yield from (
        finding.witnesses[f] for f in np.flatnonzero(kept).tolist() if f in finding.witnesses
    )
    boxes = [
        case.box(kept & ~_only(kept, f))
        for f in np.flatnonzero(kept).tolist()
        if f not in finding.witnesses
    ]
    if finding.box is not None:
        boxes += _widenings(case, finding.box, kept)
    for box in boxes:
        answer = Referee(scorer, native_oracle(scorer), "native").check(
            box, case.claim, case.deadline
        )
        assert not isinstance(answer, Holds)
        if not isinstance(answer, Violated) or answer.witness is None:
            raise _OutOfTime
        yield answer.witness


def _widenings(case: Case, box: Box, kept: Mask) -> Iterator[Box]:
    grid = case.problem.grid
    for feature in np.flatnonzero(kept).tolist():
        cells = grid.start[feature] + np.flatnonzero(case.domain.cells[grid.of(feature)])
        held = box.cells[cells] & (cells != grid.missing[feature])
        beside = np.convolve(held, [1, 1, 1])[1:-1] > 0
        beside |= grid.categorical[feature] | (cells == grid.missing[feature]) | ~held.any()
        yield from (slab(case, box, feature, [cell]) for cell in cells[beside & ~box.cells[cells]])
