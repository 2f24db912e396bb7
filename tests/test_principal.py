"""Principal reasons, against brute force on tiny models and each library's own `predict`."""

import itertools
import statistics

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import xenc
from conftest import EXAMPLES
from tiny import KINDS, Tiny
from xenc_runner.core.mixing import Mixer
from xenc_runner.core.point import Point
from xenc_runner.families.registry import family_of


def principal(model, rows, reference, **options):
    with xenc.Explainer(model) as explainer:
        return explainer.explain_many(
            rows, kind="principal", reference=reference, jobs=1, **options
        )


def mixed(row, kept, other):
    return tuple(row[f] if f in kept else other[f] for f in range(len(row)))


def share(tiny, row, kept, reference, alpha=0):
    meets = [tiny.meets(row, mixed(row, kept, other), alpha) for other in reference]
    return sum(meets) / len(meets)


def effect(tiny, row, features, reference):
    others = [mixed(other, features, row) for other in reference]
    if tiny.kind == "regression" or tiny.predict(row) == "reject":
        mean = statistics.mean(tiny.scores(point)[0][0] for point in others)
        return float(abs(tiny.scores(row)[0][0] - mean))
    return float(tiny.distance(row, row) - statistics.mean(tiny.distance(row, p) for p in others))


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("kind", KINDS)
def test_figures_match_brute_force(kind, seed, tmp_path):
    tiny = Tiny(kind, seed, tmp_path)
    rows, reference = tiny.rows(8), tiny.rows(60)
    records = principal(tiny.model, tiny.table(rows), tiny.table(reference), size=2, **tiny.options)
    for row, record in zip(rows, records, strict=True):
        assert (record.status, record.kind, record.reference_rows) == ("measured", "principal", 60)
        assert len(record.features) <= 2 and "spare" not in record.features
        assert record.precision == share(tiny, row, tiny.kept(record), reference)
        assert record.base == share(tiny, row, set(), reference) <= record.precision
        true = [effect(tiny, row, {tiny.names.index(name)}, reference) for name in record.features]
        assert record.effects == pytest.approx(true, abs=1e-9)
        assert record.effects == sorted(record.effects, reverse=True)
        assert all(own >= 0 for own in record.effects)
    verdicts = xenc.verify(
        tiny.model, records, rows=tiny.table(rows), reference=tiny.table(reference)
    )
    assert [(own.verdict, own.unchecked) for own in verdicts] == [("recounted", [])] * 8


@pytest.mark.parametrize("kind", ["binary", "multiclass", "linear"])
def test_a_threshold_is_part_of_the_count(kind, tmp_path):
    tiny = Tiny(kind, 1, tmp_path)
    rows, reference = tiny.rows(8), tiny.rows(60)
    records = principal(tiny.model, tiny.table(rows), tiny.table(reference), alpha=0.5)
    for row, record in zip(rows, records, strict=True):
        assert record.precision == share(tiny, row, tiny.kept(record), reference, alpha=0.5)


@pytest.mark.parametrize("kind", KINDS)
def test_a_precision_is_reached_or_the_record_says_not(kind, tmp_path):
    tiny = Tiny(kind, 2, tmp_path)
    rows, reference = tiny.rows(8), tiny.rows(50)
    tables = tiny.table(rows), tiny.table(reference)
    records = principal(tiny.model, *tables, precision=0.9, **tiny.options)
    for row, record in zip(rows, records, strict=True):
        supporting = [f for f in range(4) if effect(tiny, row, {f}, reference) >= -1e-12]
        reaching = [
            kept
            for size in range(5)
            for kept in itertools.combinations(supporting, size)
            if share(tiny, row, kept, reference) >= 0.9
        ]
        assert record.precision == share(tiny, row, tiny.kept(record), reference)
        if reaching:
            assert record.status == "measured" and record.precision >= 0.9
            assert len(record.features) <= len(reaching[0]) + 1
        else:
            assert record.status == "infeasible" and "0.9" in record.message


def applicants(count, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(count, 5)).round(2), columns=list("abcde"))
    frame["job"] = pd.Categorical(random.choice(list("pqrstu"), count))
    signal = frame.a + frame.b * frame.c - frame.d / 2 + frame.job.isin(["p", "s", "u"])
    return frame, signal + random.normal(size=count)


def encoded(estimator):
    steps = make_column_transformer((OneHotEncoder(), ["job"]), remainder=StandardScaler())
    return make_pipeline(steps, estimator)


ESTIMATORS = {
    "xgboost": (xgboost.XGBClassifier(n_estimators=20, enable_categorical=True, n_jobs=1), 2),
    "lightgbm": (lightgbm.LGBMClassifier(n_estimators=8, verbose=-1, n_jobs=1), 3),
    # Its trees have more splits than the kernel has slots, and its votes often tie.
    "forest": (encoded(RandomForestClassifier(6, random_state=0)), 2),
    "forest of classes": (encoded(RandomForestClassifier(4, max_depth=7, random_state=0)), 3),
    "logistic": (encoded(LogisticRegression()), 3),
    "ridge": (encoded(Ridge()), None),
    "poisson": (
        xgboost.XGBRegressor(
            n_estimators=10, objective="count:poisson", enable_categorical=True, n_jobs=1
        ),
        None,
    ),
}


@pytest.fixture(scope="module", params=ESTIMATORS)
def fitted(request):
    estimator, classes = ESTIMATORS[request.param]
    frame, signal = applicants(2500, 0)
    estimator.fit(
        frame, signal.abs() if classes is None else pd.qcut(signal, classes, labels=False)
    )
    return estimator, xenc.load(estimator, data=frame), frame, classes is None


def test_the_library_reproduces_every_precision(fitted):
    estimator, model, reference, regression = fitted
    rows, options = applicants(6, 1)[0], {"within": 0.25} if regression else {}
    for index, record in enumerate(principal(model, rows, reference, size=3, **options)):
        table = reference.copy()
        for name in record.features:
            table.loc[:, name] = rows[name][index]
        predicted, own = estimator.predict(table), estimator.predict(rows)[index]
        same = abs(predicted.astype(float) - own) <= 0.25 if regression else predicted == own
        assert record.precision == same.mean() > record.base


def test_the_library_reproduces_every_precision_at_a_confidence(fitted):
    estimator, model, reference, regression = fitted
    if regression:
        pytest.skip("a regression has no probabilities")
    rows, wanted = applicants(12, 1)[0], 0.53
    records = principal(model, rows, reference, size=2, confidence=wanted)
    measured = [record for record in records if record.status == "measured"]
    assert measured

    def counted(record, names):
        table = reference.copy()
        for name in names:
            table.loc[:, name] = rows[name][record.row]
        return (estimator.predict_proba(table)[:, record.prediction] >= wanted).mean()

    for record in measured:
        assert record.precision == counted(record, record.features)
        assert record.base == counted(record, [])
    verdicts = xenc.verify(model, records, rows=rows, reference=reference)
    for record in measured:
        assert (verdicts[record.row].verdict, verdicts[record.row].unchecked) == ("recounted", [])
    for least in (0.9, 1.0):
        edited = measured[0].to_dict() | {"least_probability": least}
        assert xenc.verify(model, [edited], reference=reference)[0].verdict == "refused"


def test_a_missing_number_has_its_own_effect():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(0, 6, (200, 2)), columns=["a", "b"], dtype=float)
    target = frame.a + frame.b + random.normal(size=200) > 5
    frame = frame.mask(random.random(frame.shape) < 0.3)
    steps = SimpleImputer(strategy="constant", fill_value=-2), LogisticRegression()
    estimator = make_pipeline(*steps).fit(frame, target)
    for record in principal(xenc.load(estimator, data=frame), frame[:8], frame):
        for name, stated in zip(record.features, record.effects, strict=True):
            varied = frame.assign(**dict(frame.drop(columns=name).iloc[record.row]))
            mean = estimator.decision_function(varied).mean()
            assert stated == pytest.approx(abs(record.score - mean))


def test_workers_give_the_same_records():
    table = EXAMPLES / "train.csv"
    with xenc.Explainer(EXAMPLES / "svc.json") as explainer:
        options = {"kind": "principal", "reference": table, "id": "area", "wording": {"area": "A"}}
        alone = explainer.explain_many(table, jobs=1, **options)
        assert explainer.explain_many(table, jobs=2, **options) == alone


def test_each_familys_mixer_agrees_with_the_plain_one(fitted):
    _, model, reference, _ = fitted
    family, random = family_of(model.problem), np.random.default_rng(0)
    numbers = xenc.tables.read_whole(pd.concat([reference] * 2), model.layout).numbers
    cells = family.scorer.locate(numbers)
    fast, plain = family.mixer(cells, numbers), Mixer(family.scorer, cells, numbers)
    row = Point(cells[0], numbers[0])
    for chance, counts in ((0.3, [256] * 20), (0.2, [5000]), (0.8, [1, 4500, 7]), (0, [40])):
        kept, counts = random.random((len(counts), 6)) < chance, np.array(counts)
        gaps = fast.scores(row, kept, counts) - plain.scores(row, kept, counts)
        assert np.abs(gaps).max() <= fast.rounding(row) < 1e-9
        gaps = fast.estimates(row, kept, counts[0]) - plain.estimates(row, kept, counts[0])
        assert np.abs(gaps).max() <= fast.error(row) < 0.01


@pytest.fixture(scope="module")
def boosted():
    frame, signal = applicants(1500, 2)
    estimator = xgboost.XGBClassifier(
        n_estimators=25, max_depth=4, enable_categorical=True, n_jobs=1
    )
    return estimator.fit(frame, signal > 0.5), frame


def test_it_is_close_to_the_best_subset(boosted):
    estimator, reference = boosted
    rows, gaps = applicants(12, 3)[0], []
    for index, record in enumerate(principal(estimator, rows, reference, size=2)):
        tables = []
        for kept in itertools.combinations(reference, 2):
            tables.append(reference.copy())
            for name in kept:
                tables[-1].loc[:, name] = rows[name][index]
        same = estimator.predict(pd.concat(tables)) == record.prediction
        gaps.append(same.reshape(len(tables), -1).mean(axis=1).max() - record.precision)
    assert statistics.fmean(gaps) < 0.01


def test_the_references_order_and_earlier_calls_change_nothing(boosted):
    estimator, reference = boosted
    rows = applicants(10, 4)[0]
    first = principal(estimator, rows, reference)
    with xenc.Explainer(estimator) as explainer:
        other = explainer.explain_many(rows, kind="principal", reference=reference[:200])
        shuffled = reference.sample(frac=1, random_state=0)
        again = explainer.explain_many(rows, kind="principal", reference=shuffled)
    assert first == again != other


def test_an_avoided_feature_is_named_only_where_it_must_be(boosted):
    estimator, reference = boosted
    rows = applicants(25, 5)[0]
    assert sum("a" in record.features for record in principal(estimator, rows, reference)) > 10
    for record in principal(estimator, rows, reference, avoid="a"):
        assert record.avoid == ["a"] and record.precision > record.base
    whole = principal(estimator, rows, reference, avoid="a", size=5)
    reaching = principal(estimator, rows, reference, avoid="a", precision=0.9)
    named = 0
    for without, record in zip(whole, reaching, strict=True):
        if "a" not in without.features and without.precision >= 0.9:
            assert "a" not in record.features
        named += "a" in record.features
    assert 0 < named < 25


def test_features_that_share_a_phrase_count_as_one(tmp_path):
    tiny = Tiny("binary", 3, tmp_path)
    rows, reference = tiny.rows(12), tiny.rows(60)
    wording = {"f0": "first", "f2": "first", "f1": "second"}
    records = principal(
        tiny.model, tiny.table(rows), tiny.table(reference), size=1, wording=wording
    )
    paired = 0
    for row, record in zip(rows, records, strict=True):
        assert len(record.reasons) <= 1 and ("f0" in record.features) == ("f2" in record.features)
        assert record.precision == share(tiny, row, tiny.kept(record), reference)
        if "f0" in record.features:
            paired += 1
            assert record.effects == pytest.approx([effect(tiny, row, {0, 2}, reference)] * 2)
    assert paired


def test_a_decision_that_the_whole_reference_gets_has_no_reason(tmp_path):
    tiny = Tiny("binary", 0, tmp_path)
    row = tiny.rows(1)
    record = principal(tiny.model, tiny.table(row), tiny.table(row * 3))[0]
    assert (record.features, record.precision, record.status) == ([], 1, "measured")
    assert "100.0% of the reference rows get the same decision anyway" in str(record)
    assert "proved" not in str(record)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "needs --reference"),
        ("--reference empty.csv", "no rows"),
        ("--reference narrow.csv", "no column"),
        ("--data train.csv --size 0", "--size is the most reasons"),
        ("--data train.csv --precision 95", "--precision is a share"),
        ("--data train.csv --avoid height", "'height' is not a feature"),
        ("--data train.csv --certify", "no certificate"),
        ("--data train.csv --radius 0.1", "--radius"),
        ("--data train.csv --id applicant", "no column 'applicant'"),
    ],
)
def test_bad_input_stops_the_run_before_any_output(run, tmp_path, words, message):
    train = pd.read_csv("train.csv")
    train[:0].to_csv("empty.csv", index=False)
    train.drop(columns="area").to_csv("narrow.csv", index=False)
    command = ["explain", "model.json", "rows.csv", "--kind", "principal", "-o", "out.jsonl"]
    assert message in run(*command, *words.split(), status=2)
    assert not list(tmp_path.glob("out*"))
