"""Records as HTML for a notebook."""

from html import escape

from xenc.rendering import phrases
from xenc_schemas.result import Explanation


def html(record: Explanation) -> str:
    title, lead = escape(phrases.headline(record)), escape(phrases.introduction(record))
    items = "".join(f"<li>{escape(words)}</li>" for words in phrases.items(record))
    if phrases.is_measured(record):
        footer = "<small>Measured on the reference table, and not proved.</small>"
        return f"<div><b>{title}</b> {lead}<ol>{items}</ol>{footer}</div>"
    notes = [phrases.widening(record), phrases.limits(record.limits, most=None)]
    domain = "; ".join(filter(None, [record.domain or "not stated", *notes]))
    footer = f"<small>Domain: {escape(domain)}.</small>"
    footer = "".join(f"<p>{escape(note)}</p>" for note in phrases.recourse(record)) + footer
    return f"<div><b>{title}</b> {lead}<ul>{items}</ul>{footer}</div>"
