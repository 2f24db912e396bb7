"""Every error that xenc raises on purpose. A message names the cause and the cure."""

from collections.abc import Iterator
from contextlib import contextmanager


class XencError(Exception):
    """The root of xenc's errors."""


class UsageError(XencError):
    """An option is wrong, or has no meaning for this model."""


class ModelError(XencError):
    """A model file or bundle is unreadable or inconsistent."""


class UnsupportedModelError(ModelError):
    """The model is valid, but xenc cannot represent it exactly."""


class DomainError(XencError):
    """A domain is malformed, or lacks bounds that the model needs."""


class TableError(XencError):
    """A table is unreadable or ambiguous, or lacks a column."""


class OutputError(XencError):
    """A file or folder cannot be written."""


class SolverError(XencError):
    """A solver is absent, crashed, or gave an answer that does not stand."""


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the name of the input at fault before the message of any error raised inside."""
    try:
        yield
    except XencError as error:
        raise type(error)(f"{source}: {error}") from None
