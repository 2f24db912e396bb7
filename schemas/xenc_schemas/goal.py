"""Points to be sought: those that meet several inequalities at once, within caps on their cost."""

from typing import NamedTuple

import numpy as np

from xenc_schemas.base import Floats, Ints
from xenc_schemas.claim import Atom, Box


class Condition(NamedTuple):
    """An atom to be met. With a `shift`, it is met once each cell `c` has become `shift[c]`.

    A shift keeps every cell within its feature. A `library` atom of a multiclass model says that
    its `plus` is predicted, so it must be one of that class's claim.
    """

    atom: Atom
    shift: Ints | None = None

    def cells(self, cells: Ints) -> Ints:
        """The cells at which the atom is judged, for a point in these."""
        return cells if self.shift is None else self.shift[cells]


class Caps(NamedTuple):
    """For each cap `k`, the `costs[k]` of a point's cells may add up to at most `most[k]`.

    No cost is negative. Of two cells of one feature, the one that costs less under the first cap
    costs no more under any other. Whoever is searching may lower `most` between two points.
    """

    costs: Floats
    most: Floats

    def spent(self, cells: Ints) -> Floats:
        return np.asarray(self.costs[:, cells].sum(axis=1))


class Goal(NamedTuple):
    """Is there a point of the region that meets every condition, within the caps?

    It is a question about cells, so it suits only a model that does not read the numbers in them.
    """

    region: Box
    conditions: tuple[Condition, ...]
    caps: Caps
