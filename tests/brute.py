"""What an audit must find of a tiny model, by trying every point."""

import itertools
from fractions import Fraction

import xenc
from tiny import LABELS, Tiny, point_of

CONDITIONS = {
    "f2 >= 1": lambda point: point[2] is not None and point[2] >= 1,
    "f2 <= 0 or missing AND f3 = 2": lambda point: point[2] in (0, None) and point[3] == 2,
    "f3 <= 0, f2 = 2, f1 = {}": lambda point: point[1] in (1, "b") and point[2:4] == (2, 0),
}


class Whole(Tiny):
    """A linear model's numbers are whole here, so that its points are all that there are."""

    def __init__(self, kind, seed, folder):
        super().__init__(kind, seed, folder)
        if self.linear:
            whole = {name: {"low": 0, "high": 2, "integer": True} for name in self.names}
            self.model = xenc.load(self.model, domain=whole)

    def conditions(self):
        """Each condition as text, with the points that meet it."""
        yield None, self.points
        for text, meets in CONDITIONS.items():
            typed = text.format("b" if self.values[1] is LABELS else 1)
            yield typed, [point for point in self.points if meets(point)]

    def exact(self, point):
        return self.scores(point)[0]

    def case(self, witness):
        """A witness as one of the points. It must lie in the same cells."""
        found = []
        for values, value in zip(self.values, point_of(self, witness), strict=True):
            if value is not None and not isinstance(value, str):
                value = max([own for own in values if own is not None and own <= value] or [0.0])
            found.append(value if len(values) > 1 else 0.0)
        return tuple(found)


def twins(points, free):
    """Every two points that differ only in some features."""
    groups = {}
    for point in points:
        rest = tuple(value for feature, value in enumerate(point) if feature not in free)
        groups.setdefault(rest, []).append(point)
    return [pair for group in groups.values() for pair in itertools.product(group, repeat=2)]


def raised(points, feature):
    return [
        (before, after)
        for before, after in twins(points, [feature])
        if None not in (before[feature], after[feature]) and before[feature] <= after[feature]
    ]


def moves(first, second):
    return [after - before for before, after in zip(first, second, strict=True)]


def gap(first, second):
    return max(map(abs, moves(first, second)), default=Fraction(0))
