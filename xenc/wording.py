"""A business's own words for its features."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace

from xenc import tables
from xenc.rules import Names
from xenc.tables.dialect import Dialect
from xenc.tables.files import title
from xenc.tables.side import Entry, Field, read_side
from xenc_schemas.errors import TableError, UsageError, naming
from xenc_schemas.result import Explanation, FeatureWords

Worded = TypeVar("Worded", bound=Explanation)

_FIELDS = (
    Field("feature"),
    Field("phrase", synonyms=("reason", "wording")),
    Field("code", required=False, synonyms=("reason code",)),
    Field("unit", required=False, synonyms=("units",)),
)


class Wording:
    """The words for some features, by position. The others keep their names."""

    def __init__(self, words: Mapping[int, FeatureWords], names: Names) -> None:
        self.words, self.names = words, names

    @property
    def together(self) -> tuple[tuple[int, ...], ...]:
        """The features that share a phrase, and so make one reason."""
        sharing = defaultdict(list)
        for feature, words in sorted(self.words.items()):
            sharing[words.phrase].append(feature)
        return tuple(tuple(group) for group in sharing.values() if len(group) > 1)

    def apply(self, record: Worded) -> Worded:
        """The record with the words for its features, in place of any that it had."""
        positions = {name: self.names.find(name) for name in record.features}
        worded = {name: self.words[own] for name, own in positions.items() if own in self.words}
        return replace(record, wording=worded or None)


def read_wording(given: Any, names: Names, dialect: Dialect | None = None) -> Wording:
    """From a table with `feature` and `phrase`, or a mapping from each feature to its words."""
    if isinstance(given, Mapping) and not _is_columns(given):
        given = [_as_row(name, words) for name, words in given.items()]
    if tables.is_path(given):
        source, entries = title(Path(given)), read_side(given, _FIELDS, dialect)
    else:
        source = "`wording=`"
        with naming(source):
            entries = read_side(given, _FIELDS, dialect)
    with naming(source):
        return Wording(_words_by_feature(entries, names), names)


def _is_columns(mapping: Mapping[Any, Any]) -> bool:
    return "phrase" in mapping and not isinstance(mapping["phrase"], str)


def _as_row(name: str, words: Any) -> dict[str, Any]:
    if isinstance(words, str):
        words = {"phrase": words}
    fields = FeatureWords.__struct_fields__
    if not isinstance(words, Mapping) or words.keys() - set(fields):
        raise UsageError(
            f"`wording=`: give {name!r} a phrase, or a mapping with {', '.join(fields)}"
        )
    return {"feature": name} | {field: words.get(field) for field in fields}


def _words_by_feature(entries: list[Entry], names: Names) -> dict[int, FeatureWords]:
    """A phrase has one code, which any of its rows may give."""
    codes: dict[str, str] = {}
    for place, cells in entries:
        phrase, code = cells["phrase"], cells["code"]
        if code is not None and codes.setdefault(phrase, code) != code:
            raise TableError(
                f"{place}: {phrase!r} has the codes {codes[phrase]!r} and {code!r}; "
                "give it one, or use two phrases"
            )
    words: dict[int, FeatureWords] = {}
    for place, cells in entries:
        with naming(place):
            feature = names.find(cells["feature"])
        if feature in words:
            raise TableError(f"{place}: {cells['feature']!r} is listed twice; keep one row")
        words[feature] = FeatureWords(cells["phrase"], codes.get(cells["phrase"]), cells["unit"])
    # A feature that is not listed keeps its name, and so shares any phrase that is that name.
    phrases = {own.phrase for own in words.values()}
    for feature, name in enumerate(names.spelt):
        if feature not in words and name in phrases:
            words[feature] = FeatureWords(name, codes.get(name))
    return words
