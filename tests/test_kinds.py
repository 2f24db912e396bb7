"""Every kind of explanation, against brute force."""

import itertools

import pytest

import xenc
from tiny import KINDS, TREE_KINDS, Tiny, close, inside, point_of


@pytest.fixture(params=[("native", 8, 5), ("z3", 1, 2)], ids=["native", "z3"])
def cases(request, kind, tmp_path):
    def generate():
        solver, seeds, count = request.param
        for seed in range(seeds):
            tiny = Tiny(kind, 100 + seed, tmp_path)
            with xenc.Explainer(tiny.model, solver) as explainer:
                for row in tiny.rows(count):
                    yield tiny, explainer, row, tiny.table([row])[0]

    return generate()


@pytest.mark.parametrize("kind", KINDS)
def test_auto_order_and_minimum(cases):
    costs = [3.0, 1.0, 2.5, 1.25, 1.0]
    for tiny, explainer, row, named in cases:
        every = tiny.abductive(row)
        assert tiny.kept(explainer.explain(named, **tiny.options)) in every
        fewest = explainer.explain(named, kind="minimum", order="column", **tiny.options)
        assert fewest.status == "proved"
        assert tiny.kept(fewest) in every
        assert len(fewest.features) == min(map(len, every))
        priced = dict(zip(tiny.names, costs, strict=True))
        cheapest = explainer.explain(named, kind="minimum", costs=priced, **tiny.options)
        assert tiny.kept(cheapest) in every
        assert cheapest.cost == min(sum(costs[f] for f in kept) for kept in every)


@pytest.mark.parametrize("kind", KINDS)
def test_contrastive(cases):
    for tiny, explainer, row, named in cases:
        for immutable in ([], ["f1", "f2"]):
            record = explainer.explain(
                named, kind="contrastive", immutable=immutable, **tiny.options
            )
            allowed = [free for free in tiny.contrastive(row) if not (immutable and free & {1, 2})]
            if not allowed:
                assert record.status == "infeasible"
                continue
            point = point_of(tiny, record.witness)
            assert tiny.kept(record) in allowed
            assert tiny.kept(record) == {f for f in range(5) if point[f] != row[f]}
            assert not tiny.meets(row, point)


@pytest.mark.parametrize("kind", TREE_KINDS)
def test_inflated_rules_are_sufficient_and_maximal(cases):
    for tiny, explainer, row, named in cases:
        record = explainer.explain(
            named, kind="inflated", coverage=tiny.table(tiny.points), **tiny.options
        )
        box = [
            [v for v in own if name not in record.ranges or inside(record.ranges[name], v)]
            for name, own in zip(tiny.names, tiny.values, strict=True)
        ]
        points = list(itertools.product(*box))
        assert row in points
        assert all(tiny.meets(row, point) for point in points)
        assert record.coverage == len(points)
        pasted = explainer.check(named, record.conditions, **tiny.options)
        assert (pasted.sufficient, pasted.features, pasted.mct) == (
            True,
            record.features,
            record.mct,
        )
        assert close(record.mct, tiny.mct(row, points))
        for f in tiny.kept(record):
            numbers = [v for v in box[f] if isinstance(v, float)]
            for value in set(tiny.values[f]) - set(box[f]):
                if not (isinstance(value, float) and numbers) or {value - 1, value + 1} & set(
                    numbers
                ):
                    wider = itertools.product(*box[:f], [value], *box[f + 1 :])
                    assert not all(tiny.meets(row, point) for point in wider)


@pytest.mark.parametrize("kind", ["linear", "linear-reject", "linear-multiclass"])
def test_inflated_linear_rules(cases):
    for tiny, explainer, row, named in cases:
        record = explainer.explain(named, kind="inflated")
        ends = [record.ranges.get(name, {"low": 0, "high": 2}) for name in tiny.names]
        box = [(own["low"], own["high"]) for own in ends]
        assert all(tiny.meets(row, corner) for corner in itertools.product(*box))
        for f, beyond in itertools.product(tiny.kept(record), (-1e-4, 1e-4)):
            if 0 <= (value := box[f][beyond > 0] + beyond) <= 2:
                wider = itertools.product(*box[:f], [value], *box[f + 1 :])
                assert not all(tiny.meets(row, corner) for corner in wider)


@pytest.mark.parametrize("kind", KINDS)
def test_enumeration(cases):
    for tiny, explainer, row, named in cases:
        *records, summary = explainer.enumerate(named, **tiny.options)
        every = tiny.abductive(row)
        for sort, expected in (("abductive", every), ("contrastive", tiny.contrastive(row))):
            found = [sorted(tiny.kept(record)) for record in records if record.kind == sort]
            assert sorted(found) == sorted(map(sorted, expected))
        shares = {
            name: sum(f in kept for kept in every) / len(every) for f, name in enumerate(tiny.names)
        }
        assert summary.status == "proved"
        assert summary.attribution == pytest.approx(shares)
        assert summary.necessary == [name for name, share in shares.items() if share == 1]
        assert summary.irrelevant == [name for name, share in shares.items() if share == 0]


def guaranteed(tiny, row, kept):
    return min(tiny.distance(row, point) for point in tiny.agreeing(row, kept))


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "regression"])
def test_tradeoff_and_refine(cases):
    for tiny, explainer, row, named in cases:
        expected = []
        for size in range(6):
            sets = [
                kept for kept in tiny.subsets() if len(kept) == size and tiny.suffices(row, kept)
            ]
            best = max((guaranteed(tiny, row, kept) for kept in sets), default=None)
            if best is not None and (not expected or best > expected[-1][1]):
                expected.append((size, best))
        frontier = explainer.tradeoff(named)
        assert [
            (len(r.features), guaranteed(tiny, row, tiny.kept(r))) for r in frontier
        ] == expected

        first, refined = (explainer.explain(named, refine=refine) for refine in (False, True))
        before = guaranteed(tiny, row, tiny.kept(first))
        if before == tiny.distance(row, row):
            assert refined.status == "infeasible"
        else:
            assert refined.status == "proved"
            assert guaranteed(tiny, row, tiny.kept(refined)) > before


@pytest.mark.parametrize("kind", KINDS)
def test_check_and_repair(cases):
    for tiny, explainer, row, named in cases:
        every = tiny.abductive(row)
        for kept in tiny.random.sample(tiny.subsets(), 3):
            keep = [tiny.names[f] for f in kept]
            record = explainer.check(named, keep, **tiny.options)
            assert (record.sufficient, record.minimal) == (tiny.suffices(row, kept), kept in every)
            assert close(record.mct, tiny.mct(row, tiny.agreeing(row, kept)))
            if not record.sufficient:
                point = point_of(tiny, record.witness)
                assert not tiny.meets(row, point)
                assert all(point[f] == row[f] for f in kept)
            repaired = explainer.check(named, keep, repair=True, **tiny.options)
            assert repaired.status == "proved"
            assert tiny.kept(repaired) in every


@pytest.mark.parametrize("kind", ["binary", "multiclass"])
def test_rules_with_ranges_are_checked_and_repaired(cases):
    for tiny, explainer, row, named in cases:
        numeric = [f for f in range(3) if row[f] is not None]
        rule = " AND ".join(f"{row[f] - 1} <= f{f} < {row[f] + 0.5}" for f in numeric)
        box = [
            [v for v in own if f not in numeric or v in (row[f] - 1, row[f])]
            for f, own in enumerate(tiny.values)
        ]
        assert explainer.check(named, rule).sufficient == all(
            tiny.meets(row, p) for p in itertools.product(*box)
        )
        ranges = explainer.check(named, rule, repair=True).ranges
        if ranges is not None:
            covered = [
                p
                for p in tiny.points
                if all(inside(own, p[tiny.names.index(n)]) for n, own in ranges.items())
            ]
            assert row in covered
            assert all(tiny.meets(row, point) for point in covered)
