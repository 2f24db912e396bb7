"""From the keywords that a caller gave to the runner's request."""

import operator
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from xenc.costs import read_costs
from xenc.model import Model
from xenc.references import read_coverage, read_reference
from xenc.rules import Names
from xenc.wording import Wording, read_wording
from xenc_runner.explain.request import NAMED_ORDERS, Request
from xenc_runner.explain.validation import validate
from xenc_schemas.errors import UsageError

#: A call's arguments by name. Those that are no field of a request are passed over.
Options = Mapping[str, Any]

#: The keywords that may name a file.
FILE_OPTIONS = ("costs", "coverage", "reference", "wording")
_FIELDS = frozenset(field.name for field in fields(Request))
_NUMBERS = frozenset(
    {"tau", "alpha", "confidence", "within", "timeout", "effort", "radius", "precision", "slack"}
)
_WHOLE_NUMBERS = frozenset({"size", "count", "max_changes"})


def wording_from(options: Options, model: Model, names: Names) -> Wording | None:
    given = options.get("wording")
    return None if given is None else read_wording(given, names, model.layout.dialect)


def request_from(
    options: Options, model: Model, names: Names, wording: Wording | None = None
) -> Request:
    """Look names up, read the side files, and check the whole against the model."""
    given = {key: own for key, own in options.items() if own is not None and key in _FIELDS}
    for key in _NUMBERS.intersection(given):
        try:
            given[key] = float(given[key])
        except (TypeError, ValueError):
            raise UsageError(f"`{key}=` is a number, not {given[key]!r}") from None
    for key in _WHOLE_NUMBERS.intersection(given):
        try:
            given[key] = operator.index(given[key])
        except TypeError:
            raise UsageError(f"`{key}=` is a whole number, not {given[key]!r}") from None
    if wording is not None:
        given["together"] = wording.together
    # `explain` ranks its reasons on a reference, unless that was given only for a radius.
    if "reference" in given and "kind" in given:
        given["ranked"] = "radius" not in given or wording is not None
    order = given.get("order", "auto")
    if not (isinstance(order, str) and order in NAMED_ORDERS):
        given["order"] = names.positions(order)
    for key in ("immutable", "avoid"):
        if key in given:
            given[key] = names.positions(given[key])
    if "reference" in given:
        only_ranks = "radius" in given and not given.get("ranked")
        given["reference"] = read_reference(given["reference"], model, for_ranks=only_ranks)
    if "costs" in given:
        given["costs"] = read_costs(given["costs"], names.find, model.layout.dialect)
    if "coverage" in given:
        given["coverage"] = read_coverage(given["coverage"], model)
    request = Request(**given)
    validate(request, model.record.decision)
    return request
