"""The kinds of record that the checker knows. A new one is a module here and a line below."""

from collections.abc import Callable

from xenc_runner.verify.checker.evidence import Evidence
from xenc_runner.verify.checker.kinds import abductive, contrastive, inflated, recourse

#: By kind, a function that raises Refusal or returns the record's fields that it has checked.
KINDS: dict[str, Callable[[Evidence], set[str]]] = {
    "abductive": abductive.check,
    "minimum": abductive.check,  # a certificate does not show that no smaller set exists
    "inflated": inflated.check,
    "contrastive": contrastive.check,
    "recourse": recourse.check,
}
