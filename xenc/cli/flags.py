"""Messages name options as Python spells them. This spells them as the command line does."""

import re
import shlex
from collections.abc import Iterable

import click

# Messages quote users' text with `repr`. An apostrophe inside a word opens no quotation.
_QUOTATION = r"""(?<!\w)(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")"""
_KEYWORD = r"`(?P<name>[a-z_]+)=(?P<value>[^`\n]*)`"


def with_flags(message: str, commands: Iterable[click.Command], typed: Iterable[str] = ()) -> str:
    """The message with each `keyword=value` in backticks as a flag of one of the commands.

    Quotations stay as they are, and so do the words that the user `typed`, such as paths.
    """
    options: dict[str, click.Option] = {}
    for command in commands:
        for option in command.params:
            if isinstance(option, click.Option):
                options.setdefault(_long(option.opts)[2:].replace("-", "_"), option)
                options.setdefault(option.name or "", option)

    def respelt(found: re.Match[str]) -> str:
        if found["name"] not in options:
            return found[0]
        return _flag(options[found["name"]], found["value"])

    verbatim = [re.escape(word) for word in typed if "`" in word]
    return re.sub("|".join([*verbatim, _QUOTATION, _KEYWORD]), respelt, message)


def _long(spellings: list[str]) -> str:
    return max(spellings, key=len)


def _flag(option: click.Option, value: str) -> str:
    flag = _long(option.opts)
    if option.is_flag and value == "False":
        return _long(option.secondary_opts) if option.secondary_opts else f"no {flag}"
    if option.is_flag or not value:
        return flag
    # A string loses its quotes, and a pair or a list its brackets: ("a", "b") is typed a,b.
    items = re.findall(r""""([^"]*)"|'([^']*)'|([^\s,()\[\]]+)""", value)
    word = ",".join("".join(item) for item in items)
    return f"{flag} {shlex.quote(word)}"
