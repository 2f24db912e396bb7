"""Recourse against brute force on tiny models, under every constraint and on every back end."""

import itertools
import math
from fractions import Fraction
from functools import partial

import highspy
import pandas as pd
import pytest
import z3
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import xenc
from changing import Brute, whole_numbered
from conftest import EXAMPLES
from tiny import KINDS, Tiny, inside, point_of
from xenc_runner.core.answers import Unknown
from xenc_runner.core.oracle import Oracle
from xenc_runner.families.linear.family import LinearFamily
from xenc_runner.session import workspace
from xenc_schemas.result import plans_of


def random_terms(tiny):
    """Keywords of `explain`, each given half of the time."""
    pick, names = tiny.random, tiny.names[:4]
    targets = list(range(max(tiny.outputs, 2))) + (["reject"] if tiny.band else [])
    terms = {
        "costs": {name: pick.choice([0.5, 2, 7]) for name in pick.sample(names, 2)},
        "immutable": pick.sample(names, 1),
        "max_changes": pick.randint(1, 2),
        "slack": pick.choice([0.5, 0.7]),
        "target": pick.choice(["lower", "higher"] if tiny.options else targets),
    }
    if not tiny.options:
        terms["tau"] = 0.25
    return {key: own for key, own in terms.items() if pick.random() < 0.5}


def assert_matches(brute, record, count):
    tiny, earlier = brute.tiny, []
    assert record.status in ("proved", "infeasible"), record.message
    for plan in plans_of(record):
        point = point_of(tiny, plan.witness)
        assert plan.lower_bound == pytest.approx(brute.least_cost(earlier), rel=1e-8)
        assert plan.cost == pytest.approx(brute.cost(point))
        assert plan.cost == pytest.approx(plan.lower_bound)
        assert brute.works(point) and len(plan.features) <= brute.max_changes
        assert brute.changed(point) == {tiny.names.index(name) for name in plan.features}
        options = [
            [x for x in values if inside(plan.ranges[name], x)] if name in plan.ranges else [own]
            for name, values, own in zip(tiny.names, tiny.values, brute.row, strict=True)
        ]
        assert point in itertools.product(*options)
        for other in itertools.product(*options):
            assert all(itertools.starmap(brute.allows, enumerate(other)))
            assert brute.decision(other) == plan.target
        earlier.append(brute.changed(point))
    if len(earlier) < count:
        assert brute.least_cost(earlier) == math.inf
    assert (record.status == "infeasible") == (not earlier)


def explained(tiny, solver, rows, **options):
    """Yields the model, the brute force and the record of some random questions."""
    moves = {"f2": {"up": 1}, "f3": {"down": 0}} if tiny.random.random() < 0.5 else {}
    model = whole_numbered(tiny, **moves)
    with xenc.Explainer(model, solver) as explainer:
        for row in tiny.rows(rows):
            terms, (table_row,) = random_terms(tiny), tiny.table([row])
            record = explainer.explain(
                table_row, kind="recourse", **tiny.options, **terms, **options
            )
            yield model, Brute(tiny, row, moves=moves, **terms), record


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", KINDS)
def test_it_matches_brute_force_and_is_certified(kind, seed, tmp_path):
    for model, brute, record in explained(
        Tiny(kind, seed, tmp_path), "native", 6, count=3, certify=True
    ):
        assert_matches(brute, record, count=3)
        (verdict,) = xenc.verify(model, [record])
        assert verdict.verdict == "certified", verdict.message
        assert set(verdict.unchecked) <= {"message"}
        if record.status == "proved":
            (verdict,) = xenc.verify(model, [record.to_dict() | {"certificate": None}])
            assert verdict.verdict == "re-solved", verdict.message


@pytest.mark.parametrize("solver", ["z3", "cvc5", "highs"])
@pytest.mark.parametrize("kind", ["categorical", "multiclass"])
def test_other_solvers_give_the_same_cost(kind, solver, tmp_path):
    for model, brute, record in explained(
        Tiny(kind, 1, tmp_path), solver, 4, count=2, certify=True
    ):
        assert_matches(brute, record, count=2)
        assert xenc.verify(model, [record])[0].verdict == "certified"


class CheckOnly(Oracle):
    """A plug-in that knows nothing of goals."""

    def __init__(self, native):
        super().__init__(native.problem)
        self.native = native

    def check(self, box, atom, deadline):
        return self.native.check(box, atom, deadline)

    def tolerance(self, direction):
        return self.native.tolerance(direction)


@pytest.mark.parametrize("kind", ["binary", "multiclass"])
def test_an_oracle_with_only_check_gives_the_same_cost(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(workspace, "_open_oracle", lambda family, *_: CheckOnly(family.oracle()))
    for _, brute, record in explained(Tiny(kind, 3, tmp_path), "native", 4, count=2):
        assert_matches(brute, record, count=2)


def solved_by_highs(text, path):
    path.write_text(text)
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.readModel(str(path))
    highs.run()
    is_optimal = highs.getModelStatus() == highspy.HighsModelStatus.kOptimal
    return highs.getObjectiveValue() if is_optimal else math.inf


def solved_by_z3(text):
    solver = z3.Optimize()
    solver.from_string(text)
    if solver.check() != z3.sat:
        return math.inf
    return float(Fraction(str(solver.model().eval(solver.objectives()[0], True))))


@pytest.mark.parametrize("kind", KINDS)
def test_the_exported_files_have_the_least_cost_as_their_minimum(kind, tmp_path):
    tiny = Tiny(kind, 1, tmp_path)
    explainer = xenc.Explainer(whole_numbered(tiny))
    for row in tiny.rows(4):
        terms = {"target": "lower" if tiny.options else 1} | random_terms(tiny)
        terms.pop("slack", None)
        least = pytest.approx(Brute(tiny, row, **terms).least_cost(), abs=1e-6)
        ask = partial(explainer.query, *tiny.table([row]), ask="recourse", **tiny.options, **terms)
        assert solved_by_highs(ask(format="mps"), tmp_path / "recourse.mps") == least
        assert solved_by_z3(ask(format="smt2")) == least


@pytest.fixture(scope="module", params=["model.json", "svc.json"])
def example(request):
    """A model, and a certified record of it with a cost above 0."""
    model = xenc.load(EXAMPLES / request.param, data=EXAMPLES / "train.csv")
    records = xenc.Explainer(model).explain_many(
        EXAMPLES / "rows.csv", kind="recourse", certify=True, count=2, costs={"radius": 3}
    )
    return model, max(records, key=lambda record: record.lower_bound)


def widen_ranges(data):
    for name, own in zip(data["features"], data["values"], strict=True):
        works = data["ranges"][name]
        works.update(low=min(works["low"], own), high=max(works["high"], own))


def raise_the_bound(data):
    """Pass the alternative off as the cheapest, with the proofs of its own ranges."""
    data.update(data.pop("alternatives")[0])
    del data["certificate"]["proofs"][0], data["certificate"]["refutations"][1]


def keep_the_bound(data):
    """The same, but with the true lower bound and its proof."""
    lower_bound = data["lower_bound"]
    raise_the_bound(data)
    data["lower_bound"] = lower_bound


def stretch_past_the_domain(data):
    name, own = data["features"][0], data["values"][0]
    data["ranges"][name].update({"high": 1e6} if data["witness"][name] > own else {"low": -1e6})


@pytest.mark.parametrize("certified", [True, False])
@pytest.mark.parametrize(
    "forge",
    [
        raise_the_bound,
        keep_the_bound,
        lambda data: data.update(lower_bound=0.0),
        widen_ranges,
        stretch_past_the_domain,
        lambda data: data["ranges"][data["features"][0]].update(missing=True),
        lambda data: data.update(cost=data["cost"] / 2, lower_bound=data["lower_bound"] / 2),
        lambda data: data.update(target=data["prediction"]),
        lambda data: data["terms"].update(immutable=data["features"][:1]),
        lambda data: data["terms"].update(slack=1.0, costs={}, max_changes=0),
        lambda data: data.pop("terms"),
    ],
)
def test_a_forged_record_is_refused(example, forge, certified):
    model, record = example
    data = record.to_dict()
    assert xenc.verify(model, [data])[0].verdict == "certified"
    forge(data)
    if not certified:
        del data["certificate"]
    assert xenc.verify(model, [data])[0].verdict == "refused"


@pytest.mark.parametrize("certify", [True, False])
def test_a_range_may_list_only_the_categories_within_reach(certify):
    table = pd.DataFrame({"grade": list("ABCD") * 5})
    fitted = make_pipeline(OneHotEncoder(), DecisionTreeClassifier(random_state=0))
    fitted.fit(table, table.grade == "B")
    model = xenc.load(fitted, data=table, domain={"grade": {"order": list("ABCD"), "up": 1}})
    data = xenc.Explainer(model).explain({"grade": "A"}, kind="recourse", certify=certify).to_dict()
    assert xenc.verify(model, [data])[0].verdict == ("certified" if certify else "re-solved")
    data["ranges"]["grade"]["categories"] = ["B", "D"]
    assert "not allowed" in xenc.verify(model, [data])[0].message


def test_that_no_change_overturns_it_is_certified(example):
    model, _ = example
    explain = partial(xenc.Explainer(model).explain_many, EXAMPLES / "rows.csv", certify=True)
    for kind in ("contrastive", "recourse"):
        records = explain(kind=kind, immutable=model.features[:-1])
        data = next(record for record in records if record.status == "infeasible").to_dict()
        assert xenc.verify(model, [data])[0].verdict == "certified"
        data["terms"]["immutable"] = []
        assert xenc.verify(model, [data])[0].verdict == "refused"


def test_little_effort_leaves_a_true_change_and_a_true_bound(example):
    model, _ = example
    explain = partial(
        xenc.Explainer(model).explain_many,
        EXAMPLES / "rows.csv",
        kind="recourse",
        max_changes=2,
        count=2,
    )
    unfinished = 0
    for effort in (0.001, 0.01, 0.03, 0.1, 1):
        for full, short in zip(explain(), explain(effort=effort), strict=True):
            unfinished += short.status == "unfinished"
            if full.status == "proved":
                assert short.lower_bound <= full.lower_bound * (1 + 1e-9)
            if short.witness is not None:
                assert model.predict([short.witness])[0].prediction == short.target
                assert xenc.verify(model, [short])[0].verdict == "re-solved"
    assert unfinished


def test_an_unfinished_record_needs_only_its_own_bound_to_be_found_again(monkeypatch):
    model = xenc.load(EXAMPLES / "svc.json", data=EXAMPLES / "train.csv")
    data = xenc.Explainer(model).explain_many(EXAMPLES / "rows.csv", kind="recourse")[0].to_dict()
    least, cheapest = data["lower_bound"], LinearFamily.cheapest

    def stopping_halfway(*asked):
        return cheapest(*asked)._replace(lower_bound=least / 2, unknown=Unknown("it stopped"))

    monkeypatch.setattr(LinearFamily, "cheapest", stopping_halfway)
    records = [data | {"status": "unfinished", "lower_bound": least * own} for own in (0.4, 0.6)]
    verdicts = [own.verdict for own in xenc.verify(model, [*records, data])]
    assert verdicts == ["re-solved", "refused", "refused"]


def test_the_terminal_and_the_report_give_steps(run, tmp_path):
    asked = [
        "explain",
        "model.json",
        "rows.csv",
        "--data",
        "train.csv",
        "--kind=recourse",
        "--count=2",
    ]
    (record,) = run(*asked, "--row", 0, "--json")
    name, own = record["features"][0], record["values"][0]
    step = f"{name} from {own:g} to {record['witness'][name]:g} (works "
    assert step in run(*asked, "--row", 0) and "or, to get" in run(*asked, "--row", 0)
    run(*asked, "--certify", "-o", "steps.csv")
    run("report", "model.json", "steps.csv", "--data", "train.csv", "-o", "steps.html")
    assert step in (tmp_path / "steps.html").read_text()
    assert "no bounds" in run("explain", "model.json", "rows.csv", "--kind", "recourse", status=2)
    assert "--target is one of" in run(*asked, "--target", "maybe", status=2)
