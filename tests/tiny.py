"""Seeded tiny models, each with a brute-force account of itself that shares nothing with xenc."""

import itertools
import json
import math
import random
from fractions import Fraction
from functools import cache

import numpy as np

import xenc

TREE_KINDS = ("binary", "multiclass", "reject", "regression", "categorical")
LINEAR_KINDS = ("linear", "linear-reject", "linear-multiclass")
KINDS = TREE_KINDS + LINEAR_KINDS
NUMBERS = [0.0, 1.0, 2.0, 3.0, None]  # the cuts are at 1, 2 and 3, so values lie on them
LABELS = ["a", "b", "c", None]


class Tiny:
    """`values[f]` lists a value for every cell of feature f. The last feature is never used."""

    def __init__(self, kind, seed, folder):
        self.kind, self.random = kind, random.Random(f"{kind}{seed}")
        self.outputs = 3 if "multiclass" in kind else 1
        self.band = (-0.5, 0.75) if "reject" in kind else None
        self.options = {"within": 0.75} if kind == "regression" else {}
        self.names = ["f0", "f1", "f2", "f3", "spare"]
        # Quarters tie often. Tenths are not float32 sums, so the library's rounding decides.
        self.unit = 0.25 if seed % 2 else 0.1
        self.linear = kind in LINEAR_KINDS
        document = self._linear() if self.linear else self._trees()
        path = folder / f"{kind}{seed}.json"
        path.write_text(json.dumps(document))
        self.model = xenc.load(path, reject=self.band)
        self.points = list(itertools.product(*self.values))
        self.scores = cache(self._scores)

    def _number(self):
        return self.random.randint(-5, 5) * self.unit

    def _linear(self):
        self.values = [[0.0, 1.0, 2.0]] * 4 + [[0.0]]
        self.weights = [[self._number() for _ in range(self.outputs)] for _ in range(4)]
        self.weights.append([0.0] * self.outputs)
        self.bias = [-sum(column) for column in zip(*self.weights, strict=True)]
        task = "multiclass" if self.outputs > 1 else "binary"
        return {
            "format": "xenc-model",
            "version": 1,
            "source": "tiny",
            "features": [{"name": name} for name in self.names],
            "decision": {"task": task, "classes": list(range(max(2, self.outputs)))},
            "domain": {name: {"low": 0, "high": 2} for name in self.names},
            "importance": [1] * 5,
            "body": {"kind": "linear", "bias": self.bias, "weights": self.weights},
        }

    def _grow(self, depth):
        if depth == 0 or self.random.random() < 0.15:
            return float(np.float32(self._number()))
        feature = self.random.randrange(4)
        test = self.random.randint(1, 3)
        if self.values[feature] is LABELS:
            test = self.random.sample(range(3), self.random.randint(1, 2))
        return (
            feature,
            test,
            self.random.random() < 0.5,
            self._grow(depth - 1),
            self._grow(depth - 1),
        )

    def _trees(self):
        categorical = self.kind == "categorical"
        self.values = [LABELS if categorical and f < 2 else NUMBERS for f in range(4)] + [[0.0]]
        self.trees = [self._grow(3) for _ in range(6)]
        objective = {"multiclass": "multi:softmax", "regression": "reg:squarederror"}
        labelled = [values is LABELS for values in self.values]
        return booster(
            self.trees, self.names, objective.get(self.kind, "binary:hinge"), self.outputs, labelled
        )

    def _scores(self, point):
        """The exact scores, and the ones that decide the prediction."""
        if self.linear:
            exact = [
                Fraction(bias)
                + sum(
                    Fraction(w[k]) * Fraction(x) for w, x in zip(self.weights, point, strict=True)
                )
                for k, bias in enumerate(self.bias)
            ]
            return exact, exact
        exact, library = [Fraction(0)] * self.outputs, [np.float32(0)] * self.outputs
        for index, node in enumerate(self.trees):
            while isinstance(node, tuple):
                feature, test, missing_left, left, right = node
                value = point[feature]
                if value is None:
                    node = left if missing_left else right
                elif isinstance(test, list):
                    node = right if "abc".index(value) in test else left
                else:
                    node = left if np.float32(value) < test else right
            exact[index % self.outputs] += Fraction(node)
            library[index % self.outputs] += np.float32(node)
        return exact, [float(score) for score in library]

    def predict(self, point):
        scores = self.scores(point)[1]
        if self.kind == "regression":
            return scores[0]
        if self.band:
            return 1 if scores[0] > self.band[1] else 0 if scores[0] < self.band[0] else "reject"
        return scores.index(max(scores)) if self.outputs > 1 else int(scores[0] > 0)

    def distance(self, row, point):
        """How far the point is beyond the boundary of the row's prediction."""
        scores, label = self.scores(point)[0], self.predict(row)
        if self.outputs > 1:
            return min(scores[label] - score for k, score in enumerate(scores) if k != label)
        low, high = map(Fraction, self.band or (0, 0))
        inside = min(scores[0] - low, high - scores[0])
        return {1: scores[0] - high, 0: low - scores[0], "reject": inside}[label]

    def meets(self, row, point, alpha=0):
        if self.kind == "regression":
            return abs(self.predict(point) - self.predict(row)) <= self.options["within"]
        far = not alpha or self.distance(row, point) >= Fraction(alpha) * self.distance(row, row)
        return self.predict(point) == self.predict(row) and far

    def agreeing(self, row, kept):
        return itertools.product(
            *([row[f]] if f in kept else own for f, own in enumerate(self.values))
        )

    def suffices(self, row, kept, alpha=0):
        return all(self.meets(row, point, alpha) for point in self.agreeing(row, kept))

    def deletion(self, row, alpha=0):
        kept = set(range(5))
        for feature in range(5):
            if self.suffices(row, kept - {feature}, alpha):
                kept.remove(feature)
        return kept

    def mct(self, row, points):
        points, label = list(points), self.predict(row)
        if self.outputs > 1:
            return min(self.distance(row, point) for point in points)
        scores = [self.scores(point)[0][0] for point in points]
        if self.kind == "regression" or label == "reject":
            return [min(scores), max(scores)]
        return min(scores) if label else max(scores)

    def subsets(self):
        return [
            set(chosen) for size in range(6) for chosen in itertools.combinations(range(5), size)
        ]

    def abductive(self, row):
        sufficient = [kept for kept in self.subsets() if self.suffices(row, kept)]
        return [kept for kept in sufficient if not any(other < kept for other in sufficient)]

    def contrastive(self, row):
        enough = [free for free in self.subsets() if not self.suffices(row, set(range(5)) - free)]
        return [free for free in enough if not any(other < free for other in enough)]

    def rows(self, count):
        return self.random.sample(self.points, count)

    def table(self, rows):
        return [dict(zip(self.names, row, strict=True)) for row in rows]

    def kept(self, record):
        return {self.names.index(name) for name in record.features}


def booster(trees, names, objective, outputs=1, labelled=(), base_score="0"):
    """An XGBoost file. A split is (feature, cut or codes, missing goes left, left, right)."""
    body = {
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(trees))},
        "tree_info": [index % outputs for index in range(len(trees))],
        "trees": [*map(_flat, trees)],
        "cats": {"enc": [{"offsets": [0, 1, 2, 3], "values": list(b"abc")}] * len(names)},
    }
    sizes = {"num_class": str(outputs), "num_feature": str(len(names))}
    learner = {
        "attributes": {},
        "feature_names": names,
        "feature_types": ["c" if flag else "float" for flag in labelled],
        "gradient_booster": {"name": "gbtree", "model": body},
        "learner_model_param": {"base_score": base_score, **sizes},
        "objective": {"name": objective},
    }
    return {"learner": learner, "version": [3, 2, 0]}


def _flat(tree):
    keys = "left_children right_children split_indices split_conditions default_left"
    nodes, sets, pending = [], [], [tree]
    for position, node in enumerate(pending):
        if not isinstance(node, tuple):
            nodes.append((-1, -1, 0, node, 0))
            continue
        feature, test, missing_left, left, right = node
        listed = isinstance(test, list)
        nodes.append(
            (
                len(pending),
                len(pending) + 1,
                feature,
                math.nan if listed else test,
                int(missing_left),
            )
        )
        sets += [(position, test)] * listed
        pending += [left, right]
    sizes = [len(codes) for _, codes in sets]
    return {
        **dict(zip(keys.split(), map(list, zip(*nodes, strict=True)), strict=True)),
        "categories": [code for _, codes in sets for code in codes],
        "categories_nodes": [position for position, _ in sets],
        "categories_segments": [0, *itertools.accumulate(sizes)][:-1],
        "categories_sizes": sizes,
        "tree_param": {"size_leaf_vector": "1"},
    }


def close(stated, true):
    return np.allclose(stated, np.array(true, dtype=float), rtol=0, atol=1e-12)


def point_of(tiny, witness):
    return tuple(witness[name] for name in tiny.names)


def inside(limits, value):
    if value is None or "categories" in limits:
        return limits["missing"] if value is None else value in limits["categories"]
    low, high = limits["low"], limits["high"]
    return (low is None or low <= value) and (high is None or value <= high)
