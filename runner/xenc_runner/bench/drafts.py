"""A suite's file before it is written, and the heading of those in SMT-LIB."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any, Literal, NamedTuple

from xenc_encoder.formats.smtlib import LOGIC
from xenc_schemas.claim import Box

SatAnswer = Literal["sat", "unsat"]


class Draft(NamedTuple):
    name: str
    kind: Any
    text: str
    box: Box
    answers: list[SatAnswer] | None = None
    optimum: Fraction | None = None


def preamble(application: str, header: Sequence[str], licence: str) -> list[str]:
    source = "\n".join(header).replace("|", "/").replace("\\", "/")
    return [
        "(set-info :smt-lib-version 2.6)",
        LOGIC,
        "(set-info :source |\nGenerator: xenc",
        f"Application: {application} of a trained model\n{source}\n|)",
        '(set-info :license "{}")'.format(licence.replace('"', '""')),
        '(set-info :category "industrial")',
    ]
