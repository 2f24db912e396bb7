"""A record of recourse: each change reaches its target over its ranges, and none cheaper does."""

import math
from fractions import Fraction

from xenc_runner.verify.checker import regions, semantics
from xenc_runner.verify.checker.changes import Changes, Move, Quota
from xenc_runner.verify.checker.evidence import Evidence
from xenc_runner.verify.checker.plans import require_allowed, require_cheapest
from xenc_runner.verify.checker.semantics import Span, require
from xenc_schemas.base import Value
from xenc_schemas.certificate import Proof, Refutation
from xenc_schemas.claim import UP, Atom
from xenc_schemas.domain import Limits
from xenc_schemas.ranges import Range
from xenc_schemas.recourse import REGRESSION_TARGETS, Alternative, RecourseTerms
from xenc_schemas.result import plans_of

#: No change is cheaper than `lower_bound` by more than this share of it.
_TOLERANCE = Fraction(2, 10**9)


def check(evidence: Evidence) -> set[str]:
    record, certificate = evidence.record, evidence.certificate
    terms = record.terms or RecourseTerms()
    claims, moves = _claims(evidence, terms), _moves(evidence, terms)
    quotas = []
    if terms.max_changes is not None:
        quotas.append(Quota(frozenset(range(len(moves))), terms.max_changes))
    if record.status == "infeasible":
        (refutations,) = certificate.refutations
        _check_none(evidence, Changes(moves, quotas, None), claims, refutations)
        return {"terms"}

    require(plans_of(record), "it gives no change")
    shown = zip(plans_of(record), certificate.proofs, certificate.refutations, strict=True)
    for plan, proofs, refutations in shown:
        require(plan.target in terms.targets, "its target is not one of those asked for")
        changed = frozenset(map(evidence.names.index, plan.features))
        for quota in quotas:
            require(len(changed & quota.features) <= quota.most, "it changes too many features")
        _check_plan(evidence, moves, plan, claims[terms.targets.index(plan.target)], proofs)
        if plan.lower_bound > 0:
            cheaper = Changes(moves, quotas, Fraction(plan.lower_bound) * (1 - _TOLERANCE))
            _check_none(evidence, cheaper, claims, refutations)
        quotas = [*quotas, Quota(changed, len(changed) - 1)]
    return {"terms", "target", "witness", "ranges", "cost", "lower_bound", "alternatives"}


def _claims(evidence: Evidence, terms: RecourseTerms) -> list[list[Atom]]:
    """What it takes to reach each target."""
    require(terms.targets, "it has no target")
    claims = [_decision_atoms(evidence, target) for target in terms.targets]
    if terms.claims is not None:
        for claim, stated in zip(claims, terms.claims, strict=True):
            atoms = [*map(evidence.atom, stated)]
            require(
                all(atom in claim for atom in atoms if atom.library), "a claim is of another class"
            )
            claim.extend(atoms)
    return claims


def _decision_atoms(evidence: Evidence, target: Value) -> list[Atom]:
    decision = evidence.model.decision
    if decision.task == "regression":
        is_lower = REGRESSION_TARGETS.index(target) == 0
        (edge,) = (atom for atom in evidence.claim if (atom.direction == UP) == is_lower)
        return [edge.negated()]
    return semantics.class_atoms(decision, evidence.outcome_of(target))


def _moves(evidence: Evidence, terms: RecourseTerms) -> list[Move]:
    require({*terms.immutable, *terms.costs} <= set(evidence.names), "its terms name no feature")
    require(all(cost > 0 for cost in terms.costs.values()), "a cost is not positive")
    require((terms.slack or 0) >= 0, "its slack is negative")
    moves = []
    for index, (name, feature) in enumerate(zip(evidence.names, evidence.features, strict=True)):
        own, whole_domain = evidence.row[index], evidence.models_domain[index]
        listed = evidence.model.domain.get(feature.name, Limits()).categories
        codes = None if listed is None or feature.categories else [*map(float, listed)]
        span = float(whole_domain.high) - float(whole_domain.low)
        has_size = own.low == own.high and math.isfinite(own.low) and 0 < span < math.inf
        moves.append(
            Move(
                feature,
                own,
                allowed=own if name in terms.immutable else evidence.region[index],
                weight=Fraction(terms.costs.get(name, 1)),
                width=Fraction(span) if has_size and codes is None else None,
                overshoot=(terms.slack or 0) * span if has_size else 0,
                codes=codes,
            )
        )
    return moves


def _check_plan(
    evidence: Evidence, moves: list[Move], plan: Alternative, claim: list[Atom], proofs: list[Proof]
) -> None:
    names, row = evidence.names, evidence.certificate.row
    require(plan.witness.keys() == set(names), "its counterfactual needs one value a feature")
    changed = [index for index, name in enumerate(names) if plan.witness[name] != row[index]]
    same = plan.features == [names[f] for f in changed] and plan.values == [row[f] for f in changed]
    require(same, "its features are not those that its counterfactual changes")
    require(plan.ranges.keys() == set(plan.features), "its ranges are not its features'")

    witness = evidence.point([plan.witness[name] for name in names])
    allowed = semantics.holds_point(evidence.features, [move.allowed for move in moves], witness)
    require(allowed, "its counterfactual makes a change that is not allowed")
    box, cost = list(evidence.row), Fraction(0)
    for index in changed:
        move, new = moves[index], witness[index]
        stated = Range.from_stated(plan.ranges[names[index]])
        require_allowed(move.feature, stated, move.allowed)
        box[index] = span = regions.stated_span(evidence.family, move.feature, move.allowed, stated)
        number = new.low if new.low == new.high else None
        if number is not None:
            require(move.codes is None or number in move.codes, "a new value is not a listed one")
            low, high = sorted((number, move.overshot(number)))
            new = Span(new.cells, low, high)
        require(regions.lies_within(move.feature, new, span), "a range leaves out its new value")
        cost += move.cost(number)
    require(
        math.isclose(plan.cost, cost, rel_tol=1e-12, abs_tol=1e-290), "its cost is not its change's"
    )
    require(0 <= plan.lower_bound <= plan.cost, "its lower bound is above its cost")
    steps = [(float(moves[index].weight), moves[index].may_be_shortened()) for index in changed]
    require_cheapest(plan, evidence.features, steps)
    evidence.family.check_holds(box, claim, [(evidence.atom(own.atom), own) for own in proofs])


def _check_none(
    evidence: Evidence, changes: Changes, claims: list[list[Atom]], refutations: list[Refutation]
) -> None:
    for claim, refutation in zip(claims, refutations, strict=True):
        atoms = [*map(evidence.atom, refutation.atoms)]
        require(atoms and set(atoms) <= set(claim), "a refutation is of another target")
        weights = [weight for leaf in refutation.weights for weight in leaf]
        require(all(weight >= 0 for weight in weights), "a multiplier is negative")
        evidence.family.check_none(changes, atoms, refutation)
