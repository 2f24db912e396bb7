"""Damaged input gives a named error or a sound answer, never a traceback or a hang.

With HYPOTHESIS_PROFILE=thorough they run on many more inputs, and new ones each time.
"""

import contextlib
import json
import math
import resource
import subprocess
from functools import cache

import lightgbm
import msgspec
import numpy as np
import pandas as pd
import pytest
import xgboost
from hypothesis import given
from hypothesis import strategies as st

import xenc
from conftest import XENC
from tiny import Tiny, booster
from xenc_runner.oracles import replies
from xenc_schemas import limits

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
ODD = [None, True, -1, 0, 1, 2, 7, -(2**31), 2**31, 2**70, 0.5, 1e39, 1e308, math.nan, math.inf]
ODD += ["", "x", "0", "-1", "NaN", "9" * 12, "\ud800", [], [0], [[0]], {}, {"low": 1}]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


def mutated(document, random):
    """The document with one entry, at any depth, replaced, removed or doubled."""
    top = node = json.loads(json.dumps(document))
    while True:
        key = random.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if not (isinstance(node[key], dict | list) and node[key] and random.random() < 0.9):
            break
        node = node[key]
    change = random.random()
    if change < 0.15:
        del node[key]
    elif change < 0.25 and isinstance(node, list):
        node.append(node[key])
    else:
        node[key] = random.choice(ODD)
    return top


def damaged(data, random):
    start = random.randrange(len(data))
    filler = random.choice([b"", b"9", b"-", b"\xff", b"\n", b" nan ", random.randbytes(2)])
    return data[:start] + filler + data[start + random.choice([0, 1, 1, 1, 5, len(data)]) :]


def use(path, **options):
    """Whatever loads must compile, and give reasons that the independent checker accepts."""
    with contextlib.suppress(xenc.XencError):
        model = xenc.load(path, **options)
        xenc.compile(model)
        row = {f.name: (f.categories or [1.0])[0] for f in model.record.features}
        with xenc.Explainer(model) as explainer:
            record = explainer.explain(row, certify=True, within=None if model.classes else 0.5)
        assert xenc.verify(model, record)[0].verdict != "refused", record


@cache
def documents(folder):
    found = []
    for kind in ("categorical", "multiclass", "regression", "linear-reject"):
        Tiny(kind, 0, folder).model.save(folder / "saved.json")
        found += [
            json.loads((folder / name).read_text()) for name in (f"{kind}0.json", "saved.json")
        ]
    return [
        *found,
        {"kind": "linear", "features": ["a"], "weights": [2], "bias": -1, "bounds": [[0, 1]]},
    ]


@cache
def library_files():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"a": rng.normal(size=200), "b": pd.Categorical(rng.choice([*"xyz"], 200))}
    )
    target = (frame.a > 0) ^ (frame.b == "x")
    light = lightgbm.LGBMClassifier(n_estimators=2, verbose=-1, min_data_per_group=5).fit(
        frame, target
    )
    boosted = xgboost.XGBClassifier(n_estimators=2, enable_categorical=True).fit(frame, target)
    text, ending = light.booster_.model_to_string().split("\nparameters:")
    text += ending.partition("end of parameters")[2]
    return text.encode(), bytes(boosted.get_booster().save_raw("ubj"))


seeds = st.randoms(use_true_random=True)


@given(seeds)
def test_model_documents(folder, random):
    (folder / "model.json").write_text(
        json.dumps(mutated(random.choice(documents(folder)), random))
    )
    use(folder / "model.json")


@given(seeds)
def test_model_bytes(folder, random):
    (folder / "model.bin").write_bytes(damaged(random.choice(library_files()), random))
    use(folder / "model.bin")


@given(seeds)
def test_bundles(folder, random):
    bundle = xenc.compile(Tiny("linear", 0, folder).model)
    manifest = (
        folder / "bundle" if (folder / "bundle").exists() else bundle.save(folder / "bundle")
    ) / "manifest.json"
    manifest.write_text(json.dumps(mutated(msgspec.to_builtins(bundle.manifest), random)))
    use(manifest.parent)


@given(seeds)
def test_domains(folder, random):
    features = {
        "f0": {"categories": ["a"], "missing": True},
        "spare": {"low": 0, "high": 3, "integer": True},
    }
    domain = {
        "version": 1,
        "features": features,
        "groups": {"g": {"columns": ["f2", "f3"], "none": True}},
    }
    (folder / "domain.json").write_text(json.dumps(mutated(domain, random)))
    use(Tiny("categorical", 0, folder).model, domain=folder / "domain.json")


@cache
def certified(folder):
    found = []
    for kind in ("categorical", "multiclass", "linear-reject"):
        tiny = Tiny(kind, 1, folder)
        with xenc.Explainer(tiny.model) as explainer:
            for sort in ("abductive", "inflated", "contrastive"):
                record = explainer.explain(
                    tiny.table(tiny.rows(1)), kind=sort, certify=True, alpha=0.25
                )
                data = json.loads(msgspec.json.encode(record))
                found += [(tiny.model, data), (tiny.model, data | {"certificate": None})]
    return found


@given(seeds)
def test_records_and_certificates(folder, random):
    model, record = random.choice(certified(folder))
    (folder / "records.jsonl").write_text(json.dumps(mutated(record, random)))
    (found,) = xenc.verify(model, folder / "records.jsonl")
    assert found.verdict != "refused" or found.message
    with contextlib.suppress(xenc.XencError):
        xenc.report(model, folder / "records.jsonl")


@given(seeds)
def test_solver_replies(random):
    text = damaged(b'success\nsat\n((z0_1 true)\n (m0 false))\n(error "x)")\n', random).decode(
        errors="replace"
    )
    with contextlib.suppress(xenc.SolverError):
        answers = replies.replies(text.splitlines(keepends=True))
        assert f"{replies.status(next(answers, ''))}" in text.split()
        for name, truth in replies.truths(next(answers, ""), ["z0_1", "m0"]).items():
            assert name in text and str(truth).lower() in text


def chain(depth):
    tree = 1.0
    for level in range(depth):
        tree = (level % 2, depth - level, True, -1.0, tree)
    return booster([tree], ["a", "b"], "binary:hinge")


@pytest.mark.parametrize(
    ("key", "value", "said"),
    [
        ("left_children", 0, "cycle"),
        ("right_children", 99, "out of range"),
        ("split_indices", 5, "lacks"),
        ("split_conditions", math.nan, "NaN"),
    ],
)
def test_a_broken_tree_is_named(folder, key, value, said):
    document = chain(3)
    document["learner"]["gradient_booster"]["model"]["trees"][0][key][1 if "cond" in key else 2] = (
        value
    )
    (folder / "broken.json").write_text(json.dumps(document))
    with pytest.raises(xenc.ModelError, match=said):
        xenc.load(folder / "broken.json")


def test_nothing_recurses_on_a_deep_tree(folder):
    (folder / "deep.json").write_text(json.dumps(chain(1500)))
    model = xenc.load(folder / "deep.json")
    xenc.compile(model, formats="smt2,mps,wcnf")
    with xenc.Explainer(model) as explainer:
        record = explainer.explain([2000, 2000], certify=True)
    assert (record.features, record.mct) == (["a", "b"], 1)
    assert xenc.verify(model, record)[0].verdict == "certified"


@pytest.mark.parametrize(
    "excess", ["size", "nodes", "depth", "features", "nesting", "binary nesting"]
)
def test_a_limit_is_met_with_little_time_and_memory(folder, excess):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    wide = chain(1)
    wide["learner"]["learner_model_param"]["num_feature"] = str(10**12)
    contents = {
        "depth": json.dumps(chain(limits.DEPTH + 1)),
        "nodes": '{"tree_param": {"num_nodes": "255"}},' * 10**6,
        "features": json.dumps(wide),
        "nesting": "[" * 10**6,
        "binary nesting": "{U\x01a" * 10**6,
    }
    with (folder / "excess").open("w") as file:
        file.write(contents[excess]) if excess in contents else file.truncate(limits.FILE_BYTES + 1)
    done = subprocess.run(
        [*XENC, "compile", folder / "excess"], capture_output=True, text=True, preexec_fn=cap
    )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "limit" in done.stderr
