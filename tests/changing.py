"""Recourse on a tiny model by brute force, sharing nothing with xenc."""

import itertools
import math
from dataclasses import dataclass, field

import xenc
from tiny import LABELS


def whole_numbered(tiny, **moves):
    """The tiny model over the whole numbers that its `values` list, with some limits on moves."""
    features = {}
    for name, values in zip(tiny.names, tiny.values, strict=True):
        if values is LABELS:
            features[name] = {"categories": LABELS[:-1]}
        else:
            top = max(value for value in values if value is not None)
            features[name] = {"low": 0, "high": top, "integer": True, **moves.get(name, {})}
    features["spare"]["missing"] = False
    return xenc.load(tiny.model, domain={"features": features})


@dataclass
class Brute:
    """The fields after `row` are the keywords of `explain`, and the domain's `up` and `down`."""

    tiny: object
    row: tuple
    costs: dict = field(default_factory=dict)
    immutable: tuple = ()
    max_changes: int = 5
    slack: float = 0
    target: object = None
    tau: float = 0
    moves: dict = field(default_factory=dict)

    def top(self, feature):
        return 2 if self.tiny.linear else 3

    def is_numeric_change(self, feature, value):
        return isinstance(value, float) and isinstance(self.row[feature], float)

    def changed(self, point):
        return {feature for feature, value in enumerate(point) if value != self.row[feature]}

    def cost(self, point):
        total = 0
        for feature in self.changed(point):
            share = 1
            if self.is_numeric_change(feature, point[feature]):
                share = abs(point[feature] - self.row[feature]) / self.top(feature)
            total += self.costs.get(self.tiny.names[feature], 1) * share
        return total

    def allows(self, feature, value):
        name, own = self.tiny.names[feature], self.row[feature]
        if value == own:
            return True
        if name in self.immutable:
            return False
        if name not in self.moves or own is None:
            return True
        up, down = (self.moves[name].get(key, math.inf) for key in ("up", "down"))
        return value is not None and -down <= value - own <= up

    def overshoots(self, point):
        options = []
        for feature, value in enumerate(point):
            own, options_here = self.row[feature], [value]
            if value != own and self.is_numeric_change(feature, value):
                steps = range(1, math.floor(self.slack * self.top(feature)) + 1)
                further = [value + math.copysign(step, value - own) for step in steps]
                options_here += [
                    x for x in further if 0 <= x <= self.top(feature) and self.allows(feature, x)
                ]
            options.append(options_here)
        return itertools.product(*options)

    def decision(self, point):
        """What a point reaches, or None if that is no target."""
        tiny = self.tiny
        reached, own = tiny.predict(point), tiny.predict(self.row)
        if tiny.kind == "regression":
            moved = abs(reached - own) > tiny.options["within"]
            reached = ("higher" if reached > own else "lower") if moved else None
        elif self.tau and tiny.distance(point, point) < self.tau:
            return None
        if self.target is None:
            return None if reached in (own, "reject") else reached
        return reached if reached == self.target else None

    def works(self, point):
        reached = {self.decision(other) for other in self.overshoots(point)}
        return len(reached) == 1 and None not in reached

    def least_cost(self, earlier=()):
        """Of the changes that do not include all of any earlier set of features."""
        return min(
            (
                self.cost(point)
                for point in self.tiny.points
                if all(itertools.starmap(self.allows, enumerate(point)))
                and len(changed := self.changed(point)) <= self.max_changes
                and not any(features <= changed for features in earlier)
                and self.works(point)
            ),
            default=math.inf,
        )
