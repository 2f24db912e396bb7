"""The order in which features are dropped."""

import math
from collections.abc import Sequence

import numpy as np

from xenc_runner.core.family import Family
from xenc_runner.core.heuristics import RowGroup
from xenc_runner.explain.case import Case
from xenc_runner.explain.request import Request
from xenc_schemas.base import Ints


def orders_for(
    family: Family,
    group: RowGroup,
    request: Request,
    *,
    shortest: bool = True,
    deadline: float = math.inf,
) -> Ints:
    """For each row, the used features. With `shortest`, `auto` may try several orders out."""
    orders = _orders(family, group, request, shortest=shortest, deadline=deadline)
    return brought_forward(orders, avoided_by(request))


def avoided_by(request: Request) -> list[int]:
    """The features to avoid, with any that go together with them."""
    avoided = set(request.avoid)
    for members in request.together:
        if not avoided.isdisjoint(members):
            avoided.update(members)
    return sorted(avoided)


def brought_forward(orders: Ints, first: Sequence[int] | Ints) -> Ints:
    """An order, or one for each row, with these features moved to the front."""
    if not len(first):
        return orders
    places = np.argsort(~np.isin(orders, first), axis=-1, kind="stable")
    return np.take_along_axis(orders, places, axis=-1)


def _orders(
    family: Family, group: RowGroup, request: Request, *, shortest: bool, deadline: float
) -> Ints:
    if request.order == "auto":
        return family.heuristics.orders(group, try_several=shortest, deadline=deadline)
    problem = family.problem
    order = np.flatnonzero(problem.body.used)
    if request.order == "importance":
        order = order[np.argsort(np.take(problem.model.importance, order), kind="stable")]
    elif not isinstance(request.order, str):  # the named features, then the rest
        order = np.array([*dict.fromkeys([*request.order, *order.tolist()])], dtype=np.int64)
        order = order[problem.body.used[order]]
    return order[None].repeat(len(group.cells), axis=0)


def order_for(case: Case, request: Request, *, shortest: bool = True) -> Ints:
    deadline = case.budget.deadline
    order: Ints = orders_for(
        case.family, case.group, request, shortest=shortest, deadline=deadline
    )[0]
    if not case.together:
        return order
    # Companions wait for the last of them, which is the likeliest to be needed.
    sets = case.companions(order[::-1])[::-1]
    return np.array([feature for members in sets for feature in members], dtype=np.int64)
