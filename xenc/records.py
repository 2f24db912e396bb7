"""The record that users get: the schema's fields, and the means to show them."""

from xenc.rendering import notebook, phrases
from xenc.rendering.reasons import Reason
from xenc_schemas import result


class Explanation(result.Explanation, frozen=True):
    """A reason for a row's prediction, and what it guarantees.

    docs/formats.md lists the fields. It prints as a sentence and renders in notebooks, and
    `to_dict` gives it as plain data.
    """

    @property
    def conditions(self) -> list[str]:
        """The reason in words, a feature at a time. `Explainer.check` reads them back."""
        return phrases.conditions(self)

    @property
    def reasons(self) -> list[Reason]:
        """The conditions as a notice gives them: by phrase, and ranked if there are `effects`."""
        return phrases.reasons(self)

    def __str__(self) -> str:
        return phrases.sentence(self)

    def _repr_html_(self) -> str:
        return notebook.html(self)
