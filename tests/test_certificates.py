"""True certificates verify, and no false record does."""

import copy
import subprocess
import sys
import zlib
from base64 import b64encode

import msgspec
import pytest

import xenc
from conftest import EXAMPLES
from tiny import KINDS, TREE_KINDS, Tiny, close
from xenc_schemas.model import digest


def certified(tiny, rows, solver="native", **options):
    with xenc.Explainer(tiny.model, solver) as explainer:
        records = explainer.explain_many(
            tiny.table(rows), certify=True, jobs=1, **tiny.options, **options
        )
    return [
        (row, record)
        for row, record in zip(rows, records, strict=True)
        if record.status == "proved"
    ]


def verdict(model, record):
    return xenc.verify(model, [record])[0]


@pytest.mark.parametrize("kind", KINDS)
def test_true_records_verify_with_and_without_certificates(kind, tmp_path):
    variants = [{}, {"mct": False}, {"plain": True}]
    variants += [{"kind": name} for name in ("inflated", "contrastive", "minimum")]
    if kind != "regression":
        variants += [{"alpha": 1}, {"alpha": 0.5, "mct": False}, {"refine": True}]
    for seed in range(6):
        tiny = Tiny(kind, seed, tmp_path)
        for options in variants:
            records = [record for _, record in certified(tiny, tiny.rows(4), **options)]
            bare = [msgspec.structs.replace(record, certificate=None) for record in records]
            for given, expected in ((records, "certified"), (bare, "re-solved")):
                for record, found in zip(given, xenc.verify(tiny.model, given), strict=True):
                    assert found.verdict == expected, (seed, options, found, record)


def test_native_supplies_the_proof_for_an_external_solver(tmp_path):
    tiny = Tiny("binary", 0, tmp_path)
    records = [record for _, record in certified(tiny, tiny.rows(3), "z3")]
    assert [found.verdict for found in xenc.verify(tiny.model, records)] == ["certified"] * 3


def changed_sets(tiny, row, record):
    for feature in range(5):
        kept = sorted(tiny.kept(record) ^ {feature})
        yield kept, {"features": [tiny.names[f] for f in kept], "values": [row[f] for f in kept]}


@pytest.mark.parametrize("kind", KINDS)
def test_false_records_are_refused(kind, tmp_path):
    for seed in range(5):
        tiny = Tiny(kind, seed, tmp_path)
        for row, record in certified(tiny, tiny.rows(4)):
            data = msgspec.to_builtins(record)
            mutants = [data | fields for _, fields in changed_sets(tiny, row, record)]
            for shift in (-1e-3, 1e-3):
                mct = (
                    [end + shift for end in record.mct]
                    if isinstance(record.mct, list)
                    else record.mct + shift
                )
                mutants.append(data | {"mct": mct})
            if kind != "regression":
                mutants.append(data | {"prediction": int(record.prediction != 1)})
            for mutant in mutants:
                for given in (mutant, mutant | {"certificate": None}):
                    found = verdict(tiny.model, given)
                    assert found.verdict == "refused", (seed, given)
                    assert found.message


def forged_model(record, changed):
    """The record, claiming to be about a model with the hash of another."""
    data = msgspec.to_builtins(record)
    data["certificate"]["model"] = digest(changed.record)
    data["certificate"]["domain"] = msgspec.to_builtins(changed.record.domain)
    return data


@pytest.mark.parametrize("kind", TREE_KINDS)
def test_a_changed_leaf_is_refused_wherever_it_makes_the_record_false(kind, tmp_path):
    def shifted(node, target):
        if isinstance(node, tuple):
            return (*node[:3], shifted(node[3], target), shifted(node[4], target))
        return -node if node == target else node

    false = 0
    for seed in (1, 3, 5):
        tiny = Tiny(kind, seed, tmp_path)
        pairs = certified(tiny, tiny.rows(4))
        for target in (-1.25, -0.5, 0.25, 1.0):
            other = Tiny(kind, seed, tmp_path)
            other.trees = [shifted(tree, target) for tree in other.trees]
            body = tiny.model.record.body
            body = msgspec.structs.replace(
                body, leaves=[shifted(leaf, target) for leaf in body.leaves]
            )
            model = xenc.Model(msgspec.structs.replace(tiny.model.record, body=body))
            for row, record in pairs:
                kept = tiny.kept(record)
                true = other.predict(row) == record.prediction and kept in other.abductive(row)
                if not (true and close(record.mct, other.mct(row, other.agreeing(row, kept)))):
                    false += 1
                    assert verdict(model, record).verdict == "refused"
                    assert verdict(model, forged_model(record, model)).verdict == "refused"
    assert false > 10


@pytest.mark.parametrize("kind", TREE_KINDS)
def test_no_damaged_proof_supports_a_dropped_feature(kind, tmp_path):
    for seed in range(4):
        tiny = Tiny(kind, seed, tmp_path)
        for row, record in certified(tiny, tiny.rows(3), mct=False):
            smaller = [
                fields
                for kept, fields in changed_sets(tiny, row, record)
                if len(kept) < len(record.features)
            ]
            for fields in smaller * 8:
                data = copy.deepcopy(msgspec.to_builtins(record)) | fields
                for proof in data["certificate"]["proofs"][0]:
                    count = tiny.random.randrange(30)
                    gaps = bytes(tiny.random.randrange(4) for _ in range(count)) + bytes(3 * count)
                    proof["steps"], proof["grain"] = [-count - 1], tiny.random.randint(-18, -12)
                    proof["multipliers"] = b64encode(
                        zlib.compress(gaps + tiny.random.randbytes(2 * count))
                    ).decode()
                assert verdict(tiny.model, data).verdict == "refused"


@pytest.fixture(scope="module")
def example():
    model = xenc.load(EXAMPLES / "model.json")
    with xenc.Explainer(model) as explainer:
        records = explainer.explain_many(EXAMPLES / "train.csv", certify=True, jobs=1)
    return model, max(records, key=lambda record: len(record.certificate.proofs[0][0].steps))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda c: c["proofs"][0][0]["steps"].insert(0, 0), "proof"),
        (lambda c: c["proofs"][0][0]["steps"].append(-1), "after its last leaf"),
        (lambda c: c["proofs"][0][0].update(steps=[-(10**12)]), "too large"),
        (lambda c: c["proofs"][0][0].update(grain=10**9), "grain"),
        (lambda c: c["proofs"][0][0].update(grain=10), "does not reach"),
        (lambda c: c["proofs"][0][0].update(multipliers=[-1]), "malformed"),
        (
            lambda c: c["proofs"][0][0].update(
                multipliers=b64encode(zlib.compress(bytes(10**8))).decode()
            ),
            "do not fit",
        ),
        (lambda c: c["proofs"][0][0]["atom"].update(bound="1e999999999"), "malformed"),
        (lambda c: c.update(proofs=[[]]), "no proof covers"),
        (lambda c: c.update(witnesses=c["witnesses"][-1:]), "is needed"),
        (lambda c: c.update(domain={"radius": {"low": 10.0}}), "another model"),
        (lambda c: c.update(version=3), "malformed"),
        (lambda c: c.update(tolerance=0.5), "malformed"),
    ],
)
def test_damaged_certificates_are_refused_with_the_reason(example, change, reason):
    model, record = example
    data = msgspec.json.decode(msgspec.json.encode(record))
    assert verdict(model, data).verdict == "certified"
    change(data["certificate"])
    found = verdict(model, data)
    assert found.verdict == "refused"
    assert reason in found.message


def test_a_narrower_domain_is_stated_or_refused():
    narrow = xenc.load(EXAMPLES / "model.json", data=EXAMPLES / "rows.csv")
    with xenc.Explainer(narrow) as explainer:
        records = explainer.explain_many(EXAMPLES / "rows.csv", certify=True)[:1]
    assert xenc.verify(narrow, records) == [xenc.Verdict(0, "certified", 1)]
    assert "only over its own domain" in xenc.verify(EXAMPLES / "model.json", records)[0].message
    wider = xenc.load(EXAMPLES / "model.json", data=EXAMPLES / "train.csv")
    assert xenc.verify(wider, records)[0].verdict == "refused"


def test_verifying_loads_no_solver_and_no_numba(run):
    run("explain", "model.json", "rows.csv", "--certify", "-o", "out.jsonl")
    code = """import sys, xenc
assert {found.verdict for found in xenc.verify("model.json", "out.jsonl")} == {"certified"}
xenc.compile(xenc.load("model.json")).save("bundle")
heavy = {"numba", "z3", "cvc5", "pysmt", "highspy", "pulp", "pysat", "xgboost"}
assert not heavy & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True)
