"""From an audit's keywords, or a file of them, to properties in the model's own terms."""

import math
import tomllib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from xenc import tables
from xenc.conditions import Parser
from xenc.model import Model
from xenc.numerals import value
from xenc.rules import Names
from xenc_encoder.files import read_bytes
from xenc_encoder.labels import listing, plain
from xenc_runner.audit.validation import validate
from xenc_schemas.audit import Property
from xenc_schemas.base import Label
from xenc_schemas.errors import UsageError, naming
from xenc_schemas.model import Feature
from xenc_schemas.ranges import Range, StatedRange

KINDS = ("then", "ignores", "increasing", "decreasing", "against")
_QUALIFIERS = ("within", "tau", "confidence", "of")
_KEYS = ("name", "when", *KINDS, *_QUALIFIERS)

Keywords = Mapping[str, Any]


class Asked(NamedTuple):
    name: str | None
    property: Property
    other: Model | None = None


class PropertyReader:
    """`load_other` reads whatever `against` is given."""

    def __init__(self, model: Model, names: Names, load_other: Callable[[Any], Model]) -> None:
        self.model, self.names, self.load_other = model, names, load_other
        self.decision = model.record.decision

    def read(self, keywords: Keywords, spec: Any) -> list[Asked]:
        """Those of the keywords, then those of the spec, which must meet `when` as well."""
        given = {key: own for key, own in keywords.items() if key in _KEYS and own is not None}
        when = self._conditions(given.get("when"), {})
        found: list[Asked] = []
        if spec is not None and not given.keys() & set(KINDS):
            for key in sorted(given.keys() & set(_QUALIFIERS)):
                raise UsageError(f"`{key}=` does not reach into `spec=`; write it in each property")
        if spec is None or given.keys() - {"when"}:
            found += self._properties(given, when)
        if spec is not None:
            with naming(spec if tables.is_path(spec) else "`spec=`"):
                for number, entry in enumerate(_entries(spec), 1):
                    with naming(repr(entry["name"]) if "name" in entry else f"property {number}"):
                        own = self._conditions(entry.get("when"), when)
                        found += self._properties(entry, own)
        return found

    def _conditions(self, text: Any, before: Mapping[int, Range]) -> dict[int, Range]:
        found = dict(before)
        if text is None:
            return found
        if not isinstance(text, str | Mapping | list | tuple):
            raise UsageError(f"`when=` takes conditions such as 'age > 30', not {text!r}")
        for feature, allowed in self.names.rule(text).items():
            if allowed is None:
                name = self.model.features[feature]
                raise UsageError(f"`when=` needs a condition on {name!r}, such as '{name} = 1'")
            found[feature] = allowed.intersection(found.get(feature, allowed))
        return found

    def _properties(self, given: Keywords, when: Mapping[int, Range]) -> Iterator[Asked]:
        if not given.keys() & set(KINDS):
            raise UsageError(
                "say what to audit: `then=`, `ignores=`, `increasing=`, `decreasing=`, `against=` "
                "or `spec=`"
            )
        names, name = self.model.features, given.get("name")
        shared: dict[str, Any] = {"when": {names[f]: when[f].stated() for f in sorted(when)}}
        within, tau, confidence = (_number(given, key) for key in _QUALIFIERS[:3])
        of = None if "of" not in given else self._label("of", given["of"], self.model.classes)
        thresholds: dict[str, Any] = {"tau": tau, "confidence": confidence}
        scores: dict[str, Any] = {"within": within, "of": of}
        # An option that no property takes is given to one anyway, whose validation then says why.
        if not given.keys() & set(KINDS[1:]):
            thresholds |= scores
        if "then" not in given:
            scores |= thresholds

        found = []
        if "then" in given:
            then = self._then(given["then"], within)
            if self.decision.task == "regression":
                thresholds["within"] = None
            found.append(Asked(name, Property(then=then, **shared, **thresholds)))
        if "ignores" in given:
            ignored = [names[f] for f in sorted(set(self._features(given, "ignores")))]
            found.append(Asked(name, Property(ignores=ignored, **shared, **scores)))
        for key in ("increasing", "decreasing"):
            for feature in self._features(given, key) if key in given else ():
                raised: dict[str, Any] = {key: names[feature]}
                found.append(Asked(name, Property(**raised, **shared, **scores)))
        if "against" in given:
            other = self.load_other(given["against"])
            compared = Property(against=other.problem.fingerprint, **shared, **scores)
            found.append(Asked(name, compared, other))
        for asked in found:
            other_record = None if asked.other is None else asked.other.record
            validate(asked.property, self.model.record, other_record)
            yield asked

    def _features(self, given: Keywords, key: str) -> tuple[int, ...]:
        listed = given[key]
        if not isinstance(listed, str) and not hasattr(listed, "__iter__"):
            listed = [listed]
        if not (positions := self.names.positions(listed)):
            raise UsageError(f"`{key}=` names no feature")
        return positions

    def _then(self, given: Any, within: float | None) -> Label | StatedRange:
        if self.decision.task != "regression":
            rejecting = ["reject"] if self.decision.reject is not None else []
            return self._label("then", given, [*self.model.classes, *rejecting])
        allowed = _prediction_range(given)
        if within is not None:
            allowed = Range(allowed.low - within, allowed.high + within)
        return allowed.stated()

    def _label(self, key: str, given: Any, labels: list[Label]) -> Label:
        """A class as it is, or as the command line spells it."""
        own = plain(given)
        for label in labels:
            if label == own:
                return label
        for label in labels:
            if value(label) == value(own) or str(label) == str(own):
                return label
        if not labels:
            raise UsageError(f"`{key}=` names a class, and a regression has none")
        raise UsageError(f"`{key}=` is one of {listing(labels)}, not {own!r}")


def _number(given: Keywords, key: str) -> float | None:
    try:
        return None if key not in given else float(given[key])
    except (TypeError, ValueError):
        raise UsageError(f"`{key}=` is a number, not {given[key]!r}") from None


def _prediction_range(given: Any) -> Range:
    """A number, `(low, high)`, or a condition such as "at most 5" or "2 < prediction <= 5"."""
    name = "prediction"
    names = Names([Feature(name)], [name])
    parser = Parser(names.features, names.find, {})
    try:
        if isinstance(given, list | tuple):
            allowed = names.rule({name: given})[0]
        else:
            text = str(given).strip()
            if name not in text:
                text = f"{name} {text}" if text[:1] in "<>=≤≥a" else f"{name} = {text}"
            allowed = Range()
            for _, own in parser.conditions(text):
                allowed = allowed.intersection(own or Range())
    except UsageError:
        allowed = None
    if allowed is None or allowed.categories is not None:
        allowed = Range()
    if allowed.low == -math.inf and allowed.high == math.inf:
        raise UsageError(
            f"for a regression, `then=` is a range such as 'at most 5' or '2 to 5', not {given!r}"
        )
    return allowed


def _entries(spec: Any) -> list[dict[str, Any]]:
    """A spec's properties. A file's paths are taken from its own folder."""
    document = spec
    if tables.is_path(spec):
        try:
            document = tomllib.loads(read_bytes(Path(spec), UsageError).decode("utf-8-sig"))
        except (tomllib.TOMLDecodeError, UnicodeError) as cause:
            raise UsageError(f"it is not TOML in UTF-8: {cause}") from None
    entries = _listed(document)
    for entry in entries:
        if stray := entry.keys() - set(_KEYS):
            raise UsageError(f"{min(stray)!r} is not a key of a property; use {', '.join(_KEYS)}")
        if "name" in entry:
            entry["name"] = str(entry["name"])
        if tables.is_path(spec) and isinstance(entry.get("against"), str):
            entry["against"] = Path(spec).parent / entry["against"]
    return entries


def _listed(document: Any) -> list[dict[str, Any]]:
    """Properties stand in a list, or in tables that are keyed by their names."""
    found = []
    if isinstance(document, list | tuple) and all(isinstance(own, Mapping) for own in document):
        found = [{k: v for k, v in own.items() if v is not None} for own in document]
    elif isinstance(document, Mapping):
        for key, own in document.items():
            if key == "version":
                if own != 1:
                    raise UsageError(f"it is of version {own!r}; upgrade xenc to read it")
            elif key in ("property", "properties") and not _is_one(own):
                found += _listed(own)
            elif isinstance(own, Mapping):
                found.append({"name": key, **own})
            else:
                raise UsageError(f"{key!r} stands outside any property; put it under [[property]]")
    if not found:
        raise UsageError("it lists no property; begin each one with [[property]]")
    return found


def _is_one(table: Any) -> bool:
    return isinstance(table, Mapping) and bool(table.keys() & set(KINDS))
