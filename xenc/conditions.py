"""The grammar of conditions, as people type them and as records print them.

    rule       = condition, joined by "," or "AND"
    condition  = name                                  the row's own value
               | name "=" labels
               | bounded ["or missing"]
    bounded    = name ("=" | "<" | "<=" | ">" | ">=" | "at least" | "at most") number
               | name number "to" number  |  name "any number"
               | number ("<" | "<=" | ">" | ">=") name [the same way again, number]
    labels     = (label | "missing" | "any unseen label"), joined by "|" or "or"

A name or label may stand in double quotes, with any quote in it doubled. Printing quotes each one
that could be mistaken for part of the grammar, so whatever is printed reads back as itself.
"""

import math
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from xenc.numerals import value
from xenc_encoder.labels import Labels, listing
from xenc_schemas.base import Label, Value
from xenc_schemas.errors import UsageError
from xenc_schemas.model import Feature
from xenc_schemas.ranges import Range

#: A feature's position, and its range or None for the row's own value.
FeatureCondition = tuple[int, Range | None]

_MISSING, _UNSEEN = "missing", "any unseen label"
_NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf)"
_QUOTED = r'"(?:[^"]|"")*"'
_COMMA, _AND, _OR = r",", r"\s+and\s+", r"\||\s+or\s+"
_FLAGS = re.IGNORECASE | re.DOTALL
_RELATIONS = {"at least": ">=", "at most": "<=", "≥": ">=", "≤": "<=", "==": "="}
_REVERSED = str.maketrans("<>≤≥", "><≥≤")
_ORDER = r"[<>]=?|[≤≥]"
_WORDED = rf"at\s+(?:least|most)\s|any\s+number|{_NUMBER}\s+to\s"

_AFTER_NAME = re.compile(rf"(?<![<>=!])[<>=≤≥]|\s(?={_WORDED})", _FLAGS)
_LEADING_BOUND = re.compile(rf"({_NUMBER})\s*({_ORDER})\s*(.+)", _FLAGS)
_AWKWARD_NAME = re.compile(r'^$|^\s|\s$|[,"]|(^|\s)and(\s|$)', _FLAGS)
_AWKWARD_LABEL = re.compile(
    rf"[|<>=≤≥]|(^|\s)(or(\s|$)|{_WORDED}|(at\s+(least|most)|to)$)|^({_MISSING}|{_UNSEEN})$", _FLAGS
)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def unquoted(text: str) -> str:
    return text[1:-1].replace('""', '"') if re.fullmatch(_QUOTED, text) else text


def _name_words(name: str) -> str:
    return _quoted(name) if _AWKWARD_NAME.search(name) else name


def _label_words(label: Value) -> str:
    if isinstance(label, str) and (_AWKWARD_NAME.search(label) or _AWKWARD_LABEL.search(label)):
        return _quoted(label)
    return value(label)


def value_words(name: str, own: Value) -> str:
    """The condition that a feature has this value."""
    return f"{_name_words(name)} = {_label_words(own)}"


def range_words(name: str, allowed: Range) -> str:
    """The condition that a feature is in this range."""
    low, high = value(allowed.low), value(allowed.high)
    if allowed.categories is not None:
        options = [_label_words(label) for label in allowed.categories]
        if allowed.other:
            options.append(_UNSEEN)
        if allowed.missing:
            options.append(_MISSING)
        return f"{_name_words(name)} = {' or '.join(options)}"
    if allowed.low == allowed.high:
        words = f"= {low}"
    elif allowed.low == -math.inf:
        words = "any number" if allowed.high == math.inf else f"at most {high}"
    else:
        words = f"at least {low}" if allowed.high == math.inf else f"{low} to {high}"
    if allowed.missing:
        words += f" or {_MISSING}"
    return f"{_name_words(name)} {words}"


def typed_words(name: str, allowed: Range) -> str:
    """As `range_words`, but an end that a strict bound gave is shown as that bound."""
    relations = []
    for end, outward in ((allowed.low, -math.inf), (allowed.high, math.inf)):
        beyond = value(math.nextafter(end, outward))
        # `x > 30` is held as `x >= 30.000000000000004`, so its neighbour is far shorter to write.
        is_strict = len(beyond) + 3 < len(value(end)) or abs(end) == math.ulp(0)
        relations.append(("<", beyond) if is_strict else ("<=", value(end)))
    (after_low, low), (before_high, high) = relations
    if allowed.categories is not None or "<" not in (after_low, before_high):
        return range_words(name, allowed)
    if allowed.high == math.inf:
        words = f"{_name_words(name)} > {low}"
    elif allowed.low == -math.inf:
        words = f"{_name_words(name)} < {high}"
    else:
        words = f"{low} {after_low} {_name_words(name)} {before_high} {high}"
    return f"{words} or {_MISSING}" if allowed.missing else words


def _split(text: str, separator: str) -> list[str]:
    """The parts between the separators that are outside quotes. A quote opens only a word."""
    parts, start = [], 0
    for found in re.finditer(rf"(?<![^\s,|<>=≤≥]){_QUOTED}|({separator})", text, _FLAGS):
        if found[1] is not None:
            parts.append(text[start : found.start()].strip())
            start = found.end()
    return [*parts, text[start:].strip()]


def comma_separated(text: str) -> list[str]:
    return [item for item in _split(text, _COMMA) if item]


class Parser:
    """Reads conditions on a model's features.

    `find` gives a name's position or raises UsageError. `unseen` has, by position, a label that
    the model lacks but the row has; any other such label is refused as a likely misspelling.
    """

    def __init__(
        self, features: Sequence[Feature], find: Callable[[str], int], unseen: Mapping[int, Value]
    ) -> None:
        self.features, self.find, self.unseen = features, find, unseen

    def conditions(self, text: str) -> list[FeatureCondition]:
        """One name, or conditions joined by AND."""
        try:
            named = self.find(text)
        except UsageError:
            return self._joined(text.strip())
        try:
            stated = self._joined(text.strip())
        except UsageError:
            stated = []
        if any(allowed is not None for _, allowed in stated):
            raise UsageError(
                f"{text!r} is both a feature's name and a condition on another; "
                "put the name that you mean in double quotes"
            )
        return [(named, None)]

    def _position(self, name: str) -> int | None:
        try:
            return self.find(unquoted(name))
        except UsageError:
            return None

    def _joined(self, text: str) -> list[FeatureCondition]:
        if re.fullmatch(_QUOTED, text):
            if (named := self._position(text)) is not None:
                return [(named, None)]
            text = unquoted(text)  # a whole condition in quotes, as a spreadsheet has it
        parts = _split(text, _AND)
        try:
            return [self._condition(part) for part in parts]
        except UsageError as cause:
            try:
                return [self._condition(text)]  # the "and" may belong to a name or label
            except UsageError:
                raise cause from None

    def _condition(self, text: str) -> FeatureCondition:
        failures = []
        for index, words, leading in self._readings(text):
            try:
                return index, self._range(index, words, leading)
            except UsageError as failure:
                failures.append(failure)
        if (named := self._position(text)) is not None:
            return named, None
        if failures:
            raise UsageError(f"{text!r}: {failures[0]}")
        if leading_bound := _LEADING_BOUND.fullmatch(text):
            text = leading_bound[3]
        # A misspelt name is the likeliest fault, so `find` gets the chance to raise for it.
        self.find(unquoted(_AFTER_NAME.split(text)[0].strip() or text))
        raise UsageError(f"{text!r} is not a condition such as 'age > 30' or '1 < x <= 2'")

    def _readings(self, text: str) -> Iterator[tuple[int, str, str]]:
        """Each way to see a feature, the words after it, and a bound before it; the best first."""
        starts = [found.start() for found in _AFTER_NAME.finditer(text)]
        for index, words in self._named(text, starts):
            yield index, words, ""
        if found := _LEADING_BOUND.fullmatch(text):
            number, relation, rest = found.groups()
            starts = [after.start() for after in re.finditer(rf"{_ORDER}|\s+or\s|$", rest, _FLAGS)]
            for index, words in self._named(rest, starts):
                yield index, words, relation.translate(_REVERSED) + number
        if self._position(text) is None:  # labels may follow a name with no "="
            for index, words in self._named(text, [s.start() for s in re.finditer(r"\s", text)]):
                yield index, words, ""

    def _named(self, text: str, ends: list[int]) -> Iterator[tuple[int, str]]:
        """The features whose names end at these places, longest first, with the words after."""
        for end in reversed(ends):
            if (index := self._position(text[:end].strip())) is not None:
                yield index, text[end:].strip()

    def _range(self, index: int, words: str, leading: str) -> Range:
        if self.features[index].categories is None:
            return _numbers(words, leading)
        if leading or re.match(rf"{_ORDER}|!=", words):
            raise UsageError("the feature is categorical; list its labels, as in 'name = a|b'")
        words = re.sub(r"^==?\s*", "", words)
        try:
            return self._labels(index, words, _split(words, _OR))
        except UsageError as cause:
            try:
                return self.labelled(index, [words])  # the "or" may belong to a label
            except UsageError:
                raise cause from None

    def _labels(self, index: int, words: str, options: list[str]) -> Range:
        feature = self.features[index]
        keywords = {_MISSING, _UNSEEN}.intersection(options)
        for keyword in keywords.intersection(feature.categories or ()):
            accepted = feature.missing if keyword == _MISSING else feature.other
            if not accepted:
                keywords.remove(keyword)
            elif len(_split(words, r"\|")) > 1:
                raise UsageError(
                    f"{keyword!r} is also a label; put it in double quotes to mean the label, "
                    f"or else end with 'or {keyword}' and use no '|'"
                )
        listed = self.labelled(index, [unquoted(o) for o in options if o not in keywords])
        other = listed.other or _UNSEEN in keywords
        return replace(listed, other=other, missing=_MISSING in keywords)

    def labelled(self, index: int, given: Sequence[Value]) -> Range:
        """The range of these labels of a categorical feature. None stands for missing."""
        labels = Labels(self.features[index])
        codes = {self._code(index, labels, label) for label in given if label is not None}
        listed = tuple(label for code, label in enumerate(labels.categories) if code in codes)
        return Range(categories=listed, other=labels.other in codes, missing=None in given)

    def _code(self, index: int, labels: Labels, given: Label) -> float:
        feature = self.features[index]
        spellings: list[Label] = [given]
        if isinstance(given, str) and given in ("True", "False"):
            spellings.append(given == "True")
        elif isinstance(given, str) and re.fullmatch(_NUMBER, given, _FLAGS):
            spellings.append(int(given) if re.fullmatch(r"[-+]?\d{1,99}", given) else float(given))
        for label in spellings:
            if (code := labels.code(label)) != labels.other:
                return code
        # A model that knows a column by bare codes lists only those that it tests.
        is_code = feature.spans is not None and not isinstance(spellings[-1], str)
        if feature.other and (is_code or self.unseen.get(index) in spellings):
            return labels.other
        cure = f"; for all others, write {_UNSEEN!r}" if feature.other else ""
        raise UsageError(
            f"{feature.name!r} has no label {given!r}; it has {listing(labels.categories)}{cure}"
        )


def _numbers(words: str, leading: str) -> Range:
    """A numeric feature's range, from the words after its name and any bound before it."""
    words = " ".join(words.lower().split())
    if not leading and re.fullmatch(rf"(==? ?)?{_MISSING}", words):
        return Range(categories=(), missing=True)
    present = re.sub(rf"(^| )or {_MISSING}$| ?\| ?{_MISSING}$", "", words)
    bounds = [_bounds(part) for part in (leading.lower(), present) if part]
    if not bounds:
        raise UsageError("it lacks a number")
    return replace(bounds[0].intersection(bounds[-1]), missing=present != words)


def _bounds(words: str) -> Range:
    if words == "any number":
        return Range()
    if ends := re.fullmatch(rf"(?:==? ?)?({_NUMBER}) to ({_NUMBER})", words):
        return bounded(float(ends[1]), float(ends[2]))
    found = re.fullmatch(rf"({_ORDER}|==?|at least|at most) ?({_NUMBER}|true|false)", words)
    if found is None:
        raise UsageError("the feature is numeric; write as in 'age > 30' or '1 < x <= 2'")
    relation = _RELATIONS.get(found[1], found[1])
    number = float({"true": "1", "false": "0"}.get(found[2], found[2]))
    low, high = {
        "=": (number, number),
        ">=": (number, math.inf),
        "<=": (-math.inf, number),
        ">": (math.nextafter(number, math.inf), math.inf),
        "<": (-math.inf, math.nextafter(number, -math.inf)),
    }[relation]
    return bounded(low, high)


def bounded(low: float, high: float) -> Range:
    """Records cannot hold an infinite end on its wrong side, so that is the last finite double."""
    return Range(min(low, sys.float_info.max), max(high, -sys.float_info.max))
