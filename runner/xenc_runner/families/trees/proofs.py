"""A certificate's proof, from the log of the branch and bound. See docs/certificates.md."""

import zlib

import numpy as np

from xenc_runner.core.answers import Unknown
from xenc_runner.core.budget import Budget
from xenc_runner.families.trees.kernels.search import EXHAUSTED
from xenc_runner.families.trees.searching import TreeSearch
from xenc_schemas.base import Ints
from xenc_schemas.certificate import Proof, stated_atom
from xenc_schemas.claim import Atom, Box

PRICE_BITS = 16
FIRST_LOG_SIZE = 2**20


def logged_proof(search: TreeSearch, box: Box, atom: Atom, budget: Budget) -> Proof | Unknown:
    """The proof of an atom that holds.

    Prices are kept to 16 bits as the search runs, so the logged ones are those that closed it.
    """
    leaves, target = search.leaves, search.targets((atom,)).copy()
    target["witness_below"] = target["likely_below"] = -1
    shift = max(leaves.cap.bit_length() - PRICE_BITS, 0)
    search.configure(exact_atom=not atom.library, merging=False)
    search.set_log(FIRST_LOG_SIZE, price_grain=1 << shift)
    try:
        (outcome,) = search.outcomes(atom.direction, target, box.cells, budget)
        log = search.memory.log[: search.memory.state["log_length"]].reshape(-1, 2)
    finally:
        search.set_log(0, price_grain=1)
    if outcome != EXHAUSTED:
        return budget.shortfall()
    steps, multipliers = packed_log(log, shift)
    grain = leaves.exponent + shift if log[:, 1].any() else 0
    pure = leaves.thresholds(atom).relies_on_lowering
    return Proof(stated_atom(atom), steps, multipliers, grain, pure)


def packed_log(log: Ints, shift: int) -> tuple[list[int], bytes]:
    """A proof's steps and multipliers, from the log's pairs. Prices are multiples of `2**shift`."""
    priced = log[:, 1] > 0
    edges, prices = log[priced].T
    step_of_price = np.cumsum(~priced)[priced]
    ascending = np.lexsort((edges, step_of_price))  # small gaps between edges compress well
    multipliers = pack_multipliers(edges[ascending], prices[ascending] >> shift)
    return log[~priced, 0].tolist(), multipliers


def pack_multipliers(edges: Ints, prices: Ints) -> bytes:
    """The byte planes of the edges' gaps and of the prices, compressed."""
    gaps = np.diff(edges, prepend=0).astype("<i4")
    planes = (
        gaps.view(np.uint8).reshape(-1, 4).T,
        prices.astype("<u2").view(np.uint8).reshape(-1, 2).T,
    )
    return zlib.compress(np.concatenate(planes).tobytes(), 1)
