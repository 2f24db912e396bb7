"""The order in which features are dropped."""

import numpy as np

from xenc_runner.core.family import Family
from xenc_runner.core.heuristics import RowGroup
from xenc_runner.explain.case import Case
from xenc_runner.explain.request import Request
from xenc_schemas.base import Ints


def orders_for(family: Family, group: RowGroup, request: Request, *, shortest: bool = True) -> Ints:
    """For each row, the used features. With `shortest`, `auto` may try several orders out."""
    if request.order == "auto":
        return family.heuristics.orders(group, try_several=shortest)
    problem = family.problem
    order = np.flatnonzero(problem.body.used)
    if request.order == "importance":
        order = order[np.argsort(np.take(problem.model.importance, order), kind="stable")]
    elif not isinstance(request.order, str):  # the named features, then the rest
        order = np.array([*dict.fromkeys([*request.order, *order.tolist()])], dtype=np.int64)
        order = order[problem.body.used[order]]
    return order[None].repeat(len(group.cells), axis=0)


def order_for(case: Case, request: Request, *, shortest: bool = True) -> Ints:
    order: Ints = orders_for(case.family, case.group, request, shortest=shortest)[0]
    return order
