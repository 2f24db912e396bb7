"""What a condition says of one feature, as people type it and as records print it."""

import math
import re
from typing import Any

from xenc_schemas.errors import UsageError
from xenc_schemas.model import Feature

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_SYMBOLS = {"at least": ">=", "at most": "<=", "true": "1", "false": "0"}


def parse_limits(feature: Feature, words: str) -> dict[str, Any]:
    """The words after a feature's name, in the form of a record's `ranges`."""
    words = re.sub(r"^==?\s*", "", words)
    if feature.categories is not None:
        known = {str(label): label for label in feature.categories}
        options = [words] if words in known else re.split(r"\s*\|\s*|\s+or\s+", words)
        special = {"missing", "any unseen label"}.intersection(options) - known.keys()
        listed = [known.get(option, option) for option in options if option not in special]
        return {
            "categories": listed,
            "missing": "missing" in special,
            "other": "any unseen label" in special,
        }
    if words == "missing":
        return {"categories": [], "missing": True}
    numbers = re.sub("|".join(_SYMBOLS), lambda found: _SYMBOLS[found[0]], words.lower())
    present = numbers.removesuffix(" or missing")
    return {**_bounds(present, f"{feature.name} {words}"), "missing": present != numbers}


def _bounds(words: str, whole: str) -> dict[str, float]:
    if words == "any number":
        return {}
    if ends := re.fullmatch(rf"({NUMBER})(?:\s+to\s+({NUMBER}))?", words):
        return {"low": float(ends[1]), "high": float(ends[2] or ends[1])}
    side = re.fullmatch(rf"([<>])(=?)\s*({NUMBER})", words)
    if side is None:
        raise UsageError(f"{whole!r} is not a condition such as 'age > 30' or '1 < x <= 2'")
    end, inward = ("low", math.inf) if side[1] == ">" else ("high", -math.inf)
    return {end: float(side[3]) if side[2] else math.nextafter(float(side[3]), inward)}


def both(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    joined = first | second
    for key, tighter in (("low", max), ("high", min), ("missing", min)):
        if key in first and key in second:
            joined[key] = tighter(first[key], second[key])
    return joined
