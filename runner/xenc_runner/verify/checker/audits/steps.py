"""Checks that a tree of boxes covers the joint region, and that each leaf's rule closes it."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cache, cached_property, partial
from typing import NamedTuple

from xenc_runner.verify.checker.audits.differences import Additive, Difference, parting_trees
from xenc_runner.verify.checker.audits.joint_trees import JointTrees, Tree, reaches_one
from xenc_runner.verify.checker.audits.pairs import Pair, bounded
from xenc_runner.verify.checker.families.tree_proofs import check_proof
from xenc_runner.verify.checker.semantics import Spans, require, run_of_cells, with_span
from xenc_schemas.audit import AuditStep
from xenc_schemas.certificate import atom_of
from xenc_schemas.claim import UP, Atom, Direction


class Obligation(NamedTuple):
    """What closes a box: an atom of `first` for the first model, or one of `second` for the second.

    So does a sum along `directions` that is enough to meet one of `summed`. If the two models do
    the very same additions, that closes it only if `same_closes`.
    """

    first: Sequence[Atom] = ()
    second: Sequence[Atom] = ()
    summed: tuple[Atom, Atom] | None = None
    same_closes: bool = False

    @property
    def directions(self) -> tuple[Direction, Direction]:
        require(self.summed, "a step's rule does not suit its obligation")
        assert self.summed is not None
        return self.summed[0].direction, self.summed[1].direction

    def needed(self, factor: Fraction) -> Atom:
        """Two scores that both miss their atoms have a weighted sum that misses this one."""
        assert self.summed is not None
        first, second = self.summed
        return Atom(UP, first.bound + factor * second.bound, first.strict and second.strict)


class StepChecker:
    def __init__(self, pair: Pair) -> None:
        self.pair = pair
        self.difference = cache(partial(Difference, pair))

    @cached_property
    def _parting(self) -> list[Tree]:
        return [tree for tree in parting_trees(self.pair) if tree != 0]

    def check(self, obligation: Obligation, steps: Sequence[AuditStep]) -> None:
        pending = [self.pair.region]
        for step in steps:
            require(pending, "a tree has steps after its last leaf")
            box = pending.pop()
            if step.rule in ("split", "cut"):
                first, second = self._halves(box, step)
                pending += [second, first]
            elif all(span.cells for span in box):
                self._close(obligation, box, step)
        require(not pending, "a branch of a tree is missing")

    def _halves(self, box: Spans, step: AuditStep) -> list[Spans]:
        index = -1 if step.feature is None else step.feature
        require(0 <= index < len(box), "a step names no feature")
        feature, span = self.pair.features[index], box[index]
        if step.rule == "split":
            in_order = step.runs == sorted(step.runs) and step.runs[-1] <= feature.cell_count
            require(in_order, "a split's runs are out of order")
            taken = sum(map(run_of_cells, step.runs[::2], step.runs[1::2]))
            parts = [span._replace(cells=span.cells & cells) for cells in (taken, ~taken)]
        else:
            require(step.at is not None and feature.categories is None, "a cut needs numbers")
            end, start = step.at or (0.0, 0.0)
            following = math.floor(end) + 1 if span.whole else math.nextafter(end, math.inf)
            require(start <= following, "a cut leaves some numbers out")
            parts = [
                bounded(feature, span, *ends) for ends in ((-math.inf, end), (start, math.inf))
            ]
        return [with_span(box, index, part) for part in parts]

    def _close(self, obligation: Obligation, box: Spans, step: AuditStep) -> None:
        cells = [span.cells for span in box]
        if step.rule == "same":
            parts = any(reaches_one(tree, cells) for tree in self._parting)
            require(obligation.same_closes and not parts, "the models can differ in a box")
        elif step.rule == "sum":
            self._close_by_sum(obligation, cells, step)
        elif step.rule == "direct":
            self._close_directly(obligation, box, Fraction(step.factor or 0))
        else:
            position = 0 if step.rule == "first" else 1
            require(step.proof, "a step lacks its proof")
            assert step.proof is not None
            side, atom = self.pair.sides[position], atom_of(step.proof.atom)
            require(
                atom in (obligation.first, obligation.second)[position],
                "a proof is of another claim",
            )
            side.family.check_holds(side.box(box), [atom], [(atom, step.proof)])

    def _close_by_sum(self, obligation: Obligation, cells: list[int], step: AuditStep) -> None:
        difference, needed = self.difference(obligation.directions), obligation.needed(Fraction(1))
        proved = Atom(UP, Fraction(0))
        if difference.trees is not None:
            require(step.proof, "a step lacks its proof")
            assert step.proof is not None
            proved = atom_of(step.proof.atom)
            require(proved.direction == UP and not proved.library, "a proof is of another claim")
            check_proof(difference.trees, cells, proved, step.proof)
        least = proved.bound + difference.offset
        enough = needed.admits(least) or (proved.strict and least == needed.bound)
        require(enough, "a sum is not shown to be large enough")

    def _close_directly(self, obligation: Obligation, box: Spans, factor: Fraction) -> None:
        directions, cells = obligation.directions, [span.cells for span in box]
        require(
            factor == 1 or (factor > 0 and obligation.second), "a step's factor is out of range"
        )
        least = Additive(self.pair, directions, factor).least(box)
        for side, direction, scale in zip(
            self.pair.sides, directions, (Fraction(1), factor), strict=True
        ):
            trees = JointTrees(side)
            least += scale * trees.least(cells, trees.values(direction))
        require(obligation.needed(factor).admits(least), "a sum is not shown to be large enough")
