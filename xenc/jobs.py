"""One call to explain: its request, and what is added to the records that come back."""

from typing import Any, cast

from msgspec.structs import replace

from xenc import rules
from xenc.model import Model
from xenc.records import Explanation
from xenc.requests import FILE_OPTIONS, Options, request_from, wording_from
from xenc.rules import Names
from xenc_schemas import result

_IMMUTABLE_TYPES = {type(None), bool, int, float, str}


class Job:
    """What a call's keywords ask of every row, with their names looked up and files read."""

    def __init__(self, options: Options, model: Model, names: Names) -> None:
        self.names, self.settings = names, plain_settings(options)
        self.wording = wording_from(options, model, names)
        self.request = request_from(options, model, names, self.wording)

    def finished(self, found: list[result.Explanation]) -> list[Explanation]:
        """The runner's records, with their wording and coverage."""
        records = cast(list[Explanation], found)
        if self.wording is not None:
            records = [*map(self.wording.apply, records)]
        if self.request.coverage is not None:
            records = [*map(self._covering, records)]
        return records

    def _covering(self, record: Explanation) -> Explanation:
        table = self.request.coverage
        if table is None or record.status in ("error", "infeasible"):
            return record
        return replace(record, coverage=rules.coverage(record, self.names, table.numbers))


def plain_settings(options: Options) -> dict[str, Any] | None:
    """A call's keywords, or None if one is a file or an object that may change between calls."""
    settings = {**options, "self": None, "row": None, "rows": None}
    if not _IMMUTABLE_TYPES.issuperset(map(type, settings.values())):
        return None
    return None if any(map(settings.get, FILE_OPTIONS)) else settings
