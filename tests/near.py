"""Tiny models with limits near a row, and a brute-force account of those limits."""

import itertools
from fractions import Fraction

import xenc
from tiny import LABELS

ORDER = ["b", "a", "c"]


class Near:
    """A tiny model with random `up` and `down` on two features, and perhaps a radius."""

    def __init__(self, tiny, radius=None, moves=True):
        self.tiny, self.radius, self.reference = tiny, radius, tiny.rows(20)
        self.moves = {}
        for feature in tiny.random.sample(range(4), 2) if moves else ():
            steps = [0, 1] if tiny.values[feature] is LABELS else [0, 1, "100%"]
            keys = tiny.random.choice([["up"], ["down"], ["up", "down"]])
            self.moves[feature] = {key: tiny.random.choice(steps) for key in keys}
        domain = {tiny.names[feature]: dict(own) for feature, own in self.moves.items()}
        for feature in self.moves:
            if tiny.values[feature] is LABELS:
                domain[tiny.names[feature]]["order"] = ORDER
        self.model = xenc.load(tiny.model, domain={"features": domain})
        self.options = dict(tiny.options)
        if radius is not None:
            self.options |= {"radius": radius, "reference": tiny.table(self.reference)}

    def _may_move(self, feature, own, value):
        move = self.moves.get(feature)
        if move is None:
            return True
        if own is None:
            return move != {"up": 0, "down": 0}
        if value is None:
            return False
        if isinstance(own, str):
            own, value = ORDER.index(own), ORDER.index(value)
        step = move.get("up" if value > own else "down", 9)
        return abs(value - own) <= (own if step == "100%" else step)

    def _in_radius(self, feature, own, value):
        if self.radius is None or not isinstance(own, float):
            return True
        column = sorted(row[feature] for row in self.reference if row[feature] is not None)
        below, equal = sum(x < own for x in column), column.count(own)
        place, reach = below + Fraction(equal - 1, 2), Fraction(str(self.radius)) * len(column)
        near = [own, *(x for rank, x in enumerate(column) if abs(rank - place) <= reach)]
        return value is not None and min(near) <= value <= max(near)

    def values(self, row, feature):
        own = row[feature]
        return [
            value
            for value in self.tiny.values[feature]
            if value == own
            or (self._may_move(feature, own, value) and self._in_radius(feature, own, value))
        ]

    def agreeing(self, row, kept):
        return itertools.product(
            *([row[f]] if f in kept else self.values(row, f) for f in range(5))
        )

    def suffices(self, row, kept):
        return all(self.tiny.meets(row, point) for point in self.agreeing(row, kept))

    def reasons(self, row, sets=None, kind="abductive"):
        """The minimal reasons among some sets: by default, among all."""
        sets = sets or self.tiny.subsets()
        if kind == "contrastive":
            enough = [free for free in sets if not self.suffices(row, set(range(5)) - free)]
        else:
            enough = [kept for kept in sets if self.suffices(row, kept)]
        return [own for own in enough if not any(other < own for other in enough)]
