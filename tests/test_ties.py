"""Tied columns take only the combinations that occur, and count as one feature."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import xenc
from tiny import Tiny

PROVED_KINDS = ("abductive", "minimum", "inflated", "contrastive")
SCHOOLING = {"ties": {"degree": ["degree", "years"]}}
YEARS = {"none": 9, "school": 12, "college": 16, "doctorate": 21}


class Tied:
    """A tiny model in which f3 and f1 are tied to five of their combinations."""

    names = ("f0", "pair", "f2", "spare")

    def __init__(self, tiny):
        self.tiny = tiny
        self.pairs = tiny.random.sample([*itertools.product(tiny.values[3], tiny.values[1])], 5)
        self.points = [point for point in tiny.points if (point[3], point[1]) in self.pairs]
        domain = {"ties": {"pair": {"columns": ["f3", "f1"]}}}
        self.model = xenc.load(tiny.model, domain=domain, data=tiny.table(self.points))

    def suffices(self, row, kept):
        columns = {"f0": [0], "pair": [1, 3], "f2": [2], "spare": [4]}
        held = [column for name in kept for column in columns[name]]
        agreeing = (point for point in self.points if all(point[c] == row[c] for c in held))
        return all(self.tiny.meets(row, point) for point in agreeing)

    def is_reason(self, row, record):
        named = set(record.features)
        if record.kind == "contrastive":
            rest = set(self.names) - named
            needed = all(self.suffices(row, rest | {name}) for name in named)
            return needed and not self.suffices(row, rest)
        spare = any(self.suffices(row, named - {name}) for name in named)
        return self.suffices(row, named) and not spare


@pytest.mark.parametrize(
    ("family", "solver"),
    [
        *itertools.product(["multiclass", "regression", "reject", "linear-multiclass"], ["native"]),
        *itertools.product(["categorical", "linear"], ["native", "z3", "cvc5", "highs"]),
    ],
)
def test_ties_match_brute_force(family, solver, tmp_path):
    tied = Tied(tiny := Tiny(family, 1, tmp_path))
    assert tied.model.features == list(tied.names)
    rows = tiny.random.sample(tied.points, 4)
    with xenc.Explainer(tied.model, solver) as explainer:
        for kind in PROVED_KINDS:
            records = explainer.explain_many(
                tiny.table(rows), kind=kind, certify=True, **tiny.options
            )
            for row, record in zip(rows, records, strict=True):
                assert record.prediction == tiny.predict(row)
                if record.status == "infeasible":
                    assert tied.suffices(row, ())
                    continue
                assert tied.is_reason(row, record)
                both = [record, record.to_dict() | {"certificate": None}]
                verdicts = [found.verdict for found in xenc.verify(tied.model, both)]
                assert verdicts == ["certified", "re-solved"]


@pytest.fixture(scope="module")
def people():
    random = np.random.default_rng(0)
    degree = random.choice(list(YEARS), 300)
    table = pd.DataFrame({"degree": degree, "age": random.integers(20, 70, 300)})
    table["years"] = table["degree"].map(YEARS)
    return table, table["years"] + table["age"] / 8 + random.normal(size=300) > 20


def fitted(estimator, people):
    columns = make_column_transformer((OneHotEncoder(), ["degree"]), remainder=StandardScaler())
    return make_pipeline(columns, estimator).fit(*people)


@pytest.mark.parametrize(
    "estimator", [LogisticRegression(), GradientBoostingClassifier(n_estimators=15)]
)
def test_a_tied_pipeline_predicts_and_changes_as_its_library_does(estimator, people, tmp_path):
    pipeline, (table, _) = fitted(estimator, people), people
    xenc.load(pipeline, domain=SCHOOLING, data=table).save(tmp_path / "tied.json")
    assert json.loads((tmp_path / "tied.json").read_text())["version"] == 2
    model = xenc.load(tmp_path / "tied.json", domain=SCHOOLING)
    table.to_csv(tmp_path / "people.csv", index=False)
    for rows in (table, table[table.columns[::-1]], table.to_numpy(), tmp_path / "people.csv"):
        assert [found.prediction for found in model.predict(rows)] == [*pipeline.predict(table)]
    records = xenc.Explainer(model).explain_many(table[:20], kind="contrastive", immutable="age")
    for record in records:
        degree, years = record.witness["degree"].split(" / ")
        assert YEARS[degree] == int(years)
        change = pd.DataFrame(
            [{"degree": degree, "age": record.witness["age"], "years": int(years)}]
        )
        assert pipeline.predict(change)[0] != record.prediction
        assert model.predict(record.witness)[0].prediction != record.prediction


def test_a_tie_can_be_ordered(people):
    order = [f"{degree} / {years}" for degree, years in YEARS.items()]
    domain = SCHOOLING | {"features": {"degree": {"order": order, "up": 1, "down": 0}}}
    model = xenc.load(fitted(LogisticRegression(), people), domain=domain, data=people[0])
    record = xenc.Explainer(model).explain({"degree": "school", "age": 30, "years": 12})
    assert set(record.limits["degree"]["categories"]) == {"school / 12", "college / 16"}


def test_a_row_with_an_unseen_combination_is_an_error(people):
    model = xenc.load(fitted(LogisticRegression(), people), domain=SCHOOLING, data=people[0])
    rows = {"degree": ["school", "school"], "age": [30, 30], "years": [12, 16]}
    seen, unseen = xenc.Explainer(model).explain_many(rows)
    assert (seen.status, unseen.status, unseen.prediction) == ("proved", "error", None)
    assert "degree = 'school' with years = 16.0 is no combination" in unseen.message


@pytest.mark.parametrize(
    ("domain", "message"),
    [
        ({"ties": {"t": ["f0"]}}, "two columns or more"),
        ({"ties": {"t": ["f0", "colour"]}}, "'colour' is not a feature"),
        ({"ties": {"t": ["f0", "f1"], "u": ["f1", "f2"]}}, "'f1' is tied twice"),
        ({"ties": {"f2": ["f0", "f1"]}}, "another feature's name"),
        ({"ties": {"t": ["f0", "f1"]}, "features": {"f0": [0, 1]}}, "is in the tie 't'"),
    ],
)
def test_bad_ties_are_refused(domain, message, tmp_path):
    tiny = Tiny("binary", 1, tmp_path)
    with pytest.raises(xenc.DomainError, match=message):
        xenc.load(tiny.model, domain=domain, data=tiny.table(tiny.rows(9)))


def test_ties_need_data_with_few_combinations(tmp_path):
    tiny, domain = Tiny("binary", 1, tmp_path), {"ties": {"t": ["f0", "f1"]}}
    with pytest.raises(xenc.DomainError, match="give `data=`"):
        xenc.load(tiny.model, domain=domain)
    with pytest.raises(xenc.DomainError, match="few values"):
        xenc.load(tiny.model, domain=domain, data=np.arange(25_000.0).reshape(-1, 5))


@pytest.mark.parametrize(
    "edit", [{"positions": [1, 1]}, {"positions": [3]}, {"combinations": [[1.0, 1.0]] * 5}]
)
def test_a_damaged_tie_in_a_model_file_is_refused(edit, tmp_path):
    Tied(Tiny("binary", 1, tmp_path)).model.save(path := tmp_path / "tied.json")
    document = json.loads(path.read_text())
    document["features"][1]["tie"] |= edit
    path.write_text(json.dumps(document))
    with pytest.raises(xenc.ModelError, match=r"'pair'"):
        xenc.load(path)
