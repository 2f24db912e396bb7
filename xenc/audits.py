"""The records that an audit gives, and their page."""

from collections import Counter
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any

import msgspec

from xenc import pages, results
from xenc.extras import optional
from xenc.model import Model, PathLike
from xenc.numerals import value
from xenc.rendering import audits as words
from xenc_encoder.files import write_file
from xenc_encoder.overwriting import refuse_replacing
from xenc_schemas import audit
from xenc_schemas.errors import UsageError

PAGE_SUFFIXES = (".html", ".htm")


class Audit(audit.Audit, frozen=True, kw_only=True):
    """Whether one property holds. docs/formats.md lists the fields."""

    def __str__(self) -> str:
        return "\n  ".join([f"{self.status}: {words.headline(self)}", *words.details(self)])

    def _repr_html_(self) -> str:
        items = "".join(f"<li>{escape(line)}</li>" for line in words.details(self))
        title, domain = escape(words.headline(self)), escape(f"Domain: {self.domain}.")
        return f"<div><b>{self.status}</b>: {title}<ul>{items}</ul><small>{domain}</small></div>"


class Audits(list[Audit]):
    """One record a property. `models` are the one audited, and any that it was compared with."""

    def __init__(
        self,
        records: Iterable[Audit] = (),
        models: Sequence[Model] = (),
        inputs: Sequence[Path] = (),
    ) -> None:
        super().__init__(records)
        self._models, self._inputs = models, inputs

    @property
    def proved(self) -> bool:
        """Whether there are properties, and all of them are proved."""
        return {record.status for record in self} == {"proved"}

    def to_frame(self) -> Any:
        """A pandas frame, with a column for each field in use."""
        plain = msgspec.to_builtins(list(self), builtin_types=[bytes])
        return optional("pandas", "tables").DataFrame(plain)

    def save(self, path: PathLike) -> None:
        """Write one page as `.html`, or the records as `.jsonl`, `.csv` or `.parquet`."""
        target = Path(path)
        require_savable(target)
        refuse_replacing(target, self._inputs)
        if target.suffix.lower() in PAGE_SUFFIXES:
            write_file(target, self._page())
        else:
            results.write(target, lambda: map(msgspec.json.encode, self))

    def _page(self) -> str:
        return pages.render(
            "audit.html",
            data={},
            records=self,
            statuses=Counter(record.status for record in self),
            models=[(own.problem.fingerprint, own.record) for own in self._models],
            words=words,
            value=value,
        )

    def _repr_html_(self) -> str:
        return "".join(record._repr_html_() for record in self)


def require_savable(path: Path) -> None:
    if path.suffix.lower() in PAGE_SUFFIXES:
        return
    if path.suffix.lower() not in results.SUFFIXES:
        endings = ", ".join((*results.SUFFIXES, PAGE_SUFFIXES[0]))
        raise UsageError(f"{path}: the output's name must end in {endings}")
    results.require_writable(path)
