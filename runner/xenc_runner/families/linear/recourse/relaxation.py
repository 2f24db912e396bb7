"""The linear program in which each feature takes a mixture of its pieces' ends, and its bound.

HiGHS only suggests the multipliers. The bound is then worked out from them here, and holds whatever
they are.
"""

from typing import NamedTuple

import highspy
import numpy as np

from xenc_runner.families.linear.recourse.options import ChangeOptions, Outcomes, Pieces
from xenc_schemas.base import Floats, Ints, Mask
from xenc_schemas.errors import SolverError

_ROUNDING = 1e-13  # of the sizes of a bound's terms
CURVE_TOLERANCE = 1e-6  # the share of the cost that each curved feature's bound may give up
_MOST_CUTS = 300  # in one node; past that, branching narrows a curve sooner


class Mixture(NamedTuple):
    """The program's solution: the `shares` of some features' keys, and the rows' multipliers.

    Unless it is `feasible`, it is the mixture that comes closest to the needs.
    """

    feasible: bool
    features: Ints
    keys: Floats
    shares: Floats
    outcomes: Outcomes
    atom_weights: Floats
    quota_weights: Floats

    def weighed(self, outcomes: Outcomes) -> Floats:
        """The Lagrangian of each outcome, without the terms that all share."""
        costs = outcomes.costs if self.feasible else 0.0
        gains, counts = outcomes.gains @ self.atom_weights, outcomes.counts @ self.quota_weights
        return np.asarray(costs + counts - gains)

    def weights(self) -> list[float]:
        """The multipliers as a certificate has them."""
        return [*self.atom_weights.tolist(), float(self.feasible), *self.quota_weights.tolist()]


class Relaxation:
    def __init__(self, options: ChangeOptions) -> None:
        self.options, self.columns_solved = options, 0
        self.looseness = np.zeros(len(options.own))
        self._most = np.array([quota.most for quota in options.changes.quotas], dtype=float)
        self._highs = highspy.Highs()
        self._highs.setOptionValue("output_flag", False)
        for option, value in (("presolve", "off"), ("solver", "simplex")):
            self._highs.setOptionValue(option, value)
        for option in ("primal_feasibility_tolerance", "dual_feasibility_tolerance"):
            self._highs.setOptionValue(option, 1e-10)
        self._highs.setOptionValue("small_matrix_value", 1e-12)

    def bound(self, pieces: Pieces, enough: float) -> tuple[float, Mixture]:
        """A cost that no point of the pieces is under. Curved ones are cut to tighten it.

        Afterwards, `looseness` says by feature how much its pieces still kept from the bound.
        """
        most_pieces = len(pieces.feature) + _MOST_CUTS
        while True:
            mixture, solved = self.solve(pieces, self.options.needs), pieces
            for _ in range(3):  # cutting is cheaper than solving
                bound, loose = self._lagrangian(pieces, mixture)
                is_enough = bound >= enough if mixture.feasible else bound > 0
                if is_enough or not loose.any() or len(loose) > most_pieces:
                    break
                pieces = self.options.halved(pieces, loose)
            if is_enough or pieces is solved:
                break
        if mixture.feasible:
            return max(bound, 0.0), mixture
        return (np.inf if bound > 0 else 0.0), mixture

    def _lagrangian(self, pieces: Pieces, mixture: Mixture) -> tuple[float, Mask]:
        """The bound, and the curved pieces that keep it from being tight."""
        options, features = self.options, pieces.feature
        first, last = (options.outcomes(features, ends) for ends in (pieces.low, pieces.high))
        reached = np.minimum(mixture.weighed(first), mixture.weighed(last))
        costs, gains = np.minimum(first.costs, last.costs), np.maximum(first.gains, last.gains)
        best_case = Outcomes(costs, gains, first.counts)
        least = np.where(options.curved[features], mixture.weighed(best_case), reached)
        by_feature, reached_by_feature = np.full((2, len(options.own)), np.inf)
        np.minimum.at(by_feature, features, least)
        np.minimum.at(reached_by_feature, features, reached)
        self.looseness = reached_by_feature - by_feature
        needs, allowed = options.needs * mixture.atom_weights, self._most * mixture.quota_weights
        terms = np.concatenate((by_feature, needs, -allowed))
        bound = float(terms.sum() - _ROUNDING * np.abs(terms).sum())
        tight = float(reached_by_feature.sum() + needs.sum() - allowed.sum())
        leeway = CURVE_TOLERANCE * abs(tight) if mixture.feasible else abs(tight) / len(terms) / 2
        return bound, least < reached_by_feature[features] - leeway - 1e-15

    def solve(self, pieces: Pieces, needs: Floats) -> Mixture:
        long = pieces.low < pieces.high
        features = np.concatenate((pieces.feature, pieces.feature[long]))
        keys = np.concatenate((pieces.low, pieces.high[long]))
        outcomes, count = self.options.outcomes(features, keys), len(self.options.own)
        # Tolerances are absolute, so each need and the dearest option are brought near 1.
        sizes = np.maximum(np.abs(needs), 1e-4 * np.abs(outcomes.gains).max(axis=0)) + 1e-300
        dearest = float(outcomes.costs.max()) or 1.0
        rows = np.column_stack((-outcomes.gains / sizes, outcomes.counts))
        limits = np.concatenate((-needs / sizes, self._most))
        feasible = self._run(features, outcomes.costs / dearest, rows, limits, elastic=False)
        if not (feasible or self._run(features, np.zeros(len(keys)), rows, limits, elastic=True)):
            raise SolverError("HiGHS could not solve a relaxation of the linear model")
        solution = self._highs.getSolution()
        duals = np.maximum(-np.array(solution.row_dual[count:]), 0) * (dearest if feasible else 1)
        shares = np.maximum(solution.col_value[: len(keys)], 0)
        used = np.flatnonzero(shares)
        return Mixture(
            feasible,
            features[used],
            keys[used],
            shares[used],
            Outcomes(*(own[used] for own in outcomes)),
            atom_weights=duals[: len(needs)] / sizes,
            quota_weights=duals[len(needs) :],
        )

    def _run(
        self, features: Ints, costs: Floats, rows: Floats, limits: Floats, *, elastic: bool
    ) -> bool:
        """The rows of the features' shares come first. If `elastic`, a column eases the rest."""
        count, (columns, height) = len(self.options.own), rows.shape
        others = np.arange(count, count + height)
        places = np.column_stack((features, np.tile(others, (columns, 1)))).ravel()
        values = np.column_stack((np.ones(columns), rows)).ravel()
        places, values = np.append(places, others), np.append(values, np.full(height, -1.0))
        starts = np.append(np.arange(columns + 1) * (height + 1), len(values))
        self.columns_solved += columns
        self._highs.passModel(
            columns + 1,
            count + height,
            len(values),
            int(highspy.MatrixFormat.kColwise),
            int(highspy.ObjSense.kMinimize),
            0.0,  # the objective's offset
            np.append(costs, 1.0),
            np.zeros(columns + 1),
            np.append(np.full(columns, np.inf), np.inf if elastic else 0.0),
            np.append(np.ones(count), np.full(height, -np.inf)),
            np.append(np.ones(count), limits),
            starts.astype(np.int32),
            places.astype(np.int32),
            values,
            np.zeros(columns + 1, np.int32),
        )
        self._highs.run()
        return bool(self._highs.getModelStatus() == highspy.HighsModelStatus.kOptimal)
