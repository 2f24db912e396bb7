"""The kinds of explanation. A new one is a module and a line here."""

from xenc_runner.explain import abductive, contrastive, inflated, minimum, principal
from xenc_runner.explain.kind import Kind
from xenc_runner.explain.recourse import kind as recourse

KINDS: dict[str, Kind] = {
    "abductive": abductive.KIND,
    "minimum": minimum.KIND,
    "inflated": inflated.KIND,
    "contrastive": contrastive.KIND,
    "principal": principal.KIND,
    "recourse": recourse.KIND,
}
