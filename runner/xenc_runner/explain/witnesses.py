"""Makes a witness fit to show: near the row, and in the number types of the row's table."""

from dataclasses import replace

import numpy as np

from xenc_encoder.floats import float32_within
from xenc_runner.core.answers import witness_in
from xenc_runner.core.point import Point
from xenc_runner.explain.case import Case
from xenc_runner.explain.finding import Finding
from xenc_schemas.claim import Box


def nearest(case: Case, witness: Point, box: Box | None = None) -> Point:
    """The witness moved toward the row within a box, for as long as it stays one."""
    numbers = witness.numbers
    if numbers is not None:
        numbers = np.where(case.used, numbers, case.numbers)
    witness = Point(np.where(case.used, witness.cells, case.cells), numbers)
    nearer = case.family.heuristics.approach(case.row, witness, box or case.region, case.claim)
    return nearer if case.breaks(nearer) else witness


def typed(case: Case, box: Box) -> Box:
    """The part of a box that the table's integer and float32 columns can hold."""
    if case.number_types is None:
        return box
    grid, types = case.problem.grid, np.array(case.number_types)
    whole = (types == "integer") & ~grid.categorical
    low = np.where(whole, np.ceil(box.low), box.low)
    high = np.where(whole, np.floor(box.high), box.high)
    rounded = Box(box.cells, low, high, box.whole | whole)
    first, last = grid.spans(rounded)
    single = (types == "float32")[grid.feature]
    first[single], last[single] = float32_within(first[single], last[single])
    cells = box.cells & ~(first > last)
    cells[case.cells] = box.cells[case.cells]
    return rounded._replace(cells=cells)


def in_table_types(case: Case, finding: Finding, box: Box) -> Finding | None:
    """The finding with a witness of this box that the table can hold, if one is found."""
    witness = finding.witness
    if witness is None or case.number_types is None:
        return finding
    box = typed(case, box)
    fractional = witness.numbers is not None and (box.whole & (witness.numbers % 1 > 0)).any()
    if fractional or not box.cells[witness.cells].all():
        if not np.logical_or.reduceat(box.cells, case.problem.grid.start[:-1]).all():
            return None
        if (found := witness_in(case.ask(box))) is None:
            return None
        witness = nearest(case, found, box)
    return replace(finding, witness=witness, witness_box=box)
